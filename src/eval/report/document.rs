//! A report as headings, notes, tables and charts, in no format yet. And how its numbers are written.

use indicatif::HumanCount;
use serde::Serialize;

use super::charts::Chart;
use super::tally::Score;

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Heading(String),
    Notes(Vec<String>),
    Table(Table),
    /// Only a page shows them.
    Charts(Vec<Chart>),
}

#[derive(Serialize)]
pub struct Table {
    pub caption: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Serialize)]
pub struct Column {
    pub name: String,
    pub is_numeric: bool,
}

/// The columns' names are parted by commas, and a `<` begins each that holds text.
pub fn table(caption: &str, columns: &str, rows: impl IntoIterator<Item = Vec<String>>) -> Block {
    let column =
        |name: &str| Column { name: name.trim_start_matches('<').to_owned(), is_numeric: !name.starts_with('<') };
    let printable = |row: Vec<String>| row.iter().map(|cell| crate::text::printable(cell, 120)).collect();
    let (columns, rows) = (columns.split(", ").map(column).collect(), rows.into_iter().map(printable).collect());
    Block::Table(Table { caption: crate::text::printable(caption, 200), columns, rows })
}

pub fn notes(lines: impl IntoIterator<Item = Option<String>>) -> Block {
    Block::Notes(lines.into_iter().flatten().map(|line| crate::text::printable(&line, 1500)).collect())
}

/// The note with its count, unless there is nothing to count.
pub fn counted(count: usize, note: &str) -> Option<String> {
    (count > 0).then(|| note.replace("{}", &count.to_string()))
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), |share| format!("{:.1}%", 100.0 * share))
}

pub fn span(interval: Option<[f64; 2]>) -> String {
    interval.map_or("-".to_owned(), |[low, high]| format!("{:.1}-{:.1}", 100.0 * low, 100.0 * high))
}

pub fn rate(score: &Score) -> String {
    at_least(score.rate_at_most.is_some(), percent(score.rate))
}

pub fn tokens(count: u64, is_partial: bool) -> String {
    if count == 0 { "-".to_owned() } else { at_least(is_partial, HumanCount(count).to_string()) }
}

pub fn at_least(is_bound: bool, figure: String) -> String {
    if is_bound { format!("≥ {figure}") } else { figure }
}
