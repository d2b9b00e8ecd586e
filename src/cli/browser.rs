//! The flags that say which browser to use, and how it is to behave.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{non_negative, variable};
use crate::cli::values::choice;
use crate::domain::region::{self, Region};
use crate::domain::settings::{AllowedHost, BrowserSettings, Dialogs, Resolution, Viewport};
use crate::env::browser::{self, BrowserSource, Proxy};
use crate::run::pool::Concurrency;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "The browser")]
pub struct BrowserArgs {
    /// The Chromium or Chrome to use [default: $CHROME, or the one that is installed]
    #[arg(long, value_name = "PATH")]
    browser: Option<PathBuf>,
    /// Use a browser that is running already, at this http, ws or wss DevTools address
    #[arg(long, value_name = "URL", conflicts_with = "browser")]
    cdp_url: Option<String>,
}

impl BrowserArgs {
    pub fn source(&self) -> Result<BrowserSource> {
        let Some(address) = &self.cdp_url else {
            return browser::find(self.browser.clone().or(variable("CHROME").map(PathBuf::from)).as_deref())
                .map(BrowserSource::Program);
        };
        let url = crate::text::parse_address(address)
            .ok()
            .filter(|url| ["http", "https", "ws", "wss"].contains(&url.scheme()));
        url.map(BrowserSource::Running).context("write --cdp-url like http://127.0.0.1:9222, or as a ws or wss address")
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "The browser")]
pub struct BrowsingArgs {
    /// The size of pages and screenshots
    #[arg(long, default_value_t, value_name = "WxH")]
    viewport: Viewport,
    /// The language that the browser asks sites for [default: ko-KR, or en-US for tasks with no Korean in them]
    #[arg(long, value_name = "TAG", value_parser = region::parse_locale)]
    locale: Option<String>,
    /// The browser's time zone [default: Asia/Seoul, or America/New_York for tasks with no Korean in them]
    #[arg(long, value_name = "NAME", value_parser = region::parse_timezone)]
    timezone: Option<String>,
    /// Show the browser's windows
    #[arg(long, conflicts_with = "cdp_url")]
    headed: bool,
    /// The name that the browser gives sites [default: its own]
    #[arg(long, value_name = "TEXT")]
    user_agent: Option<String>,
    /// How alerts and confirmations are answered
    #[arg(long, default_value = "accept", value_name = "REPLY", value_parser = choice::<Dialogs>())]
    dialogs: Dialogs,
    /// Leave pages' timers unwatched. Some screenshots will then come too early
    #[arg(long)]
    no_shim: bool,

    /// Let the agent reach this loopback or private host (may be repeated)
    #[arg(long, value_name = "HOST[:PORT]", help_heading = SITES)]
    allow_host: Vec<AllowedHost>,
    /// Refuse public hosts too, apart from the task's own and those of --allow-host. Practice tasks always do
    #[arg(long, help_heading = SITES)]
    named_hosts_only: bool,
    /// Use this address for a name, in place of DNS (may be repeated)
    #[arg(long, value_name = "HOST=IP", help_heading = SITES)]
    resolve: Vec<Resolution>,
    /// Reach public sites through this http:// or socks5:// proxy [default: $GILNUN_PROXY]
    #[arg(long, value_name = "URL", help_heading = SITES)]
    proxy: Option<String>,
    /// Go on when a site's certificate is expired, self-signed or for another name
    #[arg(long, help_heading = SITES)]
    ignore_certificate_errors: bool,
    /// Let the agent send card numbers, and confirm payments and orders, on public sites
    #[arg(long, help_heading = SITES)]
    allow_commit: bool,
    /// Episodes at once on any one public site
    #[arg(long, default_value = "1", value_name = "N", help_heading = SITES)]
    site_jobs: NonZeroUsize,
    /// The least time between actions on any one public site
    #[arg(long, default_value_t = 2.0, value_name = "SECONDS", value_parser = non_negative, help_heading = SITES)]
    pub pace: f64,
    /// How long a public site is left alone after it blocks an episode. It doubles for up to four blocks in a row
    #[arg(long, default_value_t = BACK_OFF, value_name = "SECONDS", value_parser = non_negative, help_heading = SITES)]
    back_off: f64,
}

pub const BACK_OFF: f64 = 60.0;
const SITES: &str = "Reaching sites";

/// Read here rather than by clap, whose errors would quote a password.
pub fn proxy(flag: Option<String>) -> Result<Option<Proxy>> {
    flag.or(variable("GILNUN_PROXY")).map(|proxy| proxy.parse()).transpose()
}

impl BrowsingArgs {
    pub fn width(&self, jobs: NonZeroUsize) -> Concurrency {
        Concurrency {
            jobs: jobs.get(),
            site_jobs: self.site_jobs.get(),
            back_off: Duration::from_secs_f64(self.back_off),
        }
    }

    pub fn proxy(&self) -> Result<Option<Proxy>> {
        proxy(self.proxy.clone())
    }

    /// `usual` holds where no flag says otherwise.
    pub fn settings(&self, usual: Region) -> Result<BrowserSettings> {
        let has_screen = cfg!(target_os = "macos") || variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some();
        ensure!(
            has_screen || !self.headed,
            "--headed needs a display, and DISPLAY is not set; on a server, start gilnun with xvfb-run"
        );
        let mut allow_host = self.allow_host.clone();
        allow_host.sort();
        Ok(BrowserSettings {
            viewport: self.viewport,
            region: Region {
                locale: self.locale.clone().unwrap_or(usual.locale),
                timezone: self.timezone.clone().unwrap_or(usual.timezone),
            },
            dialogs: self.dialogs,
            allow_host,
            resolve: self.resolve.clone(),
            named_hosts_only: self.named_hosts_only,
            allow_commit: self.allow_commit,
            no_shim: self.no_shim,
            headed: self.headed,
            user_agent: self.user_agent.clone(),
            proxy: self.proxy()?.map(|proxy| proxy.address()),
            ignore_certificate_errors: self.ignore_certificate_errors,
        })
    }
}
