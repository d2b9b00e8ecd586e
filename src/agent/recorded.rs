//! Repeats the actions of an earlier episode, on the same controls even if they have moved.

use std::time::Duration;

use anyhow::Result;

use crate::domain::action::{Action, Direction, Point, Target};
use crate::domain::chat::Usage;
use crate::domain::observation::{Control, Element, Observation, TextLine};
use crate::env::{Decision, Env};
use crate::store::trace::{ActionRecord, Outcome, Step, Turn};

/// Few things on a page wait longer than this before they happen.
const MAX_PAUSE: Duration = Duration::from_secs(60);
const MAX_SCROLLS: usize = 20;

pub struct Recorded<'a> {
    pub steps: &'a [Step],
    /// Whether to pause before each action for as long as the original agent did.
    pub is_paced: bool,
}

impl Recorded<'_> {
    /// Repeats the steps. It returns when they run out, so that another driver can go on, or when the episode ends.
    pub async fn drive(&self, env: &mut Env) -> Result<()> {
        for step in self.steps {
            let Some(actions) = find_targets(env, step).await? else { return Ok(()) };
            if self.is_paced {
                tokio::time::sleep(step.pause().min(MAX_PAUSE)).await;
            }
            if let Some(time) = step.page_time() {
                env.archive().set_clock(time);
            }
            env.step(Decision { turn: repeated_turn(step), actions, ..Decision::default() }).await?;
        }
        Ok(())
    }
}

/// No model is called for a repeated step, so its reply uses no tokens.
fn repeated_turn(step: &Step) -> Turn {
    let mut turn = Turn { replays: Some(step.index), failed_calls: Vec::new(), ..step.turn.clone() };
    if let Some(reply) = &mut turn.reply {
        reply.usage = Some(Usage::default());
    }
    turn
}

/// The step's actions, aimed at the current page. It returns `None` if the episode ends first.
///
/// To find a control that is out of sight, it scrolls down to the end of the page and then up to the top. It never
/// clicks another control in the hope that it is the same one.
async fn find_targets(env: &mut Env, step: &Step) -> Result<Option<Vec<Action>>> {
    let is_live = !env.archive().is_offline();
    let mut scrolls = Vec::new();
    while let Some(now) = env.observation() {
        let missing = match step.actions.iter().map(|record| aim(record, &step.observation, now, is_live)).collect() {
            Ok(actions) => return Ok(Some(actions)),
            Err(missing) => missing,
        };
        match next_scroll(now, &scrolls) {
            Some(direction) => {
                scrolls.push(direction);
                let scroll = Action::Scroll { target: None, direction, pixels: None };
                env.step(Decision { actions: vec![scroll], ..Decision::default() }).await?;
            }
            None => env.end(Outcome::GaveUp { reason: format!("the {missing} is gone") }),
        }
    }
    Ok(None)
}

fn next_scroll(now: &Observation, earlier: &[Direction]) -> Option<Direction> {
    let scroll = now.scroll.filter(|_| earlier.len() < MAX_SCROLLS)?;
    if scroll.below > 0 && !earlier.contains(&Direction::Up) {
        Some(Direction::Down)
    } else {
        (scroll.above > 0).then_some(Direction::Up)
    }
}

/// The same action on the same control. The control's number may have changed, and on the live web its place too.
/// The error is a control that is not in sight.
fn aim<'a>(
    record: &ActionRecord,
    then: &'a Observation,
    now: &Observation,
    is_live: bool,
) -> Result<Action, &'a Element> {
    let mut action = record.action.clone();
    let Some(target) = action.target_mut() else { return Ok(action) };
    let may_have_changed = is_live || matches!(target, Target::Ref { .. });
    let Some(old) = control_at(*target, record, then).filter(|_| may_have_changed) else { return Ok(action) };
    let Some((index, new)) = counterpart(old, then, now) else {
        *target = Target::Point(record.result.point.unwrap_or(old.point));
        return if is_live { Err(&old.element) } else { Ok(action) };
    };
    let moved = |at: Point| Point { x: at.x + new.rect.x - old.rect.x, y: at.y + new.rect.y - old.rect.y };
    *target = match *target {
        Target::Point(point) if new.rect.contains(moved(point)) => Target::Point(moved(point)),
        _ => Target::Ref { number: index + 1 },
    };
    if let Action::Drag { to, .. } = &mut action {
        *to = moved(*to);
    }
    Ok(action)
}

fn control_at<'a>(target: Target, record: &ActionRecord, seen: &'a Observation) -> Option<&'a Control> {
    match target {
        Target::Ref { number } => seen.controls.get(number.checked_sub(1)?),
        Target::Point(point) => {
            let hit = record.result.hit.as_ref()?;
            seen.controls
                .iter()
                .find(|control| control.rect.contains(point) && control.element.has_same_role_and_label(hit))
        }
    }
}

/// The control that `old` has become, with its index. If several look alike, as the buttons in a list's rows do, the
/// text around them must match too.
fn counterpart<'a>(old: &Control, then: &Observation, now: &'a Observation) -> Option<(usize, &'a Control)> {
    let mut earlier = controls_like(old, then);
    let mut later = controls_like(old, now);
    if earlier.len() > 1 || later.len() > 1 {
        let wanted = nearby_text(old, then);
        earlier.retain(|(_, control)| nearby_text(control, then) == wanted);
        later.retain(|(_, control)| nearby_text(control, now) == wanted);
    }
    let rank = earlier.iter().position(|(_, control)| std::ptr::eq(*control, old))?;
    later.get(rank).copied().filter(|_| earlier.len() == later.len())
}

fn controls_like<'a>(wanted: &Control, seen: &'a Observation) -> Vec<(usize, &'a Control)> {
    seen.controls
        .iter()
        .enumerate()
        .filter(|(_, control)| control.element.has_same_role_and_label(&wanted.element))
        .collect()
}

/// The texts in the control's row. If it stands alone in its row, the nearest text above it.
fn nearby_text<'a>(control: &Control, seen: &'a Observation) -> Vec<&'a str> {
    let Point { x, y } = control.point;
    let others = || seen.scene.lines.iter().filter(|line| line.text != control.element.label);
    let mut lines: Vec<&TextLine> = others().filter(|line| line.rect.contains(Point { x: line.rect.x, y })).collect();
    if lines.is_empty() {
        let above = others().filter(|line| line.rect.y < y && line.rect.contains(Point { x, y: line.rect.y }));
        lines.extend(above.max_by_key(|line| line.rect.y as i64));
    }
    lines.iter().map(|line| line.text.as_str()).collect()
}
