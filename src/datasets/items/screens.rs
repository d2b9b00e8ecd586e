//! Items that are acted on: ScreenSpot's points, and Multimodal Mind2Web's steps.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::boxes::{self, Reader, Written};
use super::row::{self, Row, text_of};
use super::{Store, each, item};
use crate::datasets::record::require_unrounded;
use crate::domain::key_names;
use crate::domain::settings::BoxForm;
use crate::domain::task::Task;
use crate::domain::task::item::{Gold, Media};
use crate::domain::task::operation::Operation;
use crate::text::printable;

pub const ACTION: &[&str] = &["action_json", "operation", "action", "gold_action", "action_type", "op"];
pub const TASK: &[&str] = &["annotation_id", "task_id"];
const INSTRUCTION: &[&str] = &["instruction_ko", "instruction", "confirmed_task", "task", "goal", "query", "question"];
const NAME: &[&str] = &["op", "operation", "action_type", "action", "type", "name"];
const VALUE: &[&str] = &["value", "text", "content", "option", "keys", "key", "code", "direction"];
const ORDER: &[&str] = &["step_index", "step_idx", "step", "step_id", "target_action_index"];
const BEFORE: &[&str] = &["previous_actions", "history"];

const MOST_STEPS: usize = 1000;
const DIRECTIONS: [(&str, &str); 4] = [("up", "위"), ("down", "아래"), ("left", "왼쪽"), ("right", "오른쪽")];

type Read = Result<(Vec<Task>, Option<BoxForm>)>;

pub fn points(rows: impl Iterator<Item = Result<Row>>, store: &Store, form: Option<BoxForm>) -> Read {
    let mut read = each(rows, |row| {
        let (media, id) = (store.picture(row)?, row.text(&["sample_id", "id", "task_id"]).unwrap_or_default());
        let written = boxes::of(row, &row.place, || store.size(&media))?;
        ensure!(!written.is_empty(), row.lacks("gold_bbox"));
        let instruction = row.text(INSTRUCTION).ok_or_else(|| row.lacks("instruction"))?;
        let task = item(id, instruction, media, Gold::Point { boxes: Vec::new() }, row.text(TASK));
        let word = |names| row.text(names).map(|word| word.to_lowercase());
        let types = Vec::from_iter(word(&["data_type", "ui_type", "element_type", "type"]));
        let category = word(&["platform", "category", "domain"]).or_else(|| word(&["data_source"]).map(platform));
        Ok((Task { types, category, ..task }, written))
    })?;
    // Points that were taken from one task's steps are alike, but a file may as well give each its own task.
    let mut tasks = HashSet::new();
    if read.iter().filter_map(|(item, _)| item.set()).all(|set| tasks.insert(set.name.clone())) {
        read.iter_mut().flat_map(|(item, _)| &mut item.rubric.key).for_each(|key| key.set = None);
    }
    with_boxes(read, form)
}

/// Of one of ScreenSpot's sources.
fn platform(source: String) -> String {
    match source.as_str() {
        "ios" | "android" => "mobile".to_owned(),
        "macos" | "windows" => "desktop".to_owned(),
        "gitlab" | "shop" | "forum" | "tool" => "web".to_owned(),
        _ => source,
    }
}

/// A step as it was recorded, scored or not.
struct Recorded {
    task: String,
    order: Option<i64>,
    /// The steps of its whole task, where the file says.
    total: Option<usize>,
    instruction: String,
    category: Option<String>,
    operation: Operation,
    value: String,
    /// How the steps after it are told of it, where they have no list of their own.
    account: String,
    before: Option<Vec<String>>,
    /// Only of a scored one.
    shown: Option<(Media, Vec<Written>)>,
}

pub fn steps(rows: impl Iterator<Item = Result<Row>>, file: &Path, store: &Store, form: Option<BoxForm>) -> Read {
    let (known, mut found) = (tasks_beside(file)?, String::new());
    let mut steps = each(rows, |row| {
        if found.is_empty() {
            found = [Some(row.found()), row.inner(ACTION).as_ref().map(Row::found)]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("; ");
        }
        Recorded::of(row, &known, store)
    })?;
    // A field under an unknown name must not pass for steps that have no such thing.
    let has_boxes = steps.iter().flat_map(|step| &step.shown).any(|(_, boxes)| !boxes.is_empty());
    ensure!(has_boxes, "{}: no scored step has a box, such as gold_bbox (found: {found})", file.display());
    let mut places = HashSet::new();
    if let Some(step) = steps.iter().find(|step| step.order.is_some() && !places.insert((&step.task, step.order))) {
        let task = printable(&step.task, 60);
        tracing::warn!("task {task} has two steps with one number. Both count, so remove one if it is a copy");
    }

    let mut firsts = HashMap::new();
    steps.iter().enumerate().for_each(|(index, step)| _ = firsts.entry(step.task.clone()).or_insert(index));
    let is_ordered = steps.iter().all(|step| step.order.is_some());
    steps.sort_by_key(|step| (firsts[&step.task], step.order.filter(|_| is_ordered)));
    let mut recorded = HashMap::<String, usize>::new();
    for step in &steps {
        *recorded.entry(step.task.clone()).or_default() += 1;
    }
    let (mut accounts, mut read) = (HashMap::<String, Vec<String>>::new(), Vec::new());
    for Recorded { task, instruction, category, operation, value, account, before, shown, total, .. } in steps {
        let absent = total.unwrap_or_default().saturating_sub(recorded[&task]);
        let earlier = accounts.entry(task.clone()).or_default();
        if let Some((media, written)) = shown {
            let (id, gold) = (format!("{task}-{}", earlier.len()), Gold::Step { operation, value, boxes: Vec::new() });
            let mut step =
                Task { types: vec![operation.to_string()], category, ..item(id, instruction, media, gold, Some(task)) };
            step.brief
                .exhibit
                .iter_mut()
                .for_each(|exhibit| exhibit.before.clone_from(before.as_ref().unwrap_or(earlier)));
            if let Some(set) = step.rubric.key.as_mut().and_then(|key| key.set.as_mut()) {
                set.absent = absent;
            }
            read.push((step, written));
        }
        earlier.push(account);
    }
    with_boxes(read, form)
}

