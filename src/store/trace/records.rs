//! Reads a run's episodes, and parses every record of theirs. Callers do not need to know whether the run is sealed or
//! masked.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::damage::Remedy;
use super::episode::Inventory;
use super::layout::{self, ABANDONED, EPISODE_FILE, LOCK, SECRETS, VERDICTS};
use super::sealing::{self, AnswerSealer};
use super::{Episode, EpisodeId, Fidelity, Run};
use crate::store::archive::WarcReader;
use crate::text::digest_of_files;

/// The part of `episode.json` that says what the episode's other files should hold.
#[derive(Deserialize)]
pub(super) struct EpisodeOutline {
    pub steps: usize,
    #[serde(default)]
    pub inventory: Inventory,
    pub replay: Option<Fidelity>,
}

impl Run {
    /// Returns the final episode, if there is one yet. A damaged one is named, and counts as unfinished.
    pub fn episode(&self, episode_id: &EpisodeId) -> Result<Option<Episode>> {
        Ok(self.skip_damaged(self.read_episode(episode_id))?.flatten())
    }

    /// Returns the final episode, if there is one yet, and fails if it is damaged.
    pub fn read_episode(&self, episode_id: &EpisodeId) -> Result<Option<Episode>> {
        if self.is_left_out(episode_id) {
            return Ok(None);
        }
        let path = self.episode_folder(episode_id).join(EPISODE_FILE);
        let is_expected = || self.has_files_of_finished_episode(episode_id) && !self.is_locked(episode_id, LOCK);
        if !path.exists() && !is_expected() {
            return Ok(None);
        }
        self.read_record(episode_id, &path, Remedy::Resume).map(Some)
    }

    /// Returns whether the episode has finished and is not left out. It reads no file.
    pub fn has_episode(&self, episode_id: &EpisodeId) -> bool {
        !self.is_left_out(episode_id) && self.episode_folder(episode_id).join(EPISODE_FILE).exists()
    }

    fn is_left_out(&self, episode_id: &EpisodeId) -> bool {
        self.masked_view.as_ref().is_some_and(|view| view.left_out.contains(episode_id))
    }

    /// Returns `None` if the episode is unfinished or damaged.
    pub(super) fn episode_outline(&self, episode_id: &EpisodeId) -> Option<EpisodeOutline> {
        layout::read_json(&self.episode_folder(episode_id).join(EPISODE_FILE)).ok()
    }

    /// These files are written just before `episode.json`, or after it.
    pub(super) fn has_files_of_finished_episode(&self, episode_id: &EpisodeId) -> bool {
        let has = |name| self.episode_folder(episode_id).join(name).exists();
        (has(VERDICTS) || has(SECRETS)) && !has(ABANDONED)
    }

