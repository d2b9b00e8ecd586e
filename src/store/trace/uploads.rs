//! Keeps a copy of each file that an episode uploaded, so that a replay needs nothing from outside the run.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::layout::{self, UPLOADS};
use super::{Episode, EpisodeId, Recorder, Run};
use crate::domain::task::TaskFile;
use crate::files;

impl Recorder {
    pub fn save_upload(&self, file: &TaskFile, content: &[u8]) -> io::Result<()> {
        let path = copy_path(&self.folder, file);
        layout::create_parent_folder(&path)?;
        files::create_private(&path)?.write_all(content)
    }
}

impl Run {
    /// Returns the file with the episode's own copy as its source. There is a copy only if the episode uploaded it.
    pub fn uploaded_copy(&self, episode_id: &EpisodeId, file: &TaskFile) -> TaskFile {
        TaskFile { source: copy_path(&self.episode_folder(episode_id), file), ..file.clone() }
    }

    /// Returns the files that the episode uploaded, each with the content of its copy if that is whole.
    pub fn uploads(&self, episode: &Episode) -> impl Iterator<Item = (TaskFile, Result<Vec<u8>>)> {
        let copies = episode.task.files.iter().map(|file| self.uploaded_copy(&episode.id(), file));
        copies.filter(|copy| copy.source.is_file()).map(|copy| (copy.clone(), copy.read()))
    }
}

fn copy_path(episode_folder: &Path, file: &TaskFile) -> PathBuf {
    episode_folder.join(UPLOADS).join(file.stored_name())
}
