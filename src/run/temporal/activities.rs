//! The one Temporal activity: it ensures that an episode is played once, and reports how it ended.
//!
//! The episode runs in a task of its own. If Temporal gives the activity up, as after an outage of its server, the task
//! goes on, and the activity's next attempt waits for it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use temporalio_client::ActivityIdentifier;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::lease::Lease;
use super::leased_job::LeasedJob;
use super::store::Store;
use super::wait_relay::machine_name;
use super::worker_setup::WorkerSetup;
use crate::files::descriptors;
use crate::model::Prices;
use crate::net::remote::OutagePolicy;
use crate::run::frontend::FinishedEpisode;
use crate::run::host::Host;
use crate::run::job::{Worker, lacks_descriptors};
use crate::store::trace::{CostScope, Episode, OPEN_CALLS, Outcome, SPENDING_FILE, spent_towards_cap};

pub const HEARTBEAT: Duration = Duration::from_secs(2);
const MAX_WAIT_FOR_RELEASE: Duration = Duration::from_secs(10);

/// Names one episode to play.
#[derive(Clone, Serialize, Deserialize)]
pub struct EpisodeRequest {
    pub store: String,
    pub order_number: usize,
    pub order_id: String,
    pub item: usize,
}

/// What the workflow needs to know about a finished episode.
#[derive(Serialize, Deserialize)]
pub struct EpisodeSummary {
    pub run: String,
    pub site: Option<String>,
    pub outcome: Outcome,
    pub is_retry: bool,
    pub cost: f64,
}

pub struct Activities {
    host: Host,
    outage_policy: OutagePolicy,
    /// By the order's id.
    setups: tokio::sync::Mutex<HashMap<String, Weak<WorkerSetup>>>,
    /// Browsers between episodes. Each keeps alive the setup that it was started for.
    idle: Mutex<Vec<(Arc<WorkerSetup>, Worker)>>,
    /// An episode that has outlived its activity still counts against the worker's `--jobs`.
    free_jobs: Semaphore,
    pub episodes: TaskTracker,
    /// This is cancelled when the worker is told to stop.
    pub stop: CancellationToken,
}

#[activities]
impl Activities {
    #[activity]
    pub async fn episode(
        self: Arc<Self>,
        activity: ActivityContext,
        request: EpisodeRequest,
    ) -> Result<EpisodeSummary, ActivityError> {
        let heartbeats = async {
            loop {
                _ = activity.record_heartbeat(()).await;
                tokio::time::sleep(HEARTBEAT).await;
            }
        };
        let played = tokio::select! {
            played = self.play_once(&request, &activity) => played,
            never = heartbeats => never,
        };
        match played {
            Ok(Some(summary)) => Ok(summary),
            Ok(None) if activity.is_cancelled() => Err(ActivityError::cancelled()),
            Ok(None) => Err(ApplicationFailure::new("the worker has handed the episode back".to_owned()).into()),
            Err(error) if lacks_descriptors(&error) => {
                tracing::warn!("{error:#}; {}. The episode is handed back", descriptors::REMEDY);
                Err(ApplicationFailure::new(format!("{error:#}")).into())
            }
            // This would stop a run on one machine too.
            Err(error) => {
                tracing::warn!("{error:#}");
                Err(ApplicationFailure::non_retryable(format!("on {}: {error:#}", machine_name())).into())
            }
        }
    }
}

impl Activities {
    pub fn new(host: Host, jobs: usize, outage_policy: OutagePolicy) -> Self {
        Self {
            host,
            outage_policy,
            setups: Default::default(),
            idle: Mutex::default(),
            free_jobs: Semaphore::new(jobs),
            episodes: TaskTracker::new(),
            stop: CancellationToken::new(),
        }
    }

    /// Plays the episode, unless another worker does so or has done so. Returns `None` if it is not finished.
    async fn play_once(
        self: Arc<Self>,
        request: &EpisodeRequest,
        activity: &ActivityContext,
    ) -> Result<Option<EpisodeSummary>> {
        let setup = tokio::select! {
            setup = self.setup_for(request) => setup?,
            () = activity.cancelled() => return Ok(None),
        };
        let lease_key = setup.order.lease_key(request.item);
        let lease = tokio::select! {
            lease = Lease::take(&setup.store, &lease_key) => Arc::new(lease?),
            () = activity.cancelled() => {
                if has_run_stopped(activity).await {
                    Lease::revoke(&setup.store, &lease_key).await?;
                }
                return Ok(None);
            }
        };
        let stop = self.stop.child_token();
        let job = LeasedJob { setup, item: request.item, lease, stop: stop.clone() };
        let mut task = self.episodes.spawn(self.clone().finish_job(job));
        tokio::select! {
            ended = &mut task => return ended?,
            () = activity.cancelled() => {}
        }
        if !self.stop.is_cancelled() && !has_run_stopped(activity).await {
            return Ok(None);
        }
        stop.cancel();
        task.await?
    }

