//! Shows a run's progress: a line for each finished episode, and on a terminal a bar below those lines.

use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::stderr::{self, BARS};
use crate::domain::chat::Usage;
use crate::domain::verdict::Ruling;
use crate::run::frontend::{FinishedEpisode, Progress};
use crate::run::time_left::TimeLeft;
use crate::store::trace::{Episode, Run, Status, Step};
use crate::text::{dollars, printable};

pub struct RunProgress {
    bar: ProgressBar,
    total: usize,
    has_several_runs: bool,
    counts: Mutex<Counts>,
    time_left: Mutex<TimeLeft>,
}

#[derive(Default)]
struct Counts {
    outcomes: BTreeMap<Status, usize>,
    passed: usize,
    usage: Usage,
    latest_step: String,
}

impl RunProgress {
    pub fn new(total: usize, has_several_runs: bool) -> Self {
        let style = ProgressStyle::with_template("{spinner} {bar:24} {pos}/{len}  {elapsed}  {prefix}\n  {wide_msg}");
        let bar = BARS.add(ProgressBar::new(total as u64).with_style(style.unwrap_or(ProgressStyle::default_bar())));
        bar.enable_steady_tick(Duration::from_millis(200));
        let time_left = Mutex::new(TimeLeft::starting_at(Timestamp::now()));
        Self { bar, total, has_several_runs, counts: Mutex::default(), time_left }
    }

    fn show(&self, counts: &Counts) {
        let mut prefix = format!("{} tokens", HumanCount(counts.usage.tokens()));
        if let Some(cost) = counts.usage.cost {
            prefix += &format!(" ({})", dollars(cost));
        }
        let time_left = self.time_left.lock();
        if time_left.is_waiting() {
            prefix += ", waiting";
        } else if let Some(estimate) = time_left.estimate(Timestamp::now()) {
            prefix += &format!(", about {} left", HumanDuration(estimate));
        }
        self.bar.set_prefix(prefix);
        let mut parts: Vec<_> =
            counts.outcomes.iter().map(|(status, count)| format!("{count} {}", status.name())).collect();
        if counts.passed > 0 {
            parts.push(format!("{} passed", counts.passed));
        }
        parts.push(counts.latest_step.clone());
        self.bar.set_message(parts.join(" · "));
    }
}

impl Drop for RunProgress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Progress for RunProgress {
    fn stepped(&self, task_id: &str, step: &Step) {
        let mut counts = self.counts.lock();
        counts.usage += step.turn.reply.as_ref().and_then(|reply| reply.usage).unwrap_or_default();
        counts.latest_step = format!("{}, step {}", printable(task_id, 40), step.index + 1);
        self.time_left.lock().note_step(Timestamp::now());
        self.show(&counts);
    }

    fn waits_until(&self, next_try: Option<Timestamp>) {
        self.time_left.lock().note_wait(next_try, Timestamp::now());
        self.show(&self.counts.lock());
    }

    fn finished(&self, run: &Run, FinishedEpisode { episode, verdict }: &FinishedEpisode) {
        let success = verdict.as_ref().and_then(|verdict| verdict.success);
        let mut counts = self.counts.lock();
        *counts.outcomes.entry(episode.outcome.status()).or_default() += 1;
        counts.passed += usize::from(success == Some(true));
        let done: usize = counts.outcomes.values().sum();
        self.time_left.lock().note_finished(done, self.total, Timestamp::now());
        self.bar.inc(1);
        self.show(&counts);

        let run_prefix = if self.has_several_runs { format!("{}: ", run.name()) } else { String::new() };
        let line = format!("[{done}/{}] {run_prefix}{}", self.total, describe(episode, success));
        if !stderr::is_json() {
            return stderr::say(line);
        }
        tracing::info!(
            event = "episode",
            run = run.name(),
            task = episode.task.id,
            repeat = episode.repeat,
            status = episode.outcome.status().name().replace(' ', "_"),
            success,
            steps = episode.totals.steps,
            done,
            total = self.total,
            "{line}"
        );
    }
}

/// Such as `rail-fare (4 steps, pass) answered: 52,800원`.
fn describe(episode: &Episode, success: Option<bool>) -> String {
    let steps = episode.totals.steps;
    let plural = if steps == 1 { "" } else { "s" };
    let ruling = if success.is_some() { format!(", {}", Ruling::of(success)) } else { String::new() };
    let line = format!("{} ({steps} step{plural}{ruling}) {}", episode.id().name(), episode.outcome.status().name());
    let fidelity = episode.replay.as_ref().map(|replay| match replay.divergences.first() {
        Some(first) => format!("diverged at {first}"),
        None if replay.not_compared > 0 => format!("{} of its steps not compared", replay.not_compared),
        None => "faithful".to_owned(),
    });
    match fidelity.as_deref().or(episode.outcome.detail()).or(episode.answer.as_deref()) {
        Some(detail) if !detail.is_empty() => format!("{line}: {}", printable(detail, 160)),
        _ => line,
    }
}
