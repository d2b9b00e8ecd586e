//! Prices one model's calls, and charges them to the command's budget. It sends nothing.

use std::sync::Arc;

use anyhow::{Result, ensure};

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

    /// Charges a call that the server answered, and returns its usage with its cost.
    ///
    /// `reply` is absent if the call failed. A call that failed and used no tokens is free.
    pub fn charge_call(
        &self,
        request: &ChatRequest,
        stated_usage: Option<Usage>,
        reply: Option<&ChatReply>,
        observer: &dyn CallObserver,
    ) -> Result<Option<Usage>, RemoteError> {
        let failed = reply.is_none();
        if failed && stated_usage.is_none_or(|usage| usage.tokens() == 0) {
            return Ok(None);
        }
        let credible_usage = stated_usage.filter(|usage| usage::is_credible(usage, request, reply));
        let call = self.price_call(request, credible_usage, failed);
        let priced_usage = call.usage;
        let is_cost_known = call.cost().is_some() || call.estimate == Some(0.0);
        self.charge(call, observer)?;
        if !is_cost_known && self.budget.cap.is_some() {
            return Err(RemoteError::fatal(format!(
                "{} did not say what a call used, or said what cannot be true, so --max-cost cannot be kept. \
                Have the server report its usage, or leave --max-cost out",
                self.server_title
            )));
        }
        Ok(priced_usage)
    }

    /// Charges a call that timed out at its estimate, because the provider may have completed it.
    pub fn charge_timeout(&self, request: &ChatRequest, observer: &dyn CallObserver) -> Result<(), RemoteError> {
        self.charge(CallCost { timed_out: true, ..self.price_call(request, None, true) }, observer)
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

    fn charge(&self, call: CallCost, observer: &dyn CallObserver) -> Result<(), RemoteError> {
        self.budget.spend(call.cost().or(call.estimate));
        observer.charged(call)
    }
}
