//! What there is to say of one set of episodes beyond its rate: judges, failure modes, repeats and effort.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::annotators::Annotators;
use super::entries::{ScoredEpisode, weighted};
use super::statistics::{all_from, mean};
use super::tally::Score;
use crate::domain::chat::Usage;
use crate::domain::taxonomy::{self, Code};
use crate::domain::verdict::{JudgeId, JudgeSetup, MATCH, NO_RESULT, VerdictSelector};
use crate::store::trace::Totals;

#[derive(Debug, Serialize)]
pub struct Analysis {
    pub judges: Vec<JudgeFigures>,
    pub modes: Modes,
    /// Absent until someone has labelled an episode.
    pub annotators: Option<Annotators>,
    /// Empty unless every task was repeated.
    pub pass_at_k: Vec<PassAt>,
    /// The rate of success within each number of steps at which one did.
    pub by_steps: Vec<(u64, f64)>,
    /// The same by tokens. Empty if any went uncounted.
    pub by_tokens: Vec<(u64, f64)>,
}

/// The score if this judge alone were asked.
#[derive(Debug, Serialize)]
pub struct JudgeFigures {
    pub name: String,
    /// For a model: all else that decides its rulings.
    pub setup: Option<Box<JudgeSetup>>,
    #[serde(flatten)]
    pub score: Score,
    /// Episodes that it ruled on, where another judge's ruling counts; and those of them on which the two agree.
    pub compared: usize,
    pub agreed: usize,
    pub usage: Usage,
}

#[derive(Debug, Serialize)]
pub struct Modes {
    /// Episodes that the agent failed. Lost and unjudged ones are not among them.
    pub failures: usize,
    /// Given F0 by rule. The other codes are model-labelled.
    pub by_rule: usize,
    pub unlabelled: usize,
    pub counts: Vec<ModeCount>,
}

#[derive(Debug, Serialize)]
pub struct ModeCount {
    pub code: Code,
    pub english: &'static str,
    pub korean: &'static str,
    pub primary: usize,
    pub secondary: usize,
}

/// Over all tasks, so `k` goes up to the fewest repeats of any. An unjudged or lost episode counts as a failure.
#[derive(Debug, Serialize)]
pub struct PassAt {
    pub k: usize,
    pub tasks: usize,
    /// The chance that at least one of k tries succeeds.
    pub any: f64,
    /// The chance that all do.
    pub all: f64,
}

impl Analysis {
    pub fn of(entries: &[&ScoredEpisode]) -> Self {
        let is_metered = entries.iter().all(|entry| entry.episode.totals.unmetered == 0);
        let tokens = |totals: &Totals| totals.usage.tokens();
        let is_ruled = Score::of(entries.iter().map(|entry| entry.mark())).rate.is_some();
        Self {
            judges: judges(entries),
            modes: Modes::of(entries),
            annotators: Annotators::of(entries),
            pass_at_k: if is_ruled { pass_at_k(entries) } else { Vec::new() },
            by_steps: within(entries, |totals| totals.steps as u64),
            by_tokens: if is_metered { within(entries, tokens) } else { Vec::new() },
        }
    }
}

fn judges(entries: &[&ScoredEpisode]) -> Vec<JudgeFigures> {
    let verdicts = || entries.iter().flat_map(|entry| &entry.verdicts);
    let ids = BTreeSet::from_iter(
        verdicts()
            .map(|verdict| &verdict.judge)
            .filter(|id| !id.labels_failures() && **id != MATCH && **id != NO_RESULT),
    );
    let figures = |id: &JudgeId| {
        let agreements = Vec::from_iter(entries.iter().filter_map(|entry| {
            let counted = entry.verdict.as_ref().filter(|counted| counted.judge != *id)?;
            Some(counted.success? == entry.by(id)?.success?)
        }));
        let own = || verdicts().filter(|verdict| verdict.judge == *id);
        let mut usage = Usage::default();
        for used in own().filter_map(|verdict| verdict.usage) {
            usage += used;
        }
        let alone = VerdictSelector::only(id);
        JudgeFigures {
            name: id.name_among(ids.iter().copied()),
            setup: own().find_map(|verdict| verdict.setup.clone()),
            score: Score::of(entries.iter().map(|entry| entry.mark_by(alone.verdict(&entry.verdicts)))),
            compared: agreements.len(),
            agreed: agreements.iter().filter(|same| **same).count(),
            usage,
        }
    };
    ids.iter().copied().map(figures).collect()
}

impl Modes {
    fn of(entries: &[&ScoredEpisode]) -> Self {
        let failed = Vec::from_iter(entries.iter().filter(|entry| entry.is_agents_failure()));
        let labels = || failed.iter().filter_map(|entry| entry.failure.as_ref());
        let count = |mode: &'static taxonomy::Mode| ModeCount {
            code: mode.code,
            english: &mode.english,
            korean: &mode.korean,
            primary: labels().filter(|label| label.primary == mode.code).count(),
            secondary: labels().filter(|label| label.secondary.contains(&mode.code)).count(),
        };
        Self {
            failures: failed.len(),
            by_rule: failed.iter().filter(|entry| entry.episode.plain_failure().is_some()).count(),
            unlabelled: failed.len() - labels().count(),
            counts: taxonomy::modes().iter().map(count).collect(),
        }
    }
}

fn pass_at_k(entries: &[&ScoredEpisode]) -> Vec<PassAt> {
    let mut tasks = BTreeMap::<_, Vec<bool>>::new();
    for entry in entries {
        tasks.entry(&entry.episode.task.id).or_default().push(entry.success() == Some(true));
    }
    let always = |outcome: bool, k: usize| {
        mean(tasks.values().map(|tries| all_from(tries.iter().filter(|won| **won == outcome).count(), tries.len(), k)))
    };
    let at = |k| Some(PassAt { k, tasks: tasks.len(), any: 1.0 - always(false, k)?, all: always(true, k)? });
    let repeats = tasks.values().map(Vec::len).min().filter(|fewest| *fewest > 1);
    (1..=repeats.unwrap_or(0)).filter_map(at).collect()
}

fn within(entries: &[&ScoredEpisode], effort: impl Fn(&Totals) -> u64) -> Vec<(u64, f64)> {
    let tasks = BTreeSet::from_iter(entries.iter().map(|entry| &entry.episode.task.id)).len() as f64;
    let mut successes = BTreeMap::<_, f64>::new();
    for (entry, weight) in weighted(entries.iter().copied()) {
        if entry.success() == Some(true) {
            *successes.entry(effort(&entry.episode.totals)).or_default() += weight;
        }
    }
    // An effort of nothing was not recorded.
    if successes.contains_key(&0) {
        return Vec::new();
    }
    let cumulative = successes.into_iter().scan(0.0, |reached, (effort, weight)| {
        *reached += weight;
        Some((effort, *reached / tasks))
    });
    cumulative.collect()
}
