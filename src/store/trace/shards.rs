//! Joins the shards of a run, so that they read as one run. It moves no files: each episode stays in its own shard's
//! folder.

use std::collections::{BTreeSet, HashMap};
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::layout::{folder_name, has_default_shard_name, parent_of_shard};
use super::{EpisodeId, Run};

/// The shards that a run is made of.
#[derive(Debug, Default)]
pub struct JoinedShards {
    runs: Vec<Run>,
    /// For each task, the index in `runs` of the shard that has it.
    index_by_task: HashMap<String, usize>,
}

impl Run {
    /// Joins the runs that are different shards of one run, and leaves the others as they are.
    pub fn join_shards(runs: Vec<Self>) -> Vec<Self> {
        // Shards in the same folder are joined first. Otherwise a run that lacks a shard could take one from another
        // run with the same settings.
        let singles = runs.into_iter().map(|run| vec![run]).collect();
        let by_folder = merge_groups(singles, |a, b| a.folder.parent() == b.folder.parent() && a.can_join(b));
        merge_groups(by_folder, Self::can_join).into_iter().map(Self::join).collect()
    }

    /// Returns whether shards on different servers were joined only because their models have the same name.
    pub fn has_shards_on_different_servers(&self) -> bool {
        let with_episodes = self.joined_shards.runs.iter().filter(|run| !run.manifest.planned.is_empty());
        let in_custom_folders = with_episodes.filter(|run| !has_default_shard_name(&run.folder));
        let servers: BTreeSet<_> = in_custom_folders.map(|run| &run.manifest.settings.agent.base_url).collect();
        servers.len() > 1
    }

    /// Returns the shard whose folder has this episode. A run without shards returns itself.
    pub fn shard_of(&self, episode_id: &EpisodeId) -> &Self {
        let JoinedShards { runs, index_by_task } = &*self.joined_shards;
        index_by_task.get(&episode_id.task).map_or(self, |index| &runs[*index])
    }

    /// Opens the shards in `folder` as one run.
    pub(super) fn open_shards(folder: &Path, shard_folders: &[PathBuf]) -> Result<Self> {
        let shards = shard_folders.iter().map(|shard| Self::open(shard)).collect::<Result<_>>()?;
        let mut runs = Self::join_shards(shards);
        ensure!(
            runs.len() == 1,
            "the shards in {} belong to different runs; give the folder of one shard",
            folder.display()
        );
        Ok(runs.remove(0))
    }

    /// Returns this run, and then each of its shards that is in another folder.
    pub(super) fn self_and_shards(&self) -> impl Iterator<Item = &Self> {
        iter::once(self).chain(self.joined_shards.runs.iter().filter(|shard| shard.folder != self.folder))
    }

    /// Returns whether the two are different shards of one run.
    fn can_join(&self, other: &Self) -> bool {
        let Some(ours) = &self.manifest.shards else { return false };
        let Some(theirs) = &other.manifest.shards else { return false };

        // Each machine may have a server of its own, so addresses are not compared.
        let mut comparable = other.manifest.clone();
        comparable.settings.agent.base_url = self.manifest.settings.agent.base_url.clone();
        comparable.settings.search.search_url = self.manifest.settings.search.search_url.clone();
        let has_same_settings = self.manifest.differences(&comparable).is_empty();

        let run_name = |run: &Self| parent_of_shard(&run.folder).map(folder_name);
        let has_same_name = run_name(self).zip(run_name(other)).is_none_or(|(ours, theirs)| ours == theirs);
        has_same_settings && has_same_name && ours.of == theirs.of && ours.has.is_disjoint(&theirs.has)
    }

    /// Makes one run of a group of shards. A run without shards is alone in its group, and is returned as it is.
    fn join(mut runs: Vec<Self>) -> Self {
        runs.sort_by_key(|run| run.manifest.shards.as_ref().map(|shards| shards.has.clone()));
        let Self { folder: first_folder, mut manifest, .. } = runs[0].clone();
        let Some(mut shards) = manifest.shards.take() else { return runs.remove(0) };

        shards.has = runs.iter().flat_map(|run| &run.manifest.shards).flat_map(|shards| shards.has.clone()).collect();
        let is_complete = shards.has.len() >= shards.of as usize;
        manifest.shards = if is_complete { None } else { Some(shards) };
        manifest.planned = runs.iter().flat_map(|run| run.manifest.planned.clone()).collect();
        manifest.media = runs.iter().flat_map(|run| run.manifest.media.clone()).collect();

        let mut index_by_task = HashMap::new();
        for (index, run) in runs.iter().enumerate() {
            for episode_id in &run.manifest.planned {
                index_by_task.insert(episode_id.task.clone(), index);
            }
        }
        let common_parent = parent_of_shard(&first_folder)
            .filter(|parent| runs.iter().all(|run| parent_of_shard(&run.folder) == Some(*parent)));
        Self {
            folder: common_parent.unwrap_or(&first_folder).to_owned(),
            manifest,
            ledger_backup: None,
            joined_shards: Arc::new(JoinedShards { runs, index_by_task }),
            masked_view: None,
            damage_log: Arc::default(),
        }
    }
}

/// Adds each group to the first earlier group whose runs can all be joined with all of its own.
fn merge_groups(groups: Vec<Vec<Run>>, can_join: impl Fn(&Run, &Run) -> bool) -> Vec<Vec<Run>> {
    let mut merged = Vec::<Vec<Run>>::new();
    for group in groups {
        let fits = |earlier: &[Run]| earlier.iter().all(|a| group.iter().all(|b| can_join(a, b)));
        match merged.iter_mut().find(|earlier| fits(earlier)) {
            Some(earlier) => earlier.extend(group),
            None => merged.push(group),
        }
    }
    merged
}
