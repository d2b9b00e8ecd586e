//! One model at one provider: pacing, paying, and finding out which parameters it takes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde_json::Value;
use url::Url;

use super::fault::{Cause, Fault};
use super::price::Price;
use super::throttle::Throttle;
use super::wire::{Order, Param, Wire};
use super::{Api, CallCost, CallObserver, CostBudget, Model, Sampling, merge, ollama, usage};
use crate::domain::chat::{ChatRequest, Reply, Stop, Usage};
use crate::domain::settings::Structured;
use crate::net::remote::{Endpoint, ErrorKind, Received, RemoteError};

/// A model's server, and what the user knows its settings as, for errors to name.
pub struct ApiAccess {
    pub api: Api,
    pub base: Url,
    pub key: Option<String>,
    pub headers: Vec<(&'static str, String)>,
    pub title: &'static str,
    pub key_variable: String,
    pub url_flag: &'static str,
}

pub struct Client {
    name: String,
    access: ApiAccess,
    wire: Box<dyn Wire>,
    server: Endpoint,
    sampling: Sampling,
    price: Option<Price>,
    budget: Arc<CostBudget>,
    throttle: Throttle,
    /// Whether it takes each parameter, once it has shown.
    takes: Mutex<BTreeMap<Param, bool>>,
    has_answered: AtomicBool,
    /// The model that the server has said answers.
    served: OnceLock<String>,
    /// In tokens, once Ollama has told it.
    context: OnceLock<u64>,
}

impl Client {
    pub fn new(name: &str, access: ApiAccess, sampling: Sampling, budget: Arc<CostBudget>) -> Result<Self> {
        let model = format!("{}/{name}", access.api);
        let price = budget.prices.of(&model);
        ensure!(
            budget.cap.is_none() || price.is_some() || access.api == Api::Openrouter,
            "{model} has no price, so --max-cost cannot be kept. Give it one with --prices, even if that is 0"
        );
        let client = reqwest::Client::builder().timeout(sampling.timeout);
        let server = Endpoint::new(access.title, access.base.clone(), access.key.clone(), client)?;
        let takes = Mutex::new(
            (sampling.structured == Structured::Off).then_some((Param::Schema, false)).into_iter().collect(),
        );
        Ok(Self {
            name: name.to_owned(),
            wire: access.api.wire(),
            access,
            server,
            sampling,
            price,
            budget,
            throttle: Throttle::new(),
            takes,
            has_answered: AtomicBool::new(false),
            served: OnceLock::new(),
            context: OnceLock::new(),
        })
    }

    fn address(&self, path: &str) -> Url {
        self.server.address(path, &self.wire.path(&self.name))
    }

    async fn send(&self, mut call: RequestBuilder, body: &Value) -> Result<Received, RemoteError> {
        let ApiAccess { api, key, key_variable, headers, .. } = &self.access;
        call = match (key, api.key_header(key_variable)) {
            (Some(key), Some(header)) => call.header(header, key),
            (Some(key), None) => call.bearer_auth(key),
            (None, _) => call,
        };
        let headers = headers.iter().map(|(name, value)| (*name, value.as_str())).chain(self.wire.headers(body));
        self.server.send(headers.fold(call, |call, (name, value)| call.header(name, value))).await
    }

    async fn get(&self, url: Url) -> Result<Received, RemoteError> {
        self.send(self.server.client.get(url).timeout(Duration::from_secs(30)), &Value::Null).await
    }

    /// The inner error is one that the server gave.
    async fn post(&self, order: &Order<'_>, observer: &dyn CallObserver) -> Result<Result<Reply, Fault>, RemoteError> {
        let mut body = self.wire.body(order).map_err(|error| RemoteError::fatal(format!("{error:#}")))?;
        self.sampling.extra.iter().for_each(|extra| merge(&mut body, extra));
        let _permit = self.budget.permit().await?;
        let (sent, call) = (Instant::now(), self.server.client.post(self.address(&self.wire.path(&self.name))));
        let received = self.send(call.json(&body), &body).await;
        if received.is_err() && sent.elapsed() >= self.sampling.timeout {
            self.charge(CallCost { timed_out: true, ..self.bill(order.request, None, true) }, observer)?;
        }
        let received = received?;
        let raw: Value = serde_json::from_str(&received.text).unwrap_or_default();
        let read = self.wire.reply(&raw).filter(|_| received.status.is_success());
        let usage = self.settle(order.request, self.wire.usage(&raw), read.as_ref(), observer)?;
        if let Some(reply) = read {
            if order.sent().contains(&Param::Schema) && is_misplaced(&reply) {
                return Ok(Err(Fault::misplaced_reply()));
            }
            return Ok(Ok(Reply { usage, raw, ..reply }));
        }
        let fault = Fault::of(&received, &raw);
        match fault.cause {
            Cause::TooFast(ErrorKind::Transient(pause)) => self.throttle.refused(sent, Instant::now(), pause),
            Cause::Refused => {
                let (stop, usage) = (Some(Stop::Refusal(fault.said)), usage.or(Some(Usage::default())));
                return Ok(Ok(Reply { stop, usage, raw, ..Reply::default() }));
            }
            _ => {}
        }
        Ok(Err(fault))
    }

