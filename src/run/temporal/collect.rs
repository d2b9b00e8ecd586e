//! Brings the workers' uploads from the store into the run folders, each of them once.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::order::Order;
use super::store::Store;
use crate::files::draft::Draft;
use crate::files::{self, FileAccess};
use crate::run::frontend::{FinishedEpisode, Progress};
use crate::store::trace::{Episode, MergePlan, RunWriter};

/// Downloaded uploads wait in this folder of the run until they are moved to their places.
const INBOX: &str = ".incoming";
/// With this file in the inbox, a later command can finish the merge.
const JOURNAL: &str = "journal.json";
const DOWNLOADS_AT_ONCE: usize = 8;

pub struct Collector<'a> {
    pub store: Store,
    writers: &'a [RunWriter],
    /// The store's keys that were collected already. The file at `collected_path` keeps them between commands.
    collected: HashSet<String>,
    collected_path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Journal {
    /// The store's keys that are collected once the merge is done.
    keys: Vec<String>,
    plan: MergePlan,
}

impl<'a> Collector<'a> {
    /// Finishes any merge that an earlier command began.
    pub fn open(store: &Store, writers: &'a [RunWriter]) -> Result<Self> {
        let collected_path = writers[0].run.folder.join(".collected");
        let collected = fs::read_to_string(&collected_path).unwrap_or_default().lines().map(str::to_owned).collect();
        let mut collector = Self { store: store.clone(), writers, collected, collected_path };
        for writer in writers {
            if let Ok(journal) = fs::read(writer.run.folder.join(INBOX).join(JOURNAL))
                && let Ok(journal) = serde_json::from_slice(&journal)
            {
                collector.merge(writer, journal).with_context(|| cannot_write(writer))?;
            }
        }
        Ok(collector)
    }

    /// The items that are done, and not collected yet.
    pub async fn waiting(&self, order: &Order) -> Result<Vec<usize>> {
        let done = order.done_items(&self.store).await?.into_iter();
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
        let final_name = order.final_upload(&self.store, item).await?;
        let downloads = Draft::folder_in(&writer.run.folder).with_context(|| cannot_write(writer))?;

        let mut keys = Vec::new();
        let mut plan = writer.plan_merge(job.episode_id());
        for name in self.store.folders(&prefix).await? {
            let key = format!("{prefix}/{name}");
            if self.collected.contains(&key) {
                continue;
            }
            self.download(&key, &downloads.path().join(&name)).await?;
            keys.push(key);
            if Some(&name) == final_name.as_ref() {
                plan.final_folder = Some(name);
            } else {
                plan.other_folders.push(name);
            }
        }
        if final_name.is_some() {
            keys.push(order.done_key(item));
        }

        let journal = Journal { keys, plan };
        let inbox = writer.run.folder.join(INBOX);
        _ = fs::remove_dir_all(&inbox);
        files::write_atomically(&downloads.path().join(JOURNAL), &serde_json::to_vec(&journal)?, FileAccess::Owner)
            .and_then(|()| downloads.persist(&inbox))
            .with_context(|| cannot_write(writer))?;
        let episode = self.merge(writer, journal).with_context(|| cannot_write(writer))?;
        let verdicts = writer.run.verdicts(&job.episode_id())?;
        Ok(episode.map(|episode| (writer, FinishedEpisode::new(episode, &verdicts))))
    }

    async fn download(&self, upload: &str, folder: &Path) -> Result<()> {
        let fetch = async |name: String| {
            let path = folder.join(&name);
            let cannot_write = || format!("cannot write {}; check the disk's free space", path.display());
            fs::create_dir_all(path.parent().unwrap_or(folder)).with_context(cannot_write)?;
            self.store.download(&format!("{upload}/{name}"), &path).await?.with_context(cannot_write)
        };
        stream::iter(self.store.list(upload).await?).map(fetch).buffer_unordered(DOWNLOADS_AT_ONCE).try_collect().await
    }

    /// Empties the inbox into the run. If this is cut off, it can be done again.
    fn merge(&mut self, writer: &RunWriter, Journal { keys, plan }: Journal) -> Result<Option<Episode>> {
        let inbox = writer.run.folder.join(INBOX);
        let episode = writer.merge(&inbox, &plan)?;
        self.mark_collected(keys)?;
        fs::remove_file(inbox.join(JOURNAL))?;
        _ = fs::remove_dir_all(&inbox);
        Ok(episode)
    }

    fn mark_collected(&mut self, keys: Vec<String>) -> io::Result<()> {
        let lines: String = keys.iter().map(|key| format!("{key}\n")).collect();
        self.collected.extend(keys);
        let mut file = File::options().create(true).append(true).open(&self.collected_path)?;
        let length = file.metadata()?.len();
        file.write_all(lines.as_bytes()).inspect_err(|_| _ = file.set_len(length))
    }
}

fn cannot_write(writer: &RunWriter) -> String {
    format!("cannot write to {}; check the disk's free space", writer.run.folder.display())
}
