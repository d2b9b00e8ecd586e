//! Writes each episode in Harbor's Agent Trajectory Interchange Format. What it has no field for goes under `extra`.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::bundle::WITHHELD;
use super::{put, put_json};
use crate::domain::observation::Observation;
use crate::domain::settings::REFERENCE;
use crate::store::trace::{ActionRecord, Episode, Run, Spoilers, Step};

pub fn write(run: &Run, out: &Path) -> Result<Vec<String>> {
    let mut written = 0;
    for episode_id in &run.manifest.planned {
        let Some(episode) = run.episode(episode_id)? else { continue };
        let (steps, folder) = (run.steps(episode_id)?, out.join(episode_id.name()));
        let screens = Vec::from_iter(steps.iter().map(|step| &step.observation).chain(&episode.last));
        for image in screens.iter().filter_map(|seen| seen.screenshot.as_ref()) {
            let bytes = run.picture(episode_id, &image.name)?;
            put(&folder.join(&image.name), bytes)?;
        }
        put_json(&folder.join("trajectory.json"), &trajectory(run, &episode, &steps, &screens)?)?;
        written += 1;
    }
    ensure!(written > 0, "the run has no finished episode");
    Ok(vec![format!("Episodes written: {written} of {}.", run.manifest.planned.len())])
}

fn trajectory(run: &Run, episode: &Episode, steps: &[Step], screens: &[&Observation]) -> Result<Value> {
    let (manifest, totals, episode_id) = (&run.manifest, &episode.totals, episode.id());
    let (model, is_ours) = (&manifest.settings.agent.model, manifest.imported.is_none());
    let agent = match model.as_str() {
        REFERENCE => json!({"name": "gilnun reference agent", "version": manifest.gilnun}),
        _ if is_ours => json!({"name": "gilnun", "version": manifest.gilnun, "model_name": model}),
        _ => json!({"name": model, "version": "unknown"}),
    };
    let task = json!({"step_id": 1, "source": "user", "message": content(&episode.task.brief.instruction, screens.first().copied())});
    let turns =
        steps.iter().enumerate().map(|(index, step)| turn(index + 2, step, screens.get(index + 1).copied(), is_ours));
    let mut metrics = json!({"total_steps": steps.len() + 1});
    if totals.unmetered == 0 && totals.usage.input_tokens > 0 {
        metrics["total_prompt_tokens"] = json!(totals.usage.input_tokens);
        metrics["total_completion_tokens"] = json!(totals.usage.output_tokens);
        metrics["total_cached_tokens"] = json!(totals.usage.cached_tokens);
        metrics["total_cost_usd"] = json!(totals.usage.cost);
    }
    // A judge's reasons quote the gold answer, and this format is read by programs that could not unseal them.
    let (mut verdicts, spoilers) = (json!(run.verdicts(&episode_id)?), Spoilers::of(episode));
    for verdict in verdicts.as_array_mut().into_iter().flatten() {
        spoilers.replace(verdict, &|_| json!(WITHHELD));
    }
    Ok(json!({
        "schema_version": "ATIF-v1.8",
        "session_id": format!("{}/{}", run.name(), episode_id.name()),
        "agent": agent,
        "steps": Vec::from_iter([task].into_iter().chain(turns)),
        "final_metrics": metrics,
        "extra": {
            "task_id": episode_id.task, "repeat": episode_id.repeat, "outcome": episode.outcome,
            "answer": episode.answer, "confidence": episode.confidence, "verdicts": verdicts,
        },
    }))
}

fn turn(id: usize, step: &Step, after: Option<&Observation>, is_timed: bool) -> Value {
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for (index, deed) in step.actions.iter().enumerate() {
        let (call, mut arguments) = (format!("call_{id}_{index}"), json!(deed.action));
        let name = arguments.as_object_mut().and_then(|fields| fields.shift_remove("action"));
        calls.push(json!({"tool_call_id": call, "function_name": name, "arguments": arguments}));
        let shown = after.filter(|_| index + 1 == step.actions.len());
        results.push(json!({"source_call_id": call, "content": content(&result_text(deed), shown)}));
    }
    results.extend(
        step.actions
            .is_empty()
            .then(|| json!({"content": content(step.turn.unreadable.as_deref().unwrap_or_default(), after)})),
    );
    let reply = step.turn.reply.as_ref();
    let usage = reply.and_then(|reply| reply.usage);
    json!({
        "step_id": id,
        "timestamp": is_timed.then_some(step.started),
        "source": "agent",
        "message": reply.map_or("", |reply| &reply.text),
        "reasoning_content": step.turn.thought,
        "tool_calls": Some(calls).filter(|calls| !calls.is_empty()),
        "observation": {"results": results},
        "metrics": usage.map(|usage| json!({
            "prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens,
            "cached_tokens": usage.cached_tokens, "cost_usd": usage.cost, "extra": {"reasoning_tokens": usage.reasoning_tokens},
        })),
        "extra": {"url": step.observation.url},
    })
}

fn result_text(deed: &ActionRecord) -> String {
    let read = deed.result.read.iter().map(|read| read.text.clone());
    let found = deed.result.search.iter().map(|searched| json!(searched.results).to_string());
    Vec::from_iter(deed.consequences().into_iter().chain(read).chain(found)).join("\n")
}

fn content(text: &str, seen: Option<&Observation>) -> Value {
    let Some(image) = seen.and_then(|seen| seen.screenshot.as_ref()) else { return json!(text) };
    let source = json!({"media_type": mime_guess::from_path(&image.name).first_raw(), "path": image.name});
    let words = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
    words.into_iter().chain([json!({"type": "image", "source": source})]).collect()
}
