//! Wires the browser layer's parts together for one episode, and offers them as [`BrowserContext`].
//!
//! This file builds and ends a context. `events` answers the browser's events, and the other files add its other
//! methods. No part below this one knows the context.

mod act;
mod catch_up;
mod events;
mod health;
mod observe;
mod process_stalls;
mod prompt;
mod read;
mod targets;
mod upload;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::{SetDownloadBehaviorBehavior, SetDownloadBehaviorParams};
use chromiumoxide::cdp::browser_protocol::security::SetIgnoreCertificateErrorsParams;
use chromiumoxide::cdp::browser_protocol::target::{CreateBrowserContextParams, DisposeBrowserContextParams};
use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use url::Url;

use super::cdp::{CdpClient, CdpError, EventListener};
use super::error::BrowserError;
use super::input::{Dropdown, Toolbar};
use super::network::{
    AddressPolicy, Interceptor, NavigationPolicy, NetworkRules, OwnPages, PdfStore, ReplayServer, SiteLogin,
    SocksProxy, TrafficRecorder, interception_params, secrets,
};
use super::observe::PageScan;
use super::page::{Shim, Window};
use super::payment::PaymentGuard;
use super::settle::Settler;
use super::state::SharedState;
use super::timeouts::Timeouts;
use crate::domain::settings::BrowserSettings;
use crate::files::document::DocumentReader;
use crate::files::draft::Draft;
use crate::store::archive::ArchiveSession;
use health::HealthMonitor;
use observe::LastScreen;
use targets::{TargetSetup, auto_attach_params};

pub use events::EventHandler;

/// What a context is made from.
pub struct ContextOptions<'a> {
    pub settings: &'a BrowserSettings,
    pub timeouts: &'a Timeouts,
    pub network: &'a Arc<NetworkRules>,
    /// The folder for downloads is made in this one.
    pub temp_folder: PathBuf,
    /// Whether the browser was already running. It then lacks our flags, and others may be using it too.
    pub is_shared_browser: bool,
    pub uses_socks_proxy: bool,
    /// The task's start address.
    pub start: Option<&'a Url>,
    pub navigation_policy: Option<Arc<dyn NavigationPolicy>>,
    pub archive: Arc<ArchiveSession>,
}

/// One episode's part of the browser: its own cookies, tabs and way to the network.
pub struct BrowserContext {
    window: Window,
    event_handler: Arc<EventHandler>,
    interceptor: Arc<Interceptor>,
    payment_guard: Arc<PaymentGuard>,
    archive: Arc<ArchiveSession>,
    settler: Settler,
    /// The scan of the latest observation, whose numbered controls a `ref` refers to.
    scan: PageScan,
    last_screen: Option<LastScreen>,
    dropdown: Dropdown,
    toolbar: Toolbar,
    socks_proxy: SocksProxy,
    downloads: Draft,
    documents: DocumentReader,
    health: HealthMonitor,
    /// All that the agent has typed, in folded form. A page may only be repeating it.
    typed_text: String,
}

impl BrowserContext {
    pub(super) async fn new(client: &CdpClient, options: ContextOptions<'_>) -> Result<Self, BrowserError> {
        let address_policy = AddressPolicy::new(options.network.clone(), options.start, options.archive.is_offline());
        let address_policy = Arc::new(address_policy);
        let downloads = Draft::folder_in(&options.temp_folder)?;
        let replay_server = Arc::new(ReplayServer::new(options.archive.clone()));
        let socks_proxy = SocksProxy::open(address_policy.clone(), replay_server.clone()).await?;

        let mut params = CreateBrowserContextParams { dispose_on_detach: Some(true), ..Default::default() };
        if options.uses_socks_proxy {
            params.proxy_server = Some(format!("socks5://{}", socks_proxy.address));
            // Without this, the browser would reach loopback addresses directly.
            params.proxy_bypass_list = Some("<-loopback>".to_owned());
        }
        let browser = client.browser();
        let context_id = browser.call(params).await?.browser_context_id.inner().clone();
        let state = Arc::new(SharedState::new(options.timeouts.clone()));
        let window = Window { browser, context_id, viewport: options.settings.viewport, state };

        let mut context = Self::assemble(&options, window, address_policy, replay_server, socks_proxy, downloads);
        context.start(client, &options).await?;
        context.health.check_processes().await?;
        Ok(context)
    }

    /// Builds the parts, and gives each what it needs. It sends no command.
    fn assemble(
        options: &ContextOptions<'_>,
        window: Window,
        address_policy: Arc<AddressPolicy>,
        replay_server: Arc<ReplayServer>,
        socks_proxy: SocksProxy,
        downloads: Draft,
    ) -> Self {
        let archive = options.archive.clone();
        let shim = Arc::new(Shim::new(archive.clone()));
        let payment_guard = Arc::new(PaymentGuard::new(window.clone(), options.settings.allow_commit));
        let pdfs = PdfStore::new(downloads.path().to_owned());
        let own_pages = Arc::new(OwnPages::default());
        let interceptor = Arc::new(Interceptor {
            state: window.state.clone(),
            address_policy,
            navigation_policy: options.navigation_policy.clone(),
            payment_guard: payment_guard.clone(),
            recorder: TrafficRecorder::new(archive.clone(), window.state.clone(), own_pages.clone()),
            own_pages,
            replay_server,
            pdfs,
            archive: archive.clone(),
        });
        let target_setup = TargetSetup {
            window: window.clone(),
            settings: options.settings.clone(),
            is_shared_browser: options.is_shared_browser,
            interception: interception_params(options.uses_socks_proxy, &archive),
            archive: archive.clone(),
            shim: shim.clone(),
            workers: Default::default(),
        };
        let event_handler = Arc::new(EventHandler {
            window: window.clone(),
            target_setup,
            interceptor: interceptor.clone(),
            payment_guard: payment_guard.clone(),
            shim: shim.clone(),
            archive: archive.clone(),
            login: options.start.and_then(SiteLogin::from_url),
            dialogs: options.settings.dialogs,
            is_shared_browser: options.is_shared_browser,
        });
        Self {
            settler: Settler::new(window.clone(), shim, archive.clone(), options.is_shared_browser),
            health: HealthMonitor::start(&window, options.is_shared_browser),
            documents: DocumentReader::new(downloads.path().to_owned(), options.timeouts.file),
            typed_text: String::new(),
            window,
            event_handler,
            interceptor,
            payment_guard,
            archive,
            scan: PageScan::default(),
            last_screen: None,
            dropdown: Dropdown::default(),
            toolbar: Toolbar::default(),
            socks_proxy,
            downloads,
        }
    }

