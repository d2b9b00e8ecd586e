//! Copies a worker's folder for one episode to the store as it grows, so that a killed worker loses no finished step.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;
use uuid::Uuid;
use walkdir::{DirEntry, WalkDir};

use super::store::Store;
use crate::store::trace::{ARCHIVE_FILE, EPISODE_FILE};

pub struct EpisodeUpload<'a> {
    /// Names sort by the time at which their uploads began.
    pub name: String,
    store: &'a Store,
    prefix: String,
    folder: PathBuf,
    /// The version of each file that was sent last.
    sent: HashMap<String, FileVersion>,
}

#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    size: u64,
    modified: SystemTime,
}

impl<'a> EpisodeUpload<'a> {
    pub fn new(store: &'a Store, item_prefix: &str, folder: &Path) -> Self {
        let name = format!("{}-{}", Timestamp::now().as_millisecond(), Uuid::new_v4().simple());
        Self { prefix: format!("{item_prefix}/{name}"), name, store, folder: folder.to_owned(), sent: HashMap::new() }
    }

    /// Sends the files that have changed. The archive, which is large, and `episode.json` wait until `is_over`.
    pub async fn send(&mut self, is_over: bool) -> Result<()> {
        let mut files = self.files();
        files.retain(|(name, _)| is_over || !(name.ends_with(ARCHIVE_FILE) || name.ends_with(EPISODE_FILE)));
        // Pictures go before the lines that name them. `episode.json` goes last, since it marks a whole episode.
        files.sort_by_key(|(name, _)| (name.ends_with(EPISODE_FILE), name.ends_with(".jsonl")));
        for (name, version) in files {
            if self.sent.get(&name) == Some(&version) {
                continue;
            }
            match tokio::fs::read(self.folder.join(&name)).await {
                // An attempt's files move when the episode starts again.
                Err(error) if error.kind() == ErrorKind::NotFound && !is_over => continue,
                read => self.store.put(&format!("{}/{name}", self.prefix), read?).await?,
            }
            self.sent.insert(name, version);
        }
        let gone: Vec<String> = self.sent.keys().filter(|name| !self.folder.join(name).exists()).cloned().collect();
        for name in gone {
            self.store.delete(&format!("{}/{name}", self.prefix)).await?;
            self.sent.remove(&name);
        }
        Ok(())
    }

    /// Every file that is not hidden, by its path in the folder.
    fn files(&self) -> Vec<(String, FileVersion)> {
        let describe = |entry: DirEntry| {
            let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
            let name = entry.path().strip_prefix(&self.folder).ok()?.to_str()?.to_owned();
            let version = FileVersion { size: metadata.len(), modified: metadata.modified().ok()? };
            (!entry.file_name().to_str()?.starts_with('.')).then_some((name, version))
        };
        WalkDir::new(&self.folder).into_iter().flatten().filter_map(describe).collect()
    }
}
