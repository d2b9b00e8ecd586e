//! The stand-in for Anthropic's Messages API. Its thinking blocks are signed over all that came before them.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Api, Call, Conversation, HttpRequest, Page, enforceable_by_claude, items, require, require_only_fields};

pub const API: Api = Api {
    provider: "anthropic",
    model: "claude-opus-5-5",
    base: "",
    path: "/v1/messages",
    key_header: "x-api-key",
    check,
    reply,
    error: |status, message| {
        Page::json(json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}}))
            .status(status)
    },
};

fn check(request: &HttpRequest, body: &Value, conversation: &mut Conversation) -> Result<(), String> {
    require_only_fields(
        body,
        "model max_tokens system messages thinking output_config cache_control tools tool_choice context_management",
    )?;
    require(
        request.header("anthropic-version") == "2026-10-21" && request.header("authorization").is_empty(),
        "invalid headers",
    )?;
    require(body["max_tokens"].is_u64(), "max_tokens: Field required")?;
    require(body["tool_choice"]["type"] != "any", "tool_choice: a forced call is not supported by this model")?;
    body["output_config"].get("format").map_or(Ok(()), |format| enforceable_by_claude(&format["schema"]))?;
    let has_beta = |name: &str| request.headers.get_all("anthropic-beta").iter().any(|value| value == name);
    require(
        body["tools"][0]["type"] != "computer_20251124" || has_beta("computer-use-2025-11-24"),
        "unknown tool type",
    )?;
    require(
        body["context_management"].is_null() || has_beta("context-management-2025-06-27"),
        "context_management: Extra inputs are not permitted",
    )?;
    for edit in items(&body["context_management"]["edits"]) {
        require_only_fields(edit, "type trigger keep clear_at_least exclude_tools clear_tool_inputs")?;
        require(edit["type"] == "clear_tool_uses_20250919" && edit["keep"]["type"] == "tool_uses", "invalid edit")?;
    }
    let is_lenient = body["thinking"]["block_binding"].is_object();
    require(
        !is_lenient || has_beta("thinking-binding-controls-2026-08-01"),
        "block_binding: Extra inputs are not permitted",
    )?;
    check_messages(body, is_lenient, conversation)
}

/// A request that `is_lenient` has asked the server not to verify the signatures of thinking blocks.
fn check_messages(body: &Value, is_lenient: bool, conversation: &mut Conversation) -> Result<(), String> {
    let messages = items(&body["messages"]);
    let mut unanswered = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let blocks = items(&message["content"]);
        require(
            message["role"] == ["user", "assistant"][index % 2] && !blocks.is_empty(),
            "roles must alternate, with content",
        )?;
        require(
            blocks.iter().all(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty())),
            "blank text",
        )?;
        if message["role"] == "assistant" {
            let has_thought = blocks[0]["type"] == "thinking";
            require(
                is_lenient || !has_thought || blocks[0]["signature"] == signature(body, index),
                "Invalid signature in thinking block",
            )?;
            unanswered = Vec::from_iter(blocks.iter().filter(|block| block["type"] == "tool_use"));
            require(has_thought || unanswered.is_empty(), "a call must come back with its thinking block")?;
            conversation.turns += 1;
            continue;
        }
        let (results, rest) = blocks.split_at_checked(unanswered.len()).ok_or("tool_use without tool_result")?;
        for (result, used) in results.iter().zip(unanswered.drain(..)) {
            require(
                result["tool_use_id"] == used["id"] && result["toolset_name"] == used["toolset_name"],
                "unexpected tool_result",
            )?;
            let inside = items(&result["content"]);
            require(
                result["is_error"] != true || inside.iter().all(|block| block["type"] == "text"),
                "an error may hold only text",
            )?;
            content(inside, conversation)?;
        }
        content(rest, conversation)?;
    }
    require(unanswered.is_empty(), "tool_use without tool_result")
}

fn content(blocks: &[Value], conversation: &mut Conversation) -> Result<(), String> {
    blocks.iter().try_for_each(|block| match block["type"].as_str() {
        Some("text") => conversation.add_text(&block["text"]),
        Some("image") => conversation.add_picture(&block["source"]["media_type"], &block["source"]["data"]),
        _ => Err("unexpected block".to_owned()),
    })
}

/// Returns the signature of a turn that has this many messages before it.
fn signature(body: &Value, before: usize) -> String {
    hex::encode(Sha256::digest(json!([body["system"], body["tools"], items(&body["messages"])[..before]]).to_string()))
}

fn reply(call: &Call, text: &str, calls: &[Value]) -> Value {
    let body = &call.body;
    let mut content =
        vec![json!({"type": "thinking", "thinking": "", "signature": signature(body, items(&body["messages"]).len())})];
    if !text.is_empty() {
        content.push(json!({"type": "text", "text": text}));
    }
    for (index, each) in calls.iter().enumerate() {
        let id = format!("toolu_{}_{index}", call.step);
        let mut block = json!({"type": "tool_use", "id": id, "name": each["name"], "input": each["arguments"]});
        if !items(&body["tools"]).iter().any(|tool| tool["name"] == each["name"]) {
            block["toolset_name"] = json!("computer");
        }
        content.push(block);
    }
    let usage = json!({
        "input_tokens": 300, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 100,
        "output_tokens": 20, "output_tokens_details": {"thinking_tokens": 5},
    });
    let fields = &body["output_config"]["format"]["schema"]["properties"];
    if ["reasoning", "thought"].iter().any(|name| fields[name].is_object()) {
        let details = json!({"type": "refusal", "category": "reasoning_extraction", "explanation": null});
        return json!({
            "type": "message", "content": [], "stop_reason": "refusal", "stop_details": details, "usage": usage,
        });
    }
    let stop_reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
    json!({"type": "message", "model": body["model"], "content": content, "stop_reason": stop_reason, "usage": usage})
}
