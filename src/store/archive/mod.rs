//! Records an episode's HTTP traffic as WARC, and replays it in place of the network. It knows no browser.

mod replay_index;
mod request_key;
mod secrets;
mod session;
mod warc;

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use replay_index::{ArchiveUsage, ReplayIndex};
pub use request_key::RequestNormalizer;
pub use secrets::{collect_secrets, copy_masked};
pub use session::ArchiveSession;
pub use warc::is_whole;

/// A larger body reaches the page, but is not recorded.
pub const MAX_BODY_BYTES: usize = 20 << 20;

/// One request and its response. Each redirect is an exchange of its own.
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
}

/// Why a request has no response in the archive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResponseGap {
    /// The request was still open when the episode ended.
    Unanswered,
    /// The page cancelled the request.
    Cancelled,
    /// The body is endless, or did not end in time to be recorded.
    Stream,
    /// The body is larger than [`MAX_BODY_BYTES`].
    Large,
    /// The episode was served from an earlier archive, which did not have the request.
    Missed,
    /// The request failed. The text is the browser's name for the error.
    #[serde(untagged)]
    Failed(String),
}

/// Names and values in their original order. A name may occur more than once.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    /// Returns the first value with this name, in any case.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(stored, _)| stored.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn add(&mut self, name: &str, value: impl ToString) {
        self.0.push((name.to_owned(), value.to_string()));
    }

    /// Removes the headers that `unwanted` accepts. It is given each name in lower case.
    pub fn remove(&mut self, unwanted: impl Fn(&str) -> bool) {
        self.0.retain(|(name, _)| !unwanted(&name.to_lowercase()));
    }
}

impl HttpRequest {
    /// Returns whether the request may have changed something on its server.
    fn is_change(&self) -> bool {
        !["GET", "HEAD", "OPTIONS"].contains(&self.method.as_str())
    }
}

impl HttpResponse {
    /// Sets the body, and makes the headers describe it in place of the compressed or chunked body that was sent.
    pub fn with_body(mut self, body: Vec<u8>) -> Self {
        for (name, _) in &mut self.headers.0 {
            if ["content-encoding", "transfer-encoding"].contains(&name.to_lowercase().as_str()) {
                *name = format!("X-Archive-Orig-{name}");
            }
        }
        if !body.is_empty() {
            self.headers.remove(|name| name == "content-length");
            self.headers.add("Content-Length", body.len());
        }
        Self { body, ..self }
    }
}
