//! `spending.jsonl`: a line for every call that a provider charged for, whatever became of its episode.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Run, SPENDING};
use crate::model::{CallCost, CallObserver, Prices};
use crate::net::remote::RemoteError;
use crate::text::secret::Scope;

const AGENT: &str = "agent";
/// How every line begins.
const LINE_START: &str = "{\"at\":";

/// Where one spender's calls are entered. The default enters them nowhere.
#[derive(Clone, Default)]
pub struct Ledger(Option<(PathBuf, String)>);

#[derive(Serialize, Deserialize)]
struct Line {
    at: Timestamp,
    /// `agent`, or a judge's name.
    by: String,
    #[serde(flatten)]
    bill: CallCost,
}

/// The sum of a ledger, in US dollars.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Spending {
    pub calls: usize,
    /// Of those, the ones whose cost is unknown.
    pub unpriced: usize,
    #[serde(skip)]
    pub agent_unpriced: usize,
    /// Further calls that timed out. A provider may have charged for them.
    pub timed_out: usize,
    /// Of all the calls. Absent while any is unpriced, or if there is none.
    pub cost: Option<f64>,
    /// These two are of the priced calls alone.
    pub agent: f64,
    pub judges: f64,
    pub priced_by: BTreeSet<String>,
}

/// Whose calls count towards a cap.
#[derive(Clone, Copy, PartialEq)]
pub enum Spenders {
    All,
    Judges,
}

impl Run {
    /// A judge's, or else the agent's.
    pub fn ledger(&self, judge: Option<&str>) -> Ledger {
        Ledger(Some((self.spending_path(), judge.unwrap_or(AGENT).to_owned())))
    }

    pub fn spending_path(&self) -> PathBuf {
        self.folder.join(SPENDING)
    }

    /// The ledger's lines, and those of its shards.
    pub fn spending_lines(&self) -> Result<Vec<u8>> {
        let paths = self.with_parts().map(Self::spending_path).filter(|path| path.exists());
        let read = |path: PathBuf| std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()));
        let lines = paths.map(read).collect::<Result<Vec<_>>>()?.concat();
        Ok(self.view.as_ref().map(|view| view.masks.folders.bytes(&lines, Scope::Prose).into_owned()).unwrap_or(lines))
    }

    pub fn spending(&self) -> Result<Spending> {
        Ok(Spending::of(&self.spending_lines()?))
    }

    /// See [`spent_towards_cap`].
    pub fn spent_towards_cap(&self, spenders: Spenders, prices: &Prices) -> Result<f64> {
        Ok(spent_towards_cap(&self.spending_lines()?, spenders, prices))
    }
}

/// A line that a full disk tore is still a call, and is `None`. The next one may follow it with no line break.
fn lines(ledger: &[u8]) -> Vec<Option<Line>> {
    let text = String::from_utf8_lossy(ledger).replace(LINE_START, &format!("\n{LINE_START}"));
    text.lines().filter(|line| !line.trim().is_empty()).map(|line| serde_json::from_str(line).ok()).collect()
}

/// What `--max-cost` takes to be spent. No call is free because its cost is unknown: it counts at today's price if it
/// stated its usage, or else at its estimate, or else as the costliest call of the ledger.
pub fn spent_towards_cap(ledger: &[u8], spenders: Spenders, prices: &Prices) -> f64 {
    let cost = |Line { bill, .. }: &Line| {
        let at_todays_price = || Some(prices.of(&bill.model)?.cost(bill.usage.as_ref()?));
        bill.cost().or(bill.estimate).or_else(at_todays_price)
    };
    let lines = lines(ledger);
    let costliest = lines.iter().flatten().filter_map(cost).fold(0.0, f64::max);
    let counts = |line: &&Option<Line>| spenders == Spenders::All || line.as_ref().is_none_or(|line| line.by != AGENT);
    lines.iter().filter(counts).map(|line| line.as_ref().and_then(cost).unwrap_or(costliest)).sum()
}

impl Spending {
    pub fn priced(&self) -> f64 {
        self.agent + self.judges
    }

    pub fn of(ledger: &[u8]) -> Self {
        let mut sum = Self::default();
        for line in lines(ledger) {
            if line.as_ref().is_some_and(|line| line.bill.timed_out) {
                sum.timed_out += 1;
                continue;
            }
            let is_agents = line.as_ref().is_none_or(|line| line.by == AGENT);
            sum.calls += 1;
            match line.and_then(|Line { bill, .. }| Some((bill.cost()?, bill.priced_by))) {
                Some((cost, priced_by)) => {
                    *if is_agents { &mut sum.agent } else { &mut sum.judges } += cost;
                    sum.priced_by.extend(priced_by);
                }
                None => {
                    sum.unpriced += 1;
                    sum.agent_unpriced += usize::from(is_agents);
                }
            }
        }
        Self { cost: (sum.calls > 0 && sum.unpriced == 0).then_some(sum.priced()), ..sum }
    }
}

impl CallObserver for Ledger {
    /// Fails while the disk that tore the ledger is still full, so that nothing more is paid for.
    fn before_call(&self) -> Result<(), RemoteError> {
        self.append(b"")
    }

    fn charged(&self, bill: CallCost) -> Result<(), RemoteError> {
        let Some((_, by)) = &self.0 else { return Ok(()) };
        let line = serde_json::to_string(&Line { at: Timestamp::now(), by: by.clone(), bill });
        self.append((line.map_err(RemoteError::fatal)? + "\n").as_bytes())
    }
}

impl Ledger {
    fn append(&self, lines: &[u8]) -> Result<(), RemoteError> {
        let Some((path, _)) = &self.0 else { return Ok(()) };
        append(path, lines).map_err(|error| {
            RemoteError::fatal(format!("cannot write {}: {error}; check the disk's free space", path.display()))
        })
    }
}

/// Ends a torn last line first.
pub(super) fn append(ledger: &Path, lines: &[u8]) -> io::Result<()> {
    let mut file = File::options().read(true).create(true).append(true).open(ledger)?;
    let mut last = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    file.write_all(&[if last == [b'\n'] { &b""[..] } else { b"\n" }, lines].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(by: &str, usage: &str) -> String {
        format!(r#"{{"at":"2027-01-01T00:00:00Z","by":"{by}","model":"compat/m","usage":{usage},"failed":false}}"#)
    }

    #[test]
    fn a_line_that_is_torn_anywhere_costs_no_other_line_and_counts_as_the_costliest() {
        let (cheap, dear) = (line("agent", r#"{"cost":1}"#), line("grader:m", r#"{"cost":3}"#));
        let prices = Prices::load(None).unwrap();
        for length in 1..cheap.len() {
            let ledger = format!("{cheap}\n{}{dear}\n", &cheap[..length]);
            let spending = Spending::of(ledger.as_bytes());
            assert_eq!((spending.calls, spending.priced(), spending.cost), (3, 4.0, None), "{ledger}");
            let spent = [Spenders::All, Spenders::Judges].map(|who| spent_towards_cap(ledger.as_bytes(), who, &prices));
            assert_eq!(spent, [7.0, 6.0]);
        }
    }
}
