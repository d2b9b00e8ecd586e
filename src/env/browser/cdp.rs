//! A small client for the DevTools protocol: one task owns the socket, and every call has a deadline.
//!
//! chromiumoxide's own `Browser` and `Page` cannot reach cross-site frames or popups, and can hang for ever.

use std::collections::{HashMap, HashSet};
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use chromiumoxide::types::{CallId, EventMessage, Message, MethodId};
use chromiumoxide::{Command, Connection, Method};
use futures::StreamExt;
use parking_lot::Mutex;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use url::Url;

use super::event::Event;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const NO_SUCH_SESSION: i64 = -32001;

pub type Result<T, E = CdpError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum CdpError {
    #[error("the browser did not answer {0} in time")]
    Timeout(MethodId),
    #[error("the tab or frame is gone")]
    Gone,
    #[error("the page crashed")]
    Crashed,
    #[error("the browser ended unexpectedly")]
    Disconnected,
    #[error("the browser refused {0}: {1}")]
    Refused(MethodId, String),
}

/// Hears events before any later reply is delivered, so a caller never sees state that is behind its reply.
pub trait Listener: Send + Sync {
    /// Must not block.
    fn hear(self: Arc<Self>, from: Session, event: Event);
}

#[derive(Clone)]
pub struct Cdp {
    outbox: mpsc::UnboundedSender<(Value, Call)>,
    shared: Arc<Mutex<Shared>>,
    deadline: Duration,
}

#[derive(Default)]
struct Shared {
    pending: HashMap<CallId, Call>,
    dead: HashSet<String>,
    listener: Option<Weak<dyn Listener>>,
}

struct Call {
    method: MethodId,
    session: Option<String>,
    sent: Instant,
    reply: oneshot::Sender<Result<Value>>,
}

impl Cdp {
    pub async fn connect(endpoint: &Url, deadline: Duration) -> anyhow::Result<Self> {
        let connection = tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(endpoint)).await??;
        endpoint.port().into_iter().for_each(send_without_delay);
        let (outbox, inbox) = mpsc::unbounded_channel();
        let cdp = Self { outbox, shared: Arc::default(), deadline };
        tokio::spawn(pump(connection, inbox, cdp.outbox.downgrade(), cdp.shared.clone(), deadline));
        Ok(cdp)
    }

    pub fn listen(&self, listener: Weak<dyn Listener>) {
        let mut shared = self.shared.lock();
        shared.listener = Some(listener);
        shared.dead.clear();
    }

    pub fn browser(&self) -> Session {
        Session { cdp: self.clone(), id: None, deadline: self.deadline }
    }
}

/// The browser itself, or one of its tabs, isolated frames or workers.
#[derive(Clone)]
pub struct Session {
    cdp: Cdp,
    id: Option<String>,
    deadline: Duration,
}

impl Session {
    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    pub fn other(&self, id: &str) -> Self {
        Self { id: Some(id.to_owned()), ..self.cdp.browser() }
    }

    pub fn browser(&self) -> Self {
        self.cdp.browser()
    }

