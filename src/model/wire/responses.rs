//! Speaks OpenAI's Responses API. Nothing is stored at OpenAI, so each request carries the earlier turns' encrypted
//! reasoning.

use std::sync::LazyLock;

use anyhow::Result;
use image::RgbImage;
use regex::Regex;
use serde_json::{Value, json};

use super::{
    OptionalParam, WireFormat, WireRequest, data_url, echoed_items, items, object_or_empty, openai_usage,
    parse_arguments, part_text, text_or_empty, without_nulls,
};
use crate::domain::chat::{ChatReply, Message, MessagePart, Role, StopReason, Tool, ToolCall, ToolOutput, Usage};
use crate::files::canvas::Canvas;
use crate::model::schema;
use crate::text::{digest, pattern};

pub struct Responses;

impl WireFormat for Responses {
    fn completion_path(&self, _model: &str) -> String {
        "/responses".to_owned()
    }

    fn models_path(&self) -> &'static str {
        "/models"
    }

    fn body(&self, request: &WireRequest) -> Result<Value> {
        let (system, messages) = request.split_system();
        let sampling = request.sampling;
        let is_conversation = request.chat.is_conversation();
        let has_computer_tool = request.chat.tools.as_ref().is_some_and(|tools| tools.builtin.is_some());
        let keeps_reasoning = has_computer_tool && request.may_send(OptionalParam::ReasoningContext);
        let reasoning =
            without_nulls(json!({"effort": sampling.effort, "context": keeps_reasoning.then_some("all_turns")}));
        let mut input = Vec::new();
        for message in messages {
            input.extend(write_message(message, keeps_reasoning)?);
        }
        // Requests that begin alike share a cache key. A conversation has a key of its own, and other requests share
        // the key of their system prompt.
        let opening = messages.first().filter(|_| is_conversation).and_then(|first| part_text(first.parts.first()?));
        let cache_key = opening.or(system).filter(|_| request.may_send(OptionalParam::Caching)).map(digest);

        let mut body = json!({
            "model": request.model,
            "instructions": system,
            "input": input,
            "store": false,
            "max_output_tokens": sampling.max_tokens,
            "temperature": request.temperature(),
            "reasoning": (reasoning != json!({})).then_some(reasoning),
            "text": request.schema().map(write_schema),
            "prompt_cache_key": cache_key,
        });
        if !is_conversation && charges_for_cache_writes(request.model) && request.may_send(OptionalParam::Caching) {
            cache_only_instructions(&mut body);
        }
        if let Some(tools) = &request.chat.tools {
            body["tools"] = tools.builtin.iter().cloned().chain(tools.offered.iter().map(write_tool)).collect();
            body["tool_choice"] = json!(request.tool_choice(tools));
        }
        if has_computer_tool {
            keep_one_picture(&mut body["input"]);
        }
        Ok(without_nulls(body))
    }

    fn reply(&self, raw: &Value) -> Option<ChatReply> {
        let incomplete_reason = raw["incomplete_details"]["reason"].as_str();
        let is_finished = match raw["status"].as_str() {
            Some("incomplete") => matches!(incomplete_reason, Some("max_output_tokens" | "content_filter")),
            Some(status) => status == "completed",
            None => raw["output"][0].is_object(),
        };
        if !is_finished || !raw["error"].is_null() {
            return None;
        }
        let output = raw["output"].as_array()?;
        let of_type = |item_type: &'static str| output.iter().filter(move |item| item["type"] == item_type);

        // A model may write commentary before its final answer. Only the answer is its reply.
        let has_final_answer = of_type("message").any(|message| message["phase"] == "final_answer");
        let messages = of_type("message").filter(|message| !has_final_answer || message["phase"] != "commentary");
        let content: Vec<_> = messages.flat_map(|message| items(&message["content"])).collect();
        let reasoning = of_type("reasoning").flat_map(|item| items(&item["summary"]).chain(items(&item["content"])));

        let filtered = incomplete_reason.filter(|reason| *reason == "content_filter");
        let refusal = content.iter().find_map(|part| part["refusal"].as_str()).or(filtered);
        let safety_check = of_type("computer_call").flat_map(|call| items(&call["pending_safety_checks"])).next();
        Some(ChatReply {
            text: content.iter().filter_map(|part| part["text"].as_str()).collect(),
            reasoning: reasoning.map(|part| text_or_empty(&part["text"])).collect(),
            calls: output.iter().filter_map(read_call).collect(),
            stop: refusal.map(|reason| StopReason::Refusal(reason.to_owned())).or(safety_check.map(read_safety_check)),
            cut_short: raw["status"] == "incomplete" && refusal.is_none(),
            ..ChatReply::default()
        })
    }

    fn usage(&self, raw: &Value) -> Option<Usage> {
        openai_usage::parse(&raw["usage"], "input", "output")
    }
}

