//! A search's results as a web page.

use std::sync::LazyLock;

use anyhow::Result;
use minijinja::Environment;
use minijinja::value::Serde;
use regex::Regex;
use serde_json::json;
use url::Url;

use crate::domain::observation::SearchResult;
use crate::text;

/// The address and the HTML for the episode's search of this number. Whatever the results hold stays text.
pub fn results_page(number: usize, query: &str, results: &[SearchResult]) -> Result<(Url, String)> {
    let entry = |SearchResult { title, url, snippet }: &SearchResult| {
        json!({
            "title": if title.trim().is_empty() { url.clone() } else { plain(title) },
            "link": Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")),
            "address": text::readable_address(url, 200),
            "snippet": plain(snippet),
        })
    };
    let values = json!({"query": query, "results": results.iter().map(entry).collect::<Vec<_>>()});
    let html = Environment::new().render_named_str("results.html", include_str!("results.html"), Serde(values))?;
    Ok((Url::parse(&format!("http://results.test/{number}"))?, html))
}

/// Brave marks the query's words and escapes the rest. Other text with angle brackets, such as a film's title, stays.
fn plain(text: &str) -> String {
    static EMPHASIS: LazyLock<Regex> = LazyLock::new(|| text::pattern("</?strong>"));
    let escapes = [("&#x27;", "'"), ("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];
    escapes.iter().fold(EMPHASIS.replace_all(text, "").into_owned(), |text, (escape, c)| text.replace(escape, c))
}
