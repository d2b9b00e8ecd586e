//! `spending.jsonl`: a line for every call that a provider charged for, whatever became of its episode.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Run, SPENDING};
use crate::chat::{Reply, Request};
use crate::model::{Bill, Model};
use crate::remote::{RemoteError, Setbacks, persist};

const AGENT: &str = "agent";

/// Where one spender's calls are entered. The default enters them nowhere.
#[derive(Clone, Default)]
pub struct Ledger(Option<(PathBuf, String)>);

#[derive(Serialize, Deserialize)]
struct Line {
    at: Timestamp,
    /// `agent`, or a judge's name.
    by: String,
    #[serde(flatten)]
    bill: Bill,
}

/// The sum of a ledger, in US dollars.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Spending {
    pub calls: usize,
    /// Of those, the ones whose cost is unknown.
    pub unpriced: usize,
    #[serde(skip)]
    pub agent_unpriced: usize,
    /// Of all the calls. Absent while any is unpriced, or if there is none.
    pub cost: Option<f64>,
    /// These two are of the priced calls alone.
    pub agent: f64,
    pub judges: f64,
    pub priced_by: BTreeSet<String>,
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
        Ok(paths.map(read).collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn spending(&self) -> Result<Spending> {
        Ok(Spending::of(&self.spending_lines()?))
    }
}

impl Spending {
    pub fn priced(&self) -> f64 {
        self.agent + self.judges
    }

    pub fn of(ledger: &[u8]) -> Self {
        let mut sum = Self::default();
        for line in ledger.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
            // A line that a full disk tore is still a call.
            let line = serde_json::from_slice::<Line>(line).ok();
            let is_agents = line.as_ref().is_none_or(|line| line.by == AGENT);
            sum.calls += 1;
            match line.and_then(|Line { bill, .. }| Some((bill.usage?.cost?, bill.priced_by))) {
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

impl Ledger {
    /// Calls the model until it answers or `retries` are used up, and enters all that this costs.
    pub async fn ask(
        &self,
        model: &dyn Model,
        request: &Request,
        retries: usize,
        setbacks: &mut Setbacks,
    ) -> Result<Reply, RemoteError> {
        let pay = |bill| self.enter(bill);
        let reply = persist(|| model.complete(request, &pay), retries, setbacks).await?;
        setbacks.lost += reply.waited;
        Ok(reply)
    }

    fn enter(&self, bill: Bill) -> Result<(), RemoteError> {
        let Some((path, by)) = &self.0 else { return Ok(()) };
        let line = Line { at: Timestamp::now(), by: by.clone(), bill };
        let append = || {
            File::options()
                .create(true)
                .append(true)
                .open(path)?
                .write_all(format!("{}\n", serde_json::to_string(&line)?).as_bytes())
        };
        append().map_err(|error| {
            RemoteError::fatal(format!("cannot write {}: {error}; check the disk's free space", path.display()))
        })
    }
}
