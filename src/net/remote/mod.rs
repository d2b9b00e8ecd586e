//! What calls to models, search providers and the Hub share: errors, retries, and keeping keys out of messages. It
//! knows no provider's format.

mod endpoint;
mod error;
mod retry;

pub use endpoint::{Endpoint, ServerReply, public_address};
pub use error::{RemoteError, RemoteErrorKind, transient_after, transient_from_headers};
pub use retry::{RetryLog, retry};
