//! Compares runs task by task. `pairing` decides which runs may be compared.

use std::collections::BTreeMap;

use serde::Serialize;

use super::item_figures::{SCORE_RATIO, SetFigures, figure_trials, needs_rating};
use super::metrics::success_trials;
use crate::domain::settings::ItemSettings;
use crate::domain::verdict::Ruling;
use crate::eval::report::loaded::LoadedRun;
use crate::eval::report::pairing::{EpisodesByTask, TaskKey, are_comparable, episodes_by_task, reason_not_to_pair};
use crate::eval::report::scored::ScoredEpisode;
use crate::eval::report::stats::formulas::holm;
use crate::eval::report::stats::paired::PairedDifference;
use crate::eval::report::stats::sample::{Sample, Trial};

/// The name of the figure that is compared, unless the runs are of offline items.
pub const SUCCESS: &str = "success";

/// One run minus an earlier run.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub against: String,
    pub split: Option<String>,
    /// [`SUCCESS`], or the benchmark's headline figure for offline items.
    pub figure: &'static str,
    /// The difference over the tasks that both runs finished.
    pub all: PairedDifference,
    /// The difference without lost episodes, over the tasks that this run and every run paired with it could run.
    pub runnable: PairedDifference,
}

/// One task's episodes in both runs.
struct SharedTask<'a> {
    this: Vec<&'a ScoredEpisode>,
    other: Vec<&'a ScoredEpisode>,
}

/// The tasks of one split that both runs have.
#[derive(Default)]
struct SharedSplit<'a> {
    finished: Vec<SharedTask<'a>>,
    runnable: Vec<SharedTask<'a>>,
}

/// Returns each run's comparisons with the runs before it.
pub fn compare_runs(runs: &[LoadedRun]) -> Vec<Vec<Comparison>> {
    let tasks = Vec::from_iter(runs.iter().map(episodes_by_task));
    let mut all_comparisons = Vec::new();
    for (this, run) in runs.iter().enumerate() {
        let can_pair = |other: &LoadedRun| are_comparable(run, other) && reason_not_to_pair(run, other).is_none();
        let paired_runs = Vec::from_iter((0..runs.len()).filter(|other| can_pair(&runs[*other])));
        let all_could_run = |key: &TaskKey| {
            could_run(&tasks[this], key) && paired_runs.iter().all(|other| could_run(&tasks[*other], key))
        };
        let settings = &run.run.manifest.settings.items;
        let mut comparisons = Vec::new();
        for &other in paired_runs.iter().filter(|other| **other < this) {
            for (split, shared) in shared_splits(&tasks[this], &tasks[other], all_could_run) {
                let figure = figure_to_compare(settings, &shared.finished);
                comparisons.push(Comparison {
                    against: runs[other].name.clone(),
                    split: split.map(str::to_owned),
                    figure,
                    all: paired_difference(settings, figure, &shared.finished),
                    runnable: paired_difference(settings, figure, &shared.runnable),
                });
            }
        }
        all_comparisons.push(comparisons);
    }
    apply_holm(all_comparisons.iter_mut().flatten().map(|comparison| &mut comparison.all).collect());
    apply_holm(all_comparisons.iter_mut().flatten().map(|comparison| &mut comparison.runnable).collect());
    all_comparisons
}

fn could_run(tasks: &EpisodesByTask, key: &TaskKey) -> bool {
    tasks.get(key).is_some_and(|repeats| repeats.iter().any(|scored| scored.is_runnable()))
}

fn shared_splits<'a>(
    these_tasks: &EpisodesByTask<'a>,
    other_tasks: &EpisodesByTask<'a>,
    all_could_run: impl Fn(&TaskKey) -> bool,
) -> BTreeMap<Option<&'a str>, SharedSplit<'a>> {
    let runnable =
        |repeats: &[&'a ScoredEpisode]| repeats.iter().copied().filter(|scored| scored.is_runnable()).collect();
    let mut splits = BTreeMap::<_, SharedSplit>::new();
    for (key, this) in these_tasks {
        let Some(other) = other_tasks.get(key) else { continue };
        let split = splits.entry(key.split).or_default();
        split.finished.push(SharedTask { this: this.clone(), other: other.clone() });
        if all_could_run(key) {
            split.runnable.push(SharedTask { this: runnable(this), other: runnable(other) });
        }
    }
    splits
}

fn apply_holm(differences: Vec<&mut PairedDifference>) {
    let p_values = Vec::from_iter(differences.iter().map(|difference| difference.p.unwrap_or(1.0)));
    for (difference, adjusted) in differences.into_iter().zip(holm(&p_values)) {
        difference.p_holm = difference.p.map(|_| adjusted);
    }
}

/// A rating cannot be given in percentage points. Items that have only a rating are compared by their success.
fn figure_to_compare(settings: &ItemSettings, tasks: &[SharedTask]) -> &'static str {
    let episodes = Vec::from_iter(tasks.iter().flat_map(|task| &task.this).copied());
    let figures = figure_trials(settings, &episodes, SetFigures::Include);
    figures.iter().find(|figure| figure.is_comparable()).map_or(SUCCESS, |figure| figure.name)
}

fn paired_difference(settings: &ItemSettings, figure: &str, tasks: &[SharedTask]) -> PairedDifference {
    let uses_ratings = [SUCCESS, SCORE_RATIO].contains(&figure);
    let lacks_verdict =
        |scored: &&ScoredEpisode| scored.ruling() == Ruling::Unjudged && (uses_ratings || !needs_rating(scored));
    let judged = Vec::from_iter(tasks.iter().filter(|task| !task.this.iter().chain(&task.other).any(lacks_verdict)));
    let these_trials = trials(settings, figure, judged.iter().flat_map(|task| &task.this).copied().collect());
    let other_trials = trials(settings, figure, judged.iter().flat_map(|task| &task.other).copied().collect());
    PairedDifference::of(&Sample::of(&these_trials), &Sample::of(&other_trials), tasks.len() - judged.len())
}

fn trials(settings: &ItemSettings, name: &str, episodes: Vec<&ScoredEpisode>) -> Vec<Trial> {
    if name == SUCCESS {
        return success_trials(&Vec::from_iter(episodes.iter().map(|scored| scored.result())));
    }
    let figures = figure_trials(settings, &episodes, SetFigures::Include);
    figures.into_iter().find(|figure| figure.name == name).map(|figure| figure.trials).unwrap_or_default()
}
