//! This module reads next-action items as Multimodal Mind2Web has them. Each row is one recorded step of a task, and
//! each step with a scored operation becomes an item.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::boxes::{self, ItemWithBoxes, RawBox};
use super::build::{self, ParsedItems};
use super::row::{self, INSTRUCTION_FIELDS, ItemRow, TASK_ID_FIELDS};
use crate::datasets::media::MediaStore;
use crate::datasets::records::{require_unrounded, scalar_text};
use crate::domain::key_names;
use crate::domain::settings::BoxFormat;
use crate::domain::task::item::{Gold, ItemHistory, Media};
use crate::domain::task::operation::Operation;
use crate::files::limit;
use crate::text::printable;

pub const ACTION_FIELDS: &[&str] = &["action_json", "operation", "action", "gold_action", "action_type", "op"];
const OPERATION_FIELDS: &[&str] = &["op", "operation", "action_type", "action", "type", "name"];
const ARGUMENTS_FIELDS: &[&str] = &["arguments", "args", "parameters", "params"];
const VALUE_FIELDS: &[&str] = &["value", "text", "content", "option", "keys", "key", "code", "direction"];
const STEP_NUMBER_FIELDS: &[&str] = &["step_index", "step_idx", "step", "step_id", "target_action_index"];
const HISTORY_FIELDS: &[&str] = &["previous_actions", "history"];

/// A larger `total_steps` is not believed, and is ignored.
const MAX_TOTAL_STEPS: usize = 1000;
const DIRECTIONS: [(&str, &str); 4] = [("up", "위"), ("down", "아래"), ("left", "왼쪽"), ("right", "오른쪽")];

/// A step as the file has it, whether it is scored or not.
struct RecordedStep {
    task_id: String,
    number: Option<i64>,
    /// The number of steps in the whole task, if the file states it.
    total_steps: Option<usize>,
    instruction: String,
    category: Option<String>,
    operation: Operation,
    value: String,
    /// This text stands for the step in the history of later steps, unless they have a history of their own.
    description: String,
    /// The earlier actions, if the row lists them itself.
    history: Option<ItemHistory>,
    /// Only a scored step has a screen.
    screen: Option<StepScreen>,
}

struct StepScreen {
    picture: Media,
    boxes: Vec<RawBox>,
}

pub fn read(
    rows: impl Iterator<Item = Result<ItemRow>>,
    file: &Path,
    store: &MediaStore,
    box_form: Option<BoxFormat>,
) -> Result<ParsedItems> {
    let task_rows = read_task_rows(file)?;
    let mut found = String::new();
    let mut steps = row::parse_each(rows, |row| {
        if found.is_empty() {
            found = match row.object(ACTION_FIELDS) {
                Some(action) => format!("{}; {}", row.field_names(), action.field_names()),
                None => row.field_names(),
            };
        }
        RecordedStep::parse(row, &task_rows, store)
    })?;
    // If the boxes are in a field with an unknown name, the steps must not be scored as if they had no boxes.
    let has_boxes = steps.iter().filter_map(|step| step.screen.as_ref()).any(|screen| !screen.boxes.is_empty());
    ensure!(has_boxes, "{}: no scored step has a box, such as gold_bbox (found: {found})", file.display());
    warn_of_repeated_number(&steps);
    sort_by_task_and_number(&mut steps);
    let mut items = Vec::new();
    for task_steps in steps.chunk_by_mut(|a, b| a.task_id == b.task_id) {
        items.extend(scored_items(task_steps).with_context(|| file.display().to_string())?);
    }
    boxes::resolve(items, box_form)
}

/// Reads `tasks.jsonl` beside the file of steps, where Ko-Bench keeps each task's instruction. Returns its rows by id.
fn read_task_rows(steps_file: &Path) -> Result<HashMap<String, ItemRow>> {
    let path = steps_file.with_file_name("tasks.jsonl");
    if path == steps_file || !path.exists() {
        return Ok(HashMap::new());
    }
    let rows = row::parse_each(row::read_all(&path), |row| Ok(row.clone()))?;
    Ok(rows.into_iter().filter_map(|row| Some((row.text(TASK_ID_FIELDS)?, row))).collect())
}

