//! A request to a model and its reply, in no provider's format.

use std::fmt;
use std::ops::{AddAssign, Not};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::files::image::Image;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ChatRequest {
    pub messages: Vec<Message>,
    /// The reply's JSON Schema, for servers that can enforce one. It follows from the settings, so traces leave it out.
    #[serde(skip)]
    pub schema: Option<Arc<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Tools>,
    /// The temperature that the protocol behind this request calls for. The user's wins over it.
    #[serde(skip)]
    pub temperature: Option<f64>,
}

impl ChatRequest {
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.messages.iter().flat_map(|message| &message.parts).filter_map(|part| match part {
            Part::Image(image) => Some(image),
            _ => None,
        })
    }

    /// Whether the next request will begin as this one does, so that all of it is worth caching.
    pub fn is_conversation(&self) -> bool {
        self.tools.is_some() || self.messages.iter().any(|message| message.role == Role::Assistant)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
    /// For a turn of the model: the provider's whole reply, whose reasoning state must go back unchanged.
    #[serde(skip)]
    pub echo: Value,
}

impl Message {
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self { role, parts, echo: Value::Null }
    }

    pub fn text(role: Role, text: impl Into<String>) -> Self {
        Self::new(role, vec![Part::Text(text.into())])
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
    }

    pub fn output(&self) -> Option<&Output> {
        if let Some(Part::Output(output)) = self.parts.first() { Some(output) } else { None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    User,
    Assistant,
    /// Its first part is an `Output`, and any others go on from that.
    Tool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Image(Image),
    Call(Call),
    Output(Output),
}

/// What a call gave.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    /// Like `name` and `builtin`, it is the call's. Empty for a call that was written as text.
    pub id: String,
    pub name: String,
    #[serde(skip_serializing_if = "Not::not")]
    pub builtin: bool,
    pub text: String,
    #[serde(skip_serializing_if = "Not::not")]
    pub failed: bool,
    /// Where the browser then was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Output {
    pub fn of(Call { id, name, builtin, .. }: &Call, text: String) -> Self {
        Self { id: id.clone(), name: name.clone(), builtin: *builtin, text, failed: false, url: None }
    }
}

/// The functions that a model is offered.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tools {
    pub offered: Vec<Tool>,
    /// A tool of the provider's own, declared in its own form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builtin: Option<Value>,
    pub choice: ToolChoice,
    /// The provider is to clear all but this many of the latest results of `builtin`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results_kept: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    Required,
    Auto,
    None,
    /// The model may call one. A server that cannot parse the call is to leave it in the text.
    Written,
}

/// A model's use of a tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// Null if what the model wrote is not JSON.
    pub arguments: Value,
    /// It is marked as a call of the provider's own tool, and its output must be marked so too.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub builtin: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    /// As much of it as the provider gave apart from the text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// The output limit ended it.
    pub cut_short: bool,
    /// The request carried its schema.
    pub structured: bool,
    /// Parameters that were asked for and left out, since the model refuses them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
    /// Before the call, for the provider's rate limit.
    #[serde(skip)]
    pub waited: Duration,
    /// Absent when the server did not say.
    pub usage: Option<Usage>,
    /// The provider's whole reply.
    pub raw: Value,
}

impl Reply {
    /// The model that the server says has answered.
    pub fn served_model(&self) -> Option<&str> {
        self.raw["model"].as_str().or(self.raw["modelVersion"].as_str()).filter(|name| !name.is_empty())
    }
}

/// Why a provider lets a reply go no further, in its own words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "reason", rename_all = "snake_case")]
pub enum Stop {
    Refusal(String),
    Consent(String),
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refusal(reason) => write!(f, "the model or its provider refused: {reason}"),
            Self::Consent(reason) => write!(f, "the provider asked for a person's consent: {reason}"),
        }
    }
}

/// A JSON Schema that needs exactly these fields, which a constrained model writes in this order.
pub fn object_schema(fields: Value) -> Value {
    let names = Vec::from_iter(fields.as_object().into_iter().flat_map(Map::keys));
    serde_json::json!({"type": "object", "properties": fields, "required": names, "additionalProperties": false})
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    /// Of the input, those read from the provider's cache.
    pub cached_tokens: u64,
    /// Of the input, those written to it.
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// Of the output.
    pub reasoning_tokens: u64,
    /// In US dollars. Absent if any of the tokens has no price.
    pub cost: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let is_unpriced = |usage: &Self| usage.cost.is_none() && usage.tokens() > 0;
        let known = self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b);
        self.cost = known.filter(|_| !is_unpriced(self) && !is_unpriced(&other));
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
    }
}

#[cfg(test)]
mod tests {
    use super::Usage;

    #[test]
    fn one_unknown_cost_makes_the_sum_unknown() {
        let sum = |parts: &[(u64, Option<f64>)]| {
            let mut sum = Usage::default();
            parts.iter().for_each(|&(input_tokens, cost)| sum += Usage { input_tokens, cost, ..Usage::default() });
            sum.cost
        };
        assert_eq!(sum(&[(5, Some(0.5)), (0, None), (5, Some(0.25))]), Some(0.75));
        assert_eq!(sum(&[(5, Some(0.5)), (5, None), (5, Some(0.25))]), None);
        assert_eq!(sum(&[(5, None), (5, Some(0.25))]), None);
        assert_eq!(sum(&[]), None);
    }
}
