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

/// Whose rulings count in one run. Two models' are never mixed.
#[derive(Debug, Clone, Default)]
pub struct VerdictSelector {
    pub judge: Option<JudgeId>,
    pub labeller: Option<JudgeId>,
    /// The user named the judge, so it also counts where a task's own check or people have ruled.
    overrules: bool,
}

impl VerdictSelector {
    /// From all of a run's verdicts. `rivals` has the judges of each run that it is compared with.
    pub fn of<'a>(
        verdicts: impl IntoIterator<Item = &'a Verdict>,
        rivals: &[BTreeSet<&JudgeId>],
        wanted: JudgeChoice,
    ) -> Result<Self> {
        let standings = standings(verdicts, rivals);
        let (labellers, judges): (Standings, _) = standings.into_iter().partition(|(id, _)| id.labels_failures());
        Ok(Self {
            judge: pick(&judges, wanted.judge)?,
            labeller: pick(&labellers, wanted.labeller)?,
            overrules: wanted.judge.is_some(),
        })
    }

    /// As a report would, if this were its run's only episode.
    pub fn of_episode(verdicts: &[Verdict]) -> Self {
        Self::of(verdicts, &[], JudgeChoice::default()).unwrap_or_default()
    }

    /// As if the user had named this judge.
    pub fn only(judge: &JudgeId) -> Self {
        Self { judge: Some(judge.clone()), labeller: None, overrules: true }
    }

    /// A task's own check or people's ruling, or else the judge's, or else what matching could tell.
    pub fn verdict<'a>(&self, verdicts: &'a [Verdict]) -> Option<&'a Verdict> {
        let by = |name: &str| verdicts.iter().find(|verdict| verdict.judge == name);
        let own = [CHECK, PEOPLE].into_iter().filter_map(by).find(|verdict| verdict.success.is_some());
        by(NO_RESULT)
            .or(own.filter(|_| !self.overrules))
            .or(verdicts.iter().find(|verdict| Some(&verdict.judge) == self.judge.as_ref()))
            .or(by(MATCH))
            .or(by(CHECK).filter(|check| check.success.is_none()))
    }

    pub fn failure<'a>(&self, verdicts: &'a [Verdict]) -> Option<&'a FailureAnalysis> {
        verdicts.iter().find(|verdict| Some(&verdict.judge) == self.labeller.as_ref())?.failure.as_ref()
    }
}

/// Of several judges the greatest counts, by these fields in their order, and then the last by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    /// The rival runs that it has ruled on too.
    rivals: usize,
    rulings: usize,
    /// When it was first asked.
    since: Option<Timestamp>,
}

type Standings<'a> = BTreeMap<&'a JudgeId, Standing>;

fn standings<'a>(verdicts: impl IntoIterator<Item = &'a Verdict>, rivals: &[BTreeSet<&JudgeId>]) -> Standings<'a> {
    let mut standings = Standings::new();
    for verdict in verdicts {
        let standing =
            standings.entry(&verdict.judge).or_insert(Standing { rivals: 0, rulings: 0, since: verdict.asked });
        standing.rulings += usize::from(verdict.is_complete());
        standing.since = standing.since.min(verdict.asked);
    }
    // A judge that was only tried on a few episodes must not displace one that has done the run.
    let is_model = |id: &JudgeId| id.method().is_some();
    let most = |labels| {
        let of_kind = standings.iter().filter(|(id, _)| is_model(id) && id.labels_failures() == labels);
        of_kind.map(|(_, standing)| standing.rulings).max().unwrap_or_default()
    };
    let [most_rulings, most_labels] = [false, true].map(most);
    for (id, standing) in &mut standings {
        if 2 * standing.rulings >= if id.labels_failures() { most_labels } else { most_rulings } {
            standing.rivals = rivals.iter().filter(|judges| judges.contains(id)).count();
        }
    }
    standings
}

fn pick(standings: &Standings, wanted: Option<&str>) -> Result<Option<JudgeId>> {
    let fits = |id: &JudgeId| wanted.map_or(id.method().is_some(), |words| id.is_meant_by(words));
    let candidates = Vec::from_iter(standings.iter().filter(|(id, _)| fits(id)));
    let names = BTreeSet::from_iter(candidates.iter().map(|(id, _)| &id.name));
    if let Some(words) = wanted.filter(|_| names.len() != 1) {
        let all = Vec::from_iter(standings.keys().map(|id| id.in_full())).join(", ");
        bail!("{words} does not name exactly one of its judges: [{all}]");
    }
    Ok(candidates.into_iter().max_by_key(|(id, standing)| (*standing, *id)).map(|(id, _)| JudgeId::clone(id)))
}
