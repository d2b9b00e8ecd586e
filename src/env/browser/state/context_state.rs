//! Holds what is known of one context, and says how each event changes it.

use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::target::CloseTargetParams;

use super::download_names::DownloadNames;
use super::file_chooser::FileChooser;
use super::tabs::{Tab, Tabs};
use super::traffic::{PendingWork, Traffic};
use crate::domain::observation::{Notice, PageActivity};
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::{Event, FrameInfo, RequestSent, TargetInfo};
use crate::env::browser::timeouts::Timeouts;
use crate::text;

/// A page that raises dialogs in a loop must not fill the trace.
const MAX_NOTICES: usize = 30;
/// How long to wait for a window after a page has asked for it.
const POPUP_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a step waits for a download to end.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(5);
/// Each tab takes 10 MB or more. Pages may open fewer by themselves, so that they cannot use up the agent's tabs.
const MAX_TABS: usize = 100;
const MAX_TABS_FOR_PAGES: usize = 30;
/// With these errors, Chromium says that a request failed on this machine. `ERR_INTERNET_DISCONNECTED` is not among
/// them, because a replay gives it for a request that its archive lacks.
const MACHINE_ERRORS: [&str; 5] = [
    "net::ERR_NETWORK_CHANGED",
    "net::ERR_NETWORK_IO_SUSPENDED",
    "net::ERR_PROXY_CONNECTION_FAILED",
    "net::ERR_NO_BUFFER_SPACE",
    "net::ERR_OUT_OF_MEMORY",
];
/// A page that makes thousands of requests gets this error too, so it is the machine's only for a document.
const NO_RESOURCES: &str = "net::ERR_INSUFFICIENT_RESOURCES";

#[derive(Default)]
pub struct ContextState {
    pub tabs: Tabs,
    pub traffic: Traffic,
    pub downloads: Vec<Download>,
    pub download_names: DownloadNames,
    pub file_chooser: FileChooser,
    /// Whether the agent's input is at work on the page that it saw. A window that opens now is then the agent's doing.
    pub input_in_progress: bool,
    /// Whether a `type` action has not entered all its text yet.
    pub is_typing: bool,
    /// Whether the navigation under way is to an address that the agent typed.
    pub typing_address: bool,
    /// Why a request failed on this machine, if any has.
    pub machine_fault: Option<String>,
    /// A `prompt()` that is waiting for the agent's answer. Its page answers no calls meanwhile.
    pub prompt: Option<OpenPrompt>,
    /// Whether the agent has left a prompt unanswered, by finishing or by leaving the page. Further ones are cancelled.
    pub cancels_prompts: bool,
    expected_popups: Vec<ExpectedPopup>,
    notices: Vec<Notice>,
}

#[derive(Clone)]
pub struct OpenPrompt {
    pub session: CdpSession,
    pub message: String,
    pub default_text: String,
    /// Whether an observation has told the agent of it.
    pub is_seen: bool,
}

impl OpenPrompt {
    pub fn notice(&self) -> Notice {
        Notice::Prompt { message: self.message.clone(), default_text: self.default_text.clone() }
    }
}

/// A window that a page has asked for, and that has not arrived.
struct ExpectedPopup {
    since: Instant,
    by_agent: bool,
    url: String,
}

pub struct Download {
    /// The browser's id for the download, which is also the name of its file.
    pub guid: String,
    url: String,
    /// The name that the site gave the file.
    pub name: String,
    /// The id of the document that the agent was on.
    pub loader_id: Option<String>,
    pub status: DownloadStatus,
    since: Instant,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DownloadStatus {
    InProgress,
    Completed,
    Failed,
}

impl ContextState {
    pub fn new(timeouts: Timeouts) -> Self {
        Self { traffic: Traffic::new(timeouts), ..Self::default() }
    }

