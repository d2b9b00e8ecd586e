//! How a model is prompted and how its reply is read. Dialects are pure: no browser, no network, no clock.

mod conclusion;
mod confidence;
mod fields;
mod json;
mod mapper;
mod marks;
mod native;
mod search_only;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

pub use conclusion::read as read_conclusion;
pub use json::read as read_json;
pub use mapper::{CoordinateMapper, Sizing};
pub use native::{DIALECTS, DialectSpec};

use crate::domain::action::Action;
use crate::domain::chat::{Call, ChatRequest, Reply};
use crate::domain::observation::SearchResult;
use crate::domain::settings::{Mode, Settings};
use crate::env::{PastStep, ShownSearch, View};
use crate::model::prompt::Prompts;
use crate::text::{clip, one_line, readable_address};

const MOST_NOTICES: usize = 8;
/// Shared evenly by a search's snippets.
const RESULTS_CHARS: usize = 12_000;
/// At this squeeze an eighth of a history, a list or a text is left. Less would not be a fair prompt.
const DEFAULT_MAX_TRUNCATION_LEVEL: u32 = 3;
/// Among a dialect's digests: that of its tools or its schema, which are part of the prompt and in no template.
const DEFINITIONS: &str = "(action definitions)";
const CUT_OFF: &str = "it was cut off at the output limit. Be brief.";

pub trait Dialect: Send + Sync {
    /// Each step of `truncation_level` halves the room for history and lists, for a request that did not fit.
    fn render(&self, view: View, truncation_level: u32) -> Result<ChatRequest>;

    fn parse(&self, view: View, reply: &Reply) -> Parsed;

    /// The SHA-256 of each prompt that it uses.
    fn digests(&self) -> BTreeMap<String, String>;

    /// Absent if it shows no screenshots.
    fn mapper(&self) -> Option<&CoordinateMapper> {
        None
    }

    /// The last squeeze that is worth trying.
    fn max_truncation_level(&self) -> u32 {
        DEFAULT_MAX_TRUNCATION_LEVEL
    }

    /// The most screenshots of earlier steps that it shows again.
    fn screenshots_needed(&self) -> usize {
        0
    }
}

#[derive(Debug)]
pub struct Parsed {
    pub thought: Option<String>,
    /// Or what is wrong with the reply, in words for the model.
    pub actions: Result<Vec<Action>, String>,
}

pub fn named(settings: &Settings, prompts: Arc<Prompts>) -> Result<Arc<dyn Dialect>> {
    Ok(match DialectSpec::named(&settings.agent.dialect.0) {
        _ if settings.search.mode == Some(Mode::SearchOnly) => {
            Arc::new(search_only::SearchOnly::new(settings, &prompts)?)
        }
        Some(language) => Arc::new(native::Native::new(language, settings, prompts)?),
        None => Arc::new(json::Json::new(settings, prompts)?),
    })
}

/// A search's results, for a template.
fn results(ShownSearch { results, .. }: &ShownSearch, truncation_level: u32) -> Vec<Value> {
    let shown = |SearchResult { title, url, snippet }: &SearchResult| {
        let snippet = clip(&one_line(snippet), (RESULTS_CHARS >> truncation_level) / results.len());
        json!({"title": clip(&one_line(title), 200), "url": readable_address(url, 500), "snippet": snippet})
    };
    results.iter().map(shown).collect()
}

/// Its own, if it came with one. Some servers take only nine letters and digits.
fn call_id(call: &Call, step: &PastStep, index: usize) -> String {
    if call.id.is_empty() { format!("call{:03}{index:02}", step.index) } else { call.id.clone() }
}
