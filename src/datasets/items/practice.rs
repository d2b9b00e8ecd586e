//! This module opens the practice items that are built into the binary. It copies them to the cache first, so that they
//! are read like any other item files.

use anyhow::{Context, Result};
use rust_embed::Embed;

use super::{ItemReadOptions, load};
use crate::datasets::media::{cannot_write_cache, require_cache};
use crate::datasets::suite::Suite;
use crate::domain::task::item::ItemKind;
use crate::files::write_in_folder;
use crate::text;

#[derive(Embed)]
#[folder = "tasks/practice/items"]
struct PracticeFiles;

pub fn open(suite_name: &str, kind: ItemKind, options: ItemReadOptions) -> Result<Suite> {
    let files: Vec<_> = PracticeFiles::iter().filter_map(|path| Some((PracticeFiles::get(&path)?, path))).collect();
    let hashes: Vec<u8> = files.iter().flat_map(|(file, _)| file.metadata.sha256_hash()).collect();
    let version = text::digest(hashes);
    let folder = require_cache(options.cache)?.join("practice").join(&version[..16]);
    for (file, path) in &files {
        if !folder.join(&**path).exists() {
            let (subfolder, name) = path.rsplit_once('/').unwrap_or(("", path));
            write_in_folder(&folder.join(subfolder), name, &file.data).with_context(|| cannot_write_cache(&folder))?;
        }
    }
    load::files(suite_name, &[folder.join(format!("{}.jsonl", kind.name()))], options)
}
