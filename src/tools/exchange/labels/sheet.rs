//! This module finds the rows and the columns in a file of labels. It does not turn the cells into labels.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde_json::Value;
use strum::VariantArray;

use super::columns::LabelColumn;
use super::values;
use crate::datasets::records::{self, Record, RecordSchema};
use crate::files::limit;
use crate::files::spreadsheet::{self, workbook};
use crate::text::{fold, printable};

const SCHEMA: RecordSchema = RecordSchema {
    is_field: |name| LabelColumn::named(name).is_some(),
    is_surely_record: has_task_and_outcome,
    expected: "A label needs task, annotator and outcome (과제, 평가자, 결과)",
};
/// People write these in a cell that does not apply.
const NOT_APPLICABLE: [&str; 7] = ["-", "–", "—", "―", "n/a", "없음", "해당없음"];

/// The rows of a file of labels. For a workbook, they are the rows of all its sheets.
pub struct LabelSheet {
    pub rows: Vec<SheetRow>,
    /// When the file was last written. No label in it can have been made later.
    pub saved: Timestamp,
    /// The names of a workbook's sheets that have cells but no header row.
    pub unread_sheets: Vec<String>,
}

pub struct SheetRow {
    pub location: RowLocation,
    /// The text of each cell. Every column that the file has is a key, even if its cell is empty.
    cells: HashMap<LabelColumn, String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowLocation {
    /// The number and the name of the sheet, if the file is a workbook.
    sheet: Option<(usize, String)>,
    line: usize,
}

impl fmt::Display for RowLocation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.sheet {
            Some((_, name)) => write!(f, "sheet {name:?}, row {}", self.line),
            None => write!(f, "line {}", self.line),
        }
    }
}

impl LabelSheet {
    pub fn read(path: &Path, ignored_columns: &[String], run_created: Timestamp) -> Result<Self> {
        let bytes = limit::read_table(path)?;
        let saved = time_saved(path, &bytes, run_created)?;
        let ignored: BTreeSet<String> = ignored_columns.iter().map(|name| fold(name)).collect();
        let mut rows = Vec::new();
        let mut unread_sheets = Vec::new();
        if workbook::is_workbook(&bytes) {
            for (number, sheet) in workbook::read(&bytes)?.into_iter().enumerate() {
                if let Some(records) = records::table::sheet_records(&sheet, SCHEMA) {
                    let sheet_rows = to_rows(records, Some((number, sheet.name.clone())), &ignored);
                    rows.extend(sheet_rows.with_context(|| format!("sheet {:?}", sheet.name))?);
                } else if !sheet.rows.is_empty() {
                    unread_sheets.push(sheet.name);
                }
            }
        } else {
            rows = to_rows(records::read(&bytes, SCHEMA)?, None, &ignored)?;
        }
        ensure!(!rows.is_empty(), "it holds no labels. {}", SCHEMA.expected);
        records::require_within_limit(rows.len())?;
        Ok(Self { rows, saved, unread_sheets })
    }
}

/// Returns the earliest believable time at which the file was saved.
fn time_saved(path: &Path, bytes: &[u8], run_created: Timestamp) -> Result<Timestamp> {
    let modified = path.metadata()?.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
    // A download or a copy gives a file a new time, but a workbook also records its own. If that is from before the run
    // began, it is only a placeholder.
    let recorded = workbook::last_saved(bytes).filter(|time| *time > run_created);
    Ok([modified, recorded].into_iter().flatten().fold(Timestamp::now(), Timestamp::min))
}

