//! A stand-in for a hosted model. It refuses what the real API would, and plays a script for each task.

mod anthropic;
mod chat;
mod gemini;
mod openai;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::RgbImage;
use parking_lot::Mutex;
use regex::Regex;
use serde_json::{Value, json};

use super::{Hit, Page, Server};

pub const KEY: &str = "sk-test-4f1d8c27b9";
/// It charges for writes to its cache.
pub const NEWER_GPT: &str = "gpt-5.6";
pub const APIS: [&Api; 6] =
    [&chat::COMPAT, &openai::API, &anthropic::API, &gemini::API, &chat::OPENROUTER, &chat::OLLAMA];

/// Each of its replies used 1000 tokens in and 20 out. A hosted one says that 600 were cached and 5 were reasoning.
pub struct Api {
    pub provider: &'static str,
    /// Any name under `org/` does too.
    pub model: &'static str,
    base: &'static str,
    path: &'static str,
    key_header: &'static str,
    check: fn(&Hit, &Value, &mut Heard) -> Result<(), String>,
    /// From a text, and calls that each have a `name` and `arguments`.
    reply: fn(&Call, &str, &[Value]) -> Value,
    error: fn(u16, &str) -> Page,
}

#[derive(Default)]
struct Heard {
    text: String,
    pictures: Vec<Vec<u8>>,
    /// The model's own.
    turns: usize,
}

/// A request that was well formed.
#[derive(Clone)]
pub struct Call {
    api: &'static Api,
    pub body: Value,
    /// Of the user's and the tools' messages.
    pub text: String,
    /// The last of its pictures.
    pub jpeg: Vec<u8>,
    pub pictures: usize,
    pub task: String,
    /// Counted from 0.
    pub step: usize,
    pub at: Instant,
}

impl Call {
    /// The body of a reply in its API's form.
    pub fn answered(&self, text: &str, calls: &[Value]) -> Value {
        (self.api.reply)(self, text, calls)
    }

    /// Which of the judges' prompts this is.
    pub fn stage(&self) -> &'static str {
        let openings = [
            ("List the key points", "points"),
            ("The picture is one screenshot", "screen"),
            ("Decide whether a web agent", "verdict"),
            ("Write the criteria", "criteria"),
            ("criterion by criterion", "rulings"),
            ("A web agent failed", "modes"),
            ("as an answer key", "grade"),
            ("Rate ", "rating"),
            ("Write one hard research question", "draft"),
            ("an ordinary person would try", "queries"),
            ("from these pages alone", "solve"),
        ];
        let first_line = self.text.lines().next().unwrap_or_default();
        openings.iter().find(|(words, _)| first_line.contains(words)).map_or("other", |(_, stage)| stage)
    }

    pub fn picture(&self) -> RgbImage {
        image::load_from_memory(&self.jpeg).unwrap().into_rgb8()
    }

    /// The middle of everything in the picture that is pure magenta.
    pub fn magenta(&self) -> Option<(u32, u32)> {
        let picture = self.picture();
        let is_magenta = |[red, green, blue]: [u8; 3]| red > 225 && green < 40 && blue > 225;
        let found: Vec<_> = picture.enumerate_pixels().filter(|(_, _, pixel)| is_magenta(pixel.0)).collect();
        let count = u32::try_from(found.len()).ok().filter(|count| *count > 20)?;
        Some((found.iter().map(|at| at.0).sum::<u32>() / count, found.iter().map(|at| at.1).sum::<u32>() / count))
    }

    /// The number and point of the listed control with this label.
    fn control(&self, label: &str) -> Option<[u32; 3]> {
        let line = format!(r#"(?m)^\[(\d+)\] \w+ "{}".*? \((\d+), (\d+)\)"#, regex::escape(label));
        Some(Regex::new(&line).unwrap().captures(&self.text)?.extract::<3>().1.map(|number| number.parse().unwrap()))
    }
}

type Override = Box<dyn FnMut(&Call) -> Option<Page> + Send>;

#[derive(Default)]
struct Mind {
    scripts: HashMap<String, Vec<Value>>,
    calls: Vec<Call>,
    instead: Option<Override>,
}

