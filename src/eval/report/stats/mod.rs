//! The statistics behind a report: intervals, paired tests and agreement. They know nothing of runs or tables.

pub mod agreement;
pub mod correction;
pub mod formulas;
pub mod paired;
pub mod sample;
#[cfg(test)]
mod simulation;
