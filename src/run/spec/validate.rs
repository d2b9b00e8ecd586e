//! Checks a spec's values. A spec may come from flags, a settings file, a Rust program or a Temporal order, and all
//! of them get these same checks.

use std::fmt::Display;
use std::ops::RangeInclusive;

use anyhow::{Result, anyhow, ensure};

use super::RunSpec;
use super::agent::{AgentSpec, EFFORTS, ModelSpec};
use super::execution::{CostSpec, ExecutionSpec};
use super::shared::{PageSource, SharedSpec, TaskSource};
use crate::agent::dialect::DialectSpec;
use crate::domain::region::Region;
use crate::domain::settings::{DialectName, Viewport};
use crate::domain::task::Shard;
use crate::files::limit;

impl RunSpec {
    pub(crate) fn validate(&self) -> Result<()> {
        if matches!(self.shared.pages, PageSource::Replay { .. }) {
            let is_plain = self.agents.is_empty() && self.shared.tasks.source == TaskSource::Supplied;
            ensure!(is_plain, "a replay takes its agent and its tasks from the run; start from RunSpec::replay");
        } else {
            ensure!(!self.agents.is_empty(), "the run has no agent; name one with --model");
        }
        self.agents.iter().try_for_each(AgentSpec::validate)?;
        self.shared.validate()?;
        self.execution.validate()
    }
}

impl AgentSpec {
    pub(crate) fn validate(&self) -> Result<()> {
        self.model.validate()?;
        if let Some(name) = &self.dialect {
            let is_known = name == DialectName::JSON || DialectSpec::named(name).is_some();
            ensure!(is_known, "there is no --dialect {name}; `gilnun run --help` lists the dialects");
        }
        at_least("--max-pixels", self.max_pixels, 10_000)?;
        within("--screenshots", self.screenshots, 1..=100)?;
        self.viewport.to_string().parse::<Viewport>().map_err(|remedy| anyhow!("--viewport is not valid; {remedy}"))?;
        Ok(())
    }
}

impl ModelSpec {
    pub(crate) fn validate(&self) -> Result<()> {
        within("--temperature", self.temperature, 0.0..=3600.0)?;
        let is_known = |effort: &String| EFFORTS.contains(&effort.as_str());
        ensure!(self.effort.as_ref().is_none_or(is_known), "--effort must be one of {}", EFFORTS.join(", "));
        ensure!(
            serde_json::to_vec(&self.extra)?.len() as u64 <= limit::MAX_EXTRA_BYTES,
            "--extra goes into every request, and {}; put long text in a template of --prompts",
            limit::over_limit_message(limit::MAX_EXTRA_BYTES)
        );
        at_least("--max-tokens", self.max_tokens, 1)?;
        at_least("--request-timeout", self.request_timeout, 1)
    }
}

impl SharedSpec {
    fn validate(&self) -> Result<()> {
        within("--repeat", self.tasks.repeat, 1..=1000)?;
        at_least("--limit", self.tasks.limit, 1)?;
        within("--max-steps", self.limits.max_steps, 1..=999)?;
        at_least("--max-seconds", self.limits.max_seconds, 1)?;
        within("--search-budget", self.search.budget, 0..=999)?;
        if let Some(Shard { index, of }) = self.tasks.shard {
            format!("{index}/{of}").parse::<Shard>().map_err(|remedy| anyhow!("--shard is not valid; {remedy}"))?;
        }
        self.browser.region(Region::default())?;
        let lacks_step = matches!(self.pages, PageSource::Archive { live: true, from_step: None, .. });
        ensure!(!lacks_step, "--live repeats an earlier run's actions, so it needs --from-step");
        Ok(())
    }
}

impl ExecutionSpec {
    fn validate(&self) -> Result<()> {
        within("--jobs", self.jobs, 1..=limit::MAX_JOBS)?;
        at_least("--site-jobs", self.site_jobs, 1)?;
        within("--pace", self.pace, 0.0..=3600.0)?;
        within("--back-off", self.back_off, 0.0..=3600.0)?;
        let judging = &self.judging;
        ensure!(
            judging.methods.is_empty() || !judging.models.is_empty(),
            "--method needs a model; name it with --judge"
        );
        judging.models.iter().try_for_each(ModelSpec::validate)?;
        self.cost.validate()
    }
}

impl CostSpec {
    pub(crate) fn validate(&self) -> Result<()> {
        ensure!(self.max_cost.is_none_or(|sum| sum > 0.0 && sum.is_finite()), "--max-cost must be a sum above 0");
        Ok(())
    }
}

fn within<T: PartialOrd + Display>(flag: &str, value: impl Into<Option<T>>, range: RangeInclusive<T>) -> Result<()> {
    let is_valid = value.into().is_none_or(|value| range.contains(&value));
    ensure!(is_valid, "{flag} must be from {} to {}", range.start(), range.end());
    Ok(())
}

fn at_least<T: PartialOrd + Display>(flag: &str, value: impl Into<Option<T>>, least: T) -> Result<()> {
    ensure!(value.into().is_none_or(|value| value >= least), "{flag} must be at least {least}");
    Ok(())
}
