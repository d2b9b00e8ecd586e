//! Repeats an earlier episode's actions, and may then hand over to another agent.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::{Agent, AgentError, Decision};
use crate::action::{Action, Direction, Point, Target};
use crate::archive::Tape;
use crate::chat::Usage;
use crate::dialect::View;
use crate::observation::{Control, Element, Observation};
use crate::trace::{Deed, Outcome, Step, Turn};

/// Little on a page waits longer than this before it happens.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MOST_SCROLLS: usize = 20;

pub struct Recorded {
    steps: VecDeque<Step>,
    /// Who goes on when the steps run out, or else how the episode ends.
    then: Result<Box<dyn Agent>, Outcome>,
    tape: Arc<Tape>,
    /// It pauses before each action for as long as the first agent did.
    is_paced: bool,
    /// So far, in search of the next step's control.
    scrolls: Vec<Direction>,
}

impl Recorded {
    pub fn new(steps: Vec<Step>, then: Result<Box<dyn Agent>, Outcome>, tape: Arc<Tape>, is_paced: bool) -> Self {
        Self { steps: steps.into(), then, tape, is_paced, scrolls: Vec::new() }
    }

    /// Down to the page's end and then up to its top. Nothing is clicked in the hope that it is the same control.
    fn look_for(&mut self, gone: &Element, now: &Observation) -> Result<Decision, AgentError> {
        let (above, below) = now.scroll.map_or((0, 0), |scroll| (scroll.above, scroll.below));
        let direction =
            if below > 0 && !self.scrolls.contains(&Direction::Up) { Direction::Down } else { Direction::Up };
        if self.scrolls.len() >= MOST_SCROLLS || (direction == Direction::Up && above == 0) {
            return Err(AgentError::Over(Outcome::GaveUp { reason: format!("the {gone} is gone") }));
        }
        self.scrolls.push(direction);
        Ok(Decision { actions: vec![Action::Scroll { target: None, direction, pixels: None }], ..Decision::default() })
    }
}

#[async_trait]
impl Agent for Recorded {
    async fn decide(&mut self, view: View<'_>) -> Result<Decision, AgentError> {
        let Some(step) = self.steps.pop_front() else {
            let agent = self.then.as_mut().map_err(|outcome| AgentError::Over(outcome.clone()))?;
            self.tape.let_go();
            return agent.decide(view).await;
        };
        let aimed =
            step.actions.iter().map(|deed| aim(deed, &step.observation, view.observation, !self.tape.is_offline()));
        let actions = match aimed.collect() {
            Ok(actions) => actions,
            Err(gone) => {
                self.steps.push_front(step);
                return self.look_for(&gone, view.observation);
            }
        };
        self.scrolls.clear();
        if self.is_paced {
            tokio::time::sleep(step.pause().min(LONGEST_PAUSE)).await;
        }
        step.page_time().into_iter().for_each(|time| self.tape.set_clock(time));
        let mut turn = Turn { replays: Some(step.index), failed_calls: Vec::new(), ..step.turn };
        turn.reply.iter_mut().for_each(|reply| reply.usage = Some(Usage::default()));
        Ok(Decision { turn, actions, ..Decision::default() })
    }

    fn recall(&self) -> usize {
        self.then.as_ref().map_or(0, |agent| agent.recall())
    }
}

/// The same action on the same control, whose number may have changed, and on the live web its place too.
/// The error is a control that is not in sight.
fn aim(deed: &Deed, then: &Observation, now: &Observation, is_live: bool) -> Result<Action, Element> {
    let mut action = deed.action.clone();
    let Some(target) = action.target_mut() else { return Ok(action) };
    let Some(old) = control_at(*target, deed, then).filter(|_| is_live || matches!(target, Target::Ref { .. })) else {
        return Ok(action);
    };
    let Some((index, new)) = counterpart(old, then, now) else {
        *target = Target::Point(deed.result.point.unwrap_or(old.point));
        return if is_live { Err(old.element.clone()) } else { Ok(action) };
    };
    let moved = |at: Point| Point { x: at.x + new.rect.x - old.rect.x, y: at.y + new.rect.y - old.rect.y };
    *target = match *target {
        Target::Point(point) if new.rect.holds(moved(point)) => Target::Point(moved(point)),
        _ => Target::Ref { number: index + 1 },
    };
    if let Action::Drag { to, .. } = &mut action {
        *to = moved(*to);
    }
    Ok(action)
}

fn control_at<'a>(target: Target, deed: &Deed, seen: &'a Observation) -> Option<&'a Control> {
    match target {
        Target::Ref { number } => seen.controls.get(number.checked_sub(1)?),
        Target::Point(point) => {
            let hit = deed.result.hit.as_ref()?;
            seen.controls.iter().find(|control| control.rect.holds(point) && control.element.is_like(hit))
        }
    }
}

/// Where several are alike, as the buttons of a list's rows are, the text around them must agree too.
fn counterpart<'a>(old: &Control, then: &Observation, now: &'a Observation) -> Option<(usize, &'a Control)> {
    fn alike<'a>(old: &Control, seen: &'a Observation) -> Vec<(usize, &'a Control)> {
        seen.controls.iter().enumerate().filter(|(_, control)| control.element.is_like(&old.element)).collect()
    }
    let (mut earlier, mut later) = (alike(old, then), alike(old, now));
    if earlier.len() > 1 || later.len() > 1 {
        let wanted = surroundings(old, then);
        earlier.retain(|(_, control)| surroundings(control, then) == wanted);
        later.retain(|(_, control)| surroundings(control, now) == wanted);
    }
    let rank = earlier.iter().position(|(_, control)| std::ptr::eq(*control, old))?;
    later.get(rank).copied().filter(|_| earlier.len() == later.len())
}

/// The texts of its row, or if it stands alone there the nearest one above it.
fn surroundings<'a>(Control { element, point, .. }: &Control, seen: &'a Observation) -> Vec<&'a str> {
    let others = || seen.scene.lines.iter().filter(|line| line.text != element.label);
    let row = Vec::from_iter(others().filter(|line| line.rect.holds(Point { x: line.rect.x, y: point.y })));
    let above = others().filter(|line| line.rect.y < point.y && line.rect.holds(Point { x: point.x, y: line.rect.y }));
    let above = above.max_by_key(|line| line.rect.y as i64).filter(|_| row.is_empty());
    row.into_iter().chain(above).map(|line| line.text.as_str()).collect()
}
