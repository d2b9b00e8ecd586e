//! Plays one episode under a lease, as the local pool would, and uploads its trace. It does not know Temporal, so an
//! outage of that server does not touch it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::lease::Lease;
use super::upload::EpisodeUpload;
use super::worker_setup::WorkerSetup;
use crate::net::remote::RemoteError;
use crate::run::frontend::FinishedEpisode;
use crate::run::job::{Job, RunContext, Worker, wait_for_descriptors};
use crate::store::trace::{LedgerBackup, Step};

/// A worker that is told to stop waits this long for the store to take an unfinished attempt.
const MAX_WAIT_AFTER_STOP: Duration = Duration::from_secs(30);

pub struct LeasedJob {
    pub setup: Arc<WorkerSetup>,
    pub item: usize,
    pub lease: Arc<Lease>,
    pub stop: CancellationToken,
}

#[derive(Debug)]
struct StoreBackup {
    upload: Arc<EpisodeUpload>,
    lease: Arc<Lease>,
}

impl LeasedJob {
    /// Returns `None` if it was stopped, or if another worker has taken the episode over.
    pub async fn play(&self, worker: &mut Worker) -> Result<Option<FinishedEpisode>> {
        let WorkerSetup { order, store, .. } = self.setup.as_ref();
        let (run, job) = order.job(self.item)?;
        let (folder, mut context) = self.setup.context_for_episode(run)?;
        let upload = Arc::new(EpisodeUpload::new(store, &order.uploads_prefix(self.item), folder.path()));
        let backup = StoreBackup { upload: upload.clone(), lease: self.lease.clone() };
        context.writer.run.ledger_backup = Some(Arc::new(backup));

        let played = self.play_and_send_steps(worker, &context, &job, &upload).await;
        let mut failures = 0;
        let is_finished = loop {
            match send_rest(&context, &job, &upload).await {
                Ok(is_finished) => break is_finished,
                Err(error) => wait_for_descriptors(&context, error, &mut failures).await?,
            }
        };
        if !is_finished {
            return played;
        }
        if !self.lease.is_held().await? {
            return Ok(None);
        }
        store.claim(&order.done_key(self.item), upload.name.clone().into()).await?;
        played
    }

    async fn play_and_send_steps(
        &self,
        worker: &mut Worker,
        context: &RunContext,
        job: &Job,
        upload: &EpisodeUpload,
    ) -> Result<Option<FinishedEpisode>> {
        let stepped = Arc::new(Notify::new());
        let on_step = {
            let stepped = stepped.clone();
            Arc::new(move |_: &Step| stepped.notify_one())
        };
        let send_steps = async {
            loop {
                stepped.notified().await;
                // Whatever cannot be sent now is sent at the end.
                tokio::time::sleep(upload.send_steps().await.unwrap_or_default()).await;
            }
        };
        tokio::select! {
            biased;
            () = self.stop.cancelled() => Ok(None),
            () = self.lease.lost.cancelled() => Ok(None),
            finished = worker.run(context, job, on_step) => finished.map(Some),
            never = send_steps => never,
        }
    }
}

/// Returns whether the episode is finished, which it is even if its judge was cut off.
async fn send_rest(context: &RunContext, job: &Job, upload: &EpisodeUpload) -> Result<bool> {
    let is_finished = context.run().episode(&job.episode_id())?.is_some();
    if is_finished {
        upload.send_all().await?;
    } else if let Ok(sent) = tokio::time::timeout(MAX_WAIT_AFTER_STOP, upload.send_all()).await {
        sent?;
    }
    Ok(is_finished)
}

#[async_trait]
impl LedgerBackup for StoreBackup {
    /// A worker that has lost its lease makes no further call, since nobody would collect its cost. The job then ends.
    async fn update(&self) -> Result<(), RemoteError> {
        let failed = |error: anyhow::Error| match error.chain().find_map(|cause| cause.downcast_ref()) {
            Some(cause) => RemoteError::of_local_file("cannot read the ledger", cause),
            None => RemoteError::fatal(format!("{error:#}")),
        };
        self.upload.send_ledger().await.map_err(failed)?;
        if !self.lease.is_held().await.map_err(failed)? {
            std::future::pending::<()>().await;
        }
        Ok(())
    }
}
