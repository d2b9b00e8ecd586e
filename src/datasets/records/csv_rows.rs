//! This module splits CSV or TSV into rows, one at a time. It does not know which row is the header.

use std::collections::BTreeMap;
use std::io::{self, Read};

use anyhow::Result;
use csv::{ByteRecord, ReaderBuilder};

use crate::datasets::line_error::at_line;
use crate::files::limit;
use crate::text;

/// A row in which at least one cell is not empty.
pub struct CsvRow {
    pub line: usize,
    /// The cells that are not empty, trimmed, by their column.
    pub cells: BTreeMap<usize, String>,
    /// The number of cells, with the empty ones.
    pub width: usize,
    /// A quote that is never closed makes the rows below it part of one cell.
    pub has_unclosed_quote: bool,
}

/// The rows of a table in UTF-8. Empty rows are skipped.
pub struct CsvRows<R> {
    reader: csv::Reader<RowSource<R>>,
    record: ByteRecord,
    delimiter: u8,
}

impl<R: Read> CsvRows<R> {
    pub fn new(table: R, delimiter: u8) -> Self {
        let source = RowSource { table, bytes: Vec::new(), row_start: 0 };
        let reader = ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(source);
        Self { reader, record: ByteRecord::new(), delimiter }
    }

    fn next_row(&mut self) -> Result<Option<CsvRow>> {
        loop {
            let start = self.reader.position().clone();
            let first_line = start.line() as usize;
            if !self.reader.read_byte_record(&mut self.record).map_err(|error| at_line(first_line, error))? {
                return Ok(None);
            }
            let length = self.reader.position().byte() - start.byte();
            let written = self.reader.get_mut().take_row(length as usize);
            if self.record.as_slice().is_empty() {
                continue;
            }
            let row_start = written.iter().position(|byte| !b"\r\n".contains(byte)).unwrap_or_default();
            let (line_ends, written) = written.split_at(row_start);
            let line = first_line + line_ends.iter().filter(|byte| **byte == b'\n').count();
            let cells = filled_cells(&self.record).map_err(|_| at_line(line, "save a file of this size as UTF-8"))?;
            if !cells.is_empty() {
                let spans_lines = self.record.as_slice().contains(&b'\n');
                let has_unclosed_quote = spans_lines && !is_well_quoted(written, self.delimiter);
                return Ok(Some(CsvRow { line, cells, width: self.record.len(), has_unclosed_quote }));
            }
        }
    }
}

impl<R: Read> Iterator for CsvRows<R> {
    type Item = Result<CsvRow>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_row().transpose()
    }
}

/// Returns the cells that are not empty. It stops at the last of them, because thousands of empty ones may follow, and
/// when there are more than a whole file may have.
fn filled_cells(record: &ByteRecord) -> Result<BTreeMap<usize, String>, std::str::Utf8Error> {
    let mut cells = BTreeMap::new();
    let mut bytes_left = record.as_slice().len();
    for (column, cell) in record.iter().enumerate() {
        if bytes_left == 0 || cells.len() > limit::MAX_VALUES {
            break;
        }
        bytes_left -= cell.len();
        let cell = str::from_utf8(cell)?.trim();
        if !cell.is_empty() {
            cells.insert(column, text::nfc(&cell.replace("\r\n", "\n")));
        }
    }
    Ok(cells)
}

/// Returns whether every quote that opens a cell is closed at the end of that cell.
fn is_well_quoted(row: &[u8], delimiter: u8) -> bool {
    let pieces: Vec<&[u8]> = row.split(|byte| *byte == b'"').collect();
    let mut after_closing_quotes = pieces.iter().skip(2).step_by(2);
    let ends_cell = |after: &&[u8]| after.first().is_none_or(|next| [delimiter, b'\r', b'\n'].contains(next));
    pieces.len() % 2 == 1 && after_closing_quotes.all(ends_cell)
}

/// Keeps the bytes that the parser has read, so that a row's quotes can be checked. It also limits a row's size.
struct RowSource<R> {
    table: R,
    bytes: Vec<u8>,
    /// Where the next row begins in `bytes`.
    row_start: usize,
}

impl<R> RowSource<R> {
    /// Returns the next row as it was written.
    fn take_row(&mut self, length: usize) -> &[u8] {
        self.row_start += length;
        &self.bytes[self.row_start - length..self.row_start]
    }
}

impl<R: Read> Read for RowSource<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.drain(..std::mem::take(&mut self.row_start));
        if self.bytes.len() as u64 > limit::MAX_FILE_BYTES {
            let cause = limit::over_limit_message(limit::MAX_FILE_BYTES);
            return Err(io::Error::other(format!("{cause} for one row; look for a quote that is not closed")));
        }
        let length = self.table.read(buffer)?;
        self.bytes.extend_from_slice(&buffer[..length]);
        Ok(length)
    }
}
