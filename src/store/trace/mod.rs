//! Reads and writes the run folder, which `docs/reference/run-folder.md` describes. It knows no browser, and calls
//! no model.
//!
//! [`Run`] reads a run, [`RunWriter`] starts or resumes one, and [`Recorder`] writes one attempt at an episode.

mod damage;
mod description;
mod episode;
mod episode_id;
mod fidelity;
mod labels;
mod layout;
mod ledger;
mod lines;
mod manifest;
mod masked_view;
mod masking;
#[cfg(feature = "temporal")]
mod merge;
mod open_calls;
mod outcome;
mod pictures;
mod recorder;
mod records;
mod requests;
mod resuming;
mod sealing;
mod secrets;
mod shards;
mod shared_pictures;
mod step;
mod steps_file;
mod totals;
mod uploads;
mod verdicts;
mod withholding;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub use damage::Damage;
pub use episode::Episode;
pub use episode_id::EpisodeId;
pub use fidelity::{Divergence, DivergenceKind, Fidelity};
pub use labels::LabelStore;
pub use layout::{ARCHIVE_FILE, EPISODE_FILE, STEPS_FILE, file_name, is_hidden};
#[cfg(feature = "temporal")]
pub use layout::{BODIES, OPEN_CALLS, SPENDING_FILE};
#[cfg(feature = "temporal")]
pub use ledger::has_answered;
pub use ledger::{CostScope, Ledger, LedgerBackup, Spending, spent_towards_cap};
pub use manifest::{Manifest, Shards};
pub use masked_view::RunMasks;
pub use masking::masked;
#[cfg(feature = "temporal")]
pub use merge::MergePlan;
pub use outcome::{ErrorSource, FaultOwner, Limit, Outcome, Status};
pub use recorder::Recorder;
pub use sealing::AnswerSealer;
pub use secrets::add_local_folders;
pub use shared_pictures::SharedPictures;
pub use step::{ActionRecord, Step, Timings, Turn};
pub use totals::{SearchUsage, Totals};
pub use withholding::{WITHHELD, withhold};
pub use writer::{ExclusiveWork, RunWriter, require_no_run_file};

use crate::domain::verdict::JudgeId;
use crate::files::FileAccess;
use crate::store::archive::{Archive, BodyStore};
use damage::{DamageLog, Remedy};
use layout::{ATTEMPTS, EPISODES, MANIFEST, MANIFEST_COPY};
use masked_view::MaskedView;
use shards::JoinedShards;

/// A run folder that is open for reading.
#[derive(Debug, Clone)]
pub struct Run {
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// The shards that the run is joined from. A run without shards has none.
    joined_shards: Arc<JoinedShards>,
    /// Present if the run is read with its secrets masked.
    masked_view: Option<Arc<MaskedView>>,
    /// Present if the folder may be lost with its machine, as a Temporal worker's may.
    pub ledger_backup: Option<Arc<dyn LedgerBackup>>,
    damage_log: Arc<DamageLog>,
}

impl Run {
    pub fn new(folder: &Path, manifest: Manifest) -> Self {
        Self {
            folder: folder.to_owned(),
            manifest,
            joined_shards: Arc::default(),
            masked_view: None,
            ledger_backup: None,
            damage_log: Arc::default(),
        }
    }

    /// Opens a run's folder, or a folder that holds the shards of one run.
    pub fn open(folder: &Path) -> Result<Self> {
        let manifest_path = folder.join(MANIFEST);
        let shard_folders = layout::shard_folders_in(folder);
        if !layout::has_manifest(folder) && !shard_folders.is_empty() {
            return Self::open_shards(folder, &shard_folders);
        }
        let shown = folder.display();
        ensure!(!folder.is_file(), "{shown} is not a run's folder. If it is a zipped bundle, unzip it first");
        ensure!(
            layout::has_manifest(folder),
            "{shown} is not a run: it has no {MANIFEST}. Give the folder that `run` wrote"
        );
        let stored = read_manifest(folder)?;
        let manifest = Manifest::upgrade(stored).with_context(|| format!("cannot read {}", manifest_path.display()))?;
        Ok(Self::new(folder, manifest))
    }

