//! Waits for a server that is down, and tells the user when it is tried next. It does not know what the server does.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, ZonedDateTime};
use tokio::sync::Mutex;

use super::error::RemoteError;
use super::wait_notice::WaitNotices;

/// The pause between tries doubles within these bounds, unless the server asks for a longer one.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LAST_PAUSE: Duration = Duration::from_secs(60);

/// How long to wait for a server that is down, and where to say so.
#[derive(Debug, Clone, Default)]
pub struct OutagePolicy {
    pub max_wait: Duration,
    pub notices: WaitNotices,
}

impl OutagePolicy {
    pub fn new(max_wait: Duration) -> Self {
        Self { max_wait, notices: WaitNotices::default() }
    }
}

/// All the callers of one server share this. During an outage, one of them tries the server and the others wait.
#[derive(Debug)]
pub struct OutageGate {
    /// What is waited for, as in "The run waits for the store".
    name: String,
    /// The caller that tries the server holds this.
    turn: Mutex<()>,
    waits_begun: AtomicUsize,
}

impl OutageGate {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), turn: Mutex::default(), waits_begun: AtomicUsize::new(0) }
    }

    /// Returns when no caller is waiting for the server.
    pub async fn pass(&self) {
        drop(self.turn.lock().await);
    }

    /// This number grows whenever a caller finds the server down.
    pub(super) fn waits_begun(&self) -> usize {
        self.waits_begun.load(Ordering::Relaxed)
    }

    /// Makes the call, and repeats it for as long as it fails with a transient error. It gives up with a fatal error
    /// after the policy's longest wait.
    pub async fn outlast<T, Call: Future<Output = Result<T, RemoteError>>>(
        &self,
        policy: &OutagePolicy,
        call: impl Fn() -> Call,
    ) -> Result<T, RemoteError> {
        match call().await {
            Err(error) if error.is_transient() => self.wait_out(policy, error, call).await,
            done => done,
        }
    }

    /// Like [`Self::outlast`], for a call that has just failed with this error.
    pub(super) async fn wait_out<T, Call: Future<Output = Result<T, RemoteError>>>(
        &self,
        policy: &OutagePolicy,
        mut error: RemoteError,
        call: impl Fn() -> Call,
    ) -> Result<T, RemoteError> {
        self.waits_begun.fetch_add(1, Ordering::Relaxed);
        let max_outage = policy.max_wait;
        let began = Instant::now();
        let mut failed_at = began;
        let mut backoff = FIRST_PAUSE;
        let mut has_told = false;
        let _turn = self.turn.lock().await;
        loop {
            let time_left = max_outage.saturating_sub(failed_at - began);
            let pause = next_pause(&error, backoff, time_left).ok_or_else(|| gave_up(&error, max_outage))?;
            // A caller that has waited for its turn may have no pause left.
            let pause = pause.saturating_sub(failed_at.elapsed());
            if !pause.is_zero() {
                let deadline = clock_time(max_outage.saturating_sub(began.elapsed()));
                let name = &self.name;
                let message =
                    format!("{error}. The run waits for {name}, until {deadline} at the latest; {}", next_try(pause));
                tracing::warn!("{message}");
                policy.notices.send_wait(message, pause);
                has_told = true;
                tokio::time::sleep(pause).await;
            }
            match call().await {
                Err(again) if again.is_transient() => error = again,
                done => {
                    if has_told && done.is_ok() {
                        let message =
                            format!("the outage is over after {}, and the run goes on", length(began.elapsed()));
                        tracing::warn!("{message}");
                        policy.notices.send_end(message);
                    }
                    return done;
                }
            }
            failed_at = Instant::now();
            backoff = (backoff * 2).min(LAST_PAUSE);
        }
    }
}

/// Returns `None` if no further try fits in the time that is left.
fn next_pause(error: &RemoteError, backoff: Duration, time_left: Duration) -> Option<Duration> {
    let asked = error.asked_pause().unwrap_or_default();
    (asked < time_left).then(|| backoff.min(time_left).max(asked))
}

fn gave_up(error: &RemoteError, max_outage: Duration) -> RemoteError {
    let mut message = error.message.clone();
    if let Some(pause) = error.asked_pause() {
        message += &format!(". {}", asks_for(pause));
    }
    if !max_outage.is_zero() {
        message +=
            &format!(". In all, gilnun waits at most {} for an outage (--max-outage-seconds)", length(max_outage));
    }
    RemoteError::fatal(message)
}

pub fn asks_for(pause: Duration) -> String {
    format!("It asks for a pause of {}, until {}", length(pause), clock_time(pause))
}

pub(super) fn next_try(pause: Duration) -> String {
    format!("trying again in {}, at {}", length(pause), clock_time(pause))
}

/// Returns a text such as `1h 30m`.
fn length(duration: Duration) -> String {
    format!("{:#}", SignedDuration::from_secs(duration.as_secs_f64().round() as i64))
}

/// Returns what this machine's clock will show after the delay. The date is left out if that is today.
fn clock_time(delay: Duration) -> String {
    let now = ZonedDateTime::now();
    let then = now.saturating_add(delay);
    then.strftime(if then.date() == now.date() { "%T %Z" } else { "%F %T %Z" }).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::remote::RemoteErrorKind;

    #[test]
    fn a_pause_is_as_long_as_the_server_asks_and_ends_within_the_limit() {
        let seconds = Duration::from_secs;
        let pause = |asked: Option<u64>, left| {
            let error = RemoteError { kind: RemoteErrorKind::Transient(asked.map(seconds)), message: String::new() };
            next_pause(&error, seconds(8), seconds(left)).map(|pause| pause.as_secs())
        };
        assert_eq!([pause(None, 100), pause(None, 3), pause(None, 0)], [Some(8), Some(3), None]);
        assert_eq!([pause(Some(1), 100), pause(Some(90), 100), pause(Some(101), 100)], [Some(8), Some(90), None]);
    }

    #[test]
    fn any_pause_that_a_server_asks_for_can_be_told() {
        assert!(asks_for(Duration::from_secs(5400)).starts_with("It asks for a pause of 1h 30m, until "));
        assert!(asks_for(Duration::MAX).contains("until 9999-12-"));
    }
}