    /// Prices a call and has it paid for. `reply` is absent if it failed. One that failed and used nothing is free.
    fn settle(
        &self,
        request: &ChatRequest,
        stated: Option<Usage>,
        reply: Option<&Reply>,
        observer: &dyn CallObserver,
    ) -> Result<Option<Usage>, RemoteError> {
        if reply.is_none() && stated.is_none_or(|usage| usage.tokens() == 0) {
            return Ok(None);
        }
        let bill =
            self.bill(request, stated.filter(|usage| usage::is_credible(usage, request, reply)), reply.is_none());
        let (usage, is_known) = (bill.usage, bill.cost().is_some() || bill.estimate == Some(0.0));
        self.charge(bill, observer)?;
        if !is_known && self.budget.cap.is_some() {
            return Err(RemoteError::fatal(format!(
                "{} did not say what a call used, or said what cannot be true, so --max-cost cannot be kept. \
                Have the server report its usage, or leave --max-cost out",
                self.access.title
            )));
        }
        Ok(usage)
    }

    fn bill(&self, request: &ChatRequest, usage: Option<Usage>, failed: bool) -> CallCost {
        let priced = usage.and_then(|usage| match &self.price {
            Some(price) => Some((price.cost(&usage), price.date.clone())),
            None => Some((usage.cost?, "provider".to_owned())),
        });
        let (cost, priced_by) = priced.unzip();
        let estimate = |price: &Price| price.cost(&usage::estimate(request, self.sampling.max_tokens));
        CallCost {
            model: format!("{}/{}", self.access.api, self.name),
            usage: usage.map(|usage| Usage { cost, ..usage }),
            priced_by,
            failed,
            timed_out: false,
            estimate: self.price.as_ref().filter(|_| usage.is_none()).map(estimate),
        }
    }

    fn charge(&self, bill: CallCost, observer: &dyn CallObserver) -> Result<(), RemoteError> {
        self.budget.spend(bill.cost().or(bill.estimate));
        observer.charged(bill)
    }

    /// The parameter to try without. Servers word their refusal of a schema in too many ways to match, so that is
    /// suspected whenever no other is named.
    fn suspect(&self, order: &Order, fault: &Fault) -> Option<Param> {
        let (takes, mut sent) = (self.takes.lock(), order.sent());
        sent.retain(|param| takes.get(param) != Some(&true));
        let is_schema =
            |param: &&Param| **param == Param::Schema && fault.cause == Cause::Rejected && !fault.blames(&["effort"]);
        sent.iter().find(|param| fault.blames(param.names())).or(sent.iter().find(is_schema)).copied()
    }

    /// A parameter counts as refused only now that the same request has passed without it.
    fn learn(&self, order: &Order<'_>, refusals: Vec<(Param, RemoteError)>) {
        for (param, error) in refusals {
            if self.takes.lock().insert(param, false).is_none() {
                tracing::warn!("going on without {}, since {error}", param.title());
            }
        }
        order.sent().into_iter().for_each(|param| _ = self.takes.lock().entry(param).or_insert(true));
        self.throttle.answered();
        self.has_answered.store(true, Ordering::Relaxed);
    }

    /// A reply to a part of a prompt says nothing of the model, and the next prompts would be cut too.
    async fn require_whole_prompt(&self, request: &ChatRequest, reply: &Reply) -> Result<(), RemoteError> {
        if self.access.api != Api::Ollama && !ollama::has_answered(reply) {
            return Ok(());
        }
        match self.ollama_context().await {
            Some(context) if ollama::may_have_cut(request, reply, context) => Err(RemoteError::fatal(format!(
                "a prompt is too long for the context of {context} tokens that Ollama gives {}, and Ollama cuts such \
                prompts without saying so. Start it with OLLAMA_CONTEXT_LENGTH={}",
                self.name,
                context.saturating_mul(2).max(32_768)
            ))),
            _ => Ok(()),
        }
    }

