//! Replaces texts that must not be shared. It does not decide which episodes those are.

use super::{Episode, Outcome};
use crate::domain::verdict::NO_ANSWER;

/// This text replaces any text that is left out.
pub const WITHHELD: &str = "(withheld)";

impl Episode {
    /// Withholds the texts that say how the episode ended, and how it differed from a recording.
    pub fn withhold_outcome_texts(&mut self) {
        match &mut self.outcome {
            Outcome::GaveUp { reason } if reason != NO_ANSWER => withhold(reason),
            Outcome::Blocked { evidence } | Outcome::Unreachable { evidence } => {
                withhold(&mut evidence.evidence);
                withhold(&mut evidence.url);
            }
            Outcome::Error { message, .. } => withhold(message),
            _ => {}
        }
        if let Some(archive_use) = &mut self.archive {
            archive_use.missed.clear();
        }
        if let Some(replay) = &mut self.replay {
            replay.picture = None;
            for divergence in &mut replay.divergences {
                withhold(&mut divergence.detail);
            }
        }
    }
}

/// Replaces a text. An empty text stays empty, because a report treats an empty answer differently from any other.
pub fn withhold(text: &mut String) {
    if !text.trim().is_empty() {
        *text = WITHHELD.to_owned();
    }
}
