//! Gathers what the Network domain's events say about one request and its redirects. They may come in any order.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::network::ErrorReason;
use serde_json::{Map, Value};

use super::streamed::StreamedCopy;
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::{RequestSent, ResponseInfo, ResponseReceived, parse_response_headers};
use crate::store::archive::{
    Headers, HttpExchange, HttpRequest, HttpResponse, MAX_BODY_BYTES, Part, PartKind, RequestTiming, ResponseGap,
};

/// A page may use a resource of these types before all of it has arrived.
const PROGRESSIVE_TYPES: [&str; 5] = ["Document", "XHR", "Fetch", "EventSource", "Media"];
/// The later chunks of a body are kept as one part.
const MAX_PARTS: usize = 20_000;

#[derive(Default)]
pub struct TrackedRequest {
    /// The request itself, and one more for each redirect.
    hops: Vec<Hop>,
    /// The requests as the Fetch domain paused them. Only that domain has all their headers, and the files in their bodies.
    paused: Vec<HttpRequest>,
    /// Each response's status and headers, as the server sent them. Only these have the cookies.
    raw_headers: Vec<(u16, Headers)>,
    pub resource_type: String,
    /// The session of the latest event about the response.
    session: Option<CdpSession>,
    /// The chunks of the body that have reached the page.
    pub parts: Vec<Part>,
    pub received_bytes: usize,
    /// The browser has emptied the response, because the page may not read another site's data.
    pub is_emptied: bool,
    pub streamed: Option<StreamedCopy>,
    /// How and when it ended.
    pub end: Option<(RequestEnd, u64)>,
}

struct Hop {
    timing: RequestTiming,
    request: HttpRequest,
    response: Option<HttpResponse>,
    /// The browser says that it sends the response's raw headers.
    has_raw_headers: bool,
    /// A service worker gave the response. It will do so again in a replay.
    is_from_service_worker: bool,
}

#[derive(Clone, PartialEq)]
pub enum RequestEnd {
    Finished,
    /// The page stopped it, or it became a download.
    Aborted,
    /// The text is the Fetch domain's name for the error.
    Failed(String),
    /// The episode ended first.
    StillOpen,
}

impl RequestEnd {
    /// Takes an error such as `net::ERR_TIMED_OUT`.
    pub fn of_error(error: &str) -> Self {
        let words = error.trim_start_matches("net::ERR_").replace('_', "").to_lowercase();
        match words.parse().unwrap_or(ErrorReason::Failed) {
            ErrorReason::Aborted => Self::Aborted,
            reason => Self::Failed(reason.as_ref().to_owned()),
        }
    }
}

impl TrackedRequest {
    pub fn on_sent(&mut self, sent: &RequestSent, timing: RequestTiming) {
        if let Some(redirect) = &sent.redirect_response {
            self.set_response(redirect, sent.redirect_has_extra_info, timing.sent_ms);
        } else if !self.hops.is_empty() {
            return;
        }
        self.resource_type = sent.r#type.clone().unwrap_or_default();
        let request = sent.request.to_http_request();
        self.hops.push(Hop { timing, request, response: None, has_raw_headers: false, is_from_service_worker: false });
    }

    pub fn on_paused(&mut self, request: HttpRequest) {
        self.paused.push(request);
    }

    pub fn on_raw_headers(&mut self, status: u16, headers: &Map<String, Value>) {
        self.raw_headers.push((status, parse_response_headers(headers)));
    }

    pub fn on_response(&mut self, session: &CdpSession, received: &ResponseReceived, now_ms: u64) {
        self.session = Some(session.clone());
        self.is_emptied = received.response.headers.is_empty() && self.resource_type == "Fetch";
        self.set_response(&received.response, received.has_extra_info, now_ms);
    }

