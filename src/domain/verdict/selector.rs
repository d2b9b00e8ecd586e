//! Chooses which of an episode's verdicts counts. Every command does so here, and nowhere else.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::{CHECK, FailureAnalysis, JudgeId, MATCH, NO_RESULT, PEOPLE, Verdict};

/// The judges that a user has named.
#[derive(Debug, Clone, Copy, Default)]
pub struct JudgeChoice<'a> {
    pub judge: Option<&'a str>,
    pub labeller: Option<&'a str>,
}

/// The judges whose verdicts count in one run. The verdicts of two model judges are never mixed.
#[derive(Debug, Clone, Default)]
pub struct VerdictSelector {
    pub judge: Option<JudgeId>,
    pub labeller: Option<JudgeId>,
    /// The user named the judge, so it also counts where a task's own check or people have ruled.
    overrules_checks: bool,
}

impl VerdictSelector {
    /// Chooses from all of a run's verdicts. `compared_runs` has the judges of each run that this run is compared with.
    pub fn of<'a>(
        verdicts: impl IntoIterator<Item = &'a Verdict>,
        compared_runs: &[BTreeSet<&JudgeId>],
        wanted: JudgeChoice,
    ) -> Result<Self> {
        let ranks = rank_judges(verdicts, compared_runs);
        let (labellers, judges): (JudgeRanks, _) = ranks.into_iter().partition(|(id, _)| id.labels_failures());
        Ok(Self {
            judge: pick(&judges, wanted.judge)?,
            labeller: pick(&labellers, wanted.labeller)?,
            overrules_checks: wanted.judge.is_some(),
        })
    }

    /// Chooses as a report would if this were the run's only episode.
    pub fn of_episode(verdicts: &[Verdict]) -> Self {
        Self::of(verdicts, &[], JudgeChoice::default()).unwrap_or_default()
    }

    /// Chooses as if the user had named this judge.
    pub fn only(judge: &JudgeId) -> Self {
        Self { judge: Some(judge.clone()), labeller: None, overrules_checks: true }
    }

    /// Returns the verdict that counts. The task's own check or a human label comes first, then the chosen judge, and
    /// then text matching.
    pub fn verdict<'a>(&self, verdicts: &'a [Verdict]) -> Option<&'a Verdict> {
        let by = |name: &str| verdicts.iter().find(|verdict| verdict.judge == name);
        let has_ruled = |verdict: &&Verdict| verdict.success.is_some() || verdict.damaged;
        let by_check_or_people = [CHECK, PEOPLE].into_iter().filter_map(by).find(has_ruled);
        let by_chosen_judge = verdicts.iter().find(|verdict| Some(&verdict.judge) == self.judge.as_ref());
        by(NO_RESULT)
            .or(by_check_or_people.filter(|_| !self.overrules_checks))
            .or(by_chosen_judge)
            .or(by(MATCH))
            .or(by(CHECK).filter(|check| check.success.is_none()))
    }

    pub fn failure<'a>(&self, verdicts: &'a [Verdict]) -> Option<&'a FailureAnalysis> {
        verdicts.iter().find(|verdict| Some(&verdict.judge) == self.labeller.as_ref())?.failure.as_ref()
    }
}

/// If several judges ran, the one with the highest rank counts. The fields are compared in order. In a tie, the last
/// name in alphabetical order counts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct JudgeRank {
    /// The number of compared runs that the judge has also ruled on.
    compared_runs: usize,
    rulings: usize,
    /// When the judge was first asked.
    first_asked: Option<Timestamp>,
}

type JudgeRanks<'a> = BTreeMap<&'a JudgeId, JudgeRank>;

fn rank_judges<'a>(
    verdicts: impl IntoIterator<Item = &'a Verdict>,
    compared_runs: &[BTreeSet<&JudgeId>],
) -> JudgeRanks<'a> {
    let mut ranks = JudgeRanks::new();
    for verdict in verdicts {
        let rank = ranks.entry(&verdict.judge).or_insert(JudgeRank {
            compared_runs: 0,
            rulings: 0,
            first_asked: verdict.asked,
        });
        rank.rulings += usize::from(verdict.is_complete() || verdict.damaged);
        rank.first_asked = rank.first_asked.min(verdict.asked);
    }
    // A judge that was only tried on a few episodes must not displace one that has judged the whole run.
    let is_model = |id: &JudgeId| id.method().is_some();
    let most = |labels_failures| {
        let of_kind = ranks.iter().filter(|(id, _)| is_model(id) && id.labels_failures() == labels_failures);
        of_kind.map(|(_, rank)| rank.rulings).max().unwrap_or_default()
    };
    let most_rulings = most(false);
    let most_labels = most(true);
    for (id, rank) in &mut ranks {
        let most_of_its_kind = if id.labels_failures() { most_labels } else { most_rulings };
        if 2 * rank.rulings >= most_of_its_kind {
            rank.compared_runs = compared_runs.iter().filter(|judges| judges.contains(id)).count();
        }
    }
    ranks
}

/// Returns the judge that the user named, or else the model judge with the highest rank.
fn pick(ranks: &JudgeRanks, wanted: Option<&str>) -> Result<Option<JudgeId>> {
    let fits = |id: &JudgeId| match wanted {
        Some(words) => id.matches_name(words),
        None => id.method().is_some(),
    };
    let candidates = Vec::from_iter(ranks.iter().filter(|(id, _)| fits(id)));
    let names = BTreeSet::from_iter(candidates.iter().map(|(id, _)| &id.name));
    if let Some(words) = wanted
        && names.len() != 1
    {
        let all = Vec::from_iter(ranks.keys().map(|id| id.full_name())).join(", ");
        bail!("{words} does not name exactly one of its judges: [{all}]");
    }
    Ok(candidates.into_iter().max_by_key(|(id, rank)| (*rank, *id)).map(|(id, _)| JudgeId::clone(id)))
}
