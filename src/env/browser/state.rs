//! What is known of one context, and how each event changes it.

use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::target::CloseTargetParams;

use super::Timeouts;
use super::cdp::Session;
use super::event::{Event, FrameInfo, TargetInfo};
use super::payment::PaymentWatch;
use super::tabs::{Tab, Tabs};
use super::traffic::Traffic;
use crate::domain::observation::Notice;
use crate::text;

/// A page that raises dialogs in a loop must not fill the trace.
const MOST_NOTICES: usize = 30;
/// A page that says "you will be redirected in 3 seconds" is waited for.
const LONGEST_REFRESH: Duration = Duration::from_secs(3);
/// Between a page's asking for a window and its arrival.
pub const WINDOW_WITHIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct State {
    pub tabs: Tabs,
    pub traffic: Traffic,
    pub downloads: Vec<Download>,
    /// Windows that pages have asked for, and that have not arrived.
    pub expected: Vec<Expected>,
    /// The agent's input is at work on the page that it saw, so a window that opens now is its doing.
    pub input_live: bool,
    /// The navigation under way is to an address that the agent typed.
    pub typing_address: bool,
    pub payment: PaymentWatch,
    notices: Vec<Notice>,
}

pub struct Expected {
    pub since: Instant,
    by_agent: bool,
    has_address: bool,
}

pub struct Download {
    pub guid: String,
    pub name: String,
    pub since: Instant,
    /// The document that the agent was on.
    pub page: Option<String>,
    /// Its size, once it has ended. A failed one has none.
    pub ended: Option<Option<u64>>,
}

impl State {
    pub fn new(timeouts: Timeouts) -> Self {
        Self { traffic: Traffic::new(timeouts), ..Self::default() }
    }

    /// `shared` says that other episodes may be using the same browser.
    pub fn book(&mut self, from: &Session, event: Event, shared: bool) {
        let tab = self.tabs.owner(from.id()).map(|tab| tab.id.clone()).unwrap_or_default();
        match event {
            Event::Detached { session_id } => {
                if let Some(tab) = self.remove(&from.other(&session_id)) {
                    self.note(Notice::TabClosed { url: tab.url });
                }
            }
            Event::Crashed {} => {
                from.abandon();
                self.tabs.open.iter_mut().for_each(|tab| tab.crashed |= tab.session.id() == from.id());
            }
            Event::NavigationScheduled { frame_id, delay } => {
                if let Some(delay) = Duration::try_from_secs_f64(delay).ok().filter(|delay| *delay <= LONGEST_REFRESH) {
                    self.traffic.announce(&tab, frame_id, Some(delay));
                }
            }
            Event::ScheduleCleared { frame_id } => self.traffic.withdraw(&frame_id, true),
            Event::NavigationRequested { frame_id, url, disposition } => match disposition.as_str() {
                "currentTab" if url.starts_with("http") => self.traffic.announce(&tab, frame_id, None),
                "newTab" | "newWindow" if self.expected.is_empty() => self.expect_window(&url, true),
                _ => {}
            },
            Event::WindowOpen { url, user_gesture } => self.expect_window(&url, user_gesture),
            Event::Committed { frame } => self.commit(frame),
            Event::MovedWithin { frame_id, url } => {
                self.traffic.stopped(&frame_id, false);
                if self.tabs.with_id(&frame_id).is_some_and(|tab| tab.url != url) {
                    self.moved(&frame_id, url);
                }
            }
            Event::StoppedLoading { frame_id } => {
                self.traffic.stopped(&frame_id, false);
                self.tabs.with_id(&frame_id).into_iter().for_each(|tab| tab.opening = None);
            }
            Event::FrameDetached { frame_id, reason } => {
                self.traffic.stopped(&frame_id, reason.as_deref() != Some("swap"))
            }
            Event::FilePicker {} => self.note(Notice::FilePicker),
            Event::Requested(request) => {
                let navigates =
                    request.r#type.as_deref() == Some("Document") && request.frame_id.as_ref() == Some(&tab);
                if navigates && request.has_user_gesture == Some(true) {
                    self.follow_into(&tab);
                }
                self.traffic.requested(&tab, request);
            }
            Event::Responded { request_id, response } => self.traffic.responded(&request_id, response),
            Event::Received { request_id, data_length } => self.traffic.received(&request_id, data_length),
            Event::SocketSent {} => self.traffic.socket_sent(&tab),
            Event::SocketReceived {} => self.traffic.socket_received(&tab),
            Event::Finished { request_id } => self.traffic.ended(&request_id, None),
            Event::Failed { request_id, error_text } => self.traffic.ended(&request_id, Some(error_text)),
            Event::DownloadBegan { frame_id, guid, suggested_filename }
                if !shared || self.traffic.has_navigated(&frame_id) =>
            {
                let name = text::nfc(&suggested_filename);
                self.close_if_blank(&frame_id);
                let page = self.tabs.active().and_then(|tab| tab.loader.clone());
                self.downloads.push(Download { guid, name, since: Instant::now(), page, ended: None });
            }
            _ => {}
        }
    }

