//! Speaks Google's generateContent API.

use std::io::Cursor;

use anyhow::Result;
use image::ImageFormat;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use super::{
    WireFormat, WireRequest, base64, count_or_zero, echoed_items, items, object_or_empty, part_text, text_or_empty,
    without_nulls,
};
use crate::domain::chat::{
    ChatReply, Message, MessagePart, Role, StopReason, Tool, ToolCall, ToolChoice, ToolOutput, Usage,
};
use crate::files::canvas::Canvas;

/// The API accepts this as the signature of a call that the model did not sign.
const UNSIGNED: &str = "skip_thought_signature_validator";
/// The finish reasons that mean a refusal.
const REFUSALS: [&str; 8] = [
    "SAFETY",
    "RECITATION",
    "PROHIBITED_CONTENT",
    "SPII",
    "BLOCKLIST",
    "LANGUAGE",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
];

pub struct Gemini;

impl WireFormat for Gemini {
    fn completion_path(&self, model: &str) -> String {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'\\').add(b'%');
        let name = utf8_percent_encode(model.trim_start_matches("models/"), ESCAPED);
        format!("/v1beta/models/{name}:generateContent")
    }

    fn models_path(&self) -> &'static str {
        "/v1beta/models"
    }

    fn body(&self, request: &WireRequest) -> Result<Value> {
        let (system, messages) = request.split_system();
        let schema = request.schema();
        let thinking = request.sampling.effort.as_deref().map(|effort| match effort {
            "none" => json!({"thinkingBudget": 0}),
            level => json!({"thinkingLevel": level.to_uppercase()}),
        });
        let mut body = json!({
            "systemInstruction": system.map(|system| json!({"parts": [{"text": system}]})),
            "contents": write_contents(messages)?,
            "generationConfig": without_nulls(json!({
                "maxOutputTokens": request.sampling.max_tokens,
                "temperature": request.temperature(),
                "thinkingConfig": thinking,
                "responseMimeType": schema.map(|_| "application/json"),
                "responseJsonSchema": schema,
            })),
        });
        if let Some(tools) = &request.chat.tools {
            let declarations: Vec<_> = tools.offered.iter().map(write_tool).collect();
            let functions = json!({"functionDeclarations": declarations});
            body["tools"] = tools.builtin.iter().cloned().chain([functions]).collect();
            body["toolConfig"] = match request.tool_choice(tools) {
                ToolChoice::Required => json!({"functionCallingConfig": {"mode": "ANY"}}),
                ToolChoice::None => json!({"functionCallingConfig": {"mode": "NONE"}}),
                _ => Value::Null,
            };
        }
        Ok(without_nulls(body))
    }

    fn reply(&self, raw: &Value) -> Option<ChatReply> {
        let candidate = &raw["candidates"][0];
        let parts = &candidate["content"]["parts"];
        let finish_reason = candidate["finishReason"].as_str();
        let block_reason = raw["promptFeedback"]["blockReason"].as_str();
        let refusal = block_reason.or(finish_reason.filter(|reason| REFUSALS.contains(reason)));
        // Google says to try again after any other finish reason, such as a malformed call.
        let is_finished = match finish_reason {
            Some(reason) => ["STOP", "MAX_TOKENS"].contains(&reason),
            None => parts[0].is_object(),
        };
        if refusal.is_none() && !(is_finished && raw["error"].is_null()) {
            return None;
        }
        let join_text = |is_thought: bool| {
            let matching = items(parts).filter(|part| (part["thought"] == true) == is_thought);
            matching.map(|part| text_or_empty(&part["text"])).collect()
        };
        let calls: Vec<_> = items(parts).filter_map(|part| part.get("functionCall")).map(read_call).collect();
        let safety_stop = calls.iter().find_map(read_safety_decision);
        Some(ChatReply {
            text: join_text(false),
            reasoning: join_text(true),
            stop: refusal.map(|reason| StopReason::Refusal(reason.to_owned())).or(safety_stop),
            calls,
            cut_short: finish_reason == Some("MAX_TOKENS"),
            ..ChatReply::default()
        })
    }

    fn usage(&self, raw: &Value) -> Option<Usage> {
        let usage = &raw["usageMetadata"];
        let prompt_tokens = usage["promptTokenCount"].as_u64()?;
        let reasoning_tokens = count_or_zero(&usage["thoughtsTokenCount"]);
        Some(Usage {
            input_tokens: prompt_tokens.saturating_add(count_or_zero(&usage["toolUsePromptTokenCount"])),
            cached_tokens: count_or_zero(&usage["cachedContentTokenCount"]),
            output_tokens: count_or_zero(&usage["candidatesTokenCount"]).saturating_add(reasoning_tokens),
            reasoning_tokens,
            ..Usage::default()
        })
    }
}

