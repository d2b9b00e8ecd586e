//! Reads an Online-Mind2Web submission, v1 or v2: a folder for each task, with `result.json` and `trajectory/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::ImageReader;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Import, read_json};
use crate::domain::action::Action;
use crate::domain::observation::Observation;
use crate::domain::task::Task;
use crate::domain::task::check::{Findings, Subject};
use crate::domain::verdict::{NO_RESULT, Verdict};
use crate::files::image::Image;
use crate::store::trace::{ActionRecord, Episode, Outcome, Recorder, RunWriter, Step, Totals, Turn};
use crate::text::printable;

pub const RESULT: &str = "result.json";
pub const V1: &str = "online-mind2web-v1";
pub const V2: &str = "online-mind2web-v2";

/// The official judge prints each of these as it is, whatever its type.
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

/// One task's attempt, in either version.
struct Attempt {
    /// Absent if it has no result, as when the agent crashed.
    format: Option<&'static str>,
    task: Task,
    answer: Option<String>,
    moves: Vec<Move>,
    last: Option<PathBuf>,
    /// Screenshots that it should have, and does not.
    missing: Vec<String>,
    /// A number between those of two of its pictures has none.
    has_gaps: bool,
}

#[derive(Default)]
struct Move {
    action: Option<Action>,
    url: String,
    thought: Option<String>,
    screenshot: Option<PathBuf>,
}

pub fn read(path: &Path, import: &Import, out: &Path) -> Result<Vec<String>> {
    let mut attempts = Vec::new();
    for folder in task_folders(path)? {
        let context = || format!("cannot import {}", folder.join(RESULT).display());
        attempts.extend(Attempt::read(&folder, import).with_context(context)?);
    }
    let format = attempts.iter().find_map(|attempt| attempt.format);
    let format =
        format.with_context(|| format!("found no {RESULT}; a submission has one in a folder for each task"))?;
    ensure!(
        attempts.iter().all(|attempt| attempt.format.is_none_or(|own| own == format)),
        "it mixes v1 and v2 results; import each kind by itself"
    );
    let lacking = Vec::from_iter(attempts.iter().filter(|attempt| !attempt.missing.is_empty()));
    let mut notes = vec![format!("Imported {} episodes from {format}.", attempts.len())];
    if let Some(Attempt { task, missing, .. }) = lacking.first() {
        let example = printable(&format!("{}/trajectory lacks {}", task.id, missing.join(", ")), 200);
        let note = format!("screenshots are missing for {} of its {} tasks: {example}", lacking.len(), attempts.len());
        ensure!(import.without_screenshots, "{note}. Add them, or give --without-screenshots to import the rest");
        notes.push(format!("Note that {note}. A task with none cannot be judged."));
    }
    let with_gaps = attempts.iter().filter(|attempt| attempt.has_gaps).count();
    notes.extend(
        (with_gaps > 0).then(|| {
            format!("With a gap in their pictures' numbers, and judged on those that are there: {with_gaps}.")
        }),
    );
    let broken = attempts.iter().filter(|attempt| attempt.format.is_none()).count();
    notes.extend((broken > 0).then(|| format!("With a trajectory and no {RESULT}, and so failed: {broken}.")));
    let tasks = Vec::from_iter(attempts.iter().map(|attempt| attempt.task.clone()));
    let writer = import.begin(&import.agent, format, &tasks, out)?;
    let mut untested = 0;
    for attempt in attempts {
        untested += usize::from(attempt.write(&writer)?.is_some_and(|verdict| verdict.success.is_none()));
    }
    notes.extend(
        (untested > 0).then(|| format!("With a check that needs the live page, and so left to a judge: {untested}.")),
    );
    notes.extend(import.suite_notes(&tasks));
    Ok(notes)
}

/// The folders at the least depth that has any result. As for the official judge, a folder inside a task's is no task.
fn task_folders(submission: &Path) -> Result<Vec<PathBuf>> {
    for depth in 0..=2 {
        let entries = WalkDir::new(submission).follow_links(true).min_depth(depth).max_depth(depth).sort_by_file_name();
        let paths = entries.into_iter().map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
        if paths.iter().any(|path| path.join(RESULT).exists()) {
            return Ok(paths);
        }
    }
    Ok(Vec::new())
}

