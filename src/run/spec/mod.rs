//! [`RunSpec`] is everything that decides a run, as plain data. It holds no key, and nothing about this machine.
//!
//! Most fields have the name and the meaning of a flag of `gilnun run`.

mod agent;
pub(crate) mod defaults;
mod execution;
mod shared;
mod validate;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(crate) use agent::{AgentKind, EFFORTS, mask_keys};
pub use agent::{AgentSpec, ModelSpec};
pub use execution::{CostSpec, ExecutionSpec, JudgingSpec};
pub use shared::{BrowserSpec, LimitSpec, PageSource, SearchSpec, SharedSpec, TaskSource, TaskSpec};

pub use crate::domain::chat::Structured;
pub use crate::domain::settings::{
    AllowedHost, BoxFormat, CoordinateSpace, Dialogs, HostOverride, Observe, QuestionMode, SearchProvider, Viewport,
};
pub use crate::domain::task::Shard;
pub use crate::eval::judge::Method;
pub use crate::files::video::FrameSelection;

/// Describes a run, or one run for each of several agents. Start with [`RunSpec::new`], and change its fields.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RunSpec {
    /// Each agent gets a run folder of its own. Its settings must be the same when the run resumes.
    pub agents: Vec<AgentSpec>,
    /// What all the agents share. It must be the same when the run resumes, except that more tasks may be chosen.
    pub shared: SharedSpec,
    /// How the run is carried out. It may change when the run resumes.
    pub execution: ExecutionSpec,
}

impl RunSpec {
    /// The same as `gilnun run TASKS --model MODEL`. `tasks` is a task file or the name of a suite.
    pub fn new(tasks: impl Into<PathBuf>, model: &str) -> Self {
        let mut spec = Self { agents: vec![AgentSpec::new(model)], ..Self::default() };
        spec.shared.tasks.source = TaskSource::Suite(tasks.into());
        spec
    }

    /// The same as `gilnun replay RUN`.
    pub fn replay(run: impl Into<PathBuf>) -> Self {
        let mut spec = Self::default();
        spec.shared.pages = PageSource::Replay { run: run.into(), live: false };
        spec
    }
}
