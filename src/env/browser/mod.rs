//! Drives Chromium: one process for each worker, and in it a fresh [`BrowserContext`] for each episode.
//!
//! This layer turns actions into input events, and pages into observations. It must not know models, budgets or traces.
//!
//! Each part uses only the parts above it in this table.
//!
//! | Part | Job |
//! |---|---|
//! | `timeouts`, `cdp`, `error` | The deadlines, the DevTools protocol client, and the error that ends an episode |
//! | `process` | Starts Chromium or finds a running one, and checks its version |
//! | `state` | What events have told about a context: its tabs, requests, downloads and notices |
//! | `page` | Handles on the tabs, frames and elements, and the scripts that run in them |
//! | `payment` | Decides whether an input, a confirmation or a request would pay |
//! | `network` | Where the agent may go; recording and playback |
//! | `observe` | Screenshots, controls, text, and blocks or outages |
//! | `settle` | Waits for what an action caused |
//! | `input` | The mouse, the keyboard and navigation |
//! | `context` | Wires all of these together for one episode |

mod cdp;
mod context;
mod error;
mod input;
mod network;
mod observe;
mod page;
mod payment;
mod process;
mod settle;
mod state;
mod timeouts;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use chromiumoxide::cdp::browser_protocol::browser::GetVersionParams;
use url::Url;

use crate::domain::settings::BrowserSettings;
use crate::store::archive::ArchiveSession;
use cdp::CdpClient;
use context::{ContextOptions, EventHandler};
use network::DebugPortBlock;
use process::{BrowserProcess, remote, version};

pub use context::BrowserContext;
pub use error::BrowserError;
pub use network::{NavigationPolicy, NetworkRules, UpstreamProxy};
pub use observe::DESCRIPTION_VERSION;
pub use process::find_program;
pub use timeouts::Timeouts;

/// Where browsers come from.
#[derive(Clone)]
pub enum BrowserSource {
    /// The path of a program to start.
    Program(PathBuf),
    /// The DevTools address of a browser that is already running. The address may hold a token.
    Running(Url),
}

/// A connection to Chromium. If the browser was started here, dropping this ends its processes and removes its profile.
pub struct Browser {
    /// The product and its version, such as `Chrome/156.0.8078.159`.
    pub version: String,
    /// Whether the browser can reach the SOCKS proxy on this machine's loopback. A browser on another machine cannot.
    pub uses_socks_proxy: bool,
    client: CdpClient,
    pub settings: BrowserSettings,
    network: Arc<NetworkRules>,
    timeouts: Timeouts,
    /// `None` if the browser was already running.
    process: Option<BrowserProcess>,
    /// The latest context's handler. It is kept so that targets which open between episodes are still told to run.
    event_handler: Option<Arc<EventHandler>>,
    _debug_port_block: DebugPortBlock,
}

impl Browser {
    /// Starts the browser or connects to it. Fails if its version is too old.
    pub async fn launch(
        source: &BrowserSource,
        settings: &BrowserSettings,
        network: Arc<NetworkRules>,
        timeouts: Timeouts,
    ) -> Result<Self> {
        let (process, endpoint) = match source {
            BrowserSource::Program(program) => {
                let (process, endpoint) = BrowserProcess::spawn(program, settings).await?;
                (Some(process), endpoint)
            }
            BrowserSource::Running(address) => (None, remote::websocket_endpoint(address).await?),
        };
        let debug_port_block = network.block_debug_port(&endpoint);
        let client = CdpClient::connect(&endpoint, timeouts.call)
            .await
            .map_err(|error| remote::connection_error(&endpoint, &error))?;
        let reported = client.browser().call(GetVersionParams {}).await?;
        version::check(&reported.product, &reported.user_agent)?;
        let mut browser = Self {
            version: reported.product,
            uses_socks_proxy: true,
            client,
            settings: settings.clone(),
            network,
            timeouts,
            process,
            event_handler: None,
            _debug_port_block: debug_port_block,
        };
        if browser.process.is_none() {
            let context = browser.new_context(None, None, Arc::default()).await?;
            browser.uses_socks_proxy = context.reaches_socks_proxy().await?;
            context.close().await?;
        }
        Ok(browser)
    }

    /// Opens a blank tab with no cookies or cache, for a task that starts at `start`.
    ///
    /// A browser serves one context at a time.
    pub async fn new_context(
        &mut self,
        start: Option<&Url>,
        navigation_policy: Option<Arc<dyn NavigationPolicy>>,
        archive: Arc<ArchiveSession>,
    ) -> Result<BrowserContext, BrowserError> {
        let temp_folder = match &self.process {
            Some(process) => process.temp_folder().to_owned(),
            None => std::env::temp_dir(),
        };
        let options = ContextOptions {
            settings: &self.settings,
            timeouts: &self.timeouts,
            network: &self.network,
            temp_folder,
            is_shared_browser: self.process.is_none(),
            uses_socks_proxy: self.uses_socks_proxy,
            start,
            navigation_policy,
            archive,
        };
        let context = BrowserContext::new(&self.client, options).await?;
        self.event_handler = Some(context.event_handler());
        Ok(context)
    }

    /// Returns whether the browser has glyphs for Hangul. Without a font, every syllable is drawn as the same box.
    pub async fn draws_hangul(&mut self) -> Result<bool> {
        let context = self.new_context(None, None, Arc::default()).await?;
        let draws_hangul = context.draws_hangul().await?;
        context.close().await?;
        Ok(draws_hangul)
    }
}
