//! Finds the records in Parquet, which is how the Hugging Face Hub serves tables.

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::record::Record;
use crate::limit;

pub fn is_parquet(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PAR1")
}

pub fn records(bytes: &[u8]) -> Result<Vec<Record>> {
    let read = || -> Result<Vec<Record>> {
        let file = SerializedFileReader::new(Bytes::copy_from_slice(bytes))?;
        let within = |bytes: u64| {
            ensure!(bytes <= limit::FILE_BYTES, "unpacked, {}", limit::over(limit::FILE_BYTES));
            Ok(())
        };
        file.metadata().row_groups().iter().try_for_each(|group| within(group.total_byte_size().unsigned_abs()))?;
        // A value that many rows share is stored once, so the file's own sizes do not bound its rows.
        let mut unpacked = 0;
        let rows = file.get_row_iter(None)?.zip(1..=limit::RECORDS + 1).map(|(row, line)| {
            let row = row?;
            unpacked += row.to_json_value().to_string().len() as u64;
            within(unpacked)?;
            Ok(Record {
                line,
                fields: row.into_columns().into_iter().map(|(name, field)| (name, field.to_json_value())).collect(),
            })
        });
        rows.collect()
    };
    // The crate's row reader panics on some damaged files and rare column types.
    let caught = std::panic::catch_unwind(read).unwrap_or_else(|_| Err(anyhow!("its rows cannot be decoded")));
    caught.context("this Parquet file cannot be read; get it again, or save it as JSON Lines")
}
