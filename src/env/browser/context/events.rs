//! Passes each of the browser's events to the part that handles it, and itself answers dialogs and downloads.
//!
//! This code runs on the socket's own task, so nothing in it may block or wait for a reply.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::browser::CancelDownloadParams;
use chromiumoxide::cdp::browser_protocol::page::HandleJavaScriptDialogParams;

use super::targets::TargetSetup;
use crate::domain::observation::Notice;
use crate::domain::settings::Dialogs;
use crate::env::browser::cdp::event::{Event, FrameInfo};
use crate::env::browser::cdp::{CdpSession, EventListener};
use crate::env::browser::network::{Interceptor, SiteLogin, answer_auth_challenge, secrets};
use crate::env::browser::page::{KEEP_PDF_BINDING, Shim, Window};
use crate::env::browser::payment::PaymentGuard;
use crate::env::browser::state::{DownloadStatus, OpenPrompt};
use crate::store::archive::ArchiveSession;
use crate::text::truncate;

const MAX_DOWNLOAD_BYTES: u64 = 100 << 20;
const MAX_DIALOG_CHARS: usize = 2000;

pub struct EventHandler {
    pub(super) window: Window,
    pub(super) target_setup: TargetSetup,
    pub(super) interceptor: Arc<Interceptor>,
    pub(super) payment_guard: Arc<PaymentGuard>,
    pub(super) shim: Arc<Shim>,
    pub(super) archive: Arc<ArchiveSession>,
    pub(super) login: Option<SiteLogin>,
    pub(super) dialogs: Dialogs,
    pub(super) is_shared_browser: bool,
}

impl EventListener for EventHandler {
    fn on_event(&self, session: CdpSession, event: Event) {
        secrets::collect_from_event(&event, &self.archive.secrets);
        self.interceptor.recorder.on_event(&session, &event);
        if let Event::SocketOpened { url, .. } = &event
            && self.archive.is_offline()
        {
            self.interceptor.replay_server.announce_socket(url);
        }
        self.window.state.lock().download_names.on_event(&event);
        self.dispatch(session, event);
        self.window.state.notify_changed();
    }
}

impl EventHandler {
    fn dispatch(&self, session: CdpSession, event: Event) {
        let state = &self.window.state;
        match event {
            Event::Attached { session_id, target_info } => {
                self.target_setup.on_attached(&session, &session.with_id(&session_id), target_info);
            }
            Event::Detached { session_id } => {
                self.shim.forget_session(&session_id);
                state.lock().on_closed(&session.with_id(&session_id));
            }
            Event::FrameNavigated { frame } => self.on_frame_navigated(frame),
            Event::NavigatedWithinDocument { frame_id, url } => {
                state.lock().on_navigated_within_document(&frame_id, &url);
                self.interceptor.on_navigated_within_document(&session, &frame_id, &url);
            }
            Event::RequestPaused(paused) => {
                let interceptor = self.interceptor.clone();
                tokio::spawn(async move { interceptor.on_paused(session, paused).await });
            }
            Event::AuthRequired { request_id, request } => {
                answer_auth_challenge(&session, request_id, &request.url, self.login.as_ref());
            }
            Event::DialogOpened { r#type, message, default_prompt } => {
                if r#type != "prompt" || !self.hold_prompt(&session, &message, default_prompt.as_deref()) {
                    self.answer_dialog(&session, r#type, &message, default_prompt);
                }
            }
            Event::DownloadBegan { frame_id, guid, url, suggested_filename } => {
                let mut state = state.lock();
                // A shared browser also reports the downloads of other episodes.
                if !self.is_shared_browser || state.traffic.has_navigated(&frame_id) {
                    let name = state.download_names.name_download(&url, &suggested_filename);
                    state.on_download_began(&frame_id, guid, url, &name);
                }
            }
            Event::BindingCalled { name, payload } if name == KEEP_PDF_BINDING => {
                self.interceptor.pdfs.save_blob(&payload)
            }
            Event::BindingCalled { payload, .. } => self.shim.on_report(&payload),
            Event::DownloadProgress { guid, received_bytes, state: progress } => {
                self.on_download_progress(&session, guid, received_bytes as u64, &progress);
            }
            event => state.lock().apply(&session, event),
        }
    }

    fn on_frame_navigated(&self, frame: FrameInfo) {
        if frame.parent_id.is_none() {
            self.shim.count_visit(&frame.url);
        }
        // The state stays locked until the guard has been told, so that no request is checked between the two.
        let mut state = self.window.state.lock();
        let is_new_active_page = state.on_frame_navigated(frame);
        if is_new_active_page {
            self.payment_guard.on_new_page();
        }
    }

    /// Leaves a prompt of the active tab open for the agent, and returns whether it did.
    fn hold_prompt(&self, session: &CdpSession, message: &str, default_text: Option<&str>) -> bool {
        let mut state = self.window.state.lock();
        let is_in_sight = state.tabs.owner(session.id()).is_some_and(|tab| state.tabs.is_active(&tab.id));
        let holds = self.dialogs == Dialogs::Accept && is_in_sight && !state.cancels_prompts && state.prompt.is_none();
        if holds {
            state.prompt = Some(OpenPrompt {
                session: session.clone(),
                message: truncate(message, MAX_DIALOG_CHARS),
                default_text: default_text.unwrap_or_default().to_owned(),
                is_seen: false,
            });
        }
        holds
    }

    /// An open dialog stalls every call to its page, so it is answered at once.
    fn answer_dialog(&self, session: &CdpSession, kind: String, message: &str, default_prompt: Option<String>) {
        let held_back =
            if kind == "confirm" { self.payment_guard.check_confirmation(session.id(), message) } else { None };
        // A default answer that the agent never gave must not help its check.
        let is_unasked = kind == "prompt" && self.window.state.lock().cancels_prompts;
        let accepted = self.dialogs == Dialogs::Accept && held_back.is_none() && !is_unasked;
        session.send(HandleJavaScriptDialogParams { accept: accepted, prompt_text: default_prompt });
        let mut state = self.window.state.lock();
        state.add_notice(Notice::Dialog { dialog: kind, message: truncate(message, MAX_DIALOG_CHARS), accepted });
        if let Some(notice) = held_back {
            state.add_notice(notice);
        }
    }

    fn on_download_progress(&self, session: &CdpSession, guid: String, bytes: u64, progress: &str) {
        let mut state = self.window.state.lock();
        let Some(download) = state.downloads.iter_mut().find(|download| download.guid == guid) else { return };
        if progress != "inProgress" && download.status == DownloadStatus::InProgress {
            let is_complete = progress == "completed";
            download.status = if is_complete { DownloadStatus::Completed } else { DownloadStatus::Failed };
            let name = download.name.clone();
            state.add_notice(Notice::Download { name, bytes: is_complete.then_some(bytes) });
        } else if bytes > MAX_DOWNLOAD_BYTES {
            session
                .send(CancelDownloadParams { guid, browser_context_id: Some(self.window.context_id.clone().into()) });
        }
    }
}
