//! This module imports an Online-Mind2Web submission as a run. It applies the tasks' own checks, and calls no judge.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use walkdir::WalkDir;

use super::RESULT_FILE;
use super::read_task::{SubmittedEpisode, SubmittedStep};
use crate::domain::observation::{ActionResult, Observation};
use crate::domain::task::Task;
use crate::domain::task::check::{CheckResults, CheckSubject};
use crate::domain::verdict::{NO_RESULT, Verdict};
use crate::files::image::{Image, size_within_limits};
use crate::files::limit;
use crate::store::trace::{ActionRecord, Episode, Outcome, Recorder, RunWriter, Step, Totals, Turn};
use crate::text::printable;
use crate::tools::exchange::{ImportOptions, notes};

/// Task folders are searched for down to this many levels below the path that the user gave.
const MAX_TASK_DEPTH: usize = 2;

pub fn read(submission: &Path, options: &ImportOptions, out: &Path) -> Result<Vec<String>> {
    let episodes = read_episodes(submission, options)?;
    let format = common_format(&episodes)?;
    let mut notes = vec![format!("Imported {} episodes from {format}.", episodes.len())];
    if let Some(problem) = describe_missing_screenshots(&episodes) {
        ensure!(options.without_screenshots, "{problem}. Add them, or give --without-screenshots to import the rest");
        notes.push(format!("Note that {problem}. A task with none cannot be judged."));
    }
    let with_gaps = episodes.iter().filter(|episode| episode.has_gaps).count();
    let without_result = episodes.iter().filter(|episode| episode.format.is_none()).count();

    let tasks: Vec<Task> = episodes.iter().map(|episode| episode.task.clone()).collect();
    let writer = options.create_run(&options.agent, format, &tasks, out)?;
    let mut unchecked = 0;
    for episode in episodes {
        let verdict = verdict_of(&episode);
        unchecked += usize::from(verdict.as_ref().is_some_and(|verdict| verdict.success.is_none()));
        write_episode(&writer, episode, verdict.as_ref())?;
    }

    notes.extend(notes::nonzero([
        (with_gaps, format!("With a gap in their pictures' numbers, and judged on those that are there: {with_gaps}.")),
        (without_result, format!("With a trajectory and no {RESULT_FILE}, and so failed: {without_result}.")),
        (unchecked, format!("With a check that needs the live page, and so left to a judge: {unchecked}.")),
    ]));
    notes.extend(options.suite_notes(&tasks));
    Ok(notes)
}

fn read_episodes(submission: &Path, options: &ImportOptions) -> Result<Vec<SubmittedEpisode>> {
    let mut episodes = Vec::new();
    for folder in task_folders(submission)? {
        let context = || format!("cannot import {}", folder.join(RESULT_FILE).display());
        if let Some(episode) = SubmittedEpisode::read(&folder, options).with_context(context)? {
            episodes.push(episode);
        }
    }
    Ok(episodes)
}

/// Returns the paths at the smallest depth at which any folder has a result. A folder inside a task's folder is not a
/// task, which is also the official judge's rule.
fn task_folders(submission: &Path) -> Result<Vec<PathBuf>> {
    for depth in 0..=MAX_TASK_DEPTH {
        let entries = WalkDir::new(submission).follow_links(true).min_depth(depth).max_depth(depth).sort_by_file_name();
        let paths = entries.into_iter().map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
        if paths.iter().any(|path| path.join(RESULT_FILE).exists()) {
            return Ok(paths);
        }
    }
    Ok(Vec::new())
}

/// Returns the version that all the results have.
fn common_format(episodes: &[SubmittedEpisode]) -> Result<&'static str> {
    let mut formats = episodes.iter().filter_map(|episode| episode.format);
    let first = formats
        .next()
        .with_context(|| format!("found no {RESULT_FILE}; a submission has one in a folder for each task"))?;
    ensure!(formats.all(|format| format == first), "it mixes v1 and v2 results; import each kind by itself");
    Ok(first)
}

