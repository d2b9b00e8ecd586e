//! Which requests and navigations are under way, and how long each is worth waiting for. Bookkeeping only.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::Timeouts;
use super::causes::{Causes, Kind};
use super::event::{Requested, Response};
use crate::domain::observation::Activity;

/// Between a page's saying that it will navigate and the request.
const ANNOUNCED_WITHIN: Duration = Duration::from_secs(2);
/// A script that never reads a response's body leaves its request open for good, so silence has to end the wait too.
const BODY_WITHIN: Duration = Duration::from_millis(1500);
const NEXT_CHUNK_WITHIN: Duration = Duration::from_millis(500);
/// For the reply to a message on a WebSocket, which may never have one.
const REPLY_WITHIN: Duration = Duration::from_millis(1500);

struct Request {
    tab: String,
    frame: Option<String>,
    loader: String,
    url: String,
    kind: Kind,
    /// It is for a tab's own page, and that has not begun to arrive.
    navigates: bool,
    is_document: bool,
    is_fetch: bool,
    may_block: bool,
    /// When to stop waiting for it. Absent if it is not waited for at all.
    due: Option<Instant>,
    /// For a fetch whose headers are in: when it counts as done, unless more of it comes.
    silent_at: Option<Instant>,
    bytes_left: Option<u64>,
}

/// How a document's request ended.
#[derive(Debug, Clone, Default)]
pub struct Arrival {
    pub status: Option<u16>,
    pub error: Option<String>,
}

/// Something to wait for.
pub struct Pending {
    pub activity: Activity,
    pub until: Instant,
}

#[derive(Default)]
pub struct Traffic {
    pub timeouts: Timeouts,
    requests: HashMap<String, Request>,
    /// By frame and whether it is only scheduled: its tab, and when to stop expecting the request.
    announced: HashMap<(String, bool), (String, Instant)>,
    /// By loader.
    arrivals: HashMap<String, Arrival>,
    /// Every frame that has asked for a document.
    frames: HashSet<String>,
    /// By tab: when to stop expecting the reply to a message on a WebSocket.
    replies: HashMap<String, Instant>,
    pub causes: Causes,
    /// Grows whenever something that was waited for begins or ends.
    pub epoch: u64,
}

impl Traffic {
    pub fn new(timeouts: Timeouts) -> Self {
        Self { timeouts, ..Self::default() }
    }

    /// An action is about to happen.
    pub fn watch(&mut self) {
        self.causes.watch();
        for request in self.requests.values_mut().filter(|request| !request.navigates) {
            request.due = None;
        }
    }

    /// The action is over.
    pub fn rest(&mut self) {
        let now = Instant::now();
        self.causes.rest();
        self.causes
            .endless
            .extend(self.requests.values().filter(|request| request.is_overdue(now)).map(|request| request.kind));
    }

    pub fn announce(&mut self, tab: &str, frame: String, delay: Option<Duration>) {
        self.epoch += 1;
        let until = Instant::now() + delay.unwrap_or_default() + ANNOUNCED_WITHIN;
        self.announced.insert((frame, delay.is_some()), (tab.to_owned(), until));
    }

    pub fn withdraw(&mut self, frame: &str, scheduled: bool) {
        self.announced.remove(&(frame.to_owned(), scheduled));
    }

    pub fn requested(&mut self, tab: &str, event: Requested) {
        let Requested { request_id, loader_id, frame_id, request, r#type, initiator, .. } = event;
        let (now, resource) = (Instant::now(), r#type.unwrap_or_default());
        let is_document = resource == "Document";
        let navigates = is_document && frame_id.as_deref() == Some(tab);
        let kind = Kind::of(&request.url, &initiator["stack"]["callFrames"]);
        if let Some(frame) = frame_id.as_deref().filter(|_| is_document) {
            self.withdraw(frame, false);
            self.frames.insert(frame.to_owned());
        }
        let patience = match resource.as_str() {
            _ if navigates => Some(self.timeouts.navigation),
            // A frame's address says little about why it is loaded, so only its timing counts.
            "Document" => self.causes.watching.then_some(self.timeouts.request),
            "XHR" | "Fetch" | "Script" | "Stylesheet" => {
                self.causes.request(kind, now).then_some(self.timeouts.request)
            }
            "Image" | "Font" => self.causes.watching.then_some(self.timeouts.image),
            // The sheet of icons that an SVG `use` names has no type of its own.
            "Other" if request.url.split(['?', '#']).next().is_some_and(|path| path.ends_with(".svg")) => {
                self.causes.watching.then_some(self.timeouts.image)
            }
            _ => None,
        };
        self.epoch += u64::from(patience.is_some());
        let (tab, due) = (tab.to_owned(), patience.map(|patience| now + patience));
        let is_fetch = resource == "Fetch";
        let request = Request {
            tab,
            frame: frame_id,
            loader: loader_id,
            url: request.url,
            kind,
            navigates,
            is_document,
            is_fetch,
            may_block: matches!(resource.as_str(), "Script" | "Stylesheet"),
            due,
            silent_at: None,
            bytes_left: None,
        };
        self.requests.insert(request_id, request);
    }

    pub fn responded(&mut self, id: &str, response: Response) {
        let Some(request) = self.requests.get_mut(id) else { return };
        if request.is_fetch {
            let header =
                |name: &str| response.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))?.1.as_str();
            let length = header("content-length")
                .filter(|_| header("content-encoding").is_none())
                .and_then(|length| length.parse().ok());
            request.bytes_left = if response.status == 204 { Some(0) } else { length };
            request.heard(BODY_WITHIN);
        }
        if request.is_document {
            let arrival = Arrival { status: Some(response.status), error: None };
            self.arrivals.insert(request.loader.clone(), arrival);
        }
    }

