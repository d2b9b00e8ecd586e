//! Decides where the agent may go: to public addresses, the task's own server, and the hosts that the user allows.
//!
//! It looks names up, but opens no connection.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use url::{Host, Url};

use super::upstream_proxy::UpstreamProxy;
use crate::domain::settings::{AllowedHost, BrowserSettings, HostOverride};
use crate::net::site::{self, Site};

/// The rules that all of a run's browsers share.
pub struct NetworkRules {
    pub proxy: Option<UpstreamProxy>,
    allowed: Vec<AllowedHost>,
    named_hosts_only: bool,
    resolutions: Vec<HostOverride>,
    /// The practice server's address, by host name. These names are always allowed.
    practice_servers: HashMap<String, SocketAddr>,
    /// The browsers' debugging ports, which nothing can allow.
    debug_ports: Mutex<Vec<(Host, u16)>>,
    /// The latest public sites whose start pages loaded, newest first.
    pub(super) reached: Mutex<Vec<(Site, Url)>>,
    /// The start addresses of some of the run's public sites, whether or not they have been visited.
    pub(super) task_sites: Mutex<Vec<Url>>,
}

impl NetworkRules {
    pub fn new(
        settings: &BrowserSettings,
        proxy: Option<UpstreamProxy>,
        practice_servers: impl IntoIterator<Item = (String, SocketAddr)>,
    ) -> Arc<Self> {
        Arc::new(Self {
            proxy,
            allowed: settings.allow_host.clone(),
            named_hosts_only: settings.named_hosts_only,
            resolutions: settings.resolve.clone(),
            practice_servers: practice_servers.into_iter().collect(),
            debug_ports: Mutex::default(),
            reached: Mutex::default(),
            task_sites: Mutex::default(),
        })
    }

    /// Keeps every page from reaching a browser's debugging port, until the result is dropped.
    pub fn block_debug_port(self: &Arc<Self>, endpoint: &Url) -> DebugPortBlock {
        let server = host_and_port(endpoint);
        if let Some(server) = &server {
            self.debug_ports.lock().push(server.clone());
        }
        DebugPortBlock { network: self.clone(), server }
    }

    /// Returns whether the user has allowed this server by name.
    fn allows(&self, host: &Host, port: u16) -> bool {
        let host = host.to_string();
        self.allowed.iter().any(|allowed| allowed.host == host && allowed.port.is_none_or(|only| only == port))
    }

    /// `addresses` are those that the host resolves to.
    fn is_debug_port(&self, host: &Host, port: u16, addresses: &[IpAddr]) -> bool {
        let is_this_machine =
            addresses.iter().map(IpAddr::to_canonical).any(|ip| ip.is_loopback() || ip.is_unspecified());
        let is_match =
            |(debug_host, debug_port): &(Host, u16)| *debug_port == port && (is_this_machine || debug_host == host);
        self.debug_ports.lock().iter().any(is_match)
    }
}

/// Keeps a debugging port out of reach until it is dropped.
pub struct DebugPortBlock {
    network: Arc<NetworkRules>,
    server: Option<(Host, u16)>,
}

impl Drop for DebugPortBlock {
    fn drop(&mut self) {
        let mut debug_ports = self.network.debug_ports.lock();
        if let Some(index) = debug_ports.iter().position(|server| Some(server) == self.server.as_ref()) {
            debug_ports.swap_remove(index);
        }
    }
}

