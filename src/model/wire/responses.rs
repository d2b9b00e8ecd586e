//! OpenAI's Responses. Nothing is stored there, so each request carries the earlier turns' encrypted reasoning.

use std::sync::LazyLock;

use anyhow::Result;
use image::RgbImage;
use regex::Regex;
use serde_json::{Value, json};

use super::{Order, Param, Wire, arguments, data_url, echoed, items, openai_usage, present, sendable, text, words};
use crate::domain::chat::{Call, Message, Part, Reply, Role, Stop, Tool, Usage};
use crate::files::canvas::Canvas;
use crate::model::schema;
use crate::text::{digest, pattern};

pub struct Responses;

impl Wire for Responses {
    fn path(&self, _: &str) -> String {
        "/responses".to_owned()
    }

    fn listing(&self) -> &'static str {
        "/models"
    }

    fn body(&self, order: &Order) -> Result<Value> {
        let ((system, messages), sampling) = (order.messages(), order.sampling);
        let format =
            |wanted| json!({"type": "json_schema", "name": "reply", "schema": schema::strict(wanted), "strict": true});
        // Requests that begin alike share a key: a conversation's own, and otherwise all with one system prompt.
        let opening =
            messages.first().filter(|_| order.request.is_conversation()).and_then(|first| words(first.parts.first()?));
        let has_computer = order.request.tools.as_ref().is_some_and(|tools| tools.builtin.is_some());
        let keeps_reasoning = has_computer && order.may_send(Param::ReasoningContext);
        let reasoning = present(json!({"effort": sampling.effort, "context": keeps_reasoning.then_some("all_turns")}));
        let input = messages.iter().map(|message| input(message, keeps_reasoning));
        let mut body = json!({
            "model": order.model,
            "instructions": system,
            "input": input.collect::<Result<Vec<_>>>()?.concat(),
            "store": false,
            "max_output_tokens": sampling.max_tokens,
            "temperature": order.temperature(),
            "reasoning": (reasoning != json!({})).then_some(reasoning),
            "text": order.schema().map(|wanted| json!({"format": format(wanted)})),
            "prompt_cache_key": opening.or(system).filter(|_| order.may_send(Param::Caching)).map(digest),
        });
        if !order.request.is_conversation() && charges_for_cache_writes(order.model) && order.may_send(Param::Caching) {
            cache_only_instructions(&mut body);
        }
        if let Some(tools) = &order.request.tools {
            let function = |Tool { name, description, parameters }: &Tool| json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false});
            body["tools"] = tools.builtin.iter().cloned().chain(tools.offered.iter().map(function)).collect();
            body["tool_choice"] = json!(order.choice(tools));
            if tools.builtin.is_some() {
                keep_one_picture(&mut body["input"]);
            }
        }
        Ok(present(body))
    }

    fn reply(&self, raw: &Value) -> Option<Reply> {
        let ending = raw["incomplete_details"]["reason"].as_str();
        let is_finished = match raw["status"].as_str() {
            Some("incomplete") => matches!(ending, Some("max_output_tokens" | "content_filter")),
            Some(status) => status == "completed",
            None => raw["output"][0].is_object(),
        };
        let output = raw["output"].as_array().filter(|_| is_finished && raw["error"].is_null())?;
        let of_kind = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
        // A model may comment on its way to the answer. Only the answer is its reply.
        let has_final = of_kind("message").any(|message| message["phase"] == "final_answer");
        let said = || of_kind("message").filter(|message| !has_final || message["phase"] != "commentary");
        let content = || said().flat_map(|message| items(&message["content"]));
        let refusal =
            content().find_map(|part| part["refusal"].as_str()).or(ending.filter(|ending| *ending == "content_filter"));
        let check = of_kind("computer_call").flat_map(|call| items(&call["pending_safety_checks"])).next();
        let consent = check.map(|check| check["message"].as_str().map_or_else(|| text(&check["code"]), str::to_owned));
        Some(Reply {
            text: content().filter_map(|part| part["text"].as_str()).collect(),
            reasoning: of_kind("reasoning")
                .flat_map(|item| items(&item["summary"]).chain(items(&item["content"])))
                .map(|part| text(&part["text"]))
                .collect(),
            calls: output.iter().filter_map(call).collect(),
            stop: refusal.map(|reason| Stop::Refusal(reason.to_owned())).or(consent.map(Stop::Consent)),
            cut_short: raw["status"] == "incomplete" && refusal.is_none(),
            ..Reply::default()
        })
    }

    fn usage(&self, raw: &Value) -> Option<Usage> {
        openai_usage(&raw["usage"], "input", "output")
    }
}

