//! This module finds the header row and the records in CSV, TSV and a workbook's sheet, and the line of each record.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{Record, RecordSchema};
use crate::datasets::line_error::at_line;
use crate::files::spreadsheet::workbook::Sheet;
use crate::text;

const DELIMITERS: [u8; 4] = *b",\t;|";
/// Titles and notes may stand above the header, so it is searched for in this many rows.
const HEADER_SEARCH_ROWS: usize = 50;
/// A row must name at least this many known fields to be the header.
const MIN_HEADER_FIELDS: usize = 2;
/// A column's name is cut to this many characters.
const MAX_NAME_CHARS: usize = 100;
/// An empty cell of a sheet is given as null in at most this many known columns.
const MAX_KNOWN_COLUMNS: usize = 50;

/// Reads CSV or TSV, whichever delimiter it uses.
pub fn records(text: &str, schema: RecordSchema) -> Result<Vec<Record>> {
    let Some((delimiter, header)) = find_header(text, schema) else {
        let Some((index, first_line)) = text.lines().enumerate().find(|(_, line)| !line.trim().is_empty()) else {
            return Ok(Vec::new());
        };
        let start = text::printable(first_line, 80);
        bail!(at_line(index + 1, format!("found no header row; the file begins {start:?}. {}", schema.expected)));
    };
    let mut records = Vec::new();
    for row in csv_rows(text, delimiter) {
        if row.cells == header.cells || row.cells.iter().all(String::is_empty) {
            continue;
        }
        let is_below_header = row.line > header.line;
        let record = row.into_record(&header);
        if is_below_header || record.as_ref().is_ok_and(schema.is_surely_record) {
            records.push(record?);
        }
    }
    Ok(records)
}

/// Reads a workbook's sheet, or returns `None` if it has no header row. A cell in a column with no header gets an empty
/// name.
pub fn sheet_records(sheet: &Sheet, schema: RecordSchema) -> Option<Vec<Record>> {
    let known_fields = |cells: &BTreeMap<u32, String>| cells.values().filter(|cell| (schema.is_field)(cell)).count();
    let (&header_row, header) = sheet
        .rows
        .iter()
        .take(HEADER_SEARCH_ROWS)
        .filter(|(_, cells)| known_fields(cells) >= MIN_HEADER_FIELDS)
        .min_by_key(|(row, cells)| (Reverse(known_fields(cells)), **row))?;
    let known_columns: Vec<u32> =
        header.keys().copied().filter(|column| (schema.is_field)(&header[column])).take(MAX_KNOWN_COLUMNS).collect();
    let name_of =
        |column: &u32| header.get(column).map(|name| text::truncate(name, MAX_NAME_CHARS)).unwrap_or_default();

    let mut records = Vec::new();
    for (&row, cells) in sheet.rows.iter().filter(|(_, cells)| *cells != header) {
        let filled = cells.iter().map(|(column, cell)| (name_of(column), json!(cell)));
        let empty_columns = known_columns.iter().filter(|column| !cells.contains_key(column));
        let empty = empty_columns.map(|column| (name_of(column), Value::Null));
        let record = Record { line: row as usize + 1, fields: filled.chain(empty).collect() };
        if row >= header_row || (schema.is_surely_record)(&record) {
            records.push(record);
        }
    }
    Some(records)
}

/// Returns the row that names the most known fields, and the delimiter with which it does so. In a tie, the earliest
/// row wins.
fn find_header(text: &str, schema: RecordSchema) -> Option<(u8, CsvRow)> {
    let known_fields = |row: &CsvRow| row.cells.iter().filter(|cell| (schema.is_field)(cell)).count();
    DELIMITERS
        .into_iter()
        .flat_map(|delimiter| csv_rows(text, delimiter).take(HEADER_SEARCH_ROWS).map(move |row| (delimiter, row)))
        .filter(|(_, row)| known_fields(row) >= MIN_HEADER_FIELDS)
        .min_by_key(|(_, row)| (Reverse(known_fields(row)), row.line))
}

struct CsvRow {
    line: usize,
    cells: Vec<String>,
    /// A quote that is never closed makes the rows below it part of one cell.
    has_unclosed_quote: bool,
}

fn csv_rows(text: &str, delimiter: u8) -> impl Iterator<Item = CsvRow> {
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    std::iter::from_fn(move || {
        let start = reader.position().clone();
        let record = reader.records().next()?.ok()?;
        let consumed = text.get(start.byte() as usize..reader.position().byte() as usize)?;
        let row_text = consumed.trim_start_matches('\n');
        let blank_lines_before = consumed.len() - row_text.len();
        let spans_lines = record.iter().any(|cell| cell.contains('\n'));
        Some(CsvRow {
            line: start.line() as usize + blank_lines_before,
            cells: record.iter().map(|cell| cell.trim().to_owned()).collect(),
            has_unclosed_quote: spans_lines && !is_well_quoted(row_text, delimiter),
        })
    })
}

/// Returns whether every quote that opens a cell is closed at the end of that cell.
fn is_well_quoted(row_text: &str, delimiter: u8) -> bool {
    let pieces: Vec<&str> = row_text.split('"').collect();
    let mut after_closing_quotes = pieces.iter().skip(2).step_by(2);
    let ends_cell = |after: &&str| after.bytes().next().is_none_or(|next| next == delimiter || next == b'\n');
    pieces.len() % 2 == 1 && after_closing_quotes.all(ends_cell)
}

impl CsvRow {
    fn into_record(self, header: &CsvRow) -> Result<Record> {
        if self.has_unclosed_quote {
            let cause = "a quote opens here and is not closed; close it, and write a quote in a cell as \"\"";
            bail!(at_line(self.line, cause));
        }
        let columns = header.cells.len();
        if self.cells.iter().skip(columns).any(|cell| !cell.is_empty()) {
            let cells = self.cells.len();
            let cause =
                format!("{cells} cells under {columns} columns; put quotes around a cell that holds the delimiter");
            bail!(at_line(self.line, cause));
        }
        let names = header.cells.iter().map(|name| text::truncate(name, MAX_NAME_CHARS));
        let values = self.cells.into_iter().map(Value::String);
        Ok(Record { line: self.line, fields: names.zip(values).collect() })
    }
}
