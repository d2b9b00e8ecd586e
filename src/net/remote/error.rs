//! Classifies a failed call by whether it is worth trying again. It does not retry anything itself.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

/// A server that asks for a longer pause than this has in effect run out of quota.
const MAX_PAUSE: Duration = Duration::from_secs(15 * 60);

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
    /// No request will work until a person acts: a bad key, a wrong name, spent quota.
    Fatal,
}

/// Returns a transient error with the pause that the headers ask for, or a fatal error if that pause is too long.
pub fn transient_from_headers(headers: &HeaderMap) -> RemoteErrorKind {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    let until_date = || httpdate::parse_http_date(text("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    transient_after(seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(until_date))
}

/// Returns a transient error with this pause, or a fatal error if the pause is too long.
pub fn transient_after(pause: Option<Duration>) -> RemoteErrorKind {
    match pause {
        Some(pause) if pause > MAX_PAUSE => RemoteErrorKind::Fatal,
        pause => RemoteErrorKind::Transient(pause),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(name: &'static str, value: &str) -> RemoteErrorKind {
        transient_from_headers(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]))
    }

    #[test]
    fn a_pause_is_read_in_each_of_its_forms() {
        assert_eq!(kind("retry-after", "2.5"), RemoteErrorKind::Transient(Some(Duration::from_millis(2500))));
        assert_eq!(kind("retry-after-ms", "2000"), RemoteErrorKind::Transient(Some(Duration::from_secs(2))));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
        assert!(matches!(kind("retry-after", &date), RemoteErrorKind::Transient(Some(pause)) if pause.as_secs() > 300));
        assert_eq!(kind("retry-after", "86400"), RemoteErrorKind::Fatal);
        for nonsense in ["-1", "NaN", "soon"] {
            assert_eq!(kind("retry-after", nonsense), RemoteErrorKind::Transient(None));
        }
    }
}
