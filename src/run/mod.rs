//! Turns a run spec into episodes. It knows no flags, and prints nothing.

pub mod job;
pub mod offline;
pub mod pool;
pub mod replay;
#[cfg(feature = "temporal")]
pub mod temporal;
