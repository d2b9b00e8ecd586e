//! Finds, starts and ends the browser's processes.

use std::collections::VecDeque;
use std::io::{PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use command_fds::{CommandFdExt, FdMapping};
use rustix::process::{Pid, Signal};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use url::Url;

use super::profile::Profile;
use crate::domain::settings::BrowserSettings;

const PROGRAMS: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chromium-headless-shell",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];

const FLAGS: &[&str] = &[
    "--remote-debugging-port=0",
    // Nothing is sent down the pipe. The browser ends when it closes, so also when this process is killed.
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    // Pages reach the network through the gate, which resolves names itself. Nothing else gets out.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-client-side-phishing-detection",
    "--disable-domain-reliability",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-field-trial-config",
    "--disable-features=AutofillServerCommunication,BackForwardCache,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,\
     MediaRouter,OptimizationHints,PaintHolding,Prerender2,Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup",
    // Nothing may wait for a person, or change the page unasked.
    "--disable-popup-blocking",
    "--deny-permission-prompts",
    "--disable-hang-monitor",
    "--disable-prompt-on-repost",
    "--disable-auto-reload",
    "--disable-search-engine-choice-screen",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    // Every tab runs at full speed, and draws alike on every machine.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-smooth-scrolling",
    "--disable-checker-imaging",
    // A screenshot then asks for the next frame directly, and does not first wait for a forced one.
    "--enable-features=CDPScreenshotNewSurface",
    "--disable-gpu",
    "--force-color-profile=srgb",
    "--force-device-scale-factor=1",
    "--disable-dev-shm-usage",
    "--site-per-process",
];

/// The named browser, or else the first one that is installed.
pub fn find(named: Option<&Path>) -> Result<PathBuf> {
    match named {
        Some(path) => which::which(path)
            .map_err(|_| anyhow!("{} is not a program; give a Chromium with --browser or CHROME", path.display())),
        None => PROGRAMS.iter().find_map(|name| which::which(name).ok()).context(
            "found no Chromium or Chrome. Install one (on Debian: apt install chromium), or give its path with --browser",
        ),
    }
}

pub struct Process {
    child: Child,
    _lifeline: (PipeWriter, PipeReader),
    profile: Profile,
}

impl Process {
    /// The process, and the address of its debugging socket.
    pub async fn spawn(program: &Path, settings: &BrowserSettings) -> Result<(Self, Url)> {
        let profile = Profile::create(&std::env::temp_dir())
            .context("cannot make a browser profile; check TMPDIR and its free space")?;
        let ((its_input, to_browser), (from_browser, its_output)) = (std::io::pipe()?, std::io::pipe()?);
        let mut command = Command::new(program);
        command
            .args(FLAGS)
            .args((!settings.headed).then_some("--headless"))
            .args(settings.user_agent.as_ref().map(|name| format!("--user-agent={name}")))
            .arg(format!("--lang={}", settings.region.locale))
            .arg(format!("--accept-lang={}", settings.region.languages()))
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--window-size={},{}", settings.viewport.width, settings.viewport.height))
            .arg(format!("--user-data-dir={}", profile.folder.display()))
            .env("TZ", &settings.region.timezone)
            .env("LANGUAGE", settings.region.locale.replace('-', "_"))
            // A crashed page's memory would otherwise pile up in the user's own Chromium folder.
            .env("BREAKPAD_DUMP_LOCATION", profile.folder.join("crashes"))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            // Its own group, so that Ctrl-C reaches only us, and one signal ends every helper behind a wrapper script.
            .process_group(0)
            .fd_mappings(vec![
                FdMapping { parent_fd: its_input.into(), child_fd: 3 },
                FdMapping { parent_fd: its_output.into(), child_fd: 4 },
            ])?;
        let mut child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        let stderr = child.stderr.take().context("the browser has no error stream")?;
        let process = Self { child, _lifeline: (to_browser, from_browser), profile };
        let endpoint = tokio::time::timeout(Duration::from_secs(60), read_endpoint(stderr)).await;
        let endpoint = endpoint.unwrap_or_else(|_| Err(anyhow!("it named no debugging port within 60 s")));
        Ok((process, endpoint.with_context(|| format!("{} did not start as a browser", program.display()))?))
    }

    /// A folder that goes when the browser does.
    pub fn scratch(&self) -> &Path {
        &self.profile.folder
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
    }
}

async fn read_endpoint(stderr: ChildStderr) -> Result<Url> {
    let (mut lines, mut said) = (BufReader::new(stderr).split(b'\n'), VecDeque::new());
    while let Some(line) = lines.next_segment().await? {
        let line = String::from_utf8_lossy(&line).into_owned();
        if let Some(address) = line.strip_prefix("DevTools listening on ") {
            // The browser would stall on a full pipe.
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_segment().await {} });
            return Ok(Url::parse(address.trim())?);
        }
        said.push_back(crate::text::printable(&line, 300));
        said.drain(..said.len().saturating_sub(4));
    }
    let said = Vec::from(said).join("\n  ");
    bail!("it ended at once. Check that it runs by itself, or give another with --browser. It said:\n  {said}")
}
