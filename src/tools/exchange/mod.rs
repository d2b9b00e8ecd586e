//! Brings other harnesses' trajectories in as runs, and writes runs out in their formats.

mod atif;
mod bundle;
mod draft;
mod gif;
mod grammar;
mod gui_world;
mod human_labels;
pub mod labels;
mod leaderboard;
mod submission;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::datasets::{Suite, SuiteSource};
use crate::domain::settings::{AgentSettings, Settings};
use crate::domain::task::Task;
use crate::store::trace::{EpisodeId, Manifest, Run, RunWriter};
use crate::text;
use draft::Draft;

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumMessage, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    /// The Online-Mind2Web leaderboard's
    #[strum(serialize = "online-mind2web-v2")]
    V2,
    /// Its earlier format, which the authors' WebJudge also reads
    #[strum(serialize = "online-mind2web-v1")]
    V1,
    /// Harbor's Agent Trajectory Interchange Format, v1.8
    Atif,
    /// Each episode as a video, with a record of its keyframes as GUI-World has them. Needs ffmpeg
    GuiWorld,
    /// An animation of each episode, with its actions drawn in
    Gif,
    /// The run itself, for others to check, judge and replay
    Bundle,
    /// People's labels with their history, as a file that ends in .xlsx, .csv or .jsonl
    Labels,
}

pub struct Export {
    pub format: Format,
    /// The one that a submission is made of.
    pub repeat: u32,
    /// A submission may lack some of the suite's tasks.
    pub partial: bool,
    /// For tasks that have none.
    pub reference_length: Option<u32>,
    /// The tasks to animate. None means all.
    pub only: Vec<String>,
    /// What a bundle leaves out.
    pub without_content: bool,
    pub without_answers: bool,
}

pub struct Import {
    pub agent: String,
    /// Gives the tasks what the file leaves out: site, level, types and check.
    pub suite: Option<Suite>,
    pub without_screenshots: bool,
}

/// Gives what the user should know, with what was done first.
pub async fn export(run: &Run, export: &Export, out: &Path) -> Result<Vec<String>> {
    let draft = Draft::beside(out)?;
    let run = &run.masked()?;
    let mut notes = write(run, export, draft, out).await?;
    notes.extend(run.masking_note());
    Ok(notes)
}

async fn write(run: &Run, export: &Export, draft: Draft<'_>, out: &Path) -> Result<Vec<String>> {
    let notes = match export.format {
        Format::V1 | Format::V2 => leaderboard::write(run, export, &draft.folder)?,
        Format::Atif => atif::write(run, &draft.folder)?,
        Format::GuiWorld => gui_world::write(run, &draft.folder).await?,
        Format::Bundle => bundle::write(run, export, &draft.folder)?,
        Format::Labels => {
            let ((bytes, count), file) = (labels::write(run, out)?, draft.folder.join("labels"));
            put(&file, bytes)?;
            return draft.keep_file(file).map(|()| vec![format!("Labels written: {count}.")]);
        }
        Format::Gif if has_ending(out, "gif") => {
            let file = gif::write_one(run, &export.only, &draft.folder)?;
            return draft.keep_file(file).map(|()| Vec::new());
        }
        Format::Gif => gif::write(run, &export.only, &draft.folder)?,
    };
    if has_ending(out, "zip") { draft.keep_as_zip() } else { draft.keep_folder() }.map(|()| notes)
}

pub fn import(path: &Path, import: &Import, out: &Path) -> Result<Vec<String>> {
    ensure!(
        path.exists(),
        "{} does not exist; give a submission's folder or zip, or a human_label.json",
        path.display()
    );
    ensure!(
        import.suite.as_ref().is_none_or(|suite| !suite.has_questions() && suite.items.is_none()),
        "--tasks has questions or items, whose gold answers an import cannot use; give a file of site tasks"
    );
    let draft = Draft::beside(out)?;
    let notes = if has_ending(path, "zip") {
        let unpacked = draft.scratch.path().join("unpacked");
        crate::files::unpack::zip(path, &unpacked).with_context(|| format!("cannot unpack {}", path.display()))?;
        submission::read(&unpacked, import, &draft.folder)?
    } else if path.is_dir() {
        submission::read(path, import, &draft.folder)?
    } else if path.ends_with(submission::RESULT) {
        submission::read(&std::path::absolute(path)?.with_file_name(""), import, &draft.folder)?
    } else {
        human_labels::read(path, import, &draft.folder).with_context(|| format!("cannot import {}", path.display()))?
    };
    draft.keep_folder().map(|()| notes)
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case(ending)) && !path.is_dir()
}

fn put(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn put_json(path: &Path, value: &impl Serialize) -> Result<()> {
    put(path, serde_json::to_string_pretty(value)? + "\n")
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(serde_json::from_str(&crate::datasets::decode::text(&crate::files::limit::read(path)?)?)?)
}

impl Import {
    fn task(&self, id: &str, instruction: &str) -> Task {
        let known = self.suite.iter().flat_map(|suite| &suite.tasks).find(|task| task.id == id);
        let mut task = known.cloned().unwrap_or_default();
        task.id = id.to_owned();
        if !instruction.trim().is_empty() {
            task.brief.instruction = text::nfc(instruction.trim());
        }
        task.rubric.solution.clear();
        task
    }

    fn suite_notes(&self, tasks: &[Task]) -> Vec<String> {
        let Some(Suite { source: SuiteSource { name, .. }, tasks: known, .. }) = &self.suite else { return Vec::new() };
        let beyond = |these: &[Task], those: &[Task]| {
            these.iter().filter(|task| those.iter().all(|other| other.id != task.id)).count()
        };
        let notes = [
            (beyond(tasks, known), format!("Tasks that {name} does not have, and that so have no level")),
            (beyond(known, tasks), format!("Tasks of {name} that were not attempted, and are in no figure")),
        ];
        notes.into_iter().filter(|(count, _)| *count > 0).map(|(count, note)| format!("{note}: {count}.")).collect()
    }

    fn begin(&self, agent: &str, format: &str, tasks: &[Task], folder: &Path) -> Result<RunWriter> {
        let mut ids = std::collections::HashSet::new();
        if let Some(repeated) = tasks.iter().find(|task| !ids.insert(&task.id)) {
            anyhow::bail!("the task {:?} is there twice; import one attempt at each task at a time", repeated.id);
        }
        let own = SuiteSource { name: "online-mind2web".to_owned(), sha256: String::new(), revision: None };
        let suite = Suite {
            source: self.suite.as_ref().map_or(own, |suite| suite.source.clone()),
            tasks: tasks.to_vec(),
            items: None,
        };
        let settings =
            Settings { agent: AgentSettings { model: agent.to_owned(), ..Default::default() }, ..Default::default() };
        let planned = tasks.iter().map(|task| EpisodeId { task: task.id.clone(), repeat: 1 }).collect();
        let manifest = Manifest::new(settings, &suite, Default::default(), planned)?;
        let suite_size = self.suite.as_ref().map(|suite| suite.tasks.len());
        let is_outside =
            |task: &&Task| self.suite.as_ref().is_some_and(|suite| suite.tasks.iter().all(|own| own.id != task.id));
        let outside_suite = tasks.iter().filter(is_outside).map(|task| task.id.clone()).collect();
        RunWriter::open(
            folder,
            Manifest { imported: Some(format.to_owned()), suite_size, outside_suite, ..manifest },
            false,
        )
    }
}
