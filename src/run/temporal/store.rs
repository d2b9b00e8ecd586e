//! A folder or an S3 prefix that the submitter and all workers can reach. Its operations wait while it is down.

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path as Key;
use object_store::{Error, GetResult, MultipartUpload, ObjectStoreExt, PutMode};
use tokio::fs::File;
use tokio::io::AsyncReadExt;

use super::backend::Backend;
use crate::env::SharedRateLimiter;
use crate::files;
use crate::files::limit::{MAX_ARCHIVE_BYTES, MAX_RUN_RECORD_BYTES, over_limit_message};
use crate::net::remote::{OutageGate, OutagePolicy, RemoteError};
use crate::run::credentials::Credentials;
use crate::store::trace::file_name;
use crate::text::printable;

/// The prefix under which workers reserve their visits to sites.
const RESERVATIONS: &str = "turns";
/// A larger file is sent in parts of this size, which is the least that S3 allows.
const PART_BYTES: u64 = 5 << 20;
/// A folder that a worker has never seen is more likely a mistake than an outage, so it is not waited for long.
const MAX_WAIT_FOR_NEW_FOLDER: Duration = Duration::from_secs(120);

#[derive(Debug, Clone)]
pub struct Store {
    /// `s3://BUCKET/PREFIX`, or an absolute path.
    pub location: String,
    backend: Backend,
    /// `None` if an operation fails at once.
    outage_policy: Option<OutagePolicy>,
    outages: Arc<OutageGate>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct OverLimit(String);

impl Store {
    /// Opens the store for a submitter. If it is a folder, this creates it first. It does not wait for outages yet.
    pub fn create(location: &str, credentials: &Credentials) -> Result<Self> {
        if is_url(location) {
            return Self::new(location, credentials);
        }
        // Orders and traces may hold secrets.
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(location);
        let made = made.and_then(|()| std::fs::canonicalize(location));
        let folder = made.with_context(|| format!("cannot write to {location}; choose another place with --store"))?;
        Self::new(folder.to_str().context("the store's path is not UTF-8; choose another with --store")?, credentials)
    }

    /// Opens the store for a worker.
    pub async fn open(location: &str, credentials: &Credentials, outage_policy: &OutagePolicy) -> Result<Self> {
        let find_folder = || async { require_folder(location) };
        let short_wait = OutagePolicy::new(outage_policy.max_wait.min(MAX_WAIT_FOR_NEW_FOLDER));
        OutageGate::new("the store").outlast(&short_wait, find_folder).await?;
        Ok(Self::new(location, credentials)?.waiting(Some(outage_policy)))
    }

    fn new(location: &str, credentials: &Credentials) -> Result<Self> {
        let backend = if is_url(location) { Backend::s3(location, credentials)? } else { Backend::folder(location)? };
        let outages = Arc::new(OutageGate::new("the store"));
        Ok(Self { location: location.to_owned(), backend, outage_policy: None, outages })
    }

    /// Returns the same store, whose operations wait for it by this policy, or fail at once.
    pub fn waiting(&self, outage_policy: Option<&OutagePolicy>) -> Self {
        Self { outage_policy: outage_policy.cloned(), ..self.clone() }
    }

    pub async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        let key = Key::parse(key)?;
        self.attempt(|| async { self.backend.objects.put(&key, bytes.clone().into()).await.map(drop) }).await
    }

    /// Writes the key unless it exists. If several processes try at once with different bytes, exactly one gets true.
    pub async fn claim(&self, key: &str, bytes: Bytes) -> Result<bool> {
        // The key may exist because of an earlier try whose reply was lost.
        Ok(self.create_key(key, &bytes).await? || self.get(key).await? == Some(bytes))
    }

