//! Estimates how many tokens a call used, to check a server's own figures and to replace missing ones. It knows no
//! model's tokenizer.

use serde_json::json;

use crate::domain::chat::{ChatReply, ChatRequest, MessagePart, Role, Usage};
use crate::text::one_line;

/// Most vision models use one token for this many pixels of a screenshot. Gemma uses fewer tokens.
const PIXELS_PER_TOKEN: u64 = 32 * 32;
/// No tokenizer needs this many times fewer tokens than the estimate.
const MAX_OVERESTIMATE: u64 = 64;
/// This is far above any model's context.
const MAX_TOKENS: u64 = 50_000_000;
/// This is far above any call's cost.
const MAX_DOLLARS: f64 = 1000.0;
/// The assumed length of a reply that has no limit, including its hidden reasoning.
const LONG_REPLY_TOKENS: u32 = 32_768;

/// Returns a high estimate of the request's tokens.
pub fn input_tokens(request: &ChatRequest) -> u64 {
    let pixels: u64 = request.images().map(|image| u64::from(image.width) * u64::from(image.height)).sum();
    request_text_tokens(request) + pixels / PIXELS_PER_TOKEN
}

/// Returns the usage that a call would have if its reply ran to the limit.
pub fn estimate(request: &ChatRequest, max_tokens: Option<u32>) -> Usage {
    let output_tokens = max_tokens.unwrap_or(LONG_REPLY_TOKENS).into();
    Usage { input_tokens: input_tokens(request), output_tokens, ..Usage::default() }
}

/// Returns whether a stated usage can be true. Some servers and gateways fill in zeros, or a placeholder.
///
/// `reply` is absent for a call that failed.
pub fn is_credible(usage: &Usage, request: &ChatRequest, reply: Option<&ChatReply>) -> bool {
    let is_plausible =
        |stated: u64, estimated: u64| (estimated.div_ceil(MAX_OVERESTIMATE)..=MAX_TOKENS).contains(&stated);
    is_plausible(usage.input_tokens, request_text_tokens(request).max(1))
        && is_plausible(usage.output_tokens, reply.map_or(0, reply_tokens))
        && usage.cached_tokens.saturating_add(usage.cache_write_tokens) <= usage.input_tokens
        && usage.cost.is_none_or(|cost| cost <= MAX_DOLLARS)
}

/// Returns the part of [`input_tokens`] that is in the model's own turns.
pub fn own_turn_tokens(request: &ChatRequest) -> u64 {
    let own_turns = request.messages.iter().filter(|message| message.role == Role::Assistant);
    own_turns.flat_map(|message| &message.parts).map(part_tokens).sum()
}

fn request_text_tokens(request: &ChatRequest) -> u64 {
    let in_tools = request.tools.as_ref().map_or(0, |tools| text_tokens(&json!(tools.offered).to_string()));
    let in_messages: u64 = request.messages.iter().flat_map(|message| &message.parts).map(part_tokens).sum();
    in_tools + in_messages
}

fn part_tokens(part: &MessagePart) -> u64 {
    match part {
        MessagePart::Text(text) => text_tokens(text),
        MessagePart::Output(output) => text_tokens(&output.text),
        MessagePart::Call(call) => text_tokens(&call.arguments.to_string()),
        MessagePart::Image(_) => 0,
    }
}

fn reply_tokens(reply: &ChatReply) -> u64 {
    let in_calls: u64 = reply.calls.iter().map(|call| text_tokens(&call.arguments.to_string())).sum();
    text_tokens(&reply.text) + in_calls
}

/// Counts one token for three ASCII characters, and one for each other character. Consecutive spaces count as one
/// character, because one token can hold them all.
fn text_tokens(text: &str) -> u64 {
    let thirds: u64 = one_line(text).chars().map(|c| if c.is_ascii() { 1 } else { 3 }).sum();
    thirds / 3
}
