//! What a run keeps on disk: traces, labels and recorded HTTP traffic. It knows no browser, and calls no model.

pub mod archive;
pub mod trace;
