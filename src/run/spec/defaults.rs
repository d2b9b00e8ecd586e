//! The default of every limit. The spec, the flags and their help texts all take it from here.

pub const MAX_STEPS: usize = 50;
/// Only an episode with a browser has a default. Search-only mode follows a protocol that has no time limit.
pub const MAX_SECONDS_WITH_BROWSER: u64 = 1800;
pub const MAX_QUEUE_SECONDS: u64 = 600;
/// This is K-BrowseComp's budget.
pub const SEARCHES_PER_QUESTION: usize = 10;

/// Without a limit, a small model that is lost in a long prompt may write until its context is full.
pub const MAX_TOKENS_WITH_BROWSER: u32 = 4096;
/// A hosted model needs more, since its reasoning counts too.
pub const HOSTED_MAX_TOKENS_WITH_BROWSER: u32 = 16_384;
pub const HISTORY_CHARS: usize = 8000;
pub const REQUEST_TIMEOUT_SECONDS: u32 = 600;
pub const RETRIES: usize = 5;
/// An outage that begins in the evening may last most of the night.
pub const MAX_OUTAGE_SECONDS: u32 = 6 * 3600;

pub const JOBS: usize = 1;
pub const JOBS_ON_WORKERS: usize = 256;
pub const SITE_JOBS: usize = 1;
pub const PACE_SECONDS: f64 = 2.0;
pub const BACK_OFF_SECONDS: f64 = 60.0;

/// The folder in which a run gets its own folder.
pub const TRACES_FOLDER: &str = "traces";
