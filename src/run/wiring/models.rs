//! Works out how a model is sampled, and makes the client that calls it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::access;
use crate::agent::dialect::DialectSpec;
use crate::domain::settings::AgentSettings;
use crate::eval::judge::JudgeModel;
use crate::model::{Api, ApiAccess, CostBudget, Model, ModelClient, Prices, Sampling};
use crate::run::credentials::Credentials;
use crate::run::spec::{CostSpec, ModelSpec, defaults, mask_keys};

pub fn cost_budget(cost: &CostSpec) -> Result<Arc<CostBudget>> {
    Ok(Arc::new(CostBudget::new(Prices::load(cost.prices.as_deref())?, cost.max_cost)))
}

/// The limit on a reply that a model gets when it works in a browser.
pub fn max_tokens_with_browser(model: &ModelSpec) -> u32 {
    if model.api().is_some_and(Api::is_hosted) {
        defaults::HOSTED_MAX_TOKENS_WITH_BROWSER
    } else {
        defaults::MAX_TOKENS_WITH_BROWSER
    }
}

/// The spec's own values win over the dialect's.
pub fn sampling(model: &ModelSpec, dialect: Option<&DialectSpec>) -> Sampling {
    let dialect_extra = dialect.and_then(|dialect| (dialect.extra_body)()?.as_object().cloned());
    let extra = [dialect_extra, model.extra.clone()].into_iter().flatten().reduce(|mut fields, later| {
        fields.extend(later);
        fields
    });
    Sampling {
        max_tokens: model.max_tokens.or(dialect.and_then(|dialect| dialect.max_tokens)),
        temperature: model.temperature.or(dialect.and_then(|dialect| dialect.temperature)),
        effort: model.effort.clone(),
        structured: model.structured,
        extra: extra.map(Value::Object),
        timeout: Duration::from_secs(model.request_timeout.into()),
    }
}

/// What a trace records about any model, whether or not it is shown screenshots.
pub fn settings(model: &ModelSpec, sampling: &Sampling, credentials: &Credentials) -> Result<AgentSettings> {
    Ok(AgentSettings {
        model: model.name.clone(),
        base_url: access::public_base_url(model, credentials)?,
        structured: sampling.structured,
        temperature: sampling.temperature,
        max_tokens: sampling.max_tokens,
        effort: sampling.effort.clone(),
        extra: sampling.extra.as_ref().map(mask_keys),
        ..AgentSettings::default()
    })
}

pub fn client(
    model: &ModelSpec,
    access: ApiAccess,
    sampling: Sampling,
    budget: &Arc<CostBudget>,
) -> Result<Arc<dyn Model>> {
    let name = Api::split_model(&model.name).map_or("", |(_, name)| name);
    Ok(Arc::new(ModelClient::new(name, access, sampling, budget.clone())?))
}

pub fn judge_model(
    judge: &ModelSpec,
    access: ApiAccess,
    credentials: &Credentials,
    budget: &Arc<CostBudget>,
) -> Result<JudgeModel> {
    let sampling = sampling(judge, None);
    let settings = settings(judge, &sampling, credentials)?;
    Ok(JudgeModel { settings, model: client(judge, access, sampling, budget)? })
}
