//! The record of one web search. It knows no search provider's API.

use std::sync::LazyLock;

use regex::Regex;
use scraper::Html;
use serde::{Deserialize, Serialize};

use crate::text::pattern;

/// One search that was charged to the budget.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SearchRecord {
    /// The results that the agent received.
    pub results: Vec<SearchResult>,
    /// The results that were removed as leaks of the benchmark.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<WithheldResult>,
    /// The address at which the browser shows the results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<String>,
    /// The provider's whole reply. It is null if the provider refused the query, or was never asked.
    pub raw: serde_json::Value,
    /// The reply was taken from an earlier run.
    pub reused: bool,
    /// The calls that failed before the one that was answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_calls: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SearchResult {
    pub title: String,
    pub url: String,
    pub snippet: String,
}

impl SearchResult {
    /// Returns the result as plain text. Brave marks the query's words with `<strong>`, and escapes the rest as HTML.
    pub fn without_markup(&self) -> Self {
        static TAG: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)</?(strong|b|em|mark|span)( [^<>]*)?>"));
        // Any other `<` is text.
        let plain = |html| {
            let escaped = TAG.replace_all(html, "").replace('<', "&lt;");
            Html::parse_fragment(&escaped).root_element().text().collect()
        };
        Self { title: plain(&self.title), url: self.url.clone(), snippet: plain(&self.snippet) }
    }
}

/// A result that was kept from the agent, with the leak rule that it matched.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WithheldResult {
    #[serde(flatten)]
    pub result: SearchResult,
    pub rule: String,
}
