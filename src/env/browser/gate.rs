//! A SOCKS5 proxy on loopback that carries every connection of one episode, WebSockets and workers included.
//!
//! It connects only where the guard allows, and copies bytes without reading them: TLS and HTTP stay the browser's own.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use fast_socks5::server::Socks5ServerProtocol;
use fast_socks5::util::target_addr::TargetAddr;
use fast_socks5::{ReplyError, Socks5Command};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::{Host, Url};

use super::guard::{AddressPolicy, Route, server_of};
use super::proxy::SiteFailed;

const CONNECT_WITHIN: Duration = Duration::from_secs(20);
/// A host's next address is tried this long after the last, without giving that one up.
const STAGGER: Duration = Duration::from_millis(250);

/// Why each server could not be reached. The browser sees only that its proxy failed.
type Failures = Arc<Mutex<HashMap<(Host, u16), Failure>>>;

#[derive(Clone)]
pub struct Failure {
    pub why: String,
    /// The user's proxy failed, and not the server.
    pub is_proxys: bool,
}

/// Dropping it cuts every connection.
pub struct Gate {
    pub address: SocketAddr,
    failures: Failures,
    _task: AbortOnDropHandle<()>,
}

impl Gate {
    pub async fn open(guard: Arc<AddressPolicy>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, failures) = (listener.local_addr()?, Failures::default());
        let task = tokio::spawn(accept(listener, guard, failures.clone()));
        Ok(Self { address, failures, _task: AbortOnDropHandle::new(task) })
    }

    pub fn failure(&self, address: &str) -> Option<Failure> {
        self.failures.lock().get(&server_of(&Url::parse(address).ok()?)?).cloned()
    }
}

async fn accept(listener: TcpListener, guard: Arc<AddressPolicy>, failures: Failures) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((browser, _)) => _ = connections.spawn(carry(browser, guard.clone(), failures.clone())),
            Err(error) => {
                tracing::warn!("cannot take the browser's connection: {error}; lower --jobs, or raise `ulimit -n`");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn carry(browser: TcpStream, guard: Arc<AddressPolicy>, failures: Failures) -> anyhow::Result<()> {
    browser.set_nodelay(true)?;
    let (request, command, target) = Socks5ServerProtocol::accept_no_auth(browser).await?.read_command().await?;
    anyhow::ensure!(command == Socks5Command::TCPConnect, "not a connection request");
    let server = server_named(target)?;
    match connect(&guard, &server).await {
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
            tracing::debug!("{}:{}: {}", server.0, server.1, failure.why);
            failures.lock().insert(server, failure);
            request.reply_error(&ReplyError::HostUnreachable).await?;
        }
    }
    Ok(())
}

fn server_named(target: TargetAddr) -> Result<(Host, u16), url::ParseError> {
    let (name, port) = target.into_string_and_port();
    let is_bare_ipv6 = name.contains(':') && !name.starts_with('[');
    Ok((Host::parse(&if is_bare_ipv6 { format!("[{name}]") } else { name })?, port))
}

async fn connect(guard: &AddressPolicy, (host, port): &(Host, u16)) -> Result<TcpStream, Failure> {
    let sites = |why: String| Failure { why, is_proxys: false };
    if guard.is_offline {
        return Err(sites("the pages are recorded, and there is no network".to_owned()));
    }
    let connecting = async {
        match guard.route(host, *port).await.map_err(|barrier| sites(barrier.to_string()))? {
            Route::Direct(addresses) => {
                first_to_answer(addresses).await.map_err(|error| sites(format!("cannot connect: {}", error.kind())))
            }
            Route::Through(proxy) => {
                let failed =
                    |error: anyhow::Error| Failure { why: format!("{error:#}"), is_proxys: !error.is::<SiteFailed>() };
                proxy.tunnel(host, *port).await.map_err(failed)
            }
        }
    };
    let connected = tokio::time::timeout(CONNECT_WITHIN, connecting).await;
    connected.unwrap_or_else(|_| Err(sites("cannot connect: timed out".to_owned())))
}

async fn first_to_answer(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let tries = addresses.into_iter().zip(0..).map(|(address, turn)| {
        Box::pin(async move {
            if turn > 0 {
                tokio::time::sleep(STAGGER * turn).await;
            }
            TcpStream::connect(address).await
        })
    });
    Ok(futures::future::select_ok(tries).await?.0)
}
