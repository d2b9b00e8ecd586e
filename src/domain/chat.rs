//! The types of a request to a model and of its reply. They know no provider's wire format.

use std::fmt;
use std::ops::{AddAssign, Not};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use strum::{Display, EnumMessage, VariantArray};

use crate::files::image::Image;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ChatRequest {
    pub messages: Vec<Message>,
    /// The reply's JSON Schema, for servers that can enforce one. Traces omit it, as the settings determine it.
    #[serde(skip)]
    pub schema: Option<Arc<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Tools>,
    /// The temperature that this request's protocol requires. A temperature that the user sets overrides it.
    #[serde(skip)]
    pub temperature: Option<f64>,
}

/// Whether a request asks for structured output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum Structured {
    /// Send the action schema unless the server refuses it
    #[default]
    Auto,
    /// Never send it
    Off,
}

impl ChatRequest {
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.messages.iter().flat_map(|message| &message.parts).filter_map(|part| match part {
            MessagePart::Image(image) => Some(image),
            _ => None,
        })
    }

    /// Returns whether the next request will begin with this one, so that all of this one is worth caching.
    pub fn is_conversation(&self) -> bool {
        self.tools.is_some() || self.messages.iter().any(|message| message.role == Role::Assistant)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub parts: Vec<MessagePart>,
    /// In a model's turn, this is the provider's whole reply. Its reasoning state must be sent back unchanged.
    #[serde(skip)]
    pub raw_reply: Value,
}

impl Message {
    pub fn new(role: Role, parts: Vec<MessagePart>) -> Self {
        Self { role, parts, raw_reply: Value::Null }
    }

    pub fn text(role: Role, text: impl Into<String>) -> Self {
        Self::new(role, vec![MessagePart::Text(text.into())])
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| if let MessagePart::Call(call) = part { Some(call) } else { None })
    }

    pub fn output(&self) -> Option<&ToolOutput> {
        if let Some(MessagePart::Output(output)) = self.parts.first() { Some(output) } else { None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    User,
    Assistant,
    /// The message's first part is an [`Output`], and any other parts continue that output.
    Tool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessagePart {
    Text(String),
    Image(Image),
    Call(ToolCall),
    Output(ToolOutput),
}

/// The result of a tool call.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolOutput {
    /// The id of the call, which is empty if the call was written as text. `name` and `builtin` are also the call's.
    pub id: String,
    pub name: String,
    #[serde(skip_serializing_if = "Not::not")]
    pub builtin: bool,
    pub text: String,
    #[serde(skip_serializing_if = "Not::not")]
    pub failed: bool,
    /// The browser's address after the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl ToolOutput {
    pub fn of(ToolCall { id, name, builtin, .. }: &ToolCall, text: String) -> Self {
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
    /// Asks the provider to keep only this many of the latest results of `builtin`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results_kept: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    pub parameters: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    Required,
    Auto,
    None,
    /// The model may call a tool. A server that cannot parse the call should leave it in the text.
    Written,
}

/// A model's use of a tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The arguments are null if what the model wrote is not JSON.
    pub arguments: Value,
    /// The call is marked as one to the provider's own tool, and its output must carry the same mark.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub builtin: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ChatReply {
    pub text: String,
    /// The reasoning that the provider returned separately from the text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<StopReason>,
    /// The reply was cut off at the output limit.
    pub cut_short: bool,
    /// The request carried its schema.
    pub structured: bool,
    /// Parameters that were asked for and left out, since the model refuses them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
    /// How long the call waited before it was sent, as for the provider's rate limit.
    #[serde(skip)]
    pub waited: Duration,
    /// This is `None` if the server reported no usage.
    pub usage: Option<Usage>,
    /// The provider's whole reply.
    pub raw: Value,
}

impl ChatReply {
    /// Returns the name of the model that answered, as the server reports it.
    pub fn served_model(&self) -> Option<&str> {
        self.raw["model"].as_str().or(self.raw["modelVersion"].as_str()).filter(|name| !name.is_empty())
    }
}

/// Why a provider stopped a reply, in the provider's own words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "reason", rename_all = "snake_case")]
pub enum StopReason {
    Refusal(String),
    Consent(String),
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refusal(reason) => write!(f, "the model or its provider refused: {reason}"),
            Self::Consent(reason) => write!(f, "the provider asked for a person's consent: {reason}"),
        }
    }
}

/// Returns a JSON Schema that requires exactly these fields. A constrained model writes them in this order.
pub fn object_schema(fields: Value) -> Value {
    let names = Vec::from_iter(fields.as_object().into_iter().flat_map(Map::keys));
    json!({"type": "object", "properties": fields, "required": names, "additionalProperties": false})
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    /// The input tokens that were read from the provider's cache.
    pub cached_tokens: u64,
    /// The input tokens that were written to the provider's cache.
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// The output tokens that were spent on reasoning.
    pub reasoning_tokens: u64,
    /// The cost in US dollars. It is `None` if any of the tokens has no price.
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
            for &(input_tokens, cost) in parts {
                sum += Usage { input_tokens, cost, ..Usage::default() };
            }
            sum.cost
        };
        assert_eq!(sum(&[(5, Some(0.5)), (0, None), (5, Some(0.25))]), Some(0.75));
        assert_eq!(sum(&[(5, Some(0.5)), (5, None), (5, Some(0.25))]), None);
        assert_eq!(sum(&[(5, None), (5, Some(0.25))]), None);
        assert_eq!(sum(&[]), None);
    }
}
