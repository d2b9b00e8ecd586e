//! This module knows the names that benchmarks give to a task's fields, and reads a field's value as text or as a list.
//! It does not build the task.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::records::{Record, RecordSchema, is_blank, require_scalar_text};
use crate::text;

pub const SCHEMA: RecordSchema = RecordSchema {
    is_field: |name| TaskField::named(name).is_some(),
    is_surely_record: |_| false,
    expected: "A task needs task_id, instruction and start_url (as in Ko-Bench), \
        or task_id, confirmed_task and website (as in Online-Mind2Web). \
        A question needs problem and answer (as in K-BrowseComp)",
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TaskField {
    Id,
    Instruction,
    StartUrl,
    Level,
    Types,
    ReferenceLength,
    Today,
    Check,
    Solution,
    Files,
    Problem,
    Answer,
    Category,
    Split,
    ExpectedChain,
    Checklist,
    ModelWritten,
}

/// The names of each field. The first is Ko-Bench's, and errors use it.
const NAMES: [(TaskField, &[&str]); 17] = [
    (TaskField::Id, &["task_id", "id"]),
    (TaskField::Instruction, &["instruction", "confirmed_task"]),
    (TaskField::StartUrl, &["start_url", "website"]),
    (TaskField::Level, &["task_level", "level"]),
    (TaskField::Types, &["task_type", "task_types", "types", "type"]),
    (TaskField::ReferenceLength, &["reference_length"]),
    (TaskField::Today, &["today"]),
    (TaskField::Check, &["check"]),
    (TaskField::Solution, &["solution"]),
    (TaskField::Files, &["files"]),
    (TaskField::Problem, &["problem", "question"]),
    (TaskField::Answer, &["answer"]),
    (TaskField::Category, &["category"]),
    (TaskField::Split, &["split"]),
    (TaskField::ExpectedChain, &["expected_chain"]),
    (TaskField::Checklist, &["checklist"]),
    (TaskField::ModelWritten, &["model_written"]),
];

impl TaskField {
    /// Returns the field with this name. Case and separators are ignored, so `Task ID` and `taskId` are `task_id`.
    fn named(name: &str) -> Option<Self> {
        fn letters(name: &str) -> String {
            text::fold(name).replace(['_', '-', '"'], "")
        }
        static FIELD_BY_LETTERS: LazyLock<HashMap<String, TaskField>> = LazyLock::new(|| {
            NAMES.iter().flat_map(|(field, names)| names.iter().map(|name| (letters(name), *field))).collect()
        });
        FIELD_BY_LETTERS.get(&letters(name)).copied()
    }

    fn name(self) -> &'static str {
        NAMES.iter().find(|(field, _)| *field == self).map_or("", |(_, names)| names[0])
    }
}

/// The fields of one record that are not blank. Each `take_` method removes the field that it reads.
pub struct TaskFields {
    known: HashMap<TaskField, Value>,
    /// The names of the fields that gilnun does not read.
    pub unknown_names: Vec<String>,
    /// The names of all the fields, as an error shows them.
    all_names: String,
}

impl TaskFields {
    /// Fails if the record gives one field twice with different values.
    pub fn of(record: Record) -> Result<Self> {
        let mut all_names = Vec::new();
        let mut unknown_names = Vec::new();
        let mut named_values: HashMap<TaskField, (String, Value)> = HashMap::new();
        for (name, value) in record.fields.into_iter().filter(|(_, value)| !is_blank(value)) {
            all_names.push(name.clone());
            let Some(field) = TaskField::named(&name) else {
                unknown_names.push(name);
                continue;
            };
            if let Some((earlier_name, earlier_value)) = named_values.get(&field)
                && *earlier_value != value
            {
                let field = field.name();
                bail!("{earlier_name} and {name} both give the {field}, and they differ; remove or rename one");
            }
            named_values.insert(field, (name, value));
        }
        Ok(Self {
            known: named_values.into_iter().map(|(field, (_, value))| (field, value)).collect(),
            unknown_names,
            all_names: text::printable(&all_names.join(", "), 200),
        })
    }

    pub fn has(&self, field: TaskField) -> bool {
        self.known.contains_key(&field)
    }

    pub fn take_text(&mut self, field: TaskField) -> Result<Option<String>> {
        self.known.remove(&field).map(|value| require_scalar_text(field.name(), &value)).transpose()
    }

    pub fn take_required_text(&mut self, field: TaskField) -> Result<String> {
        self.take_text(field)?.with_context(|| {
            format!("{} is missing or empty (found: {}). {}", field.name(), self.all_names, SCHEMA.expected)
        })
    }

    /// Reads a word such as a level, in lower case and on one line.
    pub fn take_keyword(&mut self, field: TaskField) -> Result<Option<String>> {
        let Some(word) = self.take_text(field)? else { return Ok(None) };
        let normalised: String = word.nfkc().collect();
        Ok(Some(text::one_line(&normalised).to_lowercase()))
    }

    /// Reads a list of any shape: a list, JSON in a cell, or lines of text. It never fails.
    pub fn take_list(&mut self, field: TaskField) -> Vec<Value> {
        let Some(value) = self.known.remove(&field) else { return Vec::new() };
        let json_in_cell = value.as_str().and_then(|cell| serde_json::from_str::<Value>(cell).ok());
        match json_in_cell.filter(|json| json.is_array() || json.is_object()).unwrap_or(value) {
            Value::Array(notes) => notes,
            Value::String(lines) => {
                lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(Value::from).collect()
            }
            other => vec![other],
        }
    }

    /// Reads distinct tags from a list, or from a cell such as `a, b`, `a|b`, or `['a', 'b']` as pandas writes it.
    pub fn take_tags(&mut self, field: TaskField) -> Result<Vec<String>> {
        let text_of = |value: &Value| require_scalar_text(field.name(), value);
        let written = match self.known.remove(&field) {
            None => Vec::new(),
            Some(Value::Array(values)) => values.iter().map(text_of).collect::<Result<_>>()?,
            Some(value) => split_tags(&text_of(&value)?),
        };
        let mut tags: Vec<String> = Vec::new();
        for tag in written {
            if !tag.is_empty() && !tags.contains(&tag) {
                tags.push(tag);
            }
        }
        Ok(tags)
    }

    /// Reads a list of objects, or a single object. In a table, the cell holds them as JSON.
    pub fn take_objects<T: DeserializeOwned>(&mut self, field: TaskField) -> Result<Vec<T>> {
        let context = || format!("cannot read {}", field.name());
        let value = match self.known.remove(&field) {
            None => return Ok(Vec::new()),
            Some(Value::String(cell)) => serde_json::from_str(&cell).with_context(context)?,
            Some(value) => value,
        };
        let list = if value.is_array() { value } else { Value::Array(vec![value]) };
        serde_json::from_value(list).with_context(context)
    }
}

fn split_tags(cell: &str) -> Vec<String> {
    let inner = cell.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(cell);
    let tags: Vec<&str> = match inner.trim_start().chars().next() {
        Some(quote @ ('\'' | '"')) => inner.split(quote).skip(1).step_by(2).collect(),
        _ => inner.split([',', ';', '|', '\n']).collect(),
    };
    tags.into_iter().map(|tag| tag.trim().to_owned()).collect()
}