/// OpenAI charges for writing to the cache from GPT-5.6 on.
fn charges_for_cache_writes(model: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^gpt-(5\.([6-9]|\d\d)|[6-9])"));
    NAME.is_match(model)
}

/// Caches only the instructions, because only they will be sent again. By default the whole request would be cached.
fn cache_only_instructions(body: &mut Value) {
    body["prompt_cache_options"] = json!({"mode": "explicit"});
    if let Value::String(instructions) = body["instructions"].take()
        && let Some(input) = body["input"].as_array_mut()
    {
        let part = json!({"type": "input_text", "text": instructions, "prompt_cache_breakpoint": {"mode": "explicit"}});
        input.insert(0, json!({"role": "developer", "content": [part]}));
    }
}

/// With the computer tool, the API accepts only one picture that is not a call's output. This keeps the latest one.
fn keep_one_picture(input: &mut Value) {
    let messages = input.as_array_mut().into_iter().flatten().filter(|item| item["role"] == "user");
    let parts = messages.filter_map(|message| message["content"].as_array_mut()).flatten();
    for picture in parts.filter(|part| part["type"] == "input_image").rev().skip(1) {
        *picture = json!({"type": "input_text", "text": "(The screenshot is no longer shown.)"});
    }
}

fn write_schema(reply_schema: &Value) -> Value {
    json!({"format": {"type": "json_schema", "name": "reply", "schema": schema::strict(reply_schema), "strict": true}})
}

fn write_tool(Tool { name, description, parameters }: &Tool) -> Value {
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

/// Returns the input items for one message.
fn write_message(message: &Message, keeps_reasoning: bool) -> Result<Vec<Value>> {
    if message.role == Role::Assistant {
        let echoed = echoed_items(message, &message.raw_reply["output"], |item| read_call(item).is_some());
        return Ok(echoed.unwrap_or_else(|| message.parts.iter().filter_map(write_assistant_part).collect()));
    }
    let content = || message.parts.iter().filter_map(write_input_part).collect::<Vec<_>>();
    match message.output() {
        None => Ok(vec![json!({"role": "user", "content": content()})]),
        Some(output) if output.builtin => write_computer_output(output, &message.parts, keeps_reasoning),
        Some(output) => Ok(vec![json!({"type": "function_call_output", "call_id": output.id, "output": content()})]),
    }
}

/// The computer tool's output must be a picture and nothing else. So its text follows in a user's message, and a blank
/// picture replaces a screenshot that is no longer sent.
fn write_computer_output(output: &ToolOutput, parts: &[MessagePart], keeps_reasoning: bool) -> Result<Vec<Value>> {
    let image = parts.iter().find_map(|part| if let MessagePart::Image(image) = part { Some(image) } else { None });
    let image_url = match image {
        Some(image) => data_url(image),
        None => data_url(&Canvas(RgbImage::new(8, 8)).into_jpeg(String::new())?),
    };
    let screenshot = json!({"type": "computer_screenshot", "image_url": image_url});
    let mut items = vec![json!({"type": "computer_call_output", "call_id": output.id, "output": screenshot})];
    // Unless the model keeps its reasoning, a user's message makes it forget that. Only a failure is worth the loss.
    if keeps_reasoning || output.failed {
        let text_parts = parts.iter().filter(|part| part_text(part).is_some());
        let content: Vec<_> = text_parts.filter_map(write_input_part).collect();
        items.push(json!({"role": "user", "content": content}));
    }
    Ok(items)
}

fn write_input_part(part: &MessagePart) -> Option<Value> {
    match part {
        MessagePart::Image(image) => {
            Some(json!({"type": "input_image", "image_url": data_url(image), "detail": "high"}))
        }
        other => Some(json!({"type": "input_text", "text": part_text(other)?})),
    }
}

/// Writes a part of the model's own turn, for when the provider's record of that turn cannot be used.
fn write_assistant_part(part: &MessagePart) -> Option<Value> {
    match part {
        MessagePart::Call(ToolCall { id, name, arguments, .. }) => {
            let arguments = object_or_empty(arguments).to_string();
            Some(json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}))
        }
        other => Some(json!({"role": "assistant", "content": part_text(other)?})),
    }
}

fn read_call(item: &Value) -> Option<ToolCall> {
    let id = text_or_empty(&item["call_id"]);
    match item["type"].as_str()? {
        "function_call" => {
            let arguments = parse_arguments(&item["arguments"]);
            Some(ToolCall { id, name: text_or_empty(&item["name"]), arguments, builtin: false })
        }
        "computer_call" => {
            let actions = item["actions"].as_array().cloned().unwrap_or_else(|| vec![item["action"].clone()]);
            Some(ToolCall { id, name: "computer".to_owned(), arguments: json!({"actions": actions}), builtin: true })
        }
        _ => None,
    }
}

fn read_safety_check(check: &Value) -> StopReason {
    let reason = check["message"].as_str().or(check["code"].as_str());
    StopReason::Consent(reason.unwrap_or_default().to_owned())
}