fn write_tool(Tool { name, description, parameters }: &Tool) -> Value {
    json!({"name": name, "description": description, "parametersJsonSchema": parameters})
}

/// Writes one turn for each group of consecutive messages with the same role.
fn write_contents(messages: &[Message]) -> Result<Vec<Value>> {
    let mut turns = Vec::<Value>::new();
    for group in messages.chunk_by(|a, b| a.role == b.role) {
        let previous_turn = turns.last().unwrap_or(&Value::Null);
        let mut parts = Vec::new();
        for message in group {
            match message.output() {
                Some(output) => parts.push(write_function_response(output, &message.parts, previous_turn)?),
                None => parts.extend(write_parts(message)),
            }
        }
        let role = if group[0].role == Role::Assistant { "model" } else { "user" };
        turns.push(json!({"role": role, "parts": parts}));
    }
    Ok(turns)
}

/// `calling_turn` is the turn that made the call. The response has an id only if the call had one.
fn write_function_response(output: &ToolOutput, parts: &[MessagePart], calling_turn: &Value) -> Result<Value> {
    let mut pictures = Vec::new();
    for part in parts {
        if let MessagePart::Image(image) = part {
            // The computer tool accepts its screenshot only as a PNG.
            let mut png = Cursor::new(Vec::new());
            Canvas::decode(&image.data)?.0.write_to(&mut png, ImageFormat::Png)?;
            pictures.push(json!({"inlineData": {"mimeType": "image/png", "data": base64(png.get_ref())}}));
        }
    }
    let has_id = items(&calling_turn["parts"]).any(|part| part["functionCall"]["id"] == output.id);
    let text: String = parts.iter().filter_map(part_text).collect();
    let text_field = if output.failed { "error" } else { "output" };
    let response = without_nulls(json!({
        "id": has_id.then_some(&output.id),
        "name": output.name,
        "response": without_nulls(json!({"url": output.url, text_field: text})),
        "parts": (!pictures.is_empty()).then_some(pictures),
    }));
    Ok(json!({"functionResponse": response}))
}

fn write_parts(message: &Message) -> Vec<Value> {
    let record = &message.raw_reply["candidates"][0]["content"]["parts"];
    let echoed = echoed_items(message, record, |part| part["functionCall"].is_object());
    echoed.unwrap_or_else(|| message.parts.iter().filter_map(write_part).collect())
}

fn write_part(part: &MessagePart) -> Option<Value> {
    Some(match part {
        MessagePart::Image(image) => {
            json!({"inlineData": {"mimeType": image.media_type(), "data": base64(&image.data)}})
        }
        MessagePart::Call(ToolCall { name, arguments, .. }) => {
            json!({"functionCall": {"name": name, "args": object_or_empty(arguments)}, "thoughtSignature": UNSIGNED})
        }
        other => json!({"text": part_text(other)?}),
    })
}

fn read_call(call: &Value) -> ToolCall {
    ToolCall {
        id: text_or_empty(&call["id"]),
        name: text_or_empty(&call["name"]),
        arguments: object_or_empty(&call["args"]),
        builtin: false,
    }
}

/// The computer tool marks a call that it has blocked, or that needs a person's consent.
fn read_safety_decision(call: &ToolCall) -> Option<StopReason> {
    let safety = &call.arguments["safety_decision"];
    let explanation = text_or_empty(&safety["explanation"]);
    match safety["decision"].as_str()? {
        "regular" | "allowed" => None,
        "blocked" => Some(StopReason::Refusal(explanation)),
        _ => Some(StopReason::Consent(explanation)),
    }
}
