//! Stand-ins for the search providers. Each refuses what the real one would, in that one's own words.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::{Hit, Page, Server};

pub const SEARCH_KEY: &str = "search-key-7c1e95d2";

type Override = Box<dyn FnMut(&str) -> Option<Page> + Send>;
/// Gives the reply, or else the refusal.
type Provider = fn(&Hit, &Fields, &[[String; 3]]) -> Result<Value, Page>;
type Fields = Map<String, Value>;

#[derive(Default)]
struct Books {
    results: Vec<[String; 3]>,
    asked: Vec<Fields>,
    instead: Option<Override>,
}

pub struct Search {
    pub server: Server,
    books: Arc<Mutex<Books>>,
}

impl Search {
    pub fn start() -> Self {
        let search = Self { server: Server::start(), books: Arc::default() };
        let providers: [(&str, Provider); 5] = [
            ("/perplexity/search", perplexity),
            ("/brave/res/v1/web/search", brave),
            ("/exa/search", exa),
            ("/tavily/search", tavily),
            ("/searxng/search", searxng),
        ];
        for (path, provider) in providers {
            let books = search.books.clone();
            search.server.on(path, move |hit| {
                let in_address =
                    url::form_urlencoded::parse(hit.query.as_bytes()).map(|(name, value)| (name.into(), json!(value)));
                let fields: Fields = serde_json::from_slice(&hit.body).unwrap_or_else(|_| in_address.collect());
                let mut books = books.lock();
                books.asked.push(fields.clone());
                let other = books.instead.as_mut().and_then(|instead| instead(query(&fields)));
                other.unwrap_or_else(|| {
                    provider(hit, &fields, &books.results).map_or_else(|refusal| refusal, Page::json)
                })
            });
        }
        search
    }

    pub fn flags(&self, provider: &str) -> String {
        format!("--search {provider} --search-url {}/{}", self.server.url(), provider.trim_end_matches("-long"))
    }

    pub fn give(&self, results: Vec<[String; 3]>) {
        self.books.lock().results = results;
    }

    /// Sees each query first, and may answer in the provider's place.
    pub fn instead(&self, reply: impl FnMut(&str) -> Option<Page> + Send + 'static) {
        self.books.lock().instead = Some(Box::new(reply));
    }

    /// The fields of each request.
    pub fn asked(&self) -> Vec<Fields> {
        self.books.lock().asked.clone()
    }

    pub fn queries(&self) -> Vec<String> {
        self.asked().iter().map(|fields| query(fields).to_owned()).collect()
    }
}

fn query(fields: &Fields) -> &str {
    fields.get("query").or(fields.get("q")).and_then(Value::as_str).unwrap_or_default()
}

fn need(holds: bool, status: u16, body: Value) -> Result<(), Page> {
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

fn is_json_post(hit: &Hit) -> bool {
    hit.method == "POST" && hit.header("content-type") == "application/json"
}

fn perplexity(hit: &Hit, fields: &Fields, results: &[[String; 3]]) -> Result<Value, Page> {
    let (key, error) =
        (hit.header("authorization"), |kind, message| json!({"error": {"type": kind, "message": message}}));
    need(key == format!("Bearer {SEARCH_KEY}"), 401, error("invalid_api_key", format!("Invalid API key: {key}")))?;
    let is_valid = has_only(fields, "query max_results max_tokens max_tokens_per_page country search_language_filter");
    need(
        is_json_post(hit) && is_valid && is_count(fields.get("max_results")),
        400,
        error("invalid_request", "invalid body".into()),
    )?;
    let items = results
        .iter()
        .map(|[title, url, snippet]| json!({"title": title, "url": url, "snippet": snippet, "date": null}));
    Ok(json!({"id": "s1", "results": Vec::from_iter(items)}))
}

fn brave(hit: &Hit, fields: &Fields, results: &[[String; 3]]) -> Result<Value, Page> {
    let error =
        |code, detail| json!({"type": "ErrorResponse", "error": {"code": code, "status": 422, "detail": detail}});
    need(
        hit.header("x-subscription-token") == SEARCH_KEY,
        422,
        error("SUBSCRIPTION_TOKEN_INVALID", "The token is invalid."),
    )?;
    let is_short = query(fields).chars().count() <= 400 && query(fields).split_whitespace().count() <= 50;
    let is_valid =
        has_only(fields, "q count offset country search_lang extra_snippets") && is_count(fields.get("count"));
    need(hit.method == "GET" && is_short && is_valid, 422, error("VALIDATION", "Unable to validate the parameters."))?;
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

fn exa(hit: &Hit, fields: &Fields, results: &[[String; 3]]) -> Result<Value, Page> {
    need(hit.header("x-api-key") == SEARCH_KEY, 401, json!({"error": "Invalid API key", "tag": "INVALID_API_KEY"}))?;
    let is_type =
        fields.get("type").is_none_or(|kind| ["auto", "fast", "instant", "neural"].iter().any(|known| kind == known));
    let is_valid = is_json_post(hit) && has_only(fields, "query numResults type userLocation contents") && is_type;
    need(is_valid, 400, json!({"error": "Invalid request body", "tag": "INVALID_REQUEST_BODY"}))?;
    let highlights = &json!(fields)["contents"]["highlights"];
    need(
        ["numSentences", "highlightsPerUrl"].iter().all(|name| highlights[name].is_null()),
        400,
        json!({"error": "Deprecated field", "tag": "INVALID_REQUEST_BODY"}),
    )?;
    need(!query(fields).contains("금지어"), 403, json!({"error": "Prohibited content", "tag": "PROHIBITED_CONTENT"}))?;
    let wants_highlights = fields.get("contents").is_some_and(|contents| !contents["highlights"].is_null());
    let item = |[title, url, snippet]: &[String; 3]| json!({"id": url, "url": url, "title": Some(title).filter(|title| !title.is_empty()), "highlights": wants_highlights.then_some([snippet])});
    Ok(json!({"results": Vec::from_iter(results.iter().map(item))}))
}

fn tavily(hit: &Hit, fields: &Fields, results: &[[String; 3]]) -> Result<Value, Page> {
    let error = |message| json!({"detail": {"error": message}});
    need(
        hit.header("authorization") == format!("Bearer {SEARCH_KEY}"),
        401,
        error("Unauthorized: missing or invalid API key."),
    )?;
    need(query(fields).chars().count() <= 400, 400, error("Query is too long."))?;
    let is_valid =
        has_only(fields, "query max_results search_depth topic country") && is_count(fields.get("max_results"));
    need(is_json_post(hit) && is_valid, 400, error("Invalid request."))?;
    let items = results
        .iter()
        .map(|[title, url, snippet]| json!({"title": title, "url": url, "content": snippet, "raw_content": null}));
    Ok(json!({"query": query(fields), "results": Vec::from_iter(items)}))
}

fn searxng(_: &Hit, fields: &Fields, results: &[[String; 3]]) -> Result<Value, Page> {
    need(!query(fields).is_empty(), 400, json!({"error": "No query"}))?;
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