    pub fn note(&mut self, notice: Notice) {
        let is_move = |notice: &Notice| matches!(notice, Notice::Navigated { .. });
        // Of a chain of redirects, only the end is news.
        if is_move(&notice) && self.notices.last().is_some_and(is_move) {
            self.notices.pop();
        }
        // A step that was held back counts for the agent, so it is always noted.
        let is_held = matches!(notice, Notice::HeldBack { .. }) && !self.notices.contains(&notice);
        if (is_held || self.notices.len() < MOST_NOTICES) && self.notices.last() != Some(&notice) {
            self.notices.push(notice);
        }
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    fn expect_window(&mut self, url: &str, gesture: bool) {
        let (by_agent, has_address) = (self.input_live && gesture, url.starts_with("http"));
        self.expected.push(Expected { since: Instant::now(), by_agent, has_address });
        self.traffic.epoch += 1;
    }

    pub fn add_tab(&mut self, session: Session, info: TargetInfo) {
        self.expected.retain(|expected| expected.since.elapsed() < WINDOW_WITHIN);
        let expected = (!self.expected.is_empty()).then(|| self.expected.remove(0));
        let focused = expected.as_ref().map_or(self.input_live, |expected| expected.by_agent);
        let opening = expected.filter(|expected| expected.has_address).map(|_| Instant::now());
        let (id, opener, url) = (info.target_id, info.opener_id, "about:blank".to_owned());
        if !self.tabs.open.is_empty() {
            self.note(Notice::TabOpened { tab: self.tabs.open.len(), focused });
        }
        if focused || self.tabs.open.is_empty() {
            self.tabs.focus(&id);
        }
        self.tabs.open.push(Tab { id, session, opener, url, loader: None, typed: false, opening, crashed: false });
        self.traffic.epoch += 1;
    }

    /// A link to a named window that is open already brings it forward. A popup's sending its opener somewhere does not.
    fn follow_into(&mut self, id: &str) {
        let is_other = self.tabs.active().is_some_and(|active| active.id != id && active.opener.as_deref() != Some(id));
        let loaded = self.tabs.open.iter().position(|tab| tab.id == id && tab.loader.is_some());
        if let Some(tab) = loaded.filter(|_| self.input_live && is_other) {
            self.tabs.focus(id);
            self.note(Notice::TabOpened { tab, focused: true });
        }
    }

    fn commit(&mut self, frame: FrameInfo) {
        self.traffic.committed(&frame.id, &frame.loader_id);
        let url = frame.unreachable_url.unwrap_or(frame.url + frame.url_fragment.as_deref().unwrap_or_default());
        let (typed, is_active) = (self.typing_address, self.tabs.is_active(&frame.id));
        let Some(tab) = self.tabs.with_id(&frame.id).filter(|_| url != "about:blank") else { return };
        (tab.loader, tab.typed, tab.opening) = (Some(frame.loader_id), typed, None);
        // A window that the new page opens is that page's own idea.
        self.input_live &= !is_active;
        if is_active {
            self.traffic.causes.new_page();
            self.payment.page_changed();
        }
        self.moved(&frame.id, url);
    }

    fn moved(&mut self, frame: &str, url: String) {
        let Some(tab) = self.tabs.with_id(frame) else { return };
        let is_same = std::mem::replace(&mut tab.url, url.clone()) == url;
        if self.tabs.is_active(frame) {
            self.note(if is_same { Notice::Reloaded } else { Notice::Navigated { url } });
        }
    }

    /// A window whose only purpose came to nothing, or was a download, would be left blank.
    pub fn close_if_blank(&mut self, frame: &str) {
        let is_only = self.tabs.open.len() == 1;
        let Some(tab) = self.tabs.with_id(frame).filter(|tab| tab.loader.is_none() && !is_only) else { return };
        let session = tab.session.clone();
        session.browser().tell(CloseTargetParams::new(tab.id.clone()));
        let number = self.tabs.open.iter().position(|tab| tab.id == frame);
        self.notices.retain(|notice| !matches!(notice, Notice::TabOpened { tab, .. } if Some(*tab) == number));
        self.remove(&session);
    }

    pub fn remove(&mut self, session: &Session) -> Option<Tab> {
        let tab = self.tabs.remove(session)?;
        self.traffic.stopped(&tab.id, true);
        self.traffic.epoch += 1;
        Some(tab)
    }
}