    pub fn within(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// Sends at once, so that commands keep their order even when their replies are awaited together.
    pub fn call<C: Command>(&self, command: C) -> impl Future<Output = Result<C::Response>> + use<C> {
        self.call_as(command)
    }

    /// For a reply whose generated type would reject a value that a newer Chromium has added.
    pub fn call_as<T: DeserializeOwned, C: Command>(&self, command: C) -> impl Future<Output = Result<T>> + use<T, C> {
        let (method, deadline, reply) = (command.identifier(), self.deadline, self.send(command));
        async move {
            let reply = tokio::time::timeout(deadline, reply).await.map_err(|_| CdpError::Timeout(method.clone()))?;
            let value = reply.map_err(|_| CdpError::Disconnected)??;
            serde_json::from_value(value).map_err(|error| CdpError::Refused(method, error.to_string()))
        }
    }

    /// Sends without waiting for the reply.
    pub fn tell(&self, command: impl Command) {
        drop(self.send(command));
    }

    fn send(&self, command: impl Command) -> oneshot::Receiver<Result<Value>> {
        let (reply, receiver) = oneshot::channel();
        if self.cdp.shared.lock().dead.contains(self.id()) {
            _ = reply.send(Err(CdpError::Gone));
        } else {
            let call = Call { method: command.identifier(), session: self.id.clone(), sent: Instant::now(), reply };
            _ = self.cdp.outbox.send((json!(command), call));
        }
        receiver
    }

    pub fn is_disconnected(&self) -> bool {
        self.cdp.outbox.is_closed()
    }

    /// Whether an earlier call has outlived this session's deadline, so that another would only wait as long.
    pub fn is_stuck(&self) -> bool {
        self.cdp
            .shared
            .lock()
            .pending
            .values()
            .any(|call| call.session == self.id && call.sent.elapsed() >= self.deadline)
    }

    /// Fails its calls now and from now on. The browser never answers for a crashed or detached target.
    pub fn abandon(&self) {
        let mut shared = self.cdp.shared.lock();
        shared.dead.insert(self.id().to_owned());
        for (_, call) in shared.pending.extract_if(|_, call| call.session == self.id) {
            _ = call.reply.send(Err(CdpError::Gone));
        }
    }
}

async fn pump(
    mut connection: Connection<Envelope>,
    mut inbox: mpsc::UnboundedReceiver<(Value, Call)>,
    outbox: mpsc::WeakUnboundedSender<(Value, Call)>,
    shared: Arc<Mutex<Shared>>,
    deadline: Duration,
) {
    loop {
        tokio::select! {
            outgoing = inbox.recv() => {
                let Some((params, call)) = outgoing else { break };
                tracing::trace!(session = call.session, "{} {}", call.method, crate::text::clip(&params.to_string(), 200));
                if let Ok(id) = connection.submit_command(call.method.clone(), call.session.clone().map(Into::into), params) {
                    shared.lock().pending.insert(id, call);
                }
            }
            incoming = connection.next() => {
                let message = match incoming {
                    Some(Ok(message)) => Some(message),
                    Some(Err(chromiumoxide::error::CdpError::InvalidMessage(text, _))) => mend(&text),
                    _ => break,
                };
                if let Some((message, outbox)) = message.zip(outbox.upgrade()) {
                    deliver(message, &Cdp { outbox, shared: shared.clone(), deadline });
                }
            }
        }
    }
    // Dropping the calls fails whoever waits for them.
    shared.lock().pending.clear();
}

fn deliver(message: Message<Envelope>, cdp: &Cdp) {
    match message {
        Message::Response(response) => {
            let Some(call) = cdp.shared.lock().pending.remove(&response.id) else { return };
            let result = match response.error {
                Some(error) if error.code == NO_SUCH_SESSION => Err(CdpError::Gone),
                Some(error) => Err(CdpError::Refused(call.method, error.message)),
                None => Ok(response.result.unwrap_or_default()),
            };
            if let Err(Err(error)) = call.reply.send(result) {
                tracing::debug!("{error}");
            }
        }
        Message::Event(Envelope { method, session_id, params }) => {
            tracing::trace!(session = session_id, "{method} {}", crate::text::clip(&params.to_string(), 400));
            let listener = cdp.shared.lock().listener.as_ref().and_then(Weak::upgrade);
            if let Some((listener, event)) = listener.zip(Event::decode(&method, params)) {
                listener.hear(Session { id: session_id, ..cdp.browser() }, event);
            }
        }
    }
}

/// A page can put half a surrogate pair into any string, and serde then rejects the whole message.
fn mend(text: &str) -> Option<Message<Envelope>> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| crate::text::pattern(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)"));
    let whole = |escape: &Captures| if escape.get(1).is_some() { r"\ufffd".to_owned() } else { escape[0].to_owned() };
    serde_json::from_str(&ESCAPE.replace_all(text, whole)).ok()
}

/// Without TCP_NODELAY, a command that follows an unanswered one waits 40 ms. `Connection` hides its socket,
/// so it is found among this process's descriptors by the port that it leads to.
#[allow(unsafe_code)]
fn send_without_delay(port: u16) {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for descriptor in entries.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok()) {
        // SAFETY: the descriptor is only asked for its peer, which fails harmlessly if it was closed or is no socket.
        // An option is set only on the one that leads to the port, which the caller keeps open.
        let socket = unsafe { BorrowedFd::borrow_raw(descriptor) };
        let peer =
            rustix::net::getpeername(socket).ok().flatten().and_then(|peer| std::net::SocketAddr::try_from(peer).ok());
        if peer.is_some_and(|peer| peer.port() == port) {
            _ = rustix::net::sockopt::set_tcp_nodelay(socket, true);
        }
    }
}

/// An event with its session, which chromiumoxide's own event type loses.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    method: String,
    session_id: Option<String>,
    #[serde(default)]
    params: Value,
}

impl Method for Envelope {
    fn identifier(&self) -> MethodId {
        self.method.clone().into()
    }
}

impl EventMessage for Envelope {
    fn session_id(&self) -> Option<&str> {
        self.session_id.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_pair_is_replaced_and_a_whole_one_is_kept() {
        let Some(Message::Response(response)) = mend(r#"{"id":1,"result":"\ud83d\ud83d\ude00 \\ud83d \ude00"}"#) else {
            panic!("not mended")
        };
        assert_eq!(response.result.unwrap(), "\u{fffd}😀 \\ud83d \u{fffd}");
    }
}
