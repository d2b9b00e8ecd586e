//! A file that a task lets its agent upload.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::files::limit;
use crate::text;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskFile {
    /// As the task file has it: relative to that file's folder.
    pub path: String,
    /// The hash of its content. It makes the content a part of the run's identity.
    pub sha256: String,
    /// Where the content is on this machine. It is never stored, so no trace or order can point at a file.
    #[serde(skip)]
    pub source: PathBuf,
}

impl TaskFile {
    /// Returns the name by which the agent and the site know the file.
    pub fn name(&self) -> String {
        text::nfc(self.path.rsplit('/').next().unwrap_or_default())
    }

    /// Fails unless the content is still what it was when the task was loaded.
    pub fn read(&self) -> Result<Vec<u8>> {
        let source = self.source.display();
        let content = limit::read_regular(&self.source, limit::MAX_FILE_BYTES)
            .with_context(|| format!("cannot read {source}, which is the task's file {}", self.name()))?;
        ensure!(
            text::digest(&content) == self.sha256,
            "{source} has changed since the run began; put it back as it was"
        );
        Ok(content)
    }

    /// Returns the name of a copy in a run's folder or in a store. A damaged hash cannot make it a path.
    pub fn stored_name(&self) -> String {
        self.sha256.replace(|c: char| !c.is_ascii_hexdigit(), "")
    }
}

/// A file is the same on every machine.
impl PartialEq for TaskFile {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.sha256 == other.sha256
    }
}
