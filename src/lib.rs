//! gilnun evaluates web agents on the live Korean web, and records every step.
//!
//! [`main`] is the `gilnun` command, and [`run_with`] is the same with an agent of your own.
//!
//! `docs/architecture.md` is the map, and `src/env/mod.rs` is the place to begin reading.

// Each group imports only from the groups above it. `tests/it/layers.rs` checks this.
mod files;
mod net;
mod text;

mod domain;

mod datasets;
mod model;
mod store;

mod env;

mod agent;
mod eval;

mod run;

mod tools;

mod cli;

pub use agent::{OwnAgent, Sight};
pub use cli::{main, run_with};
