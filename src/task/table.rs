//! Finds the records in CSV and TSV as spreadsheets save them, each with its line.

use anyhow::{Result, bail};
use serde_json::Value;

use super::record::Record;
use super::{Kind, at_line};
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
        .filter(|row| row.line > header.line && row.cells != header.cells)
        .filter(|row| row.cells.iter().any(|cell| !cell.is_empty()))
        .map(|row| row.under(&header))
        .collect()
}

/// The earliest row that names the most fields, under whichever delimiter shows them.
fn header(text: &str, kind: Kind) -> Option<(u8, Row)> {
    let known = |row: &Row| row.cells.iter().filter(|cell| (kind.is_field)(cell)).count();
    DELIMITERS
        .into_iter()
        .flat_map(|delimiter| rows(text, delimiter).take(HEADER_WITHIN).map(move |row| (delimiter, row)))
        .filter(|(_, row)| known(row) >= 2)
        .min_by_key(|(_, row)| (std::cmp::Reverse(known(row)), row.line))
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
