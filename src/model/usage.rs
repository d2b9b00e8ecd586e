//! What a call should have used, to test a server's own figures against and to stand in for them.

use crate::domain::chat::{ChatRequest, Part, Reply, Usage};

/// What most vision models make of a screenshot, and more than Gemma does.
const PIXELS_A_TOKEN: u64 = 32 * 32;
/// No tokenizer packs text this much more tightly than the estimate does.
const TIGHTEST: u64 = 64;
/// Far above any model's context and any call's price.
const MOST_TOKENS: u64 = 50_000_000;
const MOST_DOLLARS: f64 = 1000.0;
/// For a reply that has no limit of its own, with its hidden reasoning.
const LONG_REPLY_TOKENS: u32 = 32_768;

/// On the high side: a token for three ASCII characters, and one for each other character.
pub fn input_tokens(request: &ChatRequest) -> u64 {
    let pixels = request.images().map(|image| u64::from(image.width) * u64::from(image.height));
    text_tokens(request) + pixels.sum::<u64>() / PIXELS_A_TOKEN
}

/// A call's usage if its reply ran to the limit.
pub fn estimate(request: &ChatRequest, max_tokens: Option<u32>) -> Usage {
    let output_tokens = max_tokens.unwrap_or(LONG_REPLY_TOKENS).into();
    Usage { input_tokens: input_tokens(request), output_tokens, ..Usage::default() }
}

/// Some servers and gateways fill in zeros, or a placeholder. `reply` is absent for a call that failed.
pub fn is_credible(usage: &Usage, request: &ChatRequest, reply: Option<&Reply>) -> bool {
    let written = reply.map_or(0, |reply| {
        tokens_in(&reply.text) + reply.calls.iter().map(|call| tokens_in(&call.arguments.to_string())).sum::<u64>()
    });
    let fits = |stated: u64, estimated: u64| (estimated.div_ceil(TIGHTEST)..=MOST_TOKENS).contains(&stated);
    fits(usage.input_tokens, text_tokens(request).max(1))
        && fits(usage.output_tokens, written)
        && usage.cached_tokens.saturating_add(usage.cache_write_tokens) <= usage.input_tokens
        && usage.cost.is_none_or(|cost| cost <= MOST_DOLLARS)
}

fn text_tokens(request: &ChatRequest) -> u64 {
    let in_part = |part: &Part| match part {
        Part::Text(text) => tokens_in(text),
        Part::Output(output) => tokens_in(&output.text),
        Part::Call(call) => tokens_in(&call.arguments.to_string()),
        Part::Image(_) => 0,
    };
    let in_tools = request.tools.as_ref().map_or(0, |tools| tokens_in(&serde_json::json!(tools.offered).to_string()));
    in_tools + request.messages.iter().flat_map(|message| &message.parts).map(in_part).sum::<u64>()
}

/// A run of spaces counts as one, since one token can hold it.
fn tokens_in(text: &str) -> u64 {
    crate::text::one_line(text).chars().map(|c| if c.is_ascii() { 1 } else { 3 }).sum::<u64>() / 3
}
