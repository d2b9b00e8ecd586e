//! Stand-ins for the search providers. Each refuses what the real provider would refuse, with the same error.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::{HttpRequest, Page, Server};

pub const SEARCH_KEY: &str = "search-key-7c1e95d2";

type Interceptor = Box<dyn FnMut(&str) -> Option<Page> + Send>;
/// A provider returns its reply, or else its refusal.
type Provider = fn(&HttpRequest, &Fields, &[[String; 3]]) -> Result<Value, Page>;
type Fields = Map<String, Value>;

#[derive(Default)]
struct State {
    results: Vec<[String; 3]>,
    requests: Vec<Fields>,
    interceptor: Option<Interceptor>,
}

pub struct Search {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

impl Search {
    pub fn start() -> Self {
        let search = Self { server: Server::start(), state: Arc::default() };
        let providers: [(&str, Provider); 5] = [
            ("/perplexity/search", perplexity),
            ("/brave/res/v1/web/search", brave),
            ("/exa/search", exa),
            ("/tavily/search", tavily),
            ("/searxng/search", searxng),
        ];
        for (path, provider) in providers {
            let state = search.state.clone();
            search.server.on(path, move |request| {
                let in_address = url::form_urlencoded::parse(request.query.as_bytes())
                    .map(|(name, value)| (name.into(), json!(value)));
                let fields: Fields = serde_json::from_slice(&request.body).unwrap_or_else(|_| in_address.collect());
                let mut state = state.lock();
                state.requests.push(fields.clone());
                let other = state.interceptor.as_mut().and_then(|interceptor| interceptor(query(&fields)));
                other.unwrap_or_else(|| {
                    provider(request, &fields, &state.results).map_or_else(|refusal| refusal, Page::json)
                })
            });
        }
        search
    }

    pub fn flags(&self, provider: &str) -> String {
        format!("--search {provider} --search-url {}/{}", self.server.url(), provider.trim_end_matches("-long"))
    }

    pub fn set_results(&self, results: Vec<[String; 3]>) {
        self.state.lock().results = results;
    }

    /// Sets a function that sees each query first, and may answer in the provider's place.
    pub fn intercept(&self, reply: impl FnMut(&str) -> Option<Page> + Send + 'static) {
        self.state.lock().interceptor = Some(Box::new(reply));
    }

    /// Returns the fields of each request.
    pub fn requests(&self) -> Vec<Fields> {
        self.state.lock().requests.clone()
    }

