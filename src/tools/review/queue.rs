//! Gives each episode to enough annotators. The order is random, so the labelled episodes are always a random sample.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::index::{EpisodeIndex, IndexedEpisode};

/// An episode is reserved for its annotator for this long, or until they ask for another one.
const LEASE_DURATION: Duration = Duration::from_secs(15 * 60);

pub struct LabellingQueue {
    annotators_per_episode: usize,
    /// The episode that each annotator is working on.
    leases: HashMap<String, EpisodeLease>,
    /// The ids of the episodes that each annotator has skipped.
    skipped: HashMap<String, HashSet<String>>,
}

struct EpisodeLease {
    id: String,
    since: Instant,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct QueueRequest {
    training: bool,
    /// An episode to skip. It comes back after the annotator has done the others.
    skip: Option<String>,
}

#[derive(Serialize)]
pub struct ReviewAssignment {
    /// `None` if the queue is empty.
    id: Option<String>,
    /// The number of episodes left for this annotator, including this one.
    left: usize,
}

impl LabellingQueue {
    pub fn new(annotators_per_episode: usize) -> Self {
        Self { annotators_per_episode, leases: HashMap::new(), skipped: HashMap::new() }
    }

    pub fn next(&mut self, index: &EpisodeIndex, annotator: &str, request: QueueRequest) -> ReviewAssignment {
        let QueueRequest { training, skip } = request;
        let leased = self.leases.remove(annotator).map(|lease| lease.id).filter(|id| Some(id) != skip.as_ref());
        self.leases.retain(|_, lease| lease.since.elapsed() < LEASE_DURATION);
        let available = Vec::from_iter(
            index
                .episodes()
                .filter(|episode| episode.is_training() == training && self.is_available(episode, annotator)),
        );

        let skipped = self.skipped.entry(annotator.to_owned()).or_default();
        if let Some(id) = &skip
            && index.find(id).is_some()
        {
            skipped.insert(id.clone());
        }
        if available.iter().all(|episode| skipped.contains(&episode.keys.id)) {
            skipped.retain(|id| Some(id) == skip.as_ref());
        }

        // The annotator's current episode comes first, and the skipped episodes come last.
        let first = available.iter().min_by_key(|episode| {
            let id = &episode.keys.id;
            (Some(id) != leased.as_ref(), skipped.contains(id), &episode.scored.labelling_order)
        });
        let id = first.map(|episode| episode.keys.id.clone());
        if let Some(id) = &id {
            self.leases.insert(annotator.to_owned(), EpisodeLease { id: id.clone(), since: Instant::now() });
        }
        ReviewAssignment { id, left: available.len() }
    }

    fn is_available(&self, episode: &IndexedEpisode, annotator: &str) -> bool {
        episode.scored.needs_label()
            && !episode.is_replay()
            && episode.scored.labels.latest_by(annotator).is_none()
            && (episode.is_training() || self.needs_more_annotators(episode))
    }

    fn needs_more_annotators(&self, episode: &IndexedEpisode) -> bool {
        let labels = &episode.scored.labels;
        let working =
            self.leases.iter().filter(|(name, lease)| lease.id == episode.keys.id && labels.latest_by(name).is_none());
        labels.latest_labels().len() + working.count() < self.annotators_per_episode && labels.adjudication().is_none()
    }
}