    /// `data` is given once the stream is followed.
    pub fn on_data(&mut self, session: &CdpSession, length: usize, data: Option<&str>, now_ms: u64) {
        self.session = Some(session.clone());
        self.received_bytes = self.received_bytes.saturating_add(length);
        if length == 0 || self.received_bytes > MAX_BODY_BYTES {
            return;
        }
        match self.parts.get_mut(MAX_PARTS) {
            Some(last) => last.length += length,
            None => self.parts.push(Part { at_ms: now_ms, length, kind: PartKind::Chunk }),
        }
        if let Some((streamed, data)) = self.streamed.as_mut().zip(data) {
            streamed.add(data);
        }
    }

    pub fn may_be_stream(&self) -> bool {
        let Some(response) = self.hops.last().and_then(|hop| hop.response.as_ref()) else { return false };
        PROGRESSIVE_TYPES.contains(&self.resource_type.as_str())
            && response.headers.content_length().is_none_or(|length| length <= MAX_BODY_BYTES)
    }

    pub fn follow_stream(&mut self, id: &str) {
        if let Some(session) = self.session.as_ref().filter(|_| self.streamed.is_none()) {
            self.streamed = Some(StreamedCopy::start(session, id));
        }
    }

    pub fn lacks_raw_headers(&self) -> bool {
        self.raw_headers.len() < self.hops.iter().filter(|hop| hop.has_raw_headers).count()
    }

    /// Returns an exchange for each hop that went to the network. The responses have no bodies yet.
    pub fn take_exchanges(&mut self) -> Vec<HttpExchange> {
        let mut exchanges = Vec::new();
        for Hop { timing, request, response, has_raw_headers, is_from_service_worker } in std::mem::take(&mut self.hops)
        {
            let paused =
                self.paused.iter().position(|paused| paused.url == request.url && paused.method == request.method);
            let request = paused.map_or(request, |position| self.paused.remove(position));
            let response = match (response, &self.end) {
                (Some(response), _) if has_raw_headers => Ok(self.with_raw_headers(response)),
                (Some(response), _) => Ok(response),
                (None, Some((RequestEnd::Failed(reason), _))) => Err(ResponseGap::Failed(reason.clone())),
                (None, Some((RequestEnd::StillOpen, _))) => Err(ResponseGap::Unanswered),
                (None, _) => Err(ResponseGap::Cancelled),
            };
            if !is_from_service_worker {
                exchanges.push(HttpExchange { timing, request, response });
            }
        }
        exchanges
    }

    fn set_response(&mut self, info: &ResponseInfo, has_raw_headers: bool, now_ms: u64) {
        let Some(hop) = self.hops.last_mut() else { return };
        hop.timing.waited = Duration::from_millis(now_ms.saturating_sub(hop.timing.sent_ms));
        hop.response = Some(info.to_http_response());
        hop.has_raw_headers = has_raw_headers;
        hop.is_from_service_worker = info.from_service_worker;
    }

    fn with_raw_headers(&mut self, mut response: HttpResponse) -> HttpResponse {
        let position = self.raw_headers.iter().position(|(status, _)| [response.status, 304].contains(status));
        let Some((status, mut raw)) = position.map(|position| self.raw_headers.remove(position)) else {
            return response;
        };
        if status == response.status {
            response.headers = raw;
        } else {
            // The server has confirmed the browser's cached copy, which is what the page gets.
            raw.remove(|name| name != "set-cookie");
            response.headers.0.extend(raw.0);
        }
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_error_gets_the_name_under_which_it_can_be_replayed() {
        let name = |error| match RequestEnd::of_error(error) {
            RequestEnd::Failed(name) => name,
            _ => "aborted".to_owned(),
        };
        let errors =
            ["net::ERR_TIMED_OUT", "net::ERR_CONNECTION_RESET", "net::ERR_CERT_DATE_INVALID", "net::ERR_ABORTED"];
        assert_eq!(errors.map(name), ["TimedOut", "ConnectionReset", "Failed", "aborted"]);
    }
}
