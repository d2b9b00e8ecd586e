//! gilnun evaluates web agents on the live Korean web, and records every step.
//!
//! | To | Use |
//! |---|---|
//! | Play a run | [`RunSpec`], [`Host`] and [`run()`] |
//! | Read a run and get its report | [`RunFolder`] |
//! | Evaluate an agent that you wrote in Rust | [`OwnAgent`], with [`Host::with_agent`] or [`run_with`] |
//! | Step an episode yourself | [`ManualRun`] and [`Env`] |
//!
//! ```no_run
//! use gilnun::{Host, RunSpec};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let mut spec = RunSpec::new("practice", "openai/gpt-5.4");
//! spec.shared.limits.max_steps = 20;
//! let runs = gilnun::run(&spec, &Host::new(std::env::vars_os())).await?;
//! println!("{}", runs[0].report()?["rate"]);
//! # Ok(())
//! # }
//! ```
//!
//! To work on gilnun itself, start with `docs/architecture.md`.

#![warn(missing_docs)]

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
pub use env::{Decision, Env, View};
pub use eval::report::Format as ReportFormat;
pub use run::error::InputError;
pub use run::host::Host;
pub use run::library::{ManualRun, RunFolder, run};
pub use run::spec::{self, RunSpec};
