//! Reads Online-Mind2Web's `human_label.json`: its annotators' rulings on several agents, with no trajectories.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::{Import, read_json};
use crate::domain::observation::{PageError, PageErrorKind};
use crate::domain::task::Task;
use crate::domain::verdict::{PEOPLE, Verdict};
use crate::store::trace::{Episode, Outcome, file_name};
use crate::text::printable;

pub const FORMAT: &str = "online-mind2web-human-labels";
const SUFFIX: &str = "_human_label";

/// Writes one run for each agent.
pub fn read(path: &Path, import: &Import, out: &Path) -> Result<Vec<String>> {
    let expected =
        "it is not a human_label.json, an array of objects with task_id, confirmed_task and AGENT_human_label";
    let rows: Vec<Map<String, Value>> = read_json(path).context(expected)?;
    let agents = std::collections::BTreeSet::from_iter(
        rows.iter().flat_map(Map::keys).filter_map(|key| key.strip_suffix(SUFFIX)),
    );
    ensure!(!agents.is_empty(), expected);
    let task = |(row, number): (&Map<String, Value>, usize)| {
        let text =
            |name| row.get(name).and_then(Value::as_str).with_context(|| format!("record {number} has no {name}"));
        Ok(import.task(text("task_id")?, text("confirmed_task")?))
    };
    let tasks = rows.iter().zip(1..).map(task).collect::<Result<Vec<Task>>>()?;
    for agent in &agents {
        let is_plain = agent.starts_with(char::is_alphanumeric)
            && agent.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        let writer = import.begin(
            agent,
            FORMAT,
            &tasks,
            &out.join(if is_plain { agent.to_string() } else { file_name(agent) }),
        )?;
        for (row, task) in rows.iter().zip(&tasks) {
            let label = row.get(&format!("{agent}{SUFFIX}")).unwrap_or(&Value::Null);
            let (outcome, success) =
                match label.as_str().map_or(label.to_string(), |text| text.trim().to_owned()).as_str() {
                    "1" => (Outcome::Answered, Some(true)),
                    "0" => (Outcome::Answered, Some(false)),
                    "2" => (not_executable(), None),
                    "" | "null" => (Outcome::Answered, None),
                    other => bail!("{agent}'s label for {} is {}, and not 0, 1 or 2", task.id, printable(other, 40)),
                };
            let reasons = vec!["labelled by Online-Mind2Web's annotators".to_owned()];
            let verdict = Verdict { judge: PEOPLE.into(), success, reasons, ..Verdict::default() };
            let episode = Episode::bare(task.clone(), outcome);
            writer.begin(&episode.id())?.finish(&episode, success.and(Some(&verdict)))?;
        }
    }
    let done = format!(
        "Imported {} tasks as a run for each of {}.",
        tasks.len(),
        printable(&Vec::from_iter(agents).join(", "), 400)
    );
    Ok([done].into_iter().chain(import.suite_notes(&tasks)).collect())
}

fn not_executable() -> Outcome {
    let evidence = "labelled not executable by Online-Mind2Web's annotators".to_owned();
    Outcome::Unreachable {
        evidence: PageError {
            kind: PageErrorKind::NotExecutable,
            url: String::new(),
            status: None,
            evidence,
            typed: false,
        },
    }
}
