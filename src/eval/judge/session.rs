//! One judge's calls on one episode. Each is kept as it is answered, and is not paid for again when the work resumes.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Judge;
use crate::domain::chat::{ChatRequest, Message, Part, Reply, Role, Usage};
use crate::domain::verdict::JudgeCall;
use crate::net::remote::{ErrorKind, RetryLog};
use crate::store::trace::{EpisodeId, Run};
use crate::text::json_objects::objects_with;
use crate::text::reasoning::without_reasoning;

/// A reply that cannot be read is asked for again, up to this many in all.
const READINGS: usize = 2;

pub struct JudgeSession<'a> {
    judge: &'a Judge,
    run: &'a Run,
    episode_id: EpisodeId,
    calls: Vec<JudgeCall>,
}

/// Why there is no ruling.
pub enum Halt {
    Unclear(String),
    Failed(String),
    TooLong(String),
    /// No other episode would fare better.
    Fatal(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

impl<'a> JudgeSession<'a> {
    pub fn open(judge: &'a Judge, run: &'a Run, episode_id: EpisodeId) -> anyhow::Result<Self> {
        Ok(Self { calls: run.calls(&episode_id, &judge.id)?, judge, run, episode_id })
    }

    pub fn max_images(&self) -> usize {
        self.judge.manner.max_images.get()
    }

    pub fn usage(&self) -> Usage {
        let mut sum = Usage::default();
        self.calls.iter().filter_map(|call| call.reply.usage).for_each(|usage| sum += usage);
        sum
    }

    pub fn served_model(&self) -> Option<String> {
        self.calls.iter().rev().find_map(|call| call.reply.served_model()).map(str::to_owned)
    }

    /// The filled-in template, and then the other parts. Its temperature is 0, so that a verdict is no dice roll.
    pub fn request(
        &self,
        template: &str,
        values: impl Serialize,
        rest: Vec<Part>,
        schema: Option<Value>,
    ) -> Result<ChatRequest, Halt> {
        let parts = [vec![Part::Text(self.judge.prompts.render(template, values)?)], rest].concat();
        Ok(ChatRequest {
            messages: vec![Message::new(Role::User, parts)],
            schema: schema.map(Arc::new),
            tools: None,
            temperature: Some(0.0),
        })
    }

    /// `read` gets a reply's text without its reasoning. One that was cut off or refused is never read.
    pub async fn ask<T>(&mut self, request: ChatRequest, read: impl Fn(&str) -> Option<T>) -> Result<T, Halt> {
        let read = |reply: &Reply| {
            read(without_reasoning(&reply.text).trim()).filter(|_| !reply.cut_short && reply.stop.is_none())
        };
        let asked = json!(request);
        if let Some(known) =
            self.calls.iter().filter(|call| json!(call.request) == asked).find_map(|call| read(&call.reply))
        {
            return Ok(known);
        }
        let (mut why, ledger) = ("", self.run.home(&self.episode_id).ledger(Some(&self.judge.id.name)));
        for _ in 0..READINGS {
            let called =
                self.judge.model.ask(&request, self.judge.manner.retries, &ledger, &mut RetryLog::default()).await;
            let reply = called.map_err(|error| match error.kind {
                ErrorKind::Fatal => Halt::Fatal(error.into()),
                ErrorKind::TooLong => Halt::TooLong(error.message),
                _ => Halt::Failed(error.message),
            })?;
            let found = read(&reply);
            why = match (&reply.stop, reply.cut_short) {
                (Some(_), _) => "is a refusal",
                (None, true) => "was cut off at the output limit",
                (None, false) => "is not one clear ruling",
            };
            let call = JudgeCall { request: request.clone(), reply };
            self.run.add_call(&self.episode_id, &self.judge.id, &call)?;
            self.calls.push(call);
            if let Some(found) = found {
                return Ok(found);
            }
        }
        Err(Halt::Unclear(format!("the judge's reply {why}")))
    }

    /// Asks with less and less, for as long as the request is too long. Each step of `truncation_level` should halve it.
    pub async fn ask_squeezing<T>(
        &mut self,
        request: impl Fn(&Self, u32) -> Result<ChatRequest, Halt>,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<(T, u32), Halt> {
        const TIGHTEST: u32 = 5;
        let mut truncation_level = 0;
        loop {
            match self.ask(request(self, truncation_level)?, &read).await {
                Err(Halt::TooLong(_)) if truncation_level < TIGHTEST => truncation_level += 1,
                ended => return ended.map(|found| (found, truncation_level)),
            }
        }
    }
}

/// The one JSON object with this key in a reply, apart from any that it only quotes from `material`.
pub fn sole_object(key: &str, reply: &str, material: &str) -> Option<Map<String, Value>> {
    let (planted, mut objects) = (objects_with(key, material), objects_with(key, reply));
    objects.retain(|object| !planted.contains(object));
    <[_; 1]>::try_from(objects).ok().map(|[object]| object)
}

/// A prompt of the user's may call it `reasoning`, which hosted models can refuse to write.
pub fn explanation(ruling: &Map<String, Value>) -> Option<String> {
    ["explanation", "reasoning"].iter().find_map(|name| ruling.get(*name)?.as_str()).map(str::to_owned)
}
