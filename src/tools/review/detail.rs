//! Builds the JSON for one episode's page. Each field is chosen here, so that nothing withheld is sent by accident.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::domain::observation::{Notice, Observation};
use crate::domain::verdict::Verdict;
use crate::eval::judge::{JudgeInput, texts_with_gold_answer};
use crate::eval::report::verdict_ruling;
use crate::store::trace::{ActionRecord, EpisodeId, Outcome, Run, Step};
use crate::text::readable_address;

/// Only an unblinded viewer gets the verdicts and the model's name.
pub fn episode(run: &Run, episode_id: &EpisodeId, is_unblinded: bool) -> Result<Value> {
    let episode = run.episode(episode_id)?.context("the episode is being run again")?;
    let case = JudgeInput::open(run, &episode)?;
    let task = &episode.task;
    // A provider's error message may name the model.
    let hides_detail = !is_unblinded && matches!(episode.outcome, Outcome::Error { .. });
    let item = task.gold().zip(task.brief.exhibit.as_ref());
    let known = if is_unblinded {
        json!({
            "model": run.manifest.settings.agent.model,
            "verdicts": Vec::from_iter(case.verdicts()?.iter().map(verdict)),
            "replay": episode.replay,
        })
    } else {
        Value::Null
    };
    Ok(json!({
        "attempt": episode.attempt,
        "instruction": task.brief.instruction,
        "types": task.types,
        "date": case.date(),
        "gold": task.gold_answer(),
        "item": item.map(|(gold, exhibit)| json!({"boxes": gold.boxes(), "before": exhibit.before})),
        "sightings": texts_with_gold_answer(&case),
        "detail": if hides_detail { None } else { episode.outcome.detail() },
        "answer": episode.answer,
        "confidence": episode.confidence,
        "totals": episode.totals,
        "search_budget": run.manifest.settings.search.search_budget,
        "steps": Vec::from_iter(case.steps.iter().map(step)),
        "last": episode.last.as_ref().map(screen),
        "known": known,
    }))
}

/// Adds the verdict's ruling, so that the page does not have to derive it.
fn verdict(verdict: &Verdict) -> Value {
    let mut fields = json!(verdict);
    fields["ruling"] = json!(verdict_ruling(verdict).to_string());
    fields
}

fn screen(observation: &Observation) -> Value {
    json!({
        "url": readable_address(&observation.url, 500),
        "title": observation.title,
        "size": observation.screenshot.as_ref().map(|image| [image.width, image.height]),
        "tabs": observation.tabs.len(),
        "trouble": observation.trouble.as_ref().map(|page_error| &page_error.evidence),
        "notices": Vec::from_iter(observation.notices.iter().map(notice)),
    })
}

fn step(Step { observation, searches_left, turn, actions, timings, .. }: &Step) -> Value {
    json!({
        "screen": screen(observation),
        "thought": turn.thought,
        "unreadable": turn.unreadable,
        "actions": Vec::from_iter(actions.iter().map(action_record)),
        "searches_left": searches_left,
        "timings": timings,
        "usage": turn.reply.as_ref().and_then(|reply| reply.usage),
    })
}

fn action_record(ActionRecord { action, result }: &ActionRecord) -> Value {
    json!({
        "action": action,
        "point": result.point,
        "hit": result.hit,
        "error": result.error,
        "notices": Vec::from_iter(result.notices.iter().map(notice)),
        "read": result.read,
        "results": result.search.as_ref().map(|search| &search.results),
    })
}

/// Adds the sentence that the agent was told.
fn notice(notice: &Notice) -> Value {
    let mut fields = json!(notice);
    fields["told"] = json!(notice.to_string());
    if let Some(url) = fields["url"].as_str() {
        fields["url"] = json!(readable_address(url, 300));
    }
    fields
}

/// Returns a step's exact request and reply. The raw reply names the model, so only an unblinded viewer gets it.
pub fn model_call(Step { turn, .. }: Step, is_unblinded: bool) -> Value {
    let reply = turn.reply.map(|reply| {
        let raw = is_unblinded.then_some(reply.raw);
        json!({"text": reply.text, "calls": reply.calls, "raw": raw})
    });
    json!({"request": turn.request, "reply": reply})
}
