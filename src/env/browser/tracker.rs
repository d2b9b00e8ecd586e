//! Answers one context's events: sets up each new tab and frame, and deals with dialogs and downloads.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::browser::CancelDownloadParams;
use chromiumoxide::cdp::browser_protocol::target::SetAutoAttachParams;
use chromiumoxide::cdp::browser_protocol::{emulation, fetch, network, page, security};
use chromiumoxide::cdp::js_protocol::runtime;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::cdp::{Listener, Session};
use super::event::{Event, TargetInfo};
use super::frame::WORLD;
use super::guard::AddressPolicy;
use super::record::Recording;
use super::secrets::{self, Login};
use super::shim::Shim;
use super::state::State;
use super::{NavigationPolicy, Timeouts, hook};
use crate::domain::observation::Notice;
use crate::domain::settings::{BrowserSettings, Dialogs};
use crate::store::archive::ArchiveSession;
use crate::text;

const LARGEST_DOWNLOAD: u64 = 100 << 20;

pub struct Tracker {
    pub context_id: String,
    pub settings: BrowserSettings,
    pub timeouts: Timeouts,
    pub guard: Arc<AddressPolicy>,
    pub login: Option<Login>,
    pub warden: Option<Arc<dyn NavigationPolicy>>,
    /// The HTML of the harness's own pages, by address. The hook serves them, so they need no server.
    pub own_pages: Mutex<HashMap<String, String>>,
    /// For a browser that others use too: the hook for each of our own targets, in place of one for the whole browser.
    pub own_hook: Option<fetch::EnableParams>,
    pub archive_session: Arc<ArchiveSession>,
    pub recording: Recording,
    pub shim: Shim,
    pub downloads_folder: PathBuf,
    pub state: Mutex<State>,
    /// Rings after every event.
    pub changed: Notify,
}

impl Listener for Tracker {
    fn hear(self: Arc<Self>, from: Session, event: Event) {
        secrets::note(&event, &self.archive_session.secrets);
        if self.archive_session.records_network() {
            self.recording.hear(&event, &self.archive_session);
        }
        match &event {
            Event::Committed { frame } if frame.parent_id.is_none() => {
                self.shim.visited(&frame.url, &self.archive_session)
            }
            Event::SocketOpened { url } => self.archive_session.note_socket(url),
            Event::Detached { session_id } => self.shim.forget(session_id),
            _ => {}
        }
        match event {
            Event::Attached { session_id, target_info } => self.attach(&from, from.other(&session_id), target_info),
            Event::Paused(paused) => _ = tokio::spawn(hook::rule_on(self.clone(), from, paused)),
            Event::AuthRequired { request_id, request } => {
                secrets::answer_challenge(&from, request_id, &request.url, self.login.as_ref())
            }
            Event::Dialog { r#type, message, default_prompt } => self.answer(&from, r#type, &message, default_prompt),
            Event::DownloadProgress { guid, received_bytes, state } => {
                self.progress(&from, guid, received_bytes as u64, &state)
            }
            Event::MovedWithin { frame_id, url } => {
                let moved = Event::MovedWithin { frame_id: frame_id.clone(), url: url.clone() };
                self.state.lock().book(&from, moved, self.own_hook.is_some());
                self.rule_on_move(&from, &frame_id, &url);
            }
            event => self.state.lock().book(&from, event, self.own_hook.is_some()),
        }
        self.changed.notify_waiters();
    }
}

impl Tracker {
    pub fn refused(&self, frame: &str, notice: Notice) {
        let mut state = self.state.lock();
        // Security plug-ins probe loopback ports from hidden frames all the time. Only a tab's own navigation is news.
        if state.tabs.with_id(frame).is_some() {
            state.note(notice);
            state.close_if_blank(frame);
        }
    }

