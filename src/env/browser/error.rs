//! The error with which the browser layer ends an episode. A failed action is not one: that is feedback for the agent.

use std::time::Duration;

use super::cdp::CdpError;

/// The browser can no longer serve this episode.
#[derive(Debug, thiserror::Error)]
pub enum BrowserError {
    #[error(transparent)]
    Cdp(#[from] CdpError),
    #[error("cannot open a loopback port or a temporary folder: {0}")]
    Io(#[from] std::io::Error),
    /// The user's proxy failed, which says nothing about the site.
    #[error("{0}")]
    Proxy(String),
    #[error("a leak of the benchmark could not be taken off the screen")]
    Leak,
    /// This machine had trouble that no page has caused.
    #[error("{0}")]
    Machine(String),
}

impl BrowserError {
    pub fn stall(length: Duration) -> Self {
        Self::Machine(format!("this machine or its browser stalled for {} s", length.as_secs()))
    }
}
