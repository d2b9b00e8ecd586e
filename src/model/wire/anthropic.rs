//! Anthropic's Messages.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Order, Param, Wire, base64, count, echoed, items, present, sendable, text, words};
use crate::domain::chat::{Call, Message, Part, Reply, Role, Stop, Tool, ToolChoice, Usage};
use crate::model::schema;

/// The API has no default.
const USUAL_MAX_TOKENS: u32 = 16_384;
/// About ten screenshots. Each clearing spoils the cache, so it should not come at every step.
const TOKENS_CLEARED_TOGETHER: u32 = 12_000;
const TOOLSET: &str = "computer";

pub struct Anthropic;

impl Wire for Anthropic {
    fn path(&self, _: &str) -> String {
        "/v1/messages".to_owned()
    }

    fn listing(&self) -> &'static str {
        "/v1/models"
    }

    fn headers(&self, body: &Value) -> Vec<(&'static str, &'static str)> {
        let betas = [
            (body["thinking"]["block_binding"].is_object(), "thinking-binding-controls-2026-08-01"),
            (body["context_management"].is_object(), "context-management-2025-06-27"),
            (body["tools"][0]["type"] == "computer_20251124", "computer-use-2025-11-24"),
        ];
        let betas = betas.into_iter().filter(|(is_used, _)| *is_used).map(|(_, name)| ("anthropic-beta", name));
        betas.chain([("anthropic-version", "2026-10-21")]).collect()
    }

    fn body(&self, order: &Order) -> Result<Value> {
        let ((prompt, messages), sampling) = (order.messages(), order.sampling);
        let (turns, caches) = (turns(messages), order.may_send(Param::Caching));
        let effort = sampling.effort.as_deref().filter(|effort| *effort != "none");
        let format = order.schema().map(|wanted| json!({"type": "json_schema", "schema": schema::plain(wanted)}));
        let is_thinking = |block: &Value| block["type"] == "thinking" || block["type"] == "redacted_thinking";
        let thinking = match &sampling.effort {
            // Thinking is bound to all that came before it, which changes when a request is shortened to fit.
            _ if turns.iter().flat_map(|turn| items(&turn["content"])).any(is_thinking)
                && order.may_send(Param::Binding) =>
            {
                json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}})
            }
            Some(_) => json!({"type": if effort.is_some() { "adaptive" } else { "disabled" }}),
            None => Value::Null,
        };
        let mut body = json!({
            "model": order.model,
            "max_tokens": sampling.max_tokens.unwrap_or(USUAL_MAX_TOKENS),
            "system": prompt.map(|prompt| system(prompt, caches)),
            "messages": turns,
            "temperature": order.temperature(),
            "thinking": thinking,
            "output_config": (effort.is_some() || format.is_some()).then(|| present(json!({"effort": effort, "format": format}))),
            // Writing to the cache costs extra, so a prompt that will not be sent again is not written.
            "cache_control": (caches && order.request.is_conversation()).then(cache_mark),
        });
        if let Some(tools) = &order.request.tools {
            let function = |Tool { name, description, parameters }: &Tool| json!({"name": name, "description": description, "input_schema": parameters});
            body["tools"] = tools.builtin.iter().cloned().chain(tools.offered.iter().map(function)).collect();
            body["tool_choice"] = match order.choice(tools) {
                ToolChoice::Required => json!({"type": "any"}),
                other => json!({"type": other}),
            };
            if let Some(kept) = tools.results_kept.filter(|_| order.may_send(Param::Clearing)) {
                body["context_management"] = clearing(kept, &tools.offered);
            }
        }
        Ok(present(body))
    }

    fn reply(&self, raw: &Value) -> Option<Reply> {
        let (content, ending) = (raw["content"].as_array()?, raw["stop_reason"].as_str().unwrap_or_default());
        let is_finished = ["end_turn", "stop_sequence", "tool_use", "max_tokens", "refusal"].contains(&ending);
        if !is_finished || raw["stop_details"]["category"] == "reasoning_extraction" {
            return None;
        }
        let joined = |field: &str| content.iter().filter_map(|block| block[field].as_str()).collect();
        let why = ["explanation", "category"].iter().find_map(|field| raw["stop_details"][field].as_str());
        let call = |block: &Value| Call {
            id: text(&block["id"]),
            name: text(&block["name"]),
            arguments: block["input"].clone(),
            builtin: block["toolset_name"] == TOOLSET,
        };
        Some(Reply {
            text: joined("text"),
            reasoning: joined("thinking"),
            calls: content.iter().filter(|block| block["type"] == "tool_use").map(call).collect(),
            stop: (ending == "refusal").then(|| Stop::Refusal(why.unwrap_or("no reason was given").to_owned())),
            cut_short: ending == "max_tokens",
            ..Reply::default()
        })
    }

    fn usage(&self, raw: &Value) -> Option<Usage> {
        let usage = &raw["usage"];
        let (read, written) = (count(&usage["cache_read_input_tokens"]), count(&usage["cache_creation_input_tokens"]));
        Some(Usage {
            input_tokens: usage["input_tokens"].as_u64()?.saturating_add(read).saturating_add(written),
            cached_tokens: read,
            cache_write_tokens: written,
            output_tokens: usage["output_tokens"].as_u64()?,
            reasoning_tokens: count(&usage["output_tokens_details"]["thinking_tokens"]),
            cost: None,
        })
    }
}

