//! This module exports people's labels, with their history, as a workbook, CSV or JSON Lines, and imports such a file
//! into a run. It never touches a verdict.

mod columns;
mod export;
mod import;
mod merge;
mod row;
mod series;
mod sheet;
mod values;

pub(super) use export::export;
pub use import::{LabelImportOptions, LabelImportReport, import};
