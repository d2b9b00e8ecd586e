//! Splits a suite among machines that do not know of each other.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Task;

const MAX_SHARDS: u32 = 1000;

/// One part of a suite.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Shard {
    /// The number of this part, counted from 1.
    pub index: u32,
    /// The number of parts.
    pub of: u32,
}

impl Shard {
    /// Keeps only the chosen tasks that belong to this shard. A task's shard depends only on the whole `suite`, so it
    /// does not change when more tasks are chosen later.
    ///
    /// All tasks of a public site are in one shard, because only then can that site's rate limit be kept.
    pub(crate) fn retain_own(self, chosen: &mut Vec<Task>, suite: &[Task]) {
        let mut groups = group_by_site(suite);
        // The largest group is placed first, and each goes to the shard that has the fewest tasks.
        groups.sort_by_key(|group| Reverse(group.len()));
        let mut shards = vec![HashSet::<&str>::new(); self.of as usize];
        for group in groups {
            if let Some(smallest) = shards.iter_mut().min_by_key(|shard| shard.len()) {
                smallest.extend(group);
            }
        }
        chosen.retain(|task| shards[self.index as usize - 1].contains(task.id.as_str()));
    }
}

/// Returns the ids of the tasks that must stay together: one group for each public site, and one for each other task.
fn group_by_site(suite: &[Task]) -> Vec<Vec<&str>> {
    let mut groups = Vec::<Vec<&str>>::new();
    let mut group_of_site = HashMap::new();
    for task in suite {
        let index = match task.brief.site() {
            Some(site) if site.public => *group_of_site.entry(site).or_insert(groups.len()),
            _ => groups.len(),
        };
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(&task.id);
    }
    groups
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED_FORM: &str = "write it like 2/8: the second of eight, counted from 1, with at most 1000 in all";
        let (index, of) = text.split_once('/').ok_or(EXPECTED_FORM)?;
        let index = index.parse().map_err(|_| EXPECTED_FORM)?;
        let of = of.parse().map_err(|_| EXPECTED_FORM)?;
        if (1..=of).contains(&index) && of <= MAX_SHARDS { Ok(Self { index, of }) } else { Err(EXPECTED_FORM) }
    }
}
