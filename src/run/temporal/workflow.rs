//! The workflow: hands out an order's items under the local pool's rules. Temporal replays this code, so it must not
//! read a clock, a file or a random number.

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

use super::worker::{Hands, Played, Ticket};
use super::{Order, Store};
use crate::run::pool::{Alarm, Concurrency, Next, Queue};
use crate::text::dollars;

/// A worker that is silent for this long is taken for dead.
const SILENCE: Duration = Duration::from_secs(20);
/// Temporal needs some limit. Episodes have their own.
const LONGEST_EPISODE: Duration = Duration::from_secs(7 * 24 * 3600);
/// Workers that may be lost over one episode.
const MOST_WORKERS: u32 = 10;

/// All that one history hands on to the next.
#[derive(Serialize, Deserialize)]
pub struct Round {
    ticket: Ticket,
    queue: Queue<usize>,
    alarm: Alarm,
    spent: f64,
    cap: Option<f64>,
}

#[workflow]
#[derive(Default)]
pub struct Evaluation;

#[workflow_methods]
impl Evaluation {
    /// Gives the reason, if it stops early.
    #[run]
    pub async fn run(context: &mut WorkflowContext<Self>, mut round: Round) -> WorkflowResult<Option<String>> {
        let reason = round.play(context).await;
        if context.cancellation_token().is_cancelled() {
            return Err(WorkflowTermination::cancelled());
        }
        if reason.is_none() && !round.queue.is_empty() {
            context.continue_as_new(round, Default::default())?;
        }
        Ok(reason)
    }
}

impl Round {
    pub fn first(store: &Store, number: usize, order: &Order, width: Concurrency, cap: Option<f64>) -> Result<Self> {
        let sites = (0..order.items.len()).map(|item| Ok((order.job(item)?.1.public_site(), item)));
        let queue = Queue::new(sites.collect::<Result<Vec<_>>>()?, width);
        let ticket = Ticket { store: store.location.clone(), number, order: order.id.clone(), item: 0 };
        Ok(Self { ticket, queue, alarm: Alarm::default(), spent: order.spent, cap })
    }

    /// Goes on until all is done, something stops the run, or the history is long enough. Leaves no episode under way.
    async fn play(&mut self, context: &WorkflowContext<Evaluation>) -> Option<String> {
        let now = || context.workflow_time().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let (stop, mut under_way, mut reason) = (context.cancellation_token().child_token(), Vec::new(), None);
        loop {
            let mut rest = None;
            while under_way.len() < self.queue.width.jobs
                && !stop.is_cancelled()
                && !context.continue_as_new_suggested()
            {
                match self.queue.take(now()) {
                    Next::Job(item) => {
                        let ticket = Ticket { item, ..self.ticket.clone() };
                        under_way.push(context.execute_activity(Hands::episode, ticket, options(&stop)).boxed_local());
                        continue;
                    }
                    Next::Wait(until) => rest = until.map(|until| Box::pin(context.timer(until - now()))),
                    Next::Done => {}
                }
                break;
            }
            let ended = match (under_way.is_empty(), &rest) {
                (true, None) => return reason,
                (true, _) => pending().left_future(),
                _ => select_all(&mut under_way).map(|(played, index, _)| (played, index)).right_future(),
            };
            let rested = rest.as_mut().map_or(pending().left_future(), FutureExt::right_future);
            let Either::Left(((played, index), _)) = select(ended, rested).await else { continue };
            rest.iter().for_each(|timer| timer.cancel());
            drop(under_way.remove(index));
            let has_more = !under_way.is_empty() || !self.queue.is_empty();
            if let Err(error) = self.hear(played, now(), has_more) {
                reason = reason.or(Some(format!("{error:#}")));
                stop.cancel();
            }
        }
    }

    fn hear(&mut self, played: Result<Played, ActivityExecutionError>, now: Duration, has_more: bool) -> Result<()> {
        let Played { run, site, outcome, is_retry, cost } = played.map_err(|error| {
            let cause = error.cause().map(|cause| cause.failure().message.clone());
            match error.as_timeout() {
                Some(_) => {
                    anyhow!("{MOST_WORKERS} workers were lost over one episode. Check their memory and their logs")
                }
                None => anyhow!(cause.unwrap_or(error.to_string())),
            }
        })?;
        self.spent += cost;
        site.iter().for_each(|site| _ = self.queue.release(site, &outcome, now));
        if let Some(cap) = self.cap.filter(|_| has_more) {
            let (spent, most) = (dollars(self.spent), dollars(cap));
            ensure!(self.spent < cap, "{spent} is spent, and --max-cost is {most}. Raise it to go on");
        }
        if has_more { self.alarm.hear(run, site, &outcome, is_retry) } else { Ok(()) }
    }
}

fn options(stop: &WorkflowCancellationToken) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(LONGEST_EPISODE)
        .heartbeat_timeout(SILENCE)
        .retry_policy(RetryPolicy::builder().maximum_attempts(MOST_WORKERS).build())
        .cancellation_token(stop.clone())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .build()
}
