//! Reads one run for a report, and answers questions about how it was made. It computes no figure.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::scored::ScoredRun;
use crate::domain::settings::{OWN_AGENT_PREFIX, REFERENCE};
use crate::domain::task::item::ItemKind;
use crate::domain::task::origin;
use crate::domain::verdict::JudgeId;
use crate::model::prompt::TRAINED_PROMPT_FALLBACK;
use crate::store::trace::{Run, Shards, Spending};
use crate::text::printable;

pub const HOW_TO_RESCORE: &str = "gilnun judge RUN scores the older run again";

/// A run, with its episodes and its spending in memory.
pub struct LoadedRun<'a> {
    pub run: &'a Run,
    /// No other run in the report has this name.
    pub name: String,
    pub scored: ScoredRun,
    pub spending: Spending,
    /// A sentence for each damaged file that was met.
    pub damage: Vec<String>,
}

impl<'a> LoadedRun<'a> {
    pub fn read(run: &'a Run, all_runs: &[Run], lists_episodes: bool) -> Result<Self> {
        let reading = run.with_new_damage_log();
        let mut scored = ScoredRun::of(&reading)?;
        // A report quotes a trace only in the list of episodes and in a replay's divergences.
        if lists_episodes || run.manifest.settings.archive.archive.is_some() {
            scored.mask_secrets(&reading)?;
        }
        let by_agent = scored.episodes.iter().map(|scored| scored.episode.totals.usage);
        let by_judges = scored.episodes.iter().flat_map(|scored| &scored.verdicts).filter_map(|verdict| verdict.usage);
        let spending = reading.spending(by_agent.chain(by_judges))?;
        let damage = reading.damage_notes();
        let loaded = Self { run, name: unique_name(run, all_runs), scored, spending, damage };
        let served_models = Vec::from_iter(loaded.served_models());
        ensure!(
            served_models.len() < 2,
            "several models played it ({}), so it has no single success rate. \
             Report on each shard separately, or run it again",
            printable(&served_models.join(", "), 300)
        );
        Ok(loaded)
    }

    /// Returns the names that the model's server reported for the model.
    pub fn served_models(&self) -> BTreeSet<&str> {
        self.scored.episodes.iter().filter_map(|scored| scored.episode.served_model.as_deref()).collect()
    }

    /// Returns the shortest name that distinguishes this judge from the run's other judges.
    pub fn judge_name(&self, judge: &JudgeId) -> String {
        judge.name_among(&self.scored.judges())
    }

    pub fn is_replay(&self) -> bool {
        self.run.manifest.settings.archive.replay
    }

    /// Whether gilnun itself called a model as the agent.
    pub fn has_model(&self) -> bool {
        let manifest = &self.run.manifest;
        let model = &manifest.settings.agent.model;
        manifest.imported.is_none() && model != REFERENCE && !model.starts_with(OWN_AGENT_PREFIX)
    }

    /// Returns the dialect, if gilnun showed screens to a model.
    pub fn dialect(&self) -> Option<&str> {
        let settings = &self.run.manifest.settings;
        let sees_screens = settings.search.needs_browser() && settings.items.kind.is_none_or(ItemKind::expects_action);
        (self.has_model() && sees_screens).then_some(&settings.agent.dialect.0)
    }

    /// Returns the warnings that do not depend on any other run.
    pub fn warnings(&self) -> Vec<String> {
        let manifest = &self.run.manifest;
        let mut warnings = self.damage.clone();
        if self.dialect().is_some() && manifest.prompts.contains_key(TRAINED_PROMPT_FALLBACK) {
            warnings.push("Its model did not get the prompt that it was trained with.".to_owned());
        }
        let tasks = self.scored.episodes.iter().map(|scored| &scored.episode.task);
        warnings.extend(origin::bias_warning(&manifest.settings.agent.model, tasks));
        if let Some(Shards { has, of }) = &manifest.shards {
            let has = Vec::from_iter(has.iter().map(u32::to_string)).join(", ");
            let warning = format!("It is only part of a run: of {of} shards it has {has}.");
            warnings.push(warning + " Report on them all together.");
        }
        if self.run.has_shards_on_different_servers() {
            let warning = "Its shards had different servers, and are joined because their models have one name.";
            warnings.push(warning.to_owned());
        }
        if self.scored.counted_verdicts().any(|verdict| verdict.is_by_earlier_rules()) {
            let cause = "An earlier gilnun scored it, by rules that have since been corrected";
            warnings.push(format!("{cause}: {HOW_TO_RESCORE}."));
        }
        warnings
    }
}

/// Returns the name of the run's folder. If other runs have the same name, it adds enough of the path to be unique.
fn unique_name(run: &Run, all_runs: &[Run]) -> String {
    let same_name = Vec::from_iter(all_runs.iter().filter(|other| other.name() == run.name()));
    if same_name.len() < 2 {
        return run.name();
    }
    let full_path = |run: &Run| run.folder.canonicalize().unwrap_or(run.folder.clone());
    let path = full_path(run);
    let mut parents = path.ancestors().skip(1);
    let common_parent = parents.find(|parent| same_name.iter().all(|other| full_path(other).starts_with(parent)));
    let relative_path = common_parent.and_then(|parent| path.strip_prefix(parent).ok());
    relative_path.unwrap_or(&path).display().to_string()
}
