//! Computes the figures beyond the success rate for a set of episodes: judges, failure modes, repeats and effort.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::annotators::AnnotatorFigures;
use super::metrics::Score;
use crate::domain::chat::Usage;
use crate::domain::taxonomy::{self, FailureCode};
use crate::domain::verdict::{JudgeId, JudgeSetup, MATCH, NO_RESULT, Ruling, VerdictSelector};
use crate::eval::report::scored::{ScoredEpisode, count_tasks, with_weights};
use crate::eval::report::stats::formulas::{chance_all_in_subset, mean};
use crate::store::trace::Totals;

/// Each point is an amount of effort at which the success rate rises, and the rate within that effort.
pub type EffortCurve = Vec<(u64, f64)>;

#[derive(Debug, Serialize)]
pub struct Analysis {
    pub judges: Vec<JudgeFigures>,
    pub modes: FailureModes,
    /// `None` until someone has labelled an episode.
    pub annotators: Option<AnnotatorFigures>,
    /// Empty unless every task was repeated.
    pub pass_at_k: Vec<PassAtK>,
    pub by_steps: EffortCurve,
    /// Empty if any reply stated no usage.
    pub by_tokens: EffortCurve,
}

/// The figures that a run would have with only this judge.
#[derive(Debug, Serialize)]
pub struct JudgeFigures {
    pub name: String,
    /// For a model, the other settings that affect its verdicts.
    pub setup: Option<Box<JudgeSetup>>,
    #[serde(flatten)]
    pub score: Score,
    /// Episodes that this judge decided, but where another judge's verdict counts.
    pub compared: usize,
    /// The compared episodes on which the two judges agree.
    pub agreed: usize,
    pub usage: Usage,
}

#[derive(Debug, Serialize)]
pub struct FailureModes {
    /// Episodes that the agent failed. Lost and unjudged episodes are not included.
    pub failures: usize,
    /// Failures that got F0 by rule. The other codes are model-labelled.
    pub by_rule: usize,
    pub unlabelled: usize,
    pub counts: Vec<ModeCount>,
}

#[derive(Debug, Serialize)]
pub struct ModeCount {
    pub code: FailureCode,
    pub english: &'static str,
    pub korean: &'static str,
    pub primary: usize,
    pub secondary: usize,
}

/// Every task is included, so `k` goes up to the smallest number of repeats. An unjudged or lost episode is a failure.
#[derive(Debug, Serialize)]
pub struct PassAtK {
    pub k: usize,
    pub tasks: usize,
    /// The chance that at least one of k repeats succeeds.
    pub any: f64,
    /// The chance that all k repeats succeed.
    pub all: f64,
}

impl Analysis {
    pub fn of(episodes: &[&ScoredEpisode]) -> Self {
        let is_metered = episodes.iter().all(|scored| scored.episode.totals.unmetered == 0);
        let has_rate = Score::of(episodes.iter().map(|scored| scored.result())).rate.is_some();
        Self {
            judges: each_judge(episodes),
            modes: FailureModes::of(episodes),
            annotators: AnnotatorFigures::of(episodes),
            pass_at_k: if has_rate { pass_at_k(episodes) } else { Vec::new() },
            by_steps: effort_curve(episodes, |totals| totals.steps as u64),
            by_tokens: if is_metered { effort_curve(episodes, |totals| totals.usage.tokens()) } else { Vec::new() },
        }
    }
}

fn each_judge(episodes: &[&ScoredEpisode]) -> Vec<JudgeFigures> {
    let mut judges =
        BTreeSet::from_iter(episodes.iter().flat_map(|scored| &scored.verdicts).map(|verdict| &verdict.judge));
    judges.retain(|judge| !judge.labels_failures() && **judge != MATCH && **judge != NO_RESULT);
    judges.iter().map(|judge| JudgeFigures::of(judge, judge.name_among(judges.iter().copied()), episodes)).collect()
}

