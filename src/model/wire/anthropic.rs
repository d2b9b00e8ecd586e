//! Speaks Anthropic's Messages API.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    OptionalParam, WireFormat, WireRequest, base64, count_or_zero, echoed_items, items, object_or_empty, part_text,
    text_or_empty, without_nulls,
};
use crate::domain::chat::{ChatReply, Message, MessagePart, Role, StopReason, Tool, ToolCall, ToolChoice, Usage};
use crate::model::schema;

/// The API requires a limit, and has no default of its own.
const DEFAULT_MAX_TOKENS: u32 = 16_384;
/// This is about ten screenshots. Each clearing invalidates the cache, so it should not happen at every step.
const MIN_CLEARED_TOKENS: u32 = 12_000;
const TOOLSET: &str = "computer";
/// Any other stop reason means that the call failed.
const STOP_REASONS: [&str; 5] = ["end_turn", "stop_sequence", "tool_use", "max_tokens", "refusal"];

pub struct Anthropic;

impl WireFormat for Anthropic {
    fn completion_path(&self, _model: &str) -> String {
        "/v1/messages".to_owned()
    }

    fn models_path(&self) -> &'static str {
        "/v1/models"
    }

    fn headers(&self, body: &Value) -> Vec<(&'static str, &'static str)> {
        let mut headers = Vec::new();
        if body["thinking"]["block_binding"].is_object() {
            headers.push(("anthropic-beta", "thinking-binding-controls-2026-08-01"));
        }
        if body["context_management"].is_object() {
            headers.push(("anthropic-beta", "context-management-2025-06-27"));
        }
        if body["tools"][0]["type"] == "computer_20251124" {
            headers.push(("anthropic-beta", "computer-use-2025-11-24"));
        }
        headers.push(("anthropic-version", "2026-10-21"));
        headers
    }

    fn body(&self, request: &WireRequest) -> Result<Value> {
        let (system, messages) = request.split_system();
        let turns = write_turns(messages);
        let thinking = write_thinking(request, &turns);
        let caches = request.may_send(OptionalParam::Caching);
        let mut body = json!({
            "model": request.model,
            "max_tokens": request.sampling.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
            "system": system.map(|prompt| write_system(prompt, caches)),
            "messages": turns,
            "temperature": request.temperature(),
            "thinking": thinking,
            "output_config": write_output_config(request),
            // Writing to the cache costs extra, so a prompt that will not be sent again is not cached.
            "cache_control": (caches && request.chat.is_conversation()).then(cache_control),
        });
        if let Some(tools) = &request.chat.tools {
            body["tools"] = tools.builtin.iter().cloned().chain(tools.offered.iter().map(write_tool)).collect();
            body["tool_choice"] = match request.tool_choice(tools) {
                ToolChoice::Required => json!({"type": "any"}),
                other => json!({"type": other}),
            };
            if let Some(results_kept) = tools.results_kept
                && request.may_send(OptionalParam::ContextClearing)
            {
                body["context_management"] = write_context_clearing(results_kept, &tools.offered);
            }
        }
        Ok(without_nulls(body))
    }

    fn reply(&self, raw: &Value) -> Option<ChatReply> {
        let content = raw["content"].as_array()?;
        let stop_reason = raw["stop_reason"].as_str().unwrap_or_default();
        let stop_details = &raw["stop_details"];
        if !STOP_REASONS.contains(&stop_reason) || stop_details["category"] == "reasoning_extraction" {
            return None;
        }
        let join_field = |field: &str| content.iter().filter_map(|block| block[field].as_str()).collect();
        let refusal = stop_details["explanation"].as_str().or(stop_details["category"].as_str());
        let refusal = refusal.unwrap_or("no reason was given");
        Some(ChatReply {
            text: join_field("text"),
            reasoning: join_field("thinking"),
            calls: content.iter().filter(|block| is_call(block)).map(read_call).collect(),
            stop: (stop_reason == "refusal").then(|| StopReason::Refusal(refusal.to_owned())),
            cut_short: stop_reason == "max_tokens",
            ..ChatReply::default()
        })
    }

    fn usage(&self, raw: &Value) -> Option<Usage> {
        let usage = &raw["usage"];
        let uncached_tokens = usage["input_tokens"].as_u64()?;
        let cached_tokens = count_or_zero(&usage["cache_read_input_tokens"]);
        let cache_write_tokens = count_or_zero(&usage["cache_creation_input_tokens"]);
        Some(Usage {
            input_tokens: uncached_tokens.saturating_add(cached_tokens).saturating_add(cache_write_tokens),
            cached_tokens,
            cache_write_tokens,
            output_tokens: usage["output_tokens"].as_u64()?,
            reasoning_tokens: count_or_zero(&usage["output_tokens_details"]["thinking_tokens"]),
            cost: None,
        })
    }
}

