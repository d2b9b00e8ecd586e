//! Plays recorded streams to the browser over real connections: WebSockets, bodies that came in parts, and bodies that
//! were cut off. The Fetch domain can give only a whole body, at once.
//!
//! In a replay, the SOCKS proxy hands every connection to this server, whatever host it is for. Any program on this
//! machine can reach that proxy, so the server answers only the requests that the browser has announced.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_tungstenite::WebSocketStream;
use async_tungstenite::tokio::TokioAdapter;
use async_tungstenite::tungstenite::Message;
use async_tungstenite::tungstenite::handshake::derive_accept_key;
use async_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use async_tungstenite::tungstenite::protocol::{CloseFrame, Role};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::cookies::keep_lifetimes;
use crate::store::archive::{
    Answer, ArchiveSession, Ending, Headers, HttpRequest, HttpResponse, PartKind, ResponseGap, StreamEvent,
    StreamPlayer,
};

/// A request names the stream that it is to get in this header.
pub const TICKET_HEADER: &str = "x-gilnun-stream";
const TLS_HANDSHAKE_BYTE: u8 = 0x16;
const MAX_HEAD_BYTES: usize = 256 << 10;
const MAX_HEADERS: usize = 256;
/// A busy page may connect a WebSocket before its process has reported it.
const ANNOUNCEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// Without a pause, a page would read several chunks as one.
const CHUNK_GAP: Duration = Duration::from_millis(2);
/// The browser drops what it has not passed to the page when a connection breaks.
const CUT_DELAY: Duration = Duration::from_millis(50);

/// The certificate is made for this process, and no browser trusts it. In a replay the browser ignores that.
static TLS_ACCEPTOR: LazyLock<Result<TlsAcceptor>> = LazyLock::new(|| {
    let rcgen::CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed(["replay.invalid".to_owned()])?;
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![cert.into()], signing_key.into())?;
    Ok(Arc::new(config).into())
});

pub struct ReplayServer {
    archive: Arc<ArchiveSession>,
    players_by_ticket: Mutex<HashMap<String, Box<StreamPlayer>>>,
    /// The addresses of the WebSockets that pages have opened, and that have not connected yet.
    announced_sockets: Mutex<Vec<String>>,
    socket_announced: Notify,
    connections: TaskTracker,
    closing: CancellationToken,
}

impl ReplayServer {
    pub fn new(archive: Arc<ArchiveSession>) -> Self {
        Self {
            archive,
            players_by_ticket: Mutex::default(),
            announced_sockets: Mutex::default(),
            socket_announced: Notify::new(),
            connections: TaskTracker::new(),
            closing: CancellationToken::new(),
        }
    }

    /// Returns the ticket with which a request gets this stream.
    pub fn offer(&self, player: Box<StreamPlayer>) -> String {
        let ticket = Uuid::new_v4().to_string();
        self.players_by_ticket.lock().insert(ticket.clone(), player);
        ticket
    }

    pub fn announce_socket(&self, url: &str) {
        self.announced_sockets.lock().push(url.to_owned());
        self.socket_announced.notify_waiters();
    }

    /// Answers one request on the connection.
    pub async fn serve(&self, connection: TcpStream) -> Result<()> {
        let _connection = self.connections.token();
        let serving = async {
            let mut first_byte = [0];
            connection.peek(&mut first_byte).await?;
            if first_byte != [TLS_HANDSHAKE_BYTE] {
                return self.answer(connection, "ws").await;
            }
            let Ok(acceptor) = &*TLS_ACCEPTOR else { bail!("no certificate could be made") };
            self.answer(acceptor.accept(connection).await?, "wss").await
        };
        self.closing.run_until_cancelled(serving).await.unwrap_or(Ok(()))
    }

    /// Ends every stream, and returns when each is in the replay's own archive.
    pub async fn close(&self) {
        self.closing.cancel();
        self.players_by_ticket.lock().clear();
        self.connections.close();
        self.connections.wait().await;
    }

    async fn answer(&self, mut connection: impl AsyncRead + AsyncWrite + Unpin, socket_scheme: &str) -> Result<()> {
        let (path, headers) = read_head(&mut connection).await?;
        if let Some(ticket) = headers.get(TICKET_HEADER) {
            let player = self.players_by_ticket.lock().remove(&*ticket).context("an unknown ticket")?;
            return play_body(connection, player).await;
        }
        let key = headers.bytes("sec-websocket-key").context("a request that was not intercepted")?;
        let url = format!("{socket_scheme}://{}{path}", headers.get("host").unwrap_or_default());
        tokio::time::timeout(ANNOUNCEMENT_TIMEOUT, self.take_announcement(&url)).await?;
        match self.archive.replay(HttpRequest::get(&url)).await {
            Answer::Stream(player) => play_socket(connection, player, key, &headers).await,
            Answer::Gap(ResponseGap::Unanswered) => std::future::pending().await,
            Answer::Gap(_) | Answer::Whole(..) => Ok(()),
        }
    }

