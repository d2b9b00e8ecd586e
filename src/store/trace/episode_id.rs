//! Identifies an episode within a run. It does not know whether the episode has been played.

use serde::{Deserialize, Serialize};

use super::layout::file_name;

/// One repeat of one task. It can have several attempts, and at most one of them is final.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EpisodeId {
    pub task: String,
    /// Repeats are counted from 1.
    pub repeat: u32,
}

impl EpisodeId {
    /// Returns the name of the episode's folder.
    pub fn name(&self) -> String {
        let name = file_name(&self.task);
        if self.repeat == 1 { name } else { format!("{name}.{}", self.repeat) }
    }
}
