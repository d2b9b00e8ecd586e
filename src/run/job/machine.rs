//! Waits until this machine can play episodes again. It does not know what went wrong with the last one.

use std::sync::Arc;

use anyhow::Result;

use crate::env::browser::NetworkRules;
use crate::files::descriptors;
use crate::net::remote::{OutageGate, RemoteError, RetryPolicy};

/// A browser and a simple page need about this many.
const DESCRIPTORS_FOR_AN_EPISODE: usize = 16;

pub struct Machine {
    retry_policy: RetryPolicy,
    outages: OutageGate,
}

impl Machine {
    pub fn new(retry_policy: RetryPolicy) -> Self {
        Self { retry_policy, outages: OutageGate::new("this machine") }
    }

    /// Returns when there are file descriptors to spare, and the network works. An error means that the run must stop.
    pub async fn wait_until_usable(&self, network: Option<&Arc<NetworkRules>>) -> Result<()> {
        if self.retry_policy.retries == 0 {
            return Ok(());
        }
        let check = || async {
            descriptors::require_spare(DESCRIPTORS_FOR_AN_EPISODE)
                .map_err(|error| RemoteError::of_local_file("cannot open files", &error))?;
            match network {
                Some(network) => network.check_connectivity(None).await.map_err(RemoteError::transient),
                None => Ok(()),
            }
        };
        Ok(self.outages.outlast(&self.retry_policy.outage, check).await?)
    }
}

/// Returns whether this machine has run out of file descriptors, which other jobs may soon free.
pub fn lacks_descriptors(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref()).any(descriptors::is_exhaustion)
}
