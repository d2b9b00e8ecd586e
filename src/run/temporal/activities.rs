//! The one Temporal activity: it plays an episode as the local pool would, and uploads its trace.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::Notify;

use super::store::Store;
use super::upload::EpisodeUpload;
use super::worker_setup::WorkerSetup;
use crate::model::Prices;
use crate::run::frontend::FinishedEpisode;
use crate::run::host::Host;
use crate::run::job::Worker;
use crate::store::trace::{CostScope, EPISODE_FILE, Episode, Outcome, SPENDING_FILE, Step, spent_towards_cap};

pub const HEARTBEAT: Duration = Duration::from_secs(2);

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
    /// By the order's id.
    setups: tokio::sync::Mutex<HashMap<String, Weak<WorkerSetup>>>,
    /// Browsers between episodes. Each keeps alive the setup that it was started for.
    idle: Mutex<Vec<(Arc<WorkerSetup>, Worker)>>,
}

enum PlayError {
    Cancelled,
    /// The store failed, and another try may succeed.
    Transient(anyhow::Error),
    /// It would stop a run on one machine too.
    Fatal(anyhow::Error),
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
        let report = |error: anyhow::Error| {
            tracing::warn!("{error:#}");
            format!("on {}: {error:#}", rustix::system::uname().nodename().to_string_lossy())
        };
        played.map_err(|error| match error {
            PlayError::Cancelled => ActivityError::cancelled(),
            PlayError::Transient(error) => ApplicationFailure::new(report(error)).into(),
            PlayError::Fatal(error) => ApplicationFailure::non_retryable(report(error)).into(),
        })
    }
}

impl Activities {
    pub fn new(host: Host) -> Self {
        Self { host, setups: Default::default(), idle: Mutex::default() }
    }

    /// Plays the episode, unless the store has it already.
    async fn play_once(
        &self,
        request: &EpisodeRequest,
        activity: &ActivityContext,
    ) -> Result<EpisodeSummary, PlayError> {
        let setup = self.setup_for(request).await.map_err(PlayError::Fatal)?;
        // A worker may have died after it uploaded the episode, and before it told Temporal.
        if let Some(summary) = stored_summary(&setup, request.item).await.map_err(PlayError::Transient)? {
            return Ok(summary);
        }
        let mut worker = self.worker_for(&setup);
        let FinishedEpisode { episode, .. } = play_and_upload(&setup, request.item, &mut worker, activity).await?;
        self.host.say(format!("{}: {}", episode.id().name(), episode.outcome.status().name()));
        self.idle.lock().push((setup.clone(), worker));
        let summary = stored_summary(&setup, request.item).await.map_err(PlayError::Transient)?;
        summary.context("the store has lost an episode").map_err(PlayError::Transient)
    }

    async fn setup_for(&self, request: &EpisodeRequest) -> Result<Arc<WorkerSetup>> {
        let mut setups = self.setups.lock().await;
        if let Some(known) = setups.get(&request.order_id).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let setup = Arc::new(WorkerSetup::new(Store::open(&request.store)?, request.order_number, &self.host).await?);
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

async fn play_and_upload(
    setup: &WorkerSetup,
    item: usize,
    worker: &mut Worker,
    activity: &ActivityContext,
) -> Result<FinishedEpisode, PlayError> {
    let (run, job) = setup.order.job(item).map_err(PlayError::Fatal)?;
    let (folder, context) = setup.context_for_episode(run).map_err(PlayError::Fatal)?;
    let mut upload = EpisodeUpload::new(&setup.store, &setup.order.uploads_prefix(item), folder.path());
    let stepped = Arc::new(Notify::new());
    let on_step = {
        let stepped = stepped.clone();
        Arc::new(move |_: &Step| stepped.notify_one())
    };
    let upload_steps = async {
        loop {
            stepped.notified().await;
            // Whatever cannot be sent now is sent at the end.
            _ = upload.send(false).await;
        }
    };
    let finished = tokio::select! {
        finished = worker.run(&context, &job, on_step) => finished.map_err(PlayError::Fatal),
        () = activity.cancelled() => Err(PlayError::Cancelled),
        never = upload_steps => never,
    };
    let upload_rest = async {
        upload.send(true).await?;
        // The episode is final even if its judge was cut off.
        if context.run().episode(&job.episode_id())?.is_some() {
            setup.store.claim(&setup.order.done_key(item), upload.name.into()).await?;
        }
        Ok(())
    };
    let uploaded = upload_rest.await.map_err(PlayError::Transient);
    let finished = finished?;
    uploaded.map(|()| finished)
}

/// It reads the store, so that it describes the final episode, and counts what lost workers spent too.
async fn stored_summary(WorkerSetup { order, store, .. }: &WorkerSetup, item: usize) -> Result<Option<EpisodeSummary>> {
    let Some(final_upload) = order.final_upload(store, item).await? else { return Ok(None) };
    let prefix = order.uploads_prefix(item);
    let mut cost = 0.0;
    for upload in store.folders(&prefix).await? {
        let ledger = store.get(&format!("{prefix}/{upload}/{SPENDING_FILE}")).await?;
        cost += spent_towards_cap(&ledger.unwrap_or_default(), CostScope::All, &Prices::default());
    }
    let (run, job) = order.job(item)?;
    let episode =
        store.get(&format!("{prefix}/{final_upload}/episodes/{}/{EPISODE_FILE}", job.episode_id().name())).await?;
    let Episode { outcome, .. } = serde_json::from_slice(&episode.unwrap_or_default())?;
    let is_retry = order.items[item].is_retry;
    Ok(Some(EpisodeSummary { run: run.to_string(), site: job.public_site(), outcome, is_retry, cost }))
}