    /// Applies an event that needs no answer. Other events are ignored.
    pub fn apply(&mut self, session: &CdpSession, event: Event) {
        let tab_id = self.tabs.owner(session.id()).map(|tab| tab.id.clone()).unwrap_or_default();
        match event {
            Event::Crashed {} => self.on_crashed(session),
            Event::NavigationRequested { frame_id, url, disposition } => match disposition.as_str() {
                "currentTab" if url.starts_with("http") => self.traffic.expect_navigation(&tab_id, &frame_id),
                "newTab" | "newWindow" if self.expected_popups.is_empty() => self.expect_popup(&url, true),
                _ => {}
            },
            Event::WindowOpen { url, user_gesture } => self.expect_popup(&url, user_gesture),
            Event::StoppedLoading { frame_id } => {
                self.traffic.on_frame_stopped(&frame_id);
                if let Some(tab) = self.tabs.get_mut(&frame_id) {
                    tab.opening_since = None;
                }
            }
            // A frame that is swapped has only moved to another process.
            Event::FrameDetached { frame_id, reason } => match reason.as_deref() {
                Some("swap") => self.traffic.on_frame_stopped(&frame_id),
                _ => self.traffic.on_frame_removed(&frame_id),
            },
            Event::FileChooserOpened { backend_node_id, mode } => {
                if let Some(notice) = self.file_chooser.on_opened(session, backend_node_id, mode == "selectMultiple") {
                    self.add_notice(notice);
                }
            }
            Event::RequestSent(request) => self.on_request(&tab_id, request),
            Event::ResponseReceived(received) => self.traffic.on_response(&received.request_id, received.response),
            Event::DataReceived { request_id, data_length, .. } => self.traffic.on_data(&request_id, data_length),
            Event::ServerEventReceived { request_id } | Event::SocketReceived { request_id, .. } => {
                self.traffic.on_message(&request_id);
            }
            Event::SocketOpened { request_id, url } => self.traffic.on_socket_opened(&tab_id, request_id, &url),
            Event::SocketConnected { request_id, .. } => self.traffic.on_socket_connected(&request_id),
            Event::SocketSent { request_id, .. } => self.traffic.on_socket_sent(&request_id),
            Event::SocketClosed { request_id } => self.traffic.on_socket_closed(&request_id),
            Event::DialogClosed {} => _ = self.prompt.take_if(|prompt| prompt.session.id() == session.id()),
            Event::LoadingFinished { request_id } => self.traffic.on_ended(&request_id, None),
            Event::LoadingFailed { request_id, error_text } => self.on_request_failed(&request_id, error_text),
            _ => {}
        }
    }