    pub fn received(&mut self, id: &str, bytes: u64) {
        if let Some(request) = self.requests.get_mut(id).filter(|request| request.silent_at.is_some()) {
            request.bytes_left = request.bytes_left.map(|left| left.saturating_sub(bytes));
            request.heard(if request.bytes_left.is_some() { BODY_WITHIN } else { NEXT_CHUNK_WITHIN });
        }
    }

    pub fn socket_sent(&mut self, tab: &str) {
        if self.causes.socket_message() {
            self.replies.insert(tab.to_owned(), Instant::now() + REPLY_WITHIN);
            self.epoch += 1;
        }
    }

    pub fn socket_received(&mut self, tab: &str) {
        self.epoch += u64::from(self.replies.remove(tab).is_some());
    }

    pub fn ended(&mut self, id: &str, error: Option<String>) {
        let Some(request) = self.requests.remove(id) else { return };
        self.epoch += u64::from(request.due.is_some());
        match error {
            Some(error) if request.is_document => self.arrivals.entry(request.loader).or_default().error = Some(error),
            Some(_) => {}
            None => _ = self.causes.endless.remove(&request.kind),
        }
    }

    /// A frame has a new document, so what the old one asked for no longer matters.
    pub fn committed(&mut self, frame: &str, loader: &str) {
        let is_old = |request: &Request| {
            request.loader != loader && (request.tab == frame || request.frame.as_deref() == Some(frame))
        };
        self.requests.retain(|_, request| !is_old(request) || request.navigates);
        for request in self.requests.values_mut().filter(|request| request.navigates && request.loader == loader) {
            request.navigates = false;
            request.due = Some(Instant::now() + self.timeouts.request);
        }
        self.frames.insert(frame.to_owned());
        self.announced.retain(|(announcer, _), (tab, _)| announcer != frame && tab != frame);
        self.epoch += 1;
    }

    /// A frame has stopped loading, or is gone.
    pub fn stopped(&mut self, frame: &str, gone: bool) {
        self.withdraw(frame, false);
        if gone {
            self.withdraw(frame, true);
            self.requests.retain(|_, request| request.tab != frame && request.frame.as_deref() != Some(frame));
        }
    }

    pub fn has_navigated(&self, frame: &str) -> bool {
        self.frames.contains(frame)
    }

    pub fn arrival(&self, loader: &str) -> Arrival {
        self.arrivals.get(loader).cloned().unwrap_or_default()
    }

    /// The page that the tab is waiting for, and when to give it up. Its old page takes no calls meanwhile.
    pub fn navigation(&self, tab: &str) -> Option<(String, Instant)> {
        let request = self.requests.values().find(|request| request.navigates && request.tab == tab)?;
        Some((request.url.clone(), request.due?))
    }

    pub fn give_up_navigation(&mut self, tab: &str) {
        self.requests.retain(|_, request| !(request.navigates && request.tab == tab));
    }

    pub fn pending(&self, tab: &str, now: Instant) -> Option<Pending> {
        let announced =
            self.announced.values().filter(|(own, _)| own == tab).map(|(_, until)| (Activity::Navigation, *until));
        let requests = self.requests.values().filter(|request| request.tab == tab).filter_map(|request| {
            let until = request.silent_at.unwrap_or(request.due?).min(request.due?);
            Some((if request.is_document { Activity::Navigation } else { Activity::Request }, until))
        });
        let reply = self.replies.get(tab).map(|until| (Activity::Request, *until));
        let pending =
            announced.chain(requests).chain(reply).filter(|(_, until)| *until > now).min_by_key(|(_, until)| *until);
        pending.map(|(activity, until)| Pending { activity, until })
    }

    /// A style or script that the tab is still waiting for, without which it may draw nothing.
    pub fn blocker(&self, tab: &str) -> Option<String> {
        self.requests
            .values()
            .find(|request| request.tab == tab && request.may_block)
            .map(|request| request.url.clone())
    }

    /// Whether the wait gave up on a request that the action caused.
    pub fn has_overdue(&self, tab: &str, now: Instant) -> bool {
        self.requests.values().any(|request| request.tab == tab && request.is_overdue(now))
    }
}

impl Request {
    fn heard(&mut self, next_within: Duration) {
        self.silent_at = Some(Instant::now() + if self.bytes_left == Some(0) { Duration::ZERO } else { next_within });
    }

    fn is_overdue(&self, now: Instant) -> bool {
        self.due.is_some_and(|due| due <= now && self.silent_at.is_none_or(|silent| silent >= due))
    }
}