/// Ko-Bench has each task's wording in a file of its own.
fn tasks_beside(steps: &Path) -> Result<HashMap<String, Row>> {
    let path = steps.with_file_name("tasks.jsonl");
    let rows = (path != steps && path.exists()).then(|| row::all(&path)).into_iter().flatten();
    Ok(each(rows, |row| Ok(row.text(TASK).map(|task| (task, row.clone()))))?.into_iter().flatten().collect())
}

impl Recorded {
    fn of(row: &Row, known: &HashMap<String, Row>, store: &Store) -> Result<Self> {
        let (task, action) = (row.need(TASK)?, row.inner(ACTION));
        let name = action.as_ref().map_or_else(|| row.need(ACTION), |action| action.need(NAME))?;
        let (operation, implied) = Operation::named(&name).with_context(|| {
            format!(
                "the operation {:?} is unknown; in a copy, call it one of {}",
                printable(&name, 40),
                Operation::all()
            )
        })?;
        let arguments = action.as_ref().and_then(|action| action.inner(&["arguments", "args", "parameters", "params"]));
        let parts = || arguments.iter().chain(&action).chain([row]);
        let written = || parts().find_map(|part| value_of(operation, part)).filter(|_| operation.has_value());
        let value = implied.map(str::to_owned).or_else(written).unwrap_or_default();
        require_unrounded("value", &value)?;
        let needs_value = matches!(operation, Operation::Type | Operation::Select);
        let names = Vec::from_iter(parts().map(Row::found)).join("; ");
        ensure!(!needs_value || parts().any(|part| part.has(VALUE)), "it has no value to {operation} (found: {names})");
        let shown = || -> Result<_> {
            let media = store.picture(row)?;
            let written = parts().rev().map(|part| boxes::of(part, &row.place, || store.size(&media)));
            let written = written.collect::<Result<Vec<_>>>()?.into_iter().find(|boxes| !boxes.is_empty());
            Ok((media, written.unwrap_or_default()))
        };
        let of_task = |names: &[&str]| row.text(names).or_else(|| known.get(&task)?.text(names));
        let told = |action: &Value| text_of(action).unwrap_or_else(|| action.to_string());
        let before = row.structure(BEFORE).map(|before| match &before {
            Value::Array(actions) => actions.iter().map(told).collect(),
            other => told(other).lines().map(str::to_owned).collect(),
        });
        Ok(Self {
            total: row.text(&["total_steps"]).and_then(|total| total.parse().ok()).filter(|total| *total <= MOST_STEPS),
            order: row.text(ORDER).and_then(|order| order.parse().ok()),
            instruction: of_task(INSTRUCTION).ok_or_else(|| row.lacks("instruction, here and in tasks.jsonl,"))?,
            category: of_task(&["split", "category", "domain"]),
            account: row.text(&["target_action_reprs", "action_repr"]).unwrap_or_else(|| operation.with(&value)),
            shown: operation.is_scored().then(shown).transpose()?,
            task,
            operation,
            value,
            before,
        })
    }
}

fn value_of(operation: Operation, fields: &Row) -> Option<String> {
    if operation == Operation::Scroll {
        let word = fields.text(&["direction", "scroll_direction", "value"]).map(|word| word.to_lowercase());
        let distance = || fields.text(&["scroll_dy", "dy", "delta_y"])?.parse::<f64>().ok().filter(|down| *down != 0.0);
        return word
            .and_then(|word| direction(&word))
            .or_else(|| Some(if distance()? < 0.0 { "up" } else { "down" }.to_owned()));
    }
    // Other steps may have an address too, which is their page's.
    if operation == Operation::Goto && fields.has(&["url"]) {
        return fields.text(&["url"]);
    }
    let chord = || Some(Vec::from_iter(fields.get(VALUE)?.as_array()?.iter().filter_map(text_of)).join("+"));
    let value = chord().or_else(|| fields.text(VALUE));
    // A sentence about a key is no key that a model could press.
    value.filter(|value| {
        operation != Operation::Press || value.split(['+', ' ']).all(|name| key_names::usual_name(name).is_ascii())
    })
}

/// The one that a text names, as `down 600` and `아래로` do.
fn direction(text: &str) -> Option<String> {
    let words = Vec::from_iter(text.split(|c: char| !c.is_alphabetic()));
    let is_named =
        |(english, korean): &&(&str, &str)| words.iter().any(|word| word == english || word.starts_with(korean));
    let named = Vec::from_iter(DIRECTIONS.iter().filter(is_named));
    if let [(only, _)] = named[..] { Some((*only).to_owned()) } else { None }
}

fn with_boxes(read: Vec<(Task, Vec<Written>)>, form: Option<BoxForm>) -> Read {
    let reader = Reader::of(&Vec::from_iter(read.iter().flat_map(|(_, written)| written)), form)?;
    let filled = read.into_iter().map(|(mut task, written)| {
        if let Some(Gold::Point { boxes } | Gold::Step { boxes, .. }) =
            task.rubric.key.as_mut().map(|key| &mut key.gold)
        {
            boxes.extend(written.iter().map(|each| reader.rect(each)));
        }
        task
    });
    Ok((filled.collect(), reader.form))
}
