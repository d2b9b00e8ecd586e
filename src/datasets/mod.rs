//! Reads task files and the named benchmarks into suites. It knows no browser, no model and no run folder.

pub mod catalog;
pub mod decode;
pub mod flaws;
pub mod items;
mod json;
mod parquet;
pub mod protocol;
mod record;
mod table;
mod unknown;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::domain::task::item::ItemKind;
use crate::domain::task::{Brief, Task};
use crate::files::limit;
use crate::text;
pub use record::{Record, start_url};
pub use table::sheet_records;

/// Tasks, and where they came from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suite {
    pub source: SuiteSource,
    pub tasks: Vec<Task>,
    /// Present if the tasks are items, whose files are on this machine alone.
    #[serde(skip)]
    pub items: Option<items::Items>,
}

/// Names the origin of a suite well enough to fetch it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteSource {
    /// The catalog's name, or the file's without its extension.
    pub name: String,
    /// Of the file's bytes.
    pub sha256: String,
    /// The publisher's commit, for a download.
    pub revision: Option<String>,
}

impl Suite {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = limit::read(path).with_context(|| format!("cannot read the task file {}", path.display()))?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::parse(&name, &path.display().to_string(), &bytes)
    }

    /// A suite of one task, named after its content so that the same command finds the same run.
    pub fn single(instruction: &str, address: &str) -> Result<Self> {
        ensure!(!instruction.trim().is_empty(), "--task is empty; say what the agent should do");
        let start_url = Some(start_url(address)?);
        let brief = Brief { instruction: text::nfc(instruction.trim()), start_url, ..Brief::default() };
        let sha256 = text::digest(serde_json::to_vec(&brief)?);
        let name = format!("task-{}", &sha256[..8]);
        let task = Task { id: name.clone(), brief, ..Task::default() };
        Ok(Self { source: SuiteSource { name, sha256, revision: None }, tasks: vec![task], items: None })
    }

    fn parse(name: &str, file: &str, bytes: &[u8]) -> Result<Self> {
        let unit = if parquet::is_parquet(bytes) { "row" } else { "line" };
        let tasks = parse_tasks(bytes, unit).map_err(|error| match error.downcast::<AtLine>() {
            Ok(AtLine { line, cause }) => anyhow::anyhow!("{file}, {unit} {line}: {cause}"),
            Err(error) => error.context(file.to_owned()),
        })?;
        Ok(Self {
            source: SuiteSource { name: text::nfc(name), sha256: text::digest(bytes), revision: None },
            tasks,
            items: None,
        })
    }

    /// A suite has only questions, or none.
    pub fn has_questions(&self) -> bool {
        self.tasks.iter().any(Task::is_question)
    }

    pub fn item_kind(&self) -> Option<ItemKind> {
        self.items.as_ref().map(|items| items.kind)
    }

    /// Stays the same when the file is saved again in another format or encoding.
    pub fn digest(&self) -> Result<String> {
        Ok(text::digest(serde_json::to_vec(&self.tasks)?))
    }
}

/// A fault in a task file that has a place.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
struct AtLine {
    line: usize,
    cause: String,
}

fn at_line(line: usize, cause: impl std::fmt::Display) -> anyhow::Error {
    AtLine { line, cause: format!("{cause:#}") }.into()
}

/// What a file's records are.
#[derive(Clone, Copy)]
pub struct Kind {
    pub is_field: fn(&str) -> bool,
    /// Whether a row above the header is a record, as after a sort that included the header, and not a title.
    pub is_surely_record: fn(&Record) -> bool,
    /// A sentence on the fields that each needs.
    pub expected: &'static str,
}

/// In any format that a task file may have.
pub fn records(bytes: &[u8], kind: Kind) -> Result<Vec<record::Record>> {
    let records =
        if parquet::is_parquet(bytes) { parquet::records(bytes)? } else { text_records(&decode::text(bytes)?, kind)? };
    ensure!(records.len() <= limit::RECORDS, "it is over the limit of {} records; split it", limit::RECORDS);
    Ok(records)
}

