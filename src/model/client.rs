//! Calls one model at one provider. It paces the calls, counts their cost, and learns which parameters the model
//! accepts. It does not know any provider's JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde_json::{Map, Value};
use url::Url;

use super::access::ApiAccess;
use super::failure::{CallFailure, FailureCause};
use super::meter::CostMeter;
use super::probes::Probes;
use super::throttle::Throttle;
use super::wire::{self, OptionalParam, WireFormat, WireRequest};
use super::{Api, CallObserver, CostBudget, Model, Sampling, merge_patch, ollama};
use crate::domain::chat::{ChatReply, ChatRequest, StopReason, Structured};
use crate::net::remote::{
    Endpoint, NoReply, OutageGate, RemoteError, RemoteErrorKind, RetryLog, RetryPolicy, ServerReply,
};
use crate::text::printable;

/// The timeout of a request that generates nothing, such as listing the models.
const GET_TIMEOUT: Duration = Duration::from_secs(30);

/// A [`Model`] behind an HTTP API.
pub struct ModelClient {
    name: String,
    access: ApiAccess,
    format: Box<dyn WireFormat>,
    server: Endpoint,
    sampling: Sampling,
    meter: CostMeter,
    throttle: Throttle,
    outages: OutageGate,
    /// Whether the model accepts each parameter. A parameter is absent until a call has shown this.
    accepts: Mutex<BTreeMap<OptionalParam, bool>>,
    has_answered: AtomicBool,
    probes: Mutex<Probes>,
    /// The model that the server says is answering.
    served_model: OnceLock<String>,
    /// The model's context in tokens, once Ollama has reported it.
    context_tokens: OnceLock<u64>,
}

/// A parameter that the server seemed to refuse, and the error that it gave.
struct RefusedParam {
    param: OptionalParam,
    error: RemoteError,
}

impl ModelClient {
    pub fn new(name: &str, access: ApiAccess, sampling: Sampling, budget: Arc<CostBudget>) -> Result<Self> {
        let meter = CostMeter::new(access.api, name, access.title, sampling.max_tokens, budget)?;
        let http_client = reqwest::Client::builder().timeout(sampling.timeout);
        let server = Endpoint::new(access.title, access.base.clone(), access.key.clone(), http_client)?;
        let mut accepts = BTreeMap::new();
        if sampling.structured == Structured::Off {
            accepts.insert(OptionalParam::Schema, false);
        }
        Ok(Self {
            name: name.to_owned(),
            format: wire::format_of(access.api),
            access,
            server,
            sampling,
            meter,
            throttle: Throttle::new(),
            outages: OutageGate::new(name),
            accepts: Mutex::new(accepts),
            has_answered: AtomicBool::new(false),
            probes: Mutex::default(),
            served_model: OnceLock::new(),
            context_tokens: OnceLock::new(),
        })
    }

    fn address(&self, path: &str) -> Url {
        self.server.address(path, &self.format.completion_path(&self.name))
    }

    /// Adds the key and the headers to a call, and sends it.
    async fn send(&self, mut call: RequestBuilder, body: &Value) -> Result<ServerReply, NoReply> {
        let ApiAccess { api, key, key_variable, headers, .. } = &self.access;
        if let Some(key) = key {
            call = match api.key_header(key_variable) {
                Some(header) => call.header(header, key),
                None => call.bearer_auth(key),
            };
        }
        for (name, value) in headers {
            call = call.header(*name, value);
        }
        for (name, value) in self.format.headers(body) {
            call = call.header(name, value);
        }
        self.server.send(call).await
    }

    async fn get(&self, url: Url) -> Result<ServerReply, RemoteError> {
        Ok(self.send(self.server.client.get(url).timeout(GET_TIMEOUT), &Value::Null).await?)
    }

    /// Calls the model with no retry, apart from tries without a parameter that it may have refused.
    async fn complete(&self, chat: &ChatRequest, observer: &dyn CallObserver) -> Result<ChatReply, RemoteError> {
        let started = Instant::now();
        self.throttle.wait().await;
        let mut request = WireRequest::new(&self.name, chat, &self.sampling, self.refused_params());
        let mut refusals = Vec::new();
        loop {
            match self.post(&request, observer, started).await? {
                Ok(reply) => {
                    if let Some(name) = reply.served_model() {
                        self.note_served_model(name)?;
                    }
                    self.require_whole_prompt(chat, &reply).await?;
                    if reply.stop.is_none() {
                        self.note_success(&request, refusals);
                    }
                    let structured = request.sent_params().contains(&OptionalParam::Schema);
                    return Ok(ChatReply { structured, dropped: request.dropped_param_names(), ..reply });
                }
                Err(failure) => {
                    let error = self.explain(&failure);
                    let Some(param) = self.suspected_param(&request, &failure) else { return Err(error) };
                    refusals.push(RefusedParam { param, error });
                    request = request.without(param);
                }
            }
        }
    }

