//! Tells the model its earlier steps: the latest whole, and of the older ones its notes, which the prompt promises to keep.

use anyhow::Result;
use serde_json::{Value, json};

use super::reply;
use crate::agent::dialect::{CoordinateMapper, MOST_NOTICES};
use crate::domain::observation::Element;
use crate::env::{PastAction, PastStep, Screen, View};
use crate::model::prompt::Prompts;
use crate::text::{clip, one_line};

const TEMPLATE: &str = "json-history.md";
/// This many of the latest steps are told in full.
const RECENT: usize = 5;

/// Of one step's notes, this many characters are kept. The prompt says so.
pub const NOTES_CHARS: usize = 1200;

pub struct History {
    /// The oldest first.
    pub entries: Vec<String>,
    /// Steps of which nothing is told.
    pub omitted: usize,
}

/// Steps are told whole while they fit in `room` characters, and the last one always is. Notes are lost only to a
/// request that the server found too long: each `truncation_level` halves the room, and the number of older notes.
pub fn render(
    prompts: &Prompts,
    mapper: &CoordinateMapper,
    view: View,
    room: usize,
    truncation_level: u32,
) -> Result<History> {
    let mut entries = Vec::new();
    let mut used = 0;
    let mut after = view.screen;
    for (age, step) in view.steps.iter().rev().enumerate() {
        let entry = prompts.render(TEMPLATE, values(step, after, mapper, age < RECENT))?;
        used += entry.chars().count();
        if used > room >> truncation_level && age > 0 {
            break;
        }
        entries.push(entry);
        after = &step.screen;
    }
    let mut older =
        Vec::from_iter(view.steps.iter().rev().skip(entries.len()).filter(|step| step.turn.thought.is_some()));
    older.dedup_by_key(|step| &step.turn.thought);
    for step in &older[..older.len() >> truncation_level] {
        let values = json!({
            "number": step.index + 1, "thought": notes(step), "reply": null, "unreadable": null, "deeds": [], "same_screen": false,
        });
        entries.push(prompts.render(TEMPLATE, values)?);
    }
    entries.reverse();
    Ok(History { omitted: view.steps.len() - entries.len(), entries })
}

fn notes(step: &PastStep) -> Option<String> {
    step.turn.thought.as_deref().map(|notes| clip(&one_line(notes), NOTES_CHARS))
}

fn values(step: &PastStep, after: &Screen, mapper: &CoordinateMapper, recent: bool) -> Value {
    let picture = |seen: &Screen| seen.screenshot.as_ref().map(|image| image.sha256.clone());
    let should_show = step.actions.iter().any(|deed| deed.result.error.is_none() && deed.result.read.is_none());
    json!({
        "number": step.index + 1,
        "thought": notes(step),
        "reply": step.turn.reply.as_ref().map(|reply| clip(&one_line(&reply.text), if recent { 400 } else { 100 })),
        "unreadable": step.turn.unreadable,
        "deeds": step.actions.iter().map(|deed| deed_values(deed, mapper, recent)).collect::<Vec<_>>(),
        "same_screen": should_show && picture(after).is_some() && picture(after) == picture(&step.screen),
    })
}

fn deed_values(PastAction { action, result }: &PastAction, mapper: &CoordinateMapper, recent: bool) -> Value {
    let room = if recent { 1000 } else { 160 };
    let notices = result.notices.iter().take(MOST_NOTICES).map(|notice| clip(&notice.to_string(), room));
    json!({
        "action": clip(&reply::write(&action.clone().moved(|point| mapper.to_model(point))), room),
        "hit": result.hit.as_ref().map(described),
        "error": result.error.as_deref().map(|error| clip(error, room)),
        "read": result.read.as_ref().map(|read| json!({"page": read.page, "pages": read.pages})),
        "found": result.search.as_ref().filter(|_| result.error.is_none()).map(|searched| searched.results.len()),
        "notices": notices.collect::<Vec<_>>(),
    })
}

fn described(hit: &Element) -> String {
    if hit.states.iter().any(|state| state == "disabled") {
        format!("{hit}, which is disabled")
    } else {
        hit.to_string()
    }
}
