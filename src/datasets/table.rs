//! Finds the records in CSV, TSV and a workbook's sheets, each with its line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::record::Record;
use super::{Kind, at_line};
use crate::files::spreadsheet::workbook::Sheet;
use crate::text;

const DELIMITERS: [u8; 4] = *b",\t;|";
/// Titles and notes may stand above the header, but not more rows of them than this.
const HEADER_WITHIN: usize = 50;

pub fn records(text: &str, kind: Kind) -> Result<Vec<Record>> {
    let Some((delimiter, header)) = header(text, kind) else {
        let Some((index, first)) = text.lines().enumerate().find(|(_, line)| !line.trim().is_empty()) else {
            return Ok(Vec::new());
        };
        let cause = format!("found no header row; the file begins {:?}. {}", text::printable(first, 80), kind.expected);
        bail!(at_line(index + 1, cause));
    };
    rows(text, delimiter)
        .filter(|row| row.cells != header.cells && row.cells.iter().any(|cell| !cell.is_empty()))
        .map(|row| (row.line > header.line, row.under(&header)))
        .filter(|(is_below, record)| *is_below || record.as_ref().is_ok_and(kind.is_surely_record))
        .map(|(_, record)| record)
        .collect()
}

/// Nothing if the sheet has no header row. A cell under no header has an empty name.
pub fn sheet_records(sheet: &Sheet, kind: Kind) -> Option<Vec<Record>> {
    let known = |cells: &BTreeMap<u32, String>| cells.values().filter(|cell| (kind.is_field)(cell)).count();
    let candidates = sheet.rows.iter().take(HEADER_WITHIN).filter(|(_, cells)| known(cells) >= 2);
    let (header_row, header) = candidates.min_by_key(|(row, cells)| (Reverse(known(cells)), **row))?;
    let known_columns =
        Vec::from_iter(header.keys().copied().filter(|column| (kind.is_field)(&header[column])).take(50));
    let record = |(row, cells): (&u32, &BTreeMap<u32, String>)| {
        let empty =
            known_columns.iter().filter(|column| !cells.contains_key(column)).map(|column| (column, Value::Null));
        let filled = cells.iter().map(|(column, cell)| (column, json!(cell)));
        let name = |column: &u32| header.get(column).map(|name| text::clip(name, 100)).unwrap_or_default();
        let fields = filled.chain(empty).map(|(column, value)| (name(column), value));
        Record { line: *row as usize + 1, fields: fields.collect() }
    };
    let records = sheet.rows.iter().filter(|(_, cells)| *cells != header).map(record);
    Some(records.filter(|record| record.line > *header_row as usize || (kind.is_surely_record)(record)).collect())
}

/// The earliest row that names the most fields, under whichever delimiter shows them.
fn header(text: &str, kind: Kind) -> Option<(u8, Row)> {
    let known = |row: &Row| row.cells.iter().filter(|cell| (kind.is_field)(cell)).count();
    DELIMITERS
        .into_iter()
        .flat_map(|delimiter| rows(text, delimiter).take(HEADER_WITHIN).map(move |row| (delimiter, row)))
        .filter(|(_, row)| known(row) >= 2)
        .min_by_key(|(_, row)| (Reverse(known(row)), row.line))
}

struct Row {
    line: usize,
    cells: Vec<String>,
    /// A quote that is never closed swallows the rows below it.
    open_quote: bool,
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    std::iter::from_fn(move || {
        let start = reader.position().clone();
        let record = reader.records().next()?.ok()?;
        let raw = text.get(start.byte() as usize..reader.position().byte() as usize)?;
        let written = raw.trim_start_matches('\n');
        Some(Row {
            line: start.line() as usize + raw.len() - written.len(),
            cells: record.iter().map(|cell| cell.trim().to_owned()).collect(),
            open_quote: record.iter().any(|cell| cell.contains('\n')) && !is_well_quoted(written, delimiter),
        })
    })
}

/// Whether every quote that opens a cell is closed at that cell's end.
fn is_well_quoted(row: &str, delimiter: u8) -> bool {
    let pieces: Vec<&str> = row.split('"').collect();
    let ends_cell = |after: &&str| after.bytes().next().is_none_or(|next| next == delimiter || next == b'\n');
    pieces.len() % 2 == 1 && pieces.iter().skip(2).step_by(2).all(ends_cell)
}

impl Row {
    fn under(self, header: &Row) -> Result<Record> {
        if self.open_quote {
            bail!(at_line(
                self.line,
                "a quote opens here and is not closed; close it, and write a quote in a cell as \"\""
            ));
        }
        if self.cells.iter().skip(header.cells.len()).any(|cell| !cell.is_empty()) {
            let (cells, columns) = (self.cells.len(), header.cells.len());
            let cause =
                format!("{cells} cells under {columns} columns; put quotes around a cell that holds the delimiter");
            bail!(at_line(self.line, cause));
        }
        let fields = header
            .cells
            .iter()
            .map(|name| text::clip(name, 100))
            .zip(self.cells.into_iter().map(Value::String))
            .collect();
        Ok(Record { line: self.line, fields })
    }
}
