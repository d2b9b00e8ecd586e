//! Stops a run when its lost episodes probably have one cause, which would lose the rest too.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::run::unreached::MAX_UNREACHABLE_SITES;
use crate::store::trace::{ErrorSource, Outcome};

/// If the harness or a provider loses this many episodes in a row, it would lose the rest too.
const MAX_ERRORS: usize = 10;
/// Fewer are enough if no episode has worked yet, since the set-up is then probably wrong.
const MAX_ERRORS_AT_START: usize = 3;
const REMEDY: &str = "add --retry to do them again";

#[derive(Default, Serialize, Deserialize)]
pub struct Alarm {
    /// For each run, the number of its latest episodes that ended in an error.
    errors: HashMap<String, usize>,
    /// The runs in which an episode has ended without an error.
    working_runs: HashSet<String>,
    /// The sites of the latest episodes, as long as none of them accepted a connection.
    unreachable_sites: HashSet<String>,
}

impl Alarm {
    /// Notes an episode's outcome, and fails if the run should stop.
    pub fn check(&mut self, run: String, public_site: Option<String>, outcome: &Outcome, is_retry: bool) -> Result<()> {
        // A retry plays only lost episodes, so it may lose many in a row when nothing is wrong with the run.
        if is_retry && outcome.is_lost() {
            return Ok(());
        }
        if !matches!(outcome, Outcome::Error { .. }) {
            self.working_runs.insert(run.clone());
        }
        let max_errors = if self.working_runs.contains(&run) { MAX_ERRORS } else { MAX_ERRORS_AT_START };
        let errors = self.errors.entry(run).or_default();
        // One damaged video loses ten items in a row, and says nothing about the next video.
        let is_error = matches!(outcome, Outcome::Error { culprit, .. } if *culprit != ErrorSource::Data);
        *errors = if is_error { *errors + 1 } else { 0 };
        match public_site {
            Some(site) if outcome.is_connection_failure() => _ = self.unreachable_sites.insert(site),
            _ => self.unreachable_sites.clear(),
        }
        let cause = outcome.detail().unwrap_or_default();
        ensure!(
            *errors < max_errors,
            "{max_errors} episodes in a row were lost, since {cause}. Fix that, and {REMEDY}"
        );
        ensure!(
            self.unreachable_sites.len() < MAX_UNREACHABLE_SITES,
            "{MAX_UNREACHABLE_SITES} different sites in a row could not be reached ({cause}). \
            Check this machine's network, and {REMEDY}"
        );
        Ok(())
    }
}
