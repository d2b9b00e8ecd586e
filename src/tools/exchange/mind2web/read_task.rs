//! This module reads one task's folder in a submission of version 1 or 2. It writes nothing, and opens no screenshot.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::{RESULT_FILE, SCREENSHOTS_FOLDER, V1_FORMAT, V2_FORMAT, grammar};
use crate::domain::action::Action;
use crate::domain::task::Task;
use crate::text::printable;
use crate::tools::exchange::ImportOptions;
use crate::tools::exchange::file_io::read_json;

/// A `result.json` of version 1. Its values may have any type, because the official judge only prints them.
#[derive(Deserialize)]
struct ResultV1 {
    #[serde(default)]
    task_id: Value,
    #[serde(alias = "confirmed_task")]
    task: String,
    #[serde(default)]
    final_result_response: Value,
    action_history: Vec<Value>,
    #[serde(default)]
    thoughts: Value,
}

#[derive(Deserialize)]
struct ResultV2 {
    task_id: String,
    task: String,
    agent_final_answer: Option<String>,
    reference_length: Option<u32>,
    action_history: Vec<StepV2>,
}

#[derive(Deserialize)]
struct StepV2 {
    screenshot: String,
    url: Option<String>,
    action: String,
    action_status: Option<String>,
    thought: Option<String>,
}

/// An agent's attempt at one task, in either version.
#[derive(Default)]
pub struct SubmittedEpisode {
    /// The version of its `result.json`. It is `None` if there is no such file, as when the agent crashed.
    pub format: Option<&'static str>,
    pub task: Task,
    pub answer: Option<String>,
    pub steps: Vec<SubmittedStep>,
    /// The screenshot after the last step.
    pub final_screenshot: Option<PathBuf>,
    /// The screenshots that it should have and does not have, as an error names them.
    pub missing_screenshots: Vec<String>,
    /// Whether the numbering of its screenshots skips a number.
    pub has_gaps: bool,
}

#[derive(Default)]
pub struct SubmittedStep {
    pub action: Option<Action>,
    pub url: String,
    pub thought: Option<String>,
    pub screenshot: Option<PathBuf>,
}

impl SubmittedEpisode {
    /// Returns `None` for a folder that does not belong to a task.
    pub fn read(folder: &Path, options: &ImportOptions) -> Result<Option<Self>> {
        let result_file = folder.join(RESULT_FILE);
        if !result_file.exists() {
            let is_macos_metadata = folder.iter().any(|part| part == "__MACOSX");
            let was_started = folder.join(SCREENSHOTS_FOLDER).is_dir() && !is_macos_metadata;
            return Ok(was_started.then(|| Self { task: options.task(&folder_name(folder), ""), ..Self::default() }));
        }
        let result: Value = read_json(&result_file)?;
        match result["schema_version"].as_str() {
            None => Ok(Some(Self::from_v1(serde_json::from_value(result)?, folder, options))),
            Some(V2_FORMAT) => Ok(Some(Self::from_v2(serde_json::from_value(result)?, folder, options))),
            Some(other) => bail!("its schema_version is {}, and gilnun reads v1 and {V2_FORMAT}", printable(other, 40)),
        }
    }

