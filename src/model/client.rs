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

use super::failure::{CallFailure, FailureCause};
use super::meter::CostMeter;
use super::throttle::Throttle;
use super::wire::{self, OptionalParam, WireFormat, WireRequest};
use super::{Api, CallObserver, CostBudget, Model, Sampling, merge_patch, ollama};
use crate::domain::chat::{ChatReply, ChatRequest, StopReason, Structured};
use crate::net::remote::{Endpoint, RemoteError, RemoteErrorKind, ServerReply};
use crate::text::printable;

/// The timeout of a request that generates nothing, such as listing the models.
const GET_TIMEOUT: Duration = Duration::from_secs(30);

/// How to reach a model's server, and what the user calls those settings.
pub struct ApiAccess {
    pub api: Api,
    pub base: Url,
    pub key: Option<String>,
    pub headers: Vec<(&'static str, String)>,
    /// What error messages call the server.
    pub title: &'static str,
    /// The environment variable that holds the key.
    pub key_variable: String,
    /// The flag or variable that sets the address.
    pub url_flag: &'static str,
}

/// A [`Model`] behind an HTTP API.
pub struct ModelClient {
    name: String,
    access: ApiAccess,
    format: Box<dyn WireFormat>,
    server: Endpoint,
    sampling: Sampling,
    meter: CostMeter,
    throttle: Throttle,
    /// Whether the model accepts each parameter. A parameter is absent until a call has shown this.
    accepts: Mutex<BTreeMap<OptionalParam, bool>>,
    has_answered: AtomicBool,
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
            accepts: Mutex::new(accepts),
            has_answered: AtomicBool::new(false),
            served_model: OnceLock::new(),
            context_tokens: OnceLock::new(),
        })
    }

    fn address(&self, path: &str) -> Url {
        self.server.address(path, &self.format.completion_path(&self.name))
    }

    /// Adds the key and the headers to a call, and sends it.
    async fn send(&self, mut call: RequestBuilder, body: &Value) -> Result<ServerReply, RemoteError> {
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
        self.send(self.server.client.get(url).timeout(GET_TIMEOUT), &Value::Null).await
    }

    /// Sends the request once, and charges for it. The inner error is one that the server answered with.
    async fn post(
        &self,
        request: &WireRequest<'_>,
        observer: &dyn CallObserver,
    ) -> Result<Result<ChatReply, CallFailure>, RemoteError> {
        let mut body = self.format.body(request).map_err(|error| RemoteError::fatal(format!("{error:#}")))?;
        if let Some(extra) = &self.sampling.extra {
            merge_patch(&mut body, extra);
        }
        let _permit = self.meter.budget.permit().await?;
        let sent_at = Instant::now();
        let url = self.address(&self.format.completion_path(&self.name));
        let received = self.send(self.server.client.post(url).json(&body), &body).await;
        if received.is_err() && sent_at.elapsed() >= self.sampling.timeout {
            self.meter.charge_timeout(request.chat, observer)?;
        }
        let received = received?;

        let raw: Value = serde_json::from_str(&received.text).unwrap_or_default();
        let reply = self.format.reply(&raw).filter(|_| received.status.is_success());
        let usage = self.meter.charge_call(request.chat, self.format.usage(&raw), reply.as_ref(), observer)?;
        if let Some(reply) = reply {
            if request.sent_params().contains(&OptionalParam::Schema) && has_reply_in_reasoning(&reply) {
                return Ok(Err(CallFailure::reply_in_reasoning()));
            }
            return Ok(Ok(ChatReply { usage, raw, ..reply }));
        }

        let failure = CallFailure::of(&received, &raw);
        if failure.cause == FailureCause::ContentRefused {
            let stop = Some(StopReason::Refusal(failure.message));
            return Ok(Ok(ChatReply { stop, usage: Some(usage.unwrap_or_default()), raw, ..ChatReply::default() }));
        }
        if let FailureCause::RateLimited(RemoteErrorKind::Transient(pause)) = failure.cause {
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
        self.has_answered.store(true, Ordering::Relaxed);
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
        let ApiAccess { api, key_variable, url_flag, .. } = &self.access;
        let url_hint = if *api == Api::Compat { ", which usually ends in /v1" } else { "" };
        let is_effort_unproven = self.sampling.effort.is_some() && !self.has_answered.load(Ordering::Relaxed);
        let (kind, remedy): (_, &str) = match failure.cause {
            FailureCause::BadKey => (RemoteErrorKind::Fatal, &format!(". Check {key_variable}")),
            FailureCause::QuotaSpent => (RemoteErrorKind::Fatal, ". The quota is spent"),
            FailureCause::AsksForReasoning => (
                RemoteErrorKind::Fatal,
                ". It will not write out its reasoning, so have your --prompts ask for notes or an explanation",
            ),
            FailureCause::NotFound => {
                (RemoteErrorKind::Fatal, &format!(". Check the model's name, and {url_flag}{url_hint}"))
            }
            FailureCause::TooLong => {
                (RemoteErrorKind::TooLong, ". Give the server a longer context, or lower --max-tokens or --screenshots")
            }
            FailureCause::Transient(RemoteErrorKind::MalformedOutput) => (RemoteErrorKind::MalformedOutput, ""),
            FailureCause::Transient(kind) if failure.status < 300 => (kind, ", which is no completion"),
            FailureCause::Transient(kind) | FailureCause::RateLimited(kind) => (kind, ""),
            // The effort is never dropped, because a run at another effort would be another experiment.
            _ if is_effort_unproven && failure.blames(&["effort", "think", "reasoning"]) => {
                (RemoteErrorKind::Fatal, ". Give another --effort, or none")
            }
            FailureCause::ContentRefused | FailureCause::Rejected => (RemoteErrorKind::Rejected, ""),
        };
        self.server.error(kind, failure.status, &failure.message, remedy)
    }
}

#[async_trait]
impl Model for ModelClient {
    async fn complete(&self, chat: &ChatRequest, observer: &dyn CallObserver) -> Result<ChatReply, RemoteError> {
        let started = Instant::now();
        self.throttle.wait().await;
        let mut request = WireRequest::new(&self.name, chat, &self.sampling, self.refused_params());
        let mut refusals = Vec::new();
        loop {
            let waited = started.elapsed();
            match self.post(&request, observer).await? {
                Ok(reply) => {
                    if let Some(name) = reply.served_model() {
                        self.note_served_model(name)?;
                    }
                    self.require_whole_prompt(chat, &reply).await?;
                    if reply.stop.is_none() {
                        self.note_success(&request, refusals);
                    }
                    let structured = request.sent_params().contains(&OptionalParam::Schema);
                    return Ok(ChatReply { structured, dropped: request.dropped_param_names(), waited, ..reply });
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

    async fn check_reachable(&self) -> Result<(), RemoteError> {
        self.get(self.address(self.format.models_path())).await?;
        Ok(())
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
