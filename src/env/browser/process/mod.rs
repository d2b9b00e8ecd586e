//! Finds, starts and ends the browser's processes. It must not know the protocol that is then spoken with them.

mod flags;
mod profile;
pub mod remote;
pub mod version;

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

use crate::domain::settings::BrowserSettings;
use crate::text::printable;
use profile::Profile;

const KNOWN_PROGRAMS: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chromium-headless-shell",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];

const START_TIMEOUT: Duration = Duration::from_secs(60);
/// If the browser fails to start, the error quotes this many of the last lines that it printed.
const QUOTED_LINES: usize = 4;

/// Returns the path of the named browser, or else of the first known one that is installed.
pub fn find_program(named: Option<&Path>) -> Result<PathBuf> {
    match named {
        Some(path) => which::which(path)
            .map_err(|_| anyhow!("{} is not a program; give a Chromium with --browser or CHROME", path.display())),
        None => KNOWN_PROGRAMS.iter().find_map(|name| which::which(name).ok()).context(
            "found no Chromium or Chrome. Install one (on Debian: apt install chromium), \
             or give its path with --browser",
        ),
    }
}

/// A running browser. Dropping it kills all its processes and removes its profile.
pub struct BrowserProcess {
    child: Child,
    /// The browser ends when its debugging pipes close, so it cannot outlive this process.
    _pipe_to_browser: PipeWriter,
    _pipe_from_browser: PipeReader,
    profile: Profile,
}

impl BrowserProcess {
    /// Returns the process, and the address of its debugging socket.
    pub async fn spawn(program: &Path, settings: &BrowserSettings) -> Result<(Self, Url)> {
        let profile = Profile::create(&std::env::temp_dir())
            .context("cannot make a browser profile; check TMPDIR and its free space")?;
        let (browser_input, to_browser) = std::io::pipe()?;
        let (from_browser, browser_output) = std::io::pipe()?;
        let mut command = Command::new(program);
        command
            .args(flags::for_settings(settings, &profile.folder))
            .env("TZ", &settings.region.timezone)
            .env("LANGUAGE", settings.region.locale.replace('-', "_"))
            // A crashed page's memory would otherwise pile up in the user's own Chromium folder.
            .env("BREAKPAD_DUMP_LOCATION", profile.folder.join("crashes"))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            // In a group of its own, the browser does not get the user's Ctrl-C, and one signal ends every helper,
            // even behind a wrapper script.
            .process_group(0)
            .fd_mappings(vec![
                FdMapping { parent_fd: browser_input.into(), child_fd: 3 },
                FdMapping { parent_fd: browser_output.into(), child_fd: 4 },
            ])?;
        let mut child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        let stderr = child.stderr.take().context("the browser has no error stream")?;
        let process = Self { child, _pipe_to_browser: to_browser, _pipe_from_browser: from_browser, profile };
        let endpoint = tokio::time::timeout(START_TIMEOUT, read_endpoint(stderr)).await;
        let endpoint = endpoint
            .unwrap_or_else(|_| Err(anyhow!("it named no debugging port within {} s", START_TIMEOUT.as_secs())));
        Ok((process, endpoint.with_context(|| format!("{} did not start as a browser", program.display()))?))
    }

    /// Returns a folder that is removed when the browser ends.
    pub fn temp_folder(&self) -> &Path {
        &self.profile.folder
    }
}

impl Drop for BrowserProcess {
    fn drop(&mut self) {
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
    }
}

/// Reads the browser's output until it names the address of its debugging socket.
async fn read_endpoint(stderr: ChildStderr) -> Result<Url> {
    let mut lines = BufReader::new(stderr).split(b'\n');
    let mut last_lines = VecDeque::new();
    while let Some(line) = lines.next_segment().await? {
        let line = String::from_utf8_lossy(&line).into_owned();
        if let Some(address) = line.strip_prefix("DevTools listening on ") {
            // The browser would stall on a full pipe.
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_segment().await {} });
            return Ok(Url::parse(address.trim())?);
        }
        last_lines.push_back(printable(&line, 300));
        if last_lines.len() > QUOTED_LINES {
            last_lines.pop_front();
        }
    }
    let output = Vec::from(last_lines).join("\n  ");
    bail!("it ended at once. Check that it runs by itself, or give another with --browser. It said:\n  {output}")
}