/// From GPT-5.6 on.
fn charges_for_cache_writes(model: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^gpt-(5\.([6-9]|\d\d)|[6-9])"));
    NAME.is_match(model)
}

/// By default all of a request is written to the cache, though only its instructions will be sent again.
fn cache_only_instructions(body: &mut Value) {
    body["prompt_cache_options"] = json!({"mode": "explicit"});
    if let (Value::String(instructions), Some(input)) = (body["instructions"].take(), body["input"].as_array_mut()) {
        let part = json!({"type": "input_text", "text": instructions, "prompt_cache_breakpoint": {"mode": "explicit"}});
        input.insert(0, json!({"role": "developer", "content": [part]}));
    }
}

/// Beside the computer tool, the API takes only one picture that is not a call's output. The latest stays.
fn keep_one_picture(input: &mut Value) {
    let messages = input.as_array_mut().into_iter().flatten().filter(|item| item["role"] == "user");
    let parts = messages.filter_map(|message| message["content"].as_array_mut()).flatten();
    for picture in parts.filter(|part| part["type"] == "input_image").rev().skip(1) {
        *picture = json!({"type": "input_text", "text": "(The screenshot is no longer shown.)"});
    }
}

/// Unless the model `keeps_reasoning`, a user's message makes it forget its reasoning so far. Then only a failure is
/// worth a message after a computer call.
fn input(message: &Message, keeps_reasoning: bool) -> Result<Vec<Value>> {
    let content = |parts: &mut dyn Iterator<Item = &Part>| Vec::from_iter(parts.filter_map(part));
    Ok(match message.output() {
        _ if message.role == Role::Assistant => {
            echoed(message, &message.echo["output"], |item| call(item).is_some()).unwrap_or_else(|| rewritten(message))
        }
        None => vec![json!({"role": "user", "content": content(&mut message.parts.iter())})],
        Some(output) if !output.builtin => {
            vec![
                json!({"type": "function_call_output", "call_id": output.id, "output": content(&mut message.parts.iter())}),
            ]
        }
        // The computer tool's output must be a picture and can be nothing else. So words follow it, and a blank
        // stands for a screenshot that is no longer sent.
        Some(output) => {
            let shown = message
                .parts
                .iter()
                .find_map(|part| if let Part::Image(image) = part { Some(data_url(image)) } else { None });
            let blank = || Canvas(RgbImage::new(8, 8)).into_jpeg(String::new()).map(|image| data_url(&image));
            let screenshot = json!({"type": "computer_screenshot", "image_url": shown.map_or_else(blank, Ok)?});
            let mut items = vec![json!({"type": "computer_call_output", "call_id": output.id, "output": screenshot})];
            if keeps_reasoning || output.failed {
                let said = content(&mut message.parts.iter().filter(|part| words(part).is_some()));
                items.push(json!({"role": "user", "content": said}));
            }
            items
        }
    })
}

fn part(part: &Part) -> Option<Value> {
    match part {
        Part::Image(image) => Some(json!({"type": "input_image", "image_url": data_url(image), "detail": "high"})),
        other => Some(json!({"type": "input_text", "text": words(other)?})),
    }
}

/// A turn of which the provider's own record cannot be used.
fn rewritten(message: &Message) -> Vec<Value> {
    let item = |part: &Part| match part {
        Part::Call(Call { id, name, arguments, .. }) => Some(
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": sendable(arguments).to_string()}),
        ),
        other => Some(json!({"role": "assistant", "content": words(other)?})),
    };
    message.parts.iter().filter_map(item).collect()
}

fn call(item: &Value) -> Option<Call> {
    let id = text(&item["call_id"]);
    match item["type"].as_str()? {
        "function_call" => {
            Some(Call { id, name: text(&item["name"]), arguments: arguments(&item["arguments"]), builtin: false })
        }
        "computer_call" => {
            let actions = item["actions"].as_array().cloned().unwrap_or_else(|| vec![item["action"].clone()]);
            Some(Call { id, name: "computer".to_owned(), arguments: json!({"actions": actions}), builtin: true })
        }
        _ => None,
    }
}
