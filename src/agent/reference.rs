//! Plays a task's own solution. It sees what a model sees, and finds each control by its label.

use std::collections::VecDeque;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Agent, AgentError};
use crate::domain::action::{Action, Direction, Point};
use crate::domain::observation::{Control, ScrollPosition};
use crate::domain::task::Task;
use crate::env::{Decision, View};
use crate::store::trace::Turn;
use crate::text::fold;

pub struct Reference {
    moves: VecDeque<Move>,
    /// The direction in which it scrolls to find the next move's control.
    scrolling: Direction,
}

/// An action whose target is a label.
#[derive(Deserialize)]
struct Move {
    on: Option<ControlQuery>,
    /// How far a drag goes from the control.
    by: Option<(f64, f64)>,
    /// Text that the previous step must have read. It ties the solution to the site.
    quote: Option<String>,
    /// What an agent that made this move would have said.
    thought: Option<String>,
    #[serde(flatten)]
    action: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "\"on\" is a label, or an object with label, role and nth")]
enum ControlQuery {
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
        let mut moves = VecDeque::new();
        for (index, fields) in solution.iter().enumerate() {
            let invalid = || format!("move {} in the solution of {} is not valid", index + 1, task.id);
            moves.push_back(Move::read(fields).with_context(invalid)?);
        }
        Ok(Self { moves, scrolling: Direction::Down })
    }

    fn next_action(&mut self, view: View) -> Result<Action> {
        let last = view.steps.last().and_then(|step| step.actions.last()).map(|record| &record.result);
        if let Some(error) = last.and_then(|result| result.error.as_ref()) {
            bail!("a move failed: {error}");
        }
        let next = self.moves.front_mut().context("the solution ends without an answer")?;
        if let Some(quote) = next.quote.take() {
            let read = last.and_then(|result| result.read.as_ref());
            let has_quote = read.is_some_and(|read| fold(&read.text).contains(&fold(&quote)));
            ensure!(has_quote, "the page does not say {quote:?}");
        }
        let found = next.on.as_ref().and_then(|query| query.find(&view.screen.controls));
        if let (Some(query), None) = (&next.on, found) {
            let ScrollPosition { above, below } = view.screen.scroll.unwrap_or(ScrollPosition { above: 0, below: 0 });
            if below == 0 {
                self.scrolling = Direction::Up;
            }
            ensure!(self.scrolling == Direction::Down || above > 0, "no control is labelled {:?}", query.label());
            return Ok(Action::Scroll { target: None, direction: self.scrolling, pixels: None });
        }
        let action = next.action_on(found.map(|(index, control)| (index + 1, control.point)))?;
        self.moves.pop_front();
        self.scrolling = Direction::Down;
        Ok(action)
    }
}

#[async_trait]
impl Agent for Reference {
    async fn decide(&mut self, view: View<'_>) -> Result<Decision, AgentError> {
        let moves_before = self.moves.len();
        let thought = self.moves.front().and_then(|next| next.thought.clone());
        let give_up = |error| Action::GiveUp { text: format!("{error:#}"), confidence: None };
        let action = self.next_action(view).unwrap_or_else(give_up);
        let has_moved = self.moves.len() < moves_before;
        let turn = Turn { thought: thought.filter(|_| has_moved), ..Turn::default() };
        Ok(Decision { turn, actions: vec![action], ..Decision::default() })
    }
}

impl Move {
    fn read(fields: &Map<String, Value>) -> Result<Self> {
        let parsed: Self = serde_json::from_value(json!(fields))?;
        // Any control will do to check the action's own fields.
        parsed.action_on(Some((0, Point::default())))?;
        Ok(parsed)
    }

    /// `control` is the number and the point of the control that `on` names.
    fn action_on(&self, control: Option<(usize, Point)>) -> Result<Action> {
        let mut fields = self.action.clone();
        if let Some((number, point)) = control.filter(|_| self.on.is_some()) {
            fields.insert("target".to_owned(), json!({"ref": number}));
            if let Some((x, y)) = self.by {
                fields.insert("to".to_owned(), json!({"x": point.x + x, "y": point.y + y}));
            }
        }
        Ok(serde_json::from_value(Value::Object(fields))?)
    }
}

impl ControlQuery {
    fn label(&self) -> &str {
        match self {
            Self::Label(label) | Self::Described { label, .. } => label,
        }
    }

    /// Returns the control and its index. A label that equals the text wins over one that only contains it.
    fn find<'a>(&self, controls: &'a [Control]) -> Option<(usize, &'a Control)> {
        let (role, nth) = match self {
            Self::Label(_) => (None, 0),
            Self::Described { role, nth, .. } => (role.as_deref(), *nth),
        };
        let has_role = |control: &Control| role.is_none_or(|role| control.element.role == role);
        let find_by = |fits: &dyn Fn(String) -> bool| {
            let is_match = |control: &Control| has_role(control) && control.element.names().map(fold).any(fits);
            controls.iter().enumerate().filter(|(_, control)| is_match(control)).nth(nth)
        };
        let wanted = fold(self.label());
        find_by(&|label| label == wanted).or_else(|| find_by(&|label| label.contains(&wanted)))
    }
}
