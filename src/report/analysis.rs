//! What there is to say of one set of episodes beyond its rate: judges, failure modes, repeats and effort.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::annotators::Annotators;
use super::entries::Entry;
use super::statistics::{all_from, mean};
use super::tally::Score;
use crate::chat::Usage;
use crate::taxonomy::{self, Code};
use crate::trace::Totals;
use crate::verdict::{MATCH, MODES};

#[derive(Debug, Serialize)]
pub struct Analysis {
    pub judges: Vec<JudgeFigures>,
    pub modes: Modes,
    /// Absent until someone has labelled an episode.
    pub annotators: Option<Annotators>,
    /// Empty without repeats.
    pub pass_at_k: Vec<PassAt>,
    /// The share of all episodes that succeeded within each number of steps at which one did.
    pub by_steps: Vec<(u64, f64)>,
    /// The same by tokens. Empty if any went uncounted.
    pub by_tokens: Vec<(u64, f64)>,
}

/// The score if this judge alone were asked.
#[derive(Debug, Serialize)]
pub struct JudgeFigures {
    pub name: String,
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

/// Over the tasks whose repeats are all finished. An unjudged episode counts as a failure.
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
    pub fn of(entries: &[&Entry], repeats: usize) -> Self {
        let is_metered = entries.iter().all(|entry| entry.episode.totals.unmetered == 0);
        let tokens = |totals: &Totals| totals.usage.tokens();
        let is_ruled = Score::of(entries.iter().map(|entry| entry.mark())).rate.is_some();
        Self {
            judges: judges(entries),
            modes: Modes::of(entries),
            annotators: Annotators::of(entries),
            pass_at_k: if is_ruled { pass_at_k(entries, repeats) } else { Vec::new() },
            by_steps: within(entries, |totals| totals.steps as u64),
            by_tokens: if is_metered { within(entries, tokens) } else { Vec::new() },
        }
    }
}

fn judges(entries: &[&Entry]) -> Vec<JudgeFigures> {
    let verdicts = || entries.iter().flat_map(|entry| &entry.verdicts);
    let names = verdicts()
        .filter(|verdict| verdict.method() != Some(MODES) && verdict.judge != MATCH)
        .map(|verdict| &verdict.judge);
    let figures = |name: &String| {
        let pairs = entries.iter().filter_map(|entry| {
            let counted = entry.verdict.as_ref().filter(|counted| counted.judge != *name)?;
            Some(counted.success? == entry.by(name)?.success?)
        });
        let (pairs, mut usage) = (Vec::from_iter(pairs), Usage::default());
        verdicts()
            .filter(|verdict| verdict.judge == *name)
            .filter_map(|verdict| verdict.usage)
            .for_each(|used| usage += used);
        let score = Score::of(entries.iter().map(|entry| entry.mark_by(entry.under(Some(name)))));
        JudgeFigures {
            name: name.clone(),
            score,
            compared: pairs.len(),
            agreed: pairs.iter().filter(|same| **same).count(),
            usage,
        }
    };
    BTreeSet::from_iter(names).into_iter().map(figures).collect()
}

impl Modes {
    fn of(entries: &[&Entry]) -> Self {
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

fn pass_at_k(entries: &[&Entry], repeats: usize) -> Vec<PassAt> {
    let mut tasks = BTreeMap::<_, Vec<bool>>::new();
    entries
        .iter()
        .for_each(|entry| tasks.entry(&entry.episode.task.id).or_default().push(entry.success() == Some(true)));
    let whole = tasks.values().filter(|tries| tries.len() == repeats && repeats > 1);
    let wins = Vec::from_iter(whole.map(|tries| tries.iter().filter(|won| **won).count()));
    let at = |k| {
        let any = mean(wins.iter().map(|won| 1.0 - all_from(repeats - won, repeats, k)))?;
        Some(PassAt { k, tasks: wins.len(), any, all: mean(wins.iter().map(|won| all_from(*won, repeats, k)))? })
    };
    (1..=repeats).filter_map(at).collect()
}

fn within(entries: &[&Entry], effort: impl Fn(&Totals) -> u64) -> Vec<(u64, f64)> {
    let won = entries.iter().filter(|entry| entry.success() == Some(true));
    let mut efforts = Vec::from_iter(won.map(|entry| effort(&entry.episode.totals)));
    efforts.sort_unstable();
    // An effort of nothing was not recorded.
    if efforts.first() == Some(&0) {
        return Vec::new();
    }
    let shares = efforts.into_iter().zip(1..).map(|(effort, count)| (effort, f64::from(count) / entries.len() as f64));
    Vec::from_iter(BTreeMap::from_iter(shares))
}
