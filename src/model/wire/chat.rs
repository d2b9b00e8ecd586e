//! Chat Completions, as vLLM, llama.cpp, Ollama, OpenRouter and gateways speak it.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Order, Param, Wire, arguments, data_url, items, openai_usage, present, sendable, text, words};
use crate::chat::{Call, Message, Part, Reply, Role, Stop, ToolChoice, Usage};
use crate::model::{Api, schema};

/// Where servers put reasoning. Each gets back the ones that it gave.
const REASONING: [&str; 4] = ["reasoning", "reasoning_content", "reasoning_details", "thinking_blocks"];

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
                (Api::Compat, ToolChoice::Written) => json!(ToolChoice::None),
                _ => json!(order.choice(tools)),
            };
        }
        if api == Api::Openrouter && order.model.starts_with("anthropic/") && order.may_send(Param::Caching) {
            match order.messages() {
                _ if order.request.is_conversation() => body["cache_control"] = super::anthropic::cache_mark(),
                (Some(system), _) => body["messages"][0]["content"] = super::anthropic::system(system, true),
                _ => {}
            }
        }
        Ok(present(body))
    }

    fn reply(&self, raw: &Value) -> Option<Reply> {
        let (message, ending) = (&raw["choices"][0]["message"], &raw["choices"][0]["finish_reason"]);
        if !message.is_object() || ending == "error" {
            return None;
        }
        let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
        let refusal = refusal.or(ending.as_str().filter(|ending| *ending == "content_filter"));
        Some(Reply {
            text: match &message["content"] {
                Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
                content => text(content),
            },
            reasoning: REASONING.iter().find_map(|name| message[name].as_str()).unwrap_or_default().to_owned(),
            calls: items(&message["tool_calls"]).map(call).collect(),
            stop: refusal.map(|reason| Stop::Refusal(reason.to_owned())),
            cut_short: ending == "length",
            ..Reply::default()
        })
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
        Some(Usage { cost, ..openai_usage(usage, "prompt", "completion")? })
    }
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
