//! Messages and the log on stderr. They are written above any progress bar, with their control characters escaped.

use std::fmt::{self, Debug, Display};
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{MultiProgress, ProgressDrawTarget};
use tracing::field::Field;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::{Writer, debug_fn};

use crate::text::escape_controls;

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
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    IS_JSON.store(format == LogFormat::Json, Ordering::Relaxed);
    if is_json() {
        BARS.set_draw_target(ProgressDrawTarget::hidden());
        _ = log.json().flatten_event(true).with_writer(|| Escaping).try_init();
    } else {
        // The log has colours of its own, so only the fields of each line are escaped.
        let log = log.fmt_fields(debug_fn(write_field).delimited(" ")).with_writer(|| AboveBars);
        _ = log.with_ansi(io::stderr().is_terminal()).try_init();
    }
}

fn write_field(line: &mut Writer, field: &Field, value: &dyn Debug) -> fmt::Result {
    let text = if field.name() == "message" { format!("{value:?}") } else { format!("{field}={value:?}") };
    line.write_str(&escape_controls(&text))
}

pub fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

pub fn say(line: impl Display) {
    if is_json() { tracing::info!("{line}") } else { _ = Escaping.write_all(format!("{line}\n").as_bytes()) }
}

pub fn fail(error: &anyhow::Error) {
    if is_json() { tracing::error!("{error:#}") } else { say(format!("error: {error:#}")) }
}

/// Prints the help, or an error in the flags. An error that quotes a control character loses its colours.
pub fn print_usage(usage: &clap::Error) {
    let is_safe = usage.context().map(|(_, value)| value.to_string()).all(|text| escape_controls(&text) == text);
    if is_safe { _ = usage.print() } else { say(usage.to_string().trim_end()) }
}

struct Escaping;

impl Write for Escaping {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        AboveBars.write_all(escape_controls(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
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
