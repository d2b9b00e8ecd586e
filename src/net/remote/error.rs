//! Classifies a failed call by whether it is worth trying again. It does not retry anything itself.

use std::io;
use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use crate::files::descriptors;

/// A server that asks for a longer pause than this is in effect down.
const MAX_SHORT_PAUSE: Duration = Duration::from_secs(15 * 60);

/// A failed call to another server.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct RemoteError {
    pub kind: RemoteErrorKind,
    /// The message never holds a key.
    pub message: String,
}

impl RemoteError {
    pub fn fatal(message: impl ToString) -> Self {
        Self { kind: RemoteErrorKind::Fatal, message: message.to_string() }
    }

    pub fn transient(message: impl ToString) -> Self {
        Self { kind: RemoteErrorKind::Transient(None), message: message.to_string() }
    }

    /// Returns the error of a file on this machine that a call needs. Descriptors may be freed soon, but space is not.
    pub fn of_local_file(what_failed: &str, error: &io::Error) -> Self {
        if descriptors::is_exhaustion(error) {
            Self::transient(format!("{what_failed}: {error}; {}", descriptors::REMEDY))
        } else {
            Self::fatal(format!("{what_failed}: {error}; check the disk's free space"))
        }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, RemoteErrorKind::Transient(_))
    }

    pub fn asked_pause(&self) -> Option<Duration> {
        if let RemoteErrorKind::Transient(pause) = self.kind { pause } else { None }
    }

    pub fn asks_for_long_pause(&self) -> bool {
        self.asked_pause().is_some_and(|pause| pause > MAX_SHORT_PAUSE)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RemoteErrorKind {
    /// Another try may succeed. The value is the pause that the server asked for, if any.
    Transient(Option<Duration>),
    /// The provider could not read what its model wrote. Another try may succeed.
    MalformedOutput,
    /// The request does not fit the context window.
    TooLong,
    /// This request is refused, though others may not be.
    Rejected,
    /// The server refused the key, the account or the address. Only another request shows whether it always does.
    Denied,
    /// No request will work until a person acts.
    Fatal,
}

/// Returns the pause that the headers ask for.
pub fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    let until_date = || httpdate::parse_http_date(text("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(name: &'static str, value: &str) -> Option<Duration> {
        asked_pause(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]))
    }

    #[test]
    fn a_pause_is_read_in_each_of_its_forms() {
        assert_eq!(pause("retry-after", "2.5"), Some(Duration::from_millis(2500)));
        assert_eq!(pause("retry-after-ms", "2000"), Some(Duration::from_secs(2)));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
        assert!(pause("retry-after", &date).unwrap().as_secs() > 300);
        for nonsense in ["-1", "NaN", "soon"] {
            assert_eq!(pause("retry-after", nonsense), None);
        }
    }
}