fn write_thinking(request: &WireRequest, turns: &[Value]) -> Option<Value> {
    let mut blocks = turns.iter().flat_map(|turn| items(&turn["content"]));
    let has_thinking = blocks.any(|block| block["type"] == "thinking" || block["type"] == "redacted_thinking");
    // A thinking block is bound to everything before it, and that changes when a request is shortened to fit.
    if has_thinking && request.may_send(OptionalParam::ThinkingBinding) {
        return Some(json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}));
    }
    let effort = request.sampling.effort.as_deref()?;
    Some(json!({"type": if effort == "none" { "disabled" } else { "adaptive" }}))
}

fn write_output_config(request: &WireRequest) -> Option<Value> {
    let effort = request.sampling.effort.as_deref().filter(|effort| *effort != "none");
    let format = request.schema().map(|wanted| json!({"type": "json_schema", "schema": schema::plain(wanted)}));
    if effort.is_none() && format.is_none() {
        return None;
    }
    Some(without_nulls(json!({"effort": effort, "format": format})))
}

fn write_tool(Tool { name, description, parameters }: &Tool) -> Value {
    json!({"name": name, "description": description, "input_schema": parameters})
}

/// Asks the server to clear old screenshots. If gilnun removed them, all the thinking after them would be dropped too.
fn write_context_clearing(results_kept: usize, offered: &[Tool]) -> Value {
    let tool_names: Vec<_> = offered.iter().map(|tool| &tool.name).collect();
    json!({"edits": [{
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "tool_uses", "value": results_kept},
        "keep": {"type": "tool_uses", "value": results_kept},
        "clear_at_least": {"type": "input_tokens", "value": MIN_CLEARED_TOKENS},
        "exclude_tools": tool_names,
    }]})
}

pub(super) fn cache_control() -> Value {
    json!({"type": "ephemeral"})
}

pub(super) fn write_system(prompt: &str, caches: bool) -> Value {
    json!([without_nulls(json!({"type": "text", "text": prompt, "cache_control": caches.then(cache_control)}))])
}

/// Joins consecutive messages from the same side, because the outputs of one turn's calls must go in one message.
fn write_turns(messages: &[Message]) -> Vec<Value> {
    let is_assistant = |message: &Message| message.role == Role::Assistant;
    let write_turn = |group: &[Message]| {
        let role = if group.iter().any(is_assistant) { "assistant" } else { "user" };
        let content: Vec<_> = group.iter().flat_map(write_blocks).collect();
        json!({"role": role, "content": content})
    };
    messages.chunk_by(|a, b| is_assistant(a) == is_assistant(b)).map(write_turn).collect()
}

fn write_blocks(message: &Message) -> Vec<Value> {
    let echoed = echoed_items(message, &message.raw_reply["content"], is_call);
    let mut content = echoed.unwrap_or_else(|| message.parts.iter().filter_map(write_block).collect());
    // The API refuses a blank text, even one that it wrote itself.
    content.retain(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
    let Some(output) = message.output() else { return content };

    // An error may hold only text, so its screenshot comes after it.
    let mut trailing_images = Vec::new();
    if output.failed {
        trailing_images.extend(content.extract_if(.., |block| block["type"] == "image"));
    }
    let mut blocks = vec![without_nulls(json!({
        "type": "tool_result",
        "tool_use_id": output.id,
        "toolset_name": output.builtin.then_some(TOOLSET),
        "is_error": output.failed,
        "content": content,
    }))];
    blocks.extend(trailing_images);
    blocks
}

fn write_block(part: &MessagePart) -> Option<Value> {
    Some(match part {
        MessagePart::Image(image) => {
            let source = json!({"type": "base64", "media_type": image.media_type(), "data": base64(&image.data)});
            json!({"type": "image", "source": source})
        }
        MessagePart::Call(ToolCall { id, name, arguments, builtin }) => without_nulls(json!({
            "type": "tool_use",
            "id": id,
            "name": name,
            "input": object_or_empty(arguments),
            "toolset_name": builtin.then_some(TOOLSET),
        })),
        other => json!({"type": "text", "text": part_text(other)?}),
    })
}

fn is_call(block: &Value) -> bool {
    block["type"] == "tool_use"
}

fn read_call(block: &Value) -> ToolCall {
    ToolCall {
        id: text_or_empty(&block["id"]),
        name: text_or_empty(&block["name"]),
        arguments: block["input"].clone(),
        builtin: block["toolset_name"] == TOOLSET,
    }
}
