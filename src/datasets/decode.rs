//! Turns the bytes of a task file or a label file into normalised text. It knows nothing of the file's format.

use anyhow::{Result, ensure};

use super::at_line;
use crate::files::spreadsheet::workbook::is_workbook;
use crate::text::{EncodingError, decode_strict, nfc};

const REMEDY: &str = "save it as UTF-8 (in Excel, \"CSV UTF-8\")";

/// Returns the text with composed Hangul and `\n` line ends.
pub fn text(bytes: &[u8]) -> Result<String> {
    ensure!(!is_workbook(bytes), "this is a workbook or an archive, not text; {REMEDY}");
    let text =
        decode_strict(bytes).map_err(|error| at_line(error.line, format!("{}; {REMEDY}", EncodingError::CAUSE)))?;
    Ok(nfc(&text.replace("\r\n", "\n").replace('\r', "\n")))
}
