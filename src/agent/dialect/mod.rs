//! A dialect decides how a model is prompted and how its reply is read. Dialects are pure: they use no browser, no
//! network and no clock.

mod by_task;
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

pub use conclusion::read_conclusion;
pub use json::read_json;
pub use mapper::{CoordinateMapper, Sizing};
pub use native::{DIALECTS, DialectSpec};

use crate::domain::action::Action;
use crate::domain::chat::{ChatReply, ChatRequest, MessagePart, ToolCall};
use crate::domain::observation::{Excerpt, SearchResult};
use crate::domain::settings::{QuestionMode, Settings};
use crate::env::{PastStep, ShownSearch, View};
use crate::files::image::Image;
use crate::model::prompt::Prompts;
use crate::text::{one_line, readable_address, truncate};
use by_task::ByTask;
use json::JsonDialect;
use native::NativeDialect;
use search_only::SearchOnlyDialect;

/// How many notices of one action or one screen a model is shown.
const MAX_NOTICES: usize = 8;
/// The snippets of one search share this many characters evenly.
const SNIPPET_CHARS_PER_SEARCH: usize = 12_000;
/// At this level, an eighth of a history, a list or a text is left. A prompt with less would not be fair to the model.
const DEFAULT_MAX_TRUNCATION_LEVEL: u32 = 3;
/// The key, among a dialect's digests, for its tools or its schema. They are part of the prompt, but in no template.
const DEFINITIONS_KEY: &str = "(action definitions)";
/// From this truncation level on, a picture that was read takes the screenshot's place. Some servers take only one.
const ONE_PICTURE_LEVEL: u32 = 2;
const CUT_OFF_ERROR: &str = "it was cut off at the output limit. Be brief.";

pub trait Dialect: Send + Sync {
    /// Builds the request for the next step. If a request was too long, the caller asks again with a higher
    /// `truncation_level`. Each level halves the room for history and lists.
    fn render(&self, view: View, truncation_level: u32) -> Result<ChatRequest>;

    /// Reads the model's reply. The points of its actions are in the page's pixels.
    fn parse(&self, view: View, reply: &ChatReply) -> ParsedReply;

    /// Returns the SHA-256 of each prompt that the dialect uses, by name.
    fn digests(&self) -> BTreeMap<String, String>;

    /// Returns `None` if the dialect shows no screenshots.
    fn mapper(&self) -> Option<&CoordinateMapper> {
        None
    }

    /// Returns the highest truncation level that is worth trying.
    fn max_truncation_level(&self) -> u32 {
        DEFAULT_MAX_TRUNCATION_LEVEL
    }

    /// Returns the largest number of earlier screenshots that one request can show again.
    fn screenshots_needed(&self) -> usize {
        0
    }
}

/// What a model's reply means.
#[derive(Debug)]
pub struct ParsedReply {
    pub thought: Option<String>,
    /// The error tells the model what is wrong with its reply.
    pub actions: Result<Vec<Action>, String>,
}

/// Builds the dialect that the settings choose.
pub fn from_settings(settings: &Settings, prompts: Arc<Prompts>) -> Result<Arc<dyn Dialect>> {
    if settings.search.mode == Some(QuestionMode::SearchOnly) {
        return Ok(Arc::new(SearchOnlyDialect::new(settings, &prompts)?));
    }
    Ok(match DialectSpec::named(&settings.agent.dialect.0) {
        Some(spec) => Arc::new(ByTask::new(|upload| NativeDialect::new(spec, settings, prompts.clone(), upload))?),
        None => Arc::new(ByTask::new(|upload| JsonDialect::new(settings, prompts.clone(), upload))?),
    })
}

/// Returns a picture that was read, after a line that tells it from a screenshot.
fn read_picture_parts(picture: &Image, mapper: &CoordinateMapper, truncation_level: u32) -> Result<[MessagePart; 2]> {
    let what_follows =
        if truncation_level < ONE_PICTURE_LEVEL { "" } else { " There is no room for the screenshot this time." };
    let caption = format!("This picture is from the file that you read. It is not the screen.{what_follows}\n");
    Ok([MessagePart::Text(caption), MessagePart::Image(mapper.shrink_for_model(picture)?)])
}

/// Returns a search's results as template values.
fn search_result_values(ShownSearch { results, .. }: &ShownSearch, truncation_level: u32) -> Vec<Value> {
    let value = |SearchResult { title, url, snippet }: &SearchResult| {
        let snippet = truncate(&one_line(snippet), (SNIPPET_CHARS_PER_SEARCH >> truncation_level) / results.len());
        json!({"title": truncate(&one_line(title), 200), "url": readable_address(url, 500), "snippet": snippet})
    };
    results.iter().map(value).collect()
}

/// Halves a text once for each truncation level.
fn truncated(text: &str, truncation_level: u32) -> String {
    truncate(text, text.chars().count() >> truncation_level)
}

fn truncated_excerpt(excerpt: &Excerpt, truncation_level: u32) -> Excerpt {
    Excerpt { text: truncated(&excerpt.text, truncation_level), picture: None, ..*excerpt }
}

/// Returns the call's own id, or makes one if it came with none. Some servers accept only nine letters and digits.
fn call_id(call: &ToolCall, step: &PastStep, index: usize) -> String {
    if call.id.is_empty() { format!("call{:03}{index:02}", step.index) } else { call.id.clone() }
}
