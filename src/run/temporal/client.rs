//! The connection to a Temporal server, and the calls that start, follow and cancel a run's workflow.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError};
use temporalio_client::{Client, ClientOptions, ConnectionOptions, WorkflowExecutionStatus, WorkflowStartOptions};
use temporalio_common::envconfig::load_client_config_profile;

use super::store::Store;
use super::workflow::{Evaluation, WorkflowState};
use crate::net::remote::{OutageGate, OutagePolicy, RemoteError};
use crate::text;

/// Temporal refuses an input of 2 MB.
const MAX_INPUT_BYTES: usize = 1_800_000;
const WATCH_INTERVAL: Duration = Duration::from_secs(5);
/// A server that takes longer than this to describe a workflow is down.
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// A Temporal server, and the queue on which workers wait there.
pub struct Temporal {
    pub client: Client,
    pub queue: String,
    /// This applies to this server and to the store.
    pub outage_policy: OutagePolicy,
    address: String,
}

impl Temporal {
    /// The namespace, key and certificates come from Temporal's own variables and profile.
    pub async fn connect(address: &str, queue: &str, outage_policy: OutagePolicy) -> Result<Self> {
        ensure!(!address.contains('@'), "write --temporal as HOST:PORT, and put any key in TEMPORAL_API_KEY");
        let mut profile = load_client_config_profile(LoadClientConfigProfileOptions::default(), None)
            .map_err(|error| anyhow!("cannot read Temporal's settings: {error}"))?;
        profile.address = Some(address.to_owned());
        let options = ClientOptions::new(profile.namespace.clone().unwrap_or("default".to_owned())).build();
        let mut connection =
            ConnectionOptions::try_from(profile).map_err(|error| anyhow!("{error}; write --temporal as HOST:PORT"))?;
        connection.connect_timeout = Some(Duration::from_secs(15));
        let client = Client::connect(connection, options).await.map_err(|error| {
            let cause = anyhow::Error::new(error);
            anyhow!("cannot reach Temporal at {address}: {}. Start it, or correct --temporal", cause.root_cause())
        })?;
        Ok(Self { client, queue: queue.to_owned(), outage_policy, address: address.to_owned() })
    }

    /// Tells the user whenever the server is down. It returns only when that has lasted too long.
    pub async fn watch(&self) -> anyhow::Error {
        let outages = OutageGate::new("Temporal");
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            if let Err(error) = outages.outlast(&self.outage_policy, || self.ping()).await {
                return error.into();
            }
        }
    }

    /// Asks for a workflow that does not exist, which needs no further permission.
    async fn ping(&self) -> Result<(), RemoteError> {
        let workflow = self.client.get_workflow_handle::<Evaluation>("gilnun-ping");
        match tokio::time::timeout(PING_TIMEOUT, workflow.describe(Default::default())).await {
            Ok(Ok(_) | Err(WorkflowInteractionError::NotFound(_))) => Ok(()),
            Ok(Err(error)) => {
                let cause = text::printable(&error.to_string(), 200);
                Err(RemoteError::transient(format!("Temporal at {} failed: {cause}", self.address)))
            }
            Err(_) => Err(RemoteError::transient(format!("no reply from Temporal at {}", self.address))),
        }
    }

    pub async fn start(&self, store: &Store, state: WorkflowState) -> Result<()> {
        ensure!(
            serde_json::to_vec(&state)?.len() <= MAX_INPUT_BYTES,
            "these are more episodes than Temporal takes at once; split them with --shard"
        );
        let options = WorkflowStartOptions::new(&self.queue, workflow_id(store)).build();
        self.client.start_workflow(Evaluation::run, state, options).await.context("Temporal did not take the run")?;
        Ok(())
    }

    pub async fn is_running(&self, store: &Store) -> Result<bool> {
        match self.client.get_workflow_handle::<Evaluation>(workflow_id(store)).describe(Default::default()).await {
            Ok(found) => Ok(found.status() == WorkflowExecutionStatus::Running),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(false),
            Err(error) => Err(error).context("Temporal does not say whether the run is under way"),
        }
    }

    pub async fn cancel(&self, store: &Store) -> Result<()> {
        Ok(self.client.get_workflow_handle::<Evaluation>(workflow_id(store)).cancel(Default::default()).await?)
    }

    /// Waits for the workflow to end, through any outage that [`Self::watch`] allows. Returns the reason if it ended
    /// early.
    pub async fn wait_for_end(&self, store: &Store) -> Result<Option<String>> {
        let workflow = self.client.get_workflow_handle::<Evaluation>(workflow_id(store));
        let result = async {
            loop {
                match workflow.get_result(Default::default()).await {
                    Err(WorkflowGetResultError::Rpc(_)) => tokio::time::sleep(WATCH_INTERVAL).await,
                    ended => return ended,
                }
            }
        };
        let lost = |error: &dyn Display| anyhow!("{error}. The same command attaches to the run again, or resumes it");
        tokio::select! {
            ended = result => match ended {
                Ok(reason) => Ok(reason),
                Err(WorkflowGetResultError::Cancelled { .. } | WorkflowGetResultError::Terminated { .. }) => {
                    Ok(Some("the run was cancelled".to_owned()))
                }
                Err(error) => Err(lost(&format!("Temporal has lost the run: {error}"))),
            },
            outage = self.watch() => Err(lost(&outage)),
        }
    }
}

/// A store has one workflow at a time, by which the same command finds it again.
pub fn workflow_id(store: &Store) -> String {
    format!("gilnun-{}", &text::digest(&store.location)[..16])
}
