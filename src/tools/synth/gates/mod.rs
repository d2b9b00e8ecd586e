//! The four gates that a draft must pass to become a question. A draft meets a gate only if it has passed all earlier
//! ones. The gates do not know where their results are stored.

mod answers;
mod evidence;
mod search;

use anyhow::Result;

pub use search::usable_searches;

use super::candidate::Candidate;
use super::draft::Draft;
use super::form::FormDialect;
use super::{Synth, SynthRole};
use crate::domain::task::Task;
use crate::store::trace::Run;

impl Synth<'_> {
    /// Plays the tasks in this role. Returns `None`, and starts no run, if there are none.
    async fn play(&self, role: SynthRole, tasks: Vec<Task>, form: Option<FormDialect>) -> Result<Option<Run>> {
        if tasks.is_empty() { Ok(None) } else { self.roles.play(role, tasks, form).await.map(Some) }
    }
}

/// Returns the candidates that have passed every gate so far, each with a copy of its draft.
fn survivors(candidates: &mut [Candidate]) -> Vec<(Draft, &mut Candidate)> {
    candidates.iter_mut().filter_map(|candidate| Some((candidate.surviving_draft()?.clone(), candidate))).collect()
}
