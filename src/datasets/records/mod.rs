//! This module finds the records in a file of JSON, JSON Lines, CSV, TSV or Parquet, or in a workbook's sheet. It does
//! not know what the fields mean, so tasks, items and labels all use it.

mod csv_rows;
pub mod json;
pub mod parquet;
pub mod table;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::decode;
use crate::files::{limit, spreadsheet};
use crate::text;

/// One row of a table, or one JSON object.
pub struct Record {
    pub line: usize,
    /// The names and values in the file's order. A name may occur twice.
    pub fields: Vec<(String, Value)>,
}

/// Records that are read one at a time.
pub type RecordStream = Box<dyn Iterator<Item = Result<Record>>>;

/// Describes the records that a caller expects, so that a table's header row can be found.
#[derive(Clone, Copy)]
pub struct RecordSchema {
    pub is_field: fn(&str) -> bool,
    /// Returns whether a row above the header is a record and not a title. A sort that included the header puts
    /// records there.
    pub is_surely_record: fn(&Record) -> bool,
    /// A sentence for errors, which names the fields that each record needs.
    pub expected: &'static str,
}

/// Reads all the records of a file, in any format that a task file may have.
pub fn read(bytes: &[u8], schema: RecordSchema) -> Result<Vec<Record>> {
    let records =
        if parquet::is_parquet(bytes) { parquet::records(bytes)? } else { read_text(&decode::text(bytes)?, schema)? };
    require_within_limit(records.len())?;
    Ok(records)
}

fn read_text(text: &str, schema: RecordSchema) -> Result<Vec<Record>> {
    if !json::is_json(text) {
        return table::records(text, schema);
    }
    // Each value follows one of these marks. They are counted first, because parsing is what takes the memory.
    require_few_values(memchr::memchr3_iter(b',', b'[', b'{', text.as_bytes()).count())?;
    json::records(text)
}

fn require_few_values(value_count: usize) -> Result<()> {
    ensure!(value_count <= limit::MAX_VALUES, "it is over the limit of {} values; split it", limit::MAX_VALUES);
    Ok(())
}

pub fn require_within_limit(record_count: usize) -> Result<()> {
    ensure!(record_count <= limit::MAX_RECORDS, "it is over the limit of {} records; split it", limit::MAX_RECORDS);
    Ok(())
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// Returns a string, trimmed and in NFC, or a number as text. Any other value gives `None`.
pub fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text::nfc(text.trim())),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Returns the value of the field `name` as text, or an error if it is neither a string nor a number.
pub fn require_scalar_text(name: &str, value: &Value) -> Result<String> {
    let Some(text) = scalar_text(value) else {
        bail!("{name} should be text, and is {}", text::printable(&value.to_string(), 60));
    };
    Ok(text)
}

/// Refuses a value such as `9.78894E+12`, which a spreadsheet has made of a long number.
pub fn require_unrounded(name: &str, text: &str) -> Result<()> {
    ensure!(
        !spreadsheet::is_rounded_number(text),
        "the {name} {text} was rounded by a spreadsheet; format the column as text, and type it again. \
        If the value is correct, write its E in lower case"
    );
    Ok(())
}
