//! Turns a run spec into episodes. It knows no flags, and prints nothing.
//!
//! `workload` loads a spec's tasks, and `wiring` connects its models and opens its folders. `session` then plays the
//! jobs in a `pool` on this machine, or `temporal` hands them to workers. Either way, `job` plays each episode.

pub mod credentials;
pub mod error;
pub mod frontend;
pub mod host;
pub mod job;
pub mod judge_command;
pub mod judging;
pub mod library;
mod offline;
mod pool;
pub mod preflight;
mod replay;
pub mod rescore;
pub mod session;
pub mod signals;
pub mod spec;
#[cfg(feature = "temporal")]
pub mod temporal;
pub mod time_left;
mod unreached;
pub mod wiring;
pub mod workload;
