//! Tells the model its earlier steps, within a fixed room however long the episode is.

use anyhow::Result;
use serde_json::{Value, json};

use super::reply;
use crate::dialect::{Lens, MOST_NOTICES, View};
use crate::observation::{Element, Observation};
use crate::prompt::Prompts;
use crate::text::{clip, one_line};
use crate::trace::{Deed, Step};

/// This many of the latest steps are told in full.
const RECENT: usize = 5;

/// The latest steps that fit in `room` characters, oldest first. The last one is always there.
pub fn render(prompts: &Prompts, lens: &Lens, view: View, room: usize) -> Result<Vec<String>> {
    let (mut entries, mut used, mut after) = (Vec::new(), 0, view.observation);
    for (age, step) in view.steps.iter().rev().enumerate() {
        let entry = prompts.render("json-history.md", values(step, after, lens, age < RECENT))?;
        used += entry.chars().count();
        if used > room && age > 0 {
            break;
        }
        entries.push(entry);
        after = &step.observation;
    }
    entries.reverse();
    Ok(entries)
}

fn values(step: &Step, after: &Observation, lens: &Lens, recent: bool) -> Value {
    let thought_room = if recent { 1200 } else { 300 };
    let picture = |seen: &Observation| seen.screenshot.as_ref().map(|image| image.sha256.clone());
    let should_show = step.actions.iter().any(|deed| deed.result.error.is_none() && deed.result.read.is_none());
    json!({
        "number": step.index + 1,
        "thought": step.turn.thought.as_deref().map(|thought| clip(&one_line(thought), thought_room)),
        "reply": step.turn.reply.as_ref().map(|reply| clip(&one_line(&reply.text), thought_room / 3)),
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
