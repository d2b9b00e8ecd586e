//! Writes the notes for a run that uses an earlier run's pages or actions.

use crate::eval::report::document::{Block, notes};
use crate::eval::report::figures::replay::{ArchiveTotals, DivergedEpisode, ReplayFidelity, ReplaySummary};
use crate::eval::report::numbers::{count_note, percent};
use crate::eval::report::render;

impl ReplaySummary {
    /// Writes the notes for a terminal.
    pub fn text(&self) -> String {
        render::terminal(&self.blocks())
    }

    /// Says what the run took from the earlier run, and what that means for its score.
    pub fn source_note(&self) -> String {
        let source = &self.of;
        let pages = if self.live { "the real sites" } else { "its recorded pages" };
        if let Some(step) = self.from_step {
            format!(
                "The steps before step {step} repeat {source}, on {pages}. \
                 So the score does not measure this model alone."
            )
        } else if self.replay.is_some() {
            format!("A replay of {source}, on {pages}. No model was called.")
        } else {
            format!(
                "This run used the pages that {source} recorded. \
                 No other page could be opened, so the score does not compare with a live one."
            )
        }
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        let mut lines = vec![Some(self.source_note())];
        if let Some(archive) = &self.archive {
            lines.extend(archive_notes(archive));
        }
        let Some(replay) = &self.replay else { return vec![notes(lines)] };
        lines.extend(fidelity_notes(replay));
        let mut blocks = vec![notes(lines)];
        blocks.extend(replay.diverged.iter().map(divergence_notes));
        blocks
    }
}

fn archive_notes(archive: &ArchiveTotals) -> [Option<String>; 2] {
    let ArchiveTotals { answered, loose, doubtful, misses, episodes_with_misses } = *archive;
    let mut requests =
        format!("Requests answered from the archive: {answered} ({loose} by a loose match). Misses: {misses}");
    if episodes_with_misses > 0 {
        requests += &format!(", in {episodes_with_misses} of the episodes");
    }
    [Some(requests + "."), count_note("Recorded pages and data that may not reflect the agent's actions", doubtful)]
}

fn fidelity_notes(replay: &ReplayFidelity) -> [Option<String>; 4] {
    let ReplayFidelity { episodes, steps, faithful, faithful_episodes, .. } = replay;
    let share = percent(replay.share);
    let masked = percent(replay.masked);
    [
        Some(format!(
            "Faithful: {faithful} of {steps} steps ({share}), and {faithful_episodes} of {episodes} episodes."
        )),
        count_note("Steps that were not compared, because much of their screen moves by itself", replay.not_compared),
        count_note("Episodes that took more than one attempt", replay.retried),
        (replay.masked > 0.0)
            .then(|| format!("On average, {masked} of the screen was masked, because it moves by itself.")),
    ]
}

fn divergence_notes(diverged: &DivergedEpisode) -> Block {
    notes([
        Some(format!("{} diverged at {}", diverged.episode, diverged.first_divergence)),
        diverged.first_miss.as_ref().map(|first| format!("Misses: {}. The first was {first}", diverged.misses)),
        diverged.picture.as_ref().map(|picture| format!("Side by side: {}/{picture}", diverged.run_folder)),
    ])
}
