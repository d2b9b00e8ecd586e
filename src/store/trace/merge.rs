//! Merges into a run the attempts that other processes made at one episode, each in a run folder of its own. It does
//! not know how those folders reached this machine.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::layout::{self, EPISODE_FILE};
use super::{Episode, EpisodeId, Manifest, Run, RunWriter, ledger};

impl RunWriter {
    /// Makes the episode in `final_folder` the final one and returns it, unless this run already has a final episode
    /// that was not lost. Everything else is kept as earlier attempts.
    ///
    /// All the folders must be on the same file system as the run.
    pub fn merge(
        &self,
        episode_id: &EpisodeId,
        other_folders: &[impl AsRef<Path>],
        final_folder: Option<&Path>,
    ) -> Result<Option<Episode>> {
        let destination = self.run.episode_folder(episode_id);
        let accepts_final = final_folder.is_some() && self.run.needs_playing(episode_id, true)?;
        if accepts_final {
            self.move_to_attempts(episode_id, &destination)?;
        }
        let mut accepted = None;
        for folder in other_folders.iter().map(AsRef::as_ref).chain(final_folder) {
            let source = Run::new(folder, self.run.manifest.without_episodes());
            let earlier_attempts = (1..).map(|number| source.attempts_folder(episode_id).join(number.to_string()));
            for attempt in earlier_attempts.take_while(|attempt| attempt.exists()) {
                self.move_to_attempts(episode_id, &attempt)?;
            }
            ledger::append(&self.run.spending_path(), &source.spending_lines()?)?;

            let latest_attempt = source.episode_folder(episode_id);
            if accepts_final && Some(folder) == final_folder {
                accepted = Some(self.accept_as_final(episode_id, &latest_attempt, &destination)?);
            } else {
                self.move_to_attempts(episode_id, &latest_attempt)?;
            }
        }
        Ok(accepted)
    }

    /// Gives a finished attempt the next number in this run, and moves its folder to `destination`.
    fn accept_as_final(&self, episode_id: &EpisodeId, attempt_folder: &Path, destination: &Path) -> Result<Episode> {
        let episode_path = attempt_folder.join(EPISODE_FILE);
        let episode = Episode { attempt: self.next_attempt(episode_id), ..layout::read_json(&episode_path)? };
        layout::write_json(&episode_path, &episode)?;
        layout::create_parent_folder(destination)?;
        fs::rename(attempt_folder, destination)?;
        Ok(episode)
    }
}

impl Manifest {
    /// Returns a copy with no planned episodes.
    pub fn without_episodes(&self) -> Self {
        Self { planned: Vec::new(), ..self.clone() }
    }
}
