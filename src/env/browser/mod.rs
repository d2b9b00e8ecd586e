//! Chromium: a process for each worker, and in it a fresh [`BrowserContext`] for each episode.
//!
//! It turns actions into input and pages into observations. It knows no model, no budget and no trace.

mod act;
mod attachment;
mod causes;
mod cdp;
mod context;
mod dropdown;
mod event;
mod frame;
mod gate;
mod guard;
mod hook;
mod keyboard;
mod keys;
mod mouse;
mod navigate;
mod payment;
mod playback;
mod process;
mod profile;
mod proxy;
mod read;
mod record;
mod secrets;
mod settle;
mod shim;
mod shortcut;
mod state;
mod survey;
mod tabs;
mod timeouts;
mod tracker;
mod traffic;
mod trouble;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use chromiumoxide::cdp::browser_protocol::browser::GetVersionParams;
use url::Url;

pub use context::BrowserContext;
pub use guard::Network;
pub use hook::NavigationPolicy;
pub use process::find;
pub use proxy::Proxy;
pub use timeouts::Timeouts;

use crate::domain::settings::BrowserSettings;
use crate::store::archive::ArchiveSession;
use cdp::{Cdp, CdpError};
use guard::Shield;
use process::Process;
use tracker::Tracker;

/// The browser can no longer serve this episode.
#[derive(Debug, thiserror::Error)]
pub enum BrowserError {
    #[error(transparent)]
    Cdp(#[from] CdpError),
    #[error("cannot open a loopback port or a temporary folder: {0}")]
    Io(#[from] std::io::Error),
    /// The user's proxy failed, which says nothing about the site.
    #[error("{0}")]
    Proxy(String),
    #[error("a leak of the benchmark could not be taken off the screen")]
    Leak,
}

/// Where browsers come from.
#[derive(Clone)]
pub enum BrowserSource {
    Program(PathBuf),
    /// The DevTools address of one that is running already. It may hold a token.
    Running(Url),
}

/// A Chromium. If it was started here, dropping it ends all its processes and removes its profile.
pub struct Browser {
    /// Such as `Chrome/156.0.8078.159`.
    pub version: String,
    /// Whether it can reach a gate on this machine's loopback, as one on another machine cannot.
    pub gated: bool,
    cdp: Cdp,
    pub settings: BrowserSettings,
    network: Arc<Network>,
    timeouts: Timeouts,
    process: Option<Process>,
    /// The latest context's, kept so that someone lets new targets run between episodes.
    tracker: Option<Arc<Tracker>>,
    _shield: Shield,
}

impl Browser {
    pub async fn launch(
        source: &BrowserSource,
        settings: &BrowserSettings,
        network: Arc<Network>,
        timeouts: Timeouts,
    ) -> Result<Self> {
        let (process, endpoint) = match source {
            BrowserSource::Program(program) => {
                Process::spawn(program, settings).await.map(|(process, at)| (Some(process), at))?
            }
            BrowserSource::Running(address) => (None, socket_of(address).await?),
        };
        let _shield = network.shield(&endpoint);
        let cdp = Cdp::connect(&endpoint, timeouts.call).await.map_err(|error| unreachable(&endpoint, &error))?;
        let version = cdp.browser().call(GetVersionParams {}).await?.product;
        let mut browser = Self {
            version,
            gated: true,
            cdp,
            settings: settings.clone(),
            network,
            timeouts,
            process,
            tracker: None,
            _shield,
        };
        if browser.process.is_none() {
            let context = browser.context(None, None, Arc::default()).await?;
            browser.gated = context.reaches_gate().await?;
            context.close().await?;
        }
        Ok(browser)
    }

    /// A blank tab with no cookies or cache, for a task that starts at `start`. A browser serves one context at a time.
    pub async fn context(
        &mut self,
        start: Option<&Url>,
        warden: Option<Arc<dyn NavigationPolicy>>,
        archive_session: Arc<ArchiveSession>,
    ) -> Result<BrowserContext, BrowserError> {
        let context = BrowserContext::new(self, start, warden, archive_session).await?;
        self.tracker = Some(context.tracker.clone());
        Ok(context)
    }

    /// Whether Hangul has glyphs. Without a font, every syllable is drawn as the same box.
    pub async fn draws_hangul(&mut self) -> Result<bool> {
        let context = self.context(None, None, Arc::default()).await?;
        let draws = context.top_frame().await?.call("drawsHangul", ()).await?;
        context.close().await?;
        Ok(draws)
    }
}

/// An `http` address is asked for its socket's.
async fn socket_of(address: &Url) -> Result<Url> {
    if address.scheme().starts_with("ws") {
        return Ok(address.clone());
    }
    let mut question = address.clone();
    question.set_path(&format!("{}/json/version", address.path().trim_end_matches('/')));
    // A redirect would take the address's login or token to another server.
    let client = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(Duration::from_secs(15))
        .build()?;
    let answer = async { client.get(question).send().await?.json::<serde_json::Value>().await }.await;
    let answer = answer.map_err(|error| unreachable(address, &error.without_url().into()))?;
    Ok(answer["webSocketDebuggerUrl"].as_str().context("--cdp-url is not a browser's DevTools address")?.parse()?)
}

fn unreachable(address: &Url, error: &anyhow::Error) -> anyhow::Error {
    anyhow!("cannot connect to the browser at {}: {}", address.origin().ascii_serialization(), error.root_cause())
}