    /// A new target waits until it is told to run, and some answer nothing before that. So nothing here is awaited.
    fn attach(&self, parent: &Session, session: Session, info: TargetInfo) {
        let is_ours = info.browser_context_id.as_ref() == Some(&self.context_id);
        let is_page = info.r#type == "page" && parent.id().is_empty();
        let has_document = is_page || info.r#type == "iframe";
        if let Some(hook) = self.own_hook.as_ref().filter(|_| is_ours && info.r#type != "worker") {
            session.tell(hook.clone());
        }
        let is_part = is_ours && (has_document || info.r#type == "worker");
        let is_recorded =
            self.archive_session.records_network() && (is_part || is_ours && info.r#type.ends_with("_worker"));
        if is_part || is_recorded {
            session.tell(network::EnableParams {
                max_total_buffer_size: Some(0),
                max_resource_buffer_size: Some(0),
                max_post_data_size: Some(0),
                ..Default::default()
            });
        }
        if is_recorded {
            self.recording.set_up(&session);
        }
        if is_part {
            session.tell(auto_attach());
            if has_document {
                self.set_up_document(&session, is_page);
            }
            let mut state = self.state.lock();
            match is_page {
                true => state.add_tab(session.clone(), info),
                false => state.tabs.add_part(parent, session.clone(), info.target_id, has_document),
            }
        }
        session.tell(runtime::RunIfWaitingForDebuggerParams {});
    }

    fn set_up_document(&self, session: &Session, is_page: bool) {
        session.tell(page::EnableParams::default());
        session.tell(page::SetInterceptFileChooserDialogParams::new(true));
        let region = &self.settings.region;
        session.tell(emulation::SetTimezoneOverrideParams::new(&region.timezone));
        session.tell(emulation::SetLocaleOverrideParams { locale: Some(region.locale.clone()) });
        // Without it, a tab in the background draws nothing and its timers crawl.
        session.tell(emulation::SetFocusEmulationEnabledParams::new(true));
        if self.own_hook.is_some() {
            // A browser that was started here has these from its flags. An empty name leaves the browser's own.
            let named =
                emulation::SetUserAgentOverrideParams::new(self.settings.user_agent.clone().unwrap_or_default());
            session.tell(emulation::SetUserAgentOverrideParams { accept_language: Some(region.languages()), ..named });
        }
        if self.settings.ignore_certificate_errors {
            session.tell(security::SetIgnoreCertificateErrorsParams::new(true));
        }
        // Only then does a request say which code made it, beyond the library that sent it.
        session.tell(runtime::EnableParams {});
        session.tell(runtime::SetMaxCallStackSizeToCaptureParams::new(32));
        session.tell(page::AddScriptToEvaluateOnNewDocumentParams {
            world_name: Some(WORLD.to_owned()),
            ..page::AddScriptToEvaluateOnNewDocumentParams::new(concat!(
                include_str!("scripts/apps.js"),
                include_str!("scripts/beats.js")
            ))
        });
        if !self.settings.no_shim {
            self.shim.install(session, &self.archive_session);
        }
        if is_page {
            let (width, height) = (self.settings.viewport.width, self.settings.viewport.height);
            session.tell(emulation::SetDeviceMetricsOverrideParams {
                screen_width: Some(width.into()),
                screen_height: Some(height.into()),
                ..emulation::SetDeviceMetricsOverrideParams::new(width, height, 1.0, false)
            });
        }
    }

    /// An open dialog stalls every call to its page, so it is answered at once.
    fn answer(&self, session: &Session, dialog: String, message: &str, default: Option<String>) {
        let held = (dialog == "confirm").then(|| self.holds_confirmation(session.id(), message)).flatten();
        let accepted = self.settings.dialogs == Dialogs::Accept && held.is_none();
        session.tell(page::HandleJavaScriptDialogParams { accept: accepted, prompt_text: default });
        let mut state = self.state.lock();
        state.note(Notice::Dialog { dialog, message: text::clip(message, 2000), accepted });
        if let Some(held) = held {
            state.note(held);
        }
    }

    fn progress(&self, browser: &Session, guid: String, bytes: u64, progress: &str) {
        let mut state = self.state.lock();
        let Some(download) = state.downloads.iter_mut().find(|download| download.guid == guid) else { return };
        if progress != "inProgress" && download.ended.is_none() {
            let bytes = (progress == "completed").then_some(bytes);
            download.ended = Some(bytes);
            let name = download.name.clone();
            state.note(Notice::Download { name, bytes });
        } else if bytes > LARGEST_DOWNLOAD {
            browser.tell(CancelDownloadParams { guid, browser_context_id: Some(self.context_id.clone().into()) });
        }
    }
}

/// Holds each new tab, frame and worker until it is set up, so that none makes a request unseen.
pub fn auto_attach() -> SetAutoAttachParams {
    SetAutoAttachParams { flatten: Some(true), ..SetAutoAttachParams::new(true, true) }
}
