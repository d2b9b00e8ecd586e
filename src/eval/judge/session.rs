//! Makes one judge's calls on one episode. Each call is stored when it is answered, so it is not paid for again when
//! the work resumes. A session does not know what its method asks.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Judge;
use crate::domain::chat::{ChatReply, ChatRequest, Message, MessagePart, Role, Usage};
use crate::domain::verdict::JudgeCall;
use crate::net::remote::{RemoteErrorKind, RetryLog};
use crate::store::trace::{EpisodeId, Run};
use crate::text::digest;
use crate::text::json_objects::objects_with;
use crate::text::reasoning::without_reasoning;

/// A request whose reply cannot be read is sent again, up to this many times in all.
const MAX_TRIES: usize = 2;
/// A request that is still too long at this level is given up.
const MAX_TRUNCATION_LEVEL: u32 = 5;

pub struct JudgeSession<'a> {
    judge: &'a Judge,
    run: &'a Run,
    episode_id: EpisodeId,
    /// The answered calls, including those of earlier commands.
    calls: Vec<AnsweredCall>,
}

/// Of a request only its digest is kept, so that its pictures do not stay in memory.
struct AnsweredCall {
    request_digest: String,
    reply: ChatReply,
}

impl From<JudgeCall> for AnsweredCall {
    fn from(JudgeCall { request, reply }: JudgeCall) -> Self {
        Self { request_digest: digest_of(&request), reply }
    }
}

fn digest_of(request: &ChatRequest) -> String {
    digest(json!(request).to_string())
}

/// Why there is no ruling. A text becomes the reason in the stored verdict.
pub enum JudgeError {
    /// The reply was unclear, or the episode has nothing to rule on.
    NoClearRuling(String),
    /// The request could not be made, or was not answered.
    CallFailed(String),
    /// The request does not fit in the model's context.
    TooLong(String),
    /// No verdict is stored. Judging stops, unless the cause is a damaged file of this episode.
    Fatal(anyhow::Error),
}

impl From<anyhow::Error> for JudgeError {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

impl<'a> JudgeSession<'a> {
    pub fn open(judge: &'a Judge, run: &'a Run, episode_id: EpisodeId) -> anyhow::Result<Self> {
        let stored: Vec<JudgeCall> = run.judge_calls(&episode_id, &run.judge_calls_path(&episode_id, &judge.id))?;
        Ok(Self { calls: stored.into_iter().map(AnsweredCall::from).collect(), judge, run, episode_id })
    }

    pub fn max_images(&self) -> usize {
        self.judge.options.max_images.get()
    }

    pub fn usage(&self) -> Usage {
        let mut sum = Usage::default();
        for usage in self.calls.iter().filter_map(|call| call.reply.usage) {
            sum += usage;
        }
        sum
    }

    pub fn served_model(&self) -> Option<String> {
        self.calls.iter().rev().find_map(|call| call.reply.served_model()).map(str::to_owned)
    }

    /// Builds a request from the filled-in template and then the attachments. Its temperature is 0, so that a verdict
    /// does not depend on chance.
    pub fn request(
        &self,
        template: &str,
        variables: impl Serialize,
        attachments: Vec<MessagePart>,
        schema: Option<Value>,
    ) -> Result<ChatRequest, JudgeError> {
        let parts = [vec![MessagePart::Text(self.judge.prompts.render(template, variables)?)], attachments].concat();
        Ok(ChatRequest {
            messages: vec![Message::new(Role::User, parts)],
            schema: schema.map(Arc::new),
            tools: None,
            temperature: Some(0.0),
        })
    }

    /// Asks the model, unless a stored call with the same request has a readable reply. `parse` gets a reply's text
    /// without its reasoning. A reply that was cut off or refused is never used.
    pub async fn ask<T>(&mut self, request: ChatRequest, parse: impl Fn(&str) -> Option<T>) -> Result<T, JudgeError> {
        let read = |reply: &ChatReply| {
            let is_complete = !reply.cut_short && reply.stop.is_none();
            parse(without_reasoning(&reply.text).trim()).filter(|_| is_complete)
        };
        let request_digest = digest_of(&request);
        let mut same_calls = self.calls.iter().filter(|call| call.request_digest == request_digest);
        if let Some(stored) = same_calls.find_map(|call| read(&call.reply)) {
            return Ok(stored);
        }
        let ledger = self.run.shard_of(&self.episode_id).ledger(Some(&self.judge.id.name));
        let mut problem = "";
        for _ in 0..MAX_TRIES {
            let policy = &self.judge.options.retry_policy;
            let result = self.judge.model.ask(&request, policy, &ledger, &mut RetryLog::default()).await;
            let reply = result.map_err(|error| match error.kind {
                RemoteErrorKind::Fatal => JudgeError::Fatal(error.into()),
                RemoteErrorKind::TooLong => JudgeError::TooLong(error.message),
                _ => JudgeError::CallFailed(error.message),
            })?;
            let parsed = read(&reply);
            problem = why_unusable(&reply);
            let call = JudgeCall { request: request.clone(), reply };
            self.run.add_judge_call(&self.episode_id, &self.judge.id, &call)?;
            self.calls.push(call.into());
            if let Some(parsed) = parsed {
                return Ok(parsed);
            }
        }
        Err(JudgeError::NoClearRuling(format!("the judge's reply {problem}")))
    }

    /// Asks at a higher truncation level each time that the request is too long, and also returns the level that
    /// worked. `build_request` should halve the request with each level.
    pub async fn ask_truncating<T>(
        &mut self,
        build_request: impl Fn(&Self, u32) -> Result<ChatRequest, JudgeError>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<(T, u32), JudgeError> {
        let mut truncation_level = 0;
        loop {
            match self.ask(build_request(self, truncation_level)?, &parse).await {
                Err(JudgeError::TooLong(_)) if truncation_level < MAX_TRUNCATION_LEVEL => truncation_level += 1,
                result => return result.map(|parsed| (parsed, truncation_level)),
            }
        }
    }
}

fn why_unusable(reply: &ChatReply) -> &'static str {
    if reply.stop.is_some() {
        "is a refusal"
    } else if reply.cut_short {
        "was cut off at the output limit"
    } else {
        "is not one clear ruling"
    }
}

/// Returns the reply's JSON object with this key, if it has exactly one. An object that is also in `untrusted_text`
/// does not count, because a page or an agent may have planted it for the judge to quote.
pub fn only_own_object(key: &str, reply: &str, untrusted_text: &str) -> Option<Map<String, Value>> {
    let planted = objects_with(key, untrusted_text);
    let mut objects = objects_with(key, reply);
    objects.retain(|object| !planted.contains(object));
    if objects.len() == 1 { objects.pop() } else { None }
}

/// Returns the explanation in a judge's reply. A user's prompt may call it `reasoning`. The built-in prompts do not,
/// because hosted models can refuse to write a field of that name.
pub fn explanation(fields: &Map<String, Value>) -> Option<String> {
    ["explanation", "reasoning"].iter().find_map(|name| fields.get(*name)?.as_str()).map(str::to_owned)
}
