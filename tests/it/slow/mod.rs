//! The slow tier: tests that need real servers, or that go through all of what the other tests sample.
//!
//! `scripts/test` leaves this module out, and `scripts/test --slow` includes it. A test belongs here only if it cannot
//! be fast. Every feature that needs no such server also has a test in the fast tier.

#[cfg(feature = "temporal")]
mod cluster;
mod exhaustive;
#[cfg(feature = "temporal")]
mod temporal;
