//! Merges into a run the attempts that other processes made at one episode, each in a run folder of its own. It does
//! not know how those folders reached this machine.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::layout::{self, EPISODE_FILE};
use super::{Episode, EpisodeId, Manifest, Run, RunWriter, ledger};

/// Says which folders to merge. A merge that was cut off can be done again with the same plan, and adds nothing twice.
#[derive(Serialize, Deserialize)]
pub struct MergePlan {
    episode_id: EpisodeId,
    /// The length of the run's ledger before the merge.
    ledger_length: u64,
    pub other_folders: Vec<String>,
    pub final_folder: Option<String>,
}

impl RunWriter {
    /// Returns a plan with no folders yet.
    pub fn plan_merge(&self, episode_id: EpisodeId) -> MergePlan {
        let ledger_length = fs::metadata(self.run.spending_path()).map_or(0, |ledger| ledger.len());
        MergePlan { episode_id, ledger_length, other_folders: Vec::new(), final_folder: None }
    }

    /// Makes the episode in the plan's final folder the final one and returns it, unless this run already has a final
    /// episode that was not lost. Everything else is kept as earlier attempts.
    ///
    /// The plan's folders are in `inbox`, which must be on the same file system as the run.
    pub fn merge(&self, inbox: &Path, plan: &MergePlan) -> Result<Option<Episode>> {
        let episode_id = &plan.episode_id;
        let source_in = |name: &String| Run::new(&inbox.join(name), self.run.manifest.without_episodes());
        let destination = self.run.episode_folder(episode_id);
        let final_attempt = plan.final_folder.as_ref().map(|name| source_in(name).episode_folder(episode_id));
        let is_needed = self.run.needs_playing(episode_id, true)?;
        let final_attempt = final_attempt.filter(|attempt| is_needed && attempt.exists());
        if final_attempt.is_some() {
            self.move_to_attempts(episode_id, &destination)?;
        }
        let mut accepted = None;
        for source in plan.other_folders.iter().chain(&plan.final_folder).map(source_in) {
            self.take_bodies(&source)?;
            let mut earlier_attempts: Vec<_> = layout::children(source.attempts_folder(episode_id)).collect();
            // Their names are numbers, so a shorter one is lower.
            earlier_attempts.sort_by_key(|attempt| (attempt.as_os_str().len(), attempt.clone()));
            for attempt in earlier_attempts {
                self.move_to_attempts(episode_id, &attempt)?;
            }
            self.add_new_calls(&source.spending_lines()?, plan.ledger_length)?;

            let latest_attempt = source.episode_folder(episode_id);
            if Some(&latest_attempt) == final_attempt.as_ref() {
                accepted = Some(self.accept_as_final(episode_id, &latest_attempt, &destination)?);
            } else {
                self.move_to_attempts(episode_id, &latest_attempt)?;
            }
        }
        Ok(accepted)
    }

    /// Moves the source's bodies into this run. Each is named by its content, so it may replace one that is here.
    fn take_bodies(&self, source: &Run) -> io::Result<()> {
        let folder = self.run.bodies().folder;
        for body in layout::children(source.bodies().folder) {
            fs::create_dir_all(&folder)?;
            fs::rename(&body, folder.join(body.file_name().unwrap_or_default()))?;
        }
        Ok(())
    }

    /// Adds the lines that the ledger does not have after this offset. Their times make all lines distinct.
    fn add_new_calls(&self, lines: &[u8], offset: u64) -> io::Result<()> {
        let path = self.run.spending_path();
        let mut merged = Vec::new();
        if path.exists() {
            let mut file = File::open(&path)?;
            file.seek(SeekFrom::Start(offset))?;
            file.read_to_end(&mut merged)?;
        }
        let merged: HashSet<_> = merged.split_inclusive(|byte| *byte == b'\n').collect();
        let new_lines = lines.split_inclusive(|byte| *byte == b'\n').filter(|line| !merged.contains(line));
        ledger::append(&path, &new_lines.collect::<Vec<_>>().concat())
    }

    /// Gives a finished attempt the next number in this run, and moves its folder to `destination`.
    fn accept_as_final(&self, episode_id: &EpisodeId, attempt_folder: &Path, destination: &Path) -> Result<Episode> {
        let episode_path = attempt_folder.join(EPISODE_FILE);
        let episode = Episode { attempt: self.next_attempt(episode_id), ..layout::read_json(&episode_path)? };
        layout::write_json(&episode_path, &episode)?;
        layout::create_parent_folder(destination)?;
        fs::rename(attempt_folder, destination)?;
        self.pictures.deduplicate(destination);
        Ok(episode)
    }
}

impl Manifest {
    /// Returns a copy with no planned episodes.
    pub fn without_episodes(&self) -> Self {
        Self { planned: Vec::new(), ..self.clone() }
    }
}
