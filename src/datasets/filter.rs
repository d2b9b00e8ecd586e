//! This module chooses some of a suite's tasks by id, level, type, category or split. It reads no file.

use std::collections::{BTreeSet, HashSet};
use std::slice;

use anyhow::{Result, bail, ensure};

use crate::domain::task::Task;
use crate::text::{fold, nfc, printable};

/// Says which of a suite's tasks to take. An empty list lets every task through.
#[derive(Debug, Default)]
pub struct TaskFilter {
    pub ids: Vec<String>,
    pub levels: Vec<String>,
    pub types: Vec<String>,
    pub categories: Vec<String>,
    pub splits: Vec<String>,
    pub limit: Option<usize>,
}

impl TaskFilter {
    /// Returns the chosen tasks. A value that no task has is an error, because a typo would otherwise shrink a run
    /// without anyone noticing.
    pub fn apply(&self, tasks: &[Task]) -> Result<Vec<Task>> {
        let mut kept: Vec<&Task> = tasks.iter().collect();
        for criterion in self.criteria().iter().filter(|criterion| !criterion.wanted.is_empty()) {
            criterion.require_known_values(tasks)?;
            criterion.retain_matching(&mut kept);
        }
        ensure!(!kept.is_empty(), "no task matches all the flags that choose tasks; loosen one of them");
        Ok(kept.into_iter().take(self.limit.unwrap_or(usize::MAX)).cloned().collect())
    }

    fn criteria(&self) -> [Criterion<'_>; 5] {
        [
            Criterion { flag: "--only", wanted: &self.ids, values: |task| slice::from_ref(&task.id), normalise: nfc },
            Criterion { flag: "--level", wanted: &self.levels, values: |task| task.level.as_slice(), normalise: fold },
            Criterion { flag: "--type", wanted: &self.types, values: |task| &task.types, normalise: fold },
            Criterion {
                flag: "--category",
                wanted: &self.categories,
                values: |task| task.category.as_slice(),
                normalise: fold,
            },
            Criterion { flag: "--split", wanted: &self.splits, values: |task| task.split.as_slice(), normalise: fold },
        ]
    }
}

/// The part of a filter that tests one property of a task.
struct Criterion<'a> {
    flag: &'static str,
    wanted: &'a [String],
    /// Returns the values that a task has for this property.
    values: fn(&Task) -> &[String],
    /// Returns the form in which two values are compared.
    normalise: fn(&str) -> String,
}

impl Criterion<'_> {
    fn retain_matching(&self, tasks: &mut Vec<&Task>) {
        let wanted: HashSet<String> = self.wanted.iter().map(|value| (self.normalise)(value)).collect();
        tasks.retain(|task| (self.values)(task).iter().any(|value| wanted.contains(&(self.normalise)(value))));
    }

    fn require_known_values(&self, tasks: &[Task]) -> Result<()> {
        let present: HashSet<String> =
            tasks.iter().flat_map(self.values).map(|value| (self.normalise)(value)).collect();
        let is_known = |value: &str| present.contains(&(self.normalise)(value));
        let Some(unknown) = self.wanted.iter().find(|value| !is_known(value)) else { return Ok(()) };
        let known: BTreeSet<&str> = tasks.iter().flat_map(self.values).map(String::as_str).collect();
        let known = printable(&Vec::from_iter(known).join(", "), 300);
        let known = if known.is_empty() { "none" } else { &known };
        bail!("{} {unknown} matches no task; the tasks have: {known}", self.flag)
    }
}
