//! Writes a request in each API's JSON, and reads the reply. No file here sends anything.

mod anthropic;
mod chat;
mod gemini;
mod openai_usage;
mod request;
mod responses;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

pub use request::{OptionalParam, WireRequest};

use super::Api;
use crate::domain::chat::{ChatReply, Message, MessagePart, Usage};
use crate::files::image::Image;

/// The paths and the JSON of one API.
pub trait WireFormat: Send + Sync {
    /// Returns the path that a request for this model is sent to.
    fn completion_path(&self, model: &str) -> String;

    /// Returns the path of the API's list of models.
    fn models_path(&self) -> &'static str;

    /// Returns the headers that this body needs.
    fn headers(&self, _body: &Value) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    fn body(&self, request: &WireRequest) -> Result<Value>;

    /// Reads a response's body. Returns `None` if the body reports a failure.
    fn reply(&self, raw: &Value) -> Option<ChatReply>;

    /// Reads the usage that a response states. A failed call may state one too.
    fn usage(&self, raw: &Value) -> Option<Usage>;
}

pub fn format_of(api: Api) -> Box<dyn WireFormat> {
    match api {
        Api::Compat | Api::Openrouter | Api::Ollama => Box::new(chat::ChatCompletions { api }),
        Api::Openai => Box::new(responses::Responses),
        Api::Anthropic => Box::new(anthropic::Anthropic),
        Api::Google => Box::new(gemini::Gemini),
    }
}

fn part_text(part: &MessagePart) -> Option<&str> {
    match part {
        MessagePart::Text(text) => Some(text),
        MessagePart::Output(output) => Some(&output.text),
        _ => None,
    }
}

/// Returns the items of the provider's own record of a turn, without any calls beyond those that the message still has.
///
/// Returns `None` if the record is empty, or has fewer calls than the message.
fn echoed_items(message: &Message, record: &Value, is_call: impl Fn(&Value) -> bool) -> Option<Vec<Value>> {
    let recorded = record.as_array().filter(|items| !items.is_empty())?;
    let mut calls_left = message.calls().count();
    let mut kept = Vec::new();
    for item in recorded {
        if is_call(item) {
            if calls_left == 0 {
                continue;
            }
            calls_left -= 1;
        }
        kept.push(item.clone());
    }
    (calls_left == 0).then_some(kept)
}

/// Removes an object's null fields, because servers disagree on what null means.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type(), base64(&image.data))
}

/// Returns the items of an array. Any other value has none.
fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text_or_empty(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn count_or_zero(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Reads a call's arguments, which some APIs give as JSON inside a string. Invalid JSON becomes null.
fn parse_arguments(arguments: &Value) -> Value {
    match arguments.as_str() {
        Some(encoded) => serde_json::from_str(encoded).unwrap_or_default(),
        None => arguments.clone(),
    }
}

/// Returns a call's arguments if they are an object, or else an empty object. Servers refuse anything else.
fn object_or_empty(arguments: &Value) -> Value {
    Value::Object(arguments.as_object().cloned().unwrap_or_default())
}