    /// Keeps the lease for as long as the job takes, and then releases it.
    async fn finish_job(self: Arc<Self>, job: LeasedJob) -> Result<Option<EpisodeSummary>> {
        let played = tokio::select! {
            played = self.play_unless_stored(&job) => played,
            never = job.lease.keep_alive() => match never {},
        };
        // A lease that cannot be released expires.
        _ = tokio::time::timeout(MAX_WAIT_FOR_RELEASE, job.lease.release()).await;
        played
    }

    async fn play_unless_stored(&self, job: &LeasedJob) -> Result<Option<EpisodeSummary>> {
        let WorkerSetup { order, store, .. } = job.setup.as_ref();
        let find_stored = async {
            order.claim_finished_upload(store, job.item).await?;
            stored_summary(&job.setup, job.item).await
        };
        let Some(stored) = job.stop.run_until_cancelled(find_stored).await else { return Ok(None) };
        if let Some(summary) = stored? {
            return Ok(Some(summary));
        }
        let Some(_permit) = job.stop.run_until_cancelled(self.free_jobs.acquire()).await else { return Ok(None) };
        let mut worker = self.worker_for(&job.setup);
        let Some(FinishedEpisode { episode, .. }) = job.play(&mut worker).await? else { return Ok(None) };
        self.host.say(format!("{}: {}", episode.id().name(), episode.outcome.status().name()));
        self.idle.lock().push((job.setup.clone(), worker));
        stored_summary(&job.setup, job.item).await
    }

    async fn setup_for(&self, request: &EpisodeRequest) -> Result<Arc<WorkerSetup>> {
        let mut setups = self.setups.lock().await;
        if let Some(known) = setups.get(&request.order_id).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let store = Store::open(&request.store, &self.host.credentials, &self.outage_policy).await?;
        let setup = Arc::new(WorkerSetup::new(store, request.order_number, &self.host).await?);
        setups.insert(request.order_id.clone(), Arc::downgrade(&setup));
        Ok(setup)
    }

    /// Takes an idle browser of this order. If there is none, it closes one of another order to make room.
    fn worker_for(&self, setup: &Arc<WorkerSetup>) -> Worker {
        let mut idle = self.idle.lock();
        match idle.iter().position(|(own, _)| Arc::ptr_eq(own, setup)) {
            Some(index) => idle.remove(index).1,
            None => {
                idle.pop();
                Worker { browser: None }
            }
        }
    }
}

/// Returns whether a cancelled activity's workflow asked for that. Otherwise only its heartbeats have timed out.
async fn has_run_stopped(activity: &ActivityContext) -> bool {
    let token = ActivityIdentifier::TaskToken(activity.info().task_token.clone().into());
    let reply = activity.client().get_async_activity_handle(token).heartbeat(None::<()>, Default::default()).await;
    reply.is_ok_and(|reply| reply.cancel_requested)
}

/// It reads the store, so that it describes the final episode, and counts what lost workers spent too.
async fn stored_summary(WorkerSetup { order, store, .. }: &WorkerSetup, item: usize) -> Result<Option<EpisodeSummary>> {
    let Some((_, Episode { outcome, .. })) = order.final_episode(store, item).await? else { return Ok(None) };
    let prefix = order.uploads_prefix(item);
    let mut cost = 0.0;
    for name in store.list(&prefix).await? {
        let in_upload = name.split('/').nth(1).unwrap_or_default();
        if [SPENDING_FILE, OPEN_CALLS].contains(&in_upload) {
            let lines = store.get(&format!("{prefix}/{name}")).await?.unwrap_or_default();
            cost += spent_towards_cap(&lines, CostScope::All, &Prices::default());
        }
    }
    let (run, job) = order.job(item)?;
    let is_retry = order.items[item].is_retry;
    Ok(Some(EpisodeSummary { run: run.to_string(), site: job.public_site(), outcome, is_retry, cost }))
}