    /// Tests whether the server works, after it has failed on this request.
    async fn probe(&self, failed: &ChatRequest, observer: &dyn CallObserver) -> Result<(), RemoteError> {
        let (first, second) = self.probes.lock().after_failure_of(failed);
        match (self.complete(&first, observer).await, second) {
            (Err(error), Some(second)) if error.kind == RemoteErrorKind::Transient(None) => {
                // The second probe may be the refused request itself, so only its success shows anything.
                self.complete(&second, observer).await.map(drop).or(Err(error))
            }
            (result, _) => result.map(drop),
        }
    }

    /// Sends the request once, and charges for it. The inner error is one that the server answered with.
    async fn post(
        &self,
        request: &WireRequest<'_>,
        observer: &dyn CallObserver,
        started: Instant,
    ) -> Result<Result<ChatReply, CallFailure>, RemoteError> {
        let mut body = self.format.body(request).map_err(|error| RemoteError::fatal(format!("{error:#}")))?;
        if let Some(extra) = &self.sampling.extra {
            merge_patch(&mut body, extra);
        }
        let _permit = self.meter.budget.permit().await?;
        let call = self.meter.open_call(request.chat, observer).await?;
        let sent_at = Instant::now();
        let waited = sent_at - started;
        let url = self.address(&self.format.completion_path(&self.name));
        let received = match self.send(self.server.client.post(url).json(&body), &body).await {
            Ok(received) => received,
            Err(NoReply { error, may_be_charged: true }) => return call.unanswered().and(Err(error)),
            Err(NoReply { error, may_be_charged: false }) => return call.free().and(Err(error)),
        };

        let raw: Value = serde_json::from_str(&received.text).unwrap_or_default();
        if raw.is_null() && received.status.is_success() && received.text.trim_start().starts_with('{') {
            // The server did the work, and its reply was damaged on the way.
            call.unanswered()?;
            return Ok(Err(CallFailure::of(&body, &received, &raw)));
        }
        let reply = self.format.reply(&raw).filter(|_| received.status.is_success());
        let usage = call.answered(self.format.usage(&raw), reply.as_ref())?;
        if let Some(reply) = reply {
            if request.sent_params().contains(&OptionalParam::Schema) && has_reply_in_reasoning(&reply) {
                return Ok(Err(CallFailure::reply_in_reasoning()));
            }
            return Ok(Ok(ChatReply { usage, raw, waited, ..reply }));
        }

        let failure = CallFailure::of(&body, &received, &raw);
        if failure.cause == FailureCause::ContentRefused {
            let stop = Some(StopReason::Refusal(failure.message));
            let usage = Some(usage.unwrap_or_default());
            return Ok(Ok(ChatReply { stop, usage, raw, waited, ..ChatReply::default() }));
        }
        // A long pause is waited out as an outage, which the user is told of.
        if let FailureCause::RateLimited(pause) = failure.cause
            && !self.explain(&failure).asks_for_long_pause()
        {
            self.throttle.note_refusal(sent_at, Instant::now(), pause);
        }
        Ok(Err(failure))
    }

    fn refused_params(&self) -> BTreeSet<OptionalParam> {
        self.accepts.lock().iter().filter(|(_, is_accepted)| !**is_accepted).map(|(param, _)| *param).collect()
    }

    /// Returns the parameter that may have caused a failure, so that the request can be tried without it.
    fn suspected_param(&self, request: &WireRequest, failure: &CallFailure) -> Option<OptionalParam> {
        let accepts = self.accepts.lock();
        let mut unproven = request.sent_params();
        unproven.retain(|param| accepts.get(param) != Some(&true));
        if let Some(named) = unproven.iter().find(|param| failure.blames(param.names_in_errors())) {
            return Some(*named);
        }
        // Servers word their refusal of a schema in too many ways to match, so it is suspected if nothing is named.
        let is_unexplained = failure.cause == FailureCause::Rejected && !failure.blames(&["effort"]);
        (is_unexplained && unproven.contains(&OptionalParam::Schema)).then_some(OptionalParam::Schema)
    }

