//! Reads a user's small text file, such as settings or prices. It does not know the file's format.

use std::path::Path;

use anyhow::Result;

use super::limit;
use crate::text::decode;

/// Reads a file in whatever encoding an editor saved it.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(decode(&limit::read_at_most(path, limit::MAX_SETTINGS_BYTES)?))
}