    async fn create_key(&self, key: &str, bytes: &Bytes) -> Result<bool> {
        let key = Key::parse(key)?;
        let create = || async {
            match self.backend.objects.put_opts(&key, bytes.clone().into(), PutMode::Create.into()).await {
                Err(Error::AlreadyExists { .. }) => Ok(false),
                created => created.map(|_| true),
            }
        };
        self.attempt(create).await
    }

    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let key = Key::parse(key)?;
        let read =
            || async { require_size(self.backend.objects.get(&key).await?, MAX_RUN_RECORD_BYTES)?.bytes().await };
        self.attempt(|| async { unless_missing(read().await) }).await
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        let key = Key::parse(key)?;
        self.attempt(|| async { unless_missing(self.backend.objects.delete(&key).await).map(drop) }).await
    }

    /// Sends a file of any size, and holds only one part of it in memory. The inner error is the file's.
    pub async fn upload(&self, key: &str, path: &Path) -> Result<io::Result<()>> {
        let key = Key::parse(key)?;
        let transfers = &self.backend.transfers;
        let send = || async {
            let mut file = match File::open(path).await {
                Ok(file) => file,
                Err(error) => return Ok(Err(error)),
            };
            let first = match read_part(&mut file).await {
                Ok(first) if first.len() as u64 == PART_BYTES => first,
                Ok(whole) => return transfers.put(&key, whole.into()).await.map(|_| Ok(())),
                Err(error) => return Ok(Err(error)),
            };
            let mut parts = transfers.put_multipart(&key).await?;
            let sent = send_parts(parts.as_mut(), first, file).await;
            if !matches!(sent, Ok(Ok(()))) {
                _ = parts.abort().await;
            }
            sent
        };
        self.attempt(send).await
    }

    /// Writes an object to a file that only its owner can read, unless the object is gone. The inner error is the
    /// file's.
    pub async fn download(&self, key: &str, path: &Path) -> Result<io::Result<()>> {
        let key = Key::parse(key)?;
        let fetch = || async {
            let Some(found) = unless_missing(self.backend.transfers.get(&key).await)? else { return Ok(Ok(())) };
            let mut chunks = require_size(found, MAX_ARCHIVE_BYTES)?.into_stream();
            let mut file = match files::create_private(path) {
                Ok(file) => file,
                Err(error) => return Ok(Err(error)),
            };
            while let Some(chunk) = chunks.try_next().await? {
                if let Err(error) = file.write_all(&chunk) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        };
        self.attempt(fetch).await
    }

    /// Returns the keys below the prefix, sorted and without the prefix. No part of a key is empty, `.` or `..`.
    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let parent = Key::parse(prefix)?;
        let list = || self.backend.objects.list(Some(&parent)).map_ok(|found| found.location).try_collect();
        let found: Vec<Key> = self.attempt(list).await?;
        let below = |key: &Key| key.as_ref().get(prefix.len() + 1..).unwrap_or_default().to_owned();
        let mut keys: Vec<_> = found.iter().map(below).collect();
        keys.sort();
        Ok(keys)
    }

    /// Returns the folders directly below the prefix, sorted.
    pub async fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        let parent = Key::parse(prefix)?;
        let folders = self.attempt(|| self.backend.objects.list_with_delimiter(Some(&parent))).await?.common_prefixes;
        let mut names = Vec::from_iter(folders.iter().filter_map(Key::filename).map(str::to_owned));
        names.sort();
        Ok(names)
    }

    pub async fn clear_reservations(&self) -> Result<()> {
        let objects = &self.backend.objects;
        let clear = || {
            let keys = objects.list(Some(&RESERVATIONS.into())).map_ok(|found| found.location).boxed();
            objects.delete_stream(keys).try_for_each(async |_| Ok(()))
        };
        self.attempt(clear).await
    }

    /// Carries out an operation, again and again if the store is down.
    async fn attempt<T, Operation: Future<Output = Result<T, Error>>>(
        &self,
        operation: impl Fn() -> Operation,
    ) -> Result<T> {
        let once = || async {
            // A folder that is not mounted would seem to be empty, so it is looked for before and after.
            require_folder(&self.location)?;
            let done = operation().await;
            require_folder(&self.location)?;
            done.map_err(|error| self.explain(&error))
        };
        Ok(match &self.outage_policy {
            Some(policy) => self.outages.outlast(policy, once).await?,
            None => once().await?,
        })
    }

    fn explain(&self, error: &Error) -> RemoteError {
        let remedy = if is_url(&self.location) {
            "the bucket and the AWS_ variables"
        } else {
            "its free space and permissions, and that its file system has hard links"
        };
        let cause = printable(&error.to_string(), 400);
        let message = format!("cannot use the store {}: {cause}. Check {remedy}", self.location);
        match error {
            Error::Generic { source, .. } if source.is::<OverLimit>() => {
                RemoteError::fatal(format!("in the store {}, {source}; give --store another place", self.location))
            }
            Error::Generic { .. } | Error::JoinError { .. } => RemoteError::transient(message),
            _ => RemoteError::fatal(message),
        }
    }
}

fn is_url(location: &str) -> bool {
    location.contains("://")
}

fn require_folder(location: &str) -> Result<(), RemoteError> {
    if is_url(location) || Path::new(location).is_dir() {
        return Ok(());
    }
    Err(RemoteError::transient(format!(
        "{location} is not on this machine; give --store a folder that all of them share, or s3://BUCKET/PREFIX"
    )))
}

fn require_size(object: GetResult, max_bytes: u64) -> Result<GetResult, Error> {
    if object.meta.size <= max_bytes {
        return Ok(object);
    }
    let cause = OverLimit(format!("{} cannot be read, since {}", object.meta.location, over_limit_message(max_bytes)));
    Err(Error::Generic { store: "gilnun", source: cause.into() })
}

fn unless_missing<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

async fn read_part(file: &mut File) -> io::Result<Vec<u8>> {
    let mut part = Vec::new();
    file.take(PART_BYTES).read_to_end(&mut part).await?;
    Ok(part)
}

/// Only the last part may be short, so a file that is still growing ends at its first short part.
async fn send_parts(upload: &mut dyn MultipartUpload, first: Vec<u8>, mut rest: File) -> Result<io::Result<()>, Error> {
    let mut part = first;
    while !part.is_empty() {
        let is_last = (part.len() as u64) < PART_BYTES;
        upload.put_part(part.into()).await?;
        if is_last {
            break;
        }
        part = match read_part(&mut rest).await {
            Ok(next) => next,
            Err(error) => return Ok(Err(error)),
        };
    }
    upload.complete().await.map(|_| Ok(()))
}

/// Time is divided into slots, and a worker claims the first free one. The pace is as exact as the machines' clocks.
#[async_trait]
impl SharedRateLimiter for Store {
    async fn reserve(&self, site: &str, gap: Duration) -> Duration {
        let store = self.waiting(None);
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let length = gap.as_micros().max(1);
        let mut slot = 0;
        loop {
            slot = (slot + 1).max(now().as_micros().div_ceil(length));
            let begins = Duration::from_micros(u64::try_from(slot * length).unwrap_or_default());
            let key = format!("{RESERVATIONS}/{}/{}", file_name(site), begins.as_micros());
            match store.create_key(&key, &Bytes::new()).await {
                Ok(true) => return begins.saturating_sub(now()),
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!("{error:#}. Meanwhile this worker keeps the pace by itself");
                    return gap;
                }
            }
        }
    }
}