impl JudgeFigures {
    fn of(judge: &JudgeId, name: String, episodes: &[&ScoredEpisode]) -> Self {
        let agreements = Vec::from_iter(episodes.iter().filter_map(|scored| {
            let counted = scored.verdict.as_ref().filter(|counted| counted.judge != *judge)?;
            Some(counted.success? == scored.verdict_by(judge)?.success?)
        }));
        let verdicts = || episodes.iter().flat_map(|scored| &scored.verdicts).filter(|verdict| verdict.judge == *judge);
        let mut usage = Usage::default();
        for used in verdicts().filter_map(|verdict| verdict.usage) {
            usage += used;
        }
        let selector = VerdictSelector::only(judge);
        Self {
            name,
            setup: verdicts().find_map(|verdict| verdict.setup.clone()),
            score: Score::of(episodes.iter().map(|scored| scored.result_with(selector.verdict(&scored.verdicts)))),
            compared: agreements.len(),
            agreed: agreements.iter().filter(|agrees| **agrees).count(),
            usage,
        }
    }
}

impl FailureModes {
    fn of(episodes: &[&ScoredEpisode]) -> Self {
        let failed = Vec::from_iter(episodes.iter().filter(|scored| scored.ruling() == Ruling::Fail));
        let labelled = Vec::from_iter(failed.iter().filter_map(|scored| scored.failure.as_ref()));
        let count = |mode: &'static taxonomy::FailureMode| ModeCount {
            code: mode.code,
            english: &mode.english,
            korean: &mode.korean,
            primary: labelled.iter().filter(|failure| failure.primary == mode.code).count(),
            secondary: labelled.iter().filter(|failure| failure.secondary.contains(&mode.code)).count(),
        };
        Self {
            failures: failed.len(),
            by_rule: failed.iter().filter(|scored| scored.episode.obvious_failure().is_some()).count(),
            unlabelled: failed.len() - labelled.len(),
            counts: taxonomy::modes().iter().map(count).collect(),
        }
    }

    pub fn has_labels(&self) -> bool {
        self.failures > self.unlabelled
    }

    /// Returns the share of all failures that have this primary mode.
    pub fn primary_share(&self, mode: &ModeCount) -> f64 {
        mode.primary as f64 / self.failures as f64
    }
}

fn pass_at_k(episodes: &[&ScoredEpisode]) -> Vec<PassAtK> {
    let mut tasks = BTreeMap::<_, Vec<bool>>::new();
    for scored in episodes {
        tasks.entry(&scored.episode.task.id).or_default().push(scored.success() == Some(true));
    }
    let fewest_repeats = tasks.values().map(Vec::len).min().unwrap_or(0);
    if fewest_repeats < 2 {
        return Vec::new();
    }
    let chance_that_all_are = |success: bool, k: usize| {
        mean(tasks.values().map(|repeats| {
            let matching = repeats.iter().filter(|repeat| **repeat == success).count();
            chance_all_in_subset(matching, repeats.len(), k)
        }))
    };
    let at_k = |k| {
        let any = 1.0 - chance_that_all_are(false, k)?;
        Some(PassAtK { k, tasks: tasks.len(), any, all: chance_that_all_are(true, k)? })
    };
    (1..=fewest_repeats).filter_map(at_k).collect()
}

fn effort_curve(episodes: &[&ScoredEpisode], effort_of: impl Fn(&Totals) -> u64) -> EffortCurve {
    let mut successes_by_effort = BTreeMap::<_, f64>::new();
    for (scored, weight) in with_weights(episodes) {
        if scored.success() == Some(true) {
            *successes_by_effort.entry(effort_of(&scored.episode.totals)).or_default() += weight;
        }
    }
    // An effort of zero means that the effort was not recorded.
    if successes_by_effort.contains_key(&0) {
        return Vec::new();
    }
    let tasks = count_tasks(episodes) as f64;
    let mut successes = 0.0;
    let mut curve = Vec::new();
    for (effort, weight) in successes_by_effort {
        successes += weight;
        curve.push((effort, successes / tasks));
    }
    curve
}
