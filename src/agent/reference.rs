//! Plays a task's own solution. It sees what a model sees, and finds each control by its label.

use std::collections::VecDeque;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Agent, AgentError, Decision};
use crate::action::{Action, Direction};
use crate::dialect::View;
use crate::observation::Control;
use crate::task::Task;
use crate::text::fold;
use crate::trace::Turn;

pub struct Reference {
    moves: VecDeque<Move>,
    /// The way it is scrolling in search of the next move's control.
    looking: Direction,
}

/// An action whose target is a label.
#[derive(Deserialize)]
struct Move {
    on: Option<Wanted>,
    /// For a drag: how far, from the control.
    by: Option<(f64, f64)>,
    /// Text that the step before must have read, which ties the solution to the site.
    quote: Option<String>,
    /// What an agent that made this move would have said.
    thought: Option<String>,
    #[serde(flatten)]
    action: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "\"on\" is a label, or an object with label, role and nth")]
enum Wanted {
    Label(String),
    Described {
        label: String,
        role: Option<String>,
        #[serde(default)]
        nth: usize,
    },
}

impl Reference {
    pub fn new(task: &Task) -> Result<Self> {
        let solution = &task.rubric.solution;
        ensure!(!solution.is_empty(), "the task {} has no solution, so --model reference cannot play it", task.id);
        let read = |(index, fields): (usize, &Map<String, Value>)| {
            let next = serde_json::from_value::<Move>(json!(fields)).map_err(anyhow::Error::from);
            let valid = next.and_then(|next| next.aimed_at(Some((0, Default::default()))).map(|_| next));
            valid.with_context(|| format!("move {} in the solution of {} is not valid", index + 1, task.id))
        };
        Ok(Self { moves: solution.iter().enumerate().map(read).collect::<Result<_>>()?, looking: Direction::Down })
    }

    fn next(&mut self, view: View) -> Result<Action> {
        let last = view.steps.last().and_then(|step| step.actions.last()).map(|deed| &deed.result);
        if let Some(error) = last.and_then(|result| result.error.as_ref()) {
            bail!("a move failed: {error}");
        }
        let next = self.moves.front_mut().context("the solution ends without an answer")?;
        if let Some(quote) = next.quote.take() {
            let read = last.and_then(|result| result.read.as_ref());
            ensure!(
                read.is_some_and(|read| fold(&read.text).contains(&fold(&quote))),
                "the page does not say {quote:?}"
            );
        }
        let found = next.on.as_ref().and_then(|wanted| wanted.find(&view.observation.controls));
        if let (Some(wanted), None) = (&next.on, found) {
            let room = view.observation.scroll.map_or((0, 0), |scroll| (scroll.above, scroll.below));
            if room.1 == 0 {
                self.looking = Direction::Up;
            }
            ensure!(self.looking == Direction::Down || room.0 > 0, "no control is labelled {:?}", wanted.parts().0);
            return Ok(Action::Scroll { target: None, direction: self.looking, pixels: None });
        }
        let action = next.aimed_at(found.map(|(index, control)| (index + 1, control.point)))?;
        self.moves.pop_front();
        self.looking = Direction::Down;
        Ok(action)
    }
}

#[async_trait]
impl Agent for Reference {
    async fn decide(&mut self, view: View<'_>) -> Result<Decision, AgentError> {
        let (left, thought) = (self.moves.len(), self.moves.front().and_then(|next| next.thought.clone()));
        let action =
            self.next(view).unwrap_or_else(|error| Action::GiveUp { text: format!("{error:#}"), confidence: None });
        let turn = Turn { thought: thought.filter(|_| self.moves.len() < left), ..Turn::default() };
        Ok(Decision { turn, actions: vec![action], ..Decision::default() })
    }
}

impl Move {
    fn aimed_at(&self, control: Option<(usize, crate::action::Point)>) -> Result<Action> {
        let mut fields = self.action.clone();
        if let Some((number, point)) = control.filter(|_| self.on.is_some()) {
            fields.insert("target".to_owned(), json!({"ref": number}));
            fields.extend(self.by.map(|(x, y)| ("to".to_owned(), json!({"x": point.x + x, "y": point.y + y}))));
        }
        Ok(serde_json::from_value(Value::Object(fields))?)
    }
}

impl Wanted {
    fn parts(&self) -> (&str, Option<&str>, usize) {
        match self {
            Self::Label(label) => (label, None, 0),
            Self::Described { label, role, nth } => (label, role.as_deref(), *nth),
        }
    }

    /// A whole label wins over one that only contains the text.
    fn find<'a>(&self, controls: &'a [Control]) -> Option<(usize, &'a Control)> {
        let (label, role, nth) = self.parts();
        let label = fold(label);
        let matching = |fits: &dyn Fn(String) -> bool| {
            let of_role = controls.iter().enumerate().filter(|(_, c)| role.is_none_or(|role| c.element.role == role));
            of_role.filter(|(_, control)| fits(fold(&control.element.label))).nth(nth)
        };
        matching(&|own| own == label).or_else(|| matching(&|own| own.contains(&label)))
    }
}
