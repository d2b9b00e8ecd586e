//! Finds the rows and the columns in a file of labels. It does not know what their cells mean.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::Value;

use crate::datasets::{self, Kind, Record};
use crate::files::spreadsheet::{self, workbook};
use crate::text::{fold, printable};

/// Each field's names, its own first. They are compared folded.
const FIELDS: [&[&str]; 14] = [
    &[
        "task",
        "taskid",
        "과제",
        "과제id",
        "과제번호",
        "과제아이디",
        "태스크",
        "태스크id",
        "작업id",
        "문항",
        "문항id",
        "문항번호",
        "문제id",
        "문제번호",
    ],
    &["repeat", "반복", "회차", "반복회차"],
    &[
        "annotator",
        "평가자",
        "검토자",
        "검수자",
        "주석자",
        "작업자",
        "작성자",
        "채점자",
        "판정자",
        "담당자",
        "라벨러",
        "어노테이터",
        "이름",
    ],
    &["outcome", "label", "결과", "판정", "평가", "성공여부", "판정결과", "평가결과", "라벨", "레이블"],
    &[
        "primary",
        "primarymode",
        "failuremode",
        "실패유형",
        "실패모드",
        "실패원인",
        "주유형",
        "주요유형",
        "주실패유형",
        "주원인",
        "유형",
    ],
    &["secondary", "secondarymodes", "부유형", "보조유형", "부가유형", "부실패유형", "보조실패유형", "부원인"],
    &["step", "단계", "스텝", "실패단계", "오류단계"],
    &["note", "notes", "comment", "comments", "memo", "메모", "비고", "노트", "의견", "코멘트"],
    &["adjudicates", "조정", "중재", "최종판정여부"],
    &["blind", "블라인드"],
    &["made", "작성일", "작성일시", "작성시각", "평가일", "평가일시", "날짜", "일시"],
    &["attempt", "시도"],
    &["id", "라벨id"],
    &["run", "실행"],
];
const KIND: Kind = Kind {
    is_field: |name| field(name).is_some(),
    is_surely_record: has_task_and_outcome,
    expected: "A label needs task, annotator and outcome (과제, 평가자, 결과)",
};

pub struct Table {
    pub rows: Vec<Cells>,
    /// When the file was last written. Nothing in it was decided later.
    pub saved: Timestamp,
    /// Those of a workbook that have cells, and no header row.
    pub unread_sheets: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// Its number and its name, in a workbook.
    sheet: Option<(usize, String)>,
    line: usize,
}

/// One row.
pub struct Cells {
    pub place: Place,
    /// By field, for each column that the file has.
    texts: HashMap<&'static str, String>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.sheet {
            Some((_, name)) => write!(f, "sheet {name:?}, row {}", self.line),
            None => write!(f, "line {}", self.line),
        }
    }
}

impl Table {
    /// `run_began` is for telling a workbook's own time from a placeholder.
    pub fn read(path: &Path, ignored_columns: &[String], run_began: Timestamp) -> Result<Self> {
        let bytes = crate::files::limit::read(path)?;
        let modified = path.metadata()?.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
        // A download or a copy gives a file a new time, but a workbook also has its own.
        let own = workbook::saved(&bytes).filter(|time| *time > run_began);
        let saved = [modified, own].into_iter().flatten().fold(Timestamp::now(), Timestamp::min);
        let mut table = Self { rows: Vec::new(), saved, unread_sheets: Vec::new() };
        let ignored = BTreeSet::from_iter(ignored_columns.iter().map(|name| fold(name)));
        if workbook::is_workbook(&bytes) {
            for (number, sheet) in
                workbook::read(&bytes)?.into_iter().enumerate().filter(|(_, sheet)| !sheet.rows.is_empty())
            {
                match datasets::sheet_records(&sheet, KIND) {
                    Some(records) => table
                        .add(records, Some((number, sheet.name.clone())), &ignored)
                        .with_context(|| format!("sheet {:?}", sheet.name))?,
                    None => table.unread_sheets.push(sheet.name),
                }
            }
        } else {
            table.add(datasets::records(&bytes, KIND)?, None, &ignored)?;
        }
        ensure!(!table.rows.is_empty(), "it holds no labels. {}", KIND.expected);
        ensure!(
            table.rows.len() <= crate::files::limit::RECORDS,
            "it is over the limit of {} records; split it",
            crate::files::limit::RECORDS
        );
        Ok(table)
    }

