//! How a run talks to its user. The command line prints, and a library program gets log events.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::future::{BoxFuture, pending};
use jiff::Timestamp;

use crate::domain::verdict::{Verdict, VerdictSelector};
use crate::net::remote::WaitListener;
use crate::store::trace::{Episode, Run, Step};
use crate::text::escape_controls;

pub trait Frontend: Send + Sync {
    /// Shows one line of information.
    fn say(&self, line: &str);

    /// Shows the warning, and fails unless the user agrees to go on.
    fn confirm(&self, warning: &str) -> Result<()> {
        bail!("{warning} To agree to that, add --yes")
    }

    /// Starts to show the progress of this many episodes. With several runs, each line must name its run.
    fn progress(&self, episodes: usize, has_several_runs: bool) -> Arc<dyn Progress>;

    /// The function that is told a download's name, its bytes so far and its size.
    fn download_listener(&self) -> fn(&str, u64, Option<u64>) {
        |_, _, _| {}
    }

    /// Starts to listen for the user's wish to stop. The future completes when that comes.
    fn interruption(&self) -> io::Result<BoxFuture<'static, ()>> {
        Ok(Box::pin(pending()))
    }
}

/// Is told about each step and each episode.
pub trait Progress: Send + Sync {
    fn stepped(&self, task_id: &str, step: &Step);
    fn finished(&self, run: &Run, finished: &FinishedEpisode);

    /// The run waits, as for a provider that is down, at least until the next try. `None` means that it goes on.
    fn waits_until(&self, _next_try: Option<Timestamp>) {}
}

/// Tells `progress` about each wait, until this future is dropped.
pub async fn show_waits(progress: &dyn Progress, mut waits: WaitListener) -> Infallible {
    loop {
        progress.waits_until(waits.next().await.next_try);
    }
}

/// An episode that is on disk, with the verdict that counts.
pub struct FinishedEpisode {
    pub episode: Episode,
    pub verdict: Option<Verdict>,
}

impl FinishedEpisode {
    pub fn new(episode: Episode, verdicts: &[Verdict]) -> Self {
        Self { episode, verdict: VerdictSelector::of_episode(verdicts).verdict(verdicts).cloned() }
    }
}

/// Reports through `tracing`, and prints nothing itself.
pub struct Log;

impl Frontend for Log {
    fn say(&self, line: &str) {
        tracing::info!("{}", escape_controls(line));
    }

    fn progress(&self, _: usize, _: bool) -> Arc<dyn Progress> {
        Arc::new(Self)
    }
}

impl Progress for Log {
    fn stepped(&self, _: &str, _: &Step) {}

    fn finished(&self, _: &Run, FinishedEpisode { episode, .. }: &FinishedEpisode) {
        tracing::info!("{}: {}", episode.id().name(), episode.outcome.status().name());
    }
}