    async fn take_announcement(&self, url: &str) {
        loop {
            let announced = self.socket_announced.notified();
            if self.announced_sockets.lock().extract_if(.., |announced| announced == url).next().is_some() {
                return;
            }
            announced.await;
        }
    }
}

/// Returns a request's path and headers. Any part of its body that came with them is dropped.
async fn read_head(connection: &mut (impl AsyncRead + Unpin)) -> Result<(String, Headers)> {
    let mut bytes = Vec::with_capacity(4096);
    loop {
        ensure!(connection.read_buf(&mut bytes).await? > 0 && bytes.len() < MAX_HEAD_BYTES, "no request came");
        let mut fields = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut fields);
        if request.parse(&bytes)?.is_complete() {
            let headers = request.headers.iter().map(|field| (field.name.to_owned(), field.value.to_vec()));
            return Ok((request.path.unwrap_or_default().to_owned(), Headers(headers.collect())));
        }
    }
}

fn recorded_headers(player: &StreamPlayer) -> Headers {
    let mut headers = player.response.headers.clone();
    keep_lifetimes(&mut headers, player.recorded.date);
    headers
}

/// Sends a body, chunk by chunk. It stops when the browser closes the connection.
async fn play_body(connection: impl AsyncRead + AsyncWrite, mut player: Box<StreamPlayer>) -> Result<()> {
    let (mut from_browser, mut to_browser) = tokio::io::split(connection);
    let mut headers = recorded_headers(&player);
    headers.set("Connection", "close");
    // Either way of framing lets the browser tell a body that was cut from a whole one.
    let is_chunked = headers.content_length().is_none();
    if is_chunked {
        headers.set("Transfer-Encoding", "chunked");
    }
    let playing = async {
        let HttpResponse { status, reason, .. } = &player.response;
        to_browser.write_all(&headers.to_head(&format!("HTTP/1.1 {status} {reason}"))).await?;
        loop {
            to_browser.flush().await?;
            tokio::time::sleep(CHUNK_GAP).await;
            match player.next().await {
                StreamEvent::Part(_, bytes) if bytes.is_empty() => {}
                StreamEvent::Part(_, bytes) if is_chunked => {
                    to_browser
                        .write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat())
                        .await?;
                }
                StreamEvent::Part(_, bytes) => to_browser.write_all(&bytes).await?,
                StreamEvent::End(Ending::Whole) if is_chunked => break to_browser.write_all(b"0\r\n\r\n").await?,
                StreamEvent::End(_) => break tokio::time::sleep(CUT_DELAY).await,
            }
        }
        to_browser.shutdown().await
    };
    let mut sink = tokio::io::sink();
    tokio::select! {
        played = playing => played?,
        _ = tokio::io::copy(&mut from_browser, &mut sink) => {}
    }
    Ok(())
}

async fn play_socket(
    mut connection: impl AsyncRead + AsyncWrite + Unpin,
    mut player: Box<StreamPlayer>,
    key: &[u8],
    request_headers: &Headers,
) -> Result<()> {
    let mut headers = recorded_headers(&player);
    let offered = request_headers.get("sec-websocket-protocol").unwrap_or_default();
    let offered: Vec<_> = offered.split(',').map(str::trim).filter(|protocol| !protocol.is_empty()).collect();
    // Some pages offer a token as a protocol, and that may be another one now.
    let recorded_protocol = headers.get("sec-websocket-protocol").map(String::from);
    let protocol =
        recorded_protocol.and_then(|recorded| offered.iter().find(|name| **name == recorded).or(offered.first()));
    headers.remove(|name| name.starts_with("sec-websocket-"));
    if let Some(protocol) = protocol {
        headers.add("Sec-WebSocket-Protocol", protocol);
    }
    headers.add("Sec-WebSocket-Accept", derive_accept_key(key));
    headers.set("Connection", "Upgrade");
    headers.set("Upgrade", "websocket");
    connection.write_all(&headers.to_head("HTTP/1.1 101 Switching Protocols")).await?;
    connection.flush().await?;

    let mut socket = WebSocketStream::from_raw_socket(TokioAdapter::new(connection), Role::Server, None).await;
    loop {
        tokio::select! {
            received = socket.next() => match received.transpose()? {
                Some(Message::Text(text)) => player.on_sent(PartKind::SentText, text.as_bytes()),
                Some(Message::Binary(bytes)) => player.on_sent(PartKind::SentBinary, &bytes),
                Some(_) => {}
                None => return Ok(()),
            },
            event = player.next() => match event {
                StreamEvent::Part(PartKind::ReceivedBinary, bytes) => socket.send(Message::binary(bytes)).await?,
                StreamEvent::Part(_, bytes) => socket.send(Message::text(String::from_utf8_lossy(&bytes).into_owned())).await?,
                StreamEvent::End(Ending::Whole) => break,
                StreamEvent::End(_) => return Ok(()),
            },
        }
    }
    socket.close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() })).await?;
    // The page takes the socket to have closed cleanly only if its own closing message is read.
    while socket.next().await.transpose()?.is_some() {}
    Ok(())
}
