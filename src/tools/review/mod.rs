//! The web app in which people look at episodes and label them. It reads traces and stores labels, and never opens
//! a browser.
//!
//! The server withholds whatever an annotator may not see yet. Hiding it in the page would not be enough.

mod access;
mod detail;
mod index;
mod listing;
mod queue;
mod routes;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

pub use access::Team;

use crate::store::trace::Run;
use index::{EpisodeIndex, RunWatcher};
use queue::LabellingQueue;

const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct ReviewServer {
    pub team: Team,
    /// A browser sends a host's cookies to all its ports, so the name includes this server's port.
    cookie_name: String,
    index: Mutex<EpisodeIndex>,
    queue: Mutex<LabellingQueue>,
    /// One watcher for each run in the index, in the same order.
    watchers: Mutex<Vec<RunWatcher>>,
}

impl ReviewServer {
    /// `per_episode` is the number of people who get each episode from the queue.
    pub fn open(runs: Vec<Run>, training: Vec<Run>, team: Team, per_episode: usize, port: u16) -> Result<Self> {
        let index = EpisodeIndex::new(runs, training)?;
        let review = Self {
            team,
            cookie_name: format!("gilnun-{port}"),
            watchers: Mutex::new(index.watchers()),
            index: Mutex::new(index),
            queue: Mutex::new(LabellingQueue::new(per_episode)),
        };
        review.load_changes()?;
        review.index.lock().load_new_labels()?;
        Ok(review)
    }

    pub async fn serve(self, listener: TcpListener) -> Result<()> {
        let review = Arc::new(self);
        let polling = async {
            loop {
                sleep(POLL_INTERVAL).await;
                let review = review.clone();
                if let Err(error) = spawn_blocking(move || review.load_changes()).await? {
                    tracing::debug!("{error:#}");
                }
            }
        };
        tokio::select! {
            ended = axum::serve(listener, routes::router(review.clone())) => Ok(ended?),
            ended = polling => ended,
        }
    }

    /// Loads new episodes and verdicts. The index is not locked while files are read, so requests wait only briefly.
    fn load_changes(&self) -> Result<()> {
        for (run_number, watcher) in self.watchers.lock().iter_mut().enumerate() {
            if let Some(changes) = watcher.poll()? {
                self.index.lock().apply_changes(run_number, changes)?;
            }
        }
        Ok(())
    }

    /// Locks the index, and brings its labels up to date.
    fn index_with_latest_labels(&self) -> Result<MutexGuard<'_, EpisodeIndex>> {
        let mut index = self.index.lock();
        index.load_new_labels()?;
        Ok(index)
    }
}