    fn add(&mut self, records: Vec<Record>, sheet: Option<(usize, String)>, ignored: &BTreeSet<String>) -> Result<()> {
        let names = BTreeSet::from_iter(records.iter().flat_map(|record| &record.fields).map(|(name, _)| name.clone()));
        let read = names.into_iter().filter(|name| !ignored.contains(&fold(name)));
        let columns = HashMap::<_, _>::from_iter(read.map(|name| (name.clone(), field(&name))));
        let mut unknown = BTreeSet::new();
        for Record { line, fields } in records {
            let place = Place { sheet: sheet.clone(), line };
            let mut texts = HashMap::from_iter(columns.values().flatten().map(|field| (*field, String::new())));
            for (name, text) in
                fields.into_iter().map(|(name, value)| (name, text_of(value))).filter(|(_, text)| !text.is_empty())
            {
                match columns.get(&name) {
                    Some(Some(field)) => {
                        let other = texts.insert(*field, text.clone()).unwrap_or_default();
                        ensure!(
                            other.is_empty() || other == text,
                            "{place} has {field} twice, once as {name:?}; delete or rename one of the columns"
                        );
                    }
                    Some(None) => _ = unknown.insert(name),
                    None => {}
                }
            }
            self.rows.push(Cells { place, texts });
        }
        require_understood(&unknown)
    }
}

fn require_understood(unknown: &BTreeSet<String>) -> Result<()> {
    let Some(first) = unknown.first() else { return Ok(()) };
    let names = Vec::from_iter(
        unknown.iter().map(|name| if name.is_empty() { "one with no name".to_owned() } else { format!("{name:?}") }),
    );
    anyhow::bail!(
        "these columns are not understood: {}. Rename each as one of {}, or leave it out with --ignore-column {:?}",
        printable(&names.join(", "), 600),
        FIELDS.map(|names| names[0]).join(", "),
        printable(first, 100)
    )
}

/// A header may explain itself in brackets, as in `결과(O/X)`.
fn field(name: &str) -> Option<&'static str> {
    let name = fold(name).replace(['_', '-', '*', '"'], "");
    let named = |name: &str| FIELDS.iter().find(|names| names.contains(&name)).map(|names| names[0]);
    named(&name.replace(['(', ')'], "")).or_else(|| named(name.split_once('(')?.0))
}

fn has_task_and_outcome(record: &Record) -> bool {
    let cell = |wanted| record.fields.iter().find(|(name, _)| field(name) == Some(wanted))?.1.as_str();
    cell("task").is_some_and(|task| !task.is_empty()) && cell("outcome").and_then(super::row::outcome).is_some()
}

fn text_of(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => spreadsheet::unguarded(text.trim()),
        Value::Array(items) if items.is_empty() => String::new(),
        other => other.to_string(),
    }
}

impl Cells {
    pub fn has_column(&self, field: &str) -> bool {
        self.texts.contains_key(field)
    }

    /// Nothing if it is empty.
    pub fn text(&self, field: &str) -> Option<&str> {
        self.texts.get(field).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// `wanted` says what `parse` takes. People fill a cell that does not apply with a dash.
    pub fn parse<T>(&self, field: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let is_filled = |text: &&str| !["-", "–", "—", "―", "n/a", "없음", "해당없음"].contains(&fold(text).as_str());
        let read = |text: &str| {
            parse(text).with_context(|| format!("{field} is {:?}, and should be {wanted}", printable(text, 40)))
        };
        self.text(field).filter(is_filled).map(read).transpose()
    }

    /// Whether a person has written anything in it, beyond what a lead fills in beforehand.
    pub fn is_begun(&self) -> bool {
        ["outcome", "primary", "secondary", "step", "note", "id"].iter().any(|field| self.text(field).is_some())
    }
}