    pub fn queries(&self) -> Vec<String> {
        self.requests().iter().map(|fields| query(fields).to_owned()).collect()
    }
}

fn query(fields: &Fields) -> &str {
    fields.get("query").or(fields.get("q")).and_then(Value::as_str).unwrap_or_default()
}

fn require(holds: bool, status: u16, body: Value) -> Result<(), Page> {
    if holds { Ok(()) } else { Err(Page::json(body).status(status)) }
}

fn has_only(fields: &Fields, known: &str) -> bool {
    !query(fields).is_empty() && fields.keys().all(|name| known.split(' ').any(|known| known == name))
}

fn is_count(value: Option<&Value>) -> bool {
    value.is_none_or(|value| {
        value.as_u64().or_else(|| value.as_str()?.parse().ok()).is_some_and(|n| (1..=20).contains(&n))
    })
}

fn is_json_post(request: &HttpRequest) -> bool {
    request.method == "POST" && request.header("content-type") == "application/json"
}

fn perplexity(request: &HttpRequest, fields: &Fields, results: &[[String; 3]]) -> Result<Value, Page> {
    let key = request.header("authorization");
    let error = |kind, message| json!({"error": {"type": kind, "message": message}});
    require(key == format!("Bearer {SEARCH_KEY}"), 401, error("invalid_api_key", format!("Invalid API key: {key}")))?;
    let is_valid = has_only(fields, "query max_results max_tokens max_tokens_per_page country search_language_filter");
    require(
        is_json_post(request) && is_valid && is_count(fields.get("max_results")),
        400,
        error("invalid_request", "invalid body".into()),
    )?;
    let items = results
        .iter()
        .map(|[title, url, snippet]| json!({"title": title, "url": url, "snippet": snippet, "date": null}));
    Ok(json!({"id": "s1", "results": Vec::from_iter(items)}))
}

fn brave(request: &HttpRequest, fields: &Fields, results: &[[String; 3]]) -> Result<Value, Page> {
    let error =
        |code, detail| json!({"type": "ErrorResponse", "error": {"code": code, "status": 422, "detail": detail}});
    require(
        request.header("x-subscription-token") == SEARCH_KEY,
        422,
        error("SUBSCRIPTION_TOKEN_INVALID", "The token is invalid."),
    )?;
    let is_short = query(fields).chars().count() <= 400 && query(fields).split_whitespace().count() <= 50;
    let is_valid =
        has_only(fields, "q count offset country search_lang extra_snippets") && is_count(fields.get("count"));
    require(
        request.method == "GET" && is_short && is_valid,
        422,
        error("VALIDATION", "Unable to validate the parameters."),
    )?;
    let item = |[title, url, snippet]: &[String; 3]| {
        let (description, rest) = snippet.split_once(' ').unwrap_or((snippet, ""));
        let extra = fields.get("extra_snippets").is_some_and(|wanted| wanted == "true").then_some([rest]);
        let description = description.replace(query(fields), &format!("<strong>{}</strong>", query(fields)));
        json!({"title": title, "url": url, "description": description, "extra_snippets": extra})
    };
    let mut reply = json!({"type": "search", "query": {"original": query(fields)}});
    if !results.is_empty() {
        reply["web"] = json!({"results": Vec::from_iter(results.iter().map(item))});
    }
    Ok(reply)
}

fn exa(request: &HttpRequest, fields: &Fields, results: &[[String; 3]]) -> Result<Value, Page> {
    require(
        request.header("x-api-key") == SEARCH_KEY,
        401,
        json!({"error": "Invalid API key", "tag": "INVALID_API_KEY"}),
    )?;
    let is_type =
        fields.get("type").is_none_or(|kind| ["auto", "fast", "instant", "neural"].iter().any(|known| kind == known));
    let is_valid = is_json_post(request) && has_only(fields, "query numResults type userLocation contents") && is_type;
    require(is_valid, 400, json!({"error": "Invalid request body", "tag": "INVALID_REQUEST_BODY"}))?;
    let highlights = &json!(fields)["contents"]["highlights"];
    require(
        ["numSentences", "highlightsPerUrl"].iter().all(|name| highlights[name].is_null()),
        400,
        json!({"error": "Deprecated field", "tag": "INVALID_REQUEST_BODY"}),
    )?;
    require(
        !query(fields).contains("금지어"),
        403,
        json!({"error": "Prohibited content", "tag": "PROHIBITED_CONTENT"}),
    )?;
    let wants_highlights = fields.get("contents").is_some_and(|contents| !contents["highlights"].is_null());
    let item = |[title, url, snippet]: &[String; 3]| {
        let title = (!title.is_empty()).then_some(title);
        json!({"id": url, "url": url, "title": title, "highlights": wants_highlights.then_some([snippet])})
    };
    Ok(json!({"results": Vec::from_iter(results.iter().map(item))}))
}

fn tavily(request: &HttpRequest, fields: &Fields, results: &[[String; 3]]) -> Result<Value, Page> {
    let error = |message| json!({"detail": {"error": message}});
    require(
        request.header("authorization") == format!("Bearer {SEARCH_KEY}"),
        401,
        error("Unauthorized: missing or invalid API key."),
    )?;
    require(query(fields).chars().count() <= 400, 400, error("Query is too long."))?;
    let is_valid =
        has_only(fields, "query max_results search_depth topic country") && is_count(fields.get("max_results"));
    require(is_json_post(request) && is_valid, 400, error("Invalid request."))?;
    let items = results
        .iter()
        .map(|[title, url, snippet]| json!({"title": title, "url": url, "content": snippet, "raw_content": null}));
    Ok(json!({"query": query(fields), "results": Vec::from_iter(items)}))
}

fn searxng(_: &HttpRequest, fields: &Fields, results: &[[String; 3]]) -> Result<Value, Page> {
    require(!query(fields).is_empty(), 400, json!({"error": "No query"}))?;
    if query(fields).contains("!!g") {
        return Err(Page::redirect("https://www.google.example/search"));
    }
    if fields.get("format").is_none_or(|format| format != "json") {
        return Err(Page::from("<h1>SearXNG</h1>"));
    }
    let items = results
        .iter()
        .map(|[title, url, snippet]| json!({"title": title, "url": url, "content": snippet, "engine": "bing"}));
    Ok(json!({"query": query(fields), "results": Vec::from_iter(items), "unresponsive_engines": []}))
}