fn describe_missing_screenshots(episodes: &[SubmittedEpisode]) -> Option<String> {
    let incomplete: Vec<_> = episodes.iter().filter(|episode| !episode.missing_screenshots.is_empty()).collect();
    let first = incomplete.first()?;
    let example =
        printable(&format!("{}/trajectory lacks {}", first.task.id, first.missing_screenshots.join(", ")), 200);
    Some(format!("screenshots are missing for {} of its {} tasks: {example}", incomplete.len(), episodes.len()))
}

/// Returns the verdict that can be given without a judge, if there is one.
fn verdict_of(episode: &SubmittedEpisode) -> Option<Verdict> {
    if episode.format.is_some() {
        return check(episode);
    }
    // A leaderboard counts every folder, so an agent that left no result has failed.
    Some(Verdict {
        judge: NO_RESULT.into(),
        success: Some(false),
        reasons: vec![no_result_reason()],
        ..Verdict::default()
    })
}

fn no_result_reason() -> String {
    format!("it has no {RESULT_FILE}")
}

/// Applies the task's own check, as far as a submission shows what the check tests. Returns `None` if it has none.
fn check(episode: &SubmittedEpisode) -> Option<Verdict> {
    let conditions = &episode.task.rubric.check;
    if conditions.is_empty() {
        return None;
    }
    let last_url = episode.steps.last().map(|step| &step.url).filter(|url| !url.is_empty());
    let mut findings = CheckResults::default();
    for condition in conditions {
        let values = match condition.on {
            CheckSubject::Answer => Ok(episode.answer.as_slice().to_vec()),
            CheckSubject::Url => last_url.map(|url| vec![url.clone()]).context("the submission has no last address"),
            CheckSubject::Page => Err(anyhow!("a submission has no page")),
        };
        findings.test(condition, values);
    }
    Some(findings.verdict())
}

fn write_episode(writer: &RunWriter, submitted: SubmittedEpisode, verdict: Option<&Verdict>) -> Result<()> {
    let outcome = if submitted.format.is_none() {
        Outcome::GaveUp { reason: no_result_reason() }
    } else if submitted.answer.is_none() {
        Outcome::GaveUp { reason: "it gave no final answer".to_owned() }
    } else {
        Outcome::Answered
    };
    let episode = Episode::new(submitted.task, outcome);
    let mut recorder = writer.begin_attempt(&episode.id())?;
    let mut totals = Totals::default();
    for (index, submitted_step) in submitted.steps.into_iter().enumerate() {
        let step = to_step(index, submitted_step)?;
        recorder.append(&step)?;
        totals.add(&step);
    }
    let last = match &submitted.final_screenshot {
        Some(path) => Some(observation(totals.steps, String::new(), Some(path))?),
        None => None,
    };
    recorder.finish(&Episode { answer: submitted.answer, totals, last, ..episode }, verdict)?;
    Ok(())
}

fn to_step(index: usize, submitted: SubmittedStep) -> Result<Step> {
    let actions = match submitted.action {
        Some(action) => vec![ActionRecord { action, result: ActionResult::default() }],
        None => Vec::new(),
    };
    Ok(Step {
        index,
        started: Timestamp::now(),
        observation: observation(index, submitted.url, submitted.screenshot.as_deref())?,
        clock_shift_ms: None,
        searches_left: None,
        turn: Turn { thought: submitted.thought, ..Turn::default() },
        actions,
        timings: Default::default(),
    })
}

fn observation(index: usize, url: String, screenshot: Option<&Path>) -> Result<Observation> {
    let mut observation = Observation { url, ..Observation::default() };
    if let Some(path) = screenshot {
        let context = || format!("{} is not a PNG, JPEG or WebP picture that can be read", path.display());
        observation.screenshot = Some(load_screenshot(index, path).with_context(context)?);
    }
    Ok(observation)
}

/// The screenshot keeps its bytes, and gets the extension of its real format.
fn load_screenshot(index: usize, path: &Path) -> Result<Image> {
    let data = limit::read(path)?;
    let format = image::guess_format(&data)?;
    let size = size_within_limits(&data)?;
    let extension = format.extensions_str().first().unwrap_or(&"jpg");
    let name = Path::new(&Recorder::screenshot_name(index)).with_extension(extension);
    Ok(Image::new(name.to_string_lossy().into_owned(), size, data))
}
