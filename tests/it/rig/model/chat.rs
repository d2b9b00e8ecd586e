//! The stand-in for the Chat Completions API, as vLLM, OpenRouter and Ollama serve it.

use regex::Regex;
use serde_json::{Value, json};

use super::{Api, Call, Conversation, Model, enforceable_by_claude, items, require, require_only_fields};

const COMMON: &str = "model messages max_tokens temperature top_p response_format tools";

pub const COMPAT: Api = Api {
    provider: "compat",
    model: "org/stand-in",
    base: "/v1",
    path: "/chat/completions",
    key_header: "authorization",
    check: |_, body, conversation| check(body, "tool_choice reasoning_effort top_k chat_template_kwargs", conversation),
    reply,
    error: |status, message| Model::error(status, "invalid_request_error", message),
};

pub const OPENROUTER: Api = Api {
    provider: "openrouter",
    model: "anthropic/claude-sonnet-5.5",
    base: "/api/v1",
    check: |_, body, conversation| {
        let mut turns = items(&body["messages"]).iter().filter(|message| message["role"] == "assistant");
        require(
            turns.all(|turn| turn["reasoning_details"] == reasoning()),
            "reasoning_details must be sent back unchanged",
        )?;
        body.get("response_format").map_or(Ok(()), |format| enforceable_by_claude(&format["json_schema"]["schema"]))?;
        check(body, "tool_choice reasoning provider cache_control", conversation)
    },
    reply: |call, text, calls| {
        let mut body = reply(call, text, calls);
        body["choices"][0]["message"]["reasoning_details"] = reasoning();
        body["usage"]["cost"] = json!(0.002);
        body["usage"]["prompt_tokens_details"] = json!({"cached_tokens": 600});
        body["usage"]["completion_tokens_details"] = json!({"reasoning_tokens": 5});
        body
    },
    ..COMPAT
};

pub const OLLAMA: Api = Api {
    provider: "ollama",
    model: "gemma4:12b",
    base: "",
    path: "/v1/chat/completions",
    key_header: "",
    check: |_, body, conversation| check(body, "reasoning_effort", conversation),
    ..COMPAT
};

fn reasoning() -> Value {
    json!([{"type": "reasoning.encrypted", "data": "sealed", "format": "anthropic-claude-v1", "index": 0}])
}

fn check(body: &Value, own_fields: &str, conversation: &mut Conversation) -> Result<(), String> {
    require_only_fields(body, &format!("{COMMON} {own_fields}"))?;
    let schema = &body["response_format"]["json_schema"];
    require(
        body["response_format"].is_null() || (schema["name"].is_string() && schema["schema"].is_object()),
        "invalid response_format",
    )?;
    let is_function = |tool: &Value| {
        tool["type"] == "function"
            && tool["function"]["name"].is_string()
            && tool["function"]["parameters"]["type"] == "object"
    };
    let has_tools = !items(&body["tools"]).is_empty() && items(&body["tools"]).iter().all(is_function);
    let is_choice = ["auto", "none", "required"].iter().any(|choice| body["tool_choice"] == *choice);
    require(
        has_tools != body["tools"].is_null() && (body["tool_choice"].is_null() || has_tools && is_choice),
        "invalid tools",
    )?;
    // vLLM leaves a conversation's form to the model's template, so earlier calls may be in its text.
    let is_templated = body["chat_template_kwargs"].is_object() && has_tools;
    let mut unanswered: Vec<&Value> = Vec::new();
    for message in body["messages"].as_array().ok_or("messages is required")? {
        match message["role"].as_str() {
            Some("tool") if is_templated => content(&message["content"], conversation)?,
            Some("tool") if unanswered.contains(&&message["tool_call_id"]) => {
                unanswered.retain(|id| **id != message["tool_call_id"]);
                conversation.add_text(&message["content"])?;
            }
            _ if !unanswered.is_empty() => break,
            Some("assistant") => {
                let calls = items(&message["tool_calls"]);
                let is_whole = |call: &Value| {
                    call["id"].as_str().is_some_and(|id| !id.is_empty()) && call["function"]["arguments"].is_string()
                };
                require(
                    calls.iter().all(is_whole) && (!calls.is_empty() || message["content"].is_string()),
                    "invalid tool_calls",
                )?;
                unanswered = calls.iter().map(|call| &call["id"]).collect();
                conversation.turns += 1;
            }
            Some("system") => content(&message["content"], &mut Conversation::default())?,
            Some("user") => content(&message["content"], conversation)?,
            _ => return Err("invalid message".to_owned()),
        }
    }
    require(unanswered.is_empty(), "each tool call must be followed by its output")
}

fn content(content: &Value, conversation: &mut Conversation) -> Result<(), String> {
    let Some(parts) = content.as_array() else { return conversation.add_text(content) };
    parts.iter().try_for_each(|part| match part["type"].as_str() {
        Some("text") => conversation.add_text(&part["text"]),
        Some("image_url") => conversation.add_picture_url(&part["image_url"]["url"]),
        _ => Err("unknown part".to_owned()),
    })
}

/// Takes tool calls out of the text, as vLLM's parser for Qwen does. If `tool_choice` is `none`, it then drops them.
fn reply(call: &Call, text: &str, calls: &[Value]) -> Value {
    let is_parsed = call.body["tools"].is_array() && text.contains("<function=");
    let mut body = match text.split_once("<tool_call>").filter(|_| is_parsed) {
        Some((before, _)) if call.body["tool_choice"] == "none" => message(call, before, &[]),
        Some((before, written)) => message(call, before, &[parsed(written)]),
        None => message(call, text, calls),
    };
    body["model"] = call.body["model"].clone();
    body
}

fn parsed(written: &str) -> Value {
    let name = &Regex::new(r"<function=(\w+)>").unwrap().captures(written).unwrap()[1];
    let parameters = Regex::new(r"(?s)<parameter=(\w+)>(.*?)</parameter>").unwrap();
    let value = |text: &str| serde_json::from_str(text).unwrap_or(json!(text));
    let arguments = parameters.captures_iter(written).map(|found| (found[1].to_owned(), value(found[2].trim())));
    json!({"name": name, "arguments": Value::from_iter(arguments)})
}

fn message(call: &Call, text: &str, calls: &[Value]) -> Value {
    let written = |(index, each): (usize, &Value)| {
        let arguments = each["arguments"].as_str().map_or_else(|| each["arguments"].to_string(), str::to_owned);
        let id = format!("call_{}_{index}", call.step);
        json!({"id": id, "type": "function", "function": {"name": each["name"], "arguments": arguments}})
    };
    match calls {
        [] => completion(json!({"role": "assistant", "content": text}), "stop"),
        _ => {
            let calls = Vec::from_iter(calls.iter().enumerate().map(written));
            let text = Some(text).filter(|text| !text.is_empty());
            completion(json!({"role": "assistant", "content": text, "tool_calls": calls}), "tool_calls")
        }
    }
}

pub fn completion(message: Value, finish_reason: &str) -> Value {
    json!({
        "choices": [{"index": 0, "finish_reason": finish_reason, "message": message}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 20, "total_tokens": 1020},
    })
}
