//! Google's generateContent, for a model that signs its calls.

use serde_json::{Value, json};

use super::{Api, Call, Heard, Hit, Page, items, only, require};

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

fn check(_: &Hit, body: &Value, heard: &mut Heard) -> Result<(), String> {
    only(body, "systemInstruction contents generationConfig tools toolConfig")?;
    let config = &body["generationConfig"];
    only(config, "maxOutputTokens thinkingConfig responseMimeType responseJsonSchema")?;
    require(
        config["responseJsonSchema"].is_null() || config["responseMimeType"] == "application/json",
        "invalid MIME type",
    )?;
    let is_empty = |tool: &Value| tool["computerUse"].is_null() && items(&tool["functionDeclarations"]).is_empty();
    require(!items(&body["tools"]).iter().any(is_empty), "a tool must have one initialized field")?;
    let (is_computer, mut unanswered) = (body["tools"][0]["computerUse"].is_object(), Vec::new());
    for content in items(&body["contents"]) {
        let parts = items(&content["parts"]);
        require(!parts.is_empty(), "contents.parts must not be empty")?;
        if content["role"] == "model" {
            unanswered = Vec::from_iter(parts.iter().filter(|part| part["functionCall"].is_object()));
            let is_signed = |part: &&Value| part["thoughtSignature"] == "c2VhbGVk";
            require(unanswered.first().is_none_or(is_signed), "Function call is missing a thought_signature")?;
            heard.turns += 1;
            continue;
        }
        let (responses, rest) = parts.split_at_checked(unanswered.len()).ok_or("each call needs one response")?;
        for (response, call) in responses.iter().zip(unanswered.drain(..)) {
            let (response, call) = (&response["functionResponse"], &call["functionCall"]);
            require(
                response["name"] == call["name"] && response["id"] == call["id"],
                "a response does not match its call",
            )?;
            require(!is_computer || response["response"]["url"].is_string(), "a response must have the page's url")?;
            heard.words(response["response"].get("output").unwrap_or(&response["response"]["error"]))?;
            items(&response["parts"])
                .iter()
                .try_for_each(|part| heard.picture(&json!("image/png"), &part["inlineData"]["data"]))?;
        }
        for part in rest {
            match part.get("inlineData") {
                Some(picture) => heard.picture(&picture["mimeType"], &picture["data"])?,
                None => heard.words(&part["text"])?,
            }
        }
    }
    require(unanswered.is_empty(), "each call needs one response")
}

fn reply(_: &Call, text: &str, calls: &[Value]) -> Value {
    let mut parts = vec![json!({"text": "Thinking it over.", "thought": true})];
    parts.extend((!text.is_empty()).then(|| json!({"text": text})));
    parts.extend(calls.iter().map(|each| json!({"functionCall": {"name": each["name"], "args": each["arguments"]}})));
    let signed = parts.len() - calls.len().max(1);
    parts[signed]["thoughtSignature"] = json!("c2VhbGVk");
    json!({
        "modelVersion": API.model,
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1000, "cachedContentTokenCount": 600, "candidatesTokenCount": 15, "thoughtsTokenCount": 5},
    })
}
