//! Calls the search providers on the network. It does not retry, and does not look for leaks.
//!
//! Each provider is asked as K-BrowseComp's own harness asks it, with no country and no language.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

use super::{MAX_RESULTS, PLAIN_QUERY, SearchBackend};
use crate::domain::observation::SearchResult;
use crate::domain::settings::SearchProvider;
use crate::net::remote::{Endpoint, NoReply, RemoteError, RemoteErrorKind, ServerReply, asked_pause};

const MAX_TAVILY_QUERY_CHARS: usize = 400;

/// What is known about a provider before it is called.
pub struct SearchService {
    api: SearchApi,
    /// The provider's name in messages.
    pub title: &'static str,
    /// The default address. It is absent for a provider that users run themselves.
    pub address: Option<&'static str>,
    /// The environment variable that holds the key, if the provider needs one.
    pub key_variable: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum SearchApi {
    Perplexity { max_tokens: u32, max_page_tokens: u32 },
    Brave,
    Exa,
    Tavily,
    Searxng,
}

impl SearchService {
    /// Returns `None` for the built-in index.
    pub fn of(provider: SearchProvider) -> Option<Self> {
        let hosted =
            |api, title, address, key| Some(Self { api, title, address: Some(address), key_variable: Some(key) });
        let perplexity = |max_tokens, max_page_tokens| {
            hosted(
                SearchApi::Perplexity { max_tokens, max_page_tokens },
                "Perplexity",
                "https://api.perplexity.ai",
                "PERPLEXITY_API_KEY",
            )
        };
        match provider {
            SearchProvider::Perplexity => perplexity(3000, 3000),
            SearchProvider::PerplexityLong => perplexity(10_000, 4000),
            SearchProvider::Brave => {
                hosted(SearchApi::Brave, "Brave Search", "https://api.search.brave.com", "BRAVE_API_KEY")
            }
            SearchProvider::Exa => hosted(SearchApi::Exa, "Exa", "https://api.exa.ai", "EXA_API_KEY"),
            SearchProvider::Tavily => hosted(SearchApi::Tavily, "Tavily", "https://api.tavily.com", "TAVILY_API_KEY"),
            SearchProvider::Searxng => {
                Some(Self { api: SearchApi::Searxng, title: "SearXNG", address: None, key_variable: None })
            }
            SearchProvider::Index => None,
        }
    }
}

/// A back end that calls a provider over HTTP.
pub struct HostedSearch {
    service: SearchService,
    server: Endpoint,
    has_answered: AtomicBool,
}

impl HostedSearch {
    pub fn new(service: SearchService, base: Url, key: Option<String>) -> Result<Self> {
        let client = Client::builder().timeout(Duration::from_secs(60));
        let client = client.user_agent(concat!("gilnun/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            server: Endpoint::new(service.title, base, key, client)?,
            service,
            has_answered: AtomicBool::new(false),
        })
    }

    fn address(&self) -> Url {
        let path = if self.service.api == SearchApi::Brave { "/res/v1/web/search" } else { "/search" };
        self.server.address(path, path)
    }

    fn request(&self, query: &str) -> RequestBuilder {
        let key = self.server.key.as_deref().unwrap_or_default();
        let post = |body: Value| self.server.client.post(self.address()).json(&body);
        let get = |fields: &[(&str, &str)]| {
            let mut url = self.address();
            url.query_pairs_mut().append_pair("q", query).extend_pairs(fields);
            self.server.client.get(url).header("accept", "application/json")
        };
        match self.service.api {
            SearchApi::Perplexity { max_tokens, max_page_tokens } => {
                let body = json!({
                    "query": query,
                    "max_results": MAX_RESULTS,
                    "max_tokens": max_tokens,
                    "max_tokens_per_page": max_page_tokens,
                });
                post(body).bearer_auth(key)
            }
            SearchApi::Brave => get(&[("count", &MAX_RESULTS.to_string()), ("extra_snippets", "true")])
                .header("x-subscription-token", key),
            SearchApi::Exa => {
                let highlights = json!({"query": query});
                let contents = json!({"text": false, "summary": false, "highlights": highlights});
                post(json!({"query": query, "numResults": MAX_RESULTS, "type": "fast", "contents": contents}))
                    .header("x-api-key", key)
            }
            SearchApi::Tavily => {
                let query: String = query.chars().take(MAX_TAVILY_QUERY_CHARS).collect();
                post(json!({"query": query, "max_results": MAX_RESULTS, "search_depth": "basic"})).bearer_auth(key)
            }
            SearchApi::Searxng => get(&[("format", "json")]),
        }
    }

    async fn call(&self, query: &str) -> Result<Value, RemoteError> {
        let received =
            self.server.send(self.request(query)).await.map_err(|NoReply { error, .. }| match error.kind {
                // The reply is over the size limit. That is the provider's fault, and must not cost the agent a search.
                RemoteErrorKind::Rejected => RemoteError { kind: RemoteErrorKind::TooLong, ..error },
                _ => error,
            })?;
        let body: Value = serde_json::from_str(&received.text).unwrap_or_default();
        if received.status.is_success() && self.results(&body).is_some() {
            self.confirm_address();
            return Ok(body);
        }
        let (kind, remedy) = self.diagnose(query, &received, &body);
        Err(self.server.error(kind, received.status.as_u16().into(), error_message(&received, &body), &remedy))
    }

