//! Collects all the figures of one run. The other files in this folder compute them.

use std::collections::BTreeSet;

use serde::Serialize;

use super::analysis::Analysis;
use super::calibration::Calibration;
use super::comparison::Comparison;
use super::items::ItemResults;
use super::metrics::{Group, Grouping, Metrics, group_by};
use super::questions::QuestionResults;
use super::replay::ReplaySummary;
use super::settings::{SettingsSummary, judge_settings};
use crate::domain::settings::REFERENCE;
use crate::eval::report::ability::Ability;
use crate::eval::report::loaded::LoadedRun;
use crate::eval::report::scored::ScoredEpisode;
use crate::store::trace::{Manifest, Spending};

/// These levels come first, in this order. Other levels follow by name.
const LEVEL_ORDER: [&str; 3] = ["easy", "medium", "hard"];

/// One run's figures, as `report --json` prints them.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub name: String,
    pub suite: String,
    pub ability: Ability,
    /// `None` for the reference agent, which is not a model.
    pub model: Option<String>,
    /// The name that the model's server reported for it.
    pub served_model: Option<String>,
    /// `None` if gilnun showed no screen to a model.
    pub dialect: Option<String>,
    pub imported: Option<String>,
    pub settings: SettingsSummary,
    /// The fingerprint and sampling settings of the judge that counts, if that judge is a model.
    #[serde(skip)]
    pub judge_settings: Option<String>,
    /// The models that wrote any of the questions.
    pub written_by: BTreeSet<String>,
    /// The judges whose verdicts the success rate is based on.
    pub ruled_by: Vec<String>,
    pub labeller: Option<String>,
    /// The number of episodes that were planned. No other figure includes the unfinished ones.
    pub planned: usize,
    /// The number of tasks in the whole suite, if it is known.
    pub suite_size: Option<usize>,
    /// Imported tasks that the suite does not have. The figures include them.
    pub outside_suite: usize,
    /// The suite's tasks that were not chosen for the run, if the suite's size is known.
    pub unchosen: Option<usize>,
    /// The metrics over all finished episodes.
    #[serde(flatten)]
    pub all: Metrics,
    /// Unlike `usage`, this includes failed calls, earlier attempts and judges.
    pub spending: Spending,
    pub by_level: Vec<Group>,
    /// A task counts under each of its types.
    pub by_type: Vec<Group>,
    pub by_site: Vec<Group>,
    #[serde(flatten)]
    pub analysis: Analysis,
    /// For site tasks, the calibration of the answers that stated a confidence. `None` while any of them is unjudged.
    pub calibration: Option<Calibration>,
    /// Present for a run of questions.
    pub questions: Option<QuestionResults>,
    /// Present for a run of offline items.
    pub items: Option<ItemResults>,
    /// Present for a run that uses an earlier run's pages or actions.
    pub reuse: Option<ReplaySummary>,
    /// The comparisons with the runs that come before this one in the report.
    pub comparisons: Vec<Comparison>,
    pub warnings: Vec<String>,
}

