//! This module reads the files of offline benchmarks, whose tasks are called items. It tells the benchmark from a
//! file's fields. It does not ask a model or score a reply.

mod boxes;
mod build;
mod choices;
mod load;
mod points;
pub(super) mod practice;
pub mod published;
mod row;
mod steps;
mod videos;

use std::path::Path;

use anyhow::{Context, Result};

pub use super::media::MediaStore;
use super::media::require_cache;
use super::suite::Suite;
pub use super::suite::SuiteItems;
use crate::domain::settings::BoxFormat;
use crate::files::unpack;
use crate::text;

/// The options for reading a suite of items.
#[derive(Clone, Copy)]
pub struct ItemReadOptions<'a> {
    /// The cache folder, or `None` on a machine that has no place for one.
    pub cache: Option<&'a Path>,
    /// The form that the user gave for boxes of four bare numbers.
    pub box_form: Option<BoxFormat>,
}

/// Reads the items in a file, a folder or a tar.gz. Returns `None` for a file that holds other kinds of task.
pub fn open(path: &Path, options: ItemReadOptions) -> Result<Option<Suite>> {
    let name = std::path::absolute(path)?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let archive_name = name.strip_suffix(".tar.gz").or(name.strip_suffix(".tgz")).filter(|_| path.is_file());
    let suite = if let Some(name) = archive_name {
        let folder = require_cache(options.cache)?.join("unpacked").join(text::digest_of_files(&[path.to_owned()])?);
        if !folder.exists() {
            unpack::tar_gz(path, &folder).with_context(|| format!("cannot unpack {}", path.display()))?;
        }
        load::folder(name, &folder, options).with_context(|| path.display().to_string())?
    } else if path.is_dir() {
        load::folder(&name, path, options).with_context(|| path.display().to_string())?
    } else if load::is_item_file(path) {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        load::files(&name, &[path.to_owned()], options)?
    } else {
        return Ok(None);
    };
    Ok(Some(suite))
}
