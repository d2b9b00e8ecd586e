//! Records how closely a replay followed the original episode. It does not make the comparison.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::domain::verdict::Verdict;

/// The result of comparing a replay with the original episode.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fidelity {
    /// The number of recorded steps to repeat. The episode's ending counts as part of the last step.
    pub steps: usize,
    /// The number of those steps that matched the original.
    pub faithful: usize,
    /// The number of steps that showed no difference, but had too much of their screen masked to count as faithful.
    #[serde(default)]
    pub not_compared: usize,
    /// The mean share of a screen that was masked, because it moves by itself and was not the same.
    pub masked: f64,
    /// The differences, in order. A step that was never reached has none, but it is not faithful.
    pub divergences: Vec<Divergence>,
    /// The path, within the episode's folder, of a picture of both screens at the first divergence.
    pub picture: Option<String>,
}

/// One difference between a replay and the original episode.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Divergence {
    /// The step's index in the original episode. The last screen is numbered as if one more step followed.
    pub step: usize,
    pub aspect: DivergenceKind,
    pub detail: String,
}

/// What differed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DivergenceKind {
    Url,
    Text,
    Picture,
    /// What an action hit, or whether it could be done.
    Element,
    /// How the episode ended, or what its check found.
    Outcome,
}

impl Fidelity {
    /// Returns the verdict that a replay may show. Its actions and its answer are the original's, so once it has
    /// diverged, a pass is not its own.
    pub fn own_verdict(&self, verdict: Verdict) -> Verdict {
        let Some(divergence) = self.divergences.first().filter(|_| verdict.success == Some(true)) else {
            return verdict;
        };
        let reason =
            format!("the replay diverged at step {}, so it does not confirm the original's pass", divergence.step);
        Verdict { success: None, reasons: vec![reason], ..verdict }
    }
}

impl Divergence {
    /// The detail of a replay whose check passes, although the original's did not.
    pub const NEW_PASS: &str = "its check now passes";

    pub fn is_new_pass(&self) -> bool {
        self.aspect == DivergenceKind::Outcome && self.detail == Self::NEW_PASS
    }
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "step {}: {}", self.step, self.detail)
    }
}
