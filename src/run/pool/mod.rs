//! A pool of workers on this machine.

mod alarm;
mod queue;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::env::browser::Browser;
use crate::run::job::{Finished, Job, RunContext, Worker};
use crate::store::trace::{Run, Step};
pub use alarm::Alarm;
pub use queue::{Next, Queue};

/// Hears how a run is going.
pub trait Progress: Send + Sync {
    fn stepped(&self, job: &Job, step: &Step);
    fn finished(&self, run: &Run, finished: &Finished);
}

/// A job, and the run that it is for.
pub type Assignment = (Arc<RunContext>, Job);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Concurrency {
    pub jobs: usize,
    /// Episodes at once that start on any one public site.
    pub site_jobs: usize,
    /// How long a public site is first left alone after it has blocked an episode.
    pub back_off: Duration,
}

/// Does the jobs, until they are done, one stops the run, or `stop` comes. No browser outlives it.
pub async fn run(
    jobs: Vec<Assignment>,
    width: Concurrency,
    mut spare: Option<Browser>,
    progress: Arc<dyn Progress>,
    stop: impl Future<Output = anyhow::Error>,
) -> Result<()> {
    let workers = width.jobs.min(jobs.len());
    let queue = Mutex::new(Queue::new(jobs.into_iter().map(|job| (job.1.public_site(), job)), width));
    let pool = Arc::new(Pool { queue, alarm: Mutex::default(), freed: Notify::new(), began: Instant::now(), progress });
    let mut running = JoinSet::new();
    for _ in 0..workers {
        running.spawn(pool.clone().work(Worker { browser: spare.take() }));
    }
    let all_done = async {
        while let Some(ended) = running.join_next().await {
            ended??;
        }
        Ok(())
    };
    let result = tokio::select! {
        result = all_done => result,
        reason = stop => Err(reason),
    };
    running.shutdown().await;
    result
}

struct Pool {
    queue: Mutex<Queue<Assignment>>,
    alarm: Mutex<Alarm>,
    freed: Notify,
    began: Instant,
    progress: Arc<dyn Progress>,
}

impl Pool {
    async fn work(self: Arc<Self>, mut worker: Worker) -> Result<()> {
        while let Some((workshop, job)) = self.next().await {
            let is_retry = !workshop.writer.run.needs(&job.episode_id(), false)?;
            let finished = worker
                .run(&workshop, &job, {
                    let (progress, job) = (self.progress.clone(), job.clone());
                    Arc::new(move |step| progress.stepped(&job, step))
                })
                .await;
            let finished = finished.with_context(|| workshop.writer.run.name())?;
            self.progress.finished(&workshop.writer.run, &finished);
            self.release(&workshop, &job, &finished, is_retry)?;
            self.freed.notify_waiters();
        }
        Ok(())
    }

    async fn next(&self) -> Option<Assignment> {
        loop {
            let (freed, next) = (self.freed.notified(), self.queue.lock().take(self.began.elapsed()));
            match next {
                Next::Job(job) => return Some(job),
                Next::Wait(Some(until)) => _ = tokio::time::timeout_at((self.began + until).into(), freed).await,
                Next::Wait(None) => freed.await,
                Next::Done => return None,
            }
        }
    }

    fn release(&self, workshop: &RunContext, job: &Job, finished: &Finished, is_retry: bool) -> Result<()> {
        let (mut queue, site, outcome) = (self.queue.lock(), job.public_site(), &finished.episode.outcome);
        if let Some((rest, site)) =
            site.as_ref().and_then(|site| Some((queue.release(site, outcome, self.began.elapsed())?, site)))
        {
            tracing::warn!("{site} blocked an episode, and is left alone for {} s", rest.as_secs());
        }
        let heard = self.alarm.lock().hear(workshop.writer.run.name(), site, outcome, is_retry);
        if queue.is_empty() { Ok(()) } else { heard }
    }
}
