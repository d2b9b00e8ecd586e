//! A model with a dialect: render, complete, parse.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Agent, AgentError, Decision};
use crate::action::Action;
use crate::dialect::{Dialect, Parsed, View};
use crate::limit;
use crate::model::Model;
use crate::remote::{ErrorKind, Setbacks};
use crate::trace::{Ledger, Turn};

#[derive(Clone)]
pub struct ModelAgent {
    pub model: Arc<dyn Model>,
    pub dialect: Arc<dyn Dialect>,
    pub retries: usize,
    pub ledger: Ledger,
    /// Where the next step begins. A conversation that was too long once stays so.
    pub squeeze: u32,
}

#[async_trait]
impl Agent for ModelAgent {
    async fn decide(&mut self, view: View<'_>) -> Result<Decision, AgentError> {
        let (mut setbacks, mut squeeze) = (Setbacks::default(), self.squeeze);
        let (request, reply) = loop {
            let request = self.dialect.render(view, squeeze).map_err(AgentError::Fatal)?;
            match self.ledger.ask(&*self.model, &request, self.retries, &mut setbacks).await {
                Ok(reply) => break (request, reply),
                Err(error) if error.kind == ErrorKind::TooLong && squeeze < self.dialect.tightest() => {
                    tracing::warn!("{error}; going on with a shorter request");
                    setbacks.failures.push(error.message);
                    squeeze += 1;
                    self.squeeze = if request.is_conversation() { squeeze } else { 0 };
                }
                // The model's own slip costs it a step, as it would a model whose server does not notice.
                Err(error) if error.kind == ErrorKind::Garbled => {
                    setbacks.failures.push(error.message);
                    let unreadable = Some("it was malformed, and the provider did not pass it on.".to_owned());
                    let turn =
                        Turn { request: Some(request), failed_calls: setbacks.failures, unreadable, ..Turn::default() };
                    return Ok(Decision { turn, actions: Vec::new(), uncharged: setbacks.lost });
                }
                Err(error) if error.kind == ErrorKind::Fatal => return Err(AgentError::Fatal(error.into())),
                Err(error) => return Err(AgentError::Provider(error.message)),
            }
        };
        let Parsed { thought, actions } = self.dialect.parse(view, &reply);
        let too_many = || format!("it has over {} actions. Give a few at a time.", limit::ACTIONS);
        let actions = actions.and_then(|all| if all.len() > limit::ACTIONS { Err(too_many()) } else { Ok(all) });
        // There is no person here to consent, and to go on would be to consent for one.
        let stopped = reply.stop.as_ref().map(|stop| vec![Action::GiveUp { text: stop.to_string(), confidence: None }]);
        let actions = stopped.map_or(actions, Ok);
        let turn = Turn {
            request: Some(request),
            reply: Some(reply),
            failed_calls: setbacks.failures,
            squeeze,
            thought,
            unreadable: actions.as_ref().err().cloned(),
            replays: None,
        };
        Ok(Decision { turn, actions: actions.unwrap_or_default(), uncharged: setbacks.lost })
    }

    fn recall(&self) -> usize {
        self.dialect.recall()
    }
}
