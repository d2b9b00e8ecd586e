//! Google's generateContent.

use std::io::Cursor;

use anyhow::Result;
use image::ImageFormat;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Order, Wire, base64, count, echoed, items, present, sendable, text, words};
use crate::domain::chat::{Call, Message, Output, Part, Reply, Role, Stop, Tool, ToolChoice, Usage};
use crate::files::canvas::Canvas;

/// The API's own mark for a call that the model did not sign.
const UNSIGNED: &str = "skip_thought_signature_validator";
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

impl Wire for Gemini {
    fn path(&self, model: &str) -> String {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'\\').add(b'%');
        let name = utf8_percent_encode(model.trim_start_matches("models/"), ESCAPED);
        format!("/v1beta/models/{name}:generateContent")
    }

    fn listing(&self) -> &'static str {
        "/v1beta/models"
    }

    fn body(&self, order: &Order) -> Result<Value> {
        let ((system, messages), sampling, schema) = (order.messages(), order.sampling, order.schema());
        let thinking = sampling.effort.as_deref().map(|effort| match effort {
            "none" => json!({"thinkingBudget": 0}),
            level => json!({"thinkingLevel": level.to_uppercase()}),
        });
        let mut body = json!({
            "systemInstruction": system.map(|system| json!({"parts": [{"text": system}]})),
            "contents": contents(messages)?,
            "generationConfig": present(json!({
                "maxOutputTokens": sampling.max_tokens,
                "temperature": order.temperature(),
                "thinkingConfig": thinking,
                "responseMimeType": schema.map(|_| "application/json"),
                "responseJsonSchema": schema,
            })),
        });
        if let Some(tools) = &order.request.tools {
            let function = |Tool { name, description, parameters }: &Tool| json!({"name": name, "description": description, "parametersJsonSchema": parameters});
            let functions = json!({"functionDeclarations": Vec::from_iter(tools.offered.iter().map(function))});
            body["tools"] = tools.builtin.iter().cloned().chain([functions]).collect();
            let mode = match order.choice(tools) {
                ToolChoice::Required => Some("ANY"),
                ToolChoice::None => Some("NONE"),
                _ => None,
            };
            body["toolConfig"] = json!(mode.map(|mode| json!({"functionCallingConfig": {"mode": mode}})));
        }
        Ok(present(body))
    }

    fn reply(&self, raw: &Value) -> Option<Reply> {
        let (candidate, blocked) = (&raw["candidates"][0], raw["promptFeedback"]["blockReason"].as_str());
        let ending = candidate["finishReason"].as_str();
        let refusal = blocked.or(ending.filter(|ending| REFUSALS.contains(ending)));
        // Any other ending, such as a malformed call, is one that Google says to try again.
        let is_finished = ending
            .map_or(candidate["content"]["parts"][0].is_object(), |ending| ["STOP", "MAX_TOKENS"].contains(&ending));
        if refusal.is_none() && !(is_finished && raw["error"].is_null()) {
            return None;
        }
        let parts = || items(&candidate["content"]["parts"]);
        let joined = |thought: bool| {
            parts().filter(|part| (part["thought"] == true) == thought).map(|part| text(&part["text"])).collect()
        };
        let call = |call: &Value| Call {
            id: text(&call["id"]),
            name: text(&call["name"]),
            arguments: sendable(&call["args"]),
            builtin: false,
        };
        let calls = Vec::from_iter(parts().filter_map(|part| part.get("functionCall")).map(call));
        let mut decisions = calls.iter().map(|call| &call.arguments["safety_decision"]);
        let stop = decisions.find_map(|asked| match asked["decision"].as_str()? {
            "regular" | "allowed" => None,
            "blocked" => Some(Stop::Refusal(text(&asked["explanation"]))),
            _ => Some(Stop::Consent(text(&asked["explanation"]))),
        });
        Some(Reply {
            text: joined(false),
            reasoning: joined(true),
            stop: refusal.map(|reason| Stop::Refusal(reason.to_owned())).or(stop),
            calls,
            cut_short: ending == Some("MAX_TOKENS"),
            ..Reply::default()
        })
    }

    fn usage(&self, raw: &Value) -> Option<Usage> {
        let (usage, thoughts) = (&raw["usageMetadata"], count(&raw["usageMetadata"]["thoughtsTokenCount"]));
        Some(Usage {
            input_tokens: usage["promptTokenCount"].as_u64()?.saturating_add(count(&usage["toolUsePromptTokenCount"])),
            cached_tokens: count(&usage["cachedContentTokenCount"]),
            output_tokens: count(&usage["candidatesTokenCount"]).saturating_add(thoughts),
            reasoning_tokens: thoughts,
            ..Usage::default()
        })
    }
}

fn contents(messages: &[Message]) -> Result<Vec<Value>> {
    let mut contents = Vec::<Value>::new();
    for run in messages.chunk_by(|a, b| a.role == b.role) {
        let (mut parts, turn) = (Vec::new(), contents.last().unwrap_or(&Value::Null));
        for message in run {
            let own = echoed(message, &message.echo["candidates"][0]["content"]["parts"], |part| {
                part["functionCall"].is_object()
            });
            match message.output() {
                Some(output) => parts.push(response(output, &message.parts, turn)?),
                None => parts.extend(own.unwrap_or_else(|| message.parts.iter().filter_map(part).collect())),
            }
        }
        contents.push(json!({"role": if run[0].role == Role::Assistant { "model" } else { "user" }, "parts": parts}));
    }
    Ok(contents)
}

/// `turn` is the one with the call, which may have had no id. The computer tool takes its screenshot only as a PNG.
fn response(output: &Output, parts: &[Part], turn: &Value) -> Result<Value> {
    let mut pictures = Vec::new();
    for part in parts {
        if let Part::Image(image) = part {
            let mut png = Cursor::new(Vec::new());
            Canvas::of(&image.data)?.0.write_to(&mut png, ImageFormat::Png)?;
            pictures.push(json!({"inlineData": {"mimeType": "image/png", "data": base64(png.get_ref())}}));
        }
    }
    let has_id = items(&turn["parts"]).any(|part| part["functionCall"]["id"] == output.id);
    let said = String::from_iter(parts.iter().filter_map(words));
    Ok(json!({"functionResponse": present(json!({
        "id": has_id.then_some(&output.id),
        "name": output.name,
        "response": present(json!({"url": output.url, (if output.failed { "error" } else { "output" }): said})),
        "parts": Some(pictures).filter(|pictures| !pictures.is_empty()),
    }))}))
}

fn part(part: &Part) -> Option<Value> {
    Some(match part {
        Part::Image(image) => json!({"inlineData": {"mimeType": image.media_type(), "data": base64(&image.data)}}),
        Part::Call(Call { name, arguments, .. }) => {
            json!({"functionCall": {"name": name, "args": sendable(arguments)}, "thoughtSignature": UNSIGNED})
        }
        other => json!({"text": words(other)?}),
    })
}
