//! Writes the history that the model sees: the latest steps in full, and of the older steps only the model's notes,
//! which the prompt promises to keep.

use anyhow::Result;
use serde_json::{Value, json};

use super::reply;
use crate::agent::dialect::{CoordinateMapper, MAX_NOTICES};
use crate::domain::observation::Element;
use crate::env::{PastAction, PastStep, Screen, View};
use crate::model::prompt::Prompts;
use crate::text::{one_line, truncate};

const TEMPLATE: &str = "json-history.md";
/// This many of the latest steps get more room for their texts.
const RECENT_STEPS: usize = 5;

/// This many characters of one step's notes are kept. The prompt tells the model so.
pub const MAX_NOTES_CHARS: usize = 1200;

pub struct History {
    /// One text for each step, with the oldest first.
    pub entries: Vec<String>,
    /// How many steps have no entry.
    pub omitted: usize,
}

/// Steps are shown in full while they fit in `max_chars`, and the last step always is. Notes are dropped only after
/// the server has found a request too long: each truncation level halves the room and the number of older notes.
pub fn render(
    prompts: &Prompts,
    mapper: &CoordinateMapper,
    view: View,
    max_chars: usize,
    truncation_level: u32,
) -> Result<History> {
    let mut entries = Vec::new();
    let mut used_chars = 0;
    let mut screen_after = view.screen;
    for (age, step) in view.steps.iter().rev().enumerate() {
        let entry = prompts.render(TEMPLATE, step_variables(step, screen_after, mapper, age < RECENT_STEPS))?;
        used_chars += entry.chars().count();
        if used_chars > max_chars >> truncation_level && age > 0 {
            break;
        }
        entries.push(entry);
        screen_after = &step.screen;
    }
    let older_steps = view.steps.iter().rev().skip(entries.len());
    let mut with_notes: Vec<_> = older_steps.filter(|step| step.turn.thought.is_some()).collect();
    with_notes.dedup_by_key(|step| &step.turn.thought);
    for step in &with_notes[..with_notes.len() >> truncation_level] {
        entries.push(prompts.render(TEMPLATE, notes_only_variables(step))?);
    }
    entries.reverse();
    Ok(History { omitted: view.steps.len() - entries.len(), entries })
}

fn notes(step: &PastStep) -> Option<String> {
    step.turn.thought.as_deref().map(|notes| truncate(&one_line(notes), MAX_NOTES_CHARS))
}

fn notes_only_variables(step: &PastStep) -> Value {
    json!({
        "number": step.index + 1,
        "thought": notes(step),
        "reply": null,
        "unreadable": null,
        "deeds": [],
        "same_screen": false,
    })
}

fn step_variables(step: &PastStep, screen_after: &Screen, mapper: &CoordinateMapper, is_recent: bool) -> Value {
    let hash = |screen: &Screen| screen.screenshot.as_ref().map(|image| image.sha256.clone());
    let is_same_screen = hash(screen_after).is_some() && hash(screen_after) == hash(&step.screen);
    // An action that failed, or that only read the page, is not expected to change the screen.
    let expects_change = step.actions.iter().any(|past| past.result.error.is_none() && past.result.read.is_none());
    let max_reply_chars = if is_recent { 400 } else { 100 };
    let actions: Vec<_> = step.actions.iter().map(|past| action_variables(past, mapper, is_recent)).collect();
    json!({
        "number": step.index + 1,
        "thought": notes(step),
        "reply": step.turn.reply.as_ref().map(|reply| truncate(&one_line(&reply.text), max_reply_chars)),
        "unreadable": step.turn.unreadable,
        "deeds": actions,
        "same_screen": expects_change && is_same_screen,
    })
}

fn action_variables(PastAction { action, result }: &PastAction, mapper: &CoordinateMapper, is_recent: bool) -> Value {
    let max_chars = if is_recent { 1000 } else { 160 };
    let in_model_units = action.clone().map_points(|point| mapper.to_model(point));
    let notices = result.notices.iter().take(MAX_NOTICES).map(|notice| truncate(&notice.to_string(), max_chars));
    json!({
        "action": truncate(&reply::write(&in_model_units), max_chars),
        "hit": result.hit.as_ref().map(describe_hit),
        "error": result.error.as_deref().map(|error| truncate(error, max_chars)),
        "read": result.read.as_ref().map(|read| json!({"page": read.page, "pages": read.pages})),
        "found": result.search.as_ref().filter(|_| result.error.is_none()).map(|search| search.results.len()),
        "notices": notices.collect::<Vec<_>>(),
    })
}

fn describe_hit(hit: &Element) -> String {
    if hit.states.iter().any(|state| state == "disabled") {
        format!("{hit}, which is disabled")
    } else {
        hit.to_string()
    }
}