pub struct Model {
    pub server: Server,
    pub api: &'static Api,
    mind: Arc<Mutex<Mind>>,
}

impl Model {
    pub fn start() -> Self {
        Self::of("compat")
    }

    pub fn of(provider: &str) -> Self {
        let api = APIS.into_iter().find(|api| api.provider == provider).unwrap();
        let (server, mind) = (Server::start(), Arc::<Mutex<Mind>>::default());
        let shared = mind.clone();
        server.on(&format!("{}{}", api.base, api.path), move |hit| match api.hear(hit) {
            Ok(call) => shared.lock().reply(call),
            Err(refusal) => refusal,
        });
        Self { server, api, mind }
    }

    pub fn flags(&self) -> String {
        format!("--model {}/{} --base-url {}", self.api.provider, self.api.model, self.base())
    }

    pub fn base(&self) -> String {
        self.server.url() + self.api.base
    }

    /// A move is a reply's text, or an action. Its `on` becomes the point of the control with that label, `ref_of` its
    /// number, and `"at": "magenta"` the point of that colour in the screenshot. A list is a turn of tool calls, each
    /// a query, or a `name` with `arguments`.
    pub fn script(&self, task: &str, moves: Vec<Value>) {
        self.mind.lock().scripts.insert(task.to_owned(), moves);
    }

    /// Sees each call first, and may answer in place of the script.
    pub fn instead(&self, reply: impl FnMut(&Call) -> Option<Page> + Send + 'static) {
        self.mind.lock().instead = Some(Box::new(reply));
    }

    /// A judge, whose reply to each call is this text.
    pub fn saying(mut reply: impl FnMut(&Call) -> String + Send + 'static) -> Self {
        let model = Self::start();
        model.instead(move |call| Some(Self::says(&reply(call), "stop")));
        model
    }

    pub fn calls(&self) -> Vec<Call> {
        self.mind.lock().calls.clone()
    }

    pub fn says(text: &str, finish_reason: &str) -> Page {
        Page::json(chat::completion(json!({"role": "assistant", "content": text}), finish_reason))
    }

    pub fn error(status: u16, code: &str, message: &str) -> Page {
        Page::json(json!({"error": {"message": message, "type": code, "code": code}})).status(status)
    }
}

impl Mind {
    fn reply(&mut self, call: Call) -> Page {
        self.calls.push(call.clone());
        if let Some(page) = self.instead.as_mut().and_then(|instead| instead(&call)) {
            return page;
        }
        let scripted = self.scripts.get(&call.task).and_then(|moves| moves.get(call.step)).cloned();
        let text = match scripted.unwrap_or(json!({"action": "answer", "text": "끝", "confidence": 90})) {
            Value::String(text) => text,
            Value::Array(calls) => {
                let search = |query| json!({"name": "search_web", "arguments": {"query": query}});
                let calls = calls.into_iter().map(|each| if each.is_string() { search(each) } else { each });
                return Page::json(call.answered("", &Vec::from_iter(calls)));
            }
            planned => aim(planned.clone(), &call)
                .unwrap_or(json!({"action": "give_up", "text": format!("cannot see {planned}")}))
                .to_string(),
        };
        Page::json(call.answered(&text, &[]))
    }
}

fn aim(mut action: Value, call: &Call) -> Option<Value> {
    let fields = action.as_object_mut()?;
    let [on, ref_of, at, to] = ["on", "ref_of", "at", "to"].map(|name| fields.remove(name));
    for (label, prefix) in [(on, ""), (to, "to_")] {
        let Some(label) = label else { continue };
        let [_, x, y] = call.control(label.as_str()?)?;
        fields.extend([(format!("{prefix}x"), json!(x)), (format!("{prefix}y"), json!(y))]);
    }
    if let Some(label) = ref_of {
        fields.insert("ref".to_owned(), json!(call.control(label.as_str()?)?[0]));
    }
    if at.is_some() {
        let (x, y) = call.magenta()?;
        fields.extend([("x".to_owned(), json!(x)), ("y".to_owned(), json!(y))]);
    }
    Some(action)
}

