//! Detects when Ollama may have cut a prompt, which it does silently if the prompt does not fit the model's context.
//! This module sends nothing.

use serde_json::Value;

use super::usage;
use crate::domain::chat::{ChatReply, ChatRequest};

/// Recognises Ollama by its reply, because a user may also reach it as `compat`.
pub fn is_from_ollama(reply: &ChatReply) -> bool {
    reply.raw["system_fingerprint"] == "fp_ollama"
}

/// Finds a model's context in the list of loaded models that `/api/ps` gives.
pub fn context_tokens(model: &str, loaded: &Value) -> Option<u64> {
    let with_default_tag = format!("{model}:latest");
    let is_this_model = |entry: &&Value| entry["name"] == model || entry["name"] == with_default_tag;
    loaded["models"].as_array()?.iter().find(is_this_model)?["context_length"].as_u64()
}

/// Ollama also drops whole messages, so a count below the context does not prove that the prompt was complete. The
/// request's own estimate is therefore checked too.
pub fn may_have_cut_prompt(request: &ChatRequest, reply: &ChatReply, context_tokens: u64) -> bool {
    let counted_tokens = reply.usage.map_or(0, |usage| usage.input_tokens);
    counted_tokens + 1 >= context_tokens || usage::input_tokens(request) > context_tokens
}
