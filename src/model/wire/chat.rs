//! Speaks Chat Completions, as vLLM, llama.cpp, Ollama, OpenRouter and gateways serve it.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    OptionalParam, WireFormat, WireRequest, anthropic, count_or_zero, data_url, items, object_or_empty, openai_usage,
    parse_arguments, part_text, text_or_empty, without_nulls,
};
use crate::domain::chat::{ChatReply, Message, MessagePart, Role, StopReason, ToolCall, ToolChoice, Tools, Usage};
use crate::model::{Api, schema};

/// The fields in which servers put reasoning. Each server is sent back the ones that it wrote.
const REASONING_FIELDS: [&str; 7] = [
    "reasoning",
    "reasoning_content",
    "reasoning_text",
    "thinking",
    "thinkingContent",
    "reasoning_details",
    "thinking_blocks",
];
/// The values of `finish_reason`, in lower case, for a complete reply. A value that is in none of these three lists,
/// such as vLLM's `abort`, means that the server failed.
const FINISHED: [&str; 12] = [
    "stop",
    "stop_before",
    "stop_sequence",
    "eos",
    "eos_token",
    "end",
    "end_turn",
    "complete",
    "completed",
    "tool_calls",
    "tool_use",
    "function_call",
];
/// vLLM ends a reply with `repetition` when the model keeps repeating itself.
const CUT_SHORT: [&str; 4] = ["length", "max_tokens", "model_length", "repetition"];
const FILTERED: [&str; 2] = ["content_filter", "sensitive"];

pub struct ChatCompletions {
    pub api: Api,
}

impl WireFormat for ChatCompletions {
    fn completion_path(&self, _model: &str) -> String {
        let path = if self.api == Api::Ollama { "/v1/chat/completions" } else { "/chat/completions" };
        path.to_owned()
    }

    fn models_path(&self) -> &'static str {
        if self.api == Api::Ollama { "/v1/models" } else { "/models" }
    }

    fn body(&self, request: &WireRequest) -> Result<Value> {
        let sampling = request.sampling;
        let is_claude = self.api == Api::Openrouter && request.model.starts_with("anthropic/");
        let messages: Vec<_> = request.chat.messages.iter().map(write_message).collect();
        let mut body = json!({"model": request.model, "temperature": request.temperature(), "messages": messages});
        if let Some(max_tokens) = sampling.max_tokens {
            let field = if request.may_send(OptionalParam::MaxTokens) { "max_tokens" } else { "max_completion_tokens" };
            body[field] = json!(max_tokens);
        }
        match &sampling.effort {
            Some(effort) if self.api == Api::Openrouter => body["reasoning"] = json!({"effort": effort}),
            effort => body["reasoning_effort"] = json!(effort),
        }
        if let Some(reply_schema) = request.schema() {
            body["response_format"] = self.write_schema(reply_schema, is_claude);
        }
        if let Some(tools) = &request.chat.tools {
            self.add_tools(&mut body, tools, request);
        }
        if is_claude && request.may_send(OptionalParam::Caching) {
            if request.chat.is_conversation() {
                body["cache_control"] = anthropic::cache_control();
            } else if let (Some(system), _) = request.split_system() {
                body["messages"][0]["content"] = anthropic::write_system(system, true);
            }
        }
        Ok(without_nulls(body))
    }

    fn reply(&self, raw: &Value) -> Option<ChatReply> {
        let choice = &raw["choices"][0];
        let message = &choice["message"];
        if !message.is_object() || is_error(&raw["error"]) || is_error(&choice["error"]) {
            return None;
        }
        let finish_reason = choice["finish_reason"].as_str().unwrap_or_default().to_lowercase();
        let finish_reason = finish_reason.as_str();
        let stated_refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
        let refusal = stated_refusal.or(FILTERED.contains(&finish_reason).then_some(finish_reason));

        // The content is either a string or a list of parts.
        let (reasoning_parts, answer_parts): (Vec<_>, Vec<_>) =
            items(&message["content"]).partition(|part| is_reasoning(part));
        let mut text = text_or_empty(&message["content"]);
        text.extend(answer_parts.into_iter().map(all_text));
        let mut reasonings = REASONING_FIELDS.iter().map(|name| &message[name]).chain(reasoning_parts).map(all_text);
        let reply = ChatReply {
            text,
            reasoning: reasonings.find(|reasoning| !reasoning.is_empty()).unwrap_or_default(),
            calls: items(&message["tool_calls"]).map(read_call).collect(),
            stop: refusal.map(|reason| StopReason::Refusal(reason.to_owned())),
            cut_short: CUT_SHORT.contains(&finish_reason),
            ..ChatReply::default()
        };

        let has_content = !reply.text.is_empty() || !reply.calls.is_empty();
        let is_finished = if finish_reason.is_empty() {
            has_content
        } else {
            // A model that chooses to say nothing still writes the token that ends its turn.
            FINISHED.contains(&finish_reason) && (has_content || raw["usage"]["completion_tokens"] != 0)
        };
        (is_finished || reply.cut_short || reply.stop.is_some()).then_some(reply)
    }

    fn usage(&self, raw: &Value) -> Option<Usage> {
        let usage = &raw["usage"];
        let stated = openai_usage::parse(usage, "prompt", "completion")?;
        let cost = if self.api == Api::Openrouter { openrouter_cost(usage) } else { None };
        // llama.cpp reports its cached tokens among its timings.
        let cached_in_timings = count_or_zero(&raw["timings"]["cache_n"]).min(stated.input_tokens);
        Some(Usage { cost, cached_tokens: stated.cached_tokens.max(cached_in_timings), ..stated })
    }
}

