//! Counts how well an archive served an episode.

use serde::{Deserialize, Serialize};

use crate::text;

const MAX_LISTED_MISSES: usize = 20;

/// How well an archive served an episode.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ArchiveUsage {
    /// The number of requests that got a recorded response.
    pub answered: usize,
    /// How many of `answered` matched only after the parts that differ each time were ignored.
    pub loose: usize,
    /// How many of `answered` may show a state that this agent did not cause. Either they were recorded after requests
    /// that the agent did not make, or the agent has sent their site changes that were not recorded.
    pub doubtful: usize,
    /// The number of requests that the archive did not have. None of them went to the network.
    pub misses: usize,
    /// The first few of those requests.
    pub missed: Vec<String>,
}

impl ArchiveUsage {
    /// `kind` is a request's method, or says that a message was missed.
    pub(super) fn note_miss(&mut self, kind: &str, url: &str) {
        let description = format!("{kind} {}", text::truncate(url, 300));
        self.misses += 1;
        if self.missed.len() < MAX_LISTED_MISSES && !self.missed.contains(&description) {
            self.missed.push(description);
        }
    }
}
