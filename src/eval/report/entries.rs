//! A run's final episodes, each with the one verdict that counts.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde_json::json;

use crate::domain::label::History;
use crate::domain::task::Task;
use crate::domain::verdict::{FailureAnalysis, JudgeChoice, JudgeId, Verdict, VerdictSelector};
use crate::store::trace::{Episode, EpisodeId, FaultOwner, Masks, Run, masked};
use crate::text::secret::{Scope, Secrets};

#[derive(Default)]
pub struct ScoredRun {
    /// In the order planned.
    pub all: Vec<ScoredEpisode>,
    pub counting: VerdictSelector,
}

pub struct ScoredEpisode {
    pub episode: Episode,
    /// All of them, without their details.
    pub verdicts: Vec<Verdict>,
    pub verdict: Option<Verdict>,
    /// The chosen labeller's, or a plain one. Only an episode that the agent failed has one.
    pub failure: Option<FailureAnalysis>,
    /// People's. They are in no figure but their own.
    pub labels: History,
    /// Its place in the order in which people label.
    pub draw: String,
    /// A digest of what its task was scored against: the gold answer, the check or the item's key.
    pub gold: String,
    /// Its task's instruction, folded. It is kept apart, since the one in `episode` may be masked.
    pub wording: String,
}

/// All that a rate needs to know of an episode.
pub struct Mark<'a> {
    pub episode: &'a Episode,
    /// It was the agent's to win or lose.
    pub is_runnable: bool,
    /// Absent while it is unjudged, and if the harness or a provider lost it. One that a site lost is a failure.
    pub success: Option<bool>,
}

impl ScoredRun {
    /// With the verdicts that count if the run stands alone.
    pub fn of(run: &Run) -> Result<Self> {
        let (mut all, mut histories) = (Vec::new(), run.histories()?);
        for episode_id in &run.manifest.planned {
            let Some(entry) = ScoredEpisode::read(run, episode_id)? else { continue };
            all.push(ScoredEpisode {
                labels: histories.remove(&(episode_id.clone(), entry.episode.attempt)).unwrap_or_default(),
                ..entry
            });
        }
        let mut entries = Self { all, ..Self::default() };
        entries.choose(&[], JudgeChoice::default()).map(|()| entries)
    }

    /// Settles which verdict and which failure count for each. `rivals` has each rival run's `judges`.
    pub fn choose(&mut self, rivals: &[BTreeSet<&JudgeId>], wanted: JudgeChoice) -> Result<()> {
        self.counting = VerdictSelector::of(self.all.iter().flat_map(|entry| &entry.verdicts), rivals, wanted)?;
        for entry in &mut self.all {
            entry.verdict = self.counting.verdict(&entry.verdicts).cloned();
            let labelled = || self.counting.failure(&entry.verdicts).cloned();
            entry.failure = entry.episode.plain_failure().or_else(labelled).filter(|_| entry.is_agents_failure());
        }
        Ok(())
    }

    /// Masks the secrets in all that a report may quote of them.
    pub fn mask(&mut self, run: &Run) -> Result<()> {
        let masks = Masks::of(run, &Secrets::default())?;
        for entry in &mut self.all {
            let mask = masks.of_episode(&entry.episode.id())?;
            entry.episode = masked(&entry.episode, &mask)?;
            let reasons = entry.verdicts.iter_mut().chain(&mut entry.verdict).flat_map(|verdict| &mut verdict.reasons);
            reasons.for_each(|reason| *reason = mask.text(reason, Scope::Prose));
        }
        Ok(())
    }

    /// All that have ruled on any of them.
    pub fn judges(&self) -> BTreeSet<JudgeId> {
        let verdicts = self.all.iter().flat_map(|entry| &entry.verdicts).filter(|verdict| verdict.is_complete());
        BTreeSet::from_iter(verdicts.map(|verdict| &verdict.judge)).into_iter().cloned().collect()
    }

    /// The verdicts that are in the rate.
    pub fn rulings(&self) -> impl Iterator<Item = &Verdict> {
        self.all.iter().flat_map(|entry| &entry.verdict).filter(|verdict| verdict.success.is_some())
    }
}

/// Each with a weight, such that the repeats of a task together weigh 1.
pub fn weighted<'a>(entries: impl IntoIterator<Item = &'a ScoredEpisode>) -> Vec<(&'a ScoredEpisode, f64)> {
    let entries = Vec::from_iter(entries);
    let mut tries = HashMap::<_, f64>::new();
    for entry in &entries {
        *tries.entry(&entry.episode.task.id).or_default() += 1.0;
    }
    entries.iter().map(|entry| (*entry, 1.0 / tries[&entry.episode.task.id])).collect()
}

fn gold_digest(task: &Task) -> String {
    let picture = task.brief.exhibit.as_ref().map(|exhibit| &exhibit.media).filter(|media| media.path().is_none());
    crate::text::digest(json!([task.rubric.answer, task.rubric.check, task.gold(), picture]).to_string())
}

impl ScoredEpisode {
    /// Without its labels, and with no verdict chosen.
    pub fn read(run: &Run, episode_id: &EpisodeId) -> Result<Option<Self>> {
        let Some(mut episode) = run.episode(episode_id)? else { return Ok(None) };
        let mut verdicts = run.verdicts(episode_id)?;
        verdicts.iter_mut().for_each(|verdict| (verdict.findings, verdict.evidence) = Default::default());
        // A report holds thousands of these.
        verdicts.shrink_to_fit();
        let gold = gold_digest(&episode.task);
        episode.task.rubric.check = Vec::new();
        episode.task.rubric.solution = Vec::new();
        let episode = Episode { last: None, response: None, ..episode };
        Ok(Some(Self {
            wording: crate::text::fold(&episode.task.brief.instruction),
            episode,
            verdicts,
            verdict: None,
            failure: None,
            labels: History::default(),
            draw: run.draw(episode_id),
            gold,
        }))
    }

    /// Whether people are asked to label it. What they say of a lost episode changes no rate.
    pub fn is_drawn(&self) -> bool {
        !self.episode.outcome.is_lost()
    }

    pub fn by(&self, judge: &JudgeId) -> Option<&Verdict> {
        self.verdicts.iter().find(|verdict| verdict.judge == *judge)
    }

    pub fn mark(&self) -> Mark<'_> {
        self.mark_by(self.verdict.as_ref())
    }

    pub fn mark_by(&self, verdict: Option<&Verdict>) -> Mark<'_> {
        let (is_runnable, success) = match self.episode.outcome.fault_owner() {
            FaultOwner::Harness | FaultOwner::Provider => (false, None),
            FaultOwner::Site => (false, Some(false)),
            FaultOwner::Agent if verdict.is_some_and(|verdict| verdict.site_fault) => (false, Some(false)),
            FaultOwner::Agent => (true, verdict.and_then(|verdict| verdict.success)),
        };
        Mark { episode: &self.episode, is_runnable, success }
    }

    pub fn is_unjudged(&self) -> bool {
        self.is_runnable() && self.success().is_none()
    }

    pub fn is_runnable(&self) -> bool {
        self.mark().is_runnable
    }

    pub fn success(&self) -> Option<bool> {
        self.mark().success
    }

    /// In a word.
    pub fn ruling(&self) -> &'static str {
        match self.success() {
            _ if !self.is_runnable() => "lost",
            Some(true) => "pass",
            Some(false) => "fail",
            None => "unjudged",
        }
    }

    pub fn is_agents_failure(&self) -> bool {
        self.is_runnable() && self.success() == Some(false)
    }
}
