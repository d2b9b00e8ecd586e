//! This module has the error for a fault at a known line of a file. It does not know the file's name, which the
//! caller adds.

use std::fmt::Display;

/// A fault at one line of a text file, or at one row of a Parquet file.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct LineError {
    pub line: usize,
    pub cause: String,
}

pub fn at_line(line: usize, cause: impl Display) -> anyhow::Error {
    LineError { line, cause: format!("{cause:#}") }.into()
}
