//! Brings an order's parcels from the store into the run folders, each of them once.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Order, Store};
use crate::run::job::{Finished, Job};
use crate::run::pool::Progress;
use crate::store::trace::RunWriter;

const DOWNLOADS_AT_ONCE: usize = 8;

pub struct Collector<'a> {
    store: &'a Store,
    writers: &'a [RunWriter],
    /// The keys of the parcels and the marks that were dealt with, which `receipts_path` keeps.
    receipts: HashSet<String>,
    receipts_path: PathBuf,
}

impl<'a> Collector<'a> {
    pub fn new(store: &'a Store, writers: &'a [RunWriter]) -> Self {
        let receipts_path = writers[0].run.folder.join(".collected");
        let receipts = fs::read_to_string(&receipts_path).unwrap_or_default().lines().map(str::to_owned).collect();
        Self { store, writers, receipts, receipts_path }
    }

    /// The items that are done, and not here yet.
    pub async fn waiting(&self, order: &Order) -> Result<Vec<usize>> {
        let done = self.store.list(&order.done()).await?.into_iter();
        let new = done.filter(|item| !self.receipts.contains(&format!("{}/{item}", order.done())));
        Ok(new.filter_map(|item| item.parse().ok()).collect())
    }

    pub async fn finished(&mut self, order: &Order, progress: Option<&dyn Progress>) -> Result<()> {
        for item in self.waiting(order).await? {
            let Some((writer, job, finished)) = self.item(order, item).await? else { continue };
            if let Some(progress) = progress {
                writer.run.steps(&job.episode_id())?.iter().for_each(|step| progress.stepped(&job, step));
                progress.finished(&writer.run, &finished);
            }
        }
        Ok(())
    }

    /// For an order that is over: attempts that were cut off too.
    pub async fn all(&mut self, order: &Order, progress: Option<&dyn Progress>) -> Result<()> {
        self.finished(order, progress).await?;
        for item in self.store.folders(&order.parcels()).await?.iter().filter_map(|item| item.parse().ok()) {
            if !self.receipts.contains(&format!("{}/{item}", order.done())) {
                self.item(order, item).await?;
            }
        }
        Ok(())
    }

    async fn item(&mut self, order: &Order, item: usize) -> Result<Option<(&'a RunWriter, Job, Finished)>> {
        let ((run, job), prefix) = (order.job(item)?, format!("{}/{item}", order.parcels()));
        let (writer, standing) = (&self.writers[run], order.standing(self.store, item).await?);
        let (inbox, mut names) = (writer.run.folder.join(".incoming"), self.store.folders(&prefix).await?);
        names.retain(|name| !self.receipts.contains(&format!("{prefix}/{name}")));
        _ = fs::remove_dir_all(&inbox);
        for name in &names {
            self.download(&format!("{prefix}/{name}"), &inbox.join(name)).await?;
        }
        let mut receipts = Vec::from_iter(names.iter().map(|name| format!("{prefix}/{name}")));
        receipts.extend(standing.as_ref().map(|_| format!("{}/{item}", order.done())));
        let (own, others): (Vec<_>, Vec<_>) = names.iter().partition(|name| Some(*name) == standing.as_ref());
        let (own, others) =
            (own.first().map(|name| inbox.join(name)), Vec::from_iter(others.iter().map(|name| inbox.join(name))));

        let cannot_write = || format!("cannot write to {}; check the disk's free space", writer.run.folder.display());
        let episode = writer.merge(&job.episode_id(), &others, own.as_deref()).with_context(cannot_write)?;
        self.note(receipts).with_context(cannot_write)?;
        _ = fs::remove_dir_all(&inbox);
        let verdicts = writer.run.verdicts(&job.episode_id())?;
        Ok(episode.map(|episode| (writer, job, Finished::with_counted(episode, &verdicts))))
    }

    async fn download(&self, parcel: &str, folder: &Path) -> Result<()> {
        let fetch = async |name: String| {
            let (bytes, path) = (self.store.get(&format!("{parcel}/{name}")).await?, folder.join(name));
            let written = path.parent().map(fs::create_dir_all).transpose();
            written
                .and_then(|_| bytes.map_or(Ok(()), |bytes| crate::files::create_private(&path)?.write_all(&bytes)))
                .with_context(|| format!("cannot write {}; check the disk's free space", path.display()))
        };
        stream::iter(self.store.list(parcel).await?).map(fetch).buffer_unordered(DOWNLOADS_AT_ONCE).try_collect().await
    }

    fn note(&mut self, receipts: Vec<String>) -> std::io::Result<()> {
        let lines = String::from_iter(receipts.iter().map(|receipt| format!("{receipt}\n")));
        self.receipts.extend(receipts);
        File::options().create(true).append(true).open(&self.receipts_path)?.write_all(lines.as_bytes())
    }
}
