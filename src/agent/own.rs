//! An agent that a user of the library wrote. It sees plain data, and replies as a model would in the `json` dialect.

use std::error::Error;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Agent, AgentError, Decision};
use crate::dialect::{self, Parsed, View};
use crate::trace::Turn;

/// Chooses the actions of one episode. Give it to [`run_with`](crate::run_with).
pub trait OwnAgent: Send + 'static {
    /// One action of the `json` dialect, such as `{"action": "click", "x": 10, "y": 20}`.
    ///
    /// An action that cannot be read costs its step. An error loses the episode, as a model's server does by failing.
    fn decide(&mut self, sight: Sight) -> impl Future<Output = Result<Value, Box<dyn Error + Send + Sync>>> + Send;
}

/// All that an agent is shown before a step. It never holds the task's answer or its check.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Sight {
    /// The task or the question.
    pub instruction: String,
    /// Counted from 0.
    pub step: usize,
    /// A JPEG of the current tab. Points are its pixels.
    pub screenshot: Vec<u8>,
    /// A trace's `observation`, without the fields that no agent is sent. A `ref` counts its `controls` from 1.
    pub observation: Value,
    /// The step before: its `actions` as a trace has them, each with its `result`, and `unreadable`. Null at first.
    pub last: Value,
    /// Absent where there is no search.
    pub searches_left: Option<usize>,
}

/// Makes one for each episode.
pub type Factory = Arc<dyn Fn() -> Box<dyn Agent> + Send + Sync>;

pub fn factory<A: OwnAgent>(new: impl Fn() -> A + Send + Sync + 'static) -> Factory {
    Arc::new(move || Box::new(Own(new())))
}

struct Own<A>(A);

#[async_trait]
impl<A: OwnAgent> Agent for Own<A> {
    async fn decide(&mut self, view: View<'_>) -> Result<Decision, AgentError> {
        let reply = self.0.decide(Sight::of(view)).await;
        let reply = reply.map_err(|error| AgentError::Provider(format!("the agent failed: {error}")))?;
        let Parsed { thought, actions } = dialect::read_json(&reply.to_string(), view.searches_left.is_some());
        let turn = Turn { thought, unreadable: actions.as_ref().err().cloned(), ..Turn::default() };
        Ok(Decision { turn, actions: actions.unwrap_or_default(), ..Decision::default() })
    }
}

impl Sight {
    fn of(View { brief, steps, observation, searches_left, .. }: View) -> Self {
        let mut last =
            json!(steps.last().map(|step| json!({"actions": step.actions, "unreadable": step.turn.unreadable})));
        // What was withheld as a leak may hold the answer.
        let deeds = last.get_mut("actions").and_then(Value::as_array_mut).into_iter().flatten();
        for searched in deeds.filter_map(|deed| deed["result"].get_mut("search")) {
            *searched = json!({"results": searched["results"]});
        }
        let mut seen = json!(observation);
        crate::model::merge(&mut seen, &json!({"text": null, "scene": null}));
        Self {
            instruction: brief.instruction.clone(),
            step: steps.len(),
            screenshot: observation.screenshot.as_ref().map(|image| image.data.to_vec()).unwrap_or_default(),
            observation: seen,
            last,
            searches_left,
        }
    }
}
