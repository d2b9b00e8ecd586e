//! The stand-in for OpenAI's Responses API, with a reasoning model behind it.

use serde_json::{Value, json};

use super::{Api, Call, Conversation, HttpRequest, chat, enforceable, items, require, require_only_fields};

pub const API: Api = Api { provider: "openai", model: "gpt-5.4", path: "/responses", check, reply, ..chat::COMPAT };

fn check(_: &HttpRequest, body: &Value, conversation: &mut Conversation) -> Result<(), String> {
    require(body["temperature"].is_null(), "Unsupported parameter: 'temperature' is not supported with this model.")?;
    require_only_fields(
        body,
        "model instructions input store max_output_tokens reasoning text tools tool_choice \
         prompt_cache_key prompt_cache_options service_tier",
    )?;
    require(
        body["prompt_cache_options"].is_null() || body["model"] != API.model,
        "prompt_cache_options is not supported on this model",
    )?;
    body.get("reasoning").map_or(Ok(()), |reasoning| require_only_fields(reasoning, "effort summary context"))?;
    require(body["prompt_cache_key"].as_str().is_none_or(|key| key.len() <= 64), "string too long")?;
    body.get("text").map_or(Ok(()), |text| enforceable(&text["format"]["schema"], true))?;
    for tool in items(&body["tools"]) {
        require_only_fields(
            tool,
            if tool["type"] == "computer" { "type" } else { "type name description parameters strict" },
        )?;
    }
    let pictures = items(&body["input"])
        .iter()
        .flat_map(|item| items(&item["content"]))
        .filter(|part| part["type"] == "input_image");
    require(
        body["tools"][0]["type"] != "computer" || pictures.count() < 2,
        "Computer tool cannot use multiple image inputs",
    )?;
    let mut unanswered = Vec::new();
    let mut has_reasoned = false;
    for item in items(&body["input"]) {
        let kind = item["type"].as_str().unwrap_or("message");
        require(
            item["id"].is_null() || has_reasoned || kind == "reasoning",
            "An item was provided without its required 'reasoning' item",
        )?;
        match kind {
            "reasoning" => {
                require(item["encrypted_content"] == "sealed", "Items are not persisted when `store` is false")?;
                has_reasoned = true;
                conversation.turns += 1;
            }
            "function_call" | "computer_call" => unanswered.push((format!("{kind}_output"), &item["call_id"])),
            "function_call_output" | "computer_call_output" => {
                let call = unanswered.iter().position(|call| *call == (kind.to_owned(), &item["call_id"]));
                unanswered.remove(call.ok_or("No tool call found for this output")?);
                match kind {
                    "computer_call_output" => conversation.add_picture_url(&item["output"]["image_url"])?,
                    _ => content(&item["output"], conversation)?,
                }
                has_reasoned = false;
            }
            "message" if item["role"] == "user" => content(&item["content"], conversation)?,
            "message" if item["role"] == "developer" => content(&item["content"], &mut Conversation::default())?,
            _ => require(item["role"] == "assistant", "invalid item")?,
        }
    }
    require(unanswered.is_empty(), "No tool output found for a call")
}

fn content(parts: &Value, conversation: &mut Conversation) -> Result<(), String> {
    parts.as_array().ok_or("content is required")?.iter().try_for_each(|part| match part["type"].as_str() {
        Some("input_text") => conversation.add_text(&part["text"]),
        Some("input_image") => conversation.add_picture_url(&part["image_url"]),
        _ => Err("unknown part".to_owned()),
    })
}

fn reply(call: &Call, text: &str, calls: &[Value]) -> Value {
    let step = call.step;
    let mut output =
        vec![json!({"type": "reasoning", "id": format!("rs_{step}"), "summary": [], "encrypted_content": "sealed"})];
    if !text.is_empty() {
        let content = json!([{"type": "output_text", "text": enforced(call, text), "annotations": []}]);
        let phase = if calls.is_empty() { "final_answer" } else { "commentary" };
        output.push(json!({
            "type": "message", "id": "msg", "role": "assistant", "status": "completed",
            "phase": phase, "content": content,
        }));
    }
    for (index, each) in calls.iter().enumerate() {
        let mut item = if each["name"] == "computer" {
            json!({"type": "computer_call", "actions": each["arguments"]["actions"], "pending_safety_checks": []})
        } else {
            json!({"type": "function_call", "name": each["name"], "arguments": each["arguments"].to_string()})
        };
        item["id"] = json!("item");
        item["call_id"] = json!(format!("call_{step}_{index}"));
        item["status"] = json!("completed");
        output.push(item);
    }
    let usage = json!({
        "input_tokens": 1000, "input_tokens_details": {"cached_tokens": 600},
        "output_tokens": 20, "output_tokens_details": {"reasoning_tokens": 5},
    });
    json!({"status": "completed", "model": call.body["model"], "error": null, "output": output, "usage": usage})
}

/// Returns the reply as a strict schema would shape it, with null in each field that the reply does not use.
fn enforced(call: &Call, text: &str) -> String {
    let Ok(mut object @ Value::Object(_)) = serde_json::from_str(text) else { return text.to_owned() };
    let schema = &call.body["text"]["format"]["schema"];
    assert!(
        schema["properties"]["action"].is_null()
            || items(&schema["properties"]["action"]["enum"]).contains(&object["action"])
    );
    for name in items(&schema["required"]) {
        object.as_object_mut().unwrap().entry(name.as_str().unwrap()).or_insert(Value::Null);
    }
    object.to_string()
}
