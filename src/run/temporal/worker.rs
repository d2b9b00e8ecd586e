//! A worker process, which serves a Temporal task queue.

use std::time::Duration;

use anyhow::Result;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use super::activities::{Activities, HEARTBEAT};
use super::client::Temporal;
use super::workflow::Evaluation;
use crate::run::host::Host;

const MAX_WAIT_FOR_SERVER: Duration = Duration::from_secs(10);

/// Plays up to `jobs` episodes at once, until `stop` completes. Unfinished episodes then go to other workers.
/// It fails if Temporal's server is down for too long.
pub async fn serve(temporal: Temporal, jobs: usize, host: Host, stop: impl Future<Output = ()>) -> Result<()> {
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(jobs))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(8))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
    let activities = Activities::new(host, jobs, temporal.outage_policy.clone());
    let episodes = activities.episodes.clone();
    let stop_episodes = activities.stop.clone();
    let options = WorkerOptions::new(temporal.queue.clone())
        .register_activities(activities)
        .register_workflow::<Evaluation>()?
        .tuner(tuner.build())
        .max_heartbeat_throttle_interval(HEARTBEAT)
        .graceful_shutdown_period(Duration::ZERO);
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let mut worker = Worker::new(&runtime, temporal.client.clone(), options.build())?;
    let shut_down = worker.shutdown_handle();
    let mut running = std::pin::pin!(worker.run());
    let stopped = tokio::select! {
        ran = &mut running => return Ok(ran?),
        () = stop => Ok(()),
        outage = temporal.watch() => Err(outage),
    };
    stop_episodes.cancel();
    episodes.close();
    shut_down();
    // Without its server, the SDK's worker may never end. It is given a moment after the episodes have ended.
    let episodes_end = async {
        episodes.wait().await;
        tokio::time::sleep(MAX_WAIT_FOR_SERVER).await;
    };
    tokio::select! {
        ran = running => ran?,
        () = episodes_end => {}
    }
    episodes.wait().await;
    stopped
}

/// Call this before a worker's threads start. glibc would give each thread an arena that keeps what the thread has
/// freed. A workflow's history moves from thread to thread, so that would double the worker's heap.
#[allow(unsafe_code)]
pub fn use_one_memory_arena() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: The call takes no pointer, and only changes a setting of the allocator, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
