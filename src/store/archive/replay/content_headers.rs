//! Finds the headers of a request that may choose its response's content, and compares those of two requests.
//!
//! A site may give such a header any name. So every header counts, except those that are known not to.

use std::collections::BTreeSet;

use super::RequestNormalizer;
use super::tokens::without_tokens;
use crate::store::archive::{Headers, HttpExchange, HttpRequest};

/// The browser sets these by itself. Cookies are the site's state, for which the order of the requests stands.
const BROWSERS_OWN: [&str; 19] = [
    "accept-encoding",
    "cache-control",
    "connection",
    "content-length",
    "cookie",
    "dnt",
    "host",
    "if-modified-since",
    "if-none-match",
    "if-range",
    "intervention",
    "origin",
    "pragma",
    "priority",
    "purpose",
    "referer",
    "service-worker",
    "upgrade-insecure-requests",
    "user-agent",
];
/// Names that begin so are the browser's too, or are for tracing.
const IGNORED_PREFIXES: [&str; 9] =
    ["sec-", "ping-", "traceparent", "tracestate", "baggage", "sentry-", "newrelic", "x-datadog-", "x-b3-"];
/// The browser adds these late, so a recorded request may lack them although they were sent.
const ADDED_LATE: [&str; 2] = ["accept", "accept-language"];
/// These are known to choose the content, whether or not the response's `Vary` says so.
const KNOWN_TO_CHOOSE: [&str; 5] = ["accept", "accept-language", "content-type", "range", "x-requested-with"];

/// How a request's headers compare with those of a recorded one, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HeaderMatch {
    Same,
    /// They differ only in times, nonces and random-looking values.
    Volatile,
    /// A header differs, and nothing shows whether it chooses the content.
    Uncertain,
    Different,
}

/// Returns the headers that count, sorted, with their names in lower case and without what differs between browsers.
pub fn of(request: &HttpRequest) -> Headers {
    let mut headers = Headers::default();
    for (name, value) in request.headers.texts() {
        let name = name.to_lowercase();
        if BROWSERS_OWN.contains(&name.as_str()) || IGNORED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        let value = match name.as_str() {
            "accept" if value.starts_with("image/") && value.contains("*/*") => "image",
            "accept" if value.starts_with("text/html,application/xhtml+xml") => "document",
            "content-type" => value.split("; boundary=").next().unwrap_or_default(),
            _ => &value,
        };
        headers.add(&name, value);
    }
    headers.0.sort();
    headers
}

/// Compares a request with a recorded one. If `only` is given, headers of other names are ignored.
pub fn compare(
    recorded: &HttpExchange,
    request: &HttpRequest,
    only: Option<&BTreeSet<String>>,
    normalizer: &RequestNormalizer,
) -> HeaderMatch {
    let response = recorded.response.as_ref().ok();
    let is_conditional =
        ["if-none-match", "if-modified-since"].iter().any(|name| request.headers.bytes(name).is_some());
    if response.is_some_and(|response| response.status == 304) && !is_conditional {
        return HeaderMatch::Different;
    }
    let vary = response.map(|response| response.headers.lower_case("vary")).unwrap_or_default();
    let old = of(&recorded.request);
    let new = of(request);
    let compare_header = |name: &str| {
        let stable = |value| without_tokens(normalizer.normalized_header(name, value).as_bytes());
        let is_known_to_choose = KNOWN_TO_CHOOSE.contains(&name) || vary.split(',').any(|named| named.trim() == name);
        match (old.get(name), new.get(name)) {
            (old, new) if old == new => HeaderMatch::Same,
            (None, _) | (_, None) if ADDED_LATE.contains(&name) => HeaderMatch::Same,
            (Some(old), Some(new)) if !KNOWN_TO_CHOOSE.contains(&name) && stable(&old) == stable(&new) => {
                HeaderMatch::Volatile
            }
            _ if is_known_to_choose => HeaderMatch::Different,
            _ => HeaderMatch::Uncertain,
        }
    };
    let names = old.0.iter().chain(&new.0).map(|(name, _)| name);
    let compared = names.filter(|name| only.is_none_or(|only| only.contains(*name)));
    compared.map(|name| compare_header(name)).max().unwrap_or(HeaderMatch::Same)
}