    /// Returns whether a command holds this lock of the episode's run, and so may be about to write a file.
    pub(super) fn is_locked(&self, episode_id: &EpisodeId, lock_name: &str) -> bool {
        let lock = File::open(self.shard_of(episode_id).folder.join(lock_name));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Returns the final episodes of these tasks, or of all tasks if the list is empty.
    pub fn episodes(&self, task_ids: &[String]) -> Result<Vec<Episode>> {
        let mut episodes = Vec::new();
        for episode_id in &self.manifest.planned {
            let is_wanted = task_ids.is_empty() || task_ids.contains(&episode_id.task);
            if is_wanted && let Some(episode) = self.episode(episode_id)? {
                episodes.push(episode);
            }
        }
        for id in task_ids {
            if episodes.iter().all(|episode| episode.task.id != *id) {
                bail!("{} has no finished episode of the task {id}", self.folder.display());
            }
        }
        Ok(episodes)
    }

    /// Returns modification times that change whenever the episode finishes or gets a verdict.
    pub fn modification_times(&self, episode_id: &EpisodeId) -> [Option<SystemTime>; 2] {
        let folder = self.episode_folder(episode_id);
        [EPISODE_FILE, VERDICTS].map(|name| fs::metadata(folder.join(name)).and_then(|file| file.modified()).ok())
    }

    /// Returns the model that the server said had answered, in the first finished episode that has a reply.
    pub fn served_model(&self) -> Result<Option<String>> {
        for episode_id in self.manifest.planned.iter().filter(|episode_id| self.has_episode(episode_id)) {
            let steps = self.skip_damaged(self.steps(episode_id))?.unwrap_or_default();
            if let Some(step) = steps.iter().find(|step| step.turn.own_reply().is_some()) {
                return Ok(step.turn.served_model());
            }
        }
        Ok(None)
    }

    /// Returns whether the network archive and its bodies are as they were recorded, and names what is not.
    ///
    /// An episode may have none.
    pub fn has_whole_archive(&self, episode: &Episode) -> Result<bool> {
        let archive = self.archive(&episode.id());
        let path = archive.path.clone();
        let recorded = self.episode_outline(&episode.id()).and_then(|outline| outline.inventory.archive_sha256);
        let is_whole = match &recorded {
            _ if !path.exists() => Ok(recorded.is_none()),
            _ if !path.is_file() => Ok(false),
            Some(recorded) => digest_of_files(std::slice::from_ref(&path)).map(|digest| digest == *recorded),
            None => WarcReader::open(&archive).map(|reader| !reader.is_truncated),
        };
        let is_whole = is_whole.with_context(|| format!("cannot read {}", path.display()))?;
        if !is_whole {
            let remedy = if path.exists() { Remedy::Retry } else { Remedy::Restore };
            self.note_damage(self.damage(&path, "it is torn or changed", remedy));
        }
        if !is_whole || !path.exists() {
            return Ok(is_whole);
        }
        let damaged_bodies = WarcReader::open(&archive)?.damaged_bodies();
        // A folder that is gone is named once, and not for each of its bodies.
        let named = if archive.bodies.folder.exists() {
            &damaged_bodies[..]
        } else {
            std::slice::from_ref(&archive.bodies.folder)
        };
        for path in named.iter().take(damaged_bodies.len()) {
            self.note_damage(self.damage(path, "it is not the body that was recorded", Remedy::Retry));
        }
        Ok(damaged_bodies.is_empty())
    }

    /// Reads one of the episode's JSON files. The remedy is for the case that it is damaged or missing.
    pub(super) fn read_record<T: DeserializeOwned>(
        &self,
        episode_id: &EpisodeId,
        path: &Path,
        remedy: Remedy,
    ) -> Result<T> {
        let bytes = layout::read_file(path).map_err(|error| self.read_error(path, error, remedy))?;
        self.parse_record(episode_id, path, &bytes, remedy)
    }

    /// Every record of an episode is parsed here, so none escapes unsealing or masking.
    pub(super) fn parse_record<T: DeserializeOwned>(
        &self,
        episode_id: &EpisodeId,
        path: &Path,
        json: &[u8],
        remedy: Remedy,
    ) -> Result<T> {
        let json = layout::without_byte_order_mark(json);
        let explain = |error| self.parse_error(path, &error, remedy);
        if !self.manifest.is_sealed() && self.masked_view.is_none() {
            return serde_json::from_slice(json).map_err(explain);
        }
        let mut record = serde_json::from_slice(json).map_err(explain)?;
        if self.manifest.is_sealed() {
            sealing::unseal(&mut record);
        }
        if let Some(view) = &self.masked_view {
            view.episode_mask(episode_id)?.apply(&mut record);
        }
        serde_json::from_value(record).map_err(explain)
    }

    /// Seals a record that is added to a bundle, so that the bundle can still be shared after it has been judged.
    pub(super) fn seal_if_bundle(&self, episode_id: &EpisodeId, record: &impl Serialize) -> Result<Value> {
        let mut record = serde_json::to_value(record)?;
        if self.manifest.is_sealed()
            && let Some(episode) = self.episode(episode_id)?
        {
            AnswerSealer::of(&episode).seal(&mut record);
        }
        Ok(record)
    }
}
