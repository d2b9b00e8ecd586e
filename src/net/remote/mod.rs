//! What calls to models, search providers and the Hub share: errors, retries, and keeping keys out of messages. It
//! knows no provider's format.

mod endpoint;
mod error;
mod retry;

pub use endpoint::{Endpoint, Received, public_address};
pub use error::{ErrorKind, RemoteError, after, transient};
pub use retry::{RetryLog, retry};
