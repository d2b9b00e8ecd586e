//! Drivers: short loops that choose the actions in an [`Env`]. They apply no limit, and write no trace.

pub mod dialect;
mod model;
mod own;
mod recorded;
mod reference;

use anyhow::Result;
use async_trait::async_trait;

pub use model::ModelAgent;
pub use own::{AgentFactory, OwnAgent, Sight, factory};
pub use recorded::Recorded;
pub use reference::Reference;

use crate::env::{Decision, Env, View};
use crate::store::trace::{ErrorSource, Outcome};

/// Has the agent act until the episode is over.
pub async fn drive(env: &mut Env, agent: &mut dyn Agent) -> Result<()> {
    while let Some(view) = env.view() {
        match agent.decide(view).await {
            Ok(decision) => _ = env.step(decision).await?,
            Err(AgentError::Ended(outcome)) => env.end(*outcome),
            Err(AgentError::Fatal(error)) => return Err(error),
        }
    }
    Ok(())
}

/// Chooses actions from a view alone. Each episode gets a new agent.
#[async_trait]
pub trait Agent: Send {
    async fn decide(&mut self, view: View<'_>) -> Result<Decision, AgentError>;

    /// How many screenshots of earlier steps it needs in its view.
    fn screenshots_needed(&self) -> usize {
        0
    }
}

/// Why an agent could not decide.
#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    /// This episode is over.
    #[error("{}", .0.detail().unwrap_or_default())]
    Ended(Box<Outcome>),
    /// Every episode would be lost, so the run stops.
    #[error(transparent)]
    Fatal(anyhow::Error),
}

impl AgentError {
    fn lost_to_provider(message: String) -> Self {
        Self::Ended(Box::new(Outcome::error(ErrorSource::Provider, message)))
    }
}