    /// Learns from a request that succeeded. A parameter counts as refused only now that the same request has passed
    /// without it.
    fn note_success(&self, request: &WireRequest<'_>, refusals: Vec<RefusedParam>) {
        for RefusedParam { param, error } in refusals {
            if self.accepts.lock().insert(param, false).is_none() {
                tracing::warn!("going on without {}, since {error}", param.description());
            }
        }
        for param in request.sent_params() {
            self.accepts.lock().entry(param).or_insert(true);
        }
        self.throttle.note_success();
        self.confirm_address();
    }

    /// Stops the run if Ollama may have cut the prompt. A reply to part of a prompt says nothing about the model, and
    /// the next prompts would be cut too.
    async fn require_whole_prompt(&self, request: &ChatRequest, reply: &ChatReply) -> Result<(), RemoteError> {
        if self.access.api != Api::Ollama && !ollama::is_from_ollama(reply) {
            return Ok(());
        }
        match self.ollama_context().await {
            Some(context) if ollama::may_have_cut_prompt(request, reply, context) => Err(RemoteError::fatal(format!(
                "a prompt is too long for the context of {context} tokens that Ollama gives {}, and Ollama cuts such \
                prompts without saying so. Start it with OLLAMA_CONTEXT_LENGTH={}",
                self.name,
                context.saturating_mul(2).max(32_768)
            ))),
            _ => Ok(()),
        }
    }

    /// Returns the model's context in tokens. Ollama reports it only after the model is loaded.
    async fn ollama_context(&self) -> Option<u64> {
        if let Some(context) = self.context_tokens.get() {
            return Some(*context);
        }
        let received = self.get(self.server.address("/api/ps", "/v1/chat/completions")).await.ok()?;
        let context = ollama::context_tokens(&self.name, &serde_json::from_str(&received.text).ok()?)?;
        Some(*self.context_tokens.get_or_init(|| context))
    }

    /// Turns a failure into an error that says whether to retry, and what the user can do about it.
    fn explain(&self, failure: &CallFailure) -> RemoteError {
        let has_answered = self.has_answered.load(Ordering::Relaxed);
        let (kind, remedy) = self.access.diagnose(failure, self.sampling.effort.is_some(), has_answered);
        let is_doubtful = kind == RemoteErrorKind::Rejected && self.probes.lock().doubts_rejections();
        let kind = if is_doubtful { RemoteErrorKind::Transient(None) } else { kind };
        self.server.error(kind, failure.status, &failure.message, &remedy)
    }
}

#[async_trait]
impl Model for ModelClient {
    async fn ask(
        &self,
        request: &ChatRequest,
        policy: &RetryPolicy,
        observer: &dyn CallObserver,
        retry_log: &mut RetryLog,
    ) -> Result<ChatReply, RemoteError> {
        let call = || self.complete(request, observer);
        let result = self.outages.call_provider(policy, call, || self.probe(request, observer), retry_log).await;
        self.probes.lock().note(request, &result);
        let reply = result?;
        retry_log.time_lost += reply.waited;
        retry_log.outage += reply.waited;
        Ok(reply)
    }

    async fn check_reachable(&self) -> Result<(), RemoteError> {
        self.get(self.address(self.format.models_path())).await?;
        Ok(())
    }

    fn confirm_address(&self) {
        self.has_answered.store(true, Ordering::Relaxed);
    }

    fn note_served_model(&self, name: &str) -> Result<(), RemoteError> {
        let earlier = self.served_model.get_or_init(|| name.to_owned());
        if earlier == name {
            return Ok(());
        }
        let earlier = printable(earlier, 100);
        let name = printable(name, 100);
        Err(RemoteError::fatal(format!(
            "{} now answers as {name}, and answered as {earlier} before, so the results would be of two models. \
            Serve {earlier} again, or give the new model a name and a run of its own",
            self.access.title
        )))
    }
}

/// Returns whether the reply has no text, and its reasoning is the JSON object that should have been its text.
fn has_reply_in_reasoning(reply: &ChatReply) -> bool {
    let is_empty = reply.text.trim().is_empty() && reply.calls.is_empty() && !reply.cut_short;
    is_empty && serde_json::from_str::<Map<_, _>>(&reply.reasoning).is_ok()
}
