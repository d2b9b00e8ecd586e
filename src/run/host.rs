//! What a run takes from the machine that it is on, and what therefore is not in its spec.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::credentials::Credentials;
use super::frontend::{Frontend, Log};
use crate::agent::{self, AgentFactory, OwnAgent};
use crate::env::browser::{self, BrowserSource, Timeouts, UpstreamProxy};
use crate::files;
use crate::net::hub::Hub;
use crate::text;

pub const PROXY_VARIABLE: &str = "GILNUN_PROXY";

/// The machine on which a run is played: its keys, its browser and its cache.
#[derive(Clone)]
pub struct Host {
    pub(crate) credentials: Credentials,
    pub(crate) browser: BrowserChoice,
    pub(crate) own_agent: Option<AgentFactory>,
    pub(crate) frontend: Arc<dyn Frontend>,
}

#[derive(Clone)]
pub enum BrowserChoice {
    /// The one in the variable `CHROME`, or else the one that is installed.
    Default,
    Program(PathBuf),
    /// The DevTools address of a browser that is running already.
    Running(String),
}

impl Host {
    /// Takes the variables that the `gilnun` command reads from its environment, such as `OPENAI_API_KEY` and
    /// `CHROME`. Pass [`std::env::vars_os`] to use this process's own.
    pub fn new(variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        Self {
            credentials: Credentials::new(variables),
            browser: BrowserChoice::Default,
            own_agent: None,
            frontend: Arc::new(Log),
        }
    }

    /// Uses this Chromium or Chrome, as `--browser` does.
    pub fn with_browser(self, program: impl Into<PathBuf>) -> Self {
        Self { browser: BrowserChoice::Program(program.into()), ..self }
    }

    /// Uses the browser that is running at this DevTools address, as `--cdp-url` does.
    pub fn with_cdp_url(self, address: impl Into<String>) -> Self {
        Self { browser: BrowserChoice::Running(address.into()), ..self }
    }

    /// Supplies the agent that a spec names as `own/NAME`. `new` makes one for each episode.
    pub fn with_agent<A: OwnAgent>(self, new: impl Fn() -> A + Send + Sync + 'static) -> Self {
        Self { own_agent: Some(agent::factory(new)), ..self }
    }

    pub(crate) fn say(&self, line: impl AsRef<str>) {
        self.frontend.say(line.as_ref());
    }

    pub(crate) fn browser_source(&self) -> Result<BrowserSource> {
        let program = match &self.browser {
            BrowserChoice::Default => self.path_in("CHROME"),
            BrowserChoice::Program(program) => Some(program.clone()),
            BrowserChoice::Running(address) => {
                let url = text::parse_address(address).ok();
                let url = url.filter(|url| ["http", "https", "ws", "wss"].contains(&url.scheme()));
                let remedy = "write --cdp-url like http://127.0.0.1:9222, or as a ws or wss address";
                return url.map(BrowserSource::Running).context(remedy);
            }
        };
        browser::find_program(program.as_deref()).map(BrowserSource::Program)
    }

    /// Only tests change these, so that they need not wait for the real ones.
    pub(crate) fn browser_timeouts(&self) -> Result<Timeouts> {
        let Some(timeouts) = self.credentials.get("GILNUN_TEST_TIMEOUTS") else { return Ok(Timeouts::default()) };
        tracing::warn!("GILNUN_TEST_TIMEOUTS changes the browser's timeouts, so do not report this run's results");
        timeouts.parse().context("GILNUN_TEST_TIMEOUTS is not valid")
    }

    pub(crate) fn has_display(&self) -> bool {
        cfg!(target_os = "macos") || self.credentials.has("DISPLAY") || self.credentials.has("WAYLAND_DISPLAY")
    }

    /// The proxy that a spec names, or else this machine's.
    pub(crate) fn proxy(&self, named: Option<&str>) -> Result<Option<UpstreamProxy>> {
        named.or(self.credentials.get(PROXY_VARIABLE)).map(str::parse).transpose()
    }

    pub(crate) fn hub(&self) -> Result<Hub> {
        let cache = self.cache().context("there is no home folder for the cache; set GILNUN_CACHE")?;
        let endpoint = self.credentials.get("HF_ENDPOINT").unwrap_or("https://huggingface.co").to_owned();
        let token = self.credentials.get("HF_TOKEN").map(str::to_owned).or_else(|| self.saved_hub_token());
        let offline = self.credentials.get("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
        let is_offline = ["1", "on", "yes", "true"].contains(&offline.as_str());
        Hub::new(endpoint, token, is_offline, cache, self.frontend.download_listener())
    }

    /// The token that `hf auth login` saved.
    fn saved_hub_token(&self) -> Option<String> {
        let home = || self.path_in("HF_HOME").or_else(|| Some(self.user_cache()?.join("huggingface")));
        let path = self.path_in("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?;
        Some(files::read_text(&path).ok()?.trim().to_owned()).filter(|token| !token.is_empty())
    }

    pub(crate) fn cache(&self) -> Option<PathBuf> {
        self.path_in("GILNUN_CACHE").or_else(|| Some(self.user_cache()?.join("gilnun")))
    }

    fn user_cache(&self) -> Option<PathBuf> {
        self.path_in("XDG_CACHE_HOME").or_else(|| Some(self.path_in("HOME")?.join(".cache")))
    }

    fn path_in(&self, variable: &str) -> Option<PathBuf> {
        self.credentials.get(variable).map(PathBuf::from)
    }
}