    /// Ollama tells it only once the model is loaded.
    async fn ollama_context(&self) -> Option<u64> {
        if let Some(context) = self.context.get() {
            return Some(*context);
        }
        let loaded = self.get(self.server.address("/api/ps", "/v1/chat/completions")).await.ok()?;
        let context = ollama::context_of(&self.name, &serde_json::from_str(&loaded.text).ok()?)?;
        Some(*self.context.get_or_init(|| context))
    }

    fn explain(&self, fault: &Fault) -> RemoteError {
        let ApiAccess { api, key_variable, url_flag, .. } = &self.access;
        let usual = if *api == Api::Compat { ", which usually ends in /v1" } else { "" };
        let is_effort = self.sampling.effort.is_some() && !self.has_answered.load(Ordering::Relaxed);
        let (kind, remedy): (_, &str) = match fault.cause {
            Cause::Key => (ErrorKind::Fatal, &format!(". Check {key_variable}")),
            Cause::Spent => (ErrorKind::Fatal, ". The quota is spent"),
            Cause::AsksForReasoning => (
                ErrorKind::Fatal,
                ". It will not write out its reasoning, so have your --prompts ask for notes or an explanation",
            ),
            Cause::Missing => (ErrorKind::Fatal, &format!(". Check the model's name, and {url_flag}{usual}")),
            Cause::TooLong => {
                (ErrorKind::TooLong, ". Give the server a longer context, or lower --max-tokens or --screenshots")
            }
            Cause::Passing(ErrorKind::Garbled) => (ErrorKind::Garbled, ""),
            Cause::Passing(kind) if fault.status < 300 => (kind, ", which is no completion"),
            Cause::Passing(kind) | Cause::TooFast(kind) => (kind, ""),
            // A run at another effort would be another experiment.
            _ if is_effort && fault.blames(&["effort", "think", "reasoning"]) => {
                (ErrorKind::Fatal, ". Give another --effort, or none")
            }
            Cause::Refused | Cause::Rejected => (ErrorKind::Rejected, ""),
        };
        self.server.failure(kind, fault.status, &fault.said, remedy)
    }
}

#[async_trait]
impl Model for Client {
    async fn complete(&self, request: &ChatRequest, observer: &dyn CallObserver) -> Result<Reply, RemoteError> {
        let began = Instant::now();
        self.throttle.take_turn().await;
        let without = self.takes.lock().iter().filter(|(_, takes)| !**takes).map(|(param, _)| *param).collect();
        let (mut order, mut refusals) = (Order::new(&self.name, request, &self.sampling, without), Vec::new());
        loop {
            let waited = began.elapsed();
            match self.post(&order, observer).await? {
                Ok(reply) => {
                    if let Some(name) = reply.served_model() {
                        self.note_served(name)?;
                    }
                    self.require_whole_prompt(request, &reply).await?;
                    if reply.stop.is_none() {
                        self.learn(&order, refusals);
                    }
                    let (structured, dropped) = (order.sent().contains(&Param::Schema), order.missed());
                    return Ok(Reply { structured, dropped, waited, ..reply });
                }
                Err(fault) => {
                    let param = self.suspect(&order, &fault).ok_or_else(|| self.explain(&fault))?;
                    refusals.push((param, self.explain(&fault)));
                    order = order.without(param);
                }
            }
        }
    }

    async fn reach(&self) -> Result<(), RemoteError> {
        self.get(self.address(self.wire.listing())).await.map(drop)
    }

    fn note_served(&self, name: &str) -> Result<(), RemoteError> {
        let earlier = self.served.get_or_init(|| name.to_owned());
        if earlier == name {
            return Ok(());
        }
        let [earlier, name] = [earlier, name].map(|name| crate::text::printable(name, 100));
        Err(RemoteError::fatal(format!(
            "{} now answers as {name}, and answered as {earlier} before, so the results would be of two models. \
            Serve {earlier} again, or give the new model a name and a run of its own",
            self.access.title
        )))
    }
}

/// Whether the reply has no text, and what should have been its text is all of its reasoning.
fn is_misplaced(reply: &Reply) -> bool {
    let is_empty = reply.text.trim().is_empty() && reply.calls.is_empty() && !reply.cut_short;
    is_empty && serde_json::from_str::<serde_json::Map<_, _>>(&reply.reasoning).is_ok()
}
