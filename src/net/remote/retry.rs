//! Retries a failed call with exponential backoff. It does not know why the call failed.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use super::error::{RemoteError, RemoteErrorKind};
use super::outage::next_try;

/// The calls that failed before a reply came, and the time that they and their pauses took.
#[derive(Debug, Default)]
pub struct RetryLog {
    pub failures: Vec<String>,
    pub time_lost: Duration,
    /// The part of `time_lost` that passed between tries. A try that times out may be a model that writes without
    /// end, so it is not counted here.
    pub outage: Duration,
}

/// Repeats the call until it succeeds, fails permanently, has used up its `retries`, or is asked for a long pause.
/// The errors that were retried are added to `failures`.
pub async fn retry<T, Call: Future<Output = Result<T, RemoteError>>>(
    call: impl Fn() -> Call,
    retries: usize,
    failures: &mut Vec<String>,
) -> Result<T, RemoteError> {
    let backoff =
        ExponentialBuilder::new().with_jitter().with_max_delay(Duration::from_secs(30)).with_max_times(retries);
    let is_temporary = |error: &RemoteError| error.is_transient() || error.kind == RemoteErrorKind::MalformedOutput;
    call.retry(backoff)
        .when(|error| is_temporary(error) && !error.asks_for_long_pause())
        .adjust(|error, planned| planned.map(|planned| planned.max(error.asked_pause().unwrap_or_default())))
        .notify(|error, pause| {
            tracing::warn!("{error}; {}", next_try(pause));
            failures.push(error.to_string());
        })
        .await
}
