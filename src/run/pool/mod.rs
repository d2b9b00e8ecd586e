//! A pool of workers on this machine.

mod alarm;
mod queue;

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

pub use alarm::Alarm;
pub use queue::{Concurrency, Next, Queue};

use super::frontend::Progress;
use super::job::{Job, RunContext, Worker};
use crate::env::browser::Browser;
use crate::store::trace::{Outcome, Step};

/// A job, and the run that it belongs to.
pub struct Assignment {
    pub context: Arc<RunContext>,
    pub job: Job,
}

/// Does the jobs until all are done, one of them stops the run, or `stop` completes. No browser outlives it.
/// The first worker takes over `spare_browser`.
pub async fn run(
    assignments: Vec<Assignment>,
    concurrency: Concurrency,
    mut spare_browser: Option<Browser>,
    progress: Arc<dyn Progress>,
    stop: impl Future<Output = anyhow::Error>,
) -> Result<()> {
    let workers = concurrency.jobs.min(assignments.len());
    let by_site = assignments.into_iter().map(|assignment| (assignment.job.public_site(), assignment));
    let pool = Arc::new(Pool {
        queue: Mutex::new(Queue::new(by_site, concurrency)),
        alarm: Mutex::default(),
        job_ended: Notify::new(),
        began: Instant::now(),
        progress,
    });
    let mut running = JoinSet::new();
    for _ in 0..workers {
        running.spawn(pool.clone().work(Worker { browser: spare_browser.take() }));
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
    job_ended: Notify,
    began: Instant,
    progress: Arc<dyn Progress>,
}

impl Pool {
    async fn work(self: Arc<Self>, mut worker: Worker) -> Result<()> {
        while let Some(assignment) = self.next().await {
            let Assignment { context, job } = &assignment;
            let is_retry = !context.run().needs_playing(&job.episode_id(), false)?;
            let progress = self.progress.clone();
            let task = job.task.clone();
            let on_step = Arc::new(move |step: &Step| progress.stepped(&task.id, step));
            let finished = worker.run(context, job, on_step).await.with_context(|| context.run().name())?;
            self.progress.finished(context.run(), &finished);
            self.release(&assignment, &finished.episode.outcome, is_retry)?;
            self.job_ended.notify_waiters();
        }
        Ok(())
    }

    async fn next(&self) -> Option<Assignment> {
        loop {
            let job_ended = self.job_ended.notified();
            let next = self.queue.lock().take(self.began.elapsed());
            match next {
                Next::Job(assignment) => return Some(assignment),
                Next::Wait(Some(until)) => _ = tokio::time::timeout_at((self.began + until).into(), job_ended).await,
                Next::Wait(None) => job_ended.await,
                Next::Done => return None,
            }
        }
    }

    /// Frees the job's site. An error means that too many episodes were lost, and the run must stop.
    fn release(&self, assignment: &Assignment, outcome: &Outcome, is_retry: bool) -> Result<()> {
        let mut queue = self.queue.lock();
        let site = assignment.job.public_site();
        if let Some(site) = &site
            && let Some(cooldown) = queue.release(site, outcome, self.began.elapsed())
        {
            tracing::warn!("{site} blocked an episode, and is left alone for {} s", cooldown.as_secs());
        }
        let checked = self.alarm.lock().check(assignment.context.run().name(), site, outcome, is_retry);
        if queue.is_empty() { Ok(()) } else { checked }
    }
}
