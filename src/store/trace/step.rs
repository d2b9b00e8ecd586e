//! One line of `steps.jsonl`.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::domain::action::Action;
use crate::domain::chat::{ChatRequest, Reply};
use crate::domain::observation::{ActionResult, Observation, SearchRecord};

/// One turn of the agent: what it saw, what it said, and what came of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    /// Counted from 0, like the screenshots.
    pub index: usize,
    pub started: Timestamp,
    /// On recorded pages: from the real time to theirs, at the action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_shift_ms: Option<i64>,
    pub observation: Observation,
    /// Before this step. Absent in a run that has no search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub searches_left: Option<usize>,
    #[serde(flatten)]
    pub turn: Turn,
    pub actions: Vec<ActionRecord>,
    pub timings: Timings,
}

/// How the agent came to its actions.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// Absent, like the reply, for an agent that is not a model.
    pub request: Option<ChatRequest>,
    pub reply: Option<Reply>,
    /// Calls that failed before the one that was answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_calls: Vec<String>,
    /// How many times the request was halved, since the server found it too long.
    #[serde(rename = "squeeze", skip_serializing_if = "is_zero")]
    pub truncation_level: u32,
    pub thought: Option<String>,
    /// Why the reply gave no action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
    /// The step of an earlier run that this one repeats. No model was called for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replays: Option<usize>,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Turn {
    /// The reply that the run's own model gave, and not one that is repeated from an earlier run.
    pub fn own_reply(&self) -> Option<&Reply> {
        self.reply.as_ref().filter(|_| self.replays.is_none())
    }

    pub fn served_model(&self) -> Option<String> {
        self.own_reply()?.served_model().map(str::to_owned)
    }
    /// The provider's own record of it, to be sent back. An earlier run's may be another model's, and one that was cut off is not whole.
    pub fn echo(&self) -> serde_json::Value {
        let reply = self.own_reply().filter(|reply| !reply.cut_short);
        reply.map(|reply| reply.raw.clone()).unwrap_or_default()
    }
}

/// An action that was tried.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(bound(deserialize = "Search: Default + Deserialize<'de>"))]
pub struct ActionRecord<Search = SearchRecord> {
    #[serde(flatten)]
    pub action: Action,
    pub result: ActionResult<Search>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Timings {
    pub observe_ms: u64,
    /// The call that was answered. A model's does not count against the time limit.
    pub agent_ms: u64,
    /// Acting and settling.
    pub act_ms: u64,
    /// Waiting for the site's turn. This and those below do not count against the time limit.
    pub pace_ms: u64,
    /// In a site's waiting room.
    pub queue_ms: u64,
    /// The model's and the search provider's failed calls, and the pauses after them.
    pub retry_ms: u64,
}

impl Step {
    /// When the action began, by its page's clock.
    pub fn page_time(&self) -> Option<Timestamp> {
        let until_action = self.pause().saturating_add(Duration::from_millis(self.timings.observe_ms));
        let real = self.started.checked_add(until_action).ok()?.as_millisecond();
        Timestamp::from_millisecond(real.checked_add(self.clock_shift_ms.unwrap_or(0))?).ok()
    }

    /// From the observation to the action: the time that the page had to itself.
    pub fn pause(&self) -> Duration {
        Duration::from_millis(
            self.timings.agent_ms.saturating_add(self.timings.retry_ms).saturating_add(self.timings.pace_ms),
        )
    }
}
