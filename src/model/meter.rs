//! Prices one model's calls, and charges them to the command's budget. It sends nothing.

use std::sync::Arc;

use anyhow::{Result, ensure};
use uuid::Uuid;

use super::price::Price;
use super::{Api, CallCost, CallObserver, CostBudget, usage};
use crate::domain::chat::{ChatReply, ChatRequest, Usage};
use crate::net::remote::RemoteError;

pub struct CostMeter {
    pub budget: Arc<CostBudget>,
    /// The model, as `PROVIDER/NAME`.
    model: String,
    /// What error messages call the server.
    server_title: &'static str,
    price: Option<Price>,
    max_tokens: Option<u32>,
}

/// A call that is being made. If this is dropped, the observer keeps the call as one that got no reply.
pub struct OpenCall<'a> {
    id: Uuid,
    meter: &'a CostMeter,
    request: &'a ChatRequest,
    observer: &'a dyn CallObserver,
}

impl CostMeter {
    /// Fails if there is a cost limit, and the model's calls cannot be priced.
    pub fn new(
        api: Api,
        name: &str,
        server_title: &'static str,
        max_tokens: Option<u32>,
        budget: Arc<CostBudget>,
    ) -> Result<Self> {
        let model = format!("{api}/{name}");
        let price = budget.prices.of(&model);
        // OpenRouter states each call's cost itself.
        ensure!(
            budget.cap.is_none() || price.is_some() || api == Api::Openrouter,
            "{model} has no price, so --max-cost cannot be kept. Give it one with --prices, even if that is 0"
        );
        Ok(Self { budget, model, server_title, price, max_tokens })
    }

    /// Tells the observer of a call that is about to be sent.
    pub async fn open_call<'a>(
        &'a self,
        request: &'a ChatRequest,
        observer: &'a dyn CallObserver,
    ) -> Result<OpenCall<'a>, RemoteError> {
        let id = Uuid::new_v4();
        observer.before_call(id, self.price_unanswered(request)).await?;
        Ok(OpenCall { id, meter: self, request, observer })
    }

    fn price_unanswered(&self, request: &ChatRequest) -> CallCost {
        CallCost { timed_out: true, ..self.price_call(request, None, true) }
    }

    fn price_call(&self, request: &ChatRequest, usage: Option<Usage>, failed: bool) -> CallCost {
        let mut call =
            CallCost { model: self.model.clone(), usage, priced_by: None, failed, timed_out: false, estimate: None };
        match (&mut call.usage, &self.price) {
            (Some(usage), Some(price)) => {
                usage.cost = Some(price.cost(usage));
                call.priced_by = Some(price.date.clone());
            }
            (Some(usage), None) => call.priced_by = usage.cost.map(|_| "provider".to_owned()),
            (None, Some(price)) => call.estimate = Some(price.cost(&usage::estimate(request, self.max_tokens))),
            (None, None) => {}
        }
        call
    }
}

impl OpenCall<'_> {
    /// Charges a call that the server answered, and returns its usage with its cost.
    ///
    /// `reply` is absent if the call failed. A call that failed and used no tokens is free.
    pub fn answered(
        self,
        stated_usage: Option<Usage>,
        reply: Option<&ChatReply>,
    ) -> Result<Option<Usage>, RemoteError> {
        let failed = reply.is_none();
        if failed && stated_usage.is_none_or(|usage| usage.tokens() == 0) {
            return self.free().map(|()| None);
        }
        let meter = self.meter;
        let credible_usage = stated_usage.filter(|usage| usage::is_credible(usage, self.request, reply));
        let call = meter.price_call(self.request, credible_usage, failed);
        let priced_usage = call.usage;
        let is_cost_known = call.cost().is_some() || call.estimate == Some(0.0);
        self.charge(call)?;
        if !is_cost_known && meter.budget.cap.is_some() {
            return Err(RemoteError::fatal(format!(
                "{} did not say what a call used, or said what cannot be true, so --max-cost cannot be kept. \
                Have the server report its usage, or leave --max-cost out",
                meter.server_title
            )));
        }
        Ok(priced_usage)
    }

    /// Charges the estimate for a call that gave no whole reply, because the provider may have completed it.
    pub fn unanswered(self) -> Result<(), RemoteError> {
        let call = self.meter.price_unanswered(self.request);
        self.charge(call)
    }

    /// Ends a call that the provider does not charge for.
    pub fn free(self) -> Result<(), RemoteError> {
        self.observer.after_call(self.id, None)
    }

    fn charge(self, call: CallCost) -> Result<(), RemoteError> {
        self.meter.budget.spend(call.cost().or(call.estimate));
        self.observer.after_call(self.id, Some(call))
    }
}
