//! This module imports other harnesses' trajectories as runs, and exports runs in other formats. It calls no model and
//! opens no browser.

mod atif;
mod bundle;
pub mod checksums;
mod draft;
mod file_io;
mod gif;
mod gui_world;
mod imported_run;
pub mod labels;
mod mind2web;
mod notes;
mod traffic;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use strum::{Display, EnumMessage, VariantArray};

pub use bundle::read_stated_report;

use crate::datasets::Suite;
use crate::files::unpack;
use crate::store::trace::{EpisodeId, Run};
use draft::OutputDraft;
use file_io::{has_extension, write_file};
use traffic::{har, wacz};

#[derive(Debug, Clone, Copy, PartialEq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ExportFormat {
    /// A submission for the Online-Mind2Web leaderboard
    #[strum(serialize = "online-mind2web-v2")]
    Mind2WebV2,
    /// Online-Mind2Web's earlier format, which its authors' WebJudge also reads
    #[strum(serialize = "online-mind2web-v1")]
    Mind2WebV1,
    /// Harbor's Agent Trajectory Interchange Format, v1.8
    Atif,
    /// Each episode as a video, with a record of its keyframes in GUI-World's format. Needs ffmpeg
    GuiWorld,
    /// An animation of each episode, with its actions drawn in
    Gif,
    /// The run itself, for others to check, judge and replay
    Bundle,
    /// The recorded pages as a web archive, which pywb and ReplayWeb.page open
    Wacz,
    /// The recorded traffic in HAR 1.2, which Playwright and WebArena-Verified read
    Har,
    /// People's labels with their history, as a file that ends in .xlsx, .csv or .jsonl
    Labels,
}

impl ExportFormat {
    /// Returns whether the export can be limited to some of the run's tasks.
    pub fn can_choose_tasks(self) -> bool {
        matches!(self, Self::Gif | Self::Bundle | Self::Wacz | Self::Har)
    }
}

/// The options of an export.
pub struct ExportOptions {
    pub format: ExportFormat,
    /// The repeat that a submission is made of.
    pub repeat: u32,
    /// Whether a submission may lack some of the suite's tasks.
    pub partial: bool,
    /// The reference length that a submission states for tasks that have none.
    pub reference_length: Option<u32>,
    /// The ids of the tasks to export. An empty list means all tasks.
    pub only: Vec<String>,
    /// Whether a bundle leaves out what pages and models said.
    pub without_content: bool,
    /// Whether a bundle also leaves out gold answers, checks, and the agent's answers and actions.
    pub without_answers: bool,
}

/// The options of an import.
pub struct ImportOptions {
    pub agent: String,
    /// This suite gives the tasks what the imported files leave out: the site, level, types and check.
    pub suite: Option<Suite>,
    /// Whether a submission is accepted although some of its screenshots are missing.
    pub without_screenshots: bool,
    /// The position of each task in the suite.
    task_index_by_id: HashMap<String, usize>,
}

/// Writes the run to `out`, with its secrets masked. Returns notes for the user, of which the first says what was done.
pub async fn export(run: &Run, options: &ExportOptions, out: &Path) -> Result<Vec<String>> {
    let draft = OutputDraft::beside(out)?;
    let run = run.masked_without(damaged_episodes(run, options)?)?;
    let mut notes = write_export(&run, options, draft, out).await?;
    match run.left_out_count() {
        0 => {}
        count if options.format == ExportFormat::Labels => {
            notes.push(format!("Episodes whose notes are withheld, because their secrets are not all known: {count}."));
        }
        count => notes.push(format!("Episodes that are left out, because a file of theirs is damaged: {count}.")),
    }
    notes.extend(run.masking_note());
    Ok(notes)
}

