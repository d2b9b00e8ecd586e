//! A worker: plays the episodes that Temporal gives it, with the local pool's job function.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{ApplicationFailure, Runtime, WorkerOptions};
use tokio::sync::Notify;

use super::parcel::Parcel;
use super::workflow::Evaluation;
use super::{Order, Store, Temporal};
use crate::env::RateLimiter;
use crate::env::practice;
use crate::model::Prices;
use crate::run::job::{Finished, Job, RunContext, Worker};
use crate::store::trace::{EPISODE, Episode, Outcome, RunWriter, SPENDING, Spenders, spent_towards_cap};

const HEARTBEAT: Duration = Duration::from_secs(2);

/// Names one episode to play.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub store: String,
    pub number: usize,
    pub order: String,
    pub item: usize,
}

/// What the workflow needs to know of an episode.
#[derive(Serialize, Deserialize)]
pub struct Played {
    pub run: String,
    pub site: Option<String>,
    pub outcome: Outcome,
    pub is_retry: bool,
    pub cost: f64,
}

#[async_trait]
pub trait Outfitter: Send + Sync {
    /// Sets up as the order's command says, with runs under `scratch`, and tries what can be tried.
    async fn outfit(&self, order: &Order, scratch: &Path) -> Result<Outfit>;
    fn finished(&self, finished: &Finished);
}

pub struct Outfit {
    pub workshops: Vec<Arc<RunContext>>,
    pub _practice: practice::Server,
}

/// An order that this worker is set up for.
struct Engagement {
    order: Order,
    outfit: Outfit,
    store: Store,
    scratch: TempDir,
}

pub struct Hands {
    outfitter: Box<dyn Outfitter>,
    engagements: tokio::sync::Mutex<HashMap<String, Weak<Engagement>>>,
    /// Browsers between episodes. Each keeps alive the set-up that it was started for.
    idle: Mutex<Vec<(Arc<Engagement>, Worker)>>,
}

/// Works until `stop` comes. Episodes under way then go to other workers.
pub async fn serve(
    temporal: Temporal,
    jobs: usize,
    outfitter: Box<dyn Outfitter>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(jobs))
        .workflow_task_slot_supplier(slots(8))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    let options = WorkerOptions::new(temporal.queue)
        .register_activities(Hands { outfitter, engagements: Default::default(), idle: Mutex::default() })
        .register_workflow::<Evaluation>()?
        .tuner(tuner.build())
        .max_heartbeat_throttle_interval(HEARTBEAT)
        .graceful_shutdown_period(Duration::ZERO);
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let mut worker = temporalio_sdk::Worker::new(&runtime, temporal.client, options.build())?;
    let shut_down = worker.shutdown_handle();
    let mut running = std::pin::pin!(worker.run());
    tokio::select! {
        ran = &mut running => return Ok(ran?),
        () = stop => shut_down(),
    }
    Ok(running.await?)
}

#[activities]
impl Hands {
    #[activity]
    pub async fn episode(self: Arc<Self>, context: ActivityContext, ticket: Ticket) -> Result<Played, ActivityError> {
        let beat = async {
            loop {
                _ = context.record_heartbeat(()).await;
                tokio::time::sleep(HEARTBEAT).await;
            }
        };
        let played = tokio::select! {
            played = self.take_on(&ticket, &context) => played,
            never = beat => never,
        };
        let told = |error: anyhow::Error| {
            tracing::warn!("{error:#}");
            format!("on {}: {error:#}", rustix::system::uname().nodename().to_string_lossy())
        };
        played.map_err(|halt| match halt {
            Halt::Cancelled => ActivityError::cancelled(),
            Halt::Passing(error) => ApplicationFailure::new(told(error)).into(),
            Halt::Fatal(error) => ApplicationFailure::non_retryable(told(error)).into(),
        })
    }
}

enum Halt {
    Cancelled,
    /// The store failed, and another try may go better.
    Passing(anyhow::Error),
    /// It would stop a run on one machine too.
    Fatal(anyhow::Error),
}

impl Hands {
    async fn take_on(&self, ticket: &Ticket, context: &ActivityContext) -> Result<Played, Halt> {
        let engagement = self.engagement(ticket).await.map_err(Halt::Fatal)?;
        let (run, job) = engagement.order.job(ticket.item).map_err(Halt::Fatal)?;
        // A worker may have died between delivering the episode and saying so.
        if let Some(played) = engagement.played(ticket.item, run, &job).await.map_err(Halt::Passing)? {
            return Ok(played);
        }
        let mut worker = self.worker_for(&engagement);
        let finished = engagement.play(ticket.item, (run, &job), &mut worker, context).await?;
        self.outfitter.finished(&finished);
        self.idle.lock().push((engagement.clone(), worker));
        let played = engagement.played(ticket.item, run, &job).await;
        played.and_then(|played| played.context("the store has lost an episode")).map_err(Halt::Passing)
    }

