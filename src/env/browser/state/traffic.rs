//! Keeps the requests and navigations that are under way, and how long each is worth waiting for. It sends no command.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::causes::{RequestCauses, RequestSignature};
use super::request::{BodyReader, OpenRequest, body_length, refresh_delay};
use super::streams::{Opener, StreamWait, Streams};
use crate::domain::observation::PageActivity;
use crate::env::browser::cdp::event::{RequestSent, ResponseInfo};
use crate::env::browser::timeouts::Timeouts;

/// How long to wait for the request after a page has said that it will navigate.
const EXPECTED_NAVIGATION_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Traffic {
    pub causes: RequestCauses,
    /// This counter grows whenever something that is waited for begins or ends.
    pub epoch: u64,
    pub(super) timeouts: Timeouts,
    /// The requests that have not ended, by request id.
    requests: HashMap<String, OpenRequest>,
    /// The navigations whose request has not been made yet, by frame id and trigger.
    expected_navigations: HashMap<(String, Trigger), ExpectedNavigation>,
    /// How each document's request ended, by loader id.
    document_results: HashMap<String, DocumentResult>,
    /// The ids of all frames that have asked for a document.
    navigated_frames: HashSet<String>,
    streams: Streams,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trigger {
    Requested,
    /// The document came with a `Refresh` header.
    Refresh,
    /// A document's response was not shown, so it is about to become a download.
    Download,
}

struct ExpectedNavigation {
    tab_id: String,
    deadline: Instant,
}

/// How a document's request ended.
#[derive(Debug, Clone, Default)]
pub struct DocumentResult {
    pub status: Option<u16>,
    pub error: Option<String>,
}

/// Something to wait for, and when to give it up.
pub struct PendingWork {
    pub activity: PageActivity,
    pub until: Instant,
}

/// A tab's request for its next page, which has not begun to arrive.
pub struct PendingNavigation {
    pub url: String,
    pub deadline: Instant,
}

impl Traffic {
    pub fn new(timeouts: Timeouts) -> Self {
        Self { timeouts, ..Self::default() }
    }

    /// Notes that an action is about to happen. Requests that are already open are no longer waited for.
    pub fn begin_action(&mut self) {
        self.causes.begin_action();
        self.streams.begin_action(Instant::now());
        for request in self.requests.values_mut().filter(|request| !request.is_navigation) {
            request.deadline = None;
        }
    }

    pub fn end_action(&mut self) {
        let now = Instant::now();
        self.causes.end_action();
        self.streams.end_action(now);
        for request in self.requests.values().filter(|request| request.is_overdue(now)) {
            self.causes.never_ending.insert(request.signature);
        }
    }

    /// Notes that the frame is about to ask for another page.
    pub fn expect_navigation(&mut self, tab_id: &str, frame_id: &str) {
        self.expect(tab_id, frame_id, Trigger::Requested, Duration::ZERO);
    }

    fn expect(&mut self, tab_id: &str, frame_id: &str, trigger: Trigger, delay: Duration) {
        self.epoch += 1;
        let deadline = Instant::now() + delay + EXPECTED_NAVIGATION_TIMEOUT;
        let expected = ExpectedNavigation { tab_id: tab_id.to_owned(), deadline };
        self.expected_navigations.insert((frame_id.to_owned(), trigger), expected);
    }

    fn stop_expecting(&mut self, frame_id: &str, trigger: Trigger) {
        self.expected_navigations.remove(&(frame_id.to_owned(), trigger));
    }

    pub fn on_request(&mut self, tab_id: &str, event: RequestSent) {
        let now = Instant::now();
        let resource_type = event.r#type.unwrap_or_default();
        let is_document = resource_type == "Document";
        if is_document && let Some(frame_id) = &event.frame_id {
            self.stop_expecting(frame_id, Trigger::Requested);
            self.stop_expecting(frame_id, Trigger::Refresh);
            self.navigated_frames.insert(frame_id.clone());
        }
        let mut request = OpenRequest {
            tab_id: tab_id.to_owned(),
            is_navigation: is_document && event.frame_id.as_deref() == Some(tab_id),
            frame_id: event.frame_id,
            loader_id: event.loader_id,
            signature: RequestSignature::new(&event.request.url, &event.initiator["stack"]["callFrames"]),
            url: event.request.url,
            is_document,
            is_taken: false,
            refresh_delay: None,
            reader: match resource_type.as_str() {
                "Fetch" => BodyReader::Fetch,
                "XHR" => BodyReader::XmlHttpRequest,
                "EventSource" => BodyReader::EventSource,
                _ => BodyReader::Browser,
            },
            may_block_rendering: matches!(resource_type.as_str(), "Script" | "Stylesheet"),
            deadline: None,
            idle_at: None,
            bytes_left: None,
        };
        if let Some(timeout) = self.timeout_for(&request, &resource_type, now) {
            request.deadline = Some(now + timeout);
            self.epoch += 1;
            if request.reader != BodyReader::Browser && self.causes.follows_input(now) {
                self.streams.on_input_sent_request(request.signature, now);
            }
        }
        let is_early_event_source = request.reader == BodyReader::EventSource && self.causes.is_page_loading;
        self.requests.insert(event.request_id.clone(), request);
        if is_early_event_source {
            self.follow_as_stream(&event.request_id);
        }
    }

    /// Returns how long to wait for a new request, or `None` if the action did not cause it or it shows nothing.
    fn timeout_for(&mut self, request: &OpenRequest, resource_type: &str, now: Instant) -> Option<Duration> {
        let is_svg = || request.url.split(['?', '#']).next().is_some_and(|path| path.ends_with(".svg"));
        match resource_type {
            _ if request.is_navigation => Some(self.timeouts.navigation),
            // A frame's address says little about why it is loaded, so only its timing counts.
            "Document" => self.causes.in_action.then_some(self.timeouts.request),
            // A server may send the headers of its events only with the first of them. A new page does not wait for that.
            "EventSource" if self.causes.is_page_loading => None,
            "XHR" | "Fetch" | "EventSource" | "Script" | "Stylesheet" => {
                self.causes.should_await_request(request.signature, now).then_some(self.timeouts.request)
            }
            "Image" | "Font" => self.causes.in_action.then_some(self.timeouts.image),
            // The sheet of icons that an SVG `use` element names has no type of its own.
            "Other" if is_svg() => self.causes.in_action.then_some(self.timeouts.image),
            _ => None,
        }
    }

    pub fn on_response(&mut self, request_id: &str, response: ResponseInfo) {
        let Some(request) = self.requests.get_mut(request_id) else { return };
        request.bytes_left = body_length(&response);
        if request.is_document {
            request.refresh_delay = refresh_delay(&response);
            let result = DocumentResult { status: Some(response.status), error: None };
            self.document_results.insert(request.loader_id.clone(), result);
        }
        match request.reader {
            BodyReader::Fetch => request.restart_idle_timer(),
            BodyReader::EventSource => self.follow_as_stream(request_id),
            BodyReader::Browser | BodyReader::XmlHttpRequest => {}
        }
    }

    pub fn on_data(&mut self, request_id: &str, bytes: u64) {
        let Some(request) = self.requests.get_mut(request_id) else { return };
        match (request.reader, request.bytes_left) {
            // A script seldom uses such a body before its end, so it gets its whole time first.
            (BodyReader::XmlHttpRequest, None) if request.deadline.is_some() => {}
            (BodyReader::Fetch | BodyReader::XmlHttpRequest, None) => {
                self.follow_as_stream(request_id);
                self.on_message(request_id);
            }
            (BodyReader::Fetch, Some(left)) => {
                request.bytes_left = Some(left.saturating_sub(bytes));
                request.restart_idle_timer();
            }
            _ => {}
        }
    }

    /// A body whose length is not known may never end. From now on it is waited for only while parts of it keep coming.
    fn follow_as_stream(&mut self, request_id: &str) {
        let Some(request) = self.requests.get_mut(request_id).filter(|_| !self.streams.contains(request_id)) else {
            return;
        };
        let is_awaited = request.deadline.take().is_some();
        let stays_open = request.reader == BodyReader::EventSource || self.streams.has_stayed_open(request.signature);
        let opener = match (self.causes.in_action, self.causes.is_page_loading) {
            (true, true) if stays_open => Opener::PageLoad,
            _ if is_awaited => Opener::Action,
            _ => Opener::Background,
        };
        self.streams.open_response(request_id.to_owned(), &request.tab_id, request.signature, opener, Instant::now());
        self.epoch += u64::from(opener != Opener::Background);
    }

    pub fn on_ended(&mut self, request_id: &str, error: Option<String>) {
        self.epoch += u64::from(self.streams.close(request_id, error.is_none()));
        let Some(request) = self.requests.remove(request_id) else { return };
        if request.deadline.is_some() {
            self.epoch += 1;
        }
        if error.is_none() {
            self.causes.never_ending.remove(&request.signature);
            if let Some((frame_id, delay)) = request.frame_id.as_ref().zip(request.refresh_delay) {
                self.expect(&request.tab_id, frame_id, Trigger::Refresh, delay);
            }
        } else if request.is_document {
            let result = self.document_results.entry(request.loader_id).or_default();
            let has_content = result.status.is_some_and(|status| (200..204).contains(&status));
            let is_download = has_content && !request.is_taken && error.as_deref() == Some("net::ERR_ABORTED");
            result.error = error;
            if is_download && let Some(frame_id) = &request.frame_id {
                self.expect(&request.tab_id, frame_id, Trigger::Download, Duration::ZERO);
            }
        }
    }

    /// The browser reports a download a little before or after the end of its document's request.
    pub fn on_download_began(&mut self, frame_id: &str) {
        self.stop_expecting(frame_id, Trigger::Download);
        self.mark_taken(|request| request.frame_id.as_deref() == Some(frame_id));
    }

    fn mark_taken(&mut self, is_it: impl Fn(&OpenRequest) -> bool) {
        for request in self.requests.values_mut().filter(|request| is_it(request)) {
            request.is_taken = true;
        }
    }

    pub fn on_socket_opened(&mut self, tab_id: &str, request_id: String, url: &str) {
        let signature = RequestSignature::new(url, &serde_json::Value::Null);
        let opener = self.opener_of_socket();
        self.streams.open_socket(request_id, tab_id, signature, opener, Instant::now());
        self.epoch += u64::from(opener != Opener::Background);
    }

    pub fn on_socket_connected(&mut self, request_id: &str) {
        self.streams.on_connected(request_id, Instant::now());
    }

    /// A WebSocket never ends by itself in the way that a response does.
    pub fn on_socket_closed(&mut self, request_id: &str) {
        self.epoch += u64::from(self.streams.close(request_id, false));
    }

    pub fn on_socket_sent(&mut self, request_id: &str) {
        self.epoch += u64::from(self.streams.on_sent(request_id, self.opener_of_socket(), Instant::now()));
    }

    fn opener_of_socket(&self) -> Opener {
        match (self.causes.in_action, self.causes.is_page_loading) {
            (false, _) => Opener::Background,
            (true, true) => Opener::PageLoad,
            (true, false) => Opener::Action,
        }
    }

    /// Notes a WebSocket's message, a server-sent event, or a part of a body.
    pub fn on_message(&mut self, request_id: &str) {
        self.epoch += u64::from(self.streams.on_message(request_id, Instant::now()));
    }

    /// Returns whether the action's result may still come on one of the tab's streams.
    pub fn stream_wait(&self, tab_id: &str) -> StreamWait {
        self.streams.wait_of(tab_id, Instant::now())
    }

    /// Notes that a frame has a new document, so what the old document asked for no longer matters.
    pub fn on_frame_navigated(&mut self, frame_id: &str, loader_id: &str) {
        self.requests.retain(|_, request| {
            let is_from_old_document = request.loader_id != loader_id && request.belongs_to(frame_id);
            !is_from_old_document || request.is_navigation
        });
        for request in self.requests.values_mut() {
            if request.is_navigation && request.loader_id == loader_id {
                request.is_navigation = false;
                request.deadline = Some(Instant::now() + self.timeouts.request);
            }
        }
        self.mark_taken(|request| request.loader_id == loader_id);
        self.streams.forget_tab(frame_id);
        self.navigated_frames.insert(frame_id.to_owned());
        self.expected_navigations.retain(|(id, _), expected| id != frame_id && expected.tab_id != frame_id);
        self.epoch += 1;
    }

    pub fn on_frame_stopped(&mut self, frame_id: &str) {
        self.stop_expecting(frame_id, Trigger::Requested);
    }

    pub fn on_frame_removed(&mut self, frame_id: &str) {
        self.expected_navigations.retain(|(id, _), _| id != frame_id);
        self.requests.retain(|_, request| !request.belongs_to(frame_id));
        self.streams.forget_tab(frame_id);
    }

    pub fn is_document(&self, request_id: &str) -> bool {
        self.requests.get(request_id).is_some_and(|request| request.is_document)
    }

    pub fn has_navigated(&self, frame_id: &str) -> bool {
        self.navigated_frames.contains(frame_id)
    }

    pub fn document_result(&self, loader_id: &str) -> DocumentResult {
        self.document_results.get(loader_id).cloned().unwrap_or_default()
    }

    /// Returns the page that the tab is waiting for. Meanwhile, its old page answers no calls.
    pub fn pending_navigation(&self, tab_id: &str) -> Option<PendingNavigation> {
        let request = self.requests_of(tab_id).find(|request| request.is_navigation)?;
        Some(PendingNavigation { url: request.url.clone(), deadline: request.deadline? })
    }

    pub fn is_navigating(&self, tab_id: &str) -> bool {
        self.pending_navigation(tab_id).is_some()
    }

    pub fn give_up_navigation(&mut self, tab_id: &str) {
        self.requests.retain(|_, request| !(request.is_navigation && request.tab_id == tab_id));
    }

    /// Returns all the traffic that the tab has been waiting for, including any whose deadline has passed.
    pub(super) fn pending_work(&self, tab_id: &str) -> Vec<PendingWork> {
        let mut pending = Vec::new();
        for expected in self.expected_navigations.values().filter(|expected| expected.tab_id == tab_id) {
            pending.push(PendingWork { activity: PageActivity::Navigation, until: expected.deadline });
        }
        for request in self.requests_of(tab_id) {
            let Some(deadline) = request.deadline else { continue };
            let activity = if request.is_document { PageActivity::Navigation } else { PageActivity::Request };
            let until = request.idle_at.map_or(deadline, |idle_at| idle_at.min(deadline));
            pending.push(PendingWork { activity, until });
        }
        let on_streams = self.streams.deadlines_of(tab_id);
        pending.extend(on_streams.map(|until| PendingWork { activity: PageActivity::Request, until }));
        pending
    }

    /// Returns the address of a style or script that the tab is still waiting for. The tab may draw nothing without it.
    pub fn render_blocking_url(&self, tab_id: &str) -> Option<String> {
        let request = self.requests_of(tab_id).find(|request| request.may_block_rendering)?;
        Some(request.url.clone())
    }

    /// Returns whether the wait gave up on a request that the action caused.
    pub fn has_overdue_request(&self, tab_id: &str) -> bool {
        let now = Instant::now();
        self.requests_of(tab_id).any(|request| request.is_overdue(now)) || self.streams.is_cut_short(tab_id)
    }

    fn requests_of(&self, tab_id: &str) -> impl Iterator<Item = &OpenRequest> {
        self.requests.values().filter(move |request| request.tab_id == tab_id)
    }
}
