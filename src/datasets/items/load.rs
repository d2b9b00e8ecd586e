//! This module finds a suite's item files, tells their kind from the first row, and hands the rows to the reader for
//! that kind. It downloads nothing.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use super::row::{self, ItemRow, PICTURE_FIELDS, VIDEO_FIELDS};
use super::{ItemReadOptions, boxes, build, choices, points, steps, videos};
use crate::datasets::media::MediaStore;
use crate::datasets::suite::{Suite, SuiteItems, SuiteSource};
use crate::domain::task::item::ItemKind;
use crate::text;

/// A folder's item files are those with the first of these endings that any file has.
const ITEM_FILE_ENDINGS: [&str; 4] = ["/samples.jsonl", "/steps.jsonl", ".parquet", ".jsonl"];

/// Reads the item files in a folder as one suite.
pub fn folder(name: &str, folder: &Path, options: ItemReadOptions) -> Result<Suite> {
    files(name, &item_files_in(folder), options)
}

/// Reads files that all have the same layout as one suite.
pub fn files(name: &str, files: &[PathBuf], options: ItemReadOptions) -> Result<Suite> {
    let first_file = files
        .first()
        .context("it has no .parquet or .jsonl files, or has them in several folders; give the file with the items")?;
    let mut rows = files.iter().flat_map(|file| row::read_all(file));
    let first_row = rows.next().unwrap_or_else(|| Err(anyhow!("{} holds no items", first_file.display())))?;
    let Some(kind) = kind_of(&first_row, first_file) else {
        let found = first_row.field_names();
        bail!("{}: this layout is unknown (found: {found}). {}", first_row.location, row::SCHEMA.expected);
    };
    let example_path = first_row.text(PICTURE_FIELDS).or(first_row.text(VIDEO_FIELDS));
    let store = MediaStore::near(first_file, example_path.as_deref(), options.cache);

    let rows = std::iter::once(Ok(first_row.clone())).chain(rows);
    let mut parsed = match kind {
        ItemKind::Pointing => points::read(rows, &store, options.box_form)?,
        ItemKind::NextAction => steps::read(rows, first_file, &store, options.box_form)?,
        ItemKind::Choice => choices::read_multiple_choice(rows, &store)?,
        ItemKind::Open => choices::read_open_ended(rows, &store)?,
        ItemKind::Video => videos::read(rows)?,
    };
    build::finish(&mut parsed, &first_row)?;

    let types_at_focus = kind == ItemKind::NextAction && first_row.has(&["action_json"]);
    let items = SuiteItems { kind, box_form: parsed.box_form, media: store, types_at_focus, left_out: parsed.left_out };
    let source = SuiteSource { name: text::nfc(name), sha256: text::digest_of_files(files)?, revision: None };
    Ok(Suite { source, tasks: parsed.tasks, items: Some(items) })
}

/// Returns whether the file holds items. A picture alone does not decide it, because a site task or a question may have
/// a picture that is not meant for the model.
pub fn is_item_file(path: &Path) -> bool {
    if !path.is_file() {
        return false;
    }
    let Some(row) = row::read_first(path) else { return false };
    let is_task = row.has(&["start_url", "website", "problem"]) || (row.has(&["question"]) && row.has(&["answer"]));
    kind_of(&row, path).is_some() || (row.has(PICTURE_FIELDS) && !is_task)
}

fn kind_of(row: &ItemRow, file: &Path) -> Option<ItemKind> {
    // ScreenSpot's `samples.jsonl` is not made of steps, although each of its rows may say that its action is a click.
    let is_step = row.has(steps::ACTION_FIELDS) && row.has(row::TASK_ID_FIELDS) && !file.ends_with("samples.jsonl");
    let has_picture = row.has(PICTURE_FIELDS);
    if row.has(VIDEO_FIELDS) {
        Some(ItemKind::Video)
    } else if is_step && (has_picture || row.has(&["action_json"])) {
        Some(ItemKind::NextAction)
    } else if has_picture && boxes::has_box_field(row) {
        Some(ItemKind::Pointing)
    } else if has_picture && row.has(choices::REFERENCE_FIELDS) {
        Some(ItemKind::Open)
    } else if has_picture && choices::has_options(row) {
        Some(ItemKind::Choice)
    } else {
        None
    }
}

/// Returns the folder's own item files. If it has none, and exactly one subfolder has some, it returns those.
fn item_files_in(folder: &Path) -> Vec<PathBuf> {
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| !is_hidden(path)).collect();
    paths.sort();
    for ending in ITEM_FILE_ENDINGS {
        let files: Vec<_> = paths.iter().filter(|path| path.to_string_lossy().ends_with(ending)).cloned().collect();
        if !files.is_empty() {
            return files;
        }
    }
    let subfolders = paths.iter().filter(|path| path.is_dir() && !path.is_symlink());
    let mut candidates: Vec<_> = subfolders.map(|path| item_files_in(path)).filter(|files| !files.is_empty()).collect();
    if candidates.len() == 1 { candidates.remove(0) } else { Vec::new() }
}
