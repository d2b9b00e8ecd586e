//! A suite is a list of tasks together with their source. This module makes one from a task file, and knows nothing
//! of downloads.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::digest::digest_of_tasks;
use super::line_error::{LineError, at_line};
use super::media::MediaStore;
use super::task_files::TaskFileFinder;
use super::{records, task_fields, task_record};
use crate::domain::settings::BoxFormat;
use crate::domain::task::item::ItemKind;
use crate::domain::task::{Brief, Task};
use crate::files::limit;
use crate::text;

/// Tasks, and where they came from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suite {
    pub source: SuiteSource,
    pub tasks: Vec<Task>,
    /// This is present if the tasks are offline items. It is not serialised, because their files are only on this
    /// machine.
    #[serde(skip)]
    pub items: Option<SuiteItems>,
}

/// Names the origin of a suite well enough to fetch it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteSource {
    /// The suite's name in the catalog, or the file's name without its extension.
    pub name: String,
    /// The hash of the file's bytes.
    pub sha256: String,
    /// The publisher's commit, if the suite was downloaded.
    pub revision: Option<String>,
}

/// What a suite of offline items has besides its tasks.
#[derive(Debug, Clone)]
pub struct SuiteItems {
    pub kind: ItemKind,
    /// The form in which boxes of four bare numbers were read, whether it was given or inferred. It is `None` if the
    /// file has no such box.
    pub box_form: Option<BoxFormat>,
    pub media: MediaStore,
    /// Whether the steps are in Ko-Bench's layout, in which typed text goes to the element that has the focus.
    pub types_at_focus: bool,
    /// The number of the file's items that were not understood, and so are not among the tasks.
    pub left_out: usize,
}

impl Suite {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = limit::read_table(path).with_context(|| format!("cannot read the task file {}", path.display()))?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::parse_beside(Some(path), &name, &path.display().to_string(), &bytes)
    }

    /// Returns a suite of one task. It is named after its content, so that the same command finds the same run.
    pub fn single(instruction: &str, address: &str) -> Result<Self> {
        ensure!(!instruction.trim().is_empty(), "--task is empty; say what the agent should do");
        let start_url = Some(task_record::start_url(address)?);
        let brief = Brief { instruction: text::nfc(instruction.trim()), start_url, ..Brief::default() };
        let sha256 = text::digest(serde_json::to_vec(&brief)?);
        let name = format!("task-{}", &sha256[..8]);
        let task = Task { id: name.clone(), brief, ..Task::default() };
        Ok(Self { source: SuiteSource { name, sha256, revision: None }, tasks: vec![task], items: None })
    }

    /// Reads the bytes of a task file that is in no folder. An error calls the file `shown_as`.
    pub(super) fn parse(name: &str, shown_as: &str, bytes: &[u8]) -> Result<Self> {
        Self::parse_beside(None, name, shown_as, bytes)
    }

    fn parse_beside(path: Option<&Path>, name: &str, shown_as: &str, bytes: &[u8]) -> Result<Self> {
        let unit = if records::parquet::is_parquet(bytes) { "row" } else { "line" };
        let tasks = parse_tasks(bytes, unit, TaskFileFinder::beside(path)).map_err(|error| {
            match error.downcast::<LineError>() {
                Ok(LineError { line, cause }) => anyhow!("{shown_as}, {unit} {line}: {cause}"),
                Err(error) => error.context(shown_as.to_owned()),
            }
        })?;
        let source = SuiteSource { name: text::nfc(name), sha256: text::digest(bytes), revision: None };
        Ok(Self { source, tasks, items: None })
    }

    /// Returns whether the tasks are questions. A suite never mixes questions with other tasks.
    pub fn has_questions(&self) -> bool {
        self.tasks.iter().any(Task::is_question)
    }

    pub fn item_kind(&self) -> Option<ItemKind> {
        self.items.as_ref().map(|items| items.kind)
    }

    /// Returns a hash of the tasks.
    pub fn digest(&self) -> Result<String> {
        Ok(digest_of_tasks(&self.tasks)?)
    }
}

/// `unit` is the word for a position in this file: "line" or "row".
fn parse_tasks(bytes: &[u8], unit: &str, mut files: TaskFileFinder) -> Result<Vec<Task>> {
    let records = records::read(bytes, task_fields::SCHEMA)?;
    ensure!(!records.is_empty(), "it holds no tasks");
    let mut line_by_id = HashMap::new();
    let mut tasks: Vec<Task> = Vec::new();
    for record in records {
        let line = record.line;
        let task = task_record::to_task(record, &mut files).map_err(|cause| at_line(line, cause))?;
        if let Some(first_line) = line_by_id.insert(task.id.clone(), line) {
            let is_copy = tasks.iter().any(|earlier| earlier.id == task.id && earlier.brief == task.brief);
            let cause = if is_copy && task.is_question() {
                format!("this question is also on {unit} {first_line}; remove one")
            } else {
                format!("the id {:?} is also on {unit} {first_line}; give each task its own", task.id)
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
