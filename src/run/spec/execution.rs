//! The part of a spec that may change when a run resumes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::agent::ModelSpec;
use super::defaults;
use crate::eval::judge::{JudgeOptions, Method};
use crate::net::remote::RetryPolicy;

/// How a run is carried out. Nothing here changes what an agent sees.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct ExecutionSpec {
    /// The run's folder. With several agents, the folder that holds their runs. The default is `traces/SUITE-MODEL`.
    pub out: Option<PathBuf>,
    /// The number of episodes at once. The default is 1 on one machine.
    pub jobs: Option<usize>,
    /// The number of episodes at once on any one public site.
    pub site_jobs: usize,
    /// The least time between actions on any one public site, in seconds.
    pub pace: f64,
    /// The seconds for which a public site is left alone after it blocks an episode.
    pub back_off: f64,
    /// Plays again the episodes that a site, a provider or the harness lost.
    pub retry: bool,
    /// The number of further tries after a call fails with a temporary error. With 0, no outage is waited for.
    pub retries: usize,
    /// The run waits this long for a provider that is down, or for this machine's network, and then stops.
    pub max_outage_seconds: u32,
    /// Lets the run resume although its model or its search provider has moved to another address.
    pub endpoint_moved: bool,
    /// Agrees that repeated actions send their forms to public sites again. It is the flag `--yes`.
    pub resend_forms: bool,
    /// The models that judge each episode as it ends.
    pub judging: JudgingSpec,
    /// What the run may cost.
    pub cost: CostSpec,
}

/// Who judges episodes, and how.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct JudgingSpec {
    /// A judge with no `alias` and no `base_url` uses the first agent's server, if they have the same provider.
    pub models: Vec<ModelSpec>,
    /// What each judge does. If it is empty, the methods follow from the kind of task.
    pub methods: Vec<Method>,
    /// The number of screenshots in one request to a judge.
    pub max_images: NonZeroUsize,
}

/// What model calls may cost.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct CostSpec {
    /// The run stops when this many US dollars are spent, counting what was spent before it resumed.
    pub max_cost: Option<f64>,
    /// A TOML file of prices, which win over the built-in ones.
    pub prices: Option<PathBuf>,
}

impl ExecutionSpec {
    pub(crate) fn retry_policy(&self) -> RetryPolicy {
        RetryPolicy::new(self.retries, self.max_outage_seconds)
    }
}

impl Default for ExecutionSpec {
    fn default() -> Self {
        Self {
            out: None,
            jobs: None,
            site_jobs: defaults::SITE_JOBS,
            pace: defaults::PACE_SECONDS,
            back_off: defaults::BACK_OFF_SECONDS,
            retry: false,
            retries: defaults::RETRIES,
            max_outage_seconds: defaults::MAX_OUTAGE_SECONDS,
            endpoint_moved: false,
            resend_forms: false,
            judging: JudgingSpec::default(),
            cost: CostSpec::default(),
        }
    }
}

impl Default for JudgingSpec {
    fn default() -> Self {
        Self { models: Vec::new(), methods: Vec::new(), max_images: JudgeOptions::DEFAULT_MAX_IMAGES }
    }
}
