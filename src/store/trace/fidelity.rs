//! How closely a replay followed the episode that it repeats.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fidelity {
    /// The recorded steps that it was to repeat. The ending counts with the last of them.
    pub steps: usize,
    pub faithful: usize,
    /// The mean share of a screen that was not compared, since it moves by itself.
    pub masked: f64,
    /// In order. Steps that were never reached have none, and are not faithful.
    pub divergences: Vec<Divergence>,
    /// The two screens at the first of those, side by side: a path in the episode's folder.
    pub picture: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Divergence {
    /// In the recorded episode. Its last screen is numbered as if one more step followed.
    pub step: usize,
    pub aspect: Aspect,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Url,
    Text,
    Picture,
    /// What an action hit, or whether it could be done.
    Element,
    /// How it ended, or what its check found.
    Outcome,
}

impl std::fmt::Display for Divergence {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "step {}: {}", self.step, self.detail)
    }
}
