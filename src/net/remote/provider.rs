//! Decides whether a call failed because of its own request, or because the provider is down. The evidence is a probe:
//! another request, which a working provider answers. This module does not know what either request holds.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::error::{RemoteError, RemoteErrorKind};
use super::outage::{OutageGate, OutagePolicy, asks_for};
use super::retry::{RetryLog, retry};

/// A request that meets more outages than this probably causes them, as one that crashes the server does.
const MAX_OUTAGES_IN_ONE_CALL: usize = 3;
/// A shorter pause that a provider asks for is part of the run's usual pace, and is only logged.
const MIN_NOTICED_PAUSE: Duration = Duration::from_secs(120);

/// How long to keep trying when a provider fails.
#[derive(Debug, Clone)]
pub struct RetryPolicy {
    /// The number of further tries after a transient failure. With 0, an outage is not waited for either.
    pub retries: usize,
    pub outage: OutagePolicy,
}

impl RetryPolicy {
    pub fn new(retries: usize, max_outage_seconds: u32) -> Self {
        Self { retries, outage: OutagePolicy::new(Duration::from_secs(max_outage_seconds.into())) }
    }
}

impl OutageGate {
    /// Calls a provider, with retries, and waits if it is down.
    ///
    /// An error is `Fatal` only if the probe fails too. Any other error is about this request alone.
    pub async fn call_provider<T, Call, Probe>(
        &self,
        policy: &RetryPolicy,
        call: impl Fn() -> Call,
        probe: impl Fn() -> Probe,
        log: &mut RetryLog,
    ) -> Result<T, RemoteError>
    where
        Call: Future<Output = Result<T, RemoteError>>,
        Probe: Future<Output = Result<(), RemoteError>>,
    {
        let began = Instant::now();
        let last_try = Mutex::new(began);
        let in_tries = Mutex::new(Duration::ZERO);
        let call = || async {
            self.pass().await;
            let try_began = Instant::now();
            *last_try.lock() = try_began;
            let result = call().await;
            *in_tries.lock() += try_began.elapsed();
            // A long pause is not taken unless the probe fails too. It is then told as an outage.
            if let Err(error) = &result
                && policy.retries > 0
                && !error.asks_for_long_pause()
                && let Some(pause) = error.asked_pause().filter(|pause| *pause >= MIN_NOTICED_PAUSE)
            {
                policy.outage.notices.send_wait(format!("{error}. {}", asks_for(pause)), pause);
            }
            result
        };
        let result = self.call_and_probe(policy, call, probe, &mut log.failures).await;
        log.time_lost += if result.is_ok() { *last_try.lock() - began } else { began.elapsed() };
        log.outage += began.elapsed().saturating_sub(*in_tries.lock());
        result
    }

    async fn call_and_probe<T, Call, Probe>(
        &self,
        policy: &RetryPolicy,
        call: impl Fn() -> Call,
        probe: impl Fn() -> Probe,
        failures: &mut Vec<String>,
    ) -> Result<T, RemoteError>
    where
        Call: Future<Output = Result<T, RemoteError>>,
        Probe: Future<Output = Result<(), RemoteError>>,
    {
        let mut earlier_waits = self.waits_begun();
        let mut result = retry(&call, policy.retries, failures).await;
        let mut outages = 0;
        let mut was_up_just_before = false;
        loop {
            let error = match result {
                Err(error) if needs_probe(&error, policy) => error,
                done => return done,
            };
            self.wait_if_down(policy, &probe).await?;
            // Another caller may have waited for the outage that used up this request's retries.
            let was_down = self.waits_begun() > earlier_waits;
            earlier_waits = self.waits_begun();
            outages += usize::from(was_down);
            if (was_up_just_before && !was_down) || outages > MAX_OUTAGES_IN_ONE_CALL {
                let evidence =
                    if was_down { "It went down after each try of this request" } else { "Other requests work" };
                return Err(of_one_request(&error, evidence));
            }
            failures.push(error.message);
            // An outage may have ended just before the probe. So a request is blamed only if it fails between two
            // probes that pass.
            was_up_just_before = !was_down;
            result = retry(&call, if was_down { policy.retries } else { 0 }, failures).await;
        }
    }

    /// Returns when the provider is up.
    async fn wait_if_down<Probe: Future<Output = Result<(), RemoteError>>>(
        &self,
        policy: &RetryPolicy,
        probe: impl Fn() -> Probe,
    ) -> Result<(), RemoteError> {
        let probe = || async { read_probe(probe().await) };
        match probe().await {
            Err(outage) if outage.is_transient() => {
                let outage_policy = if policy.retries == 0 { &OutagePolicy::default() } else { &policy.outage };
                self.wait_out(outage_policy, outage, probe).await
            }
            other => other,
        }
    }
}

fn needs_probe(error: &RemoteError, policy: &RetryPolicy) -> bool {
    error.kind == RemoteErrorKind::Denied || error.asks_for_long_pause() || (error.is_transient() && policy.retries > 0)
}

/// A provider that rejects the probe's content is up.
fn read_probe(result: Result<(), RemoteError>) -> Result<(), RemoteError> {
    let Err(error) = result else { return Ok(()) };
    match error.kind {
        RemoteErrorKind::MalformedOutput | RemoteErrorKind::TooLong | RemoteErrorKind::Rejected => Ok(()),
        RemoteErrorKind::Transient(_) => Err(error),
        RemoteErrorKind::Denied | RemoteErrorKind::Fatal => Err(RemoteError::fatal(error)),
    }
}

fn of_one_request(error: &RemoteError, evidence: &str) -> RemoteError {
    let kind = if error.is_transient() { error.kind } else { RemoteErrorKind::Rejected };
    RemoteError { kind, message: format!("{error}. {evidence}") }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Fails the first `count` times that it is called with this counter.
    async fn fail_at_first(count: usize, calls: &Cell<usize>) -> Result<(), RemoteError> {
        calls.set(calls.get() + 1);
        if calls.get() <= count { Err(RemoteError::transient("busy")) } else { Ok(()) }
    }

    #[tokio::test]
    async fn a_request_gets_new_retries_after_an_outage_that_another_caller_waited_for() {
        let gate = OutageGate::new("the model");
        let policy = RetryPolicy::new(1, 60);
        let [request_calls, other_calls] = [Cell::new(0), Cell::new(0)];
        let mut log = RetryLog::default();
        let (request, other) = tokio::join!(
            gate.call_provider(&policy, || fail_at_first(3, &request_calls), async || Ok(()), &mut log),
            gate.outlast(&policy.outage, || fail_at_first(1, &other_calls)),
        );
        assert!(request.is_ok() && other.is_ok(), "{request:?}");
    }
}
