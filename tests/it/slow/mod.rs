//! The slow tier: tests that need real servers, or that play a whole suite.
//!
//! `scripts/test` leaves this module out, and `scripts/test --slow` includes it. A test belongs here only if it cannot
//! be fast. Where a part of the suite can be played alone, the fast tier plays that part.

mod apps;
mod attachments;
mod audit;
#[cfg(feature = "temporal")]
mod cluster;
mod exhaustive;
#[cfg(feature = "temporal")]
mod link;
#[cfg(feature = "temporal")]
mod temporal;
