//! A lease in the store says that a worker is still playing an episode. Temporal cannot say that: after an outage of
//! its server it takes every worker for dead, and hands their episodes out again.
//!
//! A lease is alive for as long as its content changes, so the machines' clocks do not have to agree.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::store::Store;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(4);
/// A lease that a working store shows unchanged for this long belongs to a dead worker.
const EXPIRY: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The run stops if this many workers in a row die on one episode.
const MAX_LOST_WORKERS: u32 = 10;

#[derive(Debug)]
pub struct Lease {
    store: Store,
    key: String,
    held: Mutex<Held>,
    /// This is cancelled when another worker has taken the episode over, or has revoked the lease.
    pub lost: CancellationToken,
}

#[derive(Debug)]
struct Held {
    record: LeaseRecord,
    renewed_at: Instant,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct LeaseRecord {
    /// This is `None` once the lease is revoked.
    holder: Option<Uuid>,
    renewals: u64,
    lost_workers: u32,
}

impl Lease {
    /// Waits until the lease is released or has expired, and takes it.
    pub async fn take(store: &Store, key: &str) -> Result<Self> {
        let mut record = LeaseRecord { holder: Some(Uuid::new_v4()), ..LeaseRecord::default() };
        while !store.claim(key, record.to_bytes()?).await? {
            if let Some(expired) = wait_for_end(store, key).await? {
                record.lost_workers = expired.lost_workers + 1;
                // If the store takes no writes, the holder could not renew either, so the lease is watched again.
                let bytes = record.to_bytes()?;
                match store.waiting(None).put(key, bytes).await {
                    Ok(()) => break,
                    Err(error) => tracing::warn!("{error:#}"),
                }
            }
        }
        ensure!(
            record.lost_workers < MAX_LOST_WORKERS,
            "{MAX_LOST_WORKERS} workers were lost over one episode. Check their memory and their logs"
        );
        let held = Mutex::new(Held { record, renewed_at: Instant::now() });
        Ok(Self { store: store.clone(), key: key.to_owned(), held, lost: CancellationToken::new() })
    }

    /// Makes the worker that holds the lease stop, and waits until it has.
    pub async fn revoke(store: &Store, key: &str) -> Result<()> {
        if store.get(key).await?.is_some() {
            store.put(key, LeaseRecord::default().to_bytes()?).await?;
            wait_for_end(store, key).await?;
        }
        Ok(())
    }

    /// Renews the lease until this future is dropped. After an outage of the store, that must happen again at once, so
    /// these tries never back off.
    pub async fn keep_alive(&self) -> std::convert::Infallible {
        let store = self.store.waiting(None);
        loop {
            sleep(RENEWAL_INTERVAL).await;
            _ = timeout(EXPIRY - RENEWAL_INTERVAL, self.renew(&store)).await;
        }
    }

    /// Returns whether this worker still has the episode. After a stall or an outage, it has to ask the store.
    pub async fn is_held(&self) -> Result<bool> {
        if self.held.lock().await.renewed_at.elapsed() > EXPIRY - RENEWAL_INTERVAL {
            self.renew(&self.store).await?;
        }
        Ok(!self.lost.is_cancelled())
    }

    pub async fn release(&self) -> Result<()> {
        let holder = self.held.lock().await.record.holder;
        if read(&self.store, &self.key).await?.is_some_and(|stored| stored.holder.is_none() || stored.holder == holder)
        {
            self.store.delete(&self.key).await?;
        }
        Ok(())
    }

    async fn renew(&self, store: &Store) -> Result<()> {
        let began = Instant::now();
        let stored = read(store, &self.key).await?;
        let mut held = self.held.lock().await;
        if stored.is_none_or(|stored| stored.holder != held.record.holder) {
            self.lost.cancel();
            return Ok(());
        }
        held.record.renewals += 1;
        let renewed = held.record.to_bytes()?;
        drop(held);
        store.put(&self.key, renewed).await?;
        self.held.lock().await.renewed_at = began;
        Ok(())
    }
}

impl LeaseRecord {
    fn to_bytes(&self) -> Result<Bytes> {
        Ok(serde_json::to_vec(self)?.into())
    }
}

async fn read(store: &Store, key: &str) -> Result<Option<LeaseRecord>> {
    Ok(store.get(key).await?.map(|bytes| serde_json::from_slice(&bytes).unwrap_or_default()))
}

/// Returns the lease once it has expired, or `None` once it is released.
async fn wait_for_end(store: &Store, key: &str) -> Result<Option<LeaseRecord>> {
    let mut last_seen = None;
    let mut unchanged_since = Instant::now();
    loop {
        let asked = Instant::now();
        let Some(record) = read(store, key).await? else { return Ok(None) };
        // A slow read means that the store was down, and the holder could not renew the lease either.
        if last_seen.as_ref() != Some(&record) || asked.elapsed() > POLL_INTERVAL * 2 {
            unchanged_since = Instant::now();
        }
        if unchanged_since.elapsed() >= EXPIRY {
            return Ok(Some(record));
        }
        last_seen = Some(record);
        sleep(POLL_INTERVAL).await;
    }
}
