//! A worker process, which serves a Temporal task queue.

use std::time::Duration;

use anyhow::Result;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use super::activities::{Activities, HEARTBEAT};
use super::client::Temporal;
use super::workflow::Evaluation;
use crate::run::host::Host;

/// Plays up to `jobs` episodes at once, until `stop` completes. Unfinished episodes then go to other workers.
pub async fn serve(temporal: Temporal, jobs: usize, host: Host, stop: impl Future<Output = ()>) -> Result<()> {
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(jobs))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(8))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
    let options = WorkerOptions::new(temporal.queue)
        .register_activities(Activities::new(host))
        .register_workflow::<Evaluation>()?
        .tuner(tuner.build())
        .max_heartbeat_throttle_interval(HEARTBEAT)
        .graceful_shutdown_period(Duration::ZERO);
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let mut worker = Worker::new(&runtime, temporal.client, options.build())?;
    let shut_down = worker.shutdown_handle();
    let mut running = std::pin::pin!(worker.run());
    tokio::select! {
        ran = &mut running => return Ok(ran?),
        () = stop => shut_down(),
    }
    Ok(running.await?)
}
