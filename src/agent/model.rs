//! A model with a dialect. Each step renders a request, calls the model and parses its reply.

use std::sync::Arc;

use async_trait::async_trait;

use super::dialect::{Dialect, ParsedReply};
use super::{Agent, AgentError};
use crate::domain::action::Action;
use crate::domain::chat::{ChatReply, ChatRequest};
use crate::env::{Decision, View};
use crate::files::limit;
use crate::model::{Model, input_tokens, own_turn_tokens};
use crate::net::remote::{RemoteErrorKind, RetryLog, RetryPolicy};
use crate::store::trace::{Ledger, Limit, Outcome, Turn};

const MALFORMED: &str = "it was malformed, and the provider did not pass it on.";

#[derive(Clone)]
pub struct ModelAgent {
    pub model: Arc<dyn Model>,
    pub dialect: Arc<dyn Dialect>,
    pub retry_policy: RetryPolicy,
    pub ledger: Ledger,
    /// The level at which the next step starts. A conversation that was too long once stays too long.
    truncation_level: u32,
    /// The estimated size of the episode's first request, once the server has taken it.
    first_request_tokens: Option<u64>,
}

impl ModelAgent {
    /// Its calls are entered in no ledger until `ledger` is set.
    pub fn new(model: Arc<dyn Model>, dialect: Arc<dyn Dialect>, retry_policy: RetryPolicy) -> Self {
        Self {
            model,
            dialect,
            retry_policy,
            ledger: Ledger::default(),
            truncation_level: 0,
            first_request_tokens: None,
        }
    }

    fn parse(&self, view: View, reply: &ChatReply) -> ParsedReply {
        let ParsedReply { thought, actions } = self.dialect.parse(view, reply);
        let actions = match (&reply.stop, actions) {
            // The provider refused, or asks for a person's consent. To go on would be to consent in their place.
            (Some(stop), _) => Ok(vec![Action::GiveUp { text: stop.to_string(), confidence: None }]),
            (None, Ok(actions)) if actions.len() > limit::MAX_ACTIONS => {
                Err(format!("it has over {} actions. Give a few at a time.", limit::MAX_ACTIONS))
            }
            (None, actions) => actions,
        };
        ParsedReply { thought, actions }
    }

    /// Returns whether the model's own words are a quarter of the request, and most of what it has gained since the first
    /// step. Otherwise the server's context is too short for the task, which is not the agent's fault.
    fn has_filled_its_context(&self, view: View, request: &ChatRequest, truncation_level: u32) -> anyhow::Result<bool> {
        let Some(at_first) = self.first_request_tokens else { return Ok(false) };
        // A model's words are in its own turns, or in the notes that a prompt repeats.
        let mut steps = view.steps.to_vec();
        for step in &mut steps {
            step.turn.thought = None;
        }
        let without_notes = self.dialect.render(View { steps: &steps, ..view }, truncation_level)?;
        let others_words = input_tokens(&without_notes) - own_turn_tokens(&without_notes);
        let whole = input_tokens(request);
        let own_words = whole.saturating_sub(others_words);
        Ok(whole > at_first && own_words > others_words.saturating_sub(at_first) && own_words * 4 >= whole)
    }
}

#[async_trait]
impl Agent for ModelAgent {
    async fn decide(&mut self, view: View<'_>) -> Result<Decision, AgentError> {
        let mut retry_log = RetryLog::default();
        let mut truncation_level = self.truncation_level;
        let (request, reply) = loop {
            let request = self.dialect.render(view, truncation_level).map_err(AgentError::Fatal)?;
            let error = match self.model.ask(&request, &self.retry_policy, &self.ledger, &mut retry_log).await {
                Ok(reply) => break (request, reply),
                Err(error) => error,
            };
            match error.kind {
                RemoteErrorKind::TooLong if truncation_level < self.dialect.max_truncation_level() => {
                    tracing::warn!("{error}; going on with a shorter request");
                    retry_log.failures.push(error.message);
                    truncation_level += 1;
                    self.truncation_level = if request.is_conversation() { truncation_level } else { 0 };
                }
                RemoteErrorKind::TooLong
                    if self.has_filled_its_context(view, &request, truncation_level).map_err(AgentError::Fatal)? =>
                {
                    return Err(AgentError::Ended(Box::new(Outcome::Limit { limit: Limit::Context })));
                }
                // The mistake is the model's, so it costs a step, as it does with a server that passes it on.
                RemoteErrorKind::MalformedOutput => {
                    retry_log.failures.push(error.message);
                    let unreadable = Some(MALFORMED.to_owned());
                    let turn = Turn { request: Some(request), unreadable, ..Turn::default() };
                    return Ok(decision(turn, Vec::new(), retry_log));
                }
                RemoteErrorKind::Fatal => return Err(AgentError::Fatal(error.into())),
                _ => return Err(AgentError::lost_to_provider(error.message)),
            }
        };
        self.first_request_tokens.get_or_insert_with(|| input_tokens(&request));
        let ParsedReply { thought, actions } = self.parse(view, &reply);
        let turn = Turn {
            request: Some(request),
            reply: Some(reply),
            truncation_level,
            thought,
            unreadable: actions.as_ref().err().cloned(),
            ..Turn::default()
        };
        Ok(decision(turn, actions.unwrap_or_default(), retry_log))
    }

    fn screenshots_needed(&self) -> usize {
        self.dialect.screenshots_needed()
    }
}

fn decision(turn: Turn, actions: Vec<Action>, RetryLog { failures, time_lost, outage }: RetryLog) -> Decision {
    Decision { turn: Turn { failed_calls: failures, ..turn }, actions, uncharged: time_lost, outage }
}
