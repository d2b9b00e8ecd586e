//! This module finds the header row and the records in CSV, TSV and a workbook's sheet, and the line of each record.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::csv_rows::{CsvRow, CsvRows};
use super::{Record, RecordSchema};
use crate::datasets::line_error::at_line;
use crate::files::spreadsheet::workbook::Sheet;
use crate::text;

const DELIMITERS: [u8; 4] = *b",\t;|";
/// Titles and notes may stand above the header, so it is searched for in this many rows that are not empty.
const HEADER_SEARCH_ROWS: usize = 50;
/// A row must name at least this many known fields to be the header.
const MIN_HEADER_FIELDS: usize = 2;
/// A column's name is cut to this many characters.
const MAX_NAME_CHARS: usize = 100;
/// A record has a field for an empty cell in at most this many known columns, and in as many other named ones. A
/// spreadsheet can give a name to each of its 16,384 columns.
const MAX_EMPTY_FIELDS: usize = 50;

/// Reads CSV or TSV, whichever delimiter it uses.
pub fn records(text: &str, schema: RecordSchema) -> Result<Vec<Record>> {
    let Some(header) = CsvHeader::find(text.as_bytes(), schema) else {
        let Some((index, first_line)) = text.lines().enumerate().find(|(_, line)| !line.trim().is_empty()) else {
            return Ok(Vec::new());
        };
        let start = text::printable(first_line, 80);
        bail!(at_line(index + 1, format!("found no header row; the file begins {start:?}. {}", schema.expected)));
    };
    let mut records = Vec::new();
    let mut value_count = 0;
    for record in header.records(text.as_bytes()) {
        let record = record?;
        value_count += record.fields.len();
        records.push(record);
        super::require_few_values(value_count)?;
        super::require_within_limit(records.len())?;
    }
    Ok(records)
}

/// Reads a workbook's sheet, or returns `None` if it has no header row. A cell in a column with no header gets an empty
/// name.
pub fn sheet_records(sheet: &Sheet, schema: RecordSchema) -> Option<Vec<Record>> {
    let known_fields = |cells: &BTreeMap<u32, String>| cells.values().filter(|cell| is_known(cell, schema)).count();
    let (&header_row, header) = sheet
        .rows
        .iter()
        .take(HEADER_SEARCH_ROWS)
        .filter(|(_, cells)| known_fields(cells) >= MIN_HEADER_FIELDS)
        .min_by_key(|(row, cells)| (Reverse(known_fields(cells)), **row))?;
    let known_columns: Vec<u32> =
        header.keys().copied().filter(|column| is_known(&header[column], schema)).take(MAX_EMPTY_FIELDS).collect();

    let mut records = Vec::new();
    for (&row, cells) in sheet.rows.iter().filter(|(_, cells)| *cells != header) {
        let filled = cells.iter().map(|(column, cell)| (field_name(header.get(column)), json!(cell)));
        let empty_columns = known_columns.iter().filter(|column| !cells.contains_key(column));
        let empty = empty_columns.map(|column| (field_name(header.get(column)), Value::Null));
        let record = Record { line: row as usize + 1, fields: filled.chain(empty).collect() };
        if row >= header_row || (schema.is_surely_record)(&record) {
            records.push(record);
        }
    }
    Some(records)
}

fn is_known(cell: &str, schema: RecordSchema) -> bool {
    cell.chars().nth(MAX_NAME_CHARS).is_none() && (schema.is_field)(cell)
}

fn field_name(header_cell: Option<&String>) -> String {
    header_cell.map(|name| text::truncate(name, MAX_NAME_CHARS)).unwrap_or_default()
}

/// The header row of CSV or TSV.
pub struct CsvHeader {
    row: CsvRow,
    delimiter: u8,
    schema: RecordSchema,
    /// The columns in which even an empty cell is a field of its record.
    kept_columns: Vec<usize>,
}

impl CsvHeader {
    /// Finds the row that names the most known fields, and the delimiter with which it does so. In a tie, the earliest
    /// row wins. The start of a table is enough.
    pub fn find(table: &[u8], schema: RecordSchema) -> Option<Self> {
        let first_rows = |delimiter| CsvRows::new(table, delimiter).map_while(Result::ok).take(HEADER_SEARCH_ROWS);
        let known_fields = |row: &CsvRow| row.cells.values().filter(|cell| is_known(cell, schema)).count();
        let (delimiter, row) = DELIMITERS
            .into_iter()
            .filter(|delimiter| table.contains(delimiter))
            .flat_map(|delimiter| first_rows(delimiter).map(move |row| (delimiter, row)))
            .filter(|(_, row)| known_fields(row) >= MIN_HEADER_FIELDS)
            .min_by_key(|(_, row)| (Reverse(known_fields(row)), row.line))?;
        let (mut known, mut others): (Vec<usize>, Vec<usize>) =
            row.cells.keys().partition(|column| is_known(&row.cells[column], schema));
        known.truncate(MAX_EMPTY_FIELDS);
        others.truncate(MAX_EMPTY_FIELDS);
        Some(Self { row, delimiter, schema, kept_columns: [known, others].concat() })
    }

    /// Reads the records of the whole table, one at a time.
    pub fn records<R: Read>(self, table: R) -> impl Iterator<Item = Result<Record>> + use<R> {
        CsvRows::new(table, self.delimiter).filter_map(move |row| row.and_then(|row| self.record(row)).transpose())
    }

    /// Returns `None` for a copy of the header, and for a title above it.
    fn record(&self, row: CsvRow) -> Result<Option<Record>> {
        if row.cells == self.row.cells {
            return Ok(None);
        }
        if row.line > self.row.line {
            return self.name_cells(row).map(Some);
        }
        Ok(self.name_cells(row).ok().filter(self.schema.is_surely_record))
    }

    fn name_cells(&self, row: CsvRow) -> Result<Record> {
        let CsvRow { line, mut cells, width, has_unclosed_quote } = row;
        if has_unclosed_quote {
            bail!(at_line(line, "a quote opens here and is not closed; close it, and write a quote in a cell as \"\""));
        }
        let columns = self.row.width;
        if cells.last_key_value().is_some_and(|(column, _)| *column >= columns) {
            let remedy = "put quotes around a cell that holds the delimiter";
            bail!(at_line(line, format!("{width} cells under {columns} columns; {remedy}")));
        }
        for column in self.kept_columns.iter().filter(|column| **column < width) {
            cells.entry(*column).or_default();
        }
        let fields = cells.into_iter().map(|(column, cell)| (field_name(self.row.cells.get(&column)), cell.into()));
        Ok(Record { line, fields: fields.collect() })
    }
}
