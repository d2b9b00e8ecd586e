//! Keeps a run on disk: its traces, its labels and its recorded HTTP traffic. It knows no browser, and calls no model.

pub mod archive;
pub mod trace;
