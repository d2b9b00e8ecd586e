//! Chat Completions, as vLLM, llama.cpp, Ollama, OpenRouter and gateways speak it.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Order, Param, Wire, arguments, count, data_url, items, openai_usage, present, sendable, text, words};
use crate::domain::chat::{Call, Message, Part, Reply, Role, Stop, ToolChoice, Usage};
use crate::model::{Api, schema};

/// Where servers put reasoning. Each gets back the ones that it gave.
const REASONING: [&str; 7] = [
    "reasoning",
    "reasoning_content",
    "reasoning_text",
    "thinking",
    "thinkingContent",
    "reasoning_details",
    "thinking_blocks",
];
/// The values of `finish_reason`, in lower case. Any other tells of the server's failure, as vLLM's `abort` does.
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
/// vLLM ends a reply with `repetition` when the model goes round in circles.
const CUT_SHORT: [&str; 4] = ["length", "max_tokens", "model_length", "repetition"];
const FILTERED: [&str; 2] = ["content_filter", "sensitive"];

pub struct Chat(pub Api);

impl Wire for Chat {
    fn path(&self, _: &str) -> String {
        if self.0 == Api::Ollama { "/v1/chat/completions" } else { "/chat/completions" }.to_owned()
    }

    fn listing(&self) -> &'static str {
        if self.0 == Api::Ollama { "/v1/models" } else { "/models" }
    }

    fn body(&self, order: &Order) -> Result<Value> {
        let (api, sampling) = (self.0, order.sampling);
        let is_claude = api == Api::Openrouter && order.model.starts_with("anthropic/");
        let messages = Vec::from_iter(order.request.messages.iter().map(message));
        let mut body = json!({"model": order.model, "temperature": order.temperature(), "messages": messages});
        if let Some(most) = sampling.max_tokens {
            body[if order.may_send(Param::MaxTokens) { "max_tokens" } else { "max_completion_tokens" }] = json!(most);
        }
        match (&sampling.effort, api) {
            (Some(effort), Api::Openrouter) => body["reasoning"] = json!({"effort": effort}),
            (effort, _) => body["reasoning_effort"] = json!(effort),
        }
        if let Some(wanted) = order.schema() {
            let format = match api {
                // Anthropic takes optional fields as they are, and at most 16 fields that may be null.
                Api::Openrouter if is_claude => {
                    json!({"name": "reply", "schema": schema::plain(wanted), "strict": true})
                }
                Api::Openrouter => json!({"name": "reply", "schema": schema::strict(wanted), "strict": true}),
                _ => json!({"name": "reply", "schema": wanted}),
            };
            body["response_format"] = json!({"type": "json_schema", "json_schema": format});
        }
        // Ollama has no `tool_choice`, so tools that may not be called are not offered.
        if let Some(tools) =
            order.request.tools.as_ref().filter(|tools| api != Api::Ollama || tools.choice != ToolChoice::None)
        {
            body["tools"] = tools.offered.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
            body["tool_choice"] = match (api, tools.choice) {
                (Api::Ollama, _) => Value::Null,
                // With `none`, vLLM's parser would drop the call, and SGLang would leave the tools out of the prompt.
                (Api::Compat, ToolChoice::Written) if !order.may_send(Param::ParsedCalls) => json!(ToolChoice::None),
                _ => json!(order.choice(tools)),
            };
        }
        if is_claude && order.may_send(Param::Caching) {
            match order.messages() {
                _ if order.request.is_conversation() => body["cache_control"] = super::anthropic::cache_mark(),
                (Some(system), _) => body["messages"][0]["content"] = super::anthropic::system(system, true),
                _ => {}
            }
        }
        Ok(present(body))
    }

    fn reply(&self, raw: &Value) -> Option<Reply> {
        let choice = &raw["choices"][0];
        let message = &choice["message"];
        let ending = choice["finish_reason"].as_str().unwrap_or_default().to_lowercase();
        let ends_with = |names: &[&str]| names.contains(&ending.as_str());
        let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
        let refusal = refusal.or(ends_with(&FILTERED).then_some(&ending));
        let (reasoning_parts, answer_parts): (Vec<_>, Vec<_>) =
            items(&message["content"]).partition(|part| is_reasoning(part));
        let mut reasonings = REASONING.iter().map(|name| &message[name]).chain(reasoning_parts).map(all_text);
        let reply = Reply {
            text: text(&message["content"]) + &String::from_iter(answer_parts.into_iter().map(all_text)),
            reasoning: reasonings.find(|reasoning| !reasoning.is_empty()).unwrap_or_default(),
            calls: items(&message["tool_calls"]).map(call).collect(),
            stop: refusal.map(|reason| Stop::Refusal(reason.to_owned())),
            cut_short: ends_with(&CUT_SHORT),
            ..Reply::default()
        };
        let has_content = !reply.text.is_empty() || !reply.calls.is_empty();
        let is_finished = match ending.as_str() {
            "" => has_content,
            // A model that chooses to say nothing still writes the token that ends its turn.
            _ => ends_with(&FINISHED) && (has_content || raw["usage"]["completion_tokens"] != 0),
        };
        let has_error = [raw, choice].iter().any(|place| is_filled(&place["error"]));
        (message.is_object() && !has_error && (is_finished || reply.cut_short || reply.stop.is_some())).then_some(reply)
    }

    fn usage(&self, raw: &Value) -> Option<Usage> {
        let usage = &raw["usage"];
        // With the user's own key, OpenRouter's cost is only its fee.
        let upstream = if usage["is_byok"] == true {
            usage["cost_details"]["upstream_inference_cost"].as_f64()
        } else {
            Some(0.0)
        };
        let cost = usage["cost"].as_f64().zip(upstream).map(|(own, upstream)| own + upstream);
        let cost = cost.filter(|cost| self.0 == Api::Openrouter && *cost >= 0.0);
        let stated = openai_usage(usage, "prompt", "completion")?;
        // llama.cpp counts its cache among its timings.
        let cached_tokens = stated.cached_tokens.max(count(&raw["timings"]["cache_n"]).min(stated.input_tokens));
        Some(Usage { cost, cached_tokens, ..stated })
    }
}

