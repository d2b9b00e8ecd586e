//! Sends requests to one server, and keeps that server's key out of replies, errors and redirects.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode};
use url::Url;

use super::error::{RemoteError, RemoteErrorKind};
use crate::files::limit;
use crate::text::printable;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A server that closes the connection sooner than this has refused the request, and has not worked on it.
const MIN_WORKING_TIME: Duration = Duration::from_secs(2);
const MAX_REDIRECTS: usize = 10;
/// A query parameter holds a secret if its name contains one of these words.
const SECRET_PARAMETER_WORDS: [&str; 7] = ["key", "token", "secret", "sig", "auth", "pass", "code"];
/// A shorter key is a placeholder such as `EMPTY`.
const MIN_SECRET_BYTES: usize = 8;

/// A server's address and its API key.
pub struct Endpoint {
    pub client: Client,
    pub key: Option<String>,
    base: Url,
    /// How messages name the server, as in "no reply from the model's server".
    title: String,
}

/// A server's reply, whatever its status.
pub struct ServerReply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub text: String,
}

/// No whole reply came.
pub struct NoReply {
    pub error: RemoteError,
    /// The server may have done the work: the call timed out or was cut off, or a successful reply broke off.
    pub may_be_charged: bool,
}

impl From<NoReply> for RemoteError {
    fn from(no_reply: NoReply) -> Self {
        no_reply.error
    }
}

impl Endpoint {
    pub fn new(title: &str, base: Url, key: Option<String>, client: ClientBuilder) -> Result<Self> {
        let is_sendable = key.as_ref().is_none_or(|key| key.bytes().all(|byte| byte.is_ascii_graphic()));
        ensure!(is_sendable, "the key for {title} has a space or a character that no key has; set it again");
        let is_local = matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let client = if is_local { client.no_proxy() } else { client };
        let client = client.redirect(same_server_redirects(&base)).connect_timeout(CONNECT_TIMEOUT).build()?;
        Ok(Self { client, key, base, title: title.to_owned() })
    }

    /// Returns the address of `path` on this server. People copy whole addresses from manuals, so the base may already
    /// end in `usual_path` or in its first segments. That ending is removed first.
    pub fn address(&self, path: &str, usual_path: &str) -> Url {
        let mut url = self.base.clone();
        let root = self.base.path().trim_end_matches('/');
        let prefixes = usual_path.match_indices('/').skip(1).map(|(end, _)| &usual_path[..end]).chain([usual_path]);
        let root = prefixes.filter_map(|prefix| root.strip_suffix(prefix)).last().unwrap_or(root);
        url.set_path(&format!("{root}{path}"));
        url
    }

    pub async fn send(&self, call: RequestBuilder) -> Result<ServerReply, NoReply> {
        let began = Instant::now();
        let response = call.send().await.map_err(|error| NoReply {
            may_be_charged: !error.is_connect() && (error.is_timeout() || began.elapsed() >= MIN_WORKING_TIME),
            error: self.no_reply(error),
        })?;
        let status = response.status();
        let headers = response.headers().clone();
        let incomplete = |error| NoReply { error, may_be_charged: status.is_success() };
        let body = limit::read_body(response, limit::MAX_REPLY_BYTES).await;
        let Some(bytes) = body.map_err(|error| incomplete(self.no_reply(error)))? else {
            let cause = limit::over_limit_message(limit::MAX_REPLY_BYTES);
            return Err(incomplete(self.error(RemoteErrorKind::Rejected, status.as_u16().into(), &cause, "")));
        };
        let secrets = self.secrets().filter(|secret| looks_generated(secret));
        Ok(ServerReply { status, headers, text: redacted(&String::from_utf8_lossy(&bytes), secrets) })
    }

    fn no_reply(&self, error: reqwest::Error) -> RemoteError {
        let cause = anyhow::Error::new(error.without_url());
        let server = self.base.origin().ascii_serialization();
        RemoteError::transient(format!("no reply from {} at {server}: {}", self.title, cause.root_cause()))
    }

    fn secrets(&self) -> impl Iterator<Item = String> {
        let in_query = self.base.query_pairs().filter(|(name, _)| {
            let name = name.to_lowercase();
            SECRET_PARAMETER_WORDS.iter().any(|word| name.contains(word))
        });
        let given = self.key.clone().into_iter().chain(self.base.password().map(str::to_owned));
        given.chain(in_query.map(|(_, value)| value.into_owned()))
    }

    /// Builds an error from the server's own explanation. Keys are removed, because a server may quote a refused one.
    pub fn error(&self, kind: RemoteErrorKind, status: u64, explanation: &str, remedy: &str) -> RemoteError {
        let secrets = self.secrets().filter(|secret| secret.len() >= MIN_SECRET_BYTES);
        let explanation = printable(&redacted(explanation, secrets), 400);
        let message = format!("{} answered {status}: {}{remedy}", self.title, explanation.trim_end_matches('.'));
        RemoteError { kind, message }
    }
}

/// Returns whether a key is so random that no model or page could write it by chance. Local servers are given
/// placeholders such as `anything`, and removing those from a reply would change its words.
fn looks_generated(key: &str) -> bool {
    key.len() >= 16 && key.contains(|c: char| c.is_ascii_digit()) && key.contains(|c: char| c.is_ascii_alphabetic())
}

/// Returns redirect rules that stay on this server, apart from an upgrade to HTTPS. Otherwise the client would carry
/// a key to another server, in any header but `Authorization`.
fn same_server_redirects(base: &Url) -> Policy {
    let mut secured = base.clone();
    _ = secured.set_scheme("https");
    let allowed = [base.origin(), secured.origin()];
    Policy::custom(move |next| {
        let may_follow = allowed.contains(&next.url().origin()) && next.previous().len() < MAX_REDIRECTS;
        if may_follow { next.follow() } else { next.stop() }
    })
}

fn redacted(text: &str, secrets: impl Iterator<Item = String>) -> String {
    secrets.fold(text.to_owned(), |text, secret| {
        text.replace(&secret, "[key]").replace(&secret.replace('/', "\\/"), "[key]")
    })
}

/// Returns the address without the parts that may hold a key.
pub fn public_address(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path().trim_end_matches('/')
}
