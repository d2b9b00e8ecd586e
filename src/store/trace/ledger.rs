//! Keeps `spending.jsonl`, which has a line for every call that a provider charged for. The calls that never got a
//! reply are read with it. It does not know what became of a call's episode.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Run;
use super::damage::Remedy;
use super::layout::SPENDING_FILE;
use super::open_calls::OpenCalls;
use crate::domain::chat::Usage;
use crate::files::limit;
use crate::model::{CallCost, CallObserver, CostBudget, Prices};
use crate::net::remote::RemoteError;
use crate::text::secret::MaskScope;

const AGENT: &str = "agent";
/// Every line begins with this.
const LINE_START: &str = "{\"at\":";
/// This much of the ledger is kept free for the calls that are under way.
const BYTES_FOR_OPEN_CALLS: u64 = 16 << 20;

/// Records the calls of one caller: the agent, or a judge. The default ledger records nothing.
#[derive(Clone, Default)]
pub struct Ledger(Option<LedgerFile>);

#[derive(Clone)]
struct LedgerFile {
    run_folder: PathBuf,
    caller: String,
    backup: Option<Arc<dyn LedgerBackup>>,
}

/// Keeps a copy of a ledger and its open calls on another machine.
#[async_trait]
pub trait LedgerBackup: Debug + Send + Sync {
    /// Returns when the copy is up to date. No call is sent before that.
    async fn update(&self) -> Result<(), RemoteError>;
}

#[derive(Serialize, Deserialize)]
struct LedgerLine {
    at: Timestamp,
    /// This is `agent`, or a judge's name.
    #[serde(rename = "by")]
    caller: String,
    #[serde(flatten)]
    call: CallCost,
}

/// The sum of a ledger, in US dollars.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Spending {
    pub calls: usize,
    /// How many of `calls` have an unknown cost.
    pub unpriced: usize,
    /// How many of `unpriced` the agent made.
    #[serde(skip)]
    pub agent_unpriced: usize,
    #[serde(skip)]
    input_tokens: u64,
    /// The ledger has lost some of its lines.
    #[serde(skip)]
    pub is_damaged: bool,
    /// The number of calls that gave no whole reply. They are not in `calls`, but a provider may have charged for them.
    pub timed_out: usize,
    /// The cost of all the calls. It is absent if any call is unpriced, or if there is no call.
    pub cost: Option<f64>,
    /// The cost of the agent's priced calls.
    pub agent: f64,
    /// The cost of the judges' priced calls.
    pub judges: f64,
    /// Where the prices came from. See [`CallCost::priced_by`].
    pub priced_by: BTreeSet<String>,
}

/// Whose calls count towards `--max-cost`.
#[derive(Clone, Copy, PartialEq)]
pub enum CostScope {
    All,
    Judges,
}

impl Run {
    /// Returns the ledger for a judge's calls, or for the agent's if no judge is named.
    pub fn ledger(&self, judge: Option<&str>) -> Ledger {
        let caller = judge.unwrap_or(AGENT).to_owned();
        Ledger(Some(LedgerFile { run_folder: self.folder.clone(), caller, backup: self.ledger_backup.clone() }))
    }

    pub fn spending_path(&self) -> PathBuf {
        self.folder.join(SPENDING_FILE)
    }

    /// Returns the lines of the run's ledger and of its open calls, followed by those of its shards.
    pub fn spending_lines(&self) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        for run in self.self_and_shards() {
            let path = run.spending_path();
            if path.exists() {
                let read = limit::read_regular(&path, limit::MAX_LEDGER_BYTES);
                lines.extend(read.map_err(|error| self.read_error(&path, error, Remedy::Restore))?);
            }
            let open_calls = OpenCalls::in_run(&run.folder).lines();
            lines
                .extend(open_calls.with_context(|| format!("cannot read the open calls in {}", run.folder.display()))?);
        }
        Ok(match &self.masked_view {
            Some(view) => view.masks.folders.bytes(&lines, MaskScope::Prose).into_owned(),
            None => lines,
        })
    }

    /// Sums the ledger. If it has fewer tokens than the run's episodes and verdicts say that they `used`, it has lost
    /// lines, and the cost is unknown.
    pub fn spending(&self, used: impl IntoIterator<Item = Usage>) -> Result<Spending> {
        let Some(lines) = self.skip_damaged(self.spending_lines())? else {
            return Ok(Spending { is_damaged: true, ..Spending::default() });
        };
        let mut spending = Spending::of(&lines);
        let used_tokens = used.into_iter().map(|usage| usage.input_tokens).fold(0, u64::saturating_add);
        spending.is_damaged |= spending.input_tokens < used_tokens;
        if spending.is_damaged {
            let cause = "it lacks some calls, so the run's cost is unknown";
            self.note_damage(self.damage(&self.spending_path(), cause, Remedy::Restore));
            spending.cost = None;
        }
        Ok(spending)
    }

    /// See [`spent_towards_cap`]. It is never less than what the episodes and verdicts themselves have cost, in case the
    /// ledger has lost lines.
    pub fn spent_towards_cap(&self, scope: CostScope, budget: &CostBudget) -> Result<f64> {
        let in_ledger = spent_towards_cap(&self.spending_lines()?, scope, &budget.prices);
        if budget.cap.is_none() {
            return Ok(in_ledger);
        }
        let mut used = Vec::new();
        for episode_id in &self.manifest.planned {
            let Some(episode) = self.episode(episode_id)? else { continue };
            if scope == CostScope::All {
                used.push(episode.totals.usage);
            }
            used.extend(self.verdicts(episode_id)?.iter().filter_map(|verdict| verdict.usage));
        }
        let in_records = used.iter().filter_map(|usage| usage.cost).sum();
        self.spending(used)?;
        Ok(in_ledger.max(in_records))
    }
}

