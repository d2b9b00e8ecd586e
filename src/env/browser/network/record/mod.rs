//! Copies a context's traffic into the episode's archive. It only listens, so pages get what they would get without it.
//!
//! The Network domain's events give the headers, and tell when each part of a body came. The bodies themselves are read
//! afterwards, from copies that the browser keeps.

mod body;
mod download_name;
mod streamed;
mod tracked;
mod untracked;
mod websocket;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::network;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use body::read_held_body;

use super::OwnPages;
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::Event;
use crate::env::browser::state::SharedState;
use crate::store::archive::{ArchiveSession, MAX_BODY_BYTES};
use tracked::{RequestEnd, TrackedRequest};
use websocket::OpenSockets;

/// The browser has one buffer for all bodies, and drops the oldest when it is full. This is the largest that it accepts.
/// It takes only as much memory as the episode's bodies, and is freed with the episode's tabs.
const BODY_BUFFER_BYTES: i64 = i32::MAX as i64;
/// A page's process keeps the streams that have just begun, until it is asked to pass their data on. One body may take
/// only a small part of that buffer, so that a large one does not push the others out.
const STREAM_BUFFER_BYTES: i64 = 32 << 20;
const STREAM_START_BYTES: i64 = 2 << 20;
/// A body that has not ended after this time may never do so.
const STREAM_AFTER: Duration = Duration::from_millis(100);
/// A response's raw headers come in an event of their own, which may be the last of all.
const RAW_HEADERS_POLLS: usize = 50;
const RAW_HEADERS_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Records one context's traffic.
pub struct TrafficRecorder {
    archive: Arc<ArchiveSession>,
    state: Arc<SharedState>,
    own_pages: Arc<OwnPages>,
    /// The requests that are not in the archive yet, by their ids in the Network domain.
    requests: Mutex<HashMap<String, TrackedRequest>>,
    sockets: Mutex<OpenSockets>,
    /// Counts the responses that are still being copied.
    copy_tasks: TaskTracker,
    /// This is cancelled when the episode ends.
    episode_end: CancellationToken,
}

impl TrafficRecorder {
    pub fn new(archive: Arc<ArchiveSession>, state: Arc<SharedState>, own_pages: Arc<OwnPages>) -> Arc<Self> {
        Arc::new(Self {
            archive,
            state,
            own_pages,
            requests: Mutex::default(),
            sockets: Mutex::default(),
            copy_tasks: TaskTracker::new(),
            episode_end: CancellationToken::new(),
        })
    }

    /// Turns on a target's network events. If it is recorded, the browser also keeps copies of its bodies.
    pub fn set_up(session: &CdpSession, is_recorded: bool) {
        let enable = |buffer_bytes, resource_bytes| network::EnableParams {
            max_total_buffer_size: Some(buffer_bytes),
            max_resource_buffer_size: Some(resource_bytes),
            max_post_data_size: Some(0),
            ..Default::default()
        };
        if !is_recorded {
            return session.send(enable(0, 0));
        }
        // `configureDurableMessages` would turn off the buffer in the page's process, which alone has the start of an
        // open stream. The second command makes only that buffer smaller.
        let copies = enable(BODY_BUFFER_BYTES, MAX_BODY_BYTES as i64);
        session.send(network::EnableParams { enable_durable_messages: Some(true), ..copies });
        session.send(enable(STREAM_BUFFER_BYTES, STREAM_START_BYTES));
    }

    pub fn on_event(self: &Arc<Self>, session: &CdpSession, event: &Event) {
        if !self.archive.records_network() || self.episode_end.is_cancelled() {
            return;
        }
        self.sockets.lock().on_event(event, &self.archive);
        let now_ms = self.archive.elapsed_ms();
        let mut requests = self.requests.lock();
        match event {
            Event::RequestSent(sent) if sent.request.url.starts_with("http") => {
                requests.entry(sent.request_id.clone()).or_default().on_sent(sent, self.archive.begin_request());
            }
            Event::RequestPaused(paused) if !paused.has_response() && paused.request.url.starts_with("http") => {
                if let Some(id) = &paused.network_id {
                    requests.entry(id.clone()).or_default().on_paused(paused.request.to_http_request());
                }
            }
            Event::RawResponseHeaders { request_id, headers, status_code } => {
                requests.entry(request_id.clone()).or_default().on_raw_headers(*status_code, headers);
            }
            // The page has the response already, from a request that was recorded.
            Event::ServedFromMemory { request_id } => _ = requests.remove(request_id),
            Event::ResponseReceived(received) => {
                let Some(request) = requests.get_mut(&received.request_id) else { return };
                request.on_response(session, received, now_ms);
                if request.may_be_stream() {
                    tokio::spawn(self.clone().follow_if_still_open(received.request_id.clone()));
                }
            }
            Event::DataReceived { request_id, data_length, data } => {
                if let Some(request) = requests.get_mut(request_id) {
                    request.on_data(session, *data_length as usize, data.as_deref(), now_ms);
                }
            }
            Event::LoadingFinished { request_id } => self.end(&mut requests, request_id, RequestEnd::Finished),
            Event::LoadingFailed { request_id, error_text } => {
                self.end(&mut requests, request_id, RequestEnd::of_error(error_text));
            }
            _ => {}
        }
    }

    /// Writes what is known of the requests that are still open, and waits until all bodies are copied.
    pub async fn finish(self: &Arc<Self>) {
        self.episode_end.cancel();
        self.sockets.lock().finish(&self.archive);
        {
            let mut requests = self.requests.lock();
            for id in Vec::from_iter(requests.keys().cloned()) {
                self.end(&mut requests, &id, RequestEnd::StillOpen);
            }
        }
        self.copy_tasks.close();
        self.copy_tasks.wait().await;
    }

    async fn follow_if_still_open(self: Arc<Self>, id: String) {
        tokio::time::sleep(STREAM_AFTER).await;
        if let Some(request) = self.requests.lock().get_mut(&id).filter(|request| request.end.is_none()) {
            request.follow_stream(&id);
        }
    }

    fn end(self: &Arc<Self>, requests: &mut HashMap<String, TrackedRequest>, id: &str, end: RequestEnd) {
        let Some(request) = requests.get_mut(id).filter(|request| request.end.is_none()) else { return };
        // The browser keeps no copy of a body that was cancelled.
        if end != RequestEnd::Finished && request.may_be_stream() {
            request.follow_stream(id);
        }
        request.end = Some((end, self.archive.elapsed_ms()));
        self.copy_tasks.spawn(self.clone().record(id.to_owned()));
    }

    async fn record(self: Arc<Self>, id: String) {
        for _ in 0..RAW_HEADERS_POLLS {
            if self.episode_end.is_cancelled()
                || !self.requests.lock().get(&id).is_some_and(TrackedRequest::lacks_raw_headers)
            {
                break;
            }
            tokio::time::sleep(RAW_HEADERS_POLL_INTERVAL).await;
        }
        let Some(mut request) = self.requests.lock().remove(&id) else { return };
        let mut exchanges = request.take_exchanges();
        exchanges.retain(|exchange| !self.own_pages.contains(&exchange.request.url));
        let Some(mut last) = exchanges.pop() else { return };
        for redirect in exchanges {
            self.archive.record(redirect);
        }
        if let Ok(response) = last.response {
            last.response = self.with_body(&id, request, &last.request, response).await;
        }
        self.archive.record(last);
    }
}
