//! Turns the active tab into an observation, and into text for the `read` action and for checks.
//!
//! It only looks: it sends no input, and it must not know when a page has settled.

mod attachment;
mod delegation;
mod listeners;
mod observer;
mod page_error;
mod parts;
mod scan;
mod snapshot;
mod text;

pub use attachment::Attachment;
pub use observer::Observer;
pub use parts::{Part, to_parts};
pub use scan::{PageScan, ScrollArea};
pub use snapshot::PageSnapshot;
pub use text::{TextReader, plain_texts, whole_text};

/// Raise this when a change gives the same page other labels, values or text for `read`. A replay compares those only
/// with a recording of the same version.
pub const DESCRIPTION_VERSION: u32 = 1;
