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
        Ok(Decision { actions: vec![Action::Scroll { target: None, direction }], ..Decision::default() })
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
        let until_action = step.pause().saturating_add(Duration::from_millis(step.timings.observe_ms));
        self.tape.set_clock(step.started.checked_add(until_action).unwrap_or(step.started));
        let mut turn = Turn { replays: Some(step.index), failed_calls: Vec::new(), ..step.turn };
        turn.reply.iter_mut().for_each(|reply| reply.usage = Some(Usage::default()));
        Ok(Decision { turn, actions, ..Decision::default() })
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
    let Some((index, new)) = counterpart(old, &then.controls, &now.controls) else {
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

/// Of several that are alike, the one at the same rank if there are as many as there were, and otherwise the nearest.
fn counterpart<'a>(old: &Control, then: &[Control], now: &'a [Control]) -> Option<(usize, &'a Control)> {
    let is_like = |control: &Control| control.element.is_like(&old.element);
    let (earlier, mut later) =
        (then.iter().filter(|each| is_like(each)), now.iter().enumerate().filter(|(_, each)| is_like(each)));
    if earlier.clone().count() == later.clone().count() {
        return later.nth(earlier.take_while(|control| !std::ptr::eq(*control, old)).count());
    }
    later.min_by_key(|(_, control)| (control.point.x - old.point.x).hypot(control.point.y - old.point.y) as u64)
}
