//! This module writes one episode as a task's folder in a submission. It knows nothing of the run's other episodes.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use anyhow::Result;
use image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use serde_json::json;

use super::grammar::{self, ActionLine};
use super::{RESULT_FILE, SCREENSHOTS_FOLDER, V1_FORMAT, V2_FORMAT};
use crate::domain::action::Action;
use crate::domain::observation::Observation;
use crate::store::trace::{Episode, Run, Step};
use crate::tools::exchange::file_io::{write_file, write_json};

/// One step of a submission. It has at most one action, whereas a step of an episode may have several.
struct ExportedStep<'a> {
    /// The observation before the action.
    observation: &'a Observation,
    /// This is `None` where an imported version 1 trajectory had a screenshot or a thought with no action.
    action: Option<ActionLine>,
    thought: Option<&'a str>,
}

impl ExportedStep<'_> {
    /// An imported version 1 trajectory may have a thought by itself, or its answer among its actions. Neither is a
    /// step in version 2.
    fn belongs_in_v2(&self) -> bool {
        match &self.action {
            Some(action) => !grammar::is_final_answer(&action.text),
            None => self.observation.screenshot.is_some(),
        }
    }
}

pub struct TaskWriter<'a> {
    run: &'a Run,
    episode: &'a Episode,
    /// The task's id in the submission.
    task_id: &'a str,
    folder: PathBuf,
    steps: Vec<ExportedStep<'a>>,
    /// The observation on which the episode ended.
    final_observation: Option<&'a Observation>,
    /// What the agent thought when it answered or gave up.
    final_thought: Option<&'a str>,
}

impl<'a> TaskWriter<'a> {
    pub fn new(run: &'a Run, episode: &'a Episode, steps: &'a [Step], task_id: &'a str, submission: &Path) -> Self {
        let mut exported = Vec::new();
        let mut final_observation = episode.last.as_ref();
        let mut final_thought = None;
        for (index, step) in steps.iter().enumerate() {
            let observation = &step.observation;
            let thought = step.turn.thought.as_deref();
            let after = steps.get(index + 1).map(|next| &next.observation).or(episode.last.as_ref());
            if step.actions.is_empty() {
                let action = step.turn.unreadable.is_some().then(ActionLine::no_action);
                exported.push(ExportedStep { observation, action, thought });
            }
            for record in &step.actions {
                if matches!(record.action, Action::Answer { .. } | Action::GiveUp { .. }) {
                    final_observation = Some(observation);
                    final_thought = thought;
                } else {
                    exported.push(ExportedStep { observation, action: ActionLine::of(record, after), thought });
                }
            }
        }
        let folder = submission.join(task_id);
        Self { run, episode, task_id, folder, steps: exported, final_observation, final_thought }
    }

    /// Writes the task in version 1. Returns whether it got a white picture, which happens if it has no screenshot.
    pub fn write_v1(self) -> Result<bool> {
        let observations = self.steps.iter().map(|step| step.observation).chain(self.final_observation);
        let mut screens: Vec<_> =
            observations.filter(|observation| observation.screenshot.is_some()).map(Some).collect();
        let has_blank_picture = screens.is_empty();
        if has_blank_picture {
            screens.push(None);
        }
        for (index, observation) in screens.into_iter().enumerate() {
            let mut picture = self.screenshot_or_blank(observation)?;
            if image::guess_format(&picture)? != ImageFormat::Png {
                picture = encode_png(image::load_from_memory(&picture)?)?;
            }
            self.write_screenshot(&format!("{index}_full_screenshot.png"), picture)?;
        }

        let actions: Vec<&String> = self.steps.iter().filter_map(|step| Some(&step.action.as_ref()?.text)).collect();
        let thought_count = self.steps.iter().rposition(|step| step.thought.is_some()).map_or(0, |last| last + 1);
        let thoughts: Vec<&str> =
            self.steps[..thought_count].iter().map(|step| step.thought.unwrap_or_default()).collect();
        let result = json!({
            "task_id": self.task_id,
            "task": self.episode.task.brief.instruction,
            "final_result_response": self.episode.answer.as_deref().unwrap_or_default(),
            "action_history": actions,
            "thoughts": thoughts,
        });
        write_json(&self.folder.join(RESULT_FILE), &result)?;
        Ok(has_blank_picture)
    }

    /// Writes the task in version 2. Returns whether any step got a white picture in place of a screenshot.
    pub fn write_v2(mut self, reference_length: u32) -> Result<bool> {
        self.steps.retain(ExportedStep::belongs_in_v2);
        let answer = self.episode.answer.as_deref().map(str::trim).filter(|answer| !answer.is_empty());
        let mut entries: Vec<_> =
            self.steps.iter().map(|step| (Some(step.observation), self.v2_action(step), step.thought)).collect();
        // If the final screen was never observed, the one before it takes its place.
        let final_observation = self.final_observation.or(self.steps.last().map(|step| step.observation));
        entries.push((final_observation, ActionLine::final_answer(answer.unwrap_or_default()), self.final_thought));

        let mut history = Vec::new();
        let mut has_blank_picture = false;
        for (index, (observation, action, thought)) in entries.into_iter().enumerate() {
            has_blank_picture |= observation.is_none_or(|observation| observation.screenshot.is_none());
            let picture = self.screenshot_or_blank(observation)?;
            let extension = image::guess_format(&picture)?.extensions_str().first().unwrap_or(&"png");
            let screenshot = format!("{index:04}.{extension}");
            self.write_screenshot(&screenshot, picture)?;
            let url = action.destination.or(observation.map(|observation| observation.url.clone()));
            history.push(json!({
                "step": index,
                "screenshot": screenshot,
                "url": url.filter(|url| !url.is_empty()),
                "action": action.text,
                "action_status": action.status,
                "thought": thought,
            }));
        }

        let instruction = self.episode.task.brief.instruction.as_str();
        let result = json!({
            "schema_version": V2_FORMAT,
            "task": if instruction.is_empty() { self.task_id } else { instruction },
            "task_id": self.task_id,
            "agent_final_answer": answer,
            "reference_length": reference_length,
            "action_history": history,
        });
        write_json(&self.folder.join(RESULT_FILE), &result)?;
        Ok(has_blank_picture)
    }

    fn v2_action(&self, step: &ExportedStep) -> ActionLine {
        let is_from_v1 = self.run.manifest.imported.as_deref() == Some(V1_FORMAT);
        match &step.action {
            None => ActionLine::no_action(),
            Some(action) if is_from_v1 => ActionLine::from_v1(&action.text),
            Some(action) => action.clone(),
        }
    }

    fn screenshot_or_blank(&self, observation: Option<&Observation>) -> Result<Vec<u8>> {
        match observation.and_then(|observation| observation.screenshot.as_ref()) {
            Some(screenshot) => self.run.picture(&self.episode.id(), &screenshot.name),
            None => encode_png(RgbImage::from_pixel(1280, 720, Rgb([255; 3])).into()),
        }
    }

    fn write_screenshot(&self, name: &str, picture: Vec<u8>) -> Result<()> {
        write_file(&self.folder.join(SCREENSHOTS_FOLDER).join(name), picture)
    }
}

fn encode_png(picture: DynamicImage) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}
