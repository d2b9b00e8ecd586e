//! This module does what every import needs: it matches imported tasks with the user's suite, and creates the run. It
//! knows no other harness's format.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail};

use super::{ImportOptions, notes};
use crate::datasets::{Suite, SuiteSource};
use crate::domain::settings::{AgentSettings, Settings};
use crate::domain::task::Task;
use crate::store::trace::{EpisodeId, Manifest, RunWriter};
use crate::text;

impl ImportOptions {
    pub fn new(agent: String, suite: Option<Suite>, without_screenshots: bool) -> Self {
        let task_ids = suite.iter().flat_map(|suite| &suite.tasks).map(|task| task.id.clone());
        let task_index_by_id = task_ids.zip(0..).collect();
        Self { agent, suite, without_screenshots, task_index_by_id }
    }

    /// Returns the task with this id and instruction. If the user's suite has the id, it supplies the other fields.
    pub(super) fn task(&self, id: &str, instruction: &str) -> Task {
        let in_suite = self.suite.as_ref().and_then(|suite| suite.tasks.get(*self.task_index_by_id.get(id)?));
        let mut task = in_suite.cloned().unwrap_or_default();
        task.id = id.to_owned();
        if !instruction.trim().is_empty() {
            task.brief.instruction = text::nfc(instruction.trim());
        }
        task.rubric.solution.clear();
        task
    }

    /// Returns notes on how the imported tasks differ from the user's suite.
    pub(super) fn suite_notes(&self, imported: &[Task]) -> Vec<String> {
        let Some(suite) = &self.suite else { return Vec::new() };
        let name = &suite.source.name;
        let unknown = ids_missing_from(&suite.tasks, imported).len();
        let skipped = ids_missing_from(imported, &suite.tasks).len();
        notes::nonzero([
            (unknown, format!("Tasks that {name} does not have, and that therefore have no level: {unknown}.")),
            (skipped, format!("Tasks of {name} that were not attempted, and that no figure counts: {skipped}.")),
        ])
    }

    /// Creates a run in `folder` that plans one episode of each task. `format` names the format that it came from.
    pub(super) fn create_run(&self, agent: &str, format: &str, tasks: &[Task], folder: &Path) -> Result<RunWriter> {
        let mut ids = HashSet::new();
        if let Some(repeated) = tasks.iter().find(|task| !ids.insert(&task.id)) {
            bail!("the task {:?} is there twice; import one attempt at each task at a time", repeated.id);
        }
        let source = match &self.suite {
            Some(suite) => suite.source.clone(),
            None => SuiteSource { name: "online-mind2web".to_owned(), sha256: String::new(), revision: None },
        };
        let imported_suite = Suite { source, tasks: tasks.to_vec(), items: None };
        let agent = AgentSettings { model: agent.to_owned(), ..AgentSettings::default() };
        let settings = Settings { agent, ..Settings::default() };
        let planned = tasks.iter().map(|task| EpisodeId { task: task.id.clone(), repeat: 1 }).collect();

        let mut manifest = Manifest::new(settings, &imported_suite, Default::default(), planned)?;
        manifest.imported = Some(format.to_owned());
        manifest.suite_size = self.suite.as_ref().map(|suite| suite.tasks.len());
        let outside_suite = self.suite.as_ref().map(|suite| ids_missing_from(&suite.tasks, tasks));
        manifest.outside_suite = outside_suite.unwrap_or_default();
        RunWriter::open(folder, manifest, false)
    }
}

/// Returns the ids of those `tasks` that `list` does not have.
fn ids_missing_from(list: &[Task], tasks: &[Task]) -> Vec<String> {
    let listed: HashSet<&String> = list.iter().map(|task| &task.id).collect();
    tasks.iter().map(|task| &task.id).filter(|id| !listed.contains(id)).cloned().collect()
}
