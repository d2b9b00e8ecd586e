//! Runs a SOCKS5 proxy on loopback that carries every connection of one episode, WebSockets and workers included.
//!
//! It connects only where the address policy allows. It copies bytes without reading them, so TLS and HTTP stay the
//! browser's own. In a replay it connects nowhere, and hands each connection to the replay server.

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
use super::replay_server::ReplayServer;
use super::upstream_proxy::SiteUnreachable;
use crate::files::descriptors;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A host's next address is tried this long after the previous one, which is not given up.
const NEXT_ADDRESS_DELAY: Duration = Duration::from_millis(250);

/// A connection needs one descriptor, and looking up its name needs a few more.
const DESCRIPTORS_FOR_A_CONNECTION: usize = 4;

/// The browser sees only that its proxy failed, so the reasons are kept here.
#[derive(Default)]
struct ProxyFailures {
    by_server: HashMap<(Host, u16), ConnectFailure>,
    /// Why a connection failed through this machine's own fault, if any has.
    of_machine: Option<String>,
}

type ConnectFailures = Arc<Mutex<ProxyFailures>>;

#[derive(Clone)]
pub struct ConnectFailure {
    pub reason: String,
    /// Whether it was the user's proxy that failed, and not the server.
    pub is_upstream_fault: bool,
    /// Whether the server's machine answered, and refused the connection.
    pub was_refused: bool,
}

impl ConnectFailure {
    fn of_site(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), is_upstream_fault: false, was_refused: false }
    }
}

/// A running proxy. Dropping it cuts every connection.
pub struct SocksProxy {
    pub address: SocketAddr,
    failures: ConnectFailures,
    _task: AbortOnDropHandle<()>,
}

impl SocksProxy {
    pub async fn open(policy: Arc<AddressPolicy>, replay: Arc<ReplayServer>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let failures = ConnectFailures::default();
        let task = tokio::spawn(accept(listener, policy, replay, failures.clone()));
        Ok(Self { address, failures, _task: AbortOnDropHandle::new(task) })
    }

    /// Returns why the latest connection to this address's server failed, if it did.
    pub fn failure(&self, url: &str) -> Option<ConnectFailure> {
        let server = host_and_port(&Url::parse(url).ok()?)?;
        self.failures.lock().by_server.get(&server).cloned()
    }

    /// Returns why this machine could not carry one of the browser's connections, if that has happened.
    pub fn machine_fault(&self) -> Option<String> {
        self.failures.lock().of_machine.clone()
    }
}

impl ProxyFailures {
    fn note_machine_fault(&mut self, error: &io::Error) {
        self.of_machine = Some(format!("cannot carry the browser's connection: {error}; {}", descriptors::REMEDY));
    }
}

async fn accept(
    listener: TcpListener,
    policy: Arc<AddressPolicy>,
    replay: Arc<ReplayServer>,
    failures: ConnectFailures,
) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((browser, _)) => _ = connections.spawn(relay(browser, policy.clone(), replay.clone(), failures.clone())),
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                failures.lock().note_machine_fault(&error);
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(
    browser: TcpStream,
    policy: Arc<AddressPolicy>,
    replay: Arc<ReplayServer>,
    failures: ConnectFailures,
) -> anyhow::Result<()> {
    browser.set_nodelay(true)?;
    let (request, command, target) = Socks5ServerProtocol::accept_no_auth(browser).await?.read_command().await?;
    anyhow::ensure!(command == Socks5Command::TCPConnect, "not a connection request");
    if policy.is_offline {
        return replay.serve(request.reply_success((Ipv4Addr::LOCALHOST, 0).into()).await?).await;
    }
    let server = requested_server(target)?;
    match connect(&policy, &server).await {
        Ok(mut site) => {
            failures.lock().by_server.remove(&server);
            site.set_nodelay(true)?;
            let mut browser = request.reply_success(site.local_addr()?).await?;
            if tokio::io::copy_bidirectional(&mut browser, &mut site).await.is_err() {
                // A reset must reach the browser as one, or a cut-off page would pass for a whole one.
                browser.set_zero_linger()?;
            }
        }
        Err(failure) => {
            tracing::debug!("{}:{}: {}", server.0, server.1, failure.reason);
            // A name lookup does not say that it ran out of descriptors, so this is tested directly.
            if let Err(error) = descriptors::require_spare(DESCRIPTORS_FOR_A_CONNECTION) {
                failures.lock().note_machine_fault(&error);
            }
            failures.lock().by_server.insert(server, failure);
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

pub(super) async fn connect(policy: &AddressPolicy, (host, port): &(Host, u16)) -> Result<TcpStream, ConnectFailure> {
    if policy.is_offline {
        return Err(ConnectFailure::of_site("the pages are recorded, and there is no network"));
    }
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, connect_by_route(policy, host, *port)).await;
    connected.unwrap_or_else(|_| Err(ConnectFailure::of_site("cannot connect: timed out")))
}

async fn connect_by_route(policy: &AddressPolicy, host: &Host, port: u16) -> Result<TcpStream, ConnectFailure> {
    match policy.route(host, port).await.map_err(ConnectFailure::of_site)? {
        Route::Direct(addresses) => connect_to_any(addresses).await.map_err(|error| ConnectFailure {
            was_refused: error.kind() == io::ErrorKind::ConnectionRefused,
            ..ConnectFailure::of_site(format!("cannot connect: {}", error.kind()))
        }),
        Route::Upstream(proxy) => proxy.tunnel(host, port).await.map_err(|error| ConnectFailure {
            reason: format!("{error:#}"),
            is_upstream_fault: !error.is::<SiteUnreachable>(),
            was_refused: false,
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