fn text_of(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

impl Attempt {
    /// Nothing for a folder that is no task's.
    fn read(folder: &Path, import: &Import) -> Result<Option<Self>> {
        if !folder.join(RESULT).exists() {
            let (task, (format, answer, moves, last, missing)) =
                (import.task(&name_of(folder), ""), Default::default());
            let is_begun = folder.join("trajectory").is_dir() && !folder.iter().any(|part| part == "__MACOSX");
            return Ok(is_begun.then_some(Self { format, task, answer, moves, last, missing, has_gaps: false }));
        }
        let result: Value = read_json(&folder.join(RESULT))?;
        match result["schema_version"].as_str() {
            None => Ok(Some(Self::of_v1(serde_json::from_value(result)?, folder, import))),
            Some(V2) => Ok(Some(Self::of_v2(serde_json::from_value(result)?, folder, import))),
            Some(other) => bail!("its schema_version is {}, and gilnun reads v1 and {V2}", printable(other, 40)),
        }
    }

    /// Actions, thoughts and screenshots are three lists, which need not be of one length.
    fn of_v1(result: ResultV1, folder: &Path, import: &Import) -> Self {
        let number = |path: &Path| {
            let name = path.file_name()?.to_str().filter(|name| !name.starts_with('.'))?;
            image::ImageFormat::from_path(path).ok()?;
            name.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse::<u64>().ok()
        };
        let files = fs::read_dir(folder.join("trajectory")).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut pictures = Vec::from_iter(files.filter_map(|path| Some((number(&path)?, path))));
        pictures.sort();
        let missing = Vec::from_iter(pictures.is_empty().then(|| "any numbered picture".to_owned()));
        let mut has_gaps = false;
        // Numbers that count the steps, and are not times, show where one is missing.
        if let [(first @ (0 | 1), _), .., (last, _)] = pictures[..]
            && last <= 2 * result.action_history.len() as u64 + 1
        {
            let gaps = Vec::from_iter((first..last).filter(|number| pictures.iter().all(|(own, _)| own != number)));
            has_gaps = !gaps.is_empty();
            pictures.extend(gaps.into_iter().map(|number| (number, PathBuf::new())));
            pictures.sort();
        }
        let count = result.action_history.len().max(pictures.len().saturating_sub(1));
        let mut actions = result.action_history.into_iter().map(text_of);
        let thoughts = match result.thoughts {
            Value::Array(thoughts) => thoughts,
            Value::Null => Vec::new(),
            only => vec![only],
        };
        let mut thoughts = thoughts.into_iter().map(text_of);
        let mut pictures = pictures.into_iter().map(|(_, path)| Some(path).filter(|path| path.is_file()));
        let next = |_| Move {
            action: actions.next().flatten().map(|text| Action::Imported { text, status: None }),
            thought: thoughts.next().flatten(),
            screenshot: pictures.next().flatten(),
            ..Move::default()
        };
        let mut moves = Vec::from_iter((0..count).map(next));
        moves.extend(thoughts.map(|thought| Move { thought, ..Move::default() }));
        let id = text_of(result.task_id).unwrap_or_else(|| name_of(folder));
        Self {
            format: Some(V1),
            task: import.task(&id, &result.task),
            answer: text_of(result.final_result_response),
            moves,
            last: pictures.next().flatten(),
            missing,
            has_gaps,
        }
    }

    fn of_v2(result: ResultV2, folder: &Path, import: &Import) -> Self {
        let (mut task, mut missing) = (import.task(&result.task_id, &result.task), Vec::new());
        let ending = result.action_history.last().filter(|last| last.action.trim_start().starts_with(Action::COMPLETE));
        let stated = ending.and_then(|last| Some(last.action.split_once("ANSWER:")?.1.trim().to_owned()));
        let answer = result.agent_final_answer.or(stated.filter(|answer| !answer.is_empty()));
        task.rubric.reference_length = result.reference_length.or(task.rubric.reference_length);
        let first_url = result.action_history.first().and_then(|step| step.url.as_ref()?.parse().ok());
        task.brief.start_url = task.brief.start_url.or(first_url);
        let read = |StepV2 { screenshot: name, url, action: text, action_status: status, thought }| {
            let screenshot = Some(folder.join("trajectory").join(&name))
                .filter(|path| !name.contains(['/', '\\']) && path.is_file());
            missing.extend(screenshot.is_none().then_some(name));
            let action = match (text.trim_start().starts_with(Action::COMPLETE), &answer) {
                (false, _) => Action::Imported { text, status },
                (true, Some(answer)) => Action::Answer { text: answer.clone(), confidence: None },
                (true, None) => Action::GiveUp { text, confidence: None },
            };
            Move { action: Some(action), url: url.unwrap_or_default(), thought, screenshot }
        };
        let moves = result.action_history.into_iter().map(read).collect();
        Self { format: Some(V2), task, answer, moves, last: None, missing, has_gaps: false }
    }

    /// The task's own check, as far as a submission shows what it tests.
    fn checked(&self) -> Option<Verdict> {
        let conditions = &self.task.rubric.check;
        let last_url = self.moves.last().map(|last| last.url.clone()).filter(|url| !url.is_empty());
        let mut findings = Findings::default();
        for condition in conditions {
            let found = match condition.on {
                Subject::Answer => Ok(Vec::from_iter(self.answer.clone())),
                Subject::Url => last_url.clone().map(|url| vec![url]).context("the submission has no last address"),
                Subject::Page => Err(anyhow!("a submission has no page")),
            };
            findings.test(condition, found);
        }
        (!conditions.is_empty()).then(|| findings.verdict())
    }

    /// Gives the verdict that it was stored with.
    fn write(self, writer: &RunWriter) -> Result<Option<Verdict>> {
        // A leaderboard counts every folder, so an agent that left no result has failed.
        let crashed = || Verdict {
            judge: NO_RESULT.into(),
            success: Some(false),
            reasons: vec![format!("it has no {RESULT}")],
            ..Verdict::default()
        };
        let verdict = if self.format.is_none() { Some(crashed()) } else { self.checked() };
        let outcome = match (self.format, &self.answer) {
            (None, _) => Outcome::GaveUp { reason: format!("it has no {RESULT}") },
            (_, None) => Outcome::GaveUp { reason: "it gave no final answer".to_owned() },
            (_, Some(_)) => Outcome::Answered,
        };
        let (episode, mut totals) = (Episode::bare(self.task, outcome), Totals::default());
        let mut recorder = writer.begin(&episode.id())?;
        for (index, Move { action, url, thought, screenshot }) in self.moves.into_iter().enumerate() {
            let step = Step {
                index,
                started: Timestamp::now(),
                observation: observation(index, url, screenshot.as_deref())?,
                clock_shift_ms: None,
                searches_left: None,
                turn: Turn { thought, ..Turn::default() },
                actions: action.into_iter().map(|action| ActionRecord { action, result: Default::default() }).collect(),
                timings: Default::default(),
            };
            recorder.append(&step)?;
            totals.add(&step);
        }
        let last = self.last.map(|path| observation(totals.steps, String::new(), Some(&path))).transpose()?;
        recorder.finish(&Episode { answer: self.answer, totals, last, ..episode }, verdict.as_ref())?;
        Ok(verdict)
    }
}

fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The picture keeps its bytes, under a name that says what they really are.
fn observation(index: usize, url: String, picture: Option<&Path>) -> Result<Observation> {
    let load = |path: &Path| -> Result<Image> {
        let data = crate::files::limit::read(path)?;
        let format = image::guess_format(&data)?;
        let size = ImageReader::with_format(std::io::Cursor::new(&data), format).into_dimensions()?;
        let name = Path::new(&Recorder::screenshot_name(index))
            .with_extension(format.extensions_str().first().unwrap_or(&"jpg"));
        Ok(Image::new(name.to_string_lossy().into_owned(), size, data))
    };
    let load = |path: &Path| {
        load(path).with_context(|| format!("{} is not a PNG, JPEG or WebP picture that can be read", path.display()))
    };
    Ok(Observation { url, screenshot: picture.map(load).transpose()?, ..Observation::default() })
}
