//! Each API's JSON: writes a request in it, and reads a reply. No file here sends anything.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use std::collections::BTreeSet;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::Value;

pub use anthropic::Anthropic;
pub use chat::Chat;
pub use gemini::Gemini;
pub use responses::Responses;

use super::Sampling;
use crate::domain::chat::{ChatRequest, Message, Part, Reply, Role, ToolChoice, Tools, Usage};
use crate::files::image::Image;

/// OpenAI's and Moonshot's name, then DeepSeek's, LiteLLM's, Mistral's and xAI's.
const CACHE_READS: [&str; 5] = [
    "cached_tokens",
    "prompt_cache_hit_tokens",
    "cache_read_input_tokens",
    "num_cached_tokens",
    "cached_prompt_text_tokens",
];
const CACHE_WRITES: [&str; 4] =
    ["cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens", "created_cache_tokens"];

pub trait Wire: Send + Sync {
    fn path(&self, model: &str) -> String;

    /// The path of its list of models.
    fn listing(&self) -> &'static str;

    fn headers(&self, _body: &Value) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    fn body(&self, order: &Order) -> Result<Value>;

    /// Nothing if the body tells of a failure.
    fn reply(&self, raw: &Value) -> Option<Reply>;

    fn usage(&self, raw: &Value) -> Option<Usage>;
}

/// Something that a request can do without, if the model refuses it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Param {
    Temperature,
    /// Under that name. Some models know it only by a newer one.
    MaxTokens,
    ForcedCall,
    /// `tool_choice` as `auto`, which vLLM takes only if it has a parser for the model's calls.
    ParsedCalls,
    Caching,
    Binding,
    /// Anthropic's clearing of old tool results.
    Clearing,
    /// OpenAI's keeping of reasoning across a user's messages.
    ReasoningContext,
    Schema,
}

impl Param {
    /// What an error would call it.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Temperature => &["temperature"],
            Self::MaxTokens => &["max_tokens"],
            Self::ForcedCall => &["tool_choice", "tool choice", "function_calling_config"],
            Self::ParsedCalls => &["tool_choice", "tool choice", "tool-choice"],
            Self::Caching => &["cache_control", "prompt_cache"],
            Self::Clearing => &["context_management", "context-management"],
            Self::ReasoningContext => &["reasoning.context", "all_turns"],
            Self::Binding => &["block_binding", "anthropic-beta"],
            Self::Schema => &["schema"],
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Temperature => "a temperature",
            Self::MaxTokens => "max_tokens, and with max_completion_tokens",
            Self::ForcedCall => "a forced tool call",
            Self::ParsedCalls => "the server's parsing of tool calls",
            Self::Caching => "prompt caching",
            Self::Clearing => "the provider's clearing of old screenshots",
            Self::ReasoningContext => "reasoning that is kept across messages",
            Self::Binding => "the thinking blocks' binding",
            Self::Schema => "structured output",
        }
    }
}

/// A request, and how it is to be made.
pub struct Order<'a> {
    model: &'a str,
    pub request: &'a ChatRequest,
    sampling: &'a Sampling,
    refused: BTreeSet<Param>,
    /// Those that the wire asked about, refused or not.
    wanted: Mutex<BTreeSet<Param>>,
}

impl<'a> Order<'a> {
    pub fn new(model: &'a str, request: &'a ChatRequest, sampling: &'a Sampling, refused: BTreeSet<Param>) -> Self {
        Self { model, request, sampling, refused, wanted: Mutex::default() }
    }

    pub fn without(mut self, param: Param) -> Self {
        self.refused.insert(param);
        self
    }

    pub fn sent(&self) -> Vec<Param> {
        self.wanted.lock().difference(&self.refused).copied().collect()
    }

    /// Of those that were left out, the ones that can change what the model says.
    pub fn missed(&self) -> Vec<String> {
        let matters = |param: &&Param| matches!(param, Param::Temperature | Param::ForcedCall);
        self.wanted
            .lock()
            .intersection(&self.refused)
            .filter(matters)
            .map(|param| param.names()[0].to_owned())
            .collect()
    }

    fn may_send(&self, param: Param) -> bool {
        self.wanted.lock().insert(param);
        !self.refused.contains(&param)
    }

    fn schema(&self) -> Option<&Value> {
        self.request.schema.as_deref().filter(|_| self.may_send(Param::Schema))
    }

    fn temperature(&self) -> Option<f64> {
        self.sampling.temperature.or(self.request.temperature).filter(|_| self.may_send(Param::Temperature))
    }

    fn choice(&self, tools: &Tools) -> ToolChoice {
        match tools.choice {
            ToolChoice::Required if self.may_send(Param::ForcedCall) => ToolChoice::Required,
            ToolChoice::None => ToolChoice::None,
            _ => ToolChoice::Auto,
        }
    }

    /// The system prompt, and the other messages.
    fn messages(&self) -> (Option<&str>, &[Message]) {
        match &self.request.messages[..] {
            [Message { role: Role::System, parts, .. }, rest @ ..] => (parts.first().and_then(words), rest),
            all => (None, all),
        }
    }
}

fn words(part: &Part) -> Option<&str> {
    match part {
        Part::Text(text) => Some(text),
        Part::Output(output) => Some(&output.text),
        _ => None,
    }
}

/// The items of the provider's own record of a turn, without any calls beyond those that the message still has.
fn echoed(message: &Message, items: &Value, is_call: impl Fn(&Value) -> bool) -> Option<Vec<Value>> {
    let (mut items, mut calls) = (items.as_array().filter(|items| !items.is_empty())?.clone(), 0);
    items.retain(|item| {
        calls += usize::from(is_call(item));
        !is_call(item) || calls <= message.calls().count()
    });
    (calls >= message.calls().count()).then_some(items)
}

/// Leaves out the fields that are null, since servers differ on what null means.
fn present(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type(), base64(&image.data))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// A call's arguments, which some APIs give as JSON inside a string.
fn arguments(given: &Value) -> Value {
    given.as_str().map_or_else(|| given.clone(), |encoded| serde_json::from_str(encoded).unwrap_or_default())
}

/// Arguments that were not JSON go back as none, since servers refuse anything but an object.
fn sendable(arguments: &Value) -> Value {
    Value::Object(arguments.as_object().cloned().unwrap_or_default())
}

/// OpenAI's two APIs count alike, under these two names for input and output. Servers that imitate them have names of
/// their own for cached tokens.
fn openai_usage(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let under_any = |side: &str, names: &[&str]| {
        let places = [&usage[format!("{side}_tokens_details")], usage];
        places.iter().flat_map(|place| names.iter().map(|name| count(&place[name]))).max().unwrap_or_default()
    };
    let stated_input = usage[format!("{input}_tokens")].as_u64()?;
    let stated_output = usage[format!("{output}_tokens")].as_u64()?;
    let cached_tokens = under_any(input, &CACHE_READS);
    let cache_write_tokens = under_any(input, &CACHE_WRITES);
    // A gateway to Anthropic may pass on an input count that leaves the cache out.
    let in_cache = cached_tokens.saturating_add(cache_write_tokens);
    let input_tokens = if in_cache > stated_input { stated_input.saturating_add(in_cache) } else { stated_input };
    // Some servers count reasoning in the total alone.
    let unstated = count(&usage["total_tokens"]).saturating_sub(input_tokens).saturating_sub(stated_output);
    Some(Usage {
        input_tokens,
        cached_tokens,
        cache_write_tokens,
        output_tokens: stated_output.saturating_add(unstated),
        reasoning_tokens: under_any(output, &["reasoning_tokens"]).max(unstated),
        cost: None,
    })
}
