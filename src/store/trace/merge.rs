//! Takes into a run what other processes wrote for one of its slots, each in a run folder of its own.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{EPISODE, Episode, EpisodeId, Run, RunWriter, read_json, write_json};

impl RunWriter {
    /// The episode in `standing` becomes the final one, unless the agent has played one here already. All else is kept
    /// as earlier attempts. The folders must be on the run's file system. Gives the episode if it was taken.
    pub fn merge(
        &self,
        episode_id: &EpisodeId,
        others: &[impl AsRef<Path>],
        standing: Option<&Path>,
    ) -> Result<Option<Episode>> {
        let (home, takes) =
            (self.run.episode_folder(episode_id), standing.is_some() && self.run.needs(episode_id, true)?);
        if takes {
            self.shelve(episode_id, &home)?;
        }
        let mut taken = None;
        for folder in others.iter().map(AsRef::as_ref).chain(standing) {
            let theirs = Run::new(folder, self.run.manifest.outline());
            let earlier = (1..).map(|n| theirs.attempts_folder(episode_id).join(n.to_string()));
            earlier.take_while(|attempt| attempt.exists()).try_for_each(|attempt| self.shelve(episode_id, &attempt))?;
            super::ledger::append(&self.run.spending_path(), &theirs.spending_lines()?)?;
            let last = theirs.episode_folder(episode_id);
            if !takes || Some(folder) != standing {
                self.shelve(episode_id, &last)?;
                continue;
            }
            let episode = Episode { attempt: self.next_attempt(episode_id), ..read_json(&last.join(EPISODE))? };
            write_json(&last.join(EPISODE), &episode)?;
            home.parent().map(fs::create_dir_all).transpose()?;
            fs::rename(last, &home)?;
            taken = Some(episode);
        }
        Ok(taken)
    }
}

impl super::Manifest {
    /// With no slot planned.
    pub fn outline(&self) -> Self {
        Self { planned: Vec::new(), ..self.clone() }
    }
}
