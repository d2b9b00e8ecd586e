//! A small client for the Chrome DevTools Protocol (CDP). It must not know what the calls and events are used for.
//!
//! It uses only chromiumoxide's socket and command types. That crate's own `Browser` and `Page` cannot reach cross-site
//! frames or popups, and can hang for ever.

mod client;
pub mod event;
mod socket;

pub use client::{CdpClient, CdpError, CdpSession, EventListener, Result};
