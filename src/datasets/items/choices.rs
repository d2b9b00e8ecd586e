//! Questions on one picture, as NCSOFT's sets have them: with options, or with a reference answer.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::Value;

use super::row::{Row, text_of};
use super::{Store, each, item};
use crate::datasets::record::require_unrounded;
use crate::domain::task::Task;
use crate::domain::task::item::Gold;
use crate::text::option_letter;
use crate::text::{pattern, printable};

pub const REFERENCE: &[&str] = &["gpt_answer", "gpt4_ans"];
const ID: &[&str] = &["index", "question_id", "id"];
const MOST_OPTIONS: usize = 10;
/// K-MMBench numbers each rotation of a question this much higher than the last.
const ROTATION: u64 = 1_000_000;

pub fn has_options(row: &Row) -> bool {
    let is_lettered =
        row.text(&["answer"]).is_some_and(|answer| answer.len() == 1 && ("A"..="J").contains(&answer.as_str()));
    row.has(&["question"]) && (row.has(&["A", "choice_a", "options", "choices"]) || is_lettered)
}

pub fn choices(rows: impl Iterator<Item = Result<Row>>, store: &Store) -> Result<Vec<Task>> {
    let mut rotates = false;
    let mut tasks = each(rows, |row| {
        let index = row
            .text(&["index"])
            .filter(|_| row.has(&["A"]))
            .and_then(|index| index.trim_end_matches(".0").parse::<u64>().ok());
        rotates |= index.is_some_and(|index| index >= ROTATION);
        choice(row, store, index.map(|index| (index % ROTATION).to_string()))
    })?;
    tasks.iter_mut().flat_map(|task| &mut task.rubric.key).filter(|_| !rotates).for_each(|key| key.set = None);
    Ok(tasks)
}

fn choice(row: &Row, store: &Store, set: Option<String>) -> Result<Task> {
    let answer = row.need(&["answer"])?;
    let gold = (0..MOST_OPTIONS).find(|index| answer.eq_ignore_ascii_case(&option_letter::of(*index).to_string()));
    let gold =
        gold.with_context(|| format!("answer is {:?}, and should be an option's letter", printable(&answer, 40)))?;
    let (question, hint) =
        (question(row)?, row.text(&["hint"]).filter(|hint| !["None", "nan"].contains(&hint.as_str())));
    let column = |name: char| row.text(&[&name.to_string(), &format!("choice_{name}")]).unwrap_or_default();
    let columns = || (0..MOST_OPTIONS).map(option_letter::of).map(column).collect();
    let mut options: Vec<String> = row.structure(&["options", "choices"]).map_or_else(columns, |all| listed(&all));
    // Pandas writes an empty cell as `nan`. The word None is an option, unless several of them fill up the row.
    let is_padded = options.iter().filter(|option| *option == "None").count() > 1;
    let is_filler = |option: &str| option == "nan" || (is_padded && option == "None");
    while options.last().is_some_and(|last| last.is_empty() || (is_filler(last) && options.len() > gold + 1)) {
        options.pop();
    }
    options.iter().try_for_each(|option| require_unrounded("option", option))?;
    let instruction = with_options(&hint.map_or(question.clone(), |hint| format!("{hint}\n{question}")), &options);
    if options.is_empty() && !row.has(&["A", "choice_a"]) {
        // They are in the question. Empty ones stand for those that cannot be found there.
        options = Some(inline(&question))
            .filter(|found| found.len() > gold)
            .unwrap_or(vec![String::new(); (gold + 1).max(4)]);
    }
    ensure!(gold < options.len(), "the answer is {answer}, and there is no such option (found: {})", row.found());
    let (id, gold) = (row.text(ID).unwrap_or_default(), Gold::Choice { letter: option_letter::of(gold), options });
    let (category, types) = (row.text(&["category", "question_type_id"]), Vec::from_iter(row.text(&["l2_category"])));
    Ok(Task { category, types, ..item(id, instruction, store.picture(row)?, gold, set) })
}

pub fn open(row: &Row, store: &Store) -> Result<Task> {
    let gold = Gold::Compared { reference: row.need(REFERENCE)?, caption: row.need(&["caption"])? };
    let task = item(row.text(ID).unwrap_or_default(), question(row)?, store.picture(row)?, gold, None);
    Ok(Task { category: row.text(&["category"]), ..task })
}

fn question(row: &Row) -> Result<String> {
    Ok(row.need(&["question"])?.replace("<image>", "").trim().to_owned())
}

pub fn with_options(question: &str, options: &[String]) -> String {
    let lines = options.iter().enumerate().filter(|(_, option)| !option.is_empty());
    question.to_owned()
        + &String::from_iter(lines.map(|(index, option)| format!("\n{}. {option}", option_letter::of(index))))
}

/// From a list, an object by letter, or one text. Each loses its own letter.
pub fn listed(options: &Value) -> Vec<String> {
    static LETTERED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[(\[]*([A-J])(?:[.:]\s|[)\]]+)\s*"));
    let written = match options {
        Value::Array(options) => Vec::from_iter(options.iter().take(MOST_OPTIONS).map(text_of)),
        Value::String(all) => return inline(all),
        _ => (0..MOST_OPTIONS)
            .map_while(|index| options.get(option_letter::of(index).to_string()))
            .map(text_of)
            .collect(),
    };
    let bare = |(index, option): (usize, String)| {
        let own = LETTERED.captures(&option).filter(|found| found[1].starts_with(option_letter::of(index)));
        option[own.map_or(0, |found| found[0].len())..].to_owned()
    };
    written.into_iter().map(Option::unwrap_or_default).enumerate().map(bare).collect()
}

/// The options at the end of a text, as in `A: 서울, B: 부산`, `(A) 서울 (B) 부산` or `① 서울 ② 부산`.
fn inline(text: &str) -> Vec<String> {
    let text =
        &('①'..='⑩').zip('A'..).fold(text.to_owned(), |text, (number, own)| text.replace(number, &format!(" {own})")));
    static MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s,])[(\[]*([A-J])(?:[.:]|[)\]]+)"));
    let marks =
        Vec::from_iter(MARK.captures_iter(text).filter_map(|found| Some((found[1].chars().next()?, found.get(0)?))));
    let first = marks.windows(2).rposition(|pair| (pair[0].0, pair[1].0) == ('A', 'B')).unwrap_or(marks.len());
    let run = marks[first..].iter().enumerate().take_while(|(index, (own, _))| *own == option_letter::of(*index));
    let run = Vec::from_iter(run.map(|(_, (_, mark))| mark));
    let ends = run.iter().skip(1).map(|next| next.start()).chain([text.len()]);
    run.iter().zip(ends).map(|(mark, end)| text[mark.end()..end].trim().trim_end_matches(',').to_owned()).collect()
}
