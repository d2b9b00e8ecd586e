//! This module reads questions about one picture, as NCSOFT's benchmarks have them. A question has either options or a
//! reference answer.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::{Match, Regex};
use serde_json::Value;

use super::build::{self, ParsedItems};
use super::row::{self, ItemRow};
use crate::datasets::media::MediaStore;
use crate::datasets::records::{require_unrounded, scalar_text};
use crate::domain::task::Task;
use crate::domain::task::item::Gold;
use crate::text::{option_letter, pattern, printable};

pub const REFERENCE_FIELDS: &[&str] = &["gpt_answer", "gpt4_ans"];
const ID_FIELDS: &[&str] = &["index", "question_id", "id"];
const MAX_OPTIONS: usize = 10;
/// K-MMBench asks a question several times with its options rotated. Each rotation's index is this much higher than
/// the one before.
const ROTATION_OFFSET: u64 = 1_000_000;

pub fn has_options(row: &ItemRow) -> bool {
    let is_letter = |answer: String| answer.len() == 1 && ("A"..="J").contains(&answer.as_str());
    let has_option_fields = row.has(&["A", "choice_a", "options", "choices"]);
    row.has(&["question"]) && (has_option_fields || row.text(&["answer"]).is_some_and(is_letter))
}

/// Reads questions with options. If the file rotates the options, the rotations of one question form a set.
pub fn read_multiple_choice(rows: impl Iterator<Item = Result<ItemRow>>, store: &MediaStore) -> Result<ParsedItems> {
    let mut has_rotations = false;
    let mut tasks = row::parse_each(rows, |row| {
        let index = mmbench_index(row);
        has_rotations |= index.is_some_and(|index| index >= ROTATION_OFFSET);
        let set_name = index.map(|index| (index % ROTATION_OFFSET).to_string());
        multiple_choice_item(row, store, set_name)
    })?;
    if !has_rotations {
        build::remove_sets(&mut tasks);
    }
    Ok(ParsedItems { tasks, ..ParsedItems::default() })
}

/// Reads questions that have a reference answer.
pub fn read_open_ended(rows: impl Iterator<Item = Result<ItemRow>>, store: &MediaStore) -> Result<ParsedItems> {
    let tasks = row::parse_each(rows, |row| open_ended_item(row, store))?;
    Ok(ParsedItems { tasks, ..ParsedItems::default() })
}

/// Returns the row's index, if the row is in K-MMBench's layout.
fn mmbench_index(row: &ItemRow) -> Option<u64> {
    if !row.has(&["A"]) {
        return None;
    }
    row.text(&["index"])?.trim_end_matches(".0").parse().ok()
}

fn multiple_choice_item(row: &ItemRow, store: &MediaStore, set_name: Option<String>) -> Result<Task> {
    let answer = row.required_text(&["answer"])?;
    let gold_index = (0..MAX_OPTIONS)
        .find(|index| answer.eq_ignore_ascii_case(&option_letter::for_index(*index).to_string()))
        .with_context(|| format!("answer is {:?}, and should be an option's letter", printable(&answer, 40)))?;
    let question = question_text(row)?;
    let mut options = options_in_fields(row, gold_index)?;
    let instruction = match row.text(&["hint"]).filter(|hint| !["None", "nan"].contains(&hint.as_str())) {
        Some(hint) => question_with_options(&format!("{hint}\n{question}"), &options),
        None => question_with_options(&question, &options),
    };
    if options.is_empty() && !row.has(&["A", "choice_a"]) {
        options = options_in_text(&question);
        if options.len() <= gold_index {
            // Empty options show that they could not be found in the question either.
            options = vec![String::new(); (gold_index + 1).max(4)];
        }
    }
    ensure!(
        gold_index < options.len(),
        "the answer is {answer}, and there is no such option (found: {})",
        row.field_names()
    );

    let id = row.text(ID_FIELDS).unwrap_or_default();
    let gold = Gold::Choice { letter: option_letter::for_index(gold_index), options };
    let mut task = build::item_task(id, instruction, row.picture(store)?, gold, set_name);
    task.category = row.text(&["category", "question_type_id"]);
    if let Some(ability) = row.text(&["l2_category"]) {
        task.types = vec![ability];
    }
    Ok(task)
}

