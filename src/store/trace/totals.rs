//! Adds up an episode's steps: tokens, cost, time and searches. It does not know the limits on any of them.

use serde::{Deserialize, Serialize};

use super::Step;
use crate::domain::chat::{ChatReply, Usage};
use crate::domain::observation::Notice;

/// Sums over an episode's steps.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Totals {
    pub steps: usize,
    #[serde(flatten)]
    pub searching: SearchUsage,
    pub usage: Usage,
    /// The number of replies that stated no usage. They are missing from `usage`.
    pub unmetered: usize,
    /// The number of replies that were cut off at the output limit.
    pub cut_short: usize,
    /// The number of replies whose request was sent without a parameter that the model refuses.
    pub adjusted: usize,
    /// The number of steps whose request was shortened to fit the context.
    pub trimmed: usize,
    /// The provider ended the episode, by refusing or by asking for a person's consent.
    pub stopped: bool,
    /// The time that counts against the limit.
    pub charged_ms: u64,
    /// The harness held back a step that would have committed a person to something, such as a payment.
    pub commit_reached: bool,
}

impl Totals {
    pub fn add(&mut self, step: &Step) {
        self.steps += 1;
        self.trimmed += usize::from(step.turn.truncation_level > 0);
        if let Some(reply) = &step.turn.reply {
            self.add_reply(reply);
        }

        // A model's time is not charged, because it depends on the server's hardware and load.
        let is_model = step.turn.request.is_some() || step.turn.reply.is_some();
        let agent_ms = if is_model { 0 } else { step.timings.agent_ms };
        self.charged_ms += step.timings.observe_ms + agent_ms + step.timings.act_ms;

        let action_notices = step.actions.iter().flat_map(|record| &record.result.notices);
        let mut notices = action_notices.chain(&step.observation.notices);
        self.commit_reached |= notices.any(|notice| matches!(notice, Notice::HeldBack { .. }));
    }

    fn add_reply(&mut self, reply: &ChatReply) {
        self.usage += reply.usage.unwrap_or_default();
        self.unmetered += usize::from(reply.usage.is_none());
        // The episode's cost is unknown once the usage of any reply is.
        if self.unmetered > 0 {
            self.usage.cost = None;
        }
        self.cut_short += usize::from(reply.cut_short);
        self.adjusted += usize::from(!reply.dropped.is_empty());
        self.stopped |= reply.stop.is_some();
    }
}

/// How a search budget was used.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct SearchUsage {
    /// The number of searches that were charged. The next three counts are parts of it.
    pub searches: usize,
    /// Searches that were made on a search engine in the browser.
    pub browser_searches: usize,
    /// Searches that were answered from an earlier run.
    pub reused_searches: usize,
    /// Searches whose query could not be searched for.
    pub failed_searches: usize,
    /// The number of results and pages that were withheld from the agent.
    pub leaks: usize,
}

impl SearchUsage {
    pub fn plus(self, other: Self) -> Self {
        Self {
            searches: self.searches + other.searches,
            browser_searches: self.browser_searches + other.browser_searches,
            reused_searches: self.reused_searches + other.reused_searches,
            failed_searches: self.failed_searches + other.failed_searches,
            leaks: self.leaks + other.leaks,
        }
    }
}
