//! A pool of workers on this machine. It decides which job is next, and when a run cannot go on.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::browser::Browser;
use crate::job::{Finished, Job, Worker, Workshop};
use crate::observation::TroubleKind;
use crate::site::Site;
use crate::trace::{Outcome, Status, Step};

/// After this many episodes in a row lost by the harness, the rest would be lost too.
const MOST_ERRORS: usize = 3;
/// When this many sites in a row take no connection, the fault is more likely this machine's than theirs.
const MOST_SILENT_SITES: usize = 10;

/// Hears how a run is going.
pub trait Progress: Send + Sync {
    fn stepped(&self, job: &Job, step: &Step);
    fn finished(&self, workshop: &Workshop, finished: &Finished);
}

/// A job, and the run that it is for.
pub type Assignment = (Arc<Workshop>, Job);

#[derive(Debug, Clone, Copy)]
pub struct Width {
    pub jobs: usize,
    /// Episodes at once that start on any one public site.
    pub site_jobs: usize,
}

/// Does the jobs, until they are done, one stops the run, or `stop` comes. No browser outlives it.
pub async fn run(
    jobs: Vec<Assignment>,
    width: Width,
    mut spare: Option<Browser>,
    progress: Arc<dyn Progress>,
    stop: impl Future<Output = anyhow::Error>,
) -> Result<()> {
    let workers = width.jobs.min(jobs.len());
    let pool = Arc::new(Pool { queue: Mutex::new(Queue::new(jobs, width.site_jobs)), freed: Notify::new(), progress });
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
    queue: Mutex<Queue>,
    freed: Notify,
    progress: Arc<dyn Progress>,
}

impl Pool {
    async fn work(self: Arc<Self>, mut worker: Worker) -> Result<()> {
        while let Some((workshop, job)) = self.next().await {
            let finished = worker.run(&workshop, &job, &|step| self.progress.stepped(&job, step)).await;
            let finished = finished.with_context(|| workshop.writer.run.name())?;
            self.progress.finished(&workshop, &finished);
            self.queue.lock().release(&workshop, &job, &finished.episode.outcome)?;
            self.freed.notify_waiters();
        }
        Ok(())
    }

    async fn next(&self) -> Option<Assignment> {
        loop {
            let freed = self.freed.notified();
            {
                let mut queue = self.queue.lock();
                if let Some(job) = queue.take() {
                    return Some(job);
                } else if queue.waiting.is_empty() {
                    return None;
                }
            }
            freed.await;
        }
    }
}

struct Queue {
    waiting: VecDeque<(Option<Site>, Assignment)>,
    busy: HashMap<Site, usize>,
    site_jobs: usize,
    /// Of each run's latest episodes.
    errors: HashMap<PathBuf, usize>,
    silent: HashSet<Site>,
}

impl Queue {
    fn new(jobs: Vec<Assignment>, site_jobs: usize) -> Self {
        let waiting = jobs.into_iter().map(|job| (public_site(&job.1), job)).collect();
        Self { waiting, busy: HashMap::new(), site_jobs, errors: HashMap::new(), silent: HashSet::new() }
    }

    /// The first job whose site has room.
    fn take(&mut self) -> Option<Assignment> {
        let has_room = |site: &Site| self.busy.get(site).is_none_or(|busy| *busy < self.site_jobs);
        let index = self.waiting.iter().position(|(site, _)| site.as_ref().is_none_or(has_room))?;
        let (site, job) = self.waiting.remove(index)?;
        if let Some(site) = site {
            *self.busy.entry(site).or_default() += 1;
        }
        Some(job)
    }

    fn release(&mut self, workshop: &Workshop, job: &Job, outcome: &Outcome) -> Result<()> {
        if let Some(busy) = public_site(job).and_then(|site| self.busy.get_mut(&site)) {
            *busy -= 1;
        }
        let errors = self.errors.entry(workshop.writer.run.folder.clone()).or_default();
        *errors = if outcome.status() == Status::Error { *errors + 1 } else { 0 };
        match (outcome, public_site(job)) {
            (Outcome::Unreachable { evidence }, Some(site)) if evidence.kind == TroubleKind::Network => {
                _ = self.silent.insert(site)
            }
            _ => self.silent.clear(),
        }
        let (why, remedy) = (outcome.detail().unwrap_or_default(), "add --retry to do them again");
        if self.waiting.is_empty() {
            return Ok(());
        }
        ensure!(
            *errors < MOST_ERRORS,
            "{MOST_ERRORS} episodes in a row were lost, since {why}. Mend that, and {remedy}"
        );
        ensure!(
            self.silent.len() < MOST_SILENT_SITES,
            "{MOST_SILENT_SITES} different sites in a row could not be reached ({why}). Check this machine's network, and {remedy}"
        );
        Ok(())
    }
}

fn public_site(job: &Job) -> Option<Site> {
    job.task.brief.site().filter(|site| site.public)
}