fn open_ended_item(row: &ItemRow, store: &MediaStore) -> Result<Task> {
    let reference = row.required_text(REFERENCE_FIELDS)?;
    let gold = Gold::Compared { reference, caption: row.required_text(&["caption"])? };
    let id = row.text(ID_FIELDS).unwrap_or_default();
    let task = build::item_task(id, question_text(row)?, row.picture(store)?, gold, None);
    Ok(Task { category: row.text(&["category"]), ..task })
}

fn question_text(row: &ItemRow) -> Result<String> {
    Ok(row.required_text(&["question"])?.replace("<image>", "").trim().to_owned())
}

/// Returns the options that the row has in one field, or in a column for each letter. Padding at the end is removed.
fn options_in_fields(row: &ItemRow, gold_index: usize) -> Result<Vec<String>> {
    let column = |letter: char| row.text(&[&letter.to_string(), &format!("choice_{letter}")]).unwrap_or_default();
    let mut options = match row.json(&["options", "choices"]) {
        Some(value) => parse_options(&value),
        None => (0..MAX_OPTIONS).map(option_letter::for_index).map(column).collect(),
    };
    // Pandas writes an empty cell as `nan`. The word `None` is a real option, unless the row has it several times.
    let is_padded_with_none = options.iter().filter(|option| *option == "None").count() > 1;
    let is_padding = |option: &str| option == "nan" || (is_padded_with_none && option == "None");
    while options.last().is_some_and(|last| last.is_empty() || (is_padding(last) && options.len() > gold_index + 1)) {
        options.pop();
    }
    for option in &options {
        require_unrounded("option", option)?;
    }
    Ok(options)
}

/// Returns the question followed by its options, one on each line.
pub fn question_with_options(question: &str, options: &[String]) -> String {
    let mut text = question.to_owned();
    for (index, option) in options.iter().enumerate() {
        if !option.is_empty() {
            text += &format!("\n{}. {option}", option_letter::for_index(index));
        }
    }
    text
}

/// Reads options from a list, from an object whose keys are letters, or from one text. They are returned without their
/// letters.
pub fn parse_options(options: &Value) -> Vec<String> {
    let values: Vec<&Value> = match options {
        Value::String(text) => return options_in_text(text),
        Value::Array(list) => list.iter().take(MAX_OPTIONS).collect(),
        _ => (0..MAX_OPTIONS).map_while(|index| options.get(option_letter::for_index(index).to_string())).collect(),
    };
    let texts = values.into_iter().map(|value| scalar_text(value).unwrap_or_default());
    texts.enumerate().map(|(index, option)| strip_letter(&option, option_letter::for_index(index)).to_owned()).collect()
}

/// Removes a prefix such as `A. ` or `(A)` from an option, but only if it has the option's own letter.
fn strip_letter(option: &str, letter: char) -> &str {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[(\[]*([A-J])(?:[.:]\s|[)\]]+)\s*"));
    match PREFIX.captures(option) {
        Some(prefix) if prefix[1].starts_with(letter) => &option[prefix[0].len()..],
        _ => option,
    }
}

/// Returns the options at the end of a text, as in `A: 서울, B: 부산`, `(A) 서울 (B) 부산` or `① 서울 ② 부산`.
fn options_in_text(text: &str) -> Vec<String> {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s,])[(\[]*([A-J])(?:[.:]|[)\]]+)"));
    let mut text = text.to_owned();
    for (circled_number, letter) in ('①'..='⑩').zip('A'..) {
        text = text.replace(circled_number, &format!(" {letter})"));
    }
    let markers: Vec<(char, Match)> =
        MARKER.captures_iter(&text).filter_map(|found| Some((found[1].chars().next()?, found.get(0)?))).collect();
    // The options begin at the last A that is followed by a B, and go on while the letters are in order.
    let Some(first) = markers.windows(2).rposition(|pair| matches!(pair, [('A', _), ('B', _)])) else {
        return Vec::new();
    };
    let in_order: Vec<Match> = markers[first..]
        .iter()
        .enumerate()
        .take_while(|(index, (letter, _))| *letter == option_letter::for_index(*index))
        .map(|(_, (_, marker))| *marker)
        .collect();
    let mut options = Vec::new();
    for (index, marker) in in_order.iter().enumerate() {
        let end = in_order.get(index + 1).map_or(text.len(), Match::start);
        options.push(text[marker.end()..end].trim().trim_end_matches(',').to_owned());
    }
    options
}