/// Parses a ledger. A line that a full disk cut short still stands for a call, and is returned as `None`.
fn parse_lines(ledger: &[u8]) -> Vec<Option<LedgerLine>> {
    // The next line may follow an incomplete one with no line break.
    let text = String::from_utf8_lossy(ledger).replace(LINE_START, &format!("\n{LINE_START}"));
    text.lines().filter(|line| !line.trim().is_empty()).map(|line| serde_json::from_str(line).ok()).collect()
}

/// Returns whether the ledger has a reply to this judge, or to the agent if no judge is named.
#[cfg(feature = "temporal")]
pub fn has_answered(ledger: &[u8], judge: Option<&str>) -> bool {
    let is_reply = |LedgerLine { caller, call, .. }: &LedgerLine| {
        caller == judge.unwrap_or(AGENT) && !call.failed && !call.timed_out
    };
    parse_lines(ledger).iter().flatten().any(is_reply)
}

/// Returns the amount that `--max-cost` counts as spent.
///
/// A call whose cost is unknown is never free. It counts at today's price if it stated its usage, or else at its
/// estimate, or else as the costliest call in the ledger.
pub fn spent_towards_cap(ledger: &[u8], scope: CostScope, prices: &Prices) -> f64 {
    let cost_of = |LedgerLine { call, .. }: &LedgerLine| {
        let at_todays_price = || Some(prices.of(&call.model)?.cost(call.usage.as_ref()?));
        call.cost().or(call.estimate).or_else(at_todays_price)
    };
    let is_counted =
        |line: &&Option<LedgerLine>| scope == CostScope::All || line.as_ref().is_none_or(|line| line.caller != AGENT);
    let lines = parse_lines(ledger);
    let costliest = lines.iter().flatten().filter_map(cost_of).fold(0.0, f64::max);
    lines.iter().filter(is_counted).map(|line| line.as_ref().and_then(cost_of).unwrap_or(costliest)).sum()
}

impl Spending {
    pub fn of(ledger: &[u8]) -> Self {
        let mut spending = Self::default();
        for line in parse_lines(ledger) {
            match line {
                Some(line) => spending.add(line),
                // The caller of an incomplete line is unknown, so it may have been the agent.
                None => {
                    spending.add_unpriced(true);
                    spending.is_damaged = true;
                }
            }
        }
        if spending.calls > 0 && spending.unpriced == 0 {
            spending.cost = Some(spending.priced());
        }
        spending
    }

    /// Returns the cost of all the calls that have a price.
    pub fn priced(&self) -> f64 {
        self.agent + self.judges
    }

    fn add(&mut self, LedgerLine { caller, call, .. }: LedgerLine) {
        if call.timed_out {
            self.timed_out += 1;
            return;
        }
        let is_agent = caller == AGENT;
        if let Some(usage) = call.usage {
            self.input_tokens = self.input_tokens.saturating_add(usage.input_tokens);
        }
        let Some(cost) = call.cost() else {
            self.add_unpriced(is_agent);
            return;
        };
        self.calls += 1;
        if is_agent {
            self.agent += cost;
        } else {
            self.judges += cost;
        }
        if let Some(source) = call.priced_by {
            self.priced_by.insert(source);
        }
    }

    fn add_unpriced(&mut self, is_agent: bool) {
        self.calls += 1;
        self.unpriced += 1;
        self.agent_unpriced += usize::from(is_agent);
    }
}

