//! Computes the figures of a run that uses an earlier run: how many requests the archive answered, and how closely
//! the repeated actions followed the original.

use serde::Serialize;

use crate::store::archive::ArchiveUsage;
use crate::store::trace::{Divergence, Episode, Run};

#[derive(Debug, Serialize)]
pub struct ReplaySummary {
    /// The name of the earlier run.
    pub of: String,
    pub live: bool,
    pub from_step: Option<usize>,
    /// `None` on the live web.
    pub archive: Option<ArchiveTotals>,
    /// `None` if no action was repeated.
    pub replay: Option<ReplayFidelity>,
}

/// The sums of the episodes' [`ArchiveUsage`].
#[derive(Debug, Serialize)]
pub struct ArchiveTotals {
    pub answered: usize,
    pub loose: usize,
    pub doubtful: usize,
    pub misses: usize,
    pub episodes_with_misses: usize,
}

#[derive(Debug, Serialize)]
pub struct ReplayFidelity {
    pub episodes: usize,
    pub steps: usize,
    /// The steps that matched the original.
    pub faithful: usize,
    /// The steps that showed no difference, but had too much of their screen masked to count as faithful.
    pub not_compared: usize,
    /// The episodes in which every step was faithful.
    pub faithful_episodes: usize,
    /// The episodes that took more than one attempt. Only the last one counts.
    pub retried: usize,
    /// The faithful steps as a share of all steps.
    pub share: f64,
    /// The mean share of a screen that was masked, because it moves by itself and was not the same.
    pub masked: f64,
    pub diverged: Vec<DivergedEpisode>,
}

#[derive(Debug, Serialize)]
pub struct DivergedEpisode {
    pub episode: String,
    #[serde(flatten)]
    pub first_divergence: Divergence,
    /// The path of a side-by-side picture, relative to the run's folder.
    pub picture: Option<String>,
    pub misses: usize,
    #[serde(skip)]
    pub first_miss: Option<String>,
    #[serde(skip)]
    pub run_folder: String,
}

impl ReplaySummary {
    /// Returns `None` if the run does not use an earlier run.
    pub fn of<'a>(run: &Run, episodes: impl IntoIterator<Item = &'a Episode>) -> Option<Self> {
        let settings = &run.manifest.settings.archive;
        let episodes = Vec::from_iter(episodes);
        Some(Self {
            of: settings.archive.clone()?,
            live: settings.live,
            from_step: settings.from_step,
            archive: ArchiveTotals::of(&episodes),
            replay: ReplayFidelity::of(run, &episodes),
        })
    }
}

impl ArchiveTotals {
    fn of(episodes: &[&Episode]) -> Option<Self> {
        let usages: Vec<&ArchiveUsage> = episodes.iter().flat_map(|episode| &episode.archive).collect();
        if usages.is_empty() {
            return None;
        }
        Some(Self {
            answered: usages.iter().map(|usage| usage.answered).sum(),
            loose: usages.iter().map(|usage| usage.loose).sum(),
            doubtful: usages.iter().map(|usage| usage.doubtful).sum(),
            misses: usages.iter().map(|usage| usage.misses).sum(),
            episodes_with_misses: usages.iter().filter(|usage| usage.misses > 0).count(),
        })
    }
}

impl ReplayFidelity {
    fn of(run: &Run, episodes: &[&Episode]) -> Option<Self> {
        let replays = Vec::from_iter(episodes.iter().flat_map(|episode| &episode.replay));
        let steps: usize = replays.iter().map(|replay| replay.steps).sum();
        if steps == 0 {
            return None;
        }
        let faithful: usize = replays.iter().map(|replay| replay.faithful).sum();
        Some(Self {
            episodes: replays.len(),
            steps,
            faithful,
            not_compared: replays.iter().map(|replay| replay.not_compared).sum(),
            faithful_episodes: replays.iter().filter(|replay| replay.faithful == replay.steps).count(),
            retried: episodes.iter().filter(|episode| episode.replay.is_some() && episode.attempt > 1).count(),
            share: faithful as f64 / steps as f64,
            masked: replays.iter().map(|replay| replay.masked * replay.steps as f64).sum::<f64>() / steps as f64,
            diverged: episodes.iter().filter_map(|episode| DivergedEpisode::of(run, episode)).collect(),
        })
    }
}

impl DivergedEpisode {
    /// Returns `None` if the episode did not diverge.
    fn of(run: &Run, episode: &Episode) -> Option<Self> {
        let replay = episode.replay.as_ref()?;
        let name = episode.id().name();
        let usage = episode.archive.clone().unwrap_or_default();
        Some(Self {
            first_divergence: replay.divergences.first()?.clone(),
            picture: replay.picture.as_ref().map(|picture| format!("episodes/{name}/{picture}")),
            episode: name,
            misses: usage.misses,
            first_miss: usage.missed.into_iter().next(),
            run_folder: run.folder.display().to_string(),
        })
    }
}
