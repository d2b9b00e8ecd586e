//! Reads a run's final episodes, and gives each one the verdict that counts. It knows nothing of rates or tables.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde_json::json;

use crate::domain::label::LabelHistory;
use crate::domain::task::Task;
use crate::domain::verdict::{FailureAnalysis, ItemMetrics, JudgeChoice, JudgeId, Ruling, Verdict, VerdictSelector};
use crate::store::trace::{Episode, EpisodeId, FaultOwner, Run, RunMasks, WITHHELD, masked, withhold};
use crate::text::secret::{MaskScope, Secrets};
use crate::text::{digest, fold};

#[derive(Default)]
pub struct ScoredRun {
    /// The finished episodes, in the planned order.
    pub episodes: Vec<ScoredEpisode>,
    /// Says which judge's verdicts count.
    pub selector: VerdictSelector,
}

pub struct ScoredEpisode {
    pub episode: Episode,
    /// Every judge's verdict, without its findings and evidence.
    pub verdicts: Vec<Verdict>,
    /// The verdict that counts.
    pub verdict: Option<Verdict>,
    /// The failure modes, from a rule or from the chosen labeller. Only an episode that the agent failed has them.
    pub failure: Option<FailureAnalysis>,
    /// People's labels. Only the figures about annotators use them.
    pub labels: LabelHistory,
    /// Sorting by this key gives the random order in which people label the episodes.
    pub labelling_order: String,
    /// A digest of what the task was scored against: the gold answer, the check or the item's key.
    pub gold_digest: String,
    /// The task's instruction, normalised for comparison. The one in `episode` may have its secrets masked.
    pub folded_instruction: String,
}

/// Everything that a success rate needs to know about an episode.
pub struct EpisodeResult<'a> {
    pub episode: &'a Episode,
    /// The result depended on the agent: no site, provider or harness fault lost the episode.
    pub is_runnable: bool,
    /// `None` if the episode is unjudged, or if the harness or a provider lost it. One that a site lost is a failure.
    pub success: Option<bool>,
}

impl ScoredRun {
    /// Reads the run, and chooses the verdicts that count when it is not compared with another run.
    pub fn of(run: &Run) -> Result<Self> {
        let mut histories = run.label_histories()?;
        let mut scored_run = Self::default();
        for episode_id in &run.manifest.planned {
            let Some(mut scored) = ScoredEpisode::read(run, episode_id)? else { continue };
            scored.labels = histories.remove(&(episode_id.clone(), scored.episode.attempt)).unwrap_or_default();
            run.has_last_step(&scored.episode)?;
            scored_run.episodes.push(scored);
        }
        scored_run.choose_verdicts(&[], JudgeChoice::default())?;
        Ok(scored_run)
    }

    /// Chooses each episode's verdict and failure modes. `other_judges` has the judges of each comparable run.
    pub fn choose_verdicts(&mut self, other_judges: &[BTreeSet<&JudgeId>], choice: JudgeChoice) -> Result<()> {
        let verdicts = self.episodes.iter().flat_map(|scored| &scored.verdicts);
        self.selector = VerdictSelector::of(verdicts, other_judges, choice)?;
        for scored in &mut self.episodes {
            scored.verdict = self.selector.verdict(&scored.verdicts).cloned();
            scored.failure = if scored.ruling() == Ruling::Fail {
                scored.episode.obvious_failure().or_else(|| self.selector.failure(&scored.verdicts).cloned())
            } else {
                None
            };
        }
        Ok(())
    }

    /// Masks the secrets in everything that a report may quote. If they are not all known, the texts are withheld.
    pub fn mask_secrets(&mut self, run: &Run) -> Result<()> {
        let masks = RunMasks::of(run, &Secrets::default())?;
        for scored in &mut self.episodes {
            let mask = masks.of_episode(&scored.episode.id())?;
            let is_unmaskable = masks.unmaskable.contains(&scored.episode.id());
            scored.episode = masked(&scored.episode, &mask)?;
            if is_unmaskable {
                scored.episode.withhold_outcome_texts();
                if let Some(answer) = &mut scored.episode.answer {
                    withhold(answer);
                }
            }
            for verdict in scored.verdicts.iter_mut().chain(&mut scored.verdict) {
                for reason in &mut verdict.reasons {
                    *reason = if is_unmaskable { WITHHELD.to_owned() } else { mask.text(reason, MaskScope::Prose) };
                }
            }
        }
        Ok(())
    }

    /// Returns every judge that has given a complete verdict on any episode.
    pub fn judges(&self) -> BTreeSet<JudgeId> {
        let verdicts = self.episodes.iter().flat_map(|scored| &scored.verdicts).filter(|verdict| verdict.is_complete());
        BTreeSet::from_iter(verdicts.map(|verdict| &verdict.judge)).into_iter().cloned().collect()
    }

