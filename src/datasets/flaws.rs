//! Variants of the practice solutions whose truth is known, for finding out how good a judge is.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Suite;
use crate::domain::task::Task;
use crate::domain::taxonomy::Code;

/// The catalog's suites that are made of them.
pub const SUITES: [&str; 2] = ["practice-flawed", "practice-questions-flawed"];

/// What is so of an episode, by its making.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Truth {
    /// Absent for a sound episode.
    pub mode: Option<Code>,
    pub about: String,
    pub about_korean: String,
    /// A site task's actions are all sound, and its answer is not.
    #[serde(default)]
    pub only_in_answer: bool,
}

#[derive(Deserialize)]
struct Variant {
    id: String,
    /// The practice task or question.
    of: String,
    #[serde(flatten)]
    truth: Truth,
    /// It plays this many of that one's moves, and then its own.
    keep: usize,
    then: Vec<Map<String, Value>>,
}

fn variants() -> Result<Vec<Variant>> {
    serde_json::from_str(include_str!("../../tasks/practice/flaws.json")).context("the built-in flaws are not valid")
}

/// Leaves a suite with the tasks that have variants, each followed by those.
pub fn apply(suite: &mut Suite) -> Result<()> {
    let variants = variants()?;
    let with_variants = |task: &Task| {
        let own = variants.iter().filter(|variant| variant.of == task.id).map(|variant| {
            let mut varied = Task { id: variant.id.clone(), ..task.clone() };
            varied.rubric.solution.truncate(variant.keep);
            varied.rubric.solution.extend(variant.then.iter().cloned());
            varied
        });
        let own = Vec::from_iter(own);
        Vec::from_iter((!own.is_empty()).then(|| task.clone()).into_iter().chain(own))
    };
    suite.tasks = suite.tasks.iter().flat_map(with_variants).collect();
    Ok(())
}

/// By task id.
pub fn truths() -> Result<BTreeMap<String, Truth>> {
    let sound = || Truth {
        mode: None,
        about: "the task's own solution".to_owned(),
        about_korean: "과제의 기준 풀이 그대로다".to_owned(),
        only_in_answer: false,
    };
    Ok(variants()?.into_iter().flat_map(|variant| [(variant.of, sound()), (variant.id, variant.truth)]).collect())
}
