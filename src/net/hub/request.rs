//! Makes one request to the Hub, with its redirects and retries, and explains a refusal. It does not know the cache.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use regex::Regex;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Response, StatusCode};
use url::Url;

use super::{Hub, header};
use crate::net::remote::{RemoteError, RemoteErrorKind, asked_pause, asks_for, retry};
use crate::text::pattern;

const MAX_RETRIES: usize = 3;
const MAX_REDIRECTS: usize = 10;

/// The Hub has no such file. Any other error leaves it open whether the file exists.
#[derive(Debug, thiserror::Error)]
#[error("the Hub has no {0}. Its publisher may have moved it")]
pub struct HubFileNotFound(String);

pub struct HubResponse {
    pub response: Response,
    /// The commit that the file is from. For a large file the Hub states it on the redirect.
    pub revision: Option<String>,
}

impl Hub {
    /// Returns a successful response, or one that refuses a range. `page` is the Hub page that has the file's terms.
    pub(super) async fn request(&self, page: &str, path: &str, headers: &HeaderMap) -> Result<HubResponse> {
        ensure!(!self.is_offline, "it is not in the cache, and HF_HUB_OFFLINE is set. Unset that");
        let address = format!("{}/{path}", self.endpoint.trim_end_matches('/'));
        let url = Url::parse(&address).map_err(|_| anyhow!("HF_ENDPOINT is not an address"))?;
        let reply = retry(|| self.follow_redirects(&url, headers), MAX_RETRIES, &mut Vec::new()).await?;
        match reply.response.status() {
            StatusCode::NOT_FOUND => Err(HubFileNotFound(path.to_owned()).into()),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => bail!(
                "the Hub refused ({status}). Accept the terms at https://huggingface.co/{page}, \
                 and run `hf auth login` or set HF_TOKEN to that account's token"
            ),
            status if status.is_success() || status == StatusCode::RANGE_NOT_SATISFIABLE => Ok(reply),
            status => bail!("the Hub answered {status} for {path}. Check HF_ENDPOINT"),
        }
    }

    /// Follows redirects by hand, so that the token goes only to the Hub and never to a storage server.
    async fn follow_redirects(&self, first: &Url, headers: &HeaderMap) -> Result<HubResponse, RemoteError> {
        let mut url = first.clone();
        let mut revision = None;
        for _ in 0..MAX_REDIRECTS {
            let mut request = self.client.get(url.clone()).headers(headers.clone());
            if let Some(token) = &self.token
                && url.origin() == first.origin()
            {
                request = request.bearer_auth(token);
            }
            let response = request.send().await.map_err(network_error)?;
            let status = response.status();
            if matches!(status.as_u16(), 408 | 429 | 500..) {
                let pause = rate_limit_pause(&response).or_else(|| asked_pause(response.headers()));
                let remedy = pause.map_or("Try again later".to_owned(), asks_for);
                let message = format!("the Hub answered {status}. {remedy}");
                return Err(RemoteError { kind: RemoteErrorKind::Transient(pause), message });
            }
            revision = revision.or(header(&response, "x-repo-commit"));
            match header(&response, LOCATION.as_str()).and_then(|location| url.join(&location).ok()) {
                Some(next) if status.is_redirection() => url = next,
                _ => return Ok(HubResponse { response, revision }),
            }
        }
        Err(RemoteError::fatal("the Hub redirects without end. Check HF_ENDPOINT"))
    }
}

pub(super) fn network_error(error: reqwest::Error) -> RemoteError {
    RemoteError::transient(format!("{:#}. Check the network and HF_ENDPOINT", anyhow!(error.without_url())))
}

/// The Hub gives the seconds until its rate limit ends as `t`, as in `RateLimit: "api";r=0;t=55`.
fn rate_limit_pause(response: &Response) -> Option<Duration> {
    static SECONDS: LazyLock<Regex> = LazyLock::new(|| pattern(r";\s*t=(\d+)"));
    let limit = header(response, "ratelimit").filter(|_| response.status() == StatusCode::TOO_MANY_REQUESTS);
    SECONDS.captures(&limit?)?[1].parse().ok().map(Duration::from_secs)
}