/// How to reach a server.
pub enum Route<'a> {
    /// The addresses to try. There is at least one.
    Direct(Vec<SocketAddr>),
    Upstream(&'a UpstreamProxy),
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum RouteError {
    #[error("{0}")]
    Refused(&'static str),
    #[error("the name was not found in DNS")]
    NoAddress,
}

/// The rules for one episode.
pub struct AddressPolicy {
    pub network: Arc<NetworkRules>,
    start: Option<(Host, u16)>,
    /// Whether public hosts are refused too. They are then not even looked up.
    is_confined: bool,
    /// Whether an archive stands in for the network. The same addresses are refused, but no name is looked up.
    pub is_offline: bool,
    /// Each name is looked up once, so it cannot pass the test with one address and be reached at another.
    resolved: Mutex<HashMap<String, Vec<IpAddr>>>,
}

impl AddressPolicy {
    pub fn new(network: Arc<NetworkRules>, start: Option<&Url>, is_offline: bool) -> Self {
        let is_practice = start.and_then(Url::host_str).is_some_and(|host| network.practice_servers.contains_key(host));
        let is_confined = network.named_hosts_only || is_practice;
        Self { network, start: start.and_then(host_and_port), is_confined, is_offline, resolved: Mutex::default() }
    }

    /// Returns the reason why this address may not be opened, or `None` if it may.
    pub async fn refusal(&self, url: &Url) -> Option<&'static str> {
        let Some((host, port)) = host_and_port(url).filter(|_| matches!(url.scheme(), "http" | "https")) else {
            return Some("only http and https addresses can be opened");
        };
        match self.route(&host, port).await {
            Err(RouteError::Refused(reason)) => Some(reason),
            _ => None,
        }
    }

    /// Returns how to reach the server, if it may be reached.
    pub async fn route(&self, host: &Host, port: u16) -> Result<Route<'_>, RouteError> {
        if let Some(server) = self.network.practice_servers.get(&host.to_string()) {
            if port != 80 {
                return Err(RouteError::Refused("practice sites have only http"));
            }
            return Ok(Route::Direct(vec![*server]));
        }
        let is_named = self.start == Some((host.clone(), port)) || self.network.allows(host, port);
        if self.is_confined && !is_named {
            return Err(RouteError::Refused("this task is confined to its own sites"));
        }
        let addresses = match host {
            Host::Ipv4(ip) => vec![IpAddr::from(*ip)],
            Host::Ipv6(ip) => vec![IpAddr::from(*ip)],
            Host::Domain(name) => self.resolve(name.trim_end_matches('.')).await.unwrap_or_default(),
        };
        if self.network.is_debug_port(host, port, &addresses) {
            return Err(RouteError::Refused("it is the browser's own debugging port"));
        }
        let is_private = addresses.iter().any(|ip| site::is_private(*ip));
        let allowed = addresses.into_iter().filter(|ip| is_named || !site::is_private(*ip));
        let allowed: Vec<_> = allowed.map(|ip| SocketAddr::new(ip, port)).collect();
        match &self.network.proxy {
            // A name that is unknown here may be known to the proxy.
            Some(proxy) if !is_private => Ok(Route::Upstream(proxy)),
            _ if allowed.is_empty() && is_private => {
                Err(RouteError::Refused("it is a private address that the task does not name"))
            }
            _ if allowed.is_empty() => Err(RouteError::NoAddress),
            _ => Ok(Route::Direct(allowed)),
        }
    }

    async fn resolve(&self, name: &str) -> Option<Vec<IpAddr>> {
        if let Some(fixed) = self.network.resolutions.iter().find(|resolution| resolution.host == name) {
            return Some(vec![fixed.address]);
        }
        if site::is_localhost(name) {
            return Some(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        if site::is_reserved(name) || self.is_offline {
            return None;
        }
        if let Some(known) = self.resolved.lock().get(name) {
            return Some(known.clone());
        }
        tracing::debug!(name, "looking up");
        let addresses = tokio::net::lookup_host((name, 0)).await.ok()?;
        let mut found: Vec<_> = addresses.map(|address| address.ip()).collect();
        found.sort_by_key(IpAddr::is_ipv6);
        Some(self.resolved.lock().entry(name.to_owned()).or_insert(found).clone())
    }
}

pub fn host_and_port(url: &Url) -> Option<(Host, u16)> {
    Some((url.host()?.to_owned(), url.port_or_known_default()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This only asks for a decision. No test here opens a connection or asks DNS.
    async fn refused(policy: &AddressPolicy, url: &str) -> bool {
        policy.refusal(&url.parse().unwrap()).await.is_some()
    }

    fn policy(allowed: &[&str]) -> AddressPolicy {
        let settings = BrowserSettings {
            allow_host: allowed.iter().map(|host| host.parse().unwrap()).collect(),
            resolve: vec!["inside.example.com=10.0.0.5".parse().unwrap()],
            ..BrowserSettings::default()
        };
        AddressPolicy::new(
            NetworkRules::new(&settings, None, []),
            Some(&"http://127.0.0.1:8000/".parse().unwrap()),
            false,
        )
    }

    #[tokio::test]
    async fn only_named_private_servers_are_allowed() {
        let policy = policy(&["localhost:9000", "192.168.0.7"]);
        for url in ["http://127.0.0.1:8000/a", "http://localhost:9000", "https://192.168.0.7:1", "http://203.0.113.9"] {
            assert!(!refused(&policy, url).await, "{url}");
        }
        let others = "http://127.0.0.1:8001 http://localhost:8000 http://localhost.:8001 http://2130706433:9000 \
            http://[::ffff:127.0.0.1]:8000 http://a.localhost:9000 http://inside.example.com file:///etc/hosts \
            chrome://version javascript:1 ftp://203.0.113.9 view-source:http://127.0.0.1:8000";
        for url in others.split_whitespace() {
            assert!(refused(&policy, url).await, "{url}");
        }
    }

    #[tokio::test]
    async fn practice_tasks_and_the_flag_refuse_public_hosts_too() {
        for (named_hosts_only, start) in [(true, "http://127.0.0.1:8000/"), (false, "http://shop.test/")] {
            let settings = BrowserSettings { named_hosts_only, ..BrowserSettings::default() };
            let network =
                NetworkRules::new(&settings, None, [("shop.test".to_owned(), "127.0.0.1:1".parse().unwrap())]);
            let policy = AddressPolicy::new(network, Some(&start.parse().unwrap()), false);
            assert!(refused(&policy, "http://203.0.113.9").await && !refused(&policy, start).await);
        }
    }

    #[tokio::test]
    async fn nothing_allows_a_debugging_port() {
        let policy = policy(&["localhost", "0.0.0.0"]);
        let blocks = ["ws://127.0.0.1:8000", "ws://127.0.0.1:9222"]
            .map(|at| policy.network.block_debug_port(&at.parse().unwrap()));
        for url in ["http://127.0.0.1:8000", "http://localhost:9222", "http://0.0.0.0:9222"] {
            assert!(refused(&policy, url).await, "{url}");
        }
        drop(blocks);
        assert!(!refused(&policy, "http://localhost:9222").await);
    }
}
