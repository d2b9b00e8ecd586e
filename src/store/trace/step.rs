//! Defines one line of `steps.jsonl`. It reads and writes no files.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::domain::action::Action;
use crate::domain::chat::{ChatReply, ChatRequest};
use crate::domain::observation::{ActionResult, Observation, SearchRecord};
use crate::files::image::Image;

/// One turn of the agent: what it saw, what it said, and what came of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    /// Steps are counted from 0, like the screenshots.
    pub index: usize,
    pub started: Timestamp,
    /// On recorded pages, the pages' time minus the real time, when the action began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_shift_ms: Option<i64>,
    pub observation: Observation,
    /// The searches that were left before this step. It is absent in a run that has no search.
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
    /// The request and the reply are absent if the agent is not a model.
    pub request: Option<ChatRequest>,
    pub reply: Option<ChatReply>,
    /// The errors of the calls that failed before the one that was answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_calls: Vec<String>,
    /// How many times the request was halved, because the server found it too long.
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
    /// Returns the reply, unless it is repeated from an earlier run and so is not from this run's model.
    pub fn own_reply(&self) -> Option<&ChatReply> {
        self.reply.as_ref().filter(|_| self.replays.is_none())
    }

    /// Returns the model that the server said had answered.
    pub fn served_model(&self) -> Option<String> {
        self.own_reply()?.served_model().map(str::to_owned)
    }

    /// Returns the provider's own record of the reply, to be sent back in later requests.
    ///
    /// It is null for a repeated reply, which may be another model's, and for a reply that was cut short.
    pub fn echo(&self) -> serde_json::Value {
        let reply = self.own_reply().filter(|reply| !reply.cut_short);
        reply.map(|reply| reply.raw.clone()).unwrap_or_default()
    }
}

/// An action that was tried, with its result.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(bound(deserialize = "Search: Default + Deserialize<'de>"))]
pub struct ActionRecord<Search = SearchRecord> {
    #[serde(flatten)]
    pub action: Action,
    pub result: ActionResult<Search>,
}

/// How long each part of a step took.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Timings {
    /// The time to observe the page.
    pub observe_ms: u64,
    /// The time of the call that was answered. For a model, it does not count against the time limit.
    pub agent_ms: u64,
    /// The time to act, and for the page to settle.
    pub act_ms: u64,
    /// The time spent waiting for the site's rate limit. This time and those below do not count against the time limit.
    pub pace_ms: u64,
    /// The time spent in a site's waiting room.
    pub queue_ms: u64,
    /// The time of failed calls to the model or the search provider, and of the pauses after them.
    pub retry_ms: u64,
}

impl Step {
    /// Returns the pictures that the step's `read` actions gave.
    pub fn pictures_read(&self) -> impl Iterator<Item = &Image> {
        self.actions.iter().filter_map(|record| record.result.picture())
    }

    /// Returns the time at which the action began, by the page's clock.
    pub fn page_time(&self) -> Option<Timestamp> {
        let until_action = self.pause().saturating_add(Duration::from_millis(self.timings.observe_ms));
        let real_ms = self.started.checked_add(until_action).ok()?.as_millisecond();
        Timestamp::from_millisecond(real_ms.checked_add(self.clock_shift_ms.unwrap_or(0))?).ok()
    }

    /// Returns the time from the observation to the action, during which nothing touched the page.
    pub fn pause(&self) -> Duration {
        Duration::from_millis(
            self.timings.agent_ms.saturating_add(self.timings.retry_ms).saturating_add(self.timings.pace_ms),
        )
    }
}
