//! Retries a failed call with exponential backoff, and records the time that this loses.

use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};

use super::error::{RemoteError, RemoteErrorKind};

/// The calls that failed before a reply came, and the time that they and their pauses took.
#[derive(Debug, Default)]
pub struct RetryLog {
    pub failures: Vec<String>,
    pub time_lost: Duration,
}

/// Repeats the call until it succeeds, fails permanently, or has used up its `retries`.
pub async fn retry<T, Attempt: Future<Output = Result<T, RemoteError>>>(
    call: impl Fn() -> Attempt,
    retries: usize,
    retry_log: &mut RetryLog,
) -> Result<T, RemoteError> {
    let began = Instant::now();
    let backoff =
        ExponentialBuilder::new().with_jitter().with_max_delay(Duration::from_secs(30)).with_max_times(retries);
    let attempt = || async {
        let lost_so_far = began.elapsed();
        call().await.map(|reply| (reply, lost_so_far))
    };
    let result = attempt
        .retry(backoff)
        .when(|error| matches!(error.kind, RemoteErrorKind::Transient(_) | RemoteErrorKind::MalformedOutput))
        .adjust(|error, planned| match error.kind {
            RemoteErrorKind::Transient(Some(asked)) => planned.map(|planned| planned.max(asked)),
            _ => planned,
        })
        .notify(|error, pause| {
            tracing::warn!("{error}; trying again in {:.0} s", pause.as_secs_f64());
            retry_log.failures.push(error.to_string());
        })
        .await;
    retry_log.time_lost += match &result {
        Ok((_, lost_so_far)) => *lost_so_far,
        Err(_) => began.elapsed(),
    };
    result.map(|(reply, _)| reply)
}
