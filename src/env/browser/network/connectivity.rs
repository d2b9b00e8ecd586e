//! Tells a site that is down from a network that is down, by connecting to other sites of the run. It sends them no
//! request.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryFutureExt;
use futures::future::select_ok;
use url::Url;

use super::address_policy::{AddressPolicy, NetworkRules, host_and_port};
use super::socks_proxy::{ConnectFailure, connect};
use crate::net::site::Site;

/// One other site could be down by chance.
const MIN_WITNESSES: usize = 2;
const MAX_WITNESSES: usize = 3;
/// Several sites that have never been reached could be down, so more of these are needed.
const MIN_TASK_SITES: usize = 10;
const MAX_TASK_SITES: usize = 20;

impl NetworkRules {
    /// Notes that a task's start page has loaded.
    pub fn note_reached(&self, start: &Url) {
        let Some(site) = Site::of(start.as_str()).filter(|site| site.public) else { return };
        let mut reached = self.reached.lock();
        reached.retain(|(other, _)| *other != site);
        reached.insert(0, (site, start.clone()));
        reached.truncate(MAX_WITNESSES + 1);
    }

    /// Chooses the sites for [`Self::try_task_sites`], from the start addresses of all the run's tasks.
    pub fn choose_task_sites<'a>(&self, starts: impl Iterator<Item = &'a Url>) {
        let with_site = |start: &'a Url| Some((Site::of(start.as_str()).filter(|site| site.public)?.name, start));
        let by_site: BTreeMap<_, _> = starts.filter_map(with_site).collect();
        let stride = by_site.len().div_ceil(MAX_TASK_SITES).max(1);
        *self.task_sites.lock() = by_site.into_values().step_by(stride).cloned().collect();
    }

    /// Fails if no site has been reached so far, and none of the tasks' sites can be reached now.
    pub async fn require_a_reachable_site(self: &Arc<Self>) -> Result<(), String> {
        if self.reached.lock().is_empty() { self.try_task_sites().await } else { Ok(()) }
    }

    /// Fails, with the evidence, if the user's proxy is down or no site can be reached any more. `failed` is an
    /// address that has just failed, whose site is no witness.
    pub async fn check_connectivity(self: &Arc<Self>, failed: Option<&str>) -> Result<(), String> {
        if let Some(proxy) = &self.proxy {
            proxy.connect().await.map_err(|error| format!("{error:#}"))?;
        }
        let mut witnesses = self.reached.lock().clone();
        let Some((_, latest)) = witnesses.first().cloned() else { return Ok(()) };
        witnesses.retain(|(site, _)| Some(site) != failed.and_then(Site::of).as_ref());
        witnesses.truncate(MAX_WITNESSES);
        if witnesses.len() < MIN_WITNESSES {
            return self.try_to_reach(&latest).or_else(|_| self.try_task_sites()).await;
        }
        let names: Vec<_> = witnesses.iter().map(|(site, _)| site.name.as_str()).collect();
        match select_ok(witnesses.iter().map(|(_, start)| Box::pin(self.try_to_reach(start)))).await {
            Ok(_) => Ok(()),
            Err(reason) => {
                Err(format!("this machine's network is down: {} worked before ({reason})", names.join(", ")))
            }
        }
    }

    /// Fails if the run has many sites, and none of them accepts a connection.
    async fn try_task_sites(self: &Arc<Self>) -> Result<(), String> {
        let starts = self.task_sites.lock().clone();
        let count = starts.len();
        if count < MIN_TASK_SITES {
            return Ok(());
        }
        match select_ok(starts.iter().map(|start| Box::pin(self.connect_to(start)))).await {
            Ok(_) => Ok(()),
            Err(ConnectFailure { reason, .. }) => Err(format!(
                "this machine's network or proxy seems to be down: {count} different sites were tried, and none \
                could be reached ({reason})"
            )),
        }
    }

    /// A refusal counts as reached, because it had to cross the network.
    async fn try_to_reach(self: &Arc<Self>, start: &Url) -> Result<(), String> {
        match self.connect_to(start).await {
            Err(failure) if !failure.was_refused => Err(failure.reason),
            _ => Ok(()),
        }
    }

    async fn connect_to(self: &Arc<Self>, start: &Url) -> Result<(), ConnectFailure> {
        let Some(server) = host_and_port(start) else { return Ok(()) };
        connect(&AddressPolicy::new(self.clone(), Some(start), false), &server).await.map(drop)
    }
}
