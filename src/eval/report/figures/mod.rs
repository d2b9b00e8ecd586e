//! Computes the figures of a report. The types here are serialised as the JSON report, so their fields are its keys.
//! They know nothing of tables or output formats.
//!
//! To add a figure for each run and group, start at [`metrics::Metrics`].

pub mod analysis;
pub mod annotators;
pub mod calibration;
pub mod comparison;
pub mod item_figures;
pub mod items;
pub mod metrics;
pub mod questions;
pub mod replay;
pub mod settings;
pub mod summary;
