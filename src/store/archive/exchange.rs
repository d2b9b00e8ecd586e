//! A request and its response, as plain data.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Headers;

/// One request and its response. Each redirect is an exchange of its own. So is a WebSocket, whose body is its messages.
#[derive(Debug, Clone, PartialEq)]
pub struct HttpExchange {
    pub timing: RequestTiming,
    pub request: HttpRequest,
    pub response: Result<HttpResponse, ResponseGap>,
}

/// When a request was made, and how long it waited.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RequestTiming {
    pub date: Timestamp,
    /// The request's place among the episode's requests. The file has them in the order in which they ended instead.
    pub order: u64,
    /// This is 0 while the start page opens, and N + 1 from the action of step N on.
    pub steps_begun: usize,
    /// The time since the episode began. It is 0 in an archive without a timeline.
    pub sent_ms: u64,
    /// The time until the response began.
    pub waited: Duration,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct HttpResponse {
    pub status: u16,
    pub reason: String,
    pub headers: Headers,
    /// The body is decompressed, and otherwise as the server sent it.
    pub body: Vec<u8>,
    /// This is `None` if the body is whole, and it does not matter when its parts came.
    pub delivery: Option<Delivery>,
}

/// When each part of a body passed, and how the body ended. Times are counted from the start of the episode.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub parts: Vec<Part>,
    pub ending: Ending,
    pub ended_ms: u64,
}

/// A chunk of a body, or a message on a WebSocket.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub at_ms: u64,
    pub length: usize,
    pub kind: PartKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Chunk,
    ReceivedText,
    ReceivedBinary,
    SentText,
    SentBinary,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Whole,
    /// The connection broke.
    Cut,
    /// The body had not ended when the page stopped reading it, or when the episode ended.
    Open,
    /// The body went on beyond [`MAX_BODY_BYTES`](super::MAX_BODY_BYTES).
    TooLong,
}

/// Why a request has no response in the archive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResponseGap {
    /// The request was still open when the episode ended.
    Unanswered,
    /// The page cancelled the request.
    Cancelled,
    /// The body was a stream, and the archive is of format 1, which has none.
    Stream,
    /// The body is larger than [`MAX_BODY_BYTES`](super::MAX_BODY_BYTES).
    Large,
    /// The browser could not give the body.
    Lost,
    /// The episode was served from an earlier archive, which did not have the request.
    Missed,
    /// The request failed. The text is the browser's name for the error.
    #[serde(untagged)]
    Failed(String),
}

impl RequestTiming {
    pub fn answered_ms(&self) -> u64 {
        self.sent_ms.saturating_add(self.waited.as_millis() as u64)
    }
}

impl HttpRequest {
    pub fn get(url: &str) -> Self {
        Self { method: "GET".to_owned(), url: url.to_owned(), ..Self::default() }
    }

    pub fn is_websocket(&self) -> bool {
        self.url.starts_with("ws")
    }

    /// Returns whether the request may have changed something on its server.
    pub(super) fn is_change(&self) -> bool {
        !["GET", "HEAD", "OPTIONS"].contains(&self.method.as_str())
    }
}

impl HttpResponse {
    /// Sets the body, and makes the headers describe it in place of the compressed or chunked body that was sent.
    ///
    /// A body that is not whole keeps the length that the server stated, so set `delivery` first.
    pub fn with_body(mut self, body: Vec<u8>) -> Self {
        let was_compressed = self.headers.bytes("content-encoding").is_some();
        for (name, _) in &mut self.headers.0 {
            if ["content-encoding", "transfer-encoding"].contains(&name.to_lowercase().as_str()) {
                *name = format!("X-Archive-Orig-{name}");
            }
        }
        let is_socket = self.status == 101;
        if self.ending() == Ending::Whole && !body.is_empty() && !is_socket {
            self.headers.set("Content-Length", body.len());
        } else if was_compressed {
            self.headers.remove(|name| name == "content-length");
        }
        Self { body, ..self }
    }

    pub fn ending(&self) -> Ending {
        self.delivery.as_ref().map_or(Ending::Whole, |delivery| delivery.ending)
    }

    /// Returns each part with its bytes. The last part takes whatever the others leave.
    pub fn parts(&self) -> impl Iterator<Item = (Part, &[u8])> {
        let parts = self.delivery.as_ref().map_or(&[][..], |delivery| &delivery.parts);
        let mut rest = self.body.as_slice();
        parts.iter().enumerate().map(move |(index, part)| {
            let length = if index + 1 == parts.len() { rest.len() } else { part.length.min(rest.len()) };
            (*part, rest.split_off(..length).unwrap_or_default())
        })
    }

    /// Returns whether the body is a picture, a sound or a font, which holds no text worth searching.
    pub(super) fn is_media(&self) -> bool {
        let content_type = self.headers.lower_case("content-type");
        ["image", "font", "video", "audio"].iter().any(|word| content_type.contains(word))
    }
}

impl PartKind {
    /// Returns whether the page sent the part.
    pub fn is_sent(self) -> bool {
        matches!(self, Self::SentText | Self::SentBinary)
    }
}
