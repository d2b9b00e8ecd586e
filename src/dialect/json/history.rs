//! Tells the model its earlier steps: the latest whole, and of the older ones its notes, which the prompt promises to keep.

use anyhow::Result;
use serde_json::{Value, json};

use super::reply;
use crate::dialect::{Lens, MOST_NOTICES, View};
use crate::observation::{Element, Observation};
use crate::prompt::Prompts;
use crate::text::{clip, one_line};
use crate::trace::{Deed, Step};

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
/// request that the server found too long: each `squeeze` halves the room, and the number of older notes.
pub fn render(prompts: &Prompts, lens: &Lens, view: View, room: usize, squeeze: u32) -> Result<History> {
    let mut entries = Vec::new();
    let mut used = 0;
    let mut after = view.observation;
    for (age, step) in view.steps.iter().rev().enumerate() {
        let entry = prompts.render(TEMPLATE, values(step, after, lens, age < RECENT))?;
        used += entry.chars().count();
        if used > room >> squeeze && age > 0 {
            break;
        }
        entries.push(entry);
        after = &step.observation;
    }
    let mut older =
        Vec::from_iter(view.steps.iter().rev().skip(entries.len()).filter(|step| step.turn.thought.is_some()));
    older.dedup_by_key(|step| &step.turn.thought);
    for step in &older[..older.len() >> squeeze] {
        let values = json!({
            "number": step.index + 1, "thought": notes(step), "reply": null, "unreadable": null, "deeds": [], "same_screen": false,
        });
        entries.push(prompts.render(TEMPLATE, values)?);
    }
    entries.reverse();
    Ok(History { omitted: view.steps.len() - entries.len(), entries })
}

fn notes(step: &Step) -> Option<String> {
    step.turn.thought.as_deref().map(|notes| clip(&one_line(notes), NOTES_CHARS))
}

fn values(step: &Step, after: &Observation, lens: &Lens, recent: bool) -> Value {
    let picture = |seen: &Observation| seen.screenshot.as_ref().map(|image| image.sha256.clone());
    let should_show = step.actions.iter().any(|deed| deed.result.error.is_none() && deed.result.read.is_none());
    json!({
        "number": step.index + 1,
        "thought": notes(step),
        "reply": step.turn.reply.as_ref().map(|reply| clip(&one_line(&reply.text), if recent { 400 } else { 100 })),
        "unreadable": step.turn.unreadable,
        "deeds": step.actions.iter().map(|deed| deed_values(deed, lens, recent)).collect::<Vec<_>>(),
        "same_screen": should_show && picture(after).is_some() && picture(after) == picture(&step.observation),
    })
}

fn deed_values(Deed { action, result }: &Deed, lens: &Lens, recent: bool) -> Value {
    let room = if recent { 1000 } else { 160 };
    let notices = result.notices.iter().take(MOST_NOTICES).map(|notice| clip(&notice.to_string(), room));
    json!({
        "action": clip(&reply::write(&action.clone().moved(|point| lens.to_model(point))), room),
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
