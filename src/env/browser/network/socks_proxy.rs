//! Runs a SOCKS5 proxy on loopback that carries every connection of one episode, WebSockets and workers included.
//!
//! It connects only where the address policy allows. It copies bytes without reading them, so TLS and HTTP stay the
//! browser's own.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use fast_socks5::server::Socks5ServerProtocol;
use fast_socks5::util::target_addr::TargetAddr;
use fast_socks5::{ReplyError, Socks5Command};
use futures::future::select_ok;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::{Host, Url};

use super::address_policy::{AddressPolicy, Route, host_and_port};
use super::upstream_proxy::SiteUnreachable;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A host's next address is tried this long after the previous one, which is not given up.
const NEXT_ADDRESS_DELAY: Duration = Duration::from_millis(250);

/// Why each server could not be reached. The browser sees only that its proxy failed.
type ConnectFailures = Arc<Mutex<HashMap<(Host, u16), ConnectFailure>>>;

#[derive(Clone)]
pub struct ConnectFailure {
    pub reason: String,
    /// Whether it was the user's proxy that failed, and not the server.
    pub is_upstream_fault: bool,
}

impl ConnectFailure {
    fn of_site(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), is_upstream_fault: false }
    }
}

/// A running proxy. Dropping it cuts every connection.
pub struct SocksProxy {
    pub address: SocketAddr,
    failures: ConnectFailures,
    _task: AbortOnDropHandle<()>,
}

impl SocksProxy {
    pub async fn open(policy: Arc<AddressPolicy>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let failures = ConnectFailures::default();
        let task = tokio::spawn(accept(listener, policy, failures.clone()));
        Ok(Self { address, failures, _task: AbortOnDropHandle::new(task) })
    }

    /// Returns why the latest connection to this address's server failed, if it did.
    pub fn failure(&self, url: &str) -> Option<ConnectFailure> {
        let server = host_and_port(&Url::parse(url).ok()?)?;
        self.failures.lock().get(&server).cloned()
    }
}

async fn accept(listener: TcpListener, policy: Arc<AddressPolicy>, failures: ConnectFailures) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((browser, _)) => _ = connections.spawn(relay(browser, policy.clone(), failures.clone())),
            Err(error) => {
                tracing::warn!("cannot take the browser's connection: {error}; lower --jobs, or raise `ulimit -n`");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(browser: TcpStream, policy: Arc<AddressPolicy>, failures: ConnectFailures) -> anyhow::Result<()> {
    browser.set_nodelay(true)?;
    let (request, command, target) = Socks5ServerProtocol::accept_no_auth(browser).await?.read_command().await?;
    anyhow::ensure!(command == Socks5Command::TCPConnect, "not a connection request");
    let server = requested_server(target)?;
    match connect(&policy, &server).await {
        Ok(mut site) => {
            failures.lock().remove(&server);
            site.set_nodelay(true)?;
            let mut browser = request.reply_success(site.local_addr()?).await?;
            if tokio::io::copy_bidirectional(&mut browser, &mut site).await.is_err() {
                // A reset must reach the browser as one, or a cut-off page would pass for a whole one.
                browser.set_zero_linger()?;
            }
        }
        Err(failure) => {
            tracing::debug!("{}:{}: {}", server.0, server.1, failure.reason);
            failures.lock().insert(server, failure);
            request.reply_error(&ReplyError::HostUnreachable).await?;
        }
    }
    Ok(())
}

fn requested_server(target: TargetAddr) -> Result<(Host, u16), url::ParseError> {
    let (name, port) = target.into_string_and_port();
    let is_bare_ipv6 = name.contains(':') && !name.starts_with('[');
    let name = if is_bare_ipv6 { format!("[{name}]") } else { name };
    Ok((Host::parse(&name)?, port))
}

async fn connect(policy: &AddressPolicy, (host, port): &(Host, u16)) -> Result<TcpStream, ConnectFailure> {
    if policy.is_offline {
        return Err(ConnectFailure::of_site("the pages are recorded, and there is no network"));
    }
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, connect_by_route(policy, host, *port)).await;
    connected.unwrap_or_else(|_| Err(ConnectFailure::of_site("cannot connect: timed out")))
}

async fn connect_by_route(policy: &AddressPolicy, host: &Host, port: u16) -> Result<TcpStream, ConnectFailure> {
    match policy.route(host, port).await.map_err(ConnectFailure::of_site)? {
        Route::Direct(addresses) => connect_to_any(addresses)
            .await
            .map_err(|error| ConnectFailure::of_site(format!("cannot connect: {}", error.kind()))),
        Route::Upstream(proxy) => proxy.tunnel(host, port).await.map_err(|error| ConnectFailure {
            reason: format!("{error:#}"),
            is_upstream_fault: !error.is::<SiteUnreachable>(),
        }),
    }
}

/// Returns the connection to whichever address answers first.
async fn connect_to_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let attempts = addresses.into_iter().zip(0..).map(|(address, index)| {
        Box::pin(async move {
            if index > 0 {
                tokio::time::sleep(NEXT_ADDRESS_DELAY * index).await;
            }
            TcpStream::connect(address).await
        })
    });
    let (stream, _slower_attempts) = select_ok(attempts).await?;
    Ok(stream)
}
