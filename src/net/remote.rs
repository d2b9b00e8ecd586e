//! What calls to a model and to a search provider have in common: kinds of failure, retries, and keeping keys out of both.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use backon::{ExponentialBuilder, Retryable};
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode};
use url::Url;

use crate::files::limit;

/// A server that wants a longer pause than this has in effect run out of quota.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

/// A shorter key is a placeholder such as `EMPTY`.
const SHORTEST_SECRET: usize = 8;

/// A server, and the key that opens it.
pub struct Endpoint {
    pub client: Client,
    pub key: Option<String>,
    base: Url,
    /// As in "no reply from the model's server".
    title: String,
}

/// A reply of any status.
pub struct Received {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub text: String,
}

impl Endpoint {
    pub fn new(title: &str, base: Url, key: Option<String>, client: ClientBuilder) -> Result<Self> {
        let is_sendable = key.as_ref().is_none_or(|key| key.bytes().all(|byte| byte.is_ascii_graphic()));
        ensure!(is_sendable, "the key for {title} has a space or a character that no key has; set it again");
        let is_local = matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let client = if is_local { client.no_proxy() } else { client };
        // The client would carry a key to another server in any header but `Authorization`.
        let mut secured = base.clone();
        _ = secured.set_scheme("https");
        let homes = [base.origin(), secured.origin()];
        let client = client.redirect(Policy::custom(move |next| {
            if homes.contains(&next.url().origin()) && next.previous().len() < 10 { next.follow() } else { next.stop() }
        }));
        Ok(Self {
            client: client.connect_timeout(Duration::from_secs(15)).build()?,
            key,
            base,
            title: title.to_owned(),
        })
    }

    /// The address of `path`. The base may already end in `usual`, or in its first parts, since people copy whole addresses from manuals.
    pub fn address(&self, path: &str, usual: &str) -> Url {
        let mut url = self.base.clone();
        let root = self.base.path().trim_end_matches('/');
        let beginnings = usual.match_indices('/').skip(1).map(|(end, _)| &usual[..end]).chain([usual]);
        let root = beginnings.filter_map(|beginning| root.strip_suffix(beginning)).last().unwrap_or(root);
        url.set_path(&format!("{root}{path}"));
        url
    }

    pub async fn send(&self, call: RequestBuilder) -> Result<Received, RemoteError> {
        let failed = |error: reqwest::Error| {
            let cause = anyhow::Error::new(error.without_url());
            let server = self.base.origin().ascii_serialization();
            let message = format!("no reply from {} at {server}: {}", self.title, cause.root_cause());
            RemoteError { kind: ErrorKind::Transient(None), message }
        };
        let response = call.send().await.map_err(failed)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let Some(bytes) = limit::body(response, limit::REPLY_BYTES).await.map_err(failed)? else {
            return Err(self.failure(
                ErrorKind::Rejected,
                status.as_u16().into(),
                &limit::over(limit::REPLY_BYTES),
                "",
            ));
        };
        Ok(Received {
            status,
            headers,
            text: redacted(&String::from_utf8_lossy(&bytes), self.secrets().filter(|secret| is_generated(secret))),
        })
    }

    fn secrets(&self) -> impl Iterator<Item = String> {
        let in_query = self.base.query_pairs().filter(|(name, _)| {
            ["key", "token", "secret", "sig", "auth", "pass", "code"]
                .iter()
                .any(|word| name.to_lowercase().contains(word))
        });
        let given = self.key.clone().into_iter().chain(self.base.password().map(str::to_owned));
        given.chain(in_query.map(|(_, value)| value.into_owned()))
    }

    /// `said` is the server's own explanation, in which it may quote a refused key.
    pub fn failure(&self, kind: ErrorKind, status: u64, said: &str, remedy: &str) -> RemoteError {
        let secrets = self.secrets().filter(|secret| secret.len() >= SHORTEST_SECRET);
        let said = crate::text::printable(&redacted(said, secrets), 400);
        RemoteError {
            kind,
            message: format!("{} answered {status}: {}{remedy}", self.title, said.trim_end_matches('.')),
        }
    }
}