/// Sorts each record's values into columns. A column that is neither known nor in `ignored` must be empty.
fn to_rows(records: Vec<Record>, sheet: Option<(usize, String)>, ignored: &BTreeSet<String>) -> Result<Vec<SheetRow>> {
    let headers: BTreeSet<&String> = records.iter().flat_map(|record| &record.fields).map(|(name, _)| name).collect();
    let column_by_header: HashMap<String, Option<LabelColumn>> = headers
        .into_iter()
        .filter(|header| !ignored.contains(&fold(header)))
        .map(|header| (header.clone(), LabelColumn::named(header)))
        .collect();

    let mut rows = Vec::new();
    let mut unknown_headers = BTreeSet::new();
    for Record { line, fields } in records {
        let location = RowLocation { sheet: sheet.clone(), line };
        let mut cells: HashMap<LabelColumn, String> =
            column_by_header.values().flatten().map(|column| (*column, String::new())).collect();
        for (header, value) in fields {
            let text = cell_text(value);
            if text.is_empty() {
                continue;
            }
            match column_by_header.get(&header) {
                Some(Some(column)) => {
                    let earlier = cells.insert(*column, text.clone()).unwrap_or_default();
                    ensure!(
                        earlier.is_empty() || earlier == text,
                        "{location} has {column} twice, once as {header:?}; delete or rename one of the columns"
                    );
                }
                Some(None) => {
                    unknown_headers.insert(header);
                }
                None => {}
            }
        }
        rows.push(SheetRow { location, cells });
    }
    refuse_unknown_columns(&unknown_headers)?;
    Ok(rows)
}

fn refuse_unknown_columns(headers: &BTreeSet<String>) -> Result<()> {
    let Some(first) = headers.first() else { return Ok(()) };
    let describe =
        |header: &String| if header.is_empty() { "one with no name".to_owned() } else { format!("{header:?}") };
    let unknown: Vec<String> = headers.iter().map(describe).collect();
    let known: Vec<String> = LabelColumn::VARIANTS.iter().map(LabelColumn::to_string).collect();
    bail!(
        "these columns are not understood: {}. Rename each as one of {}, or leave it out with --ignore-column {:?}",
        printable(&unknown.join(", "), 600),
        known.join(", "),
        printable(first, 100)
    )
}

fn has_task_and_outcome(record: &Record) -> bool {
    let cell = |column| {
        let (_, value) = record.fields.iter().find(|(header, _)| LabelColumn::named(header) == Some(column))?;
        value.as_str()
    };
    let has_task = cell(LabelColumn::Task).is_some_and(|task| !task.is_empty());
    has_task && cell(LabelColumn::Outcome).and_then(values::outcome).is_some()
}

fn cell_text(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => spreadsheet::unescape_formulas(text.trim()),
        Value::Array(list) if list.is_empty() => String::new(),
        other => other.to_string(),
    }
}

impl SheetRow {
    pub fn has_column(&self, column: LabelColumn) -> bool {
        self.cells.contains_key(&column)
    }

    /// Returns the cell's text, or `None` if the cell is empty or the file has no such column.
    pub fn text(&self, column: LabelColumn) -> Option<&str> {
        self.cells.get(&column).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn required_text(&self, column: LabelColumn) -> Result<&str> {
        self.text(column).with_context(|| format!("{column} is missing"))
    }

    /// Parses a cell, or returns `None` if it is empty or says that it does not apply. For the error, `expected`
    /// describes what `parse` accepts.
    pub fn parse<T>(
        &self,
        column: LabelColumn,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.text(column).filter(|text| !NOT_APPLICABLE.contains(&fold(text).as_str())) else {
            return Ok(None);
        };
        let value =
            parse(text).with_context(|| format!("{column} is {:?}, and should be {expected}", printable(text, 40)))?;
        Ok(Some(value))
    }

    pub fn number(&self, column: LabelColumn) -> Result<Option<u32>> {
        self.parse(column, "a whole number", values::whole_number)
    }

    pub fn boolean(&self, column: LabelColumn) -> Result<Option<bool>> {
        self.parse(column, "true or false", values::boolean)
    }

    /// Returns whether an annotator has written anything in the row. A team lead may fill in the other columns
    /// beforehand.
    pub fn is_started(&self) -> bool {
        use LabelColumn::{Id, Note, Outcome, Primary, Secondary, Step};
        [Outcome, Primary, Secondary, Step, Note, Id].into_iter().any(|column| self.text(column).is_some())
    }
}
