//! Passes on the news that a run is waiting, to whoever shows the run's progress. The log gets the same news directly.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WaitNotice {
    /// What the run waits for and when it tries again, or that the wait is over.
    pub message: String,
    /// This is `None` once the wait is over.
    pub next_try: Option<Timestamp>,
}

/// A channel that keeps only the latest notice. Its clones share it, and it needs no listener.
#[derive(Debug, Clone, Default)]
pub struct WaitNotices(watch::Sender<Option<WaitNotice>>);

impl WaitNotices {
    pub(super) fn send_wait(&self, message: String, pause: Duration) {
        let next_try = Timestamp::now().checked_add(pause).unwrap_or(Timestamp::MAX);
        self.0.send_replace(Some(WaitNotice { message, next_try: Some(next_try) }));
    }

    pub(super) fn send_end(&self, message: String) {
        self.0.send_replace(Some(WaitNotice { message, next_try: None }));
    }

    /// Returns a listener for the notices from now on.
    pub fn listen(&self) -> WaitListener {
        WaitListener(self.0.subscribe())
    }
}

pub struct WaitListener(watch::Receiver<Option<WaitNotice>>);

impl WaitListener {
    /// Returns the latest notice, once there is a new one.
    pub async fn next(&mut self) -> WaitNotice {
        if self.0.changed().await.is_ok()
            && let Some(notice) = self.0.borrow_and_update().clone()
        {
            return notice;
        }
        std::future::pending().await
    }
}
