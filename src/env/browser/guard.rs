//! Where the agent may go: public addresses, the task's own server, and the hosts that the user allows.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use url::{Host, Url};

use super::proxy::Proxy;
use crate::domain::settings::{AllowedHost, BrowserSettings, Resolution};
use crate::net::site;

/// The rules that all of a run's browsers share.
pub struct Network {
    pub proxy: Option<Proxy>,
    allowed: Vec<AllowedHost>,
    named_only: bool,
    resolutions: Vec<Resolution>,
    /// Names that lead to the practice server, and are always allowed.
    practice: HashMap<String, SocketAddr>,
    /// The browsers' debugging ports, which nothing can allow.
    shielded: Mutex<Vec<(Host, u16)>>,
}

impl Network {
    pub fn new(
        settings: &BrowserSettings,
        proxy: Option<Proxy>,
        practice: impl IntoIterator<Item = (String, SocketAddr)>,
    ) -> Arc<Self> {
        let (allowed, resolutions) = (settings.allow_host.clone(), settings.resolve.clone());
        let (named_only, practice) = (settings.named_hosts_only, practice.into_iter().collect());
        Arc::new(Self { proxy, allowed, named_only, resolutions, practice, shielded: Mutex::default() })
    }

    pub(super) fn shield(self: &Arc<Self>, endpoint: &Url) -> Shield {
        self.shielded.lock().extend(server_of(endpoint));
        Shield { network: self.clone(), server: server_of(endpoint) }
    }
}

/// Keeps a debugging port out of reach until it is dropped.
pub struct Shield {
    network: Arc<Network>,
    server: Option<(Host, u16)>,
}

impl Drop for Shield {
    fn drop(&mut self) {
        let mut shielded = self.network.shielded.lock();
        if let Some(index) = shielded.iter().position(|server| Some(server) == self.server.as_ref()) {
            shielded.swap_remove(index);
        }
    }
}