/// Whether a key is one that no model or page could write by chance. Local servers are given placeholders such as
/// `anything`, and taking those out of a reply would change its words.
fn is_generated(key: &str) -> bool {
    key.len() >= 16 && key.contains(|c: char| c.is_ascii_digit()) && key.contains(|c: char| c.is_ascii_alphabetic())
}

fn redacted(text: &str, secrets: impl Iterator<Item = String>) -> String {
    secrets.fold(text.to_owned(), |text, secret| {
        text.replace(&secret, "[key]").replace(&secret.replace('/', "\\/"), "[key]")
    })
}

/// The address without the parts that may hold a key.
pub fn public_address(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path().trim_end_matches('/')
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct RemoteError {
    pub kind: ErrorKind,
    /// Holds no key.
    pub message: String,
}

impl RemoteError {
    pub fn fatal(message: impl ToString) -> Self {
        Self { kind: ErrorKind::Fatal, message: message.to_string() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ErrorKind {
    /// May pass, after the pause that the server asked for, if any.
    Transient(Option<Duration>),
    /// The provider could not read what its model wrote. Another try may do.
    Garbled,
    /// The request does not fit the context window.
    TooLong,
    /// This request is refused, though others may not be.
    Rejected,
    /// No request will work until a person acts: a bad key, a wrong name, spent quota.
    Fatal,
}

/// The calls that came to nothing on the way to a reply, and the time that they and their pauses took.
#[derive(Debug, Default)]
pub struct RetryLog {
    pub failures: Vec<String>,
    pub lost: Duration,
}

/// Tries until there is a reply, the failure is one that does not pass, or `retries` are used up.
pub async fn retry<T, Try: Future<Output = Result<T, RemoteError>>>(
    once: impl Fn() -> Try,
    retries: usize,
    retry_log: &mut RetryLog,
) -> Result<T, RemoteError> {
    let began = Instant::now();
    let backoff =
        ExponentialBuilder::new().with_jitter().with_max_delay(Duration::from_secs(30)).with_max_times(retries);
    let attempt = || async {
        let before = began.elapsed();
        once().await.map(|reply| (reply, before))
    };
    let result = attempt
        .retry(backoff)
        .when(|error| matches!(error.kind, ErrorKind::Transient(_) | ErrorKind::Garbled))
        .adjust(|error, planned| match error.kind {
            ErrorKind::Transient(Some(asked)) => planned.map(|planned| planned.max(asked)),
            _ => planned,
        })
        .notify(|error, pause| {
            tracing::warn!("{error}; trying again in {:.0} s", pause.as_secs_f64());
            retry_log.failures.push(error.to_string());
        })
        .await;
    retry_log.lost += result.as_ref().map_or_else(|_| began.elapsed(), |(_, before)| *before);
    result.map(|(reply, _)| reply)
}

/// A failure that passes after the pause that the headers ask for, unless that pause is too long to sit out.
pub fn transient(headers: &HeaderMap) -> ErrorKind {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    let until = || httpdate::parse_http_date(text("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    after(seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(until))
}

pub fn after(pause: Option<Duration>) -> ErrorKind {
    match pause {
        Some(pause) if pause > LONGEST_PAUSE => ErrorKind::Fatal,
        pause => ErrorKind::Transient(pause),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(name: &'static str, value: &str) -> ErrorKind {
        transient(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]))
    }

    #[test]
    fn a_pause_is_read_in_each_of_its_forms() {
        assert_eq!(kind("retry-after", "2.5"), ErrorKind::Transient(Some(Duration::from_millis(2500))));
        assert_eq!(kind("retry-after-ms", "2000"), ErrorKind::Transient(Some(Duration::from_secs(2))));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
        assert!(matches!(kind("retry-after", &date), ErrorKind::Transient(Some(pause)) if pause.as_secs() > 300));
        assert_eq!(kind("retry-after", "86400"), ErrorKind::Fatal);
        for nonsense in ["-1", "NaN", "soon"] {
            assert_eq!(kind("retry-after", nonsense), ErrorKind::Transient(None));
        }
    }
}
