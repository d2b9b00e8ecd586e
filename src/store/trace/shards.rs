//! Reads the shards of a run as that one run. Each episode stays in its own shard's folder.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{EpisodeId, MANIFEST, Run, inside};
use crate::domain::task::Shard;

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

/// The folder around a shard's usual one.
pub(super) fn whole_of(folder: &Path) -> Option<&Path> {
    let parent = folder.parent().filter(|_| has_usual_name(folder))?;
    Some(if parent == Path::new("") { Path::new(".") } else { parent })
}

/// Puts each group into the first with all of whose runs its own go.
fn merged(groups: Vec<Vec<Run>>, go_together: impl Fn(&Run, &Run) -> bool) -> Vec<Vec<Run>> {
    let mut merged = Vec::<Vec<Run>>::new();
    for group in groups {
        match merged.iter_mut().find(|other| other.iter().all(|a| group.iter().all(|b| go_together(a, b)))) {
            Some(other) => other.extend(group),
            None => merged.push(group),
        }
    }
    merged
}

impl Run {
    /// Joins those that are different shards of one run, and leaves the others as they are.
    pub fn gather(runs: Vec<Self>) -> Vec<Self> {
        // Those that lie together go first, so that a run that lacks a shard does not take one of its twin's.
        let alone = runs.into_iter().map(|run| vec![run]).collect();
        let together = merged(alone, |a, b| a.folder.parent() == b.folder.parent() && a.goes_with(b));
        merged(together, Self::goes_with).into_iter().map(Self::joined).collect()
    }

    /// Whether its shards are joined only because their models have one name.
    pub fn has_shards_on_different_servers(&self) -> bool {
        let played = self.parts.runs.iter().filter(|run| !run.manifest.planned.is_empty());
        let unnamed = played.filter(|run| !has_usual_name(&run.folder));
        BTreeSet::from_iter(unnamed.map(|run| &run.manifest.settings.agent.base_url)).len() > 1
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
    pub fn home(&self, episode_id: &EpisodeId) -> &Self {
        self.parts.homes.get(&episode_id.task).map_or(self, |index| &self.parts.runs[*index])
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
        let is_alike = self.manifest.differences(&moved).is_empty();
        let named = |run: &Self| whole_of(&run.folder).map(super::folder_name);
        let is_named_alike = named(self).zip(named(other)).is_none_or(|(ours, theirs)| ours == theirs);
        is_alike && is_named_alike && ours.of == theirs.of && ours.has.is_disjoint(&theirs.has)
    }

    fn joined(mut runs: Vec<Self>) -> Self {
        runs.sort_by_key(|run| run.manifest.shards.as_ref().map(|shards| shards.has.clone()));
        let Self { folder, mut manifest, .. } = runs[0].clone();
        let Some(mut shards) = manifest.shards.take() else { return runs.remove(0) };
        shards.has = runs.iter().flat_map(|run| &run.manifest.shards).flat_map(|shards| shards.has.clone()).collect();
        manifest.shards = Some(shards).filter(|shards| shards.has.len() < shards.of as usize);
        manifest.planned = runs.iter().flat_map(|run| run.manifest.planned.clone()).collect();
        manifest.media = runs.iter().flat_map(|run| run.manifest.media.clone()).collect();
        let tasks = |(index, run): (usize, &Self)| {
            Vec::from_iter(run.manifest.planned.iter().map(|episode_id| (episode_id.task.clone(), index)))
        };
        let homes = runs.iter().enumerate().flat_map(tasks).collect();
        let parent = whole_of(&folder).filter(|whole| runs.iter().all(|run| whole_of(&run.folder) == Some(*whole)));
        Self {
            folder: parent.unwrap_or(&folder).to_owned(),
            manifest,
            parts: Arc::new(Parts { runs, homes }),
            view: None,
        }
    }
}