fn warn_of_repeated_number(steps: &[RecordedStep]) {
    let mut seen = HashSet::new();
    if let Some(step) = steps.iter().find(|step| step.number.is_some() && !seen.insert((&step.task_id, step.number))) {
        let task = printable(&step.task_id, 60);
        tracing::warn!("task {task} has two steps with one number. Both count, so remove one if it is a copy");
    }
}

/// Groups the steps by task, in the order in which the tasks first appear. Within a task, the steps keep the file's
/// order unless every step has a number.
fn sort_by_task_and_number(steps: &mut [RecordedStep]) {
    let mut first_index_by_task = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        first_index_by_task.entry(step.task_id.clone()).or_insert(index);
    }
    let are_all_numbered = steps.iter().all(|step| step.number.is_some());
    steps.sort_by_key(|step| (first_index_by_task[&step.task_id], if are_all_numbered { step.number } else { None }));
}

/// Makes an item of each scored step of one task. A step that is not scored appears only in the history of the steps
/// after it.
fn scored_items(steps: &mut [RecordedStep]) -> Result<Vec<ItemWithBoxes>> {
    let step_count = steps.len();
    ensure!(
        step_count <= limit::MAX_RECORDED_STEPS,
        "the task {} is over the limit of {} steps; give each task its own task_id",
        printable(&steps[0].task_id, 60),
        limit::MAX_RECORDED_STEPS
    );
    let descriptions = ItemHistory::from(Vec::from_iter(steps.iter().map(|step| step.description.clone())));
    let mut items = Vec::new();
    for (index, step) in steps.iter_mut().enumerate() {
        let Some(StepScreen { picture, boxes }) = step.screen.take() else { continue };
        let id = format!("{}-{index}", step.task_id);
        let gold = Gold::Step { operation: step.operation, value: step.value.clone(), boxes: Vec::new() };
        let mut task = build::item_task(id, step.instruction.clone(), picture, gold, Some(step.task_id.clone()));
        task.types = vec![step.operation.to_string()];
        task.category = step.category.clone();
        build::set_history(&mut task, step.history.clone().unwrap_or_else(|| descriptions.first(index)));
        if let Some(set) = build::set_of(&mut task) {
            set.absent = step.total_steps.unwrap_or_default().saturating_sub(step_count);
        }
        items.push(ItemWithBoxes { task, boxes });
    }
    Ok(items)
}

impl RecordedStep {
    fn parse(row: &ItemRow, task_rows: &HashMap<String, ItemRow>, store: &MediaStore) -> Result<Self> {
        let task_id = row.required_text(TASK_ID_FIELDS)?;
        let action = row.object(ACTION_FIELDS);
        let operation_name = match &action {
            Some(action) => action.required_text(OPERATION_FIELDS)?,
            None => row.required_text(ACTION_FIELDS)?,
        };
        let (operation, implied_value) = Operation::from_name(&operation_name).with_context(|| {
            let name = printable(&operation_name, 40);
            format!(
                "the operation {name:?} is unknown; in a copy of the file, rename it to one of {}",
                Operation::all_names()
            )
        })?;

        // A value or a box may be in the action's arguments, in the action, or in the row itself.
        let arguments = action.as_ref().and_then(|action| action.object(ARGUMENTS_FIELDS));
        let scopes: Vec<&ItemRow> = [arguments.as_ref(), action.as_ref(), Some(row)].into_iter().flatten().collect();
        let value = step_value(operation, implied_value, &scopes)?;

        let task_text = |names: &[&str]| row.text(names).or_else(|| task_rows.get(&task_id)?.text(names));
        let instruction = task_text(INSTRUCTION_FIELDS)
            .ok_or_else(|| row.missing_field_error("instruction, here and in tasks.jsonl,"))?;
        let category = task_text(&["split", "category", "domain"]);
        let screen = if operation.is_scored() { Some(StepScreen::parse(row, &scopes, store)?) } else { None };
        let total_steps = row.text(&["total_steps"]).and_then(|total| total.parse().ok());
        Ok(Self {
            number: row.text(STEP_NUMBER_FIELDS).and_then(|number| number.parse().ok()),
            total_steps: total_steps.filter(|total| *total <= MAX_TOTAL_STEPS),
            description: row
                .text(&["target_action_reprs", "action_repr"])
                .unwrap_or_else(|| operation.describe_with(&value)),
            history: row.json(HISTORY_FIELDS).map(|history| parse_history(&history).into()),
            task_id,
            instruction,
            category,
            operation,
            value,
            screen,
        })
    }
}

