//! The user's terminal: results on stdout, questions on stdin, and Ctrl-C.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::BoxFuture;
use indicatif::DecimalBytes;
use parking_lot::Mutex;

use super::progress_bar::RunProgress;
use super::stderr::say;
use crate::run::frontend::{Frontend, Progress};
use crate::run::signals;
use crate::text::{escape_controls, printable};

pub struct Terminal;

impl Frontend for Terminal {
    fn say(&self, line: &str) {
        say(line);
    }

    fn confirm(&self, warning: &str) -> Result<()> {
        ensure!(io::stdin().is_terminal(), "{warning} To agree to that, add --yes");
        say(format!("{warning} Go on? [y/N]"));
        let reply = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(["y", "yes"].contains(&reply.trim().to_lowercase().as_str()), "nothing was sent");
        Ok(())
    }

    fn progress(&self, episodes: usize, has_several_runs: bool) -> Arc<dyn Progress> {
        Arc::new(RunProgress::new(episodes, has_several_runs))
    }

    fn download_listener(&self) -> fn(&str, u64, Option<u64>) {
        report_download
    }

    fn interruption(&self) -> io::Result<BoxFuture<'static, ()>> {
        Ok(Box::pin(signals::interruption()))
    }
}

/// Writes data to stdout, with control characters escaped. It is no error if the reader has stopped, as `head` does.
pub fn print(text: impl Display) -> Result<()> {
    match io::stdout().write_all(with_final_newline(escape_controls(&text.to_string())).as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn with_final_newline(text: String) -> String {
    if text.ends_with('\n') { text } else { text + "\n" }
}

/// Writes a line every few seconds, which suits a log file as well as a terminal.
fn report_download(name: &str, bytes: u64, size: Option<u64>) {
    static LAST_LINE: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last_line = LAST_LINE.lock();
    if last_line.is_none_or(|time| time.elapsed() > Duration::from_secs(3)) {
        *last_line = Some(Instant::now());
        let of_size = size.map(|size| format!(" of {}", DecimalBytes(size))).unwrap_or_default();
        say(format!("Downloading {}: {}{of_size}", printable(name, 80), DecimalBytes(bytes)));
    }
}