/// Has the server clear old screenshots. If gilnun took them out, all the thinking after them would be dropped too.
fn clearing(kept: usize, offered: &[Tool]) -> Value {
    json!({"edits": [{
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "tool_uses", "value": kept},
        "keep": {"type": "tool_uses", "value": kept},
        "clear_at_least": {"type": "input_tokens", "value": TOKENS_CLEARED_TOGETHER},
        "exclude_tools": Vec::from_iter(offered.iter().map(|tool| &tool.name)),
    }]})
}

pub(super) fn cache_mark() -> Value {
    json!({"type": "ephemeral"})
}

pub(super) fn system(prompt: &str, caches: bool) -> Value {
    json!([present(json!({"type": "text", "text": prompt, "cache_control": caches.then(cache_mark)}))])
}

/// The outputs of one turn's calls go in one message.
fn turns(messages: &[Message]) -> Vec<Value> {
    let is_own = |message: &Message| message.role == Role::Assistant;
    let turn = |run: &[Message]| {
        let role = if run.iter().any(is_own) { "assistant" } else { "user" };
        json!({"role": role, "content": Vec::from_iter(run.iter().flat_map(blocks))})
    };
    messages.chunk_by(|a, b| is_own(a) == is_own(b)).map(turn).collect()
}

fn blocks(message: &Message) -> Vec<Value> {
    let own = echoed(message, &message.echo["content"], |block| block["type"] == "tool_use");
    let mut content = own.unwrap_or_else(|| message.parts.iter().filter_map(block).collect());
    // The API refuses a text that is blank, even one of its own.
    content.retain(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
    let Some(output) = message.output() else { return content };
    // An error may hold only text, so its screenshot comes after it.
    let after = if output.failed {
        Vec::from_iter(content.extract_if(.., |block| block["type"] == "image"))
    } else {
        Vec::new()
    };
    let result = json!({
        "type": "tool_result", "tool_use_id": output.id, "toolset_name": output.builtin.then_some(TOOLSET),
        "is_error": output.failed, "content": content,
    });
    [vec![present(result)], after].concat()
}

fn block(part: &Part) -> Option<Value> {
    Some(match part {
        Part::Image(image) => {
            json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type(), "data": base64(&image.data)}})
        }
        Part::Call(Call { id, name, arguments, builtin }) => present(json!({
            "type": "tool_use", "id": id, "name": name, "input": sendable(arguments), "toolset_name": builtin.then_some(TOOLSET),
        })),
        other => json!({"type": "text", "text": words(other)?}),
    })
}