impl Summary {
    pub fn of(run: &LoadedRun, comparisons: Vec<Comparison>, comparison_warnings: Vec<String>) -> Self {
        let manifest = &run.run.manifest;
        let questions = QuestionResults::of(manifest, &run.scored);
        let mut episodes = Vec::from_iter(&run.scored.episodes);
        let mut all = Metrics::of(&episodes);
        if questions.as_ref().is_some_and(|questions| questions.splits.len() > 1) {
            // Several splits share their counts, but each has its own rates.
            all.score = all.score.without_rates();
            all.runnable = all.runnable.without_rates();
            episodes.clear();
        }
        let origins = run.scored.episodes.iter().filter_map(|scored| scored.episode.task.model_written.as_ref());
        let judges = BTreeSet::from_iter(run.scored.counted_verdicts().map(|verdict| &verdict.judge));
        Self {
            name: run.name.clone(),
            suite: manifest.suite.name.clone(),
            ability: Ability::of(&manifest.settings),
            model: Some(manifest.settings.agent.model.clone()).filter(|model| model != REFERENCE),
            served_model: run.served_models().pop_first().map(str::to_owned),
            dialect: run.dialect().map(str::to_owned),
            imported: manifest.imported.clone(),
            settings: SettingsSummary::of(run),
            judge_settings: run.scored.counted_verdicts().find_map(judge_settings),
            written_by: origins.map(|origin| origin.by.clone()).collect(),
            ruled_by: judges.into_iter().map(|judge| run.judge_name(judge)).collect(),
            labeller: run.scored.selector.labeller.as_ref().map(|labeller| run.judge_name(labeller)),
            planned: manifest.planned.len(),
            suite_size: manifest.suite_size,
            outside_suite: manifest.outside_suite.len(),
            unchosen: unchosen_tasks(manifest),
            all,
            spending: run.spending.clone(),
            by_level: group_by_level(&episodes),
            by_type: group_by(&episodes, |task| task.types.clone()),
            by_site: group_by(&episodes, |task| task.brief.site().map(|site| site.name)),
            analysis: Analysis::of(&episodes),
            calibration: if questions.is_none() { calibration_of_answers(&episodes) } else { None },
            questions,
            items: ItemResults::of(&manifest.settings.items, &episodes),
            reuse: ReplaySummary::of(run.run, run.scored.episodes.iter().map(|scored| &scored.episode)),
            comparisons,
            warnings: [comparison_warnings, run.warnings()].concat(),
        }
    }

    pub fn groupings(&self) -> [Grouping<'_>; 3] {
        [
            Grouping { by: "level", groups: &self.by_level },
            Grouping { by: "type", groups: &self.by_type },
            Grouping { by: "site", groups: &self.by_site },
        ]
    }

    /// Counts the planned episodes that have not finished.
    pub fn unfinished(&self) -> usize {
        self.planned.saturating_sub(self.all.score.episodes)
    }

    /// Counts the tasks in the figures that belong to the suite.
    pub fn tasks_in_suite(&self) -> usize {
        self.all.score.tasks.saturating_sub(self.outside_suite)
    }

    /// Returns the cost of all the agent's calls, including failed calls and earlier attempts, if it is known.
    pub fn agent_cost(&self) -> Option<f64> {
        if self.spending.agent_unpriced > 0 || self.spending.is_damaged {
            return None;
        }
        Some(self.all.usage.cost?.max(self.spending.agent))
    }

    /// Returns text such as "4 of 12 tasks", unless the figures cover exactly the whole suite.
    pub fn suite_coverage(&self) -> Option<String> {
        let suite_size = self.suite_size?;
        let tasks = self.tasks_in_suite();
        if self.outside_suite > 0 {
            Some(format!("{tasks} of {suite_size} tasks and {} outside the suite", self.outside_suite))
        } else {
            (tasks < suite_size).then(|| format!("{tasks} of {suite_size} tasks"))
        }
    }

    /// Returns the run's name for a row or a caption, which may be read without the heading.
    pub fn name_with_coverage(&self) -> String {
        match self.suite_coverage() {
            Some(coverage) => format!("{}, {coverage}", self.name),
            None => self.name.clone(),
        }
    }
}

fn unchosen_tasks(manifest: &Manifest) -> Option<usize> {
    let first_repeats = manifest.planned.iter().filter(|episode_id| episode_id.repeat == 1);
    let outside_suite = BTreeSet::from_iter(&manifest.outside_suite);
    let chosen = first_repeats.filter(|episode_id| !outside_suite.contains(&episode_id.task)).count();
    Some(manifest.suite_size?.saturating_sub(chosen))
}

fn group_by_level(episodes: &[&ScoredEpisode]) -> Vec<Group> {
    let mut groups = group_by(episodes, |task| task.level.clone());
    groups.sort_by_key(|group| {
        LEVEL_ORDER.iter().position(|level| group.name.as_deref() == Some(level)).unwrap_or(usize::MAX)
    });
    groups
}

/// Computes the calibration over the episodes that gave both an answer and a confidence.
fn calibration_of_answers(episodes: &[&ScoredEpisode]) -> Option<Calibration> {
    let answered = episodes.iter().copied().filter(|scored| scored.is_runnable() && scored.episode.answer.is_some());
    Calibration::of(&Vec::from_iter(answered.filter(|scored| scored.episode.confidence.is_some())))
}
