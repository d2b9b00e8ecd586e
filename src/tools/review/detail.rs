//! One episode, as its page gets it. Each field is chosen here, so that nothing withheld comes along by accident.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::domain::observation::{Notice, Observation};
use crate::eval::judge::{Case, sightings};
use crate::store::trace::{ActionRecord, EpisodeId, Outcome, Run, Step};
use crate::text::readable_address;

/// `knows` is whether the viewer may see its verdicts and its model.
pub fn episode(run: &Run, episode_id: &EpisodeId, knows: bool) -> Result<Value> {
    let episode = run.episode(episode_id)?.context("the episode is being run again")?;
    let (case, task) = (Case::open(run, &episode)?, &episode.task);
    // A provider's error may name the model.
    let detail = episode.outcome.detail().filter(|_| knows || !matches!(episode.outcome, Outcome::Error { .. }));
    let known = || -> Result<Value> {
        Ok(json!({"model": run.manifest.settings.agent.model, "verdicts": case.verdicts()?, "replay": episode.replay}))
    };
    Ok(json!({
        "attempt": episode.attempt,
        "instruction": task.brief.instruction,
        "types": task.types,
        "date": case.date(),
        "gold": task.gold_answer(),
        "item": task.gold().zip(task.brief.exhibit.as_ref()).map(|(gold, exhibit)| json!({"boxes": gold.boxes(), "before": exhibit.before})),
        "sightings": sightings(&case),
        "detail": detail,
        "answer": episode.answer,
        "confidence": episode.confidence,
        "totals": episode.totals,
        "search_budget": run.manifest.settings.search.search_budget,
        "steps": Vec::from_iter(case.steps.iter().map(step)),
        "last": episode.last.as_ref().map(screen),
        "known": knows.then(known).transpose()?,
    }))
}

fn screen(Observation { url, title, screenshot, tabs, trouble, notices, .. }: &Observation) -> Value {
    json!({
        "url": readable_address(url, 500),
        "title": title,
        "size": screenshot.as_ref().map(|image| [image.width, image.height]),
        "tabs": tabs.len(),
        "trouble": trouble.as_ref().map(|trouble| &trouble.evidence),
        "notices": Vec::from_iter(notices.iter().map(notice)),
    })
}

fn step(Step { observation, searches_left, turn, actions, timings, .. }: &Step) -> Value {
    json!({
        "screen": screen(observation),
        "thought": turn.thought,
        "unreadable": turn.unreadable,
        "deeds": Vec::from_iter(actions.iter().map(deed)),
        "searches_left": searches_left,
        "timings": timings,
        "usage": turn.reply.as_ref().and_then(|reply| reply.usage),
    })
}

fn deed(ActionRecord { action, result }: &ActionRecord) -> Value {
    json!({
        "action": action,
        "point": result.point,
        "hit": result.hit,
        "error": result.error,
        "notices": Vec::from_iter(result.notices.iter().map(notice)),
        "read": result.read,
        "results": result.search.as_ref().map(|searched| &searched.results),
    })
}

/// With the sentence that the agent was told.
fn notice(notice: &Notice) -> Value {
    let mut fields = json!(notice);
    fields["told"] = json!(notice.to_string());
    if let Some(url) = fields["url"].as_str() {
        fields["url"] = json!(readable_address(url, 300));
    }
    fields
}

/// The exact request and reply. The provider's own record of the reply names the model.
pub fn exchange(Step { turn, .. }: Step, knows: bool) -> Value {
    let reply =
        turn.reply.map(|reply| json!({"text": reply.text, "calls": reply.calls, "raw": knows.then_some(reply.raw)}));
    json!({"request": turn.request, "reply": reply})
}
