//! Holds what is known of one request that has not ended.

use std::time::{Duration, Instant};

use super::causes::RequestSignature;
use crate::env::browser::cdp::event::ResponseInfo;

/// A script that never reads a response's body leaves its request open for good, so silence has to end the wait too.
const BODY_IDLE_TIMEOUT: Duration = Duration::from_millis(1500);
/// A page that says "you will be redirected in 3 seconds" is waited for. `refresh.js` does the same for `meta` elements.
const MAX_REFRESH_SECONDS: u64 = 3;

pub struct OpenRequest {
    pub tab_id: String,
    pub frame_id: Option<String>,
    pub loader_id: String,
    pub url: String,
    pub signature: RequestSignature,
    /// Whether the request is for a tab's own page, and that page has not begun to arrive.
    pub is_navigation: bool,
    pub is_document: bool,
    /// Whether the document has taken its frame, or has become a download.
    pub is_taken: bool,
    pub refresh_delay: Option<Duration>,
    pub reader: BodyReader,
    pub may_block_rendering: bool,
    /// When to stop waiting for the request, or `None` if it is not waited for at all.
    pub deadline: Option<Instant>,
    /// When a fetch whose headers have arrived counts as done, unless more of its body comes.
    pub idle_at: Option<Instant>,
    pub bytes_left: Option<u64>,
}

/// What takes a response's body.
#[derive(Clone, Copy, PartialEq)]
pub enum BodyReader {
    Browser,
    /// A script, which may never read it.
    Fetch,
    XmlHttpRequest,
    EventSource,
}

impl OpenRequest {
    /// A tab's top frame has the tab's id, so all the tab's requests belong to it.
    pub fn belongs_to(&self, frame_id: &str) -> bool {
        self.tab_id == frame_id || self.frame_id.as_deref() == Some(frame_id)
    }

    pub fn restart_idle_timer(&mut self) {
        let timeout = if self.bytes_left == Some(0) { Duration::ZERO } else { BODY_IDLE_TIMEOUT };
        self.idle_at = Some(Instant::now() + timeout);
    }

    pub fn is_overdue(&self, now: Instant) -> bool {
        let Some(deadline) = self.deadline else { return false };
        deadline <= now && self.idle_at.is_none_or(|idle_at| idle_at >= deadline)
    }
}

/// Returns the length of the decoded body, if the headers tell it.
pub fn body_length(response: &ResponseInfo) -> Option<u64> {
    if response.status == 204 {
        Some(0)
    } else if response.header("content-encoding").is_some() {
        None
    } else {
        response.header("content-length")?.parse().ok()
    }
}

/// Returns the delay in a `Refresh` header, if it is short enough to wait for.
pub fn refresh_delay(response: &ResponseInfo) -> Option<Duration> {
    let seconds = response.header("refresh")?.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    (seconds <= MAX_REFRESH_SECONDS).then(|| Duration::from_secs(seconds))
}
