//! Records how closely a replay followed the original episode. It does not make the comparison.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of comparing a replay with the original episode.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fidelity {
    /// The number of recorded steps to repeat. The episode's ending counts as part of the last step.
    pub steps: usize,
    /// The number of those steps that matched the original.
    pub faithful: usize,
    /// The mean share of a screen that was not compared, because it moves by itself.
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

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "step {}: {}", self.step, self.detail)
    }
}
