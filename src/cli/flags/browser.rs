//! The flags that say which browser to use, how it behaves, and which sites it may reach.

use std::path::PathBuf;

use super::choice::choice;
use crate::run::host::Host;
use crate::run::spec::{AllowedHost, BrowserSpec, Dialogs, ExecutionSpec, HostOverride, Viewport, defaults};

const BROWSER: &str = "The browser";
const SITES: &str = "Reaching sites";

#[derive(clap::Args)]
#[command(next_help_heading = BROWSER)]
pub struct BrowserFlags {
    /// The Chromium or Chrome to use [default: $CHROME, or the one that is installed]
    #[arg(long, value_name = "PATH")]
    browser: Option<PathBuf>,
    /// Use a browser that is running already, at this http, ws or wss DevTools address
    #[arg(long, value_name = "URL", conflicts_with = "browser")]
    cdp_url: Option<String>,
}

impl BrowserFlags {
    /// For a command that has only `--browser`.
    pub fn of_program(browser: Option<PathBuf>) -> Self {
        Self { browser, cdp_url: None }
    }

    pub fn apply_to(&self, host: Host) -> Host {
        match (&self.cdp_url, &self.browser) {
            (Some(address), _) => host.with_cdp_url(address),
            (None, Some(program)) => host.with_browser(program),
            (None, None) => host,
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = BROWSER)]
pub struct BrowsingFlags {
    /// The size of pages and screenshots
    #[arg(long, default_value_t, value_name = "WxH")]
    pub viewport: Viewport,
    /// The language that the browser asks sites for [default: ko-KR, or en-US for tasks with no Korean in them]
    #[arg(long, value_name = "TAG")]
    locale: Option<String>,
    /// The browser's time zone [default: Asia/Seoul, or America/New_York for tasks with no Korean in them]
    #[arg(long, value_name = "NAME")]
    timezone: Option<String>,
    /// Show the browser's windows
    #[arg(long, conflicts_with = "cdp_url")]
    headed: bool,
    /// The User-Agent header that sites get [default: the browser's own]
    #[arg(long, value_name = "TEXT")]
    user_agent: Option<String>,
    /// How alerts and confirmations are answered. With dismiss, prompts are cancelled too
    #[arg(long, default_value_t, value_name = "REPLY", value_parser = choice::<Dialogs>())]
    dialogs: Dialogs,
    /// Do not watch pages' timers. Some screenshots will then come too early
    #[arg(long)]
    no_shim: bool,

    /// Let the agent reach this loopback or private host (may be repeated)
    #[arg(long, value_name = "HOST[:PORT]", help_heading = SITES)]
    allow_host: Vec<AllowedHost>,
    /// Refuse every host except the task's own and those of --allow-host. Practice tasks always do this
    #[arg(long, help_heading = SITES)]
    named_hosts_only: bool,
    /// Use this IP address for a host name, in place of DNS (may be repeated)
    #[arg(long, value_name = "HOST=IP", help_heading = SITES)]
    resolve: Vec<HostOverride>,
    /// Reach public sites through this http:// or socks5:// proxy [default: $GILNUN_PROXY]
    #[arg(long, value_name = "URL", help_heading = SITES)]
    proxy: Option<String>,
    /// Go on when a site's certificate is expired, self-signed or for another name
    #[arg(long, help_heading = SITES)]
    ignore_certificate_errors: bool,
    /// Let the agent send card numbers, and confirm payments and orders, on public sites
    #[arg(long, help_heading = SITES)]
    allow_commit: bool,
    /// The number of episodes at once on any one public site
    #[arg(long, default_value_t = defaults::SITE_JOBS, value_name = "N", help_heading = SITES)]
    site_jobs: usize,
    /// The minimum time between actions on any one public site
    #[arg(long, default_value_t = defaults::PACE_SECONDS, value_name = "SECONDS", help_heading = SITES)]
    pace: f64,
    /// The cooldown after a public site blocks an episode. It doubles for up to four consecutive blocks
    #[arg(long, default_value_t = defaults::BACK_OFF_SECONDS, value_name = "SECONDS", help_heading = SITES)]
    back_off: f64,
}

impl BrowsingFlags {
    pub fn spec(&self) -> BrowserSpec {
        BrowserSpec {
            locale: self.locale.clone(),
            timezone: self.timezone.clone(),
            headed: self.headed,
            user_agent: self.user_agent.clone(),
            dialogs: self.dialogs,
            no_shim: self.no_shim,
            allow_host: self.allow_host.clone(),
            named_hosts_only: self.named_hosts_only,
            resolve: self.resolve.clone(),
            proxy: self.proxy.clone(),
            ignore_certificate_errors: self.ignore_certificate_errors,
            allow_commit: self.allow_commit,
        }
    }

    /// The limits on visits to sites. The other fields have their defaults.
    pub fn execution(&self) -> ExecutionSpec {
        ExecutionSpec { site_jobs: self.site_jobs, pace: self.pace, back_off: self.back_off, ..Default::default() }
    }
}
