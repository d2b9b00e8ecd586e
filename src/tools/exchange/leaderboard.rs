//! Writes a run as an Online-Mind2Web submission, v1 or v2.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Result, ensure};
use image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use serde_json::{Value, json};

use super::grammar::{self, Line};
use super::submission::{RESULT, V1, V2};
use super::{Export, Format, human_labels, put, put_json};
use crate::domain::action::Action;
use crate::domain::observation::Observation;
use crate::domain::task::Task;
use crate::store::trace::{EPISODE, Episode, EpisodeId, Run, Step};
use crate::text;

/// One step of a submission.
struct Move<'a> {
    before: &'a Observation,
    /// Absent for a screenshot that an imported v1 trace had with no action.
    line: Option<Line>,
    thought: Option<&'a str>,
}

impl Move<'_> {
    /// An imported v1 trace may also have a thought by itself, or its answer among its actions.
    fn is_step(&self) -> bool {
        let is_answer = |line: &Line| line.action.trim_start().starts_with(Action::COMPLETE);
        self.line.as_ref().map_or(self.before.screenshot.is_some(), |line| !is_answer(line))
    }
}

struct Attempt<'a> {
    run: &'a Run,
    episode: &'a Episode,
    moves: Vec<Move<'a>>,
    /// The screen on which it ended, and what the agent thought there.
    end: (Option<&'a Observation>, Option<&'a str>),
}

/// A leaderboard divides by the number of folders, so the episodes that were lost are written too.
pub fn write(run: &Run, export: &Export, out: &Path) -> Result<Vec<String>> {
    let manifest = &run.manifest;
    ensure!(
        manifest.settings.search.mode.is_none() && manifest.settings.items.kind.is_none(),
        "this format is for site tasks, and the run has questions or items; use --format atif"
    );
    ensure!(
        manifest.imported.as_deref() != Some(human_labels::FORMAT),
        "the run has only labels, and no trajectories to export"
    );
    let episode_ids = Vec::from_iter(manifest.planned.iter().filter(|episode_id| episode_id.repeat == export.repeat));
    let in_suite = || episode_ids.iter().filter(|episode_id| !manifest.outside_suite.contains(&episode_id.task));
    let whole = manifest.suite_size.unwrap_or_default().max(in_suite().count());
    let is_finished = |episode_id: &EpisodeId| run.episode_folder(episode_id).join(EPISODE).exists();
    let finished = in_suite().filter(|episode_id| is_finished(episode_id)).count();
    ensure!(
        episode_ids.iter().any(|episode_id| is_finished(episode_id)),
        "the run has no finished episode of repeat {}",
        export.repeat
    );
    ensure!(
        finished == whole || export.partial,
        "the run has finished {finished} of its suite's {whole} tasks, and a leaderboard would take those for all of them. \
        Run the rest, or add --partial for a folder that is not to be submitted"
    );
    let (mut written, mut renamed, mut assumed, mut blank) = (0, 0, 0, 0);
    for episode_id in &episode_ids {
        let Some(episode) = run.episode(episode_id)? else { continue };
        let (steps, id) = (run.steps(episode_id)?, safe_id(&episode_id.task));
        let mut attempt = Attempt::of(run, &episode, &steps);
        attempt.moves.retain(|each| export.format == Format::V1 || each.is_step());
        let length = episode.task.rubric.reference_length.filter(|length| *length > 0);
        let result = match export.format {
            Format::V1 => attempt.v1(&id, &out.join(&id))?,
            _ => attempt.v2(
                &id,
                length.or(export.reference_length).unwrap_or(least_length(&episode.task)),
                &out.join(&id),
            )?,
        };
        put_json(&out.join(&id).join(RESULT), &result)?;
        written += 1;
        renamed += usize::from(id != episode_id.task);
        assumed += usize::from(export.format == Format::V2 && length.or(export.reference_length).is_none());
        let is_blank = |seen: Option<&Observation>| seen.is_none_or(|seen| seen.screenshot.is_none());
        blank += usize::from(match export.format {
            Format::V1 => attempt.screens().all(is_blank),
            _ => attempt.screens().any(is_blank),
        });
    }

    let notes = [
        (written, "Tasks written: {}."),
        (whole - finished, "Missing from the suite: {}. This is a part, so do not submit it."),
        (manifest.repeats() - 1, "Other repeats: {}. Each is a submission of its own; choose it with --repeat."),
        (
            assumed,
            "With no reference_length: {}. They have the least of their level (easy 1, medium 6, hard 11; with no level 1), which no person measured.",
        ),
        (renamed, "With an id that the format forbids, now a safe form and a hash: {}."),
        (blank, "With a white picture for a screenshot that was never taken: {}."),
    ];
    Ok(notes
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, note)| note.replace("{}", &count.to_string()))
        .collect())
}

/// Online-Mind2Web's levels begin at these numbers of a person's steps.
fn least_length(task: &Task) -> u32 {
    match task.level.as_deref() {
        Some("hard") => 11,
        Some("medium") => 6,
        _ => 1,
    }
}

