//! Chooses the browser for a test, and starts one that gilnun does not own.

use std::path::PathBuf;
use std::process::Command;

use super::{ChildGuard, Rig, wait_until};

/// The browser that a test asks for. If `CHROME` is set, it takes the place of both real ones.
#[derive(Clone, Copy)]
pub enum Browser {
    /// The full Chromium or Chrome, which gilnun finds by itself on a user's machine.
    Chromium,
    /// Chromium's headless shell, which takes much less CPU time. Where it is missing, the full browser is used.
    HeadlessShell,
    None,
}

impl Browser {
    /// Returns the value for `CHROME`, or `None` to leave that variable as it is.
    pub(super) fn program(self) -> Option<PathBuf> {
        match self {
            Self::Chromium => None,
            Self::HeadlessShell if std::env::var_os("CHROME").is_some() => None,
            Self::HeadlessShell => which::which("chromium-headless-shell").ok(),
            Self::None => Some("this-test-asked-for-no-browser".into()),
        }
    }
}

/// Starts the rig's browser with these flags, and returns it with its DevTools port.
pub fn start_browser(rig: &Rig, flags: &[&str]) -> (ChildGuard, String) {
    let profile = tempfile::tempdir_in(&rig.folder).unwrap().keep();
    let mut command = Command::new(rig.browser.program().unwrap_or_else(|| program_that_gilnun_finds(rig)));
    command.args([
        "--headless",
        "--remote-debugging-port=0",
        "--disable-background-networking",
        "--no-first-run",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--disable-features=AutofillServerCommunication",
    ]);
    if rustix::process::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    command.arg(format!("--user-data-dir={}", profile.display())).args(flags).arg("about:blank");
    let browser = ChildGuard::new(command.env("TMPDIR", rig.folder.path()));

    let port = || {
        let text = std::fs::read_to_string(profile.join("DevToolsActivePort")).ok()?;
        Some(text.split_once('\n')?.0.to_owned())
    };
    wait_until("the browser listens", || port().is_some());
    (browser, port().unwrap())
}

/// The first line of `gilnun doctor` ends with the browser's path.
fn program_that_gilnun_finds(rig: &Rig) -> PathBuf {
    let findings = rig.exec("doctor").stdout;
    let (_, path) = findings.lines().next().unwrap().split_once(" at ").unwrap();
    path.into()
}
