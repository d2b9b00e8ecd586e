//! Reads the usage in OpenAI's two APIs, and in the servers that imitate them. It knows no prices.

use serde_json::Value;

use super::count_or_zero;
use crate::domain::chat::Usage;

/// The names for tokens read from the cache: OpenAI's and Moonshot's, then DeepSeek's, LiteLLM's, Mistral's and xAI's.
const CACHE_READS: [&str; 5] = [
    "cached_tokens",
    "prompt_cache_hit_tokens",
    "cache_read_input_tokens",
    "num_cached_tokens",
    "cached_prompt_text_tokens",
];
const CACHE_WRITES: [&str; 4] =
    ["cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens", "created_cache_tokens"];

/// The two APIs count alike, but have different words for the `input` and the `output` of a call.
pub fn parse(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let stated_input = usage[format!("{input}_tokens")].as_u64()?;
    let stated_output = usage[format!("{output}_tokens")].as_u64()?;
    let cached_tokens = largest_count(usage, input, &CACHE_READS);
    let cache_write_tokens = largest_count(usage, input, &CACHE_WRITES);
    // A gateway to Anthropic may pass on an input count that leaves the cache out.
    let in_cache = cached_tokens.saturating_add(cache_write_tokens);
    let input_tokens = if in_cache > stated_input { stated_input.saturating_add(in_cache) } else { stated_input };
    // Some servers count reasoning only in the total.
    let unstated = count_or_zero(&usage["total_tokens"]).saturating_sub(input_tokens).saturating_sub(stated_output);
    Some(Usage {
        input_tokens,
        cached_tokens,
        cache_write_tokens,
        output_tokens: stated_output.saturating_add(unstated),
        reasoning_tokens: largest_count(usage, output, &["reasoning_tokens"]).max(unstated),
        cost: None,
    })
}

/// Returns the largest count under any of these names, in the usage itself or in its details for one side of the call.
fn largest_count(usage: &Value, side: &str, names: &[&str]) -> u64 {
    let details = &usage[format!("{side}_tokens_details")];
    let counts = names.iter().flat_map(|name| [&details[name], &usage[name]]).map(count_or_zero);
    counts.max().unwrap_or_default()
}