    async fn engagement(&self, ticket: &Ticket) -> Result<Arc<Engagement>> {
        let mut engagements = self.engagements.lock().await;
        if let Some(known) = engagements.get(&ticket.order).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let (store, scratch) =
            (Store::open(&ticket.store)?, tempfile::Builder::new().prefix("gilnun-work-").tempdir()?);
        let (order, own) = (Order::read(&store, ticket.number).await?, env!("CARGO_PKG_VERSION"));
        if let Some(other) = order.manifests.iter().map(|manifest| &manifest.gilnun).find(|version| *version != own) {
            return Err(anyhow!("this is gilnun {own}, and the run is for {other}; install the same on every machine"));
        }
        let outfit = self.outfitter.outfit(&order, scratch.path()).await?;
        let differences = order.differences(outfit.workshops.iter().map(|workshop| &workshop.writer.run.manifest));
        ensure!(
            differences.is_empty(),
            "this worker's files or variables give other settings than the submitter's: {}",
            differences.join("; ")
        );
        let engagement = Arc::new(Engagement { order, outfit, store, scratch });
        engagements.insert(ticket.order.clone(), Arc::downgrade(&engagement));
        Ok(engagement)
    }

    /// A browser that was started for another order makes room.
    fn worker_for(&self, engagement: &Arc<Engagement>) -> Worker {
        let mut idle = self.idle.lock();
        match idle.iter().position(|(own, _)| Arc::ptr_eq(own, engagement)) {
            Some(index) => idle.remove(index).1,
            None => {
                idle.pop();
                Worker { browser: None }
            }
        }
    }
}

impl Engagement {
    async fn play(
        &self,
        item: usize,
        (run, job): (usize, &Job),
        worker: &mut Worker,
        context: &ActivityContext,
    ) -> Result<Finished, Halt> {
        let (folder, workshop) = self.bench(run).map_err(Halt::Fatal)?;
        let mut parcel = Parcel::new(&self.store, &format!("{}/{item}", self.order.parcels()), folder.path());
        let stepped = Arc::new(Notify::new());
        let notify = stepped.clone();
        let on_step = Arc::new(move |_: &_| notify.notify_one());
        let send_steps = async {
            loop {
                stepped.notified().await;
                // What cannot be sent now is sent at the end.
                _ = parcel.send(false).await;
            }
        };
        let finished = tokio::select! {
            finished = worker.run(&workshop, job, on_step) => finished.map_err(Halt::Fatal),
            () = context.cancelled() => Err(Halt::Cancelled),
            never = send_steps => never,
        };
        let deliver = async {
            parcel.send(true).await?;
            // It stands even if its judge was cut off.
            if workshop.writer.run.episode(&job.episode_id())?.is_some() {
                self.store.claim(&format!("{}/{item}", self.order.done()), parcel.name.into()).await?;
            }
            Ok(())
        };
        let delivered = deliver.await.map_err(Halt::Passing);
        finished.and_then(|finished| delivered.map(|()| finished))
    }

    /// The run's workshop, writing to a new folder.
    fn bench(&self, run: usize) -> Result<(TempDir, RunContext)> {
        let (folder, shared) = (TempDir::new_in(&self.scratch)?, &*self.outfit.workshops[run]);
        let mut rate_limiter = RateLimiter::new(shared.rate_limiter.gap);
        rate_limiter.shared = Some(Arc::new(self.store.clone()));
        let workshop = RunContext {
            writer: RunWriter::open(folder.path(), shared.writer.run.manifest.outline(), false)?,
            player: shared.player.clone(),
            source: shared.source.clone(),
            network: shared.network.clone(),
            rate_limiter: Arc::new(rate_limiter),
            searcher: shared.searcher.clone(),
            judges: shared.judges.clone(),
            earlier: shared.earlier.clone(),
            examiner: None,
        };
        Ok((folder, workshop))
    }

    /// From the store, so that it tells of the episode that stands, and of what lost workers spent.
    async fn played(&self, item: usize, run: usize, job: &Job) -> Result<Option<Played>> {
        let Some(standing) = self.order.standing(&self.store, item).await? else { return Ok(None) };
        let (parcels, mut cost) = (format!("{}/{item}", self.order.parcels()), 0.0);
        for parcel in self.store.folders(&parcels).await? {
            let ledger = self.store.get(&format!("{parcels}/{parcel}/{SPENDING}")).await?;
            cost += spent_towards_cap(&ledger.unwrap_or_default(), Spenders::All, &Prices::default());
        }
        let episode =
            self.store.get(&format!("{parcels}/{standing}/episodes/{}/{EPISODE}", job.episode_id().name())).await?;
        let Episode { outcome, .. } = serde_json::from_slice(&episode.unwrap_or_default())?;
        let is_retry = self.order.items.get(item).is_some_and(|item| item.is_retry);
        Ok(Some(Played { run: run.to_string(), site: job.public_site(), outcome, is_retry, cost }))
    }
}
