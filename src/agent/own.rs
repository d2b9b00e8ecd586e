//! An agent that a user of the library wrote. It sees plain data, and replies as a model does in the `json` dialect.

use std::error::Error;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::dialect::{self, ParsedReply};
use super::{Agent, AgentError};
use crate::env::{Decision, View};
use crate::store::trace::Turn;

/// Chooses the actions of one episode. Give it to [`run_with`](crate::run_with) or to
/// [`Host::with_agent`](crate::Host::with_agent).
pub trait OwnAgent: Send + 'static {
    /// Returns one action of the `json` dialect, such as `{"action": "click", "x": 10, "y": 20}`.
    ///
    /// An action that cannot be read costs a step. An error loses the episode, as a failure of a model's server does.
    fn decide(&mut self, sight: Sight) -> impl Future<Output = Result<Value, Box<dyn Error + Send + Sync>>> + Send;
}

/// Everything that an agent is shown before a step. It never holds the task's answer or its check.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Sight {
    /// The task or the question.
    pub instruction: String,
    /// The number of this step, counted from 0.
    pub step: usize,
    /// A JPEG of the current tab. An action's `x` and `y` count its pixels.
    pub screenshot: Vec<u8>,
    /// A trace's `observation`, without the fields that no agent is shown. A `ref` counts its `controls` from 1.
    pub observation: Value,
    /// The previous step: its `actions`, each with its `result`, and `unreadable`. It is null at the first step.
    pub last: Value,
    /// `None` if the run has no search.
    pub searches_left: Option<usize>,
    /// A JPEG of the scanned page or the picture that the previous step's `read` gave, if it gave one.
    pub picture: Option<Vec<u8>>,
    /// The names of the task's files, which `upload` takes.
    pub files: Vec<String>,
}

impl View<'_> {
    /// The view as plain data.
    pub fn sight(self) -> Sight {
        let last = self.steps.last().map(|step| json!({"actions": step.actions, "unreadable": step.turn.unreadable}));
        let picture = self.steps.last().and_then(|step| step.actions.last()?.result.picture());
        Sight {
            instruction: self.brief.instruction.clone(),
            step: self.steps.len(),
            screenshot: self.screen.screenshot.as_ref().map(|image| image.data.to_vec()).unwrap_or_default(),
            observation: json!(self.screen),
            last: json!(last),
            searches_left: self.searches_left,
            picture: picture.map(|image| image.data.to_vec()),
            files: self.brief.file_names.clone(),
        }
    }
}

impl Decision {
    /// Reads an action of the `json` dialect, chosen from this view. One that cannot be read costs its step, and the
    /// next [`Sight::last`] says why.
    pub fn from_json(action: &Value, view: View) -> Self {
        let has_files = !view.brief.file_names.is_empty();
        let ParsedReply { thought, actions } =
            dialect::read_json(&action.to_string(), view.searches_left.is_some(), has_files);
        let turn = Turn { thought, unreadable: actions.as_ref().err().cloned(), ..Turn::default() };
        Self { turn, actions: actions.unwrap_or_default(), ..Self::default() }
    }
}

/// Makes an agent for each episode.
pub type AgentFactory = Arc<dyn Fn() -> Box<dyn Agent> + Send + Sync>;

pub fn factory<A: OwnAgent>(new: impl Fn() -> A + Send + Sync + 'static) -> AgentFactory {
    Arc::new(move || Box::new(Adapter(new())))
}

struct Adapter<A>(A);

#[async_trait]
impl<A: OwnAgent> Agent for Adapter<A> {
    async fn decide(&mut self, view: View<'_>) -> Result<Decision, AgentError> {
        match self.0.decide(view.sight()).await {
            Ok(action) => Ok(Decision::from_json(&action, view)),
            Err(error) => Err(AgentError::lost_to_provider(format!("the agent failed: {error}"))),
        }
    }
}
