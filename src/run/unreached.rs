//! Charges this machine for a run in which no site has ever sent a page. A firewall may accept each connection and
//! then drop it, so a single episode cannot tell that from a site that is down.

use std::collections::HashSet;

use anyhow::Result;

use super::job::Job;
use crate::store::trace::{ErrorSource, Outcome, RunWriter};

/// If this many different sites give no page, the fault is probably this machine's.
pub const MAX_UNREACHABLE_SITES: usize = 10;

/// Turns the failed connections into errors of the machine, if there are many and no public site has answered.
pub fn charge_machine_if_no_site_answered(writer: &RunWriter, jobs: &[Job]) -> Result<()> {
    if writer.run.manifest.settings.archive.is_offline() {
        return Ok(());
    }
    let mut sites = HashSet::new();
    let mut unconnected = Vec::new();
    for job in jobs {
        let Some(site) = job.public_site() else { continue };
        let Some(episode) = writer.run.episode(&job.episode_id())? else { continue };
        if episode.outcome.is_connection_failure() && episode.totals.steps == 0 {
            sites.insert(site);
            unconnected.push((episode.id(), episode.outcome));
        } else if !matches!(episode.outcome, Outcome::Error { .. }) {
            return Ok(());
        }
    }
    if sites.len() < MAX_UNREACHABLE_SITES {
        return Ok(());
    }
    for (episode_id, outcome) in &unconnected {
        let message = format!("no site could be reached: {}", outcome.detail().unwrap_or_default());
        writer.replace_outcome(episode_id, Outcome::error(ErrorSource::Machine, message))?;
    }
    tracing::warn!(
        "none of {} sites has sent a page, so {} episodes are charged to the machine and not to their sites. \
        Check its network, and add --retry to do them again",
        sites.len(),
        unconnected.len()
    );
    Ok(())
}
