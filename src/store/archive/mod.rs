//! An episode's HTTP traffic: kept as WARC, and given out again in place of the network. It knows no browser.

mod key;
mod replay_index;
mod secrets;
mod session;
mod warc;

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use key::Volatile;
pub use replay_index::{ArchiveUsage, Found, ReplayIndex};
pub use secrets::{collect_secrets, copy_masked};
pub use session::ArchiveSession;
use warc::{Reader, Writer};

/// A larger body passes through unrecorded.
pub const LARGEST_BODY: usize = 20 << 20;

/// One request, and what came of it. A redirect is an exchange by itself.
#[derive(Debug, Clone, PartialEq)]
pub struct HttpExchange {
    pub when: When,
    pub request: HttpRequest,
    pub answer: Result<HttpResponse, Gap>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct When {
    pub date: Timestamp,
    /// Among the episode's requests. The file has them in the order in which they ended.
    pub order: u64,
    /// 0 while the start page opens, and N + 1 from the action of step N.
    pub turn: usize,
    /// Until its answer began.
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
    /// Uncompressed, and otherwise as it was sent.
    pub body: Vec<u8>,
}

/// Why a request has no response in the archive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// It was still open when the episode ended.
    Unanswered,
    /// The page gave it up.
    Cancelled,
    /// Its body is endless, or did not end in time to be kept.
    Stream,
    /// Over the limit.
    Large,
    /// It was put to an earlier archive, which did not have it.
    Missed,
    /// In the browser's word for it.
    #[serde(untagged)]
    Failed(String),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn add(&mut self, name: &str, value: impl ToString) {
        self.0.push((name.to_owned(), value.to_string()));
    }

    /// `unwanted` gets each name in lower case.
    pub fn remove(&mut self, unwanted: impl Fn(&str) -> bool) {
        self.0.retain(|(name, _)| !unwanted(&name.to_lowercase()));
    }
}

impl HttpRequest {
    /// Whether it may have changed something on its server.
    fn is_change(&self) -> bool {
        !["GET", "HEAD", "OPTIONS"].contains(&self.method.as_str())
    }
}

impl HttpResponse {
    /// Its headers then describe this body, and no longer the compressed or chunked one that was sent.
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
