//! Keeps what the browser's events have told about one context: its tabs, requests, downloads and notices.
//!
//! The event handler writes this state, and every other part reads it or waits for it to change. It must not know
//! scripts, actions or address rules.

mod causes;
mod context_state;
mod download_names;
mod file_chooser;
mod request;
mod streams;
mod tabs;
mod traffic;

use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::timeouts::Timeouts;
use crate::domain::observation::Notice;

pub use context_state::{ContextState, DownloadStatus, OpenPrompt};
pub use streams::StreamWait;
pub use tabs::Tab;
pub use traffic::{DocumentResult, PendingWork};

/// A context's state, shared between the socket's task and the episode's.
pub struct SharedState {
    pub timeouts: Timeouts,
    state: Mutex<ContextState>,
    changed: Notify,
}

impl SharedState {
    pub fn new(timeouts: Timeouts) -> Self {
        let state = Mutex::new(ContextState::new(timeouts.clone()));
        Self { timeouts, state, changed: Notify::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, ContextState> {
        self.state.lock()
    }

    /// Adds a notice for the agent.
    pub fn add_notice(&self, notice: Notice) {
        self.lock().add_notice(notice);
    }

    /// Wakes every [`Self::wait_until`], so that it tests its condition again.
    pub fn notify_changed(&self) {
        self.changed.notify_waiters();
    }

    /// Returns whether the condition came true before the deadline.
    pub async fn wait_until(&self, deadline: Instant, condition: impl Fn(&ContextState) -> bool) -> bool {
        tokio::time::timeout_at(deadline.into(), self.wait_for(condition)).await.is_ok()
    }

    /// Returns what the work gives, or `None` as soon as a prompt is open. The work would wait for ever then.
    pub async fn unless_prompted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.wait_for(|state| state.prompt.is_some()) => None,
            done = work => Some(done),
        }
    }

    async fn wait_for(&self, condition: impl Fn(&ContextState) -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition(&self.lock()) {
                return;
            }
            changed.await;
        }
    }
}
