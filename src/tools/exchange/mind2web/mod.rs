//! This module reads and writes the formats of Online-Mind2Web. A submission, in version 1 or 2, has a folder for each
//! task, with `result.json` and the screenshots in `trajectory/`.

pub mod export;
mod grammar;
pub mod human_labels;
pub mod import;
mod read_task;
mod write_task;

pub const RESULT_FILE: &str = "result.json";
const SCREENSHOTS_FOLDER: &str = "trajectory";

// The manifest of an imported run has one of these names.
const V1_FORMAT: &str = "online-mind2web-v1";
const V2_FORMAT: &str = "online-mind2web-v2";
const HUMAN_LABELS_FORMAT: &str = "online-mind2web-human-labels";
