//! Programs that work on runs: the review app, question writing, import and export, and checks of a set-up.
//! They know no flags, and print nothing.

pub mod audit;
pub mod doctor;
pub mod exchange;
pub mod probe;
pub mod report_file;
pub mod review;
pub mod synth;
pub mod verify;
