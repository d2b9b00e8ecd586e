//! gilnun evaluates web agents on the live Korean web, and records every step.
//!
//! [`main`] is the `gilnun` command, and [`run_with`] is the same with an agent of your own.
//!
//! `docs/architecture.md` is the map, and `src/episode/mod.rs` is the place to begin reading.

// Each group imports only from those above it.
mod action;
mod canvas;
mod chat;
mod files;
#[cfg(test)]
mod fuzz;
mod hub;
mod json_in_text;
mod key;
mod label;
mod limit;
mod observation;
mod prompt;
mod protocol;
mod reasoning;
mod region;
mod remote;
mod secret;
mod settings;
mod site;
mod spreadsheet;
mod task;
mod taxonomy;
mod text;
mod unpack;
mod value;
mod verdict;
mod video;

mod archive;
mod model;

mod trace;

mod search;

mod browser;
mod dialect;
mod exchange;
mod judge;
mod practice;
mod report;

mod agent;
mod review;

mod episode;
mod offline;
mod replay;

mod job;

mod runner;
mod synth;

#[cfg(feature = "temporal")]
mod fleet;

mod cli;

pub use agent::{OwnAgent, Sight};
pub use cli::{main, run_with};
