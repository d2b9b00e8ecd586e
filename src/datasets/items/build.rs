//! This module does what every kind of item needs: it makes an item's task, and completes the tasks once all rows are
//! read. It knows no benchmark's field names.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::row::ItemRow;
use crate::domain::settings::BoxFormat;
use crate::domain::task::item::{AnswerKey, Gold, ItemHistory, ItemInput, ItemSet, Media};
use crate::domain::task::{Brief, Rubric, Task};
use crate::text;

/// What the reader for one kind of item makes of a file's rows.
#[derive(Default)]
pub struct ParsedItems {
    pub tasks: Vec<Task>,
    /// The form in which boxes of four bare numbers were read, if there were any.
    pub box_form: Option<BoxFormat>,
    /// The number of items that were not understood, and so are not among the tasks.
    pub left_out: usize,
}

/// Returns the task for one item. `id` may be empty or in use already, and the set has no size yet: [`finish`] corrects
/// both.
pub fn item_task(id: String, instruction: String, media: Media, gold: Gold, set_name: Option<String>) -> Task {
    let exhibit = ItemInput { media, before: ItemHistory::default() };
    let brief = Brief { instruction, exhibit: Some(Box::new(exhibit)), ..Brief::default() };
    let key = AnswerKey { gold, set: set_name.map(|name| ItemSet { name, size: 0, absent: 0 }) };
    Task { id, brief, rubric: Rubric { key: Some(Box::new(key)), ..Rubric::default() }, ..Task::default() }
}

/// Sets the actions or conversation turns that came before an item.
pub fn set_history(task: &mut Task, history: ItemHistory) {
    if let Some(exhibit) = &mut task.brief.exhibit {
        exhibit.before = history;
    }
}

pub fn set_of(task: &mut Task) -> Option<&mut ItemSet> {
    task.rubric.key.as_mut()?.set.as_mut()
}

pub fn remove_sets(tasks: &mut [Task]) {
    for key in tasks.iter_mut().filter_map(|task| task.rubric.key.as_mut()) {
        key.set = None;
    }
}

/// Completes the tasks. A message about unclear items lists the fields of `first_row`.
pub fn finish(parsed: &mut ParsedItems, first_row: &ItemRow) -> Result<()> {
    resolve_shared_pictures(&mut parsed.tasks);
    make_ids_unique(&mut parsed.tasks);
    // The sizes are counted before any item is left out, so that a set that lacks an item never looks complete.
    count_set_sizes(&mut parsed.tasks);
    parsed.left_out += leave_out_unclear(&mut parsed.tasks, first_row)?;
    Ok(())
}

/// In VLMEvalKit's files, a row's `image` may be the index of another row. The row then shows that row's picture.
fn resolve_shared_pictures(tasks: &mut [Task]) {
    let mut embedded_by_id = HashMap::new();
    for task in tasks.iter() {
        if let Some(exhibit) = &task.brief.exhibit
            && matches!(exhibit.media, Media::Embedded(_))
        {
            embedded_by_id.insert(task.id.clone(), exhibit.media.clone());
        }
    }
    for exhibit in tasks.iter_mut().filter_map(|task| task.brief.exhibit.as_mut()) {
        if let Media::Picture(index) = &exhibit.media
            && let Some(media) = embedded_by_id.get(index)
        {
            exhibit.media = media.clone();
        }
    }
}

/// Some benchmarks give several items the same id, and others give no ids.
fn make_ids_unique(tasks: &mut [Task]) {
    let mut uses_by_id = HashMap::<String, usize>::new();
    for (task, number) in tasks.iter_mut().zip(1..) {
        if task.id.is_empty() {
            task.id = format!("item-{number}");
        }
        while let Some(uses) = uses_by_id.get_mut(&task.id) {
            *uses += 1;
            task.id = format!("{}_{uses}", task.id);
        }
        uses_by_id.insert(task.id.clone(), 1);
    }
}

fn count_set_sizes(tasks: &mut [Task]) {
    let mut sizes = HashMap::<String, usize>::new();
    for set in tasks.iter().filter_map(Task::item_set) {
        *sizes.entry(set.name.clone()).or_default() += 1;
    }
    for set in tasks.iter_mut().filter_map(set_of) {
        set.size = sizes[&set.name];
    }
}

/// Removes the items whose gold answer is not understood, and returns their number. It fails if they are the majority.
fn leave_out_unclear(tasks: &mut Vec<Task>, first_row: &ItemRow) -> Result<usize> {
    let unclear: Vec<Task> = tasks.extract_if(.., |task| task.gold().is_some_and(|gold| !gold.is_scorable())).collect();
    let Some(first) = unclear.first() else { return Ok(0) };
    let (description, remedy) = match first.gold() {
        Some(Gold::Choice { .. }) => {
            ("questions whose options were not found", "give them as columns A, B and so on, or as a JSON list")
        }
        _ => ("steps whose key or direction is missing or not understood", "give each a value such as Enter or down"),
    };
    let count = unclear.len();
    let first_id = text::printable(&first.id, 80);
    let cause = format!("{description}: {count}. The first is {first_id} (found: {})", first_row.field_names());
    ensure!(count <= tasks.len(), "{cause}; {remedy}");
    tracing::warn!("{cause}. They are left out; {remedy}");
    Ok(count)
}
