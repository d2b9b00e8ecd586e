//! This module words the notes that several imports and exports give to the user. It prints nothing.

use crate::store::trace::Run;

/// Takes notes that each state a count, and returns those whose count is not zero.
pub fn nonzero(notes: impl IntoIterator<Item = (usize, String)>) -> Vec<String> {
    notes.into_iter().filter(|(count, _)| *count > 0).map(|(_, note)| note).collect()
}

pub fn episodes_written(count: usize, run: &Run) -> String {
    format!("Episodes written: {count} of {}.", run.manifest.planned.len())
}
