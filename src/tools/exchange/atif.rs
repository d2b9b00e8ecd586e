//! This module writes each episode in Harbor's Agent Trajectory Interchange Format (ATIF). Data that the format has no
//! field for goes under `extra`.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::file_io::{write_file, write_json};
use super::notes;
use crate::domain::observation::Observation;
use crate::domain::settings::REFERENCE;
use crate::files::image::Image;
use crate::store::trace::{ActionRecord, AnswerSealer, Episode, Manifest, Run, Step, Totals, WITHHELD};

pub fn write(run: &Run, out: &Path) -> Result<Vec<String>> {
    let mut written = 0;
    for episode_id in &run.manifest.planned {
        let Some(episode) = run.episode(episode_id)? else { continue };
        let steps = run.steps(episode_id)?;
        let folder = out.join(episode_id.name());
        let observations: Vec<&Observation> = steps.iter().map(|step| &step.observation).chain(&episode.last).collect();
        let screenshots = observations.iter().filter_map(|observation| observation.screenshot.as_ref());
        for picture in screenshots.chain(steps.iter().flat_map(Step::pictures_read)) {
            write_file(&folder.join(&picture.name), run.picture(episode_id, &picture.name)?)?;
        }
        write_json(&folder.join("trajectory.json"), &trajectory(run, &episode, &steps, &observations)?)?;
        written += 1;
    }
    ensure!(written > 0, "the run has no finished episode");
    Ok(vec![notes::episodes_written(written, run)])
}

/// `observations` has each step's observation, and then the final one if there is any.
fn trajectory(run: &Run, episode: &Episode, steps: &[Step], observations: &[&Observation]) -> Result<Value> {
    let episode_id = episode.id();
    // ATIF numbers its steps from 1, and the first is the user's instruction.
    let instruction = content(&episode.task.brief.instruction, None, observations.first().copied());
    let mut atif_steps = vec![json!({"step_id": 1, "source": "user", "message": instruction})];
    let has_real_times = run.manifest.imported.is_none();
    for (index, step) in steps.iter().enumerate() {
        atif_steps.push(agent_step(index + 2, step, observations.get(index + 1).copied(), has_real_times));
    }
    Ok(json!({
        "schema_version": "ATIF-v1.8",
        "session_id": format!("{}/{}", run.name(), episode_id.name()),
        "agent": agent(&run.manifest),
        "steps": atif_steps,
        "final_metrics": final_metrics(&episode.totals, atif_steps.len()),
        "extra": {
            "task_id": episode_id.task,
            "repeat": episode_id.repeat,
            "outcome": episode.outcome,
            "answer": episode.answer,
            "confidence": episode.confidence,
            "verdicts": verdicts_without_spoilers(run, episode)?,
        },
    }))
}

fn agent(manifest: &Manifest) -> Value {
    let model = &manifest.settings.agent.model;
    if model == REFERENCE {
        json!({"name": "gilnun reference agent", "version": manifest.gilnun})
    } else if manifest.imported.is_none() {
        json!({"name": "gilnun", "version": manifest.gilnun, "model_name": model})
    } else {
        json!({"name": model, "version": "unknown"})
    }
}

/// Token counts are given only if every model call reported its usage.
fn final_metrics(totals: &Totals, step_count: usize) -> Value {
    let mut metrics = json!({"total_steps": step_count});
    if totals.unmetered == 0 && totals.usage.input_tokens > 0 {
        metrics["total_prompt_tokens"] = json!(totals.usage.input_tokens);
        metrics["total_completion_tokens"] = json!(totals.usage.output_tokens);
        metrics["total_cached_tokens"] = json!(totals.usage.cached_tokens);
        metrics["total_cost_usd"] = json!(totals.usage.cost);
    }
    metrics
}

/// A judge's reasons quote the gold answer. They are withheld and not sealed, because the programs that read this
/// format could not unseal them.
fn verdicts_without_spoilers(run: &Run, episode: &Episode) -> Result<Vec<Value>> {
    let spoilers = AnswerSealer::of(episode);
    let mut verdicts: Vec<Value> = run.verdicts(&episode.id())?.iter().map(|verdict| json!(verdict)).collect();
    for verdict in &mut verdicts {
        spoilers.replace(verdict, &|_| json!(WITHHELD));
    }
    Ok(verdicts)
}

/// `after` is the observation that the step led to.
fn agent_step(step_id: usize, step: &Step, after: Option<&Observation>, has_real_times: bool) -> Value {
    let mut tool_calls = Vec::new();
    let mut results = Vec::new();
    for (index, record) in step.actions.iter().enumerate() {
        let call_id = format!("call_{step_id}_{index}");
        let mut arguments = json!(record.action);
        let name = arguments.as_object_mut().and_then(|fields| fields.shift_remove("action"));
        tool_calls.push(json!({"tool_call_id": call_id, "function_name": name, "arguments": arguments}));
        let is_last = index + 1 == step.actions.len();
        let result = content(&result_text(record), record.result.picture(), if is_last { after } else { None });
        results.push(json!({"source_call_id": call_id, "content": result}));
    }
    if step.actions.is_empty() {
        results.push(json!({"content": content(step.turn.unreadable.as_deref().unwrap_or_default(), None, after)}));
    }
    let reply = step.turn.reply.as_ref();
    let metrics = reply.and_then(|reply| reply.usage).map(|usage| {
        json!({
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "cached_tokens": usage.cached_tokens,
            "cost_usd": usage.cost,
            "extra": {"reasoning_tokens": usage.reasoning_tokens},
        })
    });
    json!({
        "step_id": step_id,
        "timestamp": has_real_times.then_some(step.started),
        "source": "agent",
        "message": reply.map_or("", |reply| &reply.text),
        "reasoning_content": step.turn.thought,
        "tool_calls": (!tool_calls.is_empty()).then_some(tool_calls),
        "observation": {"results": results},
        "metrics": metrics,
        "extra": {"url": step.observation.url},
    })
}

fn result_text(record: &ActionRecord) -> String {
    let mut lines = record.consequences();
    if let Some(read) = &record.result.read {
        lines.push(read.text.clone());
    }
    if let Some(search) = &record.result.search {
        lines.push(json!(search.results).to_string());
    }
    lines.join("\n")
}

/// Returns ATIF content: the plain text, or a list of parts if there is a picture that was read, or a screenshot.
fn content(text: &str, read: Option<&Image>, observation: Option<&Observation>) -> Value {
    let screenshot = observation.and_then(|observation| observation.screenshot.as_ref());
    if read.is_none() && screenshot.is_none() {
        return json!(text);
    }
    let mut parts = Vec::new();
    if !text.is_empty() {
        parts.push(json!({"type": "text", "text": text}));
    }
    for picture in read.into_iter().chain(screenshot) {
        let media_type = mime_guess::from_path(&picture.name).first_raw();
        parts.push(json!({"type": "image", "source": {"media_type": media_type, "path": picture.name}}));
    }
    Value::Array(parts)
}
