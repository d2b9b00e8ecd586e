//! Gives each episode to enough people, in the drawn order, so that what has been labelled is always a random sample.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::catalog::{Catalog, Item};

/// An episode that someone has been given is theirs for this long, or until they ask for another.
const LEASE: Duration = Duration::from_secs(15 * 60);

pub struct Queue {
    per_episode: usize,
    /// Both by annotator.
    leases: HashMap<String, (String, Instant)>,
    skipped: HashMap<String, HashSet<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wish {
    training: bool,
    /// The episode that they pass over. It comes back when they have done the rest.
    skip: Option<String>,
}

#[derive(Serialize)]
pub struct Turn {
    id: Option<String>,
    /// For this person, that one included.
    left: usize,
}

impl Queue {
    pub fn new(per_episode: usize) -> Self {
        Self { per_episode, leases: HashMap::new(), skipped: HashMap::new() }
    }

    pub fn next(&mut self, catalog: &Catalog, annotator: &str, Wish { training, skip }: Wish) -> Turn {
        let held = self.leases.remove(annotator).map(|(id, _)| id).filter(|id| Some(id) != skip.as_ref());
        self.leases.retain(|_, (_, since)| since.elapsed() < LEASE);
        let is_open = |item: &Item| {
            let labels = &item.entry.labels;
            let holders = self.leases.iter().filter(|(name, (id, _))| *id == item.card.id && labels.by(name).is_none());
            let has_room =
                labels.current().len() + holders.count() < self.per_episode && labels.adjudication().is_none();
            let is_wanted = item.entry.is_drawn() && !item.run.manifest.settings.archive.replay;
            item.truth.is_some() == training && is_wanted && labels.by(annotator).is_none() && (training || has_room)
        };
        let open = Vec::from_iter(catalog.items().filter(is_open));
        let skipped = self.skipped.entry(annotator.to_owned()).or_default();
        skipped.extend(skip.clone().filter(|id| catalog.find(id).is_some()));
        if open.iter().all(|item| skipped.contains(&item.card.id)) {
            skipped.retain(|id| Some(id) == skip.as_ref());
        }
        let first = open.iter().min_by_key(|item| {
            (Some(&item.card.id) != held.as_ref(), skipped.contains(&item.card.id), &item.entry.draw)
        });
        let id = first.map(|item| item.card.id.clone());
        self.leases.extend(id.clone().map(|id| (annotator.to_owned(), (id, Instant::now()))));
        Turn { id, left: open.len() }
    }
}
