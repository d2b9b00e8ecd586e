//! What happened in an episode apart from its traffic: when the agent acted and looked, and when the pages' timers ran.
//!
//! A replay is faster than its recording. The timeline tells it which messages and timers belong before each action and
//! each screenshot. Times are counted from the start of the episode.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeline {
    /// In the order of time.
    pub checkpoints: Vec<Checkpoint>,
    /// In the order of time. This is `None` if the timers were not all noted.
    pub ticks: Option<Vec<Tick>>,
}

/// How many milliseconds each long CSS animation had run, by a name that the page's script gives it.
pub type AnimationTimes = BTreeMap<String, u64>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub at_ms: u64,
    /// See [`RequestTiming::steps_begun`](super::RequestTiming::steps_begun).
    pub steps_begun: usize,
    pub kind: CheckpointKind,
    /// Only an observation has these.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub animations: AnimationTimes,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckpointKind {
    Action,
    Observation,
}

/// One run of a page's timer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tick {
    #[serde(default)]
    pub at_ms: u64,
    /// A hash of the timer's document, code and delay.
    pub timer: String,
    /// What the page's `Date.now()` gave.
    pub date: i64,
}

impl Timeline {
    /// Returns the checkpoints that had been passed at this time.
    pub fn passed_at(&self, at_ms: u64) -> &[Checkpoint] {
        &self.checkpoints[..self.checkpoints.partition_point(|checkpoint| checkpoint.at_ms <= at_ms)]
    }

    /// Returns the last time at which no more checkpoints had been passed than at this time.
    pub fn last_ms_before_checkpoint(&self, at_ms: u64) -> u64 {
        self.checkpoints.get(self.passed_at(at_ms).len()).map_or(u64::MAX, |next| next.at_ms.saturating_sub(1))
    }

    /// Returns the number of actions that had begun at this time.
    pub fn actions_at(&self, at_ms: u64) -> usize {
        count_actions(self.passed_at(at_ms))
    }

    /// Returns whether the agent was deciding at this time, so that no action caused what happened then.
    pub fn is_idle_at(&self, at_ms: u64) -> bool {
        self.passed_at(at_ms).last().is_some_and(|checkpoint| checkpoint.kind == CheckpointKind::Observation)
    }
}

pub fn count_actions(checkpoints: &[Checkpoint]) -> usize {
    checkpoints.iter().filter(|checkpoint| checkpoint.kind == CheckpointKind::Action).count()
}
