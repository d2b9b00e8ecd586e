//! Renders a search's results as a web page. It does not know which provider gave them.

use std::sync::LazyLock;

use anyhow::Result;
use minijinja::Environment;
use minijinja::value::Serde;
use regex::Regex;
use serde_json::{Value, json};
use url::Url;

use crate::domain::observation::SearchResult;
use crate::text;

/// Returns the address and the HTML of the results page for the episode's search with this number.
///
/// Everything in the results is shown as text, and is never read as HTML.
pub fn results_page(number: usize, query: &str, results: &[SearchResult]) -> Result<(Url, String)> {
    let results: Vec<_> = results.iter().map(template_values).collect();
    let values = json!({"query": query, "results": results});
    let html = Environment::new().render_named_str("results.html", include_str!("results.html"), Serde(values))?;
    Ok((Url::parse(&format!("http://results.test/{number}"))?, html))
}

fn template_values(SearchResult { title, url, snippet }: &SearchResult) -> Value {
    json!({
        "title": if title.trim().is_empty() { url.clone() } else { without_brave_markup(title) },
        "link": Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")),
        "address": text::readable_address(url, 200),
        "snippet": without_brave_markup(snippet),
    })
}

/// Brave puts the query's words in `<strong>` and escapes the rest. Other text in angle brackets, such as a film's
/// title, is kept.
fn without_brave_markup(text: &str) -> String {
    static EMPHASIS: LazyLock<Regex> = LazyLock::new(|| text::pattern("</?strong>"));
    let escapes = [("&#x27;", "'"), ("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];
    let mut plain = EMPHASIS.replace_all(text, "").into_owned();
    for (escape, character) in escapes {
        plain = plain.replace(escape, character);
    }
    plain
}