pub enum Route<'a> {
    /// Never empty.
    Direct(Vec<SocketAddr>),
    Through(&'a Proxy),
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Barrier {
    #[error("{0}")]
    Refused(&'static str),
    #[error("the name was not found in DNS")]
    NoAddress,
}

/// The rules for one episode.
pub struct AddressPolicy {
    network: Arc<Network>,
    start: Option<(Host, u16)>,
    /// Public hosts are refused too, and not even looked up.
    confined: bool,
    /// An archive stands in for the network. The same addresses are refused, but no name is looked up.
    pub is_offline: bool,
    /// Each name is looked up once, so it cannot pass the test with one address and be reached at another.
    resolved: Mutex<HashMap<String, Vec<IpAddr>>>,
}

impl AddressPolicy {
    pub fn new(network: Arc<Network>, start: Option<&Url>, is_offline: bool) -> Self {
        let is_practice = start.and_then(Url::host_str).is_some_and(|host| network.practice.contains_key(host));
        let confined = network.named_only || is_practice;
        Self { network, start: start.and_then(server_of), confined, is_offline, resolved: Mutex::default() }
    }

    /// Why a page may not be opened, if it may not.
    pub async fn refusal(&self, url: &Url) -> Option<&'static str> {
        let Some((host, port)) = server_of(url).filter(|_| matches!(url.scheme(), "http" | "https")) else {
            return Some("only http and https addresses can be opened");
        };
        match self.route(&host, port).await {
            Err(Barrier::Refused(reason)) => Some(reason),
            _ => None,
        }
    }

    /// How the server may be reached.
    pub async fn route(&self, host: &Host, port: u16) -> Result<Route<'_>, Barrier> {
        if let Some(server) = self.network.practice.get(&host.to_string()) {
            return (port == 80)
                .then(|| Route::Direct(vec![*server]))
                .ok_or(Barrier::Refused("practice sites have only http"));
        }
        let allows =
            |allowed: &AllowedHost| allowed.host == host.to_string() && allowed.port.is_none_or(|own| own == port);
        let is_named = self.start == Some((host.clone(), port)) || self.network.allowed.iter().any(allows);
        if self.confined && !is_named {
            return Err(Barrier::Refused("this task is confined to its own sites"));
        }
        let addresses = match host {
            Host::Ipv4(ip) => vec![IpAddr::from(*ip)],
            Host::Ipv6(ip) => vec![IpAddr::from(*ip)],
            Host::Domain(name) => self.resolve(name.trim_end_matches('.')).await.unwrap_or_default(),
        };
        let is_here = addresses.iter().map(IpAddr::to_canonical).any(|ip| ip.is_loopback() || ip.is_unspecified());
        if self.network.shielded.lock().iter().any(|shielded| shielded.1 == port && (is_here || shielded.0 == *host)) {
            return Err(Barrier::Refused("it is the browser's own debugging port"));
        }
        let is_private = addresses.iter().any(|ip| site::is_private(*ip));
        let allowed = addresses.into_iter().filter(|ip| is_named || !site::is_private(*ip));
        let allowed: Vec<_> = allowed.map(|ip| SocketAddr::new(ip, port)).collect();
        match &self.network.proxy {
            // A name that is unknown here may be known to the proxy.
            Some(proxy) if !is_private => Ok(Route::Through(proxy)),
            _ if allowed.is_empty() && is_private => {
                Err(Barrier::Refused("it is a private address that the task does not name"))
            }
            _ if allowed.is_empty() => Err(Barrier::NoAddress),
            _ => Ok(Route::Direct(allowed)),
        }
    }

    async fn resolve(&self, name: &str) -> Option<Vec<IpAddr>> {
        if let Some(fixed) = self.network.resolutions.iter().find(|resolution| resolution.host == name) {
            return Some(vec![fixed.address]);
        } else if site::is_localhost(name) {
            return Some(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        } else if site::is_reserved(name) || self.is_offline {
            return None;
        } else if let Some(known) = self.resolved.lock().get(name) {
            return Some(known.clone());
        }
        tracing::debug!(name, "looking up");
        let mut found: Vec<_> = tokio::net::lookup_host((name, 0)).await.ok()?.map(|address| address.ip()).collect();
        found.sort_by_key(IpAddr::is_ipv6);
        Some(self.resolved.lock().entry(name.to_owned()).or_insert(found).clone())
    }
}

pub fn server_of(url: &Url) -> Option<(Host, u16)> {
    Some((url.host()?.to_owned(), url.port_or_known_default()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Decides only. Nothing here opens a connection or asks DNS.
    async fn refused(guard: &AddressPolicy, url: &str) -> bool {
        guard.refusal(&url.parse().unwrap()).await.is_some()
    }

    fn guard(allowed: &[&str]) -> AddressPolicy {
        let settings = BrowserSettings {
            allow_host: allowed.iter().map(|host| host.parse().unwrap()).collect(),
            resolve: vec!["inside.example.com=10.0.0.5".parse().unwrap()],
            ..BrowserSettings::default()
        };
        AddressPolicy::new(Network::new(&settings, None, []), Some(&"http://127.0.0.1:8000/".parse().unwrap()), false)
    }

    #[tokio::test]
    async fn only_named_private_servers_are_allowed() {
        let guard = guard(&["localhost:9000", "192.168.0.7"]);
        for url in ["http://127.0.0.1:8000/a", "http://localhost:9000", "https://192.168.0.7:1", "http://203.0.113.9"] {
            assert!(!refused(&guard, url).await, "{url}");
        }
        let others = "http://127.0.0.1:8001 http://localhost:8000 http://localhost.:8001 http://2130706433:9000 \
            http://[::ffff:127.0.0.1]:8000 http://a.localhost:9000 http://inside.example.com file:///etc/hosts \
            chrome://version javascript:1 ftp://203.0.113.9 view-source:http://127.0.0.1:8000";
        for url in others.split_whitespace() {
            assert!(refused(&guard, url).await, "{url}");
        }
    }

    #[tokio::test]
    async fn practice_tasks_and_the_flag_refuse_public_hosts_too() {
        for (named_hosts_only, start) in [(true, "http://127.0.0.1:8000/"), (false, "http://shop.test/")] {
            let settings = BrowserSettings { named_hosts_only, ..BrowserSettings::default() };
            let network = Network::new(&settings, None, [("shop.test".to_owned(), "127.0.0.1:1".parse().unwrap())]);
            let guard = AddressPolicy::new(network, Some(&start.parse().unwrap()), false);
            assert!(refused(&guard, "http://203.0.113.9").await && !refused(&guard, start).await);
        }
    }

    #[tokio::test]
    async fn nothing_allows_a_debugging_port() {
        let guard = guard(&["localhost", "0.0.0.0"]);
        let shields =
            ["ws://127.0.0.1:8000", "ws://127.0.0.1:9222"].map(|at| guard.network.shield(&at.parse().unwrap()));
        for url in ["http://127.0.0.1:8000", "http://localhost:9222", "http://0.0.0.0:9222"] {
            assert!(refused(&guard, url).await, "{url}");
        }
        drop(shields);
        assert!(!refused(&guard, "http://localhost:9222").await);
    }
}