    /// Adds a notice for the agent, unless it repeats the last one or there are too many.
    pub fn add_notice(&mut self, notice: Notice) {
        let is_navigation = |notice: &Notice| matches!(notice, Notice::Navigated { .. });
        // Of a chain of redirects, the agent is told only the end.
        if is_navigation(&notice) && self.notices.last().is_some_and(is_navigation) {
            self.notices.pop();
        }
        // A payment that was held back counts for the agent, and a refusal explains why nothing happened. So they are
        // noted even over the limit.
        let is_refusal = |notice: &Notice| matches!(notice, Notice::Refused { .. });
        let is_required = match notice {
            Notice::HeldBack { .. } => !self.notices.contains(&notice),
            _ => is_refusal(&notice) && !self.notices.iter().any(is_refusal),
        };
        if (is_required || self.notices.len() < MAX_NOTICES) && self.notices.last() != Some(&notice) {
            self.notices.push(notice);
        }
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// Returns the window, download or request that the tab is still waiting for and that will be given up soonest.
    pub fn pending_work(&self, tab_id: &str) -> Option<PendingWork> {
        let now = Instant::now();
        let mut pending = Vec::new();
        for popup in &self.expected_popups {
            pending.push(PendingWork { activity: PageActivity::Navigation, until: popup.since + POPUP_TIMEOUT });
        }
        if let Some(since) = self.tabs.get(tab_id).and_then(|tab| tab.opening_since) {
            let until = since + self.traffic.timeouts.navigation;
            pending.push(PendingWork { activity: PageActivity::Navigation, until });
        }
        for download in self.downloads.iter().filter(|download| download.status == DownloadStatus::InProgress) {
            pending.push(PendingWork { activity: PageActivity::Request, until: download.since + DOWNLOAD_TIMEOUT });
        }
        pending.extend(self.traffic.pending_work(tab_id));
        pending.into_iter().filter(|work| work.until > now).min_by_key(|work| work.until)
    }

    /// Returns false if too many tabs are open. The caller must then close the new one.
    pub fn add_tab(&mut self, session: CdpSession, info: &TargetInfo) -> bool {
        self.expected_popups.retain(|popup| popup.since.elapsed() < POPUP_TIMEOUT);
        let popup = (!self.expected_popups.is_empty()).then(|| self.expected_popups.remove(0));
        let focused = popup.as_ref().map_or(self.input_in_progress, |popup| popup.by_agent);
        let url = popup.map_or("about:blank".to_owned(), |popup| popup.url);
        self.traffic.epoch += 1;
        if self.tabs.open.len() >= if focused { MAX_TABS } else { MAX_TABS_FOR_PAGES } {
            self.add_notice(Notice::Refused { url, reason: "too many tabs are open".to_owned() });
            return false;
        }
        let will_load = url.starts_with("http");
        if !self.tabs.open.is_empty() {
            self.add_notice(Notice::TabOpened { tab: self.tabs.open.len(), focused });
        }
        if focused || self.tabs.open.is_empty() {
            self.tabs.focus(&info.target_id);
        }
        self.tabs.open.push(Tab {
            id: info.target_id.clone(),
            session,
            opener_id: info.opener_id.clone(),
            url: "about:blank".to_owned(),
            loader_id: None,
            is_typed_address: false,
            opening_since: will_load.then(Instant::now),
            crashed: false,
        });
        true
    }

    /// Notes that a frame has a new document. Returns whether that is a new page in the active tab.
    pub fn on_frame_navigated(&mut self, frame: FrameInfo) -> bool {
        self.traffic.on_frame_navigated(&frame.id, &frame.loader_id);
        let url = frame.unreachable_url.unwrap_or(frame.url + frame.url_fragment.as_deref().unwrap_or_default());
        if url == "about:blank" {
            return false;
        }
        let is_active = self.tabs.is_active(&frame.id);
        let Some(tab) = self.tabs.get_mut(&frame.id) else {
            self.on_subframe_navigated();
            return false;
        };
        tab.loader_id = Some(frame.loader_id);
        tab.is_typed_address = self.typing_address || (tab.is_typed_address && !self.traffic.causes.in_action);
        tab.opening_since = None;
        if is_active {
            // If the new page opens a window, that is not the agent's doing.
            self.input_in_progress = false;
            self.traffic.causes.new_page();
        }
        self.set_url(&frame.id, url);
        is_active
    }

    pub fn on_navigated_within_document(&mut self, frame_id: &str, url: &str) {
        self.traffic.on_frame_stopped(frame_id);
        if self.tabs.get(frame_id).is_some_and(|tab| tab.url != url) {
            self.set_url(frame_id, url.to_owned());
        }
    }

    pub fn on_download_began(&mut self, frame_id: &str, guid: String, url: String, suggested_name: &str) {
        self.traffic.on_download_began(frame_id);
        self.close_if_blank(frame_id);
        self.downloads.push(Download {
            guid,
            url,
            name: text::nfc(suggested_name),
            loader_id: self.tabs.active().and_then(|tab| tab.loader_id.clone()),
            status: DownloadStatus::InProgress,
            since: Instant::now(),
        });
    }

    /// Returns whether the latest download from this address has failed.
    pub fn has_failed_download(&self, url: &str) -> bool {
        let latest = self.downloads.iter().rfind(|download| download.url == url);
        latest.is_some_and(|download| download.status == DownloadStatus::Failed)
    }

    /// Lets `read` find the downloads from this index on, although the window that began them has closed or moved on.
    pub fn give_downloads_to_current_page(&mut self, first: usize) {
        for download in &mut self.downloads[first..] {
            download.loader_id = self.tabs.active().and_then(|tab| tab.loader_id.clone());
        }
    }

    /// Forgets a session that has ended. If it was a tab's, the agent is told.
    pub fn on_closed(&mut self, session: &CdpSession) {
        self.prompt.take_if(|prompt| prompt.session.id() == session.id());
        if let Some(tab) = self.remove(session) {
            self.add_notice(Notice::TabClosed { url: tab.url });
        }
    }

    /// Tells the agent that a tab's navigation was refused.
    ///
    /// A frame's is not reported, since security plug-ins probe loopback ports from hidden frames all the time.
    pub fn on_navigation_refused(&mut self, frame_id: &str, notice: Notice) {
        if self.tabs.contains(frame_id) {
            self.add_notice(notice);
            self.close_if_blank(frame_id);
        }
    }

    /// Closes a tab that would be left blank, because its first navigation was refused or was a download.
    pub fn close_if_blank(&mut self, frame_id: &str) {
        let Some(index) = self.tabs.open.iter().position(|tab| tab.id == frame_id) else { return };
        let tab = &self.tabs.open[index];
        if tab.loader_id.is_some() || self.tabs.open.len() == 1 {
            return;
        }
        let session = tab.session.clone();
        session.browser().send(CloseTargetParams::new(tab.id.clone()));
        self.notices.retain(|notice| !matches!(notice, Notice::TabOpened { tab, .. } if *tab == index));
        self.remove(&session);
    }

    fn on_crashed(&mut self, session: &CdpSession) {
        session.abandon();
        self.prompt.take_if(|prompt| prompt.session.id() == session.id());
        // The task's content may be in a cross-site frame, so a frame's crash counts as its tab's.
        let Some(tab) = self.tabs.owner(session.id()) else { return };
        let mut sessions = self.tabs.cross_site_frames(tab);
        sessions.push(tab.session.clone());
        if sessions.iter().any(|own| own.id() == session.id())
            && let Some(tab) = self.tabs.get_mut(&tab.id.clone())
        {
            tab.crashed = true;
        }
    }

    /// In a frameset, a followed link changes only a frame. The site has then chosen what is shown.
    fn on_subframe_navigated(&mut self) {
        if self.input_in_progress
            && !self.typing_address
            && let Some(index) = self.tabs.active_index()
        {
            self.tabs.open[index].is_typed_address = false;
        }
    }

    fn on_request_failed(&mut self, request_id: &str, error: String) {
        if MACHINE_ERRORS.contains(&error.as_str()) || (error == NO_RESOURCES && self.traffic.is_document(request_id)) {
            self.machine_fault = Some(format!("a request failed on this machine, with {error}"));
        }
        self.traffic.on_ended(request_id, Some(error));
    }

    fn on_request(&mut self, tab_id: &str, request: RequestSent) {
        let is_document = request.r#type.as_deref() == Some("Document");
        let is_navigation = is_document && request.frame_id.as_deref() == Some(tab_id);
        if is_navigation && request.has_user_gesture == Some(true) {
            self.focus_link_target(tab_id);
        }
        self.traffic.on_request(tab_id, request);
    }

    fn expect_popup(&mut self, url: &str, has_user_gesture: bool) {
        self.expected_popups.push(ExpectedPopup {
            since: Instant::now(),
            by_agent: self.input_in_progress && has_user_gesture,
            url: url.to_owned(),
        });
        self.traffic.epoch += 1;
    }

    /// A link to a named window that is already open brings that window forward. A popup that sends its opener to
    /// another page keeps the focus.
    fn focus_link_target(&mut self, tab_id: &str) {
        let Some(active) = self.tabs.active() else { return };
        if !self.input_in_progress || active.id == tab_id || active.opener_id.as_deref() == Some(tab_id) {
            return;
        }
        if let Some(index) = self.tabs.open.iter().position(|tab| tab.id == tab_id && tab.loader_id.is_some()) {
            self.tabs.focus(tab_id);
            self.add_notice(Notice::TabOpened { tab: index, focused: true });
        }
    }

    fn set_url(&mut self, tab_id: &str, url: String) {
        let Some(tab) = self.tabs.get_mut(tab_id) else { return };
        let is_reload = tab.url == url;
        tab.url = url.clone();
        if self.tabs.is_active(tab_id) {
            self.add_notice(if is_reload { Notice::Reloaded } else { Notice::Navigated { url } });
        }
    }

    fn remove(&mut self, session: &CdpSession) -> Option<Tab> {
        let tab = self.tabs.remove(session)?;
        self.traffic.on_frame_removed(&tab.id);
        self.traffic.epoch += 1;
        Some(tab)
    }
}
