//! The web app in which people look at episodes and label them. It reads traces, adds labels, and never opens a browser.
//!
//! What an annotator may not see yet is withheld here, and never only hidden by the page.

mod access;
mod catalog;
mod detail;
mod listing;
mod queue;
mod routes;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::net::TcpListener;

pub use access::Team;

use crate::store::trace::Run;
use catalog::{Catalog, Watch};
use queue::Queue;

const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct Review {
    pub team: Team,
    /// Cookies know no ports, so each server's has its port in its name.
    cookie: String,
    catalog: Mutex<Catalog>,
    queue: Mutex<Queue>,
    watches: Mutex<Vec<Watch>>,
}

impl Review {
    pub fn open(runs: Vec<Run>, training: Vec<Run>, team: Team, per_episode: usize, port: u16) -> Result<Self> {
        let catalog = Catalog::new(runs, training)?;
        let (watches, queue) = (Mutex::new(catalog.watches()), Mutex::new(Queue::new(per_episode)));
        let review = Self { team, cookie: format!("gilnun-{port}"), catalog: Mutex::new(catalog), queue, watches };
        review.follow()?;
        review.catalog.lock().catch_up()?;
        Ok(review)
    }

    pub async fn serve(self, listener: TcpListener) -> Result<()> {
        let review = Arc::new(self);
        let following = async {
            loop {
                tokio::time::sleep(LOOK_EVERY).await;
                let review = review.clone();
                if let Err(error) = tokio::task::spawn_blocking(move || review.follow()).await? {
                    tracing::debug!("{error:#}");
                }
            }
        };
        tokio::select! {
            ended = axum::serve(listener, routes::all(review.clone())) => Ok(ended?),
            ended = following => ended,
        }
    }

    /// Takes in the episodes and verdicts that have come since. Requests wait only while they are put in place.
    fn follow(&self) -> Result<()> {
        for (index, watch) in self.watches.lock().iter_mut().enumerate() {
            if let Some(news) = watch.look()? {
                self.catalog.lock().take_in(index, news)?;
            }
        }
        Ok(())
    }
}
