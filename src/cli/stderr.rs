//! Messages and the log on stderr. They are written above any progress bar, and never over it.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{MultiProgress, ProgressDrawTarget};
use tracing_subscriber::EnvFilter;

pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    /// One JSON object on each line, and no progress bar
    Json,
}

pub fn start_logging(format: LogFormat, filter: Option<&str>) {
    let filter = EnvFilter::new(filter.unwrap_or("gilnun=info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| AboveBars).with_target(false);
    IS_JSON.store(format == LogFormat::Json, Ordering::Relaxed);
    if is_json() {
        BARS.set_draw_target(ProgressDrawTarget::hidden());
        _ = log.json().flatten_event(true).try_init();
    } else {
        _ = log.with_ansi(io::stderr().is_terminal()).try_init();
    }
}

pub fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

pub fn say(line: impl Display) {
    if is_json() { tracing::info!("{line}") } else { _ = AboveBars.write_all(format!("{line}\n").as_bytes()) }
}

pub fn fail(error: &anyhow::Error) {
    if is_json() { tracing::error!("{error:#}") } else { say(format!("error: {error:#}")) }
}

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
