//! Brings the workers' uploads from the store into the run folders, each of them once.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};

use super::order::Order;
use super::store::Store;
use crate::files;
use crate::run::frontend::{FinishedEpisode, Progress};
use crate::store::trace::RunWriter;

const DOWNLOADS_AT_ONCE: usize = 8;

pub struct Collector<'a> {
    store: &'a Store,
    writers: &'a [RunWriter],
    /// The store's keys that were collected already. The file at `collected_path` keeps them between commands.
    collected: HashSet<String>,
    collected_path: PathBuf,
}

impl<'a> Collector<'a> {
    pub fn new(store: &'a Store, writers: &'a [RunWriter]) -> Self {
        let collected_path = writers[0].run.folder.join(".collected");
        let collected = fs::read_to_string(&collected_path).unwrap_or_default().lines().map(str::to_owned).collect();
        Self { store, writers, collected, collected_path }
    }

    /// The items that are done, and not collected yet.
    pub async fn waiting(&self, order: &Order) -> Result<Vec<usize>> {
        let done = self.store.list(&order.done_prefix()).await?.into_iter().filter_map(|item| item.parse().ok());
        Ok(done.filter(|item| !self.collected.contains(&order.done_key(*item))).collect())
    }

    pub async fn collect_finished(&mut self, order: &Order, progress: Option<&dyn Progress>) -> Result<()> {
        for item in self.waiting(order).await? {
            if let Some((writer, finished)) = self.collect(order, item).await?
                && let Some(progress) = progress
            {
                for step in writer.run.steps(&finished.episode.id())? {
                    progress.stepped(&finished.episode.task.id, &step);
                }
                progress.finished(&writer.run, &finished);
            }
        }
        Ok(())
    }

    /// For an order that is over. It also collects the attempts that were cut off.
    pub async fn collect_all(&mut self, order: &Order, progress: Option<&dyn Progress>) -> Result<()> {
        self.collect_finished(order, progress).await?;
        for item in self.store.folders(&order.all_uploads_prefix()).await?.iter().filter_map(|item| item.parse().ok()) {
            if !self.collected.contains(&order.done_key(item)) {
                self.collect(order, item).await?;
            }
        }
        Ok(())
    }

    /// Merges an item's new uploads into its run. Returns that run's writer and the episode, if it is finished.
    async fn collect(&mut self, order: &Order, item: usize) -> Result<Option<(&'a RunWriter, FinishedEpisode)>> {
        let (run, job) = order.job(item)?;
        let writer = &self.writers[run];
        let prefix = order.uploads_prefix(item);
        let final_name = order.final_upload(self.store, item).await?;
        let inbox = writer.run.folder.join(".incoming");
        _ = fs::remove_dir_all(&inbox);

        let mut keys = Vec::new();
        let mut final_folder = None;
        let mut other_folders = Vec::new();
        for name in self.store.folders(&prefix).await? {
            let key = format!("{prefix}/{name}");
            if self.collected.contains(&key) {
                continue;
            }
            let folder = inbox.join(&name);
            self.download(&key, &folder).await?;
            keys.push(key);
            if Some(&name) == final_name.as_ref() {
                final_folder = Some(folder);
            } else {
                other_folders.push(folder);
            }
        }
        if final_name.is_some() {
            keys.push(order.done_key(item));
        }

        let cannot_write = || format!("cannot write to {}; check the disk's free space", writer.run.folder.display());
        let id = job.episode_id();
        let episode = writer.merge(&id, &other_folders, final_folder.as_deref()).with_context(cannot_write)?;
        self.mark_collected(keys).with_context(cannot_write)?;
        _ = fs::remove_dir_all(&inbox);
        let verdicts = writer.run.verdicts(&id)?;
        Ok(episode.map(|episode| (writer, FinishedEpisode::new(episode, &verdicts))))
    }

    async fn download(&self, upload: &str, folder: &Path) -> Result<()> {
        let fetch = async |name: String| {
            let Some(bytes) = self.store.get(&format!("{upload}/{name}")).await? else { return Ok(()) };
            let path = folder.join(name);
            write_private(&path, &bytes)
                .with_context(|| format!("cannot write {}; check the disk's free space", path.display()))
        };
        stream::iter(self.store.list(upload).await?).map(fetch).buffer_unordered(DOWNLOADS_AT_ONCE).try_collect().await
    }

    fn mark_collected(&mut self, keys: Vec<String>) -> io::Result<()> {
        let lines: String = keys.iter().map(|key| format!("{key}\n")).collect();
        self.collected.extend(keys);
        File::options().create(true).append(true).open(&self.collected_path)?.write_all(lines.as_bytes())
    }
}

fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    files::create_private(path)?.write_all(bytes)
}
