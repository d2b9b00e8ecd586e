//! This module reads task files and the named benchmarks into suites. It knows no browser, no model and no run folder.

pub mod catalog;
pub mod decode;
mod digest;
mod filter;
pub mod flaws;
pub mod items;
mod line_error;
mod media;
pub mod protocol;
pub mod records;
mod suite;
mod task_fields;
mod task_files;
mod task_record;
#[cfg(test)]
mod tests;
mod unknown_fields;

pub use filter::TaskFilter;
use line_error::at_line;
pub use suite::{Suite, SuiteSource};
pub use task_record::start_url;
