//! Decides whether an episode must be played. Playing a finished episode again gives its agent a second try, so that is
//! always said.

use anyhow::Result;

use super::damage::{Remedy, warn_once};
use super::layout::{EPISODE_FILE, SCREENSHOTS};
use super::{Episode, EpisodeId, Run};
use crate::domain::verdict::CHECK;
use crate::store::archive::{Archive, WarcReader};

impl Run {
    /// Returns whether the episode must still be played: it is not finished, or its result or its steps are damaged.
    /// With `retry`, it is also played if it was lost, or if any other file that only playing can make is damaged.
    pub fn needs_playing(&self, episode_id: &EpisodeId, retry: bool) -> Result<bool> {
        let path = self.episode_folder(episode_id).join(EPISODE_FILE);
        let is_whole = match self.skip_damaged(self.read_episode(episode_id))? {
            Some(Some(episode)) if retry && episode.outcome.is_lost() => return Ok(true),
            Some(Some(episode)) => {
                self.has_whole_steps(episode_id)? && (!retry || self.has_whole_evidence(&episode)?)
            }
            Some(None) if self.has_files_of_finished_episode(episode_id) => {
                self.note_damage(self.damage(&path, "it cannot be opened", Remedy::Resume));
                false
            }
            Some(None) => return Ok(true),
            None => false,
        };
        if !is_whole {
            let attempts = self.attempts_folder(episode_id);
            let message = format!(
                "{} will be played again because its trace is damaged, so its agent gets a second try. \
                The damaged attempt will be kept in {}",
                episode_id.name(),
                attempts.display()
            );
            warn_once(&attempts, message);
        }
        Ok(!is_whole)
    }

    /// People delete all screenshots, archives or bodies to save space. That must not make the whole run play again.
    fn has_whole_evidence(&self, episode: &Episode) -> Result<bool> {
        let episode_id = episode.id();
        let keeps_screenshots = self.episode_folder(&episode_id).join(SCREENSHOTS).exists();
        let archive = self.archive(&episode_id);
        let keeps_archive = archive.path.exists() && (archive.bodies.folder.exists() || !needs_bodies(&archive));
        let has_lost_check = episode.inventory.judge.is_none()
            && self.verdicts(&episode_id)?.iter().any(|verdict| verdict.damaged && verdict.judge == CHECK);
        Ok(!has_lost_check
            && self.skip_damaged(self.listed_secrets(&episode_id))?.is_some()
            && (!keeps_screenshots || self.has_whole_screenshots(episode)?)
            && (!keeps_archive || self.has_whole_archive(episode)?))
    }
}

/// Returns whether the archive names a body that is missing or damaged.
fn needs_bodies(archive: &Archive) -> bool {
    WarcReader::open(archive).is_ok_and(|reader| !reader.damaged_bodies().is_empty())
}
