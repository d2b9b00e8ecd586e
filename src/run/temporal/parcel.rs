//! Copies a worker's folder for one episode to the store as it grows, so that a killed worker loses no finished step.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;
use uuid::Uuid;
use walkdir::WalkDir;

use super::Store;
use crate::store::trace::{ARCHIVE, EPISODE};

pub struct Parcel<'a> {
    /// Sorts by time.
    pub name: String,
    store: &'a Store,
    prefix: String,
    folder: PathBuf,
    /// Each file's size and time when it was sent.
    sent: HashMap<String, (u64, SystemTime)>,
}

impl<'a> Parcel<'a> {
    pub fn new(store: &'a Store, item_prefix: &str, folder: &Path) -> Self {
        let name = format!("{}-{}", Timestamp::now().as_millisecond(), Uuid::new_v4().simple());
        Self { prefix: format!("{item_prefix}/{name}"), name, store, folder: folder.to_owned(), sent: HashMap::new() }
    }

    /// Until the work `is_over`, the archive waits, since it is large, and so does `episode.json`.
    pub async fn send(&mut self, is_over: bool) -> Result<()> {
        let mut files = self.files();
        files.retain(|(name, _)| is_over || !name.ends_with(ARCHIVE) && !name.ends_with(EPISODE));
        // Pictures go before the lines that name them, and the mark of a whole episode goes last.
        files.sort_by_key(|(name, _)| (name.ends_with(EPISODE), name.ends_with(".jsonl")));
        for (name, stamp) in &files {
            if self.sent.get(name) == Some(stamp) {
                continue;
            }
            match tokio::fs::read(self.folder.join(name)).await {
                // An attempt that is begun again moves.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound && !is_over => continue,
                read => self.store.put(&format!("{}/{name}", self.prefix), read?).await?,
            }
            self.sent.insert(name.clone(), *stamp);
        }
        for gone in Vec::from_iter(self.sent.keys().filter(|name| !self.folder.join(name).exists()).cloned()) {
            self.store.delete(&format!("{}/{gone}", self.prefix)).await?;
            self.sent.remove(&gone);
        }
        Ok(())
    }

    fn files(&self) -> Vec<(String, (u64, SystemTime))> {
        let described = |entry: walkdir::DirEntry| {
            let facts = entry.metadata().ok().filter(|facts| facts.is_file())?;
            let name = entry.path().strip_prefix(&self.folder).ok()?.to_str()?.to_owned();
            (!entry.file_name().to_str()?.starts_with('.')).then_some((name, (facts.len(), facts.modified().ok()?)))
        };
        WalkDir::new(&self.folder).into_iter().flatten().filter_map(described).collect()
    }
}
