//! Sends commands and routes replies and events. One task owns the socket, and every call has a timeout.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use chromiumoxide::error::CdpError as SocketError;
use chromiumoxide::types::{CallId, Message, MethodId, Response};
use chromiumoxide::{Command, Connection};
use futures::StreamExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use url::Url;

use super::event::Event;
use super::socket::{self, RawEvent};
use crate::text::truncate;

/// The protocol's error code for a session that does not exist.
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

/// Receives each event before any later reply is delivered, so a caller never sees state that is older than its reply.
pub trait EventListener: Send + Sync {
    /// This runs on the socket's own task, so it must not block.
    fn on_event(&self, session: CdpSession, event: Event);
}

/// A connection to one browser. The socket closes when the last clone and the last [`CdpSession`] are dropped.
#[derive(Clone)]
pub struct CdpClient {
    commands: mpsc::UnboundedSender<(Value, PendingCall)>,
    routes: Arc<Mutex<Routes>>,
    default_timeout: Duration,
}

/// Where replies and events go.
#[derive(Default)]
struct Routes {
    pending: HashMap<CallId, PendingCall>,
    abandoned_sessions: HashSet<String>,
    listener: Option<Weak<dyn EventListener>>,
}

struct PendingCall {
    method: MethodId,
    session_id: Option<String>,
    sent_at: Instant,
    reply: oneshot::Sender<Result<Value>>,
}

impl CdpClient {
    pub async fn connect(endpoint: &Url, default_timeout: Duration) -> anyhow::Result<Self> {
        let connection = socket::connect(endpoint).await?;
        let (commands, receiver) = mpsc::unbounded_channel();
        let client = Self { commands, routes: Arc::default(), default_timeout };
        let task = SocketTask { commands: client.commands.downgrade(), routes: client.routes.clone(), default_timeout };
        tokio::spawn(task.run(connection, receiver));
        Ok(client)
    }

    /// Sends all further events to this listener, in place of the previous one.
    pub fn set_listener(&self, listener: Weak<dyn EventListener>) {
        let mut routes = self.routes.lock();
        routes.listener = Some(listener);
        routes.abandoned_sessions.clear();
    }

    /// Returns the session of the browser itself.
    pub fn browser(&self) -> CdpSession {
        CdpSession { client: self.clone(), id: None, timeout: self.default_timeout }
    }

    fn deliver_reply(&self, response: Response) {
        let Some(call) = self.routes.lock().pending.remove(&response.id) else { return };
        let result = match response.error {
            Some(error) if error.code == NO_SUCH_SESSION => Err(CdpError::Gone),
            Some(error) => Err(CdpError::Refused(call.method, error.message)),
            None => Ok(response.result.unwrap_or_default()),
        };
        // An error that no caller waits for would otherwise leave no trace.
        if let Err(Err(error)) = call.reply.send(result) {
            tracing::debug!("{error}");
        }
    }

    fn deliver_event(&self, RawEvent { method, session_id, params }: RawEvent) {
        tracing::trace!(session = session_id, "{method} {}", truncate(&params.to_string(), 400));
        let listener = self.routes.lock().listener.as_ref().and_then(Weak::upgrade);
        if let Some(listener) = listener
            && let Some(event) = Event::decode(&method, params)
        {
            listener.on_event(CdpSession { id: session_id, ..self.browser() }, event);
        }
    }
}

/// A channel to the browser itself, or to one of its tabs, cross-site frames or workers.
#[derive(Clone)]
pub struct CdpSession {
    client: CdpClient,
    id: Option<String>,
    timeout: Duration,
}

impl CdpSession {
    /// The id is empty for the session of the browser itself.
    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// Returns another session on the same connection.
    pub fn with_id(&self, id: &str) -> Self {
        Self { id: Some(id.to_owned()), ..self.client.browser() }
    }

    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// Returns the session of the browser itself.
    pub fn browser(&self) -> Self {
        self.client.browser()
    }

    /// Sends the command at once, so that commands keep their order even when their replies are awaited together.
    pub fn call<C: Command>(&self, command: C) -> impl Future<Output = Result<C::Response>> + use<C> {
        self.call_as(command)
    }

