//! Holds a request while a wire format writes it, and tracks which optional parameters the format asked to send. It
//! does not know any API's JSON.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde_json::Value;

use super::part_text;
use crate::domain::chat::{ChatRequest, Message, Role, ToolChoice, Tools};
use crate::model::Sampling;

/// A request to one model, with its sampling settings and the parameters that the model refuses.
pub struct WireRequest<'a> {
    pub chat: &'a ChatRequest,
    pub(super) model: &'a str,
    pub(super) sampling: &'a Sampling,
    refused: BTreeSet<OptionalParam>,
    /// The parameters that the wire format asked to send, whether or not they are refused.
    wanted: Mutex<BTreeSet<OptionalParam>>,
}

impl<'a> WireRequest<'a> {
    pub fn new(
        model: &'a str,
        chat: &'a ChatRequest,
        sampling: &'a Sampling,
        refused: BTreeSet<OptionalParam>,
    ) -> Self {
        Self { chat, model, sampling, refused, wanted: Mutex::default() }
    }

    pub fn without(mut self, param: OptionalParam) -> Self {
        self.refused.insert(param);
        self
    }

    /// Returns the optional parameters that were written into the body.
    pub fn sent_params(&self) -> Vec<OptionalParam> {
        self.wanted.lock().difference(&self.refused).copied().collect()
    }

    /// Returns the names of the parameters that were left out and that can change what the model says.
    pub fn dropped_param_names(&self) -> Vec<String> {
        let changes_reply =
            |param: &&OptionalParam| matches!(param, OptionalParam::Temperature | OptionalParam::ForcedCall);
        let wanted = self.wanted.lock();
        let dropped = wanted.intersection(&self.refused).filter(changes_reply);
        dropped.map(|param| param.names_in_errors()[0].to_owned()).collect()
    }

    /// Returns whether the parameter may be sent, and notes that it was wanted. Ask only when the body would have it.
    pub(super) fn may_send(&self, param: OptionalParam) -> bool {
        self.wanted.lock().insert(param);
        !self.refused.contains(&param)
    }

    pub(super) fn schema(&self) -> Option<&Value> {
        self.chat.schema.as_deref().filter(|_| self.may_send(OptionalParam::Schema))
    }

    pub(super) fn temperature(&self) -> Option<f64> {
        self.sampling.temperature.or(self.chat.temperature).filter(|_| self.may_send(OptionalParam::Temperature))
    }

    pub(super) fn tool_choice(&self, tools: &Tools) -> ToolChoice {
        match tools.choice {
            ToolChoice::Required if self.may_send(OptionalParam::ForcedCall) => ToolChoice::Required,
            ToolChoice::None => ToolChoice::None,
            _ => ToolChoice::Auto,
        }
    }

    /// Returns the system prompt, and the other messages.
    pub(super) fn split_system(&self) -> (Option<&str>, &[Message]) {
        match &self.chat.messages[..] {
            [Message { role: Role::System, parts, .. }, rest @ ..] => (parts.first().and_then(part_text), rest),
            all => (None, all),
        }
    }
}

/// A parameter that is left out of a request if the model refuses it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptionalParam {
    Temperature,
    /// The name `max_tokens`. Some models know the limit only as `max_completion_tokens`.
    MaxTokens,
    /// A `tool_choice` that requires a call.
    ForcedCall,
    /// A `tool_choice` of `auto`, which vLLM accepts only if it has a parser for the model's calls.
    ParsedCalls,
    Caching,
    /// Anthropic's setting for thinking blocks whose earlier messages have changed.
    ThinkingBinding,
    /// Anthropic's clearing of old tool results.
    ContextClearing,
    /// OpenAI's setting that keeps reasoning across a user's messages.
    ReasoningContext,
    Schema,
}

impl OptionalParam {
    /// Returns the words by which a server's error may name the parameter.
    pub fn names_in_errors(self) -> &'static [&'static str] {
        match self {
            Self::Temperature => &["temperature"],
            Self::MaxTokens => &["max_tokens"],
            Self::ForcedCall => &["tool_choice", "tool choice", "function_calling_config"],
            Self::ParsedCalls => &["tool_choice", "tool choice", "tool-choice"],
            Self::Caching => &["cache_control", "prompt_cache"],
            Self::ContextClearing => &["context_management", "context-management"],
            Self::ReasoningContext => &["reasoning.context", "all_turns"],
            Self::ThinkingBinding => &["block_binding", "anthropic-beta"],
            Self::Schema => &["schema"],
        }
    }

    /// Returns the words that complete the warning "going on without ...".
    pub fn description(self) -> &'static str {
        match self {
            Self::Temperature => "a temperature",
            Self::MaxTokens => "max_tokens, and with max_completion_tokens",
            Self::ForcedCall => "a forced tool call",
            Self::ParsedCalls => "the server's parsing of tool calls",
            Self::Caching => "prompt caching",
            Self::ContextClearing => "the provider's clearing of old screenshots",
            Self::ReasoningContext => "reasoning that is kept across messages",
            Self::ThinkingBinding => "the thinking blocks' binding",
            Self::Schema => "structured output",
        }
    }
}