    /// Opens a run for work that needs its content, and not only its figures.
    pub fn open_with_content(folder: &Path) -> Result<Self> {
        let run = Self::open(folder)?;
        ensure!(
            !run.manifest.withheld,
            "{} was shared without its content, so it can only be reported on",
            folder.display()
        );
        Ok(run)
    }

    /// Opens the run in a folder if it has results, in which case a new command would have to resume it.
    pub fn open_if_has_results(folder: &Path) -> Option<Self> {
        Self::open(folder).ok().filter(|_| layout::has_results(folder))
    }

    /// Opens the run in a folder, or else every run directly inside the folder. Shards are not joined.
    pub fn open_all_in(folder: &Path) -> Result<Vec<Self>> {
        let mut run_folders = Vec::new();
        for child in layout::children(folder.to_owned()) {
            if layout::has_manifest(&child) {
                run_folders.push(child);
            } else {
                run_folders.extend(layout::shard_folders_in(&child));
            }
        }
        run_folders.sort();
        if run_folders.is_empty() || layout::has_manifest(folder) {
            run_folders = vec![folder.to_owned()];
        }
        run_folders.iter().map(|path| Self::open(path)).collect()
    }

    /// Returns the name of the run's folder. A shard's name begins with the name of the folder around it.
    pub fn name(&self) -> String {
        let folder = self.folder.canonicalize().unwrap_or_default();
        let own_name = layout::folder_name(&folder);
        match layout::parent_of_shard(&folder) {
            Some(parent) => format!("{}-{own_name}", layout::folder_name(parent)),
            None => own_name,
        }
    }

    /// Returns a text that tells this run from another run of the same name.
    pub fn identity(&self) -> String {
        format!("{}@{:.0}", self.name(), self.manifest.created)
    }

    /// Returns the folder of the episode's latest attempt.
    pub fn episode_folder(&self, episode_id: &EpisodeId) -> PathBuf {
        self.shard_of(episode_id).folder.join(EPISODES).join(episode_id.name())
    }

    /// Returns the folder that holds the episode's earlier attempts.
    fn attempts_folder(&self, episode_id: &EpisodeId) -> PathBuf {
        self.folder.join(ATTEMPTS).join(episode_id.name())
    }

    pub fn archive_path(&self, episode_id: &EpisodeId) -> PathBuf {
        self.episode_folder(episode_id).join(ARCHIVE_FILE)
    }

    pub fn archive(&self, episode_id: &EpisodeId) -> Archive {
        Archive { path: self.archive_path(episode_id), bodies: self.shard_of(episode_id).bodies() }
    }

    /// Only a bundle's bodies are masked, so only those are for others to read.
    fn bodies(&self) -> BodyStore {
        let access = if self.manifest.masked { FileAccess::Umask } else { FileAccess::Owner };
        BodyStore::new(self.folder.join(layout::BODIES), access)
    }

    pub fn verdict_path(&self, episode_id: &EpisodeId, judge: &JudgeId) -> PathBuf {
        layout::verdict_path(&self.episode_folder(episode_id), judge)
    }

    /// Returns the path of the file that logs a judge's model calls on the episode.
    pub fn judge_calls_path(&self, episode_id: &EpisodeId, judge: &JudgeId) -> PathBuf {
        self.verdict_path(episode_id, judge).with_extension("calls.jsonl")
    }
}

/// Reads `run.json`, or its copy if it is damaged.
fn read_manifest(folder: &Path) -> Result<Value> {
    let path = folder.join(MANIFEST);
    let error = match layout::read_json(&path) {
        Ok(stored) => return Ok(stored),
        Err(error) => error,
    };
    let cause = match error.downcast_ref() {
        Some(parse_error) => damage::parse_failure(parse_error),
        None if path.exists() => return Err(error),
        None => "it cannot be opened",
    };
    let copy =
        layout::read_json(&folder.join(MANIFEST_COPY)).map_err(|_| Damage::new(&path, cause, Remedy::Restore))?;
    Damage::new(&path, cause, Remedy::UseCopy).warn();
    Ok(copy)
}
