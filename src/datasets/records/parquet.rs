//! This module finds the records in Parquet, the format in which the Hugging Face Hub serves tables.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;

use super::{Record, RecordStream};
use crate::files::limit;

/// Only this many rows are decoded at a time, because each may hold a picture.
const BATCH_ROWS: usize = 16;

pub fn is_parquet(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PAR1")
}

/// Returns the names of the file's columns, or `None` if the file is not Parquet.
pub fn column_names(path: &Path) -> Option<Vec<String>> {
    let file = catch_panic(|| Ok(SerializedFileReader::new(limit::open_regular(path)?)?)).ok()?;
    let columns = file.metadata().file_metadata().schema().get_fields();
    Some(columns.iter().map(|column| column.name().to_owned()).collect())
}

/// Reads all the records of a small file.
pub fn records(bytes: &[u8]) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    // A value that many rows share is stored once, so the sizes that the file states do not bound its rows.
    let mut unpacked_bytes = 0;
    for record in read_rows(Bytes::copy_from_slice(bytes), limit::MAX_FILE_BYTES)?.take(limit::MAX_RECORDS + 1) {
        let record = record?;
        unpacked_bytes += serde_json::to_string(&record.fields)?.len() as u64;
        require_at_most(unpacked_bytes, limit::MAX_FILE_BYTES)?;
        records.push(record);
    }
    Ok(records)
}

/// Reads the records of a large file one at a time. A column of bytes is given as Base64.
pub fn stream(file: File) -> Result<RecordStream> {
    let max_group_bytes = limit::max_unpacked_bytes(file.metadata()?.len());
    read_rows(file, max_group_bytes)
}

/// Refuses the file if one of its row groups unpacks to more than `max_group_bytes`.
fn read_rows(source: impl ChunkReader + 'static, max_group_bytes: u64) -> Result<RecordStream> {
    let file = catch_panic(|| Ok(SerializedFileReader::new(source)?))?;
    for group in file.metadata().row_groups() {
        require_at_most(group.total_byte_size().unsigned_abs(), max_group_bytes)?;
    }
    let rows = catch_panic(|| Ok(RowIter::from_file_into(Box::new(file)).with_batch_size(BATCH_ROWS)))?;
    let mut numbered_rows = rows.zip(1..);
    let mut next_record = move || {
        let Some((row, line)) = numbered_rows.next() else { return Ok(None) };
        let fields = row?.into_columns().into_iter().map(|(name, field)| (name, field.to_json_value()));
        Ok(Some(Record { line, fields: fields.collect() }))
    };
    Ok(Box::new(std::iter::from_fn(move || catch_panic(&mut next_record).transpose())))
}

fn require_at_most(unpacked_bytes: u64, max_bytes: u64) -> Result<()> {
    ensure!(unpacked_bytes <= max_bytes, "unpacked, {}; split it", limit::over_limit_message(max_bytes));
    Ok(())
}

/// Turns a panic into an error. The `parquet` crate's row reader panics on some damaged files and rare column types.
fn catch_panic<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(anyhow!("its rows cannot be decoded")));
    result.context("this Parquet file cannot be read; get it again, or save it as JSON Lines")
}