fn is_reasoning(part: &Value) -> bool {
    part["type"]
        .as_str()
        .is_some_and(|kind| ["thinking", "reasoning", "thought"].iter().any(|word| kind.contains(word)))
}

/// The words of a string, a part or a list of parts.
fn all_text(value: &Value) -> String {
    match value {
        Value::Array(parts) => parts.iter().map(all_text).collect(),
        Value::Object(part) => {
            ["text", "thinking", "summary"].iter().filter_map(|name| part.get(*name)).map(all_text).collect()
        }
        other => text(other),
    }
}

fn is_filled(error: &Value) -> bool {
    error.as_object().is_some_and(|fields| !fields.is_empty()) || error.as_str().is_some_and(|text| !text.is_empty())
}

fn message(message: &Message) -> Value {
    let part = |part: &Part| match part {
        Part::Image(image) => Some(json!({"type": "image_url", "image_url": {"url": data_url(image)}})),
        other => Some(json!({"type": "text", "text": words(other)?})),
    };
    let content = match &mut Vec::from_iter(message.parts.iter().filter_map(part))[..] {
        [] => Value::Null,
        // Some chat templates take a system or tool message only as a plain string.
        [only] if only["type"] == "text" => only["text"].take(),
        several => json!(several),
    };
    let id = message.output().map(|output| &output.id).filter(|id| !id.is_empty());
    let mut written = json!({"role": message.role, "tool_call_id": id, "content": content});
    if message.role == Role::Assistant {
        let said = &message.echo["choices"][0]["message"];
        REASONING.iter().for_each(|name| written[name] = said[name].clone());
        let calls = message.calls().enumerate().map(|(index, Call { id, name, arguments, .. })| {
            let function = json!({"name": name, "arguments": sendable(arguments).to_string()});
            // Gemini's Chat Completions keep a call's signature in `extra_content`.
            present(json!({"id": id, "type": "function", "function": function, "extra_content": said["tool_calls"][index]["extra_content"]}))
        });
        written["tool_calls"] = json!(Some(Vec::from_iter(calls)).filter(|calls| !calls.is_empty()));
    }
    present(written)
}

fn call(written: &Value) -> Call {
    let (id, function) = (text(&written["id"]), &written["function"]);
    Call { id, name: text(&function["name"]), arguments: arguments(&function["arguments"]), builtin: false }
}
