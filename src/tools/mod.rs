//! Programs that work on runs: the review app, question writing, import and export. They know no flags.

pub mod exchange;
pub mod review;
pub mod synth;
