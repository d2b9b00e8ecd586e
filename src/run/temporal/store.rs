//! A folder or an S3 prefix that the submitter and all workers can reach.

use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::prefix::PrefixStore;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode};

use crate::env::SharedRateLimiter;
use crate::store::trace::file_name;
use crate::text::printable;

/// The prefix under which workers reserve their visits to sites.
const RESERVATIONS: &str = "turns";

#[derive(Clone)]
pub struct Store {
    /// `s3://BUCKET/PREFIX`, or an absolute path.
    pub location: String,
    objects: Arc<dyn ObjectStore>,
}

impl Store {
    /// Opens the store. If it is a folder, this creates it first.
    pub fn create(location: &str) -> Result<Self> {
        if location.contains("://") {
            return Self::open(location);
        }
        // Orders and traces may hold secrets.
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(location);
        let made = made.and_then(|()| std::fs::canonicalize(location));
        let folder = made.with_context(|| format!("cannot write to {location}; choose another place with --store"))?;
        Self::open(folder.to_str().context("the store's path is not UTF-8; choose another with --store")?)
    }

    /// S3's address and keys come from the usual `AWS_` variables.
    pub fn open(location: &str) -> Result<Self> {
        let objects: Arc<dyn ObjectStore> = match location.split_once("://") {
            Some((scheme, place)) => {
                ensure!(
                    scheme == "s3" && !place.contains(['@', '?']),
                    "write --store as a folder or s3://BUCKET/PREFIX"
                );
                let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
                let bucket = AmazonS3Builder::from_env().with_bucket_name(bucket).build()?;
                Arc::new(PrefixStore::new(bucket, Key::parse(prefix)?))
            }
            None => {
                ensure!(
                    Path::new(location).is_dir(),
                    "{location} is not on this machine; give --store a folder that all of them share, \
                    or s3://BUCKET/PREFIX"
                );
                Arc::new(LocalFileSystem::new_with_prefix(location)?)
            }
        };
        Ok(Self { location: location.to_owned(), objects })
    }

    pub async fn put(&self, key: &str, bytes: Vec<u8>) -> Result<()> {
        self.objects.put(&Key::parse(key)?, bytes.into()).await.map(drop).map_err(|error| self.failed(error))
    }

    /// Writes the key unless it exists. If several processes try at once, exactly one gets true.
    pub async fn claim(&self, key: &str, bytes: Vec<u8>) -> Result<bool> {
        match self.objects.put_opts(&Key::parse(key)?, bytes.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(self.failed(error)),
        }
    }

    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let key = Key::parse(key)?;
        match async { self.objects.get(&key).await?.bytes().await }.await {
            Ok(bytes) => Ok(Some(bytes)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.failed(error)),
        }
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        self.objects.delete(&Key::parse(key)?).await.map_err(|error| self.failed(error))
    }

    /// Returns the keys below the prefix, sorted and without the prefix. No part of a key is empty, `.` or `..`.
    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let listed = self.objects.list(Some(&Key::parse(prefix)?));
        let below =
            listed.map_ok(|found| found.location.as_ref().get(prefix.len() + 1..).unwrap_or_default().to_owned());
        let mut keys: Vec<_> = below.try_collect().await.map_err(|error| self.failed(error))?;
        keys.sort();
        Ok(keys)
    }

    /// Returns the folders directly below the prefix, sorted.
    pub async fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        let listed = self.objects.list_with_delimiter(Some(&Key::parse(prefix)?)).await;
        let folders = listed.map_err(|error| self.failed(error))?.common_prefixes;
        let mut names = Vec::from_iter(folders.iter().filter_map(Key::filename).map(str::to_owned));
        names.sort();
        Ok(names)
    }

    pub async fn clear_reservations(&self) -> Result<()> {
        let keys = self.objects.list(Some(&RESERVATIONS.into())).map_ok(|found| found.location).boxed();
        self.objects.delete_stream(keys).try_for_each(async |_| Ok(())).await.map_err(|error| self.failed(error))
    }

    fn failed(&self, error: Error) -> anyhow::Error {
        let remedy = if self.location.contains("://") {
            "the bucket and the AWS_ variables"
        } else {
            "its free space and permissions"
        };
        anyhow!("cannot use the store {}: {}. Check {remedy}", self.location, printable(&error.to_string(), 400))
    }
}

/// Time is divided into slots, and a worker claims the first free one. The pace is as exact as the machines' clocks.
#[async_trait]
impl SharedRateLimiter for Store {
    async fn reserve(&self, site: &str, gap: Duration) -> Duration {
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let length = gap.as_micros().max(1);
        let mut slot = 0;
        loop {
            slot = (slot + 1).max(now().as_micros().div_ceil(length));
            let begins = Duration::from_micros(u64::try_from(slot * length).unwrap_or_default());
            match self.claim(&format!("{RESERVATIONS}/{}/{}", file_name(site), begins.as_micros()), Vec::new()).await {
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
