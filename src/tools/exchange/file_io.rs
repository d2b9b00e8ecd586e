//! This module reads and writes the single files of imports and exports. A write need not be atomic, because it goes
//! into a draft that becomes the output only when it is complete.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::datasets::decode;
use crate::files::limit;

/// Returns whether the path has this extension, in any case, and is not a folder.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension)) && !path.is_dir()
}

/// Writes a file, and makes its folder if that does not exist.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let context = || format!("cannot write {}", path.display());
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).with_context(context)?;
    }
    fs::write(path, content).with_context(context)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_file(path, serde_json::to_string_pretty(value)? + "\n")
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = decode::text(&limit::read(path)?)?;
    Ok(serde_json::from_str(&text)?)
}
