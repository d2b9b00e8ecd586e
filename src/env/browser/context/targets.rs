//! Sets up each new tab, frame and worker before it runs.
//!
//! A new target waits until it is told to run, and some answer no command before that. So nothing here is awaited.

use std::collections::HashSet;
use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::target::{CloseTargetParams, SetAutoAttachParams};
use chromiumoxide::cdp::browser_protocol::{emulation, fetch, page, security};
use chromiumoxide::cdp::js_protocol::runtime;
use parking_lot::Mutex;

use crate::domain::settings::BrowserSettings;
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::TargetInfo;
use crate::env::browser::network::TrafficRecorder;
use crate::env::browser::page::{EARLY_SCRIPT, Shim, WORLD_NAME, Window};
use crate::store::archive::ArchiveSession;

/// With this many calls, a request's stack shows which code made it, and not only the library that sent it.
const CAPTURED_STACK_DEPTH: i64 = 32;

/// Returns the command that holds each new target until it is set up, so that none makes a request unseen.
pub fn auto_attach_params() -> SetAutoAttachParams {
    SetAutoAttachParams { flatten: Some(true), ..SetAutoAttachParams::new(true, true) }
}

pub struct TargetSetup {
    pub window: Window,
    pub settings: BrowserSettings,
    pub is_shared_browser: bool,
    /// In a shared browser, this command is sent to each of our own targets, and not to the whole browser.
    pub interception: fetch::EnableParams,
    pub archive: Arc<ArchiveSession>,
    pub shim: Arc<Shim>,
    /// The target ids of the workers that have been set up.
    pub workers: Mutex<HashSet<String>>,
}

impl TargetSetup {
    /// Sets up a target of this context, and tells every target to run. A tab beyond the limit is then closed.
    pub fn on_attached(&self, parent: &CdpSession, session: &CdpSession, info: TargetInfo) {
        let is_ours = info.browser_context_id.as_ref() == Some(&self.window.context_id);
        let is_tab = info.r#type == "page" && parent.id().is_empty();
        let is_surplus = is_ours && is_tab && !self.window.state.lock().add_tab(session.clone(), &info);
        if is_ours {
            self.set_up(parent, session, &info, is_tab);
        }
        session.send(runtime::RunIfWaitingForDebuggerParams {});
        if is_surplus {
            parent.send(CloseTargetParams::new(info.target_id));
        }
    }

    fn set_up(&self, parent: &CdpSession, session: &CdpSession, info: &TargetInfo, is_tab: bool) {
        let has_document = is_tab || info.r#type == "iframe";
        let is_dedicated_worker = info.r#type == "worker";
        // Service workers and shared workers belong to no one tab.
        let belongs_to_tab = has_document || is_dedicated_worker;
        // A service worker is attached to once by the browser, and once more by each of its tabs.
        let is_new_worker = info.r#type.ends_with("worker") && self.workers.lock().insert(info.target_id.clone());

        if self.is_shared_browser && !is_dedicated_worker {
            session.send(self.interception.clone());
        }
        let uses_archive = self.archive.records_network() || self.archive.is_offline();
        if belongs_to_tab || (is_new_worker && uses_archive) {
            TrafficRecorder::set_up(session, self.archive.records_network());
        }
        if is_new_worker && !self.settings.no_shim {
            self.shim.install_in_worker(session, &info.url);
        }
        if !belongs_to_tab {
            return;
        }
        session.send(auto_attach_params());
        if has_document {
            self.set_up_document(session);
        }
        if is_tab {
            self.set_viewport(session);
        } else {
            self.window.state.lock().tabs.add_child(parent, session.clone(), info.target_id.clone(), has_document);
        }
    }

    fn set_up_document(&self, session: &CdpSession) {
        session.send(page::EnableParams::default());
        session.send(page::SetInterceptFileChooserDialogParams::new(true));
        let region = &self.settings.region;
        session.send(emulation::SetTimezoneOverrideParams::new(&region.timezone));
        session.send(emulation::SetLocaleOverrideParams { locale: Some(region.locale.clone()) });
        // Without this, a tab in the background draws nothing and its timers crawl.
        session.send(emulation::SetFocusEmulationEnabledParams::new(true));
        if self.is_shared_browser {
            // A browser that was started here has these from its flags. An empty user agent keeps the browser's own.
            let user_agent = self.settings.user_agent.clone().unwrap_or_default();
            session.send(emulation::SetUserAgentOverrideParams {
                accept_language: Some(region.languages()),
                ..emulation::SetUserAgentOverrideParams::new(user_agent)
            });
        }
        // In a replay, the only server is the replay server, whose certificate is for no site.
        if self.settings.ignore_certificate_errors || self.archive.is_offline() {
            session.send(security::SetIgnoreCertificateErrorsParams::new(true));
        }
        session.send(runtime::EnableParams {});
        session.send(runtime::SetMaxCallStackSizeToCaptureParams::new(CAPTURED_STACK_DEPTH));
        session.send(page::AddScriptToEvaluateOnNewDocumentParams {
            world_name: Some(WORLD_NAME.to_owned()),
            ..page::AddScriptToEvaluateOnNewDocumentParams::new(EARLY_SCRIPT)
        });
        if !self.settings.no_shim {
            self.shim.install(session);
        }
    }

    fn set_viewport(&self, session: &CdpSession) {
        let viewport = self.settings.viewport;
        session.send(emulation::SetDeviceMetricsOverrideParams {
            screen_width: Some(viewport.width.into()),
            screen_height: Some(viewport.height.into()),
            ..emulation::SetDeviceMetricsOverrideParams::new(viewport.width, viewport.height, 1.0, false)
        });
    }
}
