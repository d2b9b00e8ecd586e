//! Records each WebSocket as one exchange, whose parts are its messages in both directions.

use std::collections::HashMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::env::browser::cdp::event::{Event, SocketMessage};
use crate::store::archive::{
    ArchiveSession, Delivery, Ending, HttpExchange, HttpRequest, HttpResponse, MAX_BODY_BYTES, Part, PartKind,
    RequestTiming, ResponseGap,
};

const MAX_MESSAGES: usize = 200_000;

/// The sockets that are not in the archive yet, by their ids in the Network domain.
#[derive(Default)]
pub struct OpenSockets(HashMap<String, OpenSocket>);

struct OpenSocket {
    timing: RequestTiming,
    request: HttpRequest,
    handshake: Option<HttpResponse>,
    messages: Vec<u8>,
    parts: Vec<Part>,
    /// This is set once the socket has failed, or has passed the limits.
    ending: Option<Ending>,
}

impl OpenSockets {
    pub fn on_event(&mut self, event: &Event, archive: &ArchiveSession) {
        let now_ms = archive.elapsed_ms();
        match event {
            Event::SocketOpened { request_id, url } => {
                self.0.insert(request_id.clone(), OpenSocket::new(archive.begin_request(), url));
            }
            Event::SocketConnected { request_id, response } => self.update(request_id, |socket| {
                socket.timing.waited = Duration::from_millis(now_ms.saturating_sub(socket.timing.sent_ms));
                socket.handshake = Some(response.to_http_response());
            }),
            Event::SocketSent { request_id, response } => self.update(request_id, |socket| {
                socket.add(response, [PartKind::SentText, PartKind::SentBinary], now_ms);
            }),
            Event::SocketReceived { request_id, response } => self.update(request_id, |socket| {
                socket.add(response, [PartKind::ReceivedText, PartKind::ReceivedBinary], now_ms);
            }),
            Event::SocketFailed { request_id } => self.update(request_id, |socket| {
                socket.ending.get_or_insert(Ending::Cut);
            }),
            Event::SocketClosed { request_id } => {
                if let Some(socket) = self.0.remove(request_id) {
                    archive.record(socket.into_exchange(Ending::Whole, now_ms));
                }
            }
            _ => {}
        }
    }

    pub fn finish(&mut self, archive: &ArchiveSession) {
        for (_, socket) in self.0.drain() {
            archive.record(socket.into_exchange(Ending::Open, archive.elapsed_ms()));
        }
    }

    fn update(&mut self, id: &str, change: impl FnOnce(&mut OpenSocket)) {
        if let Some(socket) = self.0.get_mut(id) {
            change(socket);
        }
    }
}

impl OpenSocket {
    fn new(timing: RequestTiming, url: &str) -> Self {
        let request = HttpRequest::get(url);
        Self { timing, request, handshake: None, messages: Vec::new(), parts: Vec::new(), ending: None }
    }

    fn add(&mut self, message: &SocketMessage, [text, binary]: [PartKind; 2], at_ms: u64) {
        let (kind, bytes) = match message.opcode {
            1 => (text, message.payload_data.clone().into_bytes()),
            2 => (binary, BASE64_STANDARD.decode(&message.payload_data).unwrap_or_default()),
            _ => return,
        };
        if self.messages.len() + bytes.len() > MAX_BODY_BYTES || self.parts.len() >= MAX_MESSAGES {
            self.ending = Some(Ending::TooLong);
        }
        if self.ending.is_none() {
            self.parts.push(Part { at_ms, length: bytes.len(), kind });
            self.messages.extend(bytes);
        }
    }

    fn into_exchange(self, ending: Ending, ended_ms: u64) -> HttpExchange {
        let ending = self.ending.unwrap_or(ending);
        let delivery = Some(Delivery { parts: self.parts, ending, ended_ms });
        let response = match self.handshake {
            Some(handshake) if handshake.status == 101 => {
                Ok(HttpResponse { body: self.messages, delivery, ..handshake })
            }
            _ if ending == Ending::Open => Err(ResponseGap::Unanswered),
            _ => Err(ResponseGap::Failed("Failed".to_owned())),
        };
        HttpExchange { timing: self.timing, request: self.request, response }
    }
}
