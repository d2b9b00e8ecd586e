//! Copies a worker's folder for one episode to the store as it grows, so that a killed worker loses little of its
//! trace, and none of what it has spent.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tokio::sync::Mutex;
use uuid::Uuid;
use walkdir::{DirEntry, WalkDir};

use super::store::Store;
use crate::store::trace::{ARCHIVE_FILE, BODIES, EPISODE_FILE, OPEN_CALLS, SPENDING_FILE, STEPS_FILE};

/// The file of steps is sent whole each time. At this rate, a long episode's traffic grows only with its time.
const STEP_BYTES_PER_SECOND: f64 = 250_000.0;
const BODIES_AT_ONCE: usize = 8;

#[derive(Debug)]
pub struct EpisodeUpload {
    /// Names sort by the time at which their uploads began.
    pub name: String,
    store: Store,
    prefix: String,
    folder: PathBuf,
    /// The ledger and the open calls are sent apart from the trace, so that a call never waits for a screenshot.
    sent_ledger: Mutex<SentFiles>,
    sent_trace: Mutex<SentFiles>,
}

/// The version of each file that was sent last, by its path in the folder.
type SentFiles = HashMap<String, FileVersion>;

#[derive(Debug, Clone, Copy, PartialEq)]
struct FileVersion {
    size: u64,
    modified: SystemTime,
}

impl EpisodeUpload {
    pub fn new(store: &Store, item_prefix: &str, folder: &Path) -> Self {
        let name = format!("{}-{}", Timestamp::now().as_millisecond(), Uuid::new_v4().simple());
        Self {
            prefix: format!("{item_prefix}/{name}"),
            name,
            store: store.clone(),
            folder: folder.to_owned(),
            sent_ledger: Mutex::default(),
            sent_trace: Mutex::default(),
        }
    }

    pub async fn send_ledger(&self) -> Result<()> {
        self.send(&mut *self.sent_ledger.lock().await, is_of_ledger).await
    }

    /// Sends the steps so far, and returns how long to wait before doing that again. The archive, which is large, and
    /// `episode.json` are left for the end.
    pub async fn send_steps(&self) -> Result<Duration> {
        self.send_ledger().await?;
        let mut sent = self.sent_trace.lock().await;
        let is_for_the_end = |name: &str| is_body(name) || name.ends_with(ARCHIVE_FILE) || name.ends_with(EPISODE_FILE);
        self.send(&mut sent, |name| !is_of_ledger(name) && !is_for_the_end(name)).await?;
        let sizes = sent.iter().filter(|(name, _)| name.ends_with(STEPS_FILE)).map(|(_, version)| version.size);
        Ok(Duration::from_secs_f64(sizes.max().unwrap_or_default() as f64 / STEP_BYTES_PER_SECOND))
    }

    pub async fn send_all(&self) -> Result<()> {
        self.send_ledger().await?;
        self.send(&mut *self.sent_trace.lock().await, |name| !is_of_ledger(name)).await
    }

    /// Sends the wanted files that have changed, and deletes those that are gone.
    async fn send(&self, sent: &mut SentFiles, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        // These are found first and deleted last, so that whatever has taken their place is in the store by then.
        let gone: Vec<String> = sent.keys().filter(|name| !self.folder.join(name).exists()).cloned().collect();
        let mut files = self.files()?;
        files.retain(|(name, version)| is_wanted(name) && sent.get(name) != Some(version));
        // A page has hundreds of small bodies, which never move and need no order among themselves.
        let bodies = Vec::from_iter(files.extract_if(.., |(name, _)| is_body(name)));
        let send_body = async |(name, version): (String, FileVersion)| -> Result<_> {
            self.store.upload(&self.key(&name), &self.folder.join(&name)).await??;
            Ok((name, version))
        };
        let mut uploads = stream::iter(bodies).map(send_body).buffer_unordered(BODIES_AT_ONCE).boxed();
        while let Some((name, version)) = uploads.try_next().await? {
            sent.insert(name, version);
        }
        // Pictures go before the lines that name them. `episode.json` goes last, since it marks a whole episode.
        files.sort_by_key(|(name, _)| (name.ends_with(EPISODE_FILE), name.ends_with(".jsonl")));
        for (name, version) in files {
            match self.store.upload(&self.key(&name), &self.folder.join(&name)).await? {
                // An attempt's files move when the episode starts again.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                read => read?,
            }
            sent.insert(name, version);
        }
        for name in gone {
            self.store.delete(&self.key(&name)).await?;
            sent.remove(&name);
        }
        Ok(())
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.prefix)
    }

    /// Every file that is not hidden, by its path in the folder.
    fn files(&self) -> Result<Vec<(String, FileVersion)>> {
        let describe = |entry: DirEntry| {
            let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
            let name = entry.path().strip_prefix(&self.folder).ok()?.to_str()?.to_owned();
            let version = FileVersion { size: metadata.len(), modified: metadata.modified().ok()? };
            (!entry.file_name().to_str()?.starts_with('.')).then_some((name, version))
        };
        let mut files = Vec::new();
        for entry in WalkDir::new(&self.folder) {
            match entry {
                Err(error) if error.io_error().is_some_and(|cause| cause.kind() == ErrorKind::NotFound) => {}
                entry => files.extend(describe(entry?)),
            }
        }
        Ok(files)
    }
}

fn is_body(name: &str) -> bool {
    Path::new(name).starts_with(BODIES)
}

fn is_of_ledger(name: &str) -> bool {
    name == SPENDING_FILE || Path::new(name).starts_with(OPEN_CALLS)
}
