//! Tells a site that is down from a network that is down, by connecting to sites that could be reached before. It
//! sends them no request.

use std::sync::Arc;

use futures::future::select_ok;
use url::Url;

use super::address_policy::{AddressPolicy, NetworkRules, host_and_port};
use super::socks_proxy::connect;
use crate::net::site::Site;

/// One other site could be down by chance.
const MIN_WITNESSES: usize = 2;
const MAX_WITNESSES: usize = 3;

impl NetworkRules {
    /// Notes that a task's start page has loaded.
    pub fn note_reached(&self, start: &Url) {
        let Some(site) = Site::of(start.as_str()).filter(|site| site.public) else { return };
        let mut reached = self.reached.lock();
        reached.retain(|(other, _)| *other != site);
        reached.insert(0, (site, start.clone()));
        reached.truncate(MAX_WITNESSES + 1);
    }

    /// Returns whether enough sites have been reached to show that the network works.
    pub fn has_witnesses(&self) -> bool {
        self.reached.lock().len() >= MIN_WITNESSES
    }

    /// Fails, with the evidence, if the user's proxy is down or no site can be reached any more. `failed` is an
    /// address that has just failed, whose site is no witness.
    pub async fn check_connectivity(self: &Arc<Self>, failed: Option<&str>) -> Result<(), String> {
        if let Some(proxy) = &self.proxy {
            proxy.connect().await.map_err(|error| format!("{error:#}"))?;
        }
        let mut witnesses = self.reached.lock().clone();
        witnesses.retain(|(site, _)| Some(site) != failed.and_then(Site::of).as_ref());
        witnesses.truncate(MAX_WITNESSES);
        if witnesses.len() < MIN_WITNESSES {
            return Ok(());
        }
        let names: Vec<_> = witnesses.iter().map(|(site, _)| site.name.as_str()).collect();
        match select_ok(witnesses.iter().map(|(_, start)| Box::pin(self.try_to_reach(start)))).await {
            Ok(_) => Ok(()),
            Err(reason) => {
                Err(format!("this machine's network is down: {} worked before ({reason})", names.join(", ")))
            }
        }
    }

    /// A refusal counts as reached, because it had to cross the network.
    async fn try_to_reach(self: &Arc<Self>, start: &Url) -> Result<(), String> {
        let Some(server) = host_and_port(start) else { return Ok(()) };
        match connect(&AddressPolicy::new(self.clone(), Some(start), false), &server).await {
            Err(failure) if !failure.was_refused => Err(failure.reason),
            _ => Ok(()),
        }
    }
}