    /// Returns the verdicts that the success rate is based on.
    pub fn counted_verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.episodes.iter().flat_map(|scored| &scored.verdict).filter(|verdict| verdict.success.is_some())
    }
}

impl ScoredEpisode {
    /// Reads a finished episode. It has no labels yet, and no verdict is chosen.
    pub fn read(run: &Run, episode_id: &EpisodeId) -> Result<Option<Self>> {
        let Some(mut episode) = run.episode(episode_id)? else { return Ok(None) };
        let mut verdicts = run.verdicts(episode_id)?;
        let gold_digest = gold_digest(&episode.task);

        // A report holds thousands of episodes in memory, so the large parts that it does not use are dropped.
        for verdict in &mut verdicts {
            verdict.findings = Default::default();
            verdict.evidence = Default::default();
        }
        verdicts.shrink_to_fit();
        episode.task.rubric.check = Vec::new();
        episode.task.rubric.solution = Vec::new();
        if let Some(exhibit) = &mut episode.task.brief.exhibit {
            exhibit.before = Default::default();
        }
        episode.last = None;
        episode.response = None;
        episode.inventory = Default::default();

        Ok(Some(Self {
            folded_instruction: fold(&episode.task.brief.instruction),
            episode,
            verdicts,
            verdict: None,
            failure: None,
            labels: LabelHistory::default(),
            labelling_order: run.review_order_key(episode_id),
            gold_digest,
        }))
    }

    /// Gives this ruling to each verdict that has one. The verdict that counts must be chosen again afterwards.
    pub(super) fn replace_rulings(&mut self, success: bool) {
        for verdict in self.verdicts.iter_mut().filter(|verdict| verdict.success.is_some() || verdict.damaged) {
            verdict.success = Some(success);
        }
    }

    /// Whether people are asked to label the episode. A label on a lost episode would change no rate.
    pub fn needs_label(&self) -> bool {
        !self.episode.outcome.is_lost()
    }

    pub fn has_labels(&self) -> bool {
        !self.labels.all().is_empty()
    }

    pub fn verdict_by(&self, judge: &JudgeId) -> Option<&Verdict> {
        self.verdicts.iter().find(|verdict| verdict.judge == *judge)
    }

    /// Returns what the verdict that counts measured on an offline item.
    pub fn measures(&self) -> Option<ItemMetrics> {
        self.verdict.as_ref()?.measures
    }

    pub fn result(&self) -> EpisodeResult<'_> {
        self.result_with(self.verdict.as_ref())
    }

    /// Returns the result that the episode would have if this verdict counted.
    pub fn result_with(&self, verdict: Option<&Verdict>) -> EpisodeResult<'_> {
        let episode = &self.episode;
        let lost = |success| EpisodeResult { episode, is_runnable: false, success };
        match episode.outcome.fault_owner() {
            FaultOwner::Harness | FaultOwner::Provider => lost(None),
            FaultOwner::Site => lost(Some(false)),
            FaultOwner::Agent if verdict.map(verdict_ruling) == Some(Ruling::Lost) => lost(Some(false)),
            FaultOwner::Agent => {
                EpisodeResult { episode, is_runnable: true, success: verdict.and_then(|verdict| verdict.success) }
            }
        }
    }

    pub fn is_runnable(&self) -> bool {
        self.result().is_runnable
    }

    pub fn success(&self) -> Option<bool> {
        self.result().success
    }

    pub fn ruling(&self) -> Ruling {
        if self.is_runnable() { Ruling::of(self.success()) } else { Ruling::Lost }
    }
}

/// Returns what one verdict says by itself. A judge that finds the site at fault declares the episode lost.
pub fn verdict_ruling(verdict: &Verdict) -> Ruling {
    if verdict.site_fault { Ruling::Lost } else { Ruling::of(verdict.success) }
}

/// Gives each episode a weight, so that the weights of one task's repeats add up to 1.
pub fn with_weights<'a>(episodes: &[&'a ScoredEpisode]) -> Vec<(&'a ScoredEpisode, f64)> {
    let mut repeats = HashMap::<_, f64>::new();
    for scored in episodes {
        *repeats.entry(&scored.episode.task.id).or_default() += 1.0;
    }
    episodes.iter().map(|scored| (*scored, 1.0 / repeats[&scored.episode.task.id])).collect()
}

pub fn count_tasks(episodes: &[&ScoredEpisode]) -> usize {
    BTreeSet::from_iter(episodes.iter().map(|scored| &scored.episode.task.id)).len()
}

fn gold_digest(task: &Task) -> String {
    let media = task.brief.exhibit.as_ref().map(|exhibit| &exhibit.media);
    let embedded_media = media.filter(|media| media.path().is_none());
    digest(json!([task.rubric.answer, task.rubric.check, task.gold(), embedded_media]).to_string())
}
