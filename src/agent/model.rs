//! A model with a dialect. Each step renders a request, calls the model and parses its reply.

use std::sync::Arc;

use async_trait::async_trait;

use super::dialect::{Dialect, ParsedReply};
use super::{Agent, AgentError};
use crate::domain::action::Action;
use crate::domain::chat::ChatReply;
use crate::env::{Decision, View};
use crate::files::limit;
use crate::model::Model;
use crate::net::remote::{RemoteErrorKind, RetryLog};
use crate::store::trace::{Ledger, Turn};

const MALFORMED: &str = "it was malformed, and the provider did not pass it on.";

#[derive(Clone)]
pub struct ModelAgent {
    pub model: Arc<dyn Model>,
    pub dialect: Arc<dyn Dialect>,
    pub retries: usize,
    pub ledger: Ledger,
    /// The level at which the next step starts. A conversation that was too long once stays too long.
    truncation_level: u32,
}

impl ModelAgent {
    /// Its calls are entered in no ledger until `ledger` is set.
    pub fn new(model: Arc<dyn Model>, dialect: Arc<dyn Dialect>, retries: usize) -> Self {
        Self { model, dialect, retries, ledger: Ledger::default(), truncation_level: 0 }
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
}

#[async_trait]
impl Agent for ModelAgent {
    async fn decide(&mut self, view: View<'_>) -> Result<Decision, AgentError> {
        let mut retry_log = RetryLog::default();
        let mut truncation_level = self.truncation_level;
        let (request, reply) = loop {
            let request = self.dialect.render(view, truncation_level).map_err(AgentError::Fatal)?;
            let error = match self.model.ask(&request, self.retries, &self.ledger, &mut retry_log).await {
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
                // The mistake is the model's, so it costs a step, as it does with a server that passes it on.
                RemoteErrorKind::MalformedOutput => {
                    retry_log.failures.push(error.message);
                    let turn = Turn {
                        request: Some(request),
                        failed_calls: retry_log.failures,
                        unreadable: Some(MALFORMED.to_owned()),
                        ..Turn::default()
                    };
                    return Ok(Decision { turn, actions: Vec::new(), uncharged: retry_log.time_lost });
                }
                RemoteErrorKind::Fatal => return Err(AgentError::Fatal(error.into())),
                _ => return Err(AgentError::Provider(error.message)),
            }
        };
        let ParsedReply { thought, actions } = self.parse(view, &reply);
        let turn = Turn {
            request: Some(request),
            reply: Some(reply),
            failed_calls: retry_log.failures,
            truncation_level,
            thought,
            unreadable: actions.as_ref().err().cloned(),
            replays: None,
        };
        Ok(Decision { turn, actions: actions.unwrap_or_default(), uncharged: retry_log.time_lost })
    }

    fn screenshots_needed(&self) -> usize {
        self.dialect.screenshots_needed()
    }
}