/// Refuses with 400 unless it holds.
fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}

fn only(object: &Value, known: &str) -> Result<(), String> {
    let mut names = object.as_object().ok_or("an object is required")?.keys();
    names
        .find(|name| !known.split(' ').any(|own| own == *name))
        .map_or(Ok(()), |name| Err(format!("{name}: Extra inputs are not permitted")))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Anthropic compiles a schema with at most 16 unions.
fn enforceable_by_claude(schema: &Value) -> Result<(), String> {
    fn unions(shape: &Value) -> usize {
        let inner =
            shape["properties"].as_object().into_iter().flat_map(|fields| fields.values()).chain(shape.get("items"));
        usize::from(shape["anyOf"].is_array() || shape["type"].is_array()) + inner.map(unions).sum::<usize>()
    }
    require(unions(schema) <= 16, "Schema contains too many parameters with union types")?;
    enforceable(schema, false)
}

/// Hosted APIs enforce only closed objects under an object, and OpenAI's only if every field is required.
fn enforceable(schema: &Value, all_required: bool) -> Result<(), String> {
    fn holds(shape: &Value, all_required: bool) -> bool {
        let fields = shape["properties"].as_object();
        let is_whole = fields.is_none_or(|fields| {
            shape["additionalProperties"] == false && (!all_required || fields.len() == items(&shape["required"]).len())
        });
        let mut inner = fields
            .into_iter()
            .flat_map(|fields| fields.values())
            .chain(items(&shape["anyOf"]))
            .chain(shape.get("items"));
        is_whole && (all_required || shape["minimum"].is_null()) && inner.all(|inner| holds(inner, all_required))
    }
    require(schema["type"] == "object" && holds(schema, all_required), "Invalid schema")
}

impl Heard {
    fn words(&mut self, text: &Value) -> Result<(), String> {
        self.text += text.as_str().ok_or("text is required")?;
        Ok(())
    }

    fn picture(&mut self, kind: &Value, data: &Value) -> Result<(), String> {
        let bytes = data.as_str().and_then(|data| BASE64_STANDARD.decode(data).ok()).unwrap_or_default();
        require(image::guess_format(&bytes).is_ok_and(|format| kind == format.to_mime_type()), "invalid image")?;
        self.pictures.push(bytes);
        Ok(())
    }

    fn picture_at(&mut self, url: &Value) -> Result<(), String> {
        let parts = url.as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"));
        parts.ok_or("invalid image".to_owned()).and_then(|(kind, data)| self.picture(&json!(kind), &json!(data)))
    }
}

impl Api {
    fn hear(&'static self, hit: &Hit) -> Result<Call, Page> {
        let key = hit.header(self.key_header).trim_start_matches("Bearer ");
        if key != KEY && !self.key_header.is_empty() {
            return Err((self.error)(401, &format!("Incorrect API key provided: {key}")));
        }
        let (body, mut heard) = (serde_json::from_slice::<Value>(&hit.body).unwrap_or_default(), Heard::default());
        if body.get("model").is_some_and(|name| {
            name != self.model && !name.as_str().is_some_and(|name| name.starts_with("org/") || name == NEWER_GPT)
        }) {
            return Err((self.error)(404, "The model does not exist"));
        }
        (self.check)(hit, &body, &mut heard).map_err(|fault| (self.error)(400, &fault))?;
        let Heard { text, mut pictures, turns } = heard;
        let found = |pattern: &str| Some(Regex::new(pattern).unwrap().captures_iter(&text).last()?[1].to_owned());
        let (task, step) = (
            Regex::new("과제 <(.*?)>").unwrap().captures(&text).map(|found| found[1].to_owned()),
            found(r"(?:This is s|S)tep (\d+) of at"),
        );
        let step = step.map_or(turns, |step| step.parse::<usize>().unwrap() - 1);
        let (pictures, jpeg) = (pictures.len(), pictures.pop().unwrap_or_default());
        Ok(Call { api: self, body, task: task.unwrap_or_default(), step, text, jpeg, pictures, at: hit.at })
    }
}
