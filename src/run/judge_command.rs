//! Judges runs that are finished already, with one model that is not part of any run spec.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::error::bad_input;
use super::host::Host;
use super::judging;
use super::spec::{CostSpec, ModelSpec};
use super::wiring::{access, models};
use crate::eval::judge::{Judge, Method};
use crate::model::CostBudget;
use crate::model::prompt::Prompts;
use crate::net::remote::RetryPolicy;
use crate::store::trace::{CostScope, ExclusiveWork, Run};

pub struct JudgeSpec {
    pub model: ModelSpec,
    pub methods: Vec<Method>,
    /// A folder of templates that replace the built-in prompts.
    pub prompts: Option<PathBuf>,
    pub max_images: NonZeroUsize,
    pub retry_policy: RetryPolicy,
    pub cost: CostSpec,
    /// Task ids. If it is empty, every episode is judged.
    pub only: Vec<String>,
    /// The number of episodes that are judged at once.
    pub jobs: NonZeroUsize,
}

/// One model, with a judge for each of its methods.
pub struct JudgeCommand {
    pub spec: JudgeSpec,
    pub judges: Vec<Judge>,
    budget: Arc<CostBudget>,
}

impl JudgeCommand {
    pub fn new(spec: JudgeSpec, host: &Host) -> Result<Self> {
        spec.model.validate()?;
        spec.cost.validate()?;
        let budget = models::cost_budget(&spec.cost)?;
        let access = access::for_judge_alone(&spec.model, &host.credentials)?;
        let model = models::judge_model(&spec.model, access, &host.credentials, &budget)?;
        let prompts = Arc::new(Prompts::load(spec.prompts.as_deref())?);
        let judges = judging::judges(&spec.methods, &[model], &prompts, spec.max_images, spec.retry_policy.clone())?;
        Ok(Self { spec, judges, budget })
    }

    /// First waits until no other command judges these runs. Returns the number of rulings that are missing because
    /// a call failed.
    pub async fn judge(&self, runs: &[Run], host: &Host) -> Result<usize> {
        let is_planned = |task: &&String| runs.iter().flat_map(|run| &run.manifest.planned).any(|id| id.task == **task);
        if let Some(unknown) = self.spec.only.iter().find(|task| !is_planned(task)) {
            return Err(bad_input(anyhow!("--only {unknown} matches no task")));
        }
        let mut locks = Vec::new();
        for run in runs {
            locks.extend(judging::until_interrupted(host, run.lock(ExclusiveWork::Judging)).await?);
            self.budget.carry_over(run.spent_towards_cap(CostScope::Judges, &self.budget)?);
        }
        let mut missing = 0;
        for run in runs {
            missing += judging::judge_finished(&self.judges, run, &self.spec.only, self.spec.jobs.get(), host).await?;
        }
        Ok(missing)
    }
}
