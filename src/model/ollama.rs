//! Ollama cuts a prompt that does not fit the model's context, and says nothing. This finds out when it may have.

use serde_json::Value;

use crate::domain::chat::{ChatRequest, Reply};

/// Also when it is reached as `compat`.
pub fn has_answered(reply: &Reply) -> bool {
    reply.raw["system_fingerprint"] == "fp_ollama"
}

/// The context of a model in tokens, from the list that `/api/ps` gives.
pub fn context_of(model: &str, loaded: &Value) -> Option<u64> {
    let names = [model.to_owned(), format!("{model}:latest")];
    let own = loaded["models"].as_array()?.iter().find(|each| names.iter().any(|name| each["name"] == **name))?;
    own["context_length"].as_u64()
}

/// Ollama drops whole messages too, so a count of tokens below the context does not show that the prompt was whole.
pub fn may_have_cut(request: &ChatRequest, reply: &Reply, context: u64) -> bool {
    let counted = reply.usage.map_or(0, |usage| usage.input_tokens);
    counted + 1 >= context || super::usage::input_tokens(request) > context
}
