//! Everything that goes to stderr: messages, the log, and a run's progress bar, none writing over another.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{
    DecimalBytes, HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle,
};
use parking_lot::Mutex;
use tracing_subscriber::EnvFilter;

use crate::domain::chat::Usage;
use crate::run::job::{Finished, Job};
use crate::run::pool::Progress;
use crate::store::trace::{Run, Status, Step};
use crate::text::{dollars, printable};

static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    /// One object a line, and no progress bar
    Json,
}

pub fn say(line: impl std::fmt::Display) {
    if is_json() { tracing::info!("{line}") } else { _ = AboveBar.write_all(format!("{line}\n").as_bytes()) }
}

pub fn fail(error: &anyhow::Error) {
    if is_json() { tracing::error!("{error:#}") } else { say(format!("error: {error:#}")) }
}

/// A line every few seconds, which suits a log as well as a terminal.
pub fn downloading(name: &str, have: u64, size: Option<u64>) {
    static TOLD: Mutex<Option<Instant>> = Mutex::new(None);
    let mut told = TOLD.lock();
    if told.is_none_or(|told| told.elapsed() > Duration::from_secs(3)) {
        *told = Some(Instant::now());
        let whole = size.map(|size| format!(" of {}", DecimalBytes(size))).unwrap_or_default();
        say(format!("Downloading {}: {}{whole}", printable(name, 80), DecimalBytes(have)));
    }
}

fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

pub fn start_logging(format: LogFormat) {
    let filter = EnvFilter::new(super::variable("GILNUN_LOG").unwrap_or("gilnun=info".to_owned()));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| AboveBar).with_target(false);
    IS_JSON.store(format == LogFormat::Json, Ordering::Relaxed);
    if is_json() {
        SCREEN.set_draw_target(ProgressDrawTarget::hidden());
        _ = log.json().flatten_event(true).try_init();
    } else {
        _ = log.with_ansi(io::stderr().is_terminal()).try_init();
    }
}

struct AboveBar;

impl Write for AboveBar {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        SCREEN.suspend(|| io::stderr().write_all(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A line for each finished episode, and on a terminal a bar beneath them.
pub struct Bar {
    bar: ProgressBar,
    began: Instant,
    total: usize,
    /// Each line then names its run.
    has_several: bool,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    outcomes: BTreeMap<Status, usize>,
    passed: usize,
    usage: Usage,
    /// At the pace of the episodes finished so far.
    ends: Option<Instant>,
    latest: String,
}

impl Bar {
    pub fn new(total: usize, has_several: bool) -> Self {
        let style = ProgressStyle::with_template("{spinner} {bar:24} {pos}/{len}  {elapsed}  {prefix}\n  {wide_msg}");
        let bar = SCREEN.add(ProgressBar::new(total as u64).with_style(style.unwrap_or(ProgressStyle::default_bar())));
        bar.enable_steady_tick(Duration::from_millis(200));
        Self { bar, began: Instant::now(), total, has_several, counts: Mutex::default() }
    }

    fn show(&self, counts: &Counts) {
        let left = counts
            .ends
            .map(|ends| format!(", about {} left", HumanDuration(ends.saturating_duration_since(Instant::now()))));
        let cost = counts.usage.cost.map(|cost| format!(" ({})", dollars(cost))).unwrap_or_default();
        self.bar.set_prefix(format!("{} tokens{cost}{}", HumanCount(counts.usage.tokens()), left.unwrap_or_default()));
        let mut parts: Vec<_> =
            counts.outcomes.iter().map(|(status, count)| format!("{count} {}", status.name())).collect();
        parts.extend((counts.passed > 0).then(|| format!("{} passed", counts.passed)));
        parts.push(counts.latest.clone());
        self.bar.set_message(parts.join(" · "));
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Progress for Bar {
    fn stepped(&self, job: &Job, step: &Step) {
        let mut counts = self.counts.lock();
        counts.usage += step.turn.reply.as_ref().and_then(|reply| reply.usage).unwrap_or_default();
        counts.latest = format!("{}, step {}", printable(&job.task.id, 40), step.index + 1);
        self.show(&counts);
    }

    fn finished(&self, run: &Run, Finished { episode, verdict }: &Finished) {
        let mut counts = self.counts.lock();
        let success = verdict.as_ref().and_then(|verdict| verdict.success);
        *counts.outcomes.entry(episode.outcome.status()).or_default() += 1;
        counts.passed += usize::from(success == Some(true));
        let done: usize = counts.outcomes.values().sum();
        counts.ends = Some(self.began + self.began.elapsed().mul_f64(self.total as f64 / done as f64));
        self.bar.inc(1);
        self.show(&counts);

        let ruling = if success.is_some() {
            format!(", {}", crate::domain::verdict::Ruling::of(success))
        } else {
            String::new()
        };
        let followed = episode.replay.as_ref().map(|replay| {
            replay.divergences.first().map_or("faithful".to_owned(), |first| format!("diverged at {first}"))
        });
        let detail = followed
            .as_deref()
            .or(episode.outcome.detail())
            .or(episode.answer.as_deref())
            .filter(|detail| !detail.is_empty())
            .map(|detail| format!(": {}", printable(detail, 160)));
        let (name, status, steps) = (episode.id().name(), episode.outcome.status().name(), episode.totals.steps);
        let steps = format!("{steps} step{}", if steps == 1 { "" } else { "s" });
        let whose = if self.has_several { format!("{}: ", run.name()) } else { String::new() };
        let line =
            format!("[{done}/{}] {whose}{name} ({steps}{ruling}) {status}{}", self.total, detail.unwrap_or_default());
        if !is_json() {
            return say(line);
        }
        let (run, task, status) = (run.name(), &episode.task.id, status.replace(' ', "_"));
        let (repeat, steps, total) = (episode.repeat, episode.totals.steps, self.total);
        tracing::info!(event = "episode", run, task, repeat, status, success, steps, done, total, "{line}");
    }
}
