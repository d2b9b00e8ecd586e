//! For a run that stands on an earlier one: how well the archive served it, and how closely it followed.

use serde::Serialize;

use super::document::{Block, counted, notes, percent};
use super::render;
use crate::store::archive::ArchiveUsage;
use crate::store::trace::{Divergence, Episode, Run};

#[derive(Debug, Serialize)]
pub struct Reuse {
    /// The earlier run.
    pub of: String,
    pub live: bool,
    pub from_step: Option<usize>,
    /// Absent on the live web.
    pub archive: Option<Requests>,
    /// Absent if no action was repeated.
    pub replay: Option<Followed>,
}

#[derive(Debug, Serialize)]
pub struct Requests {
    pub answered: usize,
    pub loose: usize,
    pub doubtful: usize,
    pub misses: usize,
    pub episodes_with_misses: usize,
}

#[derive(Debug, Serialize)]
pub struct Followed {
    pub episodes: usize,
    pub steps: usize,
    pub faithful: usize,
    /// Of the steps.
    pub share: f64,
    /// The mean share of a screen that was not compared, since it moves by itself.
    pub masked: f64,
    pub diverged: Vec<Diverged>,
}

#[derive(Debug, Serialize)]
pub struct Diverged {
    pub episode: String,
    /// The first.
    #[serde(flatten)]
    pub at: Divergence,
    /// A path in the run's folder.
    pub picture: Option<String>,
    pub misses: usize,
    #[serde(skip)]
    first_missed: Option<String>,
    #[serde(skip)]
    folder: String,
}

impl Reuse {
    pub fn of<'a>(run: &Run, episodes: impl IntoIterator<Item = &'a Episode>) -> Option<Self> {
        let (settings, episodes) = (&run.manifest.settings.archive, Vec::from_iter(episodes));
        let sum =
            |count: fn(&ArchiveUsage) -> usize| episodes.iter().flat_map(|episode| &episode.archive).map(count).sum();
        let archive = episodes.iter().any(|episode| episode.archive.is_some()).then(|| Requests {
            answered: sum(|served| served.answered),
            loose: sum(|served| served.loose),
            doubtful: sum(|served| served.doubtful),
            misses: sum(|served| served.misses),
            episodes_with_misses: sum(|served| usize::from(served.misses > 0)),
        });
        let diverged = |episode: &&Episode| {
            let (replay, name, served) =
                (episode.replay.as_ref()?, episode.id().name(), episode.archive.clone().unwrap_or_default());
            let picture = replay.picture.as_ref().map(|picture| format!("episodes/{name}/{picture}"));
            let (at, folder) = (replay.divergences.first()?.clone(), run.folder.display().to_string());
            Some(Diverged {
                episode: name,
                at,
                picture,
                misses: served.misses,
                first_missed: served.missed.into_iter().next(),
                folder,
            })
        };
        let replays = || episodes.iter().flat_map(|episode| &episode.replay);
        let (steps, faithful): (usize, usize) =
            (replays().map(|replay| replay.steps).sum(), replays().map(|replay| replay.faithful).sum());
        let replay = (steps > 0).then(|| Followed {
            episodes: replays().count(),
            steps,
            faithful,
            share: faithful as f64 / steps as f64,
            masked: replays().map(|replay| replay.masked * replay.steps as f64).sum::<f64>() / steps as f64,
            diverged: episodes.iter().filter_map(diverged).collect(),
        });
        Some(Self {
            of: settings.archive.clone()?,
            live: settings.live,
            from_step: settings.from_step,
            archive,
            replay,
        })
    }

    pub fn text(&self) -> String {
        render::terminal(&self.blocks())
    }

    pub(super) fn origin(&self) -> String {
        let (of, pages) = (&self.of, if self.live { "the real sites" } else { "its recorded pages" });
        match (self.from_step, &self.replay) {
            (Some(step), _) => {
                format!(
                    "The steps before step {step} repeat {of}, on {pages}. So the score does not measure this model alone."
                )
            }
            (_, Some(_)) => format!("A replay of {of}, on {pages}. No model was called."),
            _ => format!(
                "This run used the pages that {of} recorded. No other page could be opened, so the score does not compare with a live one."
            ),
        }
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        let mut lines = vec![Some(self.origin())];
        if let Some(Requests { answered, loose, doubtful, misses, episodes_with_misses }) = self.archive {
            let within = counted(episodes_with_misses, ", in {} of the episodes").unwrap_or_default();
            lines.push(Some(format!(
                "Requests answered from the archive: {answered} ({loose} by a loose match). Misses: {misses}{within}."
            )));
            lines.push(counted(doubtful, "Recorded pages and data that may not reflect the agent's actions: {}."));
        }
        let Some(Followed { episodes, steps, faithful, share, masked, diverged }) = &self.replay else {
            return vec![notes(lines)];
        };
        let (share, whole) = (percent(Some(*share)), episodes - diverged.len());
        lines.push(Some(format!(
            "Faithful: {faithful} of {steps} steps ({share}), and {whole} of {episodes} episodes."
        )));
        lines.push((*masked > 0.0).then(|| {
            format!(
                "On average, {} of the screen was not compared, because it changes by itself.",
                percent(Some(*masked))
            )
        }));
        let told = |Diverged { episode, at, picture, misses, first_missed, folder }: &Diverged| {
            notes([
                Some(format!("{episode} diverged at {at}")),
                first_missed.as_ref().map(|first| format!("Misses: {misses}. The first was {first}")),
                picture.as_ref().map(|picture| format!("Side by side: {folder}/{picture}")),
            ])
        };
        [notes(lines)].into_iter().chain(diverged.iter().map(told)).collect()
    }
}