/// Returns the episodes that the export could not show whole.
fn damaged_episodes(run: &Run, options: &ExportOptions) -> Result<HashSet<EpisodeId>> {
    let mut damaged = HashSet::new();
    if options.format == ExportFormat::Labels {
        return Ok(damaged);
    }
    // A bundle is still of use without a picture, and whoever opens it is told that the picture is missing.
    let needs_screenshots = !matches!(options.format, ExportFormat::Bundle | ExportFormat::Wacz | ExportFormat::Har);
    for episode_id in
        run.manifest.planned.iter().filter(|id| options.only.is_empty() || options.only.contains(&id.task))
    {
        let is_whole = match run.skip_damaged(run.read_episode(episode_id))? {
            Some(Some(episode)) => {
                run.has_whole_steps(episode_id)? && (!needs_screenshots || run.has_whole_screenshots(&episode)?)
            }
            Some(None) => continue,
            None => false,
        };
        if !is_whole {
            damaged.insert(episode_id.clone());
        }
    }
    Ok(damaged)
}

async fn write_export(run: &Run, options: &ExportOptions, draft: OutputDraft<'_>, out: &Path) -> Result<Vec<String>> {
    let notes = match options.format {
        ExportFormat::Mind2WebV1 | ExportFormat::Mind2WebV2 => mind2web::export::write(run, options, &draft.folder)?,
        ExportFormat::Atif => atif::write(run, &draft.folder)?,
        ExportFormat::GuiWorld => gui_world::write(run, &draft.folder).await?,
        ExportFormat::Bundle => bundle::write(run, options, &draft.folder)?,
        ExportFormat::Wacz if has_extension(out, "wacz") => {
            let notes = wacz::write(run, &options.only, &draft.folder)?;
            return draft.persist_as_zip().map(|()| notes);
        }
        ExportFormat::Wacz => {
            let package = draft.scratch_path("package");
            let notes = wacz::write(run, &options.only, &package)?;
            draft::zip_folder(&package, &draft.folder.join("pages.wacz"))?;
            notes
        }
        ExportFormat::Har if has_extension(out, "har") => {
            let (file, notes) = har::write_one(run, &options.only, &draft.folder)?;
            return draft.persist_file(&file).map(|()| notes);
        }
        ExportFormat::Har => har::write_each(run, &options.only, &draft.folder)?,
        ExportFormat::Labels => {
            let exported = labels::export(run, out)?;
            let file = draft.folder.join("labels");
            write_file(&file, exported.bytes)?;
            draft.persist_file(&file)?;
            return Ok(vec![format!("Labels written: {}.", exported.label_count)]);
        }
        ExportFormat::Gif if has_extension(out, "gif") => {
            let file = gif::write_one(run, &options.only, &draft.folder)?;
            draft.persist_file(&file)?;
            return Ok(Vec::new());
        }
        ExportFormat::Gif => gif::write(run, &options.only, &draft.folder)?,
    };
    if has_extension(out, "zip") {
        draft.persist_as_zip()?;
    } else {
        draft.persist_folder()?;
    }
    Ok(notes)
}

/// Imports a submission or a `human_label.json` into `out`. Returns notes for the user, of which the first says what
/// was done.
pub fn import(path: &Path, options: &ImportOptions, out: &Path) -> Result<Vec<String>> {
    ensure!(
        path.exists(),
        "{} does not exist; give a submission's folder or zip, or a human_label.json",
        path.display()
    );
    ensure!(
        options.suite.as_ref().is_none_or(|suite| !suite.has_questions() && suite.items.is_none()),
        "--tasks has questions or items, whose gold answers an import cannot use; give a file of site tasks"
    );
    let draft = OutputDraft::beside(out)?;
    let notes = if has_extension(path, "zip") {
        let unpacked = draft.scratch_path("unpacked");
        unpack::zip(path, &unpacked).with_context(|| format!("cannot unpack {}", path.display()))?;
        mind2web::import::read(&unpacked, options, &draft.folder)?
    } else if path.is_dir() {
        mind2web::import::read(path, options, &draft.folder)?
    } else if path.ends_with(mind2web::RESULT_FILE) {
        let task_folder = std::path::absolute(path)?.with_file_name("");
        mind2web::import::read(&task_folder, options, &draft.folder)?
    } else {
        mind2web::human_labels::read(path, options, &draft.folder)
            .with_context(|| format!("cannot import {}", path.display()))?
    };
    draft.persist_folder()?;
    Ok(notes)
}