fn safe_id(id: &str) -> String {
    let safe = String::from_iter(id.chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).take(200));
    if safe == id && !id.is_empty() { safe } else { format!("{safe}_{}", &text::digest(id)[..10]) }
}

impl<'a> Attempt<'a> {
    fn of(run: &'a Run, episode: &'a Episode, steps: &'a [Step]) -> Self {
        let (mut moves, mut end) = (Vec::new(), (episode.last.as_ref(), None));
        for (index, step) in steps.iter().enumerate() {
            let (before, thought) = (&step.observation, step.turn.thought.as_deref());
            let after = steps.get(index + 1).map(|next| &next.observation).or(episode.last.as_ref());
            moves.extend(step.actions.is_empty().then(|| Move {
                before,
                line: step.turn.unreadable.as_ref().map(|_| grammar::idle()),
                thought,
            }));
            for deed in &step.actions {
                match deed.action {
                    Action::Answer { .. } | Action::GiveUp { .. } => end = (Some(before), thought),
                    _ => moves.push(Move { before, line: grammar::line(deed, after), thought }),
                }
            }
        }
        Self { run, episode, moves, end }
    }

    /// Each move's, and then the last. Where that was never taken, the one before it stands.
    fn screens(&self) -> impl Iterator<Item = Option<&Observation>> {
        let last = self.end.0.or(self.moves.last().map(|last| last.before));
        self.moves.iter().map(|each| Some(each.before)).chain([last])
    }

    fn picture(&self, seen: Option<&Observation>) -> Result<Vec<u8>> {
        match seen.and_then(|seen| seen.screenshot.as_ref()) {
            Some(image) => self.run.picture(&self.episode.id(), &image.name),
            None => png(RgbImage::from_pixel(1280, 720, Rgb([255; 3])).into()),
        }
    }

    fn v1(&self, id: &str, folder: &Path) -> Result<Value> {
        let taken =
            self.moves.iter().map(|each| each.before).chain(self.end.0).filter(|seen| seen.screenshot.is_some());
        let mut screens = Vec::from_iter(taken.map(Some));
        screens.resize(screens.len().max(1), None);
        for (index, seen) in screens.into_iter().enumerate() {
            let bytes = self.picture(seen)?;
            let is_png = image::guess_format(&bytes)? == ImageFormat::Png;
            let bytes = if is_png { bytes } else { png(image::load_from_memory(&bytes)?)? };
            put(&folder.join(format!("trajectory/{index}_full_screenshot.png")), bytes)?;
        }
        let thought_of = self.moves.iter().rposition(|each| each.thought.is_some()).map_or(0, |last| last + 1);
        Ok(json!({
            "task_id": id,
            "task": self.episode.task.brief.instruction,
            "final_result_response": self.episode.answer.as_deref().unwrap_or_default(),
            "action_history": Vec::from_iter(self.moves.iter().filter_map(|each| Some(&each.line.as_ref()?.action))),
            "thoughts": Vec::from_iter(self.moves[..thought_of].iter().map(|each| each.thought.unwrap_or_default())),
        }))
    }

    fn v2(&self, id: &str, reference_length: u32, folder: &Path) -> Result<Value> {
        let is_from_v1 = self.run.manifest.imported.as_deref() == Some(V1);
        let line = |each: &Move| match &each.line {
            None => grammar::idle(),
            Some(line) if is_from_v1 => grammar::from_v1(&line.action),
            Some(line) => line.clone(),
        };
        let answer = self.episode.answer.as_deref().map(str::trim).filter(|answer| !answer.is_empty());
        let ending = format!("{} -> ANSWER: {}", Action::COMPLETE, answer.unwrap_or_default()).trim_end().to_owned();
        let ending = (Line { action: ending, status: None, destination: None }, self.end.1);
        let lines = self.moves.iter().map(|each| (line(each), each.thought)).chain([ending]);
        let mut history = Vec::new();
        for (step, ((line, thought), seen)) in lines.zip(self.screens()).enumerate() {
            let bytes = self.picture(seen)?;
            let screenshot =
                format!("{step:04}.{}", image::guess_format(&bytes)?.extensions_str().first().unwrap_or(&"png"));
            put(&folder.join("trajectory").join(&screenshot), bytes)?;
            let url = line.destination.or(seen.map(|seen| seen.url.clone())).filter(|url| !url.is_empty());
            history.push(json!({"step": step, "screenshot": screenshot, "url": url, "action": line.action, "action_status": line.status, "thought": thought}));
        }
        Ok(json!({
            "schema_version": V2,
            "task": Some(self.episode.task.brief.instruction.as_str()).filter(|task| !task.is_empty()).unwrap_or(id),
            "task_id": id,
            "agent_final_answer": answer,
            "reference_length": reference_length,
            "action_history": history,
        }))
    }
}

fn png(picture: DynamicImage) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}
