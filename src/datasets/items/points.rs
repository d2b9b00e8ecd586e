//! This module reads pointing items as ScreenSpot has them: a picture, an instruction, and the box to point at.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::boxes::{self, ItemWithBoxes};
use super::build::{self, ParsedItems};
use super::row::{self, INSTRUCTION_FIELDS, ItemRow, TASK_ID_FIELDS};
use crate::datasets::media::MediaStore;
use crate::domain::settings::BoxFormat;
use crate::domain::task::Task;
use crate::domain::task::item::Gold;

pub fn read(
    rows: impl Iterator<Item = Result<ItemRow>>,
    store: &MediaStore,
    box_form: Option<BoxFormat>,
) -> Result<ParsedItems> {
    let items = row::parse_each(rows, |row| pointing_item(row, store))?;
    let mut parsed = boxes::resolve(items, box_form)?;
    // Points from the steps of one task are alike, so they form a set. But a file may also give each point a task id of
    // its own, and then there are no sets.
    let mut set_names = HashSet::new();
    let are_all_alone = parsed.tasks.iter().filter_map(Task::item_set).all(|set| set_names.insert(set.name.clone()));
    if are_all_alone {
        build::remove_sets(&mut parsed.tasks);
    }
    Ok(parsed)
}

fn pointing_item(row: &ItemRow, store: &MediaStore) -> Result<ItemWithBoxes> {
    let media = row.picture(store)?;
    let boxes = boxes::read(row, &row.location, || store.picture_size(&media))?;
    ensure!(!boxes.is_empty(), row.missing_field_error("gold_bbox"));
    let id = row.text(&["sample_id", "id", "task_id"]).unwrap_or_default();
    let instruction = row.text(INSTRUCTION_FIELDS).ok_or_else(|| row.missing_field_error("instruction"))?;
    let mut task =
        build::item_task(id, instruction, media, Gold::Point { boxes: Vec::new() }, row.text(TASK_ID_FIELDS));

    let keyword = |names| row.text(names).map(|word| word.to_lowercase());
    if let Some(element_type) = keyword(&["data_type", "ui_type", "element_type", "type"]) {
        task.types = vec![element_type];
    }
    task.category = keyword(&["platform", "category", "domain"]).or_else(|| keyword(&["data_source"]).map(platform_of));
    Ok(ItemWithBoxes { task, boxes })
}

/// Returns the platform that one of ScreenSpot's data sources belongs to.
fn platform_of(source: String) -> String {
    match source.as_str() {
        "ios" | "android" => "mobile".to_owned(),
        "macos" | "windows" => "desktop".to_owned(),
        "gitlab" | "shop" | "forum" | "tool" => "web".to_owned(),
        _ => source,
    }
}
