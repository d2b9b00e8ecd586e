//! Ollama cuts a prompt that does not fit the model's context, and says nothing. This finds out when it may have.

use serde_json::Value;

use crate::chat::{Part, Reply, Request};

/// What most vision models make of a screenshot, and more than Gemma does.
const PIXELS_A_TOKEN: u64 = 32 * 32;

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
pub fn may_have_cut(request: &Request, reply: &Reply, context: u64) -> bool {
    let counted = reply.usage.map_or(0, |usage| usage.input_tokens);
    counted + 1 >= context || estimated_tokens(request) > context
}

/// On the high side: a token for three ASCII characters, and one for each other character.
fn estimated_tokens(request: &Request) -> u64 {
    let in_text = |text: &str| text.chars().map(|c| if c.is_ascii() { 1 } else { 3 }).sum::<u64>() / 3;
    let in_part = |part: &Part| match part {
        Part::Text(text) => in_text(text),
        Part::Output(output) => in_text(&output.text),
        Part::Call(call) => in_text(&call.arguments.to_string()),
        Part::Image(image) => u64::from(image.width) * u64::from(image.height) / PIXELS_A_TOKEN,
    };
    let in_tools = request.tools.as_ref().map_or(0, |tools| in_text(&serde_json::json!(tools.offered).to_string()));
    in_tools + request.messages.iter().flat_map(|message| &message.parts).map(in_part).sum::<u64>()
}
