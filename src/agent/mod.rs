//! What chooses the next action. The loop knows only this trait.

mod model;
mod own;
mod recorded;
mod reference;

use std::time::Duration;

use async_trait::async_trait;

pub use model::ModelAgent;
pub use own::{Factory, OwnAgent, Sight, factory};
pub use recorded::Recorded;
pub use reference::Reference;

use crate::action::Action;
use crate::dialect::View;
use crate::trace::{Outcome, Turn};

/// One agent serves one episode.
#[async_trait]
pub trait Agent: Send {
    async fn decide(&mut self, view: View<'_>) -> Result<Decision, AgentError>;

    /// How many of the latest steps must keep their screenshots in memory.
    fn recall(&self) -> usize {
        0
    }
}

#[derive(Debug, Default)]
pub struct Decision {
    pub turn: Turn,
    /// Empty when the reply was unreadable.
    pub actions: Vec<Action>,
    /// Time lost to the provider's failures, which is not the agent's.
    pub uncharged: Duration,
}

#[derive(Debug)]
pub enum AgentError {
    /// It has no more to do, and the episode ends so.
    Over(Outcome),
    /// This episode is lost.
    Provider(String),
    /// Every episode would be, so the run stops.
    Fatal(anyhow::Error),
}
