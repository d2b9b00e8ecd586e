//! Reads the shards of a run as that one run. Each episode stays in its own shard's folder.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{MANIFEST, Run, Slot, inside};
use crate::task::Shard;

const PREFIX: &str = "shard-";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shards {
    /// Counted from 1.
    pub has: BTreeSet<u32>,
    pub of: u32,
}

/// The shards that a run is made of, and which of them has each task.
#[derive(Debug, Default)]
pub struct Parts {
    runs: Vec<Run>,
    homes: HashMap<String, usize>,
}

impl From<Shard> for Shards {
    fn from(Shard { index, of }: Shard) -> Self {
        Self { has: [index].into(), of }
    }
}

impl Shards {
    pub fn folder_name(Shard { index, of }: Shard) -> String {
        format!("{PREFIX}{index}-of-{of}")
    }
}

pub(super) fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let mut found =
        Vec::from_iter(inside(folder.to_owned()).filter(|path| has_usual_name(path) && path.join(MANIFEST).exists()));
    found.sort();
    found
}

fn has_usual_name(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
}

impl Run {
    /// Joins those that are different shards of one run, and leaves the others as they are.
    pub fn gather(runs: Vec<Self>) -> Vec<Self> {
        let mut groups = Vec::<Vec<Self>>::new();
        for run in runs {
            match groups.iter_mut().find(|group| group.iter().all(|other| other.goes_with(&run))) {
                Some(group) => group.push(run),
                None => groups.push(vec![run]),
            }
        }
        groups.into_iter().map(Self::joined).collect()
    }

    pub(super) fn of_shards(folder: &Path, shards: &[PathBuf]) -> Result<Self> {
        let mut runs = Self::gather(shards.iter().map(|shard| Self::open(shard)).collect::<Result<_>>()?);
        ensure!(
            runs.len() == 1,
            "the shards in {} are not all of one run; name one of their folders",
            folder.display()
        );
        Ok(runs.remove(0))
    }

    /// The run whose folder has this slot.
    pub fn home(&self, slot: &Slot) -> &Self {
        self.parts.homes.get(&slot.task).map_or(self, |index| &self.parts.runs[*index])
    }

    /// It, and each of its shards that is in another folder.
    pub(super) fn with_parts(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.parts.runs.iter().filter(|part| part.folder != self.folder))
    }

    /// Each machine may have a server of its own, so addresses may differ.
    fn goes_with(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (&self.manifest.shards, &other.manifest.shards) else { return false };
        let (mut moved, settings) = (other.manifest.clone(), &self.manifest.settings);
        (moved.settings.agent.base_url, moved.settings.search.search_url) =
            (settings.agent.base_url.clone(), settings.search.search_url.clone());
        let is_alike = self.manifest.differences(&moved).is_ok_and(|differences| differences.is_empty());
        is_alike && ours.of == theirs.of && ours.has.is_disjoint(&theirs.has)
    }

    fn joined(mut runs: Vec<Self>) -> Self {
        runs.sort_by_key(|run| run.manifest.shards.as_ref().map(|shards| shards.has.clone()));
        let Self { folder, mut manifest, .. } = runs[0].clone();
        let Some(mut shards) = manifest.shards.take() else { return runs.remove(0) };
        shards.has = runs.iter().flat_map(|run| &run.manifest.shards).flat_map(|shards| shards.has.clone()).collect();
        manifest.shards = Some(shards).filter(|shards| shards.has.len() < shards.of as usize);
        manifest.planned = runs.iter().flat_map(|run| run.manifest.planned.clone()).collect();
        let tasks = |(index, run): (usize, &Self)| {
            Vec::from_iter(run.manifest.planned.iter().map(|slot| (slot.task.clone(), index)))
        };
        let homes = runs.iter().enumerate().flat_map(tasks).collect();
        let are_together = runs.iter().all(|run| has_usual_name(&run.folder) && run.folder.parent() == folder.parent());
        let parent = folder
            .parent()
            .filter(|_| are_together)
            .map(|parent| if parent == Path::new("") { Path::new(".") } else { parent });
        Self { folder: parent.unwrap_or(&folder).to_owned(), manifest, parts: Arc::new(Parts { runs, homes }) }
    }
}