    /// In version 1, actions, thoughts and screenshots are three separate lists, which may differ in length.
    fn from_v1(result: ResultV1, folder: &Path, options: &ImportOptions) -> Self {
        let mut screenshots = numbered_screenshots(folder);
        let mut missing_screenshots = Vec::new();
        if screenshots.is_empty() {
            missing_screenshots.push("any numbered picture".to_owned());
        }
        let gaps = skipped_numbers(&screenshots, result.action_history.len());
        // An empty path holds the place of each skipped number, so that later screenshots stay with their actions.
        screenshots.extend(gaps.iter().map(|number| (*number, PathBuf::new())));
        screenshots.sort();

        let step_count = result.action_history.len().max(screenshots.len().saturating_sub(1));
        let thoughts = match result.thoughts {
            Value::Array(thoughts) => thoughts,
            Value::Null => Vec::new(),
            single => vec![single],
        };
        let mut thoughts = thoughts.into_iter().map(as_text);
        let mut actions = result.action_history.into_iter().map(as_text);
        let mut screenshots = screenshots.into_iter().map(|(_, path)| path.is_file().then_some(path));
        let mut steps = Vec::new();
        for _ in 0..step_count {
            steps.push(SubmittedStep {
                action: actions.next().flatten().map(|text| Action::Imported { text, status: None }),
                url: String::new(),
                thought: thoughts.next().flatten(),
                screenshot: screenshots.next().flatten(),
            });
        }
        steps.extend(thoughts.map(|thought| SubmittedStep { thought, ..SubmittedStep::default() }));

        let id = as_text(result.task_id).unwrap_or_else(|| folder_name(folder));
        Self {
            format: Some(V1_FORMAT),
            task: options.task(&id, &result.task),
            answer: as_text(result.final_result_response),
            steps,
            final_screenshot: screenshots.next().flatten(),
            missing_screenshots,
            has_gaps: !gaps.is_empty(),
        }
    }

    fn from_v2(result: ResultV2, folder: &Path, options: &ImportOptions) -> Self {
        let mut task = options.task(&result.task_id, &result.task);
        task.rubric.reference_length = result.reference_length.or(task.rubric.reference_length);
        let first_url = result.action_history.first().and_then(|step| step.url.as_ref()?.parse().ok());
        task.brief.start_url = task.brief.start_url.or(first_url);
        let answer = result.agent_final_answer.or(result.action_history.last().and_then(answer_in));

        let mut steps = Vec::new();
        let mut missing_screenshots = Vec::new();
        for step in result.action_history {
            let path = folder.join(SCREENSHOTS_FOLDER).join(&step.screenshot);
            // A name with a separator could lead out of the folder.
            let is_present = !step.screenshot.contains(['/', '\\']) && path.is_file();
            if !is_present {
                missing_screenshots.push(step.screenshot);
            }
            let action = if !grammar::is_final_answer(&step.action) {
                Action::Imported { text: step.action, status: step.action_status }
            } else if let Some(answer) = &answer {
                Action::Answer { text: answer.clone(), confidence: None }
            } else {
                Action::GiveUp { text: step.action, confidence: None }
            };
            steps.push(SubmittedStep {
                action: Some(action),
                url: step.url.unwrap_or_default(),
                thought: step.thought,
                screenshot: is_present.then_some(path),
            });
        }
        Self { format: Some(V2_FORMAT), task, answer, steps, missing_screenshots, ..Self::default() }
    }
}

/// Returns the answer that a trajectory's final action states, unless it is empty.
fn answer_in(step: &StepV2) -> Option<String> {
    let (_, answer) = step.action.split_once("ANSWER:")?;
    let answer = answer.trim();
    (grammar::is_final_answer(&step.action) && !answer.is_empty()).then(|| answer.to_owned())
}

/// Returns the task's screenshots, each with the first number in its name, in the order of those numbers.
fn numbered_screenshots(task_folder: &Path) -> Vec<(u64, PathBuf)> {
    let number_of = |path: &Path| {
        let name = path.file_name()?.to_str().filter(|name| !name.starts_with('.'))?;
        image::ImageFormat::from_path(path).ok()?;
        name.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
    };
    let entries = fs::read_dir(task_folder.join(SCREENSHOTS_FOLDER)).into_iter().flatten().flatten();
    let mut screenshots: Vec<_> = entries.filter_map(|entry| Some((number_of(&entry.path())?, entry.path()))).collect();
    screenshots.sort();
    screenshots
}

/// Returns the numbers that the screenshots skip. That is known only if the numbers count steps, and are not times.
fn skipped_numbers(screenshots: &[(u64, PathBuf)], action_count: usize) -> Vec<u64> {
    let [(first, _), .., (last, _)] = *screenshots else { return Vec::new() };
    let count_steps = first <= 1 && last <= 2 * action_count as u64 + 1;
    if !count_steps {
        return Vec::new();
    }
    (first..last).filter(|number| screenshots.binary_search_by_key(number, |(present, _)| *present).is_err()).collect()
}

fn as_text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
