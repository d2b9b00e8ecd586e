//! Turns the active tab into an observation, and into text for the `read` action and for checks.
//!
//! It only looks: it sends no input, and it must not know when a page has settled.

mod attachment;
mod delegation;
mod listeners;
mod observer;
mod page_error;
mod scan;
mod snapshot;
mod text;

pub use observer::Observer;
pub use scan::{PageScan, ScrollArea};
pub use snapshot::PageSnapshot;
pub use text::{EditableFields, TextReader, paginate, plain_texts};
