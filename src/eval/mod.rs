//! Judges finished episodes and computes the figures of reports. It reads traces, and never opens a browser.

pub mod judge;
pub mod report;