impl ChatCompletions {
    fn write_schema(&self, reply_schema: &Value, is_claude: bool) -> Value {
        let format = if is_claude {
            // Anthropic accepts optional fields as they are, but at most 16 fields that may be null.
            json!({"name": "reply", "schema": schema::plain(reply_schema), "strict": true})
        } else if self.api == Api::Openrouter {
            json!({"name": "reply", "schema": schema::strict(reply_schema), "strict": true})
        } else {
            json!({"name": "reply", "schema": reply_schema})
        };
        json!({"type": "json_schema", "json_schema": format})
    }

    fn add_tools(&self, body: &mut Value, tools: &Tools, request: &WireRequest) {
        // Ollama has no `tool_choice`, so tools that may not be called are not offered.
        if self.api == Api::Ollama && tools.choice == ToolChoice::None {
            return;
        }
        body["tools"] = tools.offered.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
        body["tool_choice"] = match (self.api, tools.choice) {
            (Api::Ollama, _) => Value::Null,
            // `none` is the last resort. With it, vLLM's parser would drop the call, and SGLang would leave the tools
            // out of the prompt.
            (Api::Compat, ToolChoice::Written) if !request.may_send(OptionalParam::ParsedCalls) => {
                json!(ToolChoice::None)
            }
            _ => json!(request.tool_choice(tools)),
        };
    }
}

fn write_message(message: &Message) -> Value {
    let mut parts: Vec<_> = message.parts.iter().filter_map(write_part).collect();
    let content = match &mut parts[..] {
        [] => Value::Null,
        // Some chat templates accept a system or tool message only as a plain string.
        [only] if only["type"] == "text" => only["text"].take(),
        several => json!(several),
    };
    let call_id = message.output().map(|output| &output.id).filter(|id| !id.is_empty());
    let mut written = json!({"role": message.role, "tool_call_id": call_id, "content": content});
    if message.role == Role::Assistant {
        let echo = &message.raw_reply["choices"][0]["message"];
        for field in REASONING_FIELDS {
            written[field] = echo[field].clone();
        }
        let calls: Vec<_> =
            message.calls().enumerate().map(|(index, call)| write_call(call, &echo["tool_calls"][index])).collect();
        if !calls.is_empty() {
            written["tool_calls"] = Value::Array(calls);
        }
    }
    without_nulls(written)
}

fn write_part(part: &MessagePart) -> Option<Value> {
    match part {
        MessagePart::Image(image) => Some(json!({"type": "image_url", "image_url": {"url": data_url(image)}})),
        other => Some(json!({"type": "text", "text": part_text(other)?})),
    }
}

/// `echo` is the provider's own record of the call. Gemini keeps the call's signature there, in `extra_content`.
fn write_call(ToolCall { id, name, arguments, .. }: &ToolCall, echo: &Value) -> Value {
    let function = json!({"name": name, "arguments": object_or_empty(arguments).to_string()});
    without_nulls(json!({"id": id, "type": "function", "function": function, "extra_content": echo["extra_content"]}))
}

fn read_call(call: &Value) -> ToolCall {
    let function = &call["function"];
    ToolCall {
        id: text_or_empty(&call["id"]),
        name: text_or_empty(&function["name"]),
        arguments: parse_arguments(&function["arguments"]),
        builtin: false,
    }
}

fn is_reasoning(part: &Value) -> bool {
    let part_type = part["type"].as_str().unwrap_or_default();
    ["thinking", "reasoning", "thought"].iter().any(|word| part_type.contains(word))
}

/// Returns the text of a string, a part or a list of parts.
fn all_text(value: &Value) -> String {
    match value {
        Value::Array(parts) => parts.iter().map(all_text).collect(),
        Value::Object(part) => {
            ["text", "thinking", "summary"].iter().filter_map(|name| part.get(*name)).map(all_text).collect()
        }
        other => text_or_empty(other),
    }
}

/// An `error` field that is present but empty reports no error.
fn is_error(error: &Value) -> bool {
    error.as_object().is_some_and(|fields| !fields.is_empty()) || error.as_str().is_some_and(|text| !text.is_empty())
}

fn openrouter_cost(usage: &Value) -> Option<f64> {
    // With the user's own key for the upstream provider, `cost` is only OpenRouter's fee.
    let upstream_cost =
        if usage["is_byok"] == true { usage["cost_details"]["upstream_inference_cost"].as_f64()? } else { 0.0 };
    let cost = usage["cost"].as_f64()? + upstream_cost;
    (cost >= 0.0).then_some(cost)
}
