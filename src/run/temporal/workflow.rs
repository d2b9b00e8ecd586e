//! The workflow, which hands out an order's items by the same rules as the local pool. Temporal replays this code, so
//! it must not read a clock, a file or a random number.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, anyhow, ensure};
use futures::FutureExt;
use futures::future::{Either, pending, select, select_all};
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, CancellableFuture, WorkflowCancellationToken,
    WorkflowContext, WorkflowResult, WorkflowTermination,
};

use super::activities::{Activities, EpisodeRequest, EpisodeSummary};
use super::order::Order;
use super::store::Store;
use crate::run::pool::{Alarm, Concurrency, Next, Queue};
use crate::text::dollars;

/// If a worker sends no heartbeat for this long, its episodes are handed out again.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(20);
/// Temporal needs some limit. Episodes have their own, which are far lower.
const EPISODE_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);
/// An activity is tried again without limit, since an outage or a worker's shutdown is no failure of the episode.
/// Leases count the workers that really die.
const MAX_RETRY_INTERVAL: Duration = Duration::from_secs(5);

/// The workflow's input. When its history grows long, it continues as a new workflow with this state.
#[derive(Serialize, Deserialize)]
pub struct WorkflowState {
    /// Every request is this one with another item.
    request: EpisodeRequest,
    queue: Queue<usize>,
    alarm: Alarm,
    spent: f64,
    max_cost: Option<f64>,
}

#[workflow]
#[derive(Default)]
pub struct Evaluation;

#[workflow_methods]
impl Evaluation {
    /// Returns the reason if the run stops early.
    #[run]
    pub async fn run(context: &mut WorkflowContext<Self>, mut state: WorkflowState) -> WorkflowResult<Option<String>> {
        let reason = state.play(context).await;
        if context.cancellation_token().is_cancelled() {
            return Err(WorkflowTermination::cancelled());
        }
        if reason.is_none() && !state.queue.is_empty() {
            context.continue_as_new(state, Default::default())?;
        }
        Ok(reason)
    }
}

impl WorkflowState {
    pub fn new(
        store: &Store,
        order_number: usize,
        order: &Order,
        concurrency: Concurrency,
        max_cost: Option<f64>,
    ) -> Result<Self> {
        let mut items = Vec::new();
        for item in 0..order.items.len() {
            let (_, job) = order.job(item)?;
            items.push((job.public_site(), item));
        }
        let request =
            EpisodeRequest { store: store.location.clone(), order_number, order_id: order.id.clone(), item: 0 };
        Ok(Self {
            request,
            queue: Queue::new(items, concurrency),
            alarm: Alarm::default(),
            spent: order.spent,
            max_cost,
        })
    }

    /// Goes on until all is done, something stops the run, or the history is long. It leaves no episode running.
    async fn play(&mut self, context: &WorkflowContext<Evaluation>) -> Option<String> {
        let now = || context.workflow_time().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let stop = context.cancellation_token().child_token();
        let mut running = Vec::new();
        let mut reason = None;
        loop {
            let mut cooldown = None;
            while running.len() < self.queue.concurrency.jobs
                && !stop.is_cancelled()
                && !context.continue_as_new_suggested()
            {
                match self.queue.take(now()) {
                    Next::Job(item) => {
                        let request = EpisodeRequest { item, ..self.request.clone() };
                        running
                            .push(context.execute_activity(Activities::episode, request, options(&stop)).boxed_local());
                        continue;
                    }
                    Next::Wait(until) => cooldown = until.map(|until| Box::pin(context.timer(until - now()))),
                    Next::Done => {}
                }
                break;
            }
            if running.is_empty() && cooldown.is_none() {
                return reason;
            }
            let episode_ends = if running.is_empty() {
                pending().left_future()
            } else {
                select_all(&mut running).map(|(result, index, _)| (result, index)).right_future()
            };
            let cooldown_ends = cooldown.as_mut().map_or(pending().left_future(), FutureExt::right_future);
            let Either::Left(((result, index), _)) = select(episode_ends, cooldown_ends).await else { continue };
            if let Some(timer) = &cooldown {
                timer.cancel();
            }
            drop(running.remove(index));
            let has_more = !running.is_empty() || !self.queue.is_empty();
            if let Err(error) = self.record(result, now(), has_more) {
                reason.get_or_insert(format!("{error:#}"));
                stop.cancel();
            }
        }
    }

    /// Takes note of a finished episode, and fails if the run must stop.
    fn record(
        &mut self,
        result: Result<EpisodeSummary, ActivityExecutionError>,
        now: Duration,
        has_more: bool,
    ) -> Result<()> {
        let EpisodeSummary { run, site, outcome, is_retry, cost } = result.map_err(explain)?;
        self.spent += cost;
        if let Some(site) = &site {
            self.queue.release(site, &outcome, now);
        }
        if !has_more {
            return Ok(());
        }
        if let Some(max_cost) = self.max_cost {
            ensure!(
                self.spent < max_cost,
                "{} is spent, and --max-cost is {}. Raise it to go on",
                dollars(self.spent),
                dollars(max_cost)
            );
        }
        self.alarm.check(run, site, &outcome, is_retry)
    }
}

fn explain(error: ActivityExecutionError) -> anyhow::Error {
    anyhow!(error.cause().map_or(error.to_string(), |cause| cause.failure().message.clone()))
}

fn options(stop: &WorkflowCancellationToken) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(EPISODE_TIMEOUT)
        .heartbeat_timeout(HEARTBEAT_TIMEOUT)
        .retry_policy(RetryPolicy::builder().maximum_interval(MAX_RETRY_INTERVAL).build())
        .cancellation_token(stop.clone())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .build()
}
