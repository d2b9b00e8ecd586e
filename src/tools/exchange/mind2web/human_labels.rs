//! This module imports Online-Mind2Web's `human_label.json`. It has the annotators' labels for several agents, and no
//! trajectories.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::HUMAN_LABELS_FORMAT;
use crate::domain::observation::{PageError, PageErrorKind};
use crate::domain::task::Task;
use crate::domain::verdict::{PEOPLE, Verdict};
use crate::store::trace::{Episode, Outcome, RunWriter, file_name};
use crate::text::printable;
use crate::tools::exchange::ImportOptions;
use crate::tools::exchange::file_io::read_json;

/// The field with an agent's label is the agent's name followed by this suffix.
const LABEL_SUFFIX: &str = "_human_label";

/// Writes one run for each agent.
pub fn read(path: &Path, options: &ImportOptions, out: &Path) -> Result<Vec<String>> {
    let wrong_file =
        "it is not a human_label.json, an array of objects with task_id, confirmed_task and AGENT_human_label";
    let rows: Vec<Map<String, Value>> = read_json(path).context(wrong_file)?;
    let agents: BTreeSet<&str> =
        rows.iter().flat_map(Map::keys).filter_map(|key| key.strip_suffix(LABEL_SUFFIX)).collect();
    ensure!(!agents.is_empty(), wrong_file);

    let mut tasks = Vec::new();
    for (row, number) in rows.iter().zip(1..) {
        let text =
            |name| row.get(name).and_then(Value::as_str).with_context(|| format!("record {number} has no {name}"));
        tasks.push(options.task(text("task_id")?, text("confirmed_task")?));
    }
    for agent in &agents {
        let writer = options.create_run(agent, HUMAN_LABELS_FORMAT, &tasks, &out.join(folder_name(agent)))?;
        for (row, task) in rows.iter().zip(&tasks) {
            let label = row.get(&format!("{agent}{LABEL_SUFFIX}")).unwrap_or(&Value::Null);
            write_episode(&writer, agent, task, label)?;
        }
    }

    let agent_names = printable(&Vec::from_iter(agents).join(", "), 400);
    let mut notes = vec![format!("Imported {} tasks as a run for each of {agent_names}.", tasks.len())];
    notes.extend(options.suite_notes(&tasks));
    Ok(notes)
}

fn folder_name(agent: &str) -> String {
    let is_safe = agent.starts_with(char::is_alphanumeric)
        && agent.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_safe { agent.to_owned() } else { file_name(agent) }
}

fn write_episode(writer: &RunWriter, agent: &str, task: &Task, label: &Value) -> Result<()> {
    let label = label.as_str().map_or(label.to_string(), |text| text.trim().to_owned());
    let (outcome, success) = match label.as_str() {
        "1" => (Outcome::Answered, Some(true)),
        "0" => (Outcome::Answered, Some(false)),
        "2" => (not_executable(), None),
        "" | "null" => (Outcome::Answered, None),
        other => bail!("{agent}'s label for {} is {}, and not 0, 1 or 2", task.id, printable(other, 40)),
    };
    let verdict = success.map(|success| Verdict {
        judge: PEOPLE.into(),
        success: Some(success),
        reasons: vec!["labelled by Online-Mind2Web's annotators".to_owned()],
        ..Verdict::default()
    });
    let episode = Episode::new(task.clone(), outcome);
    writer.begin_attempt(&episode.id())?.finish(&episode, verdict.as_ref())?;
    Ok(())
}

fn not_executable() -> Outcome {
    let page_error = PageError {
        kind: PageErrorKind::NotExecutable,
        url: String::new(),
        status: None,
        evidence: "labelled not executable by Online-Mind2Web's annotators".to_owned(),
        typed: false,
    };
    Outcome::Unreachable { evidence: page_error }
}
