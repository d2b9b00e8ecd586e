//! Splits a suite among machines that do not know of each other.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use super::Task;

/// One of `of` parts, counted from 1.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    pub index: u32,
    pub of: u32,
}

impl Shard {
    /// Keeps those of the chosen tasks that are this shard's. A task's shard follows from the whole `suite` alone, so
    /// it stays when more tasks are chosen later.
    ///
    /// All tasks of a public site are in one shard, since only then do that site's limits hold.
    pub fn keep(self, chosen: &mut Vec<Task>, suite: &[Task]) {
        let (mut groups, mut by_site) = (Vec::<Vec<&str>>::new(), HashMap::new());
        for task in suite {
            let site = task.brief.site().filter(|site| site.public);
            let index = site.map_or(groups.len(), |site| *by_site.entry(site).or_insert(groups.len()));
            groups.resize(groups.len().max(index + 1), Vec::new());
            groups[index].push(&task.id);
        }
        // The largest first, each to the shard that has the least.
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let mut shards = vec![HashSet::<&str>::new(); self.of as usize];
        for group in groups {
            shards
                .iter_mut()
                .min_by_key(|shard| shard.len())
                .into_iter()
                .for_each(|shard| shard.extend(group.iter().copied()));
        }
        chosen.retain(|task| shards[self.index as usize - 1].contains(task.id.as_str()));
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text
            .split_once('/')
            .and_then(|(index, of)| Some(Self { index: index.parse().ok()?, of: of.parse().ok()? }));
        let shard = shard.filter(|Self { index, of }| (1..=*of).contains(index) && *of <= 1000);
        shard.ok_or("write it like 2/8: the second of eight, counted from 1, with at most 1000 in all")
    }
}
