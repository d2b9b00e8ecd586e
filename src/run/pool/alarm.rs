//! Tells when lost episodes are more likely one fault than many, so that a run should stop.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::domain::observation::PageErrorKind;
use crate::store::trace::{ErrorSource, Outcome};

/// After this many episodes in a row lost by the harness, the rest would be lost too.
const MOST_ERRORS: usize = 3;
/// When this many sites in a row take no connection, the fault is more likely this machine's than theirs.
const MOST_SILENT_SITES: usize = 10;

#[derive(Default, Serialize, Deserialize)]
pub struct Alarm {
    /// Of each run's latest episodes.
    errors: HashMap<String, usize>,
    silent: HashSet<String>,
}

impl Alarm {
    /// A retry's episodes are the lost ones, so many in a row are lost again where nothing is wrong with the run.
    pub fn hear(&mut self, run: String, public_site: Option<String>, outcome: &Outcome, is_retry: bool) -> Result<()> {
        if is_retry && outcome.is_lost() {
            return Ok(());
        }
        let errors = self.errors.entry(run).or_default();
        // One damaged video loses ten items in a row, and says nothing of the next.
        let is_ours = matches!(outcome, Outcome::Error { culprit, .. } if *culprit != ErrorSource::Data);
        *errors = if is_ours { *errors + 1 } else { 0 };
        match (outcome, public_site) {
            (Outcome::Unreachable { evidence }, Some(site)) if evidence.kind == PageErrorKind::Network => {
                _ = self.silent.insert(site)
            }
            _ => self.silent.clear(),
        }
        let (why, remedy) = (outcome.detail().unwrap_or_default(), "add --retry to do them again");
        ensure!(
            *errors < MOST_ERRORS,
            "{MOST_ERRORS} episodes in a row were lost, since {why}. Mend that, and {remedy}"
        );
        ensure!(
            self.silent.len() < MOST_SILENT_SITES,
            "{MOST_SILENT_SITES} different sites in a row could not be reached ({why}). Check this machine's network, and {remedy}"
        );
        Ok(())
    }
}