    /// Like [`Self::call`], for a reply whose generated type would reject a value that a newer Chromium has added.
    pub fn call_as<T: DeserializeOwned, C: Command>(&self, command: C) -> impl Future<Output = Result<T>> + use<T, C> {
        let method = command.identifier();
        let timeout = self.timeout;
        let reply = self.submit(command);
        async move {
            let reply = tokio::time::timeout(timeout, reply).await.map_err(|_| CdpError::Timeout(method.clone()))?;
            let value = reply.map_err(|_| CdpError::Disconnected)??;
            serde_json::from_value(value).map_err(|error| CdpError::Refused(method, error.to_string()))
        }
    }

    /// Sends the command without waiting for the reply.
    pub fn send(&self, command: impl Command) {
        drop(self.submit(command));
    }

    fn submit(&self, command: impl Command) -> oneshot::Receiver<Result<Value>> {
        let (reply, receiver) = oneshot::channel();
        if self.client.routes.lock().abandoned_sessions.contains(self.id()) {
            _ = reply.send(Err(CdpError::Gone));
        } else {
            let method = command.identifier();
            let call = PendingCall { method, session_id: self.id.clone(), sent_at: Instant::now(), reply };
            _ = self.client.commands.send((json!(command), call));
        }
        receiver
    }

    pub fn is_disconnected(&self) -> bool {
        self.client.commands.is_closed()
    }

    /// Returns whether an earlier call has outlived this session's timeout, so that another would only wait as long.
    pub fn is_stuck(&self) -> bool {
        let routes = self.client.routes.lock();
        routes.pending.values().any(|call| call.session_id == self.id && call.sent_at.elapsed() >= self.timeout)
    }

    /// Fails this session's pending and future calls. The browser never answers for a crashed or detached target.
    pub fn abandon(&self) {
        let mut routes = self.client.routes.lock();
        routes.abandoned_sessions.insert(self.id().to_owned());
        for (_, call) in routes.pending.extract_if(|_, call| call.session_id == self.id) {
            _ = call.reply.send(Err(CdpError::Gone));
        }
    }
}

/// The task that owns the socket. It holds the command channel weakly, so that it ends when the last client is dropped.
struct SocketTask {
    commands: mpsc::WeakUnboundedSender<(Value, PendingCall)>,
    routes: Arc<Mutex<Routes>>,
    default_timeout: Duration,
}

impl SocketTask {
    async fn run(
        self,
        mut connection: Connection<RawEvent>,
        mut commands: mpsc::UnboundedReceiver<(Value, PendingCall)>,
    ) {
        loop {
            tokio::select! {
                outgoing = commands.recv() => match outgoing {
                    Some((params, call)) => self.write(&mut connection, params, call),
                    None => break,
                },
                incoming = connection.next() => match incoming {
                    Some(Ok(message)) => self.deliver(message),
                    Some(Err(SocketError::InvalidMessage(text, _))) => {
                        if let Some(message) = socket::parse_lossy(&text) {
                            self.deliver(message);
                        }
                    }
                    _ => break,
                },
            }
        }
        // Dropping the calls fails whoever waits for them.
        self.routes.lock().pending.clear();
    }

    fn write(&self, connection: &mut Connection<RawEvent>, params: Value, call: PendingCall) {
        tracing::trace!(session = call.session_id, "{} {}", call.method, truncate(&params.to_string(), 200));
        let session_id = call.session_id.clone().map(Into::into);
        if let Ok(id) = connection.submit_command(call.method.clone(), session_id, params) {
            self.routes.lock().pending.insert(id, call);
        }
    }

    fn deliver(&self, message: Message<RawEvent>) {
        let Some(commands) = self.commands.upgrade() else { return };
        let client = CdpClient { commands, routes: self.routes.clone(), default_timeout: self.default_timeout };
        match message {
            Message::Response(response) => client.deliver_reply(response),
            Message::Event(event) => client.deliver_event(event),
        }
    }
}
