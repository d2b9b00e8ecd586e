//! What calls to models, search providers and the Hub share: errors, retries, outages, and keeping keys out of
//! messages. It knows no provider's format.

mod endpoint;
mod error;
mod outage;
mod provider;
mod retry;
mod wait_notice;

pub use endpoint::{Endpoint, NoReply, ServerReply, public_address};
pub use error::{RemoteError, RemoteErrorKind, asked_pause};
#[cfg(feature = "temporal")]
pub use outage::OutagePolicy;
pub use outage::{OutageGate, asks_for};
pub use provider::RetryPolicy;
pub use retry::{RetryLog, retry};
pub use wait_notice::WaitListener;
#[cfg(feature = "temporal")]
pub use wait_notice::WaitNotice;
