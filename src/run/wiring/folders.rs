//! Names a run's folder. The same spec always names the same folder, which is how a run resumes.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::agent::dialect::DialectSpec;
use crate::datasets::Suite;
use crate::domain::region::Region;
use crate::domain::settings::{DialectName, SearchSettings};
use crate::run::spec::{AgentSpec, PageSource, RunSpec, defaults};
use crate::store::trace::{self, Run, Shards};

pub fn of_agent(spec: &RunSpec, agent: &AgentSpec, suite: &Suite, search: &SearchSettings) -> PathBuf {
    let model = agent.model.short_name();
    if let Some(out) = &spec.execution.out {
        return if spec.agents.len() > 1 { out.join(safe_name(model)) } else { out.clone() };
    }
    let mut parts = vec![suite.source.name.clone(), model.to_owned()];
    if !search.needs_browser() {
        parts.push("search-only".to_owned());
    } else if let Some(dialect) = unusual_dialect(agent) {
        parts.push(dialect.to_owned());
    }
    if let PageSource::Archive { from_step, live, .. } = &spec.shared.pages {
        parts.push(if *live { "live" } else { "archive" }.to_owned());
        if let Some(step) = from_step {
            parts.push(format!("from-{step}"));
        }
    }
    let folder = in_traces(&parts.join("-"));
    match spec.shared.tasks.shard {
        Some(shard) => folder.join(Shards::folder_name(shard)),
        None => folder,
    }
}

/// By default a replay's folder is beside its original's.
pub fn of_replay(spec: &RunSpec, original: &Run, is_live: bool) -> Result<PathBuf> {
    let original_folder = original.folder.canonicalize()?;
    if let Some(out) = &spec.execution.out {
        ensure!(
            out.canonicalize().ok() != Some(original_folder),
            "a replay is a run of its own, so --out cannot be the run that it replays"
        );
        return Ok(out.clone());
    }
    let suffix =
        if is_live { format!("live-{}", Region::default().date_at(Timestamp::now())) } else { "replay".into() };
    let beside = original_folder.with_file_name(format!("{}-{suffix}", original.name()));
    // A relative path is shorter in messages.
    let here = std::env::current_dir().unwrap_or_default();
    Ok(beside.strip_prefix(here).unwrap_or(&beside).to_owned())
}

/// A folder with this name in the default folder for runs.
pub fn in_traces(name: &str) -> PathBuf {
    Path::new(defaults::TRACES_FOLDER).join(safe_name(name))
}

pub fn safe_name(name: &str) -> String {
    trace::file_name(&name.to_lowercase().replace(['.', ':', ' '], "-"))
}

/// The dialect that was asked for, if the model would not get it anyway. An alias already tells such runs apart.
fn unusual_dialect(agent: &AgentSpec) -> Option<&str> {
    let usual = DialectSpec::of_model(&agent.model.name).map(|dialect| dialect.name);
    let asked = agent.dialect.as_deref().filter(|_| agent.model.alias.is_none())?;
    (asked != DialectName::JSON && Some(asked) != usual).then_some(asked)
}