#[async_trait]
impl CallObserver for Ledger {
    /// Fails on a full disk, so that no call is made that cannot be recorded.
    async fn before_call(&self, call_id: Uuid, if_unanswered: CallCost) -> Result<(), RemoteError> {
        let Some(file) = &self.0 else { return Ok(()) };
        file.require_room()?;
        let open_calls = OpenCalls::in_run(&file.run_folder);
        let added = file.line(if_unanswered).and_then(|line| open_calls.add(call_id, &line));
        added.map_err(|error| file.cannot_write(&error))?;
        match &file.backup {
            Some(backup) => backup.update().await.inspect_err(|_| _ = open_calls.remove(call_id)),
            None => Ok(()),
        }
    }

    fn after_call(&self, call_id: Uuid, cost: Option<CallCost>) -> Result<(), RemoteError> {
        let Some(file) = &self.0 else { return Ok(()) };
        file.close_call(call_id, cost).map_err(|error| file.cannot_write(&error))
    }
}

impl LedgerFile {
    /// A ledger that is over its limit could not be read again.
    fn require_room(&self) -> Result<(), RemoteError> {
        let path = self.run_folder.join(SPENDING_FILE);
        if path.metadata().is_ok_and(|file| file.len() + BYTES_FOR_OPEN_CALLS > limit::MAX_LEDGER_BYTES) {
            return Err(RemoteError::fatal(format!(
                "{} has reached the limit of {} GB; split a run of this size with --shard",
                path.display(),
                limit::MAX_LEDGER_BYTES >> 30
            )));
        }
        Ok(())
    }

    fn line(&self, call: CallCost) -> io::Result<Vec<u8>> {
        let line = LedgerLine { at: Timestamp::now(), caller: self.caller.clone(), call };
        Ok((serde_json::to_string(&line)? + "\n").into_bytes())
    }

    /// If the ledger has no room for the call's line, the line stays in the call's own file.
    fn close_call(&self, call_id: Uuid, cost: Option<CallCost>) -> io::Result<()> {
        let open_calls = OpenCalls::in_run(&self.run_folder);
        if let Some(cost) = cost {
            let line = self.line(cost)?;
            append(&self.run_folder.join(SPENDING_FILE), &line)
                .inspect_err(|_| _ = open_calls.replace(call_id, &line))?;
        }
        open_calls.remove(call_id)
    }

    fn cannot_write(&self, error: &io::Error) -> RemoteError {
        let path = self.run_folder.join(SPENDING_FILE);
        RemoteError::of_local_file(&format!("cannot write {}", path.display()), error)
    }
}

/// Appends all of the lines to a ledger, or none. If its last line is incomplete, a line break is added first.
pub(super) fn append(ledger: &Path, lines: &[u8]) -> io::Result<()> {
    let mut file = File::options().read(true).create(true).append(true).open(ledger)?;
    // Without the lock, undoing a write could remove another caller's line. Some file systems have no locks.
    let is_locked = file.lock().is_ok();
    let length = file.metadata()?.len();
    let mut last_byte = [b'\n'];
    if let Some(last_offset) = length.checked_sub(1) {
        file.read_exact_at(&mut last_byte, last_offset)?;
    }
    let line_break: &[u8] = if last_byte == [b'\n'] { b"" } else { b"\n" };
    let written = file.write_all(&[line_break, lines].concat());
    if written.is_err() && is_locked {
        _ = file.set_len(length);
    }
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(caller: &str, usage: &str) -> String {
        format!(r#"{{"at":"2027-01-01T00:00:00Z","by":"{caller}","model":"compat/m","usage":{usage},"failed":false}}"#)
    }

    #[tokio::test]
    async fn no_call_is_made_that_could_take_the_ledger_over_its_limit() {
        let folder = tempfile::tempdir().unwrap();
        File::create(folder.path().join(SPENDING_FILE)).unwrap().set_len(limit::MAX_LEDGER_BYTES - 1000).unwrap();
        let file = LedgerFile { run_folder: folder.path().to_owned(), caller: AGENT.to_owned(), backup: None };
        let call = serde_json::from_str(&line(AGENT, "null")).unwrap();
        let error = Ledger(Some(file)).before_call(Uuid::nil(), call).await.unwrap_err();
        assert!(error.message.contains("limit of 1 GB"), "{error}");
    }

    #[test]
    fn a_line_that_is_cut_short_anywhere_spoils_no_other_line_and_counts_as_the_costliest() {
        let cheap = line("agent", r#"{"cost":1}"#);
        let costly = line("grader:m", r#"{"cost":3}"#);
        let prices = Prices::load(None).unwrap();
        for length in 1..cheap.len() {
            let ledger = format!("{cheap}\n{}{costly}\n", &cheap[..length]);
            let spending = Spending::of(ledger.as_bytes());
            assert_eq!((spending.calls, spending.priced(), spending.cost), (3, 4.0, None), "{ledger}");
            let spent =
                [CostScope::All, CostScope::Judges].map(|scope| spent_towards_cap(ledger.as_bytes(), scope, &prices));
            assert_eq!(spent, [7.0, 6.0]);
        }
    }
}