fn text_records(text: &str, kind: Kind) -> Result<Vec<record::Record>> {
    let values = text.bytes().filter(|byte| b",\t;|\n[{".contains(byte)).count();
    ensure!(values <= limit::VALUES, "it is over the limit of {} values; split it", limit::VALUES);
    if json::is_json(text) { json::records(text) } else { table::records(text, kind) }
}

/// `unit` is what the file's places are called.
fn parse_tasks(bytes: &[u8], unit: &str) -> Result<Vec<Task>> {
    let records = records(
        bytes,
        Kind {
            is_field: |name| record::Field::named(name).is_some(),
            is_surely_record: |_| false,
            expected: record::EXPECTED,
        },
    )?;
    ensure!(!records.is_empty(), "it holds no tasks");
    let mut lines = HashMap::new();
    let mut tasks: Vec<Task> = Vec::new();
    for record in records {
        let line = record.line;
        let task = record.into_task().map_err(|cause| at_line(line, cause))?;
        if let Some(first) = lines.insert(task.id.clone(), line) {
            let is_copy = tasks.iter().any(|earlier| earlier.id == task.id && earlier.brief == task.brief);
            let cause = match is_copy && task.is_question() {
                true => format!("this question is also on {unit} {first}; remove one"),
                false => format!("the id {:?} is also on {unit} {first}; give each task its own", task.id),
            };
            bail!(at_line(line, cause));
        }
        if tasks.first().is_some_and(|first| first.is_question() != task.is_question()) {
            let cause = "questions and tasks with a start_url are mixed. They are run and scored differently, \
                so give each kind its own file";
            bail!(at_line(line, cause));
        }
        tasks.push(task);
    }
    Ok(tasks)
}

/// Which of a suite's tasks to take. An empty list takes all.
#[derive(Debug, Default)]
pub struct Filter {
    pub ids: Vec<String>,
    pub levels: Vec<String>,
    pub types: Vec<String>,
    pub categories: Vec<String>,
    pub splits: Vec<String>,
    pub limit: Option<usize>,
}

impl Filter {
    /// Fails on a value that no task has, since a typing slip would otherwise shrink a run unnoticed.
    pub fn apply(&self, tasks: &[Task]) -> Result<Vec<Task>> {
        let mut kept: Vec<&Task> = tasks.iter().collect();
        let mut keep = |flag: &str, wanted: &[String], values: fn(&Task) -> &[String], form: fn(&str) -> String| {
            let has = |task: &Task, value: &String| values(task).iter().any(|own| form(own) == form(value));
            if let Some(unknown) = wanted.iter().find(|value| !tasks.iter().any(|task| has(task, value))) {
                let known: std::collections::BTreeSet<_> = tasks.iter().flat_map(values).map(String::as_str).collect();
                let known = text::printable(&Vec::from_iter(known).join(", "), 300);
                bail!(
                    "{flag} {unknown} matches no task; the tasks have: {}",
                    if known.is_empty() { "none" } else { &known }
                );
            }
            kept.retain(|task| wanted.is_empty() || wanted.iter().any(|value| has(task, value)));
            Ok(())
        };
        keep("--only", &self.ids, |task| std::slice::from_ref(&task.id), text::nfc)?;
        keep("--level", &self.levels, |task| task.level.as_slice(), text::fold)?;
        keep("--type", &self.types, |task| &task.types, text::fold)?;
        keep("--category", &self.categories, |task| task.category.as_slice(), text::fold)?;
        keep("--split", &self.splits, |task| task.split.as_slice(), text::fold)?;
        ensure!(!kept.is_empty(), "no task passes all the flags that choose tasks; loosen one of them");
        Ok(kept.into_iter().take(self.limit.unwrap_or(usize::MAX)).cloned().collect())
    }
}

#[cfg(test)]
mod tests;
