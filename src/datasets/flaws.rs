//! This module makes variants of the practice solutions whose correct verdict is known, so that a judge's accuracy can
//! be measured. It runs no judge itself.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::suite::Suite;
use crate::domain::task::Task;
use crate::domain::taxonomy::FailureCode;

/// The suites in the catalog that are made of these variants.
pub const FLAWED_SUITES: [&str; 2] = ["practice-flawed", "practice-questions-flawed"];

/// The ground truth of an episode, which is known because its actions were scripted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GroundTruth {
    /// The failure mode, or `None` for a correct episode.
    pub mode: Option<FailureCode>,
    pub about: String,
    pub about_korean: String,
    /// Whether a site task's actions are all correct, and only its answer is wrong.
    #[serde(default)]
    pub only_in_answer: bool,
}

#[derive(Deserialize)]
struct Variant {
    id: String,
    /// The id of the practice task or question that this is a variant of.
    #[serde(rename = "of")]
    original_id: String,
    #[serde(flatten)]
    truth: GroundTruth,
    /// The variant begins with this many steps of the original solution.
    keep: usize,
    /// The variant goes on with these steps.
    then: Vec<Map<String, Value>>,
}

impl Variant {
    fn applied_to(&self, original: &Task) -> Task {
        let mut task = Task { id: self.id.clone(), ..original.clone() };
        task.rubric.solution.truncate(self.keep);
        task.rubric.solution.extend(self.then.iter().cloned());
        task
    }
}

fn variants() -> Result<Vec<Variant>> {
    serde_json::from_str(include_str!("../../tasks/practice/flaws.json")).context("the built-in flaws are not valid")
}

/// Keeps only the suite's tasks that have variants, and puts each task's variants after it.
pub fn add_variants(suite: &mut Suite) -> Result<()> {
    let variants = variants()?;
    let mut tasks = Vec::new();
    for task in &suite.tasks {
        let of_task: Vec<&Variant> = variants.iter().filter(|variant| variant.original_id == task.id).collect();
        if !of_task.is_empty() {
            tasks.push(task.clone());
            tasks.extend(of_task.iter().map(|variant| variant.applied_to(task)));
        }
    }
    suite.tasks = tasks;
    Ok(())
}

/// Returns the ground truth of every variant and of every original task, by task id.
pub fn ground_truths() -> Result<BTreeMap<String, GroundTruth>> {
    let correct = GroundTruth {
        mode: None,
        about: "the task's own solution".to_owned(),
        about_korean: "과제의 기준 풀이 그대로다".to_owned(),
        only_in_answer: false,
    };
    let mut truths = BTreeMap::new();
    for variant in variants()? {
        truths.insert(variant.original_id, correct.clone());
        truths.insert(variant.id, variant.truth);
    }
    Ok(truths)
}