    /// Starts listening to the browser, and opens the first tab.
    async fn start(&self, client: &CdpClient, options: &ContextOptions<'_>) -> Result<(), CdpError> {
        let listener: Arc<dyn EventListener> = self.event_handler.clone();
        client.set_listener(Arc::downgrade(&listener));
        let browser = &self.window.browser;
        let keep_downloads = SetDownloadBehaviorParams {
            browser_context_id: Some(self.window.context_id.clone().into()),
            download_path: Some(self.downloads.path().display().to_string()),
            events_enabled: Some(true),
            behavior: SetDownloadBehaviorBehavior::AllowAndName,
        };
        tokio::try_join!(browser.call(auto_attach_params()), browser.call(keep_downloads))?;
        // In a shared browser, each of our own targets is intercepted instead, so that others' requests are left alone.
        if !options.is_shared_browser {
            // Only this setting of the whole browser reaches shared and service workers.
            let ignores_errors = options.settings.ignore_certificate_errors || self.archive.is_offline();
            browser.send(SetIgnoreCertificateErrorsParams::new(ignores_errors));
            browser.call(interception_params(true, &self.archive)).await?;
        }
        self.window.new_tab().await
    }

    pub(super) fn event_handler(&self) -> Arc<EventHandler> {
        self.event_handler.clone()
    }

    /// Fetches a name that leads nowhere, and returns whether the request came to the SOCKS proxy.
    pub(super) async fn reaches_socks_proxy(&self) -> Result<bool, CdpError> {
        const NOWHERE: &str = "http://gate.invalid/";
        let frame = self.window.top_frame().await?;
        frame.evaluate(EvaluateParams::new(format!("fetch('{NOWHERE}').catch(() => 0)"))).await?;
        Ok(self.socks_proxy.failure(NOWHERE).is_some())
    }

    pub(super) async fn draws_hangul(&self) -> Result<bool, CdpError> {
        self.window.top_frame().await?.call("drawsHangul", ()).await
    }

    pub fn archive_session(&self) -> &ArchiveSession {
        &self.archive
    }

    pub fn timeouts(&self) -> &Timeouts {
        &self.window.state.timeouts
    }

    /// Returns this machine's longest stall since the last call of this or of [`Self::check_health`].
    pub fn take_stall(&self) -> Option<Duration> {
        self.health.take_stall()
    }

    /// Fails if this machine or the browser has had trouble that may have changed what the pages show. The network is
    /// tested only if a page has just failed to arrive from `failed_address`.
    pub async fn check_health(&mut self, failed_address: Option<&str>) -> Result<(), BrowserError> {
        let processes = self.health.check_processes().await;
        if let Some(stall) = self.health.take_stall() {
            return Err(BrowserError::stall(stall));
        }
        processes?;
        if let Err(crash @ CdpError::Crashed) = self.window.active_tab() {
            return Err(crash.into());
        }
        let in_browser = self.window.state.lock().machine_fault.clone();
        if let Some(fault) = self.socks_proxy.machine_fault().or(in_browser) {
            return Err(BrowserError::Machine(fault));
        }
        let policy = &self.interceptor.address_policy;
        if failed_address.is_some() && !policy.is_offline {
            policy.network.check_connectivity(failed_address).await.map_err(BrowserError::Machine)?;
        }
        Ok(())
    }

    /// Fails, with the evidence, if this machine seems to have had no network since the run began.
    pub async fn require_a_reachable_site(&self) -> Result<(), String> {
        let policy = &self.interceptor.address_policy;
        if policy.is_offline { Ok(()) } else { policy.network.require_a_reachable_site().await }
    }

    /// Notes that a task's start page has loaded, so that its site can later show whether the network works.
    pub fn note_reached(&self, start: &Url) {
        let policy = &self.interceptor.address_policy;
        if !policy.is_offline {
            policy.network.note_reached(start);
        }
    }

    /// Returns the address of the active tab.
    pub fn url(&self) -> String {
        self.window.url()
    }

    /// Returns when the episode's archive is whole. It does not need the browser to be alive.
    pub async fn end_recording(&self) -> std::io::Result<()> {
        secrets::collect_from_cookies(&self.window.browser, &self.window.context_id, &self.archive.secrets).await;
        self.interceptor.recorder.finish().await;
        self.interceptor.replay_server.close().await;
        self.archive.finish().await
    }

    pub async fn close(self) -> Result<(), BrowserError> {
        self.window.browser.call(DisposeBrowserContextParams::new(self.window.context_id.clone())).await?;
        Ok(())
    }
}
