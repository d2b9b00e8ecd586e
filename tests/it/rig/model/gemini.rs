//! The stand-in for Google's generateContent API. Its tool calls are signed.

use serde_json::{Value, json};

use super::{Api, Call, Conversation, HttpRequest, Page, items, require, require_only_fields};

pub const API: Api = Api {
    provider: "google",
    model: "gemini-3.8-flash",
    base: "",
    path: "/v1beta/models/gemini-3.8-flash:generateContent",
    key_header: "x-goog-api-key",
    check,
    reply,
    error: |status, message| {
        let (status, details) =
            if status == 401 { (400, json!([{"reason": "API_KEY_INVALID"}])) } else { (status, json!([])) };
        Page::json(json!({"error": {"code": status, "message": message, "details": details}})).status(status)
    },
};

fn check(_: &HttpRequest, body: &Value, conversation: &mut Conversation) -> Result<(), String> {
    require_only_fields(body, "systemInstruction contents generationConfig tools toolConfig")?;
    let config = &body["generationConfig"];
    require_only_fields(config, "maxOutputTokens thinkingConfig responseMimeType responseJsonSchema")?;
    require(
        config["responseJsonSchema"].is_null() || config["responseMimeType"] == "application/json",
        "invalid MIME type",
    )?;
    let is_empty = |tool: &Value| tool["computerUse"].is_null() && items(&tool["functionDeclarations"]).is_empty();
    require(!items(&body["tools"]).iter().any(is_empty), "a tool must have one initialized field")?;
    let is_computer = body["tools"][0]["computerUse"].is_object();
    let mut unanswered = Vec::new();
    for content in items(&body["contents"]) {
        let parts = items(&content["parts"]);
        require(!parts.is_empty(), "contents.parts must not be empty")?;
        if content["role"] == "model" {
            unanswered = Vec::from_iter(parts.iter().filter(|part| part["functionCall"].is_object()));
            let is_signed = |part: &&Value| part["thoughtSignature"] == "c2VhbGVk";
            require(unanswered.first().is_none_or(is_signed), "Function call is missing a thought_signature")?;
            conversation.turns += 1;
            continue;
        }
        let (responses, rest) = parts.split_at_checked(unanswered.len()).ok_or("each call needs one response")?;
        for (response, call) in responses.iter().zip(unanswered.drain(..)) {
            let response = &response["functionResponse"];
            let call = &call["functionCall"];
            require(
                response["name"] == call["name"] && response["id"] == call["id"],
                "a response does not match its call",
            )?;
            require(!is_computer || response["response"]["url"].is_string(), "a response must have the page's url")?;
            conversation.add_text(response["response"].get("output").unwrap_or(&response["response"]["error"]))?;
            for part in items(&response["parts"]) {
                conversation.add_picture(&json!("image/png"), &part["inlineData"]["data"])?;
            }
        }
        for part in rest {
            match part.get("inlineData") {
                Some(picture) => conversation.add_picture(&picture["mimeType"], &picture["data"])?,
                None => conversation.add_text(&part["text"])?,
            }
        }
    }
    require(unanswered.is_empty(), "each call needs one response")
}

fn reply(_: &Call, text: &str, calls: &[Value]) -> Value {
    let mut parts = vec![json!({"text": "Thinking it over.", "thought": true})];
    if !text.is_empty() {
        parts.push(json!({"text": text}));
    }
    parts.extend(calls.iter().map(|each| json!({"functionCall": {"name": each["name"], "args": each["arguments"]}})));
    let signed = parts.len() - calls.len().max(1);
    parts[signed]["thoughtSignature"] = json!("c2VhbGVk");
    json!({
        "modelVersion": API.model,
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": 1000, "cachedContentTokenCount": 600,
            "candidatesTokenCount": 15, "thoughtsTokenCount": 5,
        },
    })
}
