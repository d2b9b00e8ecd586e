//! Reads a user's small text file, such as settings or a prompt. It does not know the file's format.

use std::path::Path;

use anyhow::Result;

use super::limit;
use crate::text::decode_strict;

/// Reads a file in UTF-8, CP949 or UTF-16. A file that might be misread is refused.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(decode_strict(&limit::read(path)?)?)
}
