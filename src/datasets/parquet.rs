//! Finds the records in Parquet, which is how the Hugging Face Hub serves tables.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;

use super::record::{Record, Records};
use crate::files::limit;

/// Rows are decoded this many at a time, since each may hold a picture.
const BATCH: usize = 16;

pub fn is_parquet(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PAR1")
}

/// Nothing if the file is not Parquet.
pub fn columns(path: &Path) -> Option<Vec<String>> {
    let file = guarded(|| Ok(SerializedFileReader::new(File::open(path)?)?)).ok()?;
    Some(file.metadata().file_metadata().schema().get_fields().iter().map(|field| field.name().to_owned()).collect())
}

/// All of a small file's.
pub fn records(bytes: &[u8]) -> Result<Vec<Record>> {
    let within = |bytes: u64| {
        ensure!(bytes <= limit::FILE_BYTES, "unpacked, {}", limit::over(limit::FILE_BYTES));
        Ok(())
    };
    // A value that many rows share is stored once, so the file's own sizes do not bound its rows.
    let mut unpacked = 0;
    let counted = rows(Bytes::copy_from_slice(bytes), within)?.take(limit::RECORDS + 1).map(|record| {
        let record = record?;
        unpacked += serde_json::to_string(&record.fields)?.len() as u64;
        within(unpacked).map(|()| record)
    });
    counted.collect()
}

/// A large file's, one at a time. Bytes come as Base64.
pub fn stream(file: File) -> Result<Records> {
    let most = limit::unpacked(file.metadata()?.len());
    rows(file, |bytes| if bytes <= most { Ok(()) } else { Err(anyhow!("unpacked, {}", limit::over(most))) })
}

/// `allow` hears each row group's size.
fn rows(source: impl ChunkReader + 'static, allow: impl Fn(u64) -> Result<()>) -> Result<Records> {
    let file = guarded(|| Ok(SerializedFileReader::new(source)?))?;
    file.metadata().row_groups().iter().try_for_each(|group| allow(group.total_byte_size().unsigned_abs()))?;
    let mut rows = guarded(|| Ok(RowIter::from_file_into(Box::new(file)).with_batch_size(BATCH)))?.zip(1..);
    let mut next = move || {
        let Some((row, line)) = rows.next() else { return Ok(None) };
        let fields = row?.into_columns().into_iter().map(|(name, field)| (name, field.to_json_value()));
        Ok(Some(Record { line, fields: fields.collect() }))
    };
    Ok(Box::new(std::iter::from_fn(move || guarded(&mut next).transpose())))
}

/// The crate's row reader panics on some damaged files and rare column types.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    let caught = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(anyhow!("its rows cannot be decoded")));
    caught.context("this Parquet file cannot be read; get it again, or save it as JSON Lines")
}