    /// Returns whether to try a failed call again, and the words that follow the server's own in the message.
    fn diagnose(&self, query: &str, received: &ServerReply, body: &Value) -> (RemoteErrorKind, String) {
        let transient = RemoteErrorKind::Transient(asked_pause(&received.headers));
        let check_key =
            &format!(". Check {} and the account's credit", self.service.key_variable.unwrap_or("--search-url"));
        let code = body["error"]["code"].as_str().unwrap_or_default();
        let is_quota_spent =
            ["QUOTA_LIMITED", "insufficient_quota"].iter().any(|name| code == *name || body["error"]["type"] == *name);
        let has_answered = self.has_answered.load(Ordering::Relaxed);
        let (kind, remedy): (_, &str) = match (self.service.api, received.status.as_u16()) {
            _ if is_quota_spent => (RemoteErrorKind::Denied, ". The quota is spent"),
            (_, 402 | 432 | 433) => (RemoteErrorKind::Denied, ". The credit is spent"),
            (SearchApi::Searxng, 429) => (transient, ". Its limiter allows few API calls; turn that off"),
            (_, 408 | 409 | 429 | 500..) => (transient, ""),
            (_, 200..300) => (transient, ", which is no list of results"),
            // Exa forbids some queries with a 403, and SearXNG redirects one that has `!!g`. Only the plain query shows
            // whether the key or the address is at fault.
            _ if query != PLAIN_QUERY => (RemoteErrorKind::Denied, ""),
            // The key and the address have worked, so this is an outage of the server or of a gateway in front of it.
            (_, 300..=399 | 404 | 405) if has_answered => (transient, ""),
            _ if has_answered && body.is_null() => (transient, ""),
            (SearchApi::Searxng, 403) => (RemoteErrorKind::Fatal, ". Add json to search.formats in its settings.yml"),
            (SearchApi::Brave, 422) if code != "VALIDATION" => (RemoteErrorKind::Fatal, check_key),
            (_, 401 | 403) => (RemoteErrorKind::Fatal, check_key),
            (_, 300..=399 | 404 | 405) => (RemoteErrorKind::Fatal, ". Check --search-url"),
            _ => (RemoteErrorKind::Fatal, ". It refuses even a plain query; check the account and --search-url"),
        };
        (kind, remedy.to_owned())
    }
}

#[async_trait]
impl SearchBackend for HostedSearch {
    /// SearXNG answers 200 even when all the engines behind it have failed. A plain query shows whether any works.
    async fn ask(&self, query: &str) -> Result<Value, RemoteError> {
        let has_only_failures =
            |reply: &Value| reply["results"].get(0).is_none() && reply["unresponsive_engines"].get(0).is_some();
        let reply = self.call(query).await?;
        if has_only_failures(&reply) && has_only_failures(&self.call(PLAIN_QUERY).await?) {
            let error_message = format!("nothing, and these engines failed: {}", reply["unresponsive_engines"]);
            return Err(self.server.error(RemoteErrorKind::Transient(None), 200, &error_message, ""));
        }
        Ok(reply)
    }

    fn results(&self, reply: &Value) -> Option<Vec<SearchResult>> {
        let items = match self.service.api {
            SearchApi::Brave if reply["type"] == "search" && reply["web"].is_null() => return Some(Vec::new()),
            SearchApi::Brave => &reply["web"]["results"],
            _ => &reply["results"],
        };
        let (snippet_fields, separator): (&[&str], _) = match self.service.api {
            SearchApi::Perplexity { .. } => (&["snippet"], ""),
            SearchApi::Brave => (&["description", "extra_snippets"], " "),
            SearchApi::Exa => (&["highlights"], "\n"),
            SearchApi::Tavily | SearchApi::Searxng => (&["content"], ""),
        };
        let to_result = |item: &Value| {
            let values = snippet_fields.iter().flat_map(|field| one_or_many(&item[field]));
            let parts: Vec<_> = values.filter_map(Value::as_str).filter(|part| !part.is_empty()).collect();
            let text = |field: &str| item[field].as_str().unwrap_or_default().to_owned();
            SearchResult { title: text("title"), url: text("url"), snippet: parts.join(separator) }
        };
        Some(items.as_array()?.iter().map(to_result).collect())
    }

    fn own_page(&self) -> Option<Url> {
        (self.service.api == SearchApi::Searxng).then(|| self.address())
    }

    fn confirm_address(&self) {
        self.has_answered.store(true, Ordering::Relaxed);
    }
}

/// Returns the provider's own explanation of a failure.
fn error_message<'a>(received: &'a ServerReply, body: &'a Value) -> &'a str {
    let pointers = ["/error/message", "/error/detail", "/detail/error", "/error", "/detail", "/message"];
    pointers.iter().find_map(|pointer| body.pointer(pointer)?.as_str()).unwrap_or(&received.text)
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