impl StepScreen {
    /// `scopes` begins with the innermost object. The boxes are those of the outermost one that has any.
    fn parse(row: &ItemRow, scopes: &[&ItemRow], store: &MediaStore) -> Result<Self> {
        let picture = row.picture(store)?;
        let mut boxes = Vec::new();
        for scope in scopes.iter().rev() {
            let boxes_in_scope = boxes::read(scope, &row.location, || store.picture_size(&picture))?;
            if boxes.is_empty() {
                boxes = boxes_in_scope;
            }
        }
        Ok(Self { picture, boxes })
    }
}

/// Reads the earlier actions from a list, or from a text with one action on each line.
fn parse_history(history: &Value) -> Vec<String> {
    let as_text = |value: &Value| scalar_text(value).unwrap_or_else(|| value.to_string());
    match history {
        Value::Array(actions) => actions.iter().map(as_text).collect(),
        other => as_text(other).lines().map(str::to_owned).collect(),
    }
}

/// Returns the step's value, such as the text to type. It is empty if there is none. `implied` is a value that the
/// operation's name gives.
fn step_value(operation: Operation, implied: Option<&str>, scopes: &[&ItemRow]) -> Result<String> {
    let value = match implied {
        Some(value) => value.to_owned(),
        None if operation.has_value() => scopes.iter().find_map(|scope| value_in(scope, operation)).unwrap_or_default(),
        None => String::new(),
    };
    require_unrounded("value", &value)?;
    if matches!(operation, Operation::Type | Operation::Select) {
        ensure!(
            scopes.iter().any(|scope| scope.has(VALUE_FIELDS)),
            "it has no value to {operation} (found: {})",
            scopes.iter().map(|scope| scope.field_names()).collect::<Vec<_>>().join("; ")
        );
    }
    Ok(value)
}

fn value_in(scope: &ItemRow, operation: Operation) -> Option<String> {
    if operation == Operation::Scroll {
        return scroll_direction(scope).map(str::to_owned);
    }
    // Other steps may have a `url` too, but there it is the address of the current page.
    if operation == Operation::Goto && scope.has(&["url"]) {
        return scope.text(&["url"]);
    }
    let value = match scope.get(VALUE_FIELDS) {
        Some(Value::Array(keys)) => keys.iter().filter_map(scalar_text).collect::<Vec<_>>().join("+"),
        _ => scope.text(VALUE_FIELDS)?,
    };
    // Some files describe the key in a sentence, which is not a key that a model could press.
    let names_keys = || value.split(['+', ' ']).all(|name| key_names::canonical_name(name).is_ascii());
    if operation == Operation::Press && !names_keys() { None } else { Some(value) }
}

/// Returns the direction that a word gives, or else the direction that the sign of a distance gives.
fn scroll_direction(scope: &ItemRow) -> Option<&'static str> {
    if let Some(text) = scope.text(&["direction", "scroll_direction", "value"])
        && let Some(direction) = direction_named_in(&text.to_lowercase())
    {
        return Some(direction);
    }
    let distance: f64 = scope.text(&["scroll_dy", "dy", "delta_y"])?.parse().ok()?;
    if distance == 0.0 {
        return None;
    }
    Some(if distance < 0.0 { "up" } else { "down" })
}

/// Returns the direction in a text such as `down 600` or `아래로`, if the text names exactly one.
fn direction_named_in(text: &str) -> Option<&'static str> {
    let words: Vec<&str> = text.split(|c: char| !c.is_alphabetic()).collect();
    let is_named =
        |(english, korean): &(&str, &str)| words.iter().any(|word| word == english || word.starts_with(korean));
    let named: Vec<_> = DIRECTIONS.into_iter().filter(is_named).collect();
    match named[..] {
        [(english, _)] => Some(english),
        _ => None,
    }
}
