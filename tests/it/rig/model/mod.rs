//! A stand-in for a hosted model. It refuses what the real API would refuse, and plays a script for each task.

mod anthropic;
mod chat;
mod gemini;
mod openai;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::RgbImage;
use parking_lot::Mutex;
use regex::Regex;
use serde_json::{Value, json};

use super::{HttpRequest, Page, Server, centre_of};

pub const KEY: &str = "sk-test-4f1d8c27b9";
/// This model charges for writes to its cache.
pub const NEWER_GPT: &str = "gpt-5.6";
pub const APIS: [&Api; 6] =
    [&chat::COMPAT, &openai::API, &anthropic::API, &gemini::API, &chat::OPENROUTER, &chat::OLLAMA];

static TASK_ID: LazyLock<Regex> = LazyLock::new(|| Regex::new("과제 <(.*?)>").unwrap());
static STEP_NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:This is s|S)tep ([0-9]+) of at").unwrap());

/// One provider's API. Each reply reports 1000 input tokens and 20 output tokens. A hosted API adds that 600 were
/// cached and 5 were reasoning.
pub struct Api {
    pub provider: &'static str,
    /// The stand-in also accepts any name under `org/`.
    pub model: &'static str,
    base: &'static str,
    path: &'static str,
    key_header: &'static str,
    /// Validates a request's body, and collects what it says.
    check: fn(&HttpRequest, &Value, &mut Conversation) -> Result<(), String>,
    /// Builds a reply from a text and from tool calls, each of which has a `name` and `arguments`.
    reply: fn(&Call, &str, &[Value]) -> Value,
    error: fn(u16, &str) -> Page,
}

/// What a request says, whatever its API.
#[derive(Default)]
struct Conversation {
    text: String,
    pictures: Vec<Vec<u8>>,
    /// The number of the model's own turns so far.
    turns: usize,
}

/// A request that was well formed.
#[derive(Clone)]
pub struct Call {
    api: &'static Api,
    pub body: Value,
    /// The text of the user's and the tools' messages.
    pub text: String,
    /// The last picture.
    pub jpeg: Vec<u8>,
    pub pictures: usize,
    pub task: String,
    /// The first step is 0.
    pub step: usize,
    pub at: Instant,
}

impl Call {
    /// Returns the body of a reply, in the form of this call's API.
    pub fn reply_body(&self, text: &str, calls: &[Value]) -> Value {
        (self.api.reply)(self, text, calls)
    }

    /// Tells which prompt of a judge, or of `synth`, this call has.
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

    /// Returns the middle of everything in the picture that is pure magenta.
    pub fn magenta(&self) -> Option<(u32, u32)> {
        let (x, y) = centre_of(&self.picture(), |pixel| pixel[1] < 40 && pixel[0] > 225 && pixel[2] > 225)?;
        Some((x as u32, y as u32))
    }

    /// Returns the number and the point of the listed control with this label.
    fn control(&self, label: &str) -> Option<[u32; 3]> {
        let line = format!(r#"(?m)^\[([0-9]+)\] (?-u:\w)+ "{}".*? \(([0-9]+), ([0-9]+)\)"#, regex::escape(label));
        Some(Regex::new(&line).unwrap().captures(&self.text)?.extract::<3>().1.map(|number| number.parse().unwrap()))
    }
}

type Interceptor = Box<dyn FnMut(&Call) -> Option<Page> + Send>;

#[derive(Default)]
struct State {
    scripts: HashMap<String, Vec<Value>>,
    calls: Vec<Call>,
    interceptor: Option<Interceptor>,
    first_reply_delay: u64,
}

pub struct Model {
    pub server: Server,
    pub api: &'static Api,
    state: Arc<Mutex<State>>,
}

impl Model {
    /// Starts a model behind an OpenAI-compatible API.
    pub fn start() -> Self {
        Self::of("compat")
    }

    pub fn of(provider: &str) -> Self {
        let api = APIS.into_iter().find(|api| api.provider == provider).unwrap();
        let server = Server::start();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        server.on(&format!("{}{}", api.base, api.path), move |request| match api.parse(request) {
            Ok(call) => shared.lock().reply(call),
            Err(refusal) => refusal,
        });
        Self { server, api, state }
    }

    /// Returns the flags that make gilnun call this model.
    pub fn flags(&self) -> String {
        format!("--model {}/{} --base-url {}", self.api.provider, self.api.model, self.base())
    }

    pub fn base(&self) -> String {
        self.server.url() + self.api.base
    }

    /// Sets the model's replies for a task, one for each step. A move is one of these:
    ///
    /// - A string, which is the reply's text.
    /// - An action. Its `on` becomes the point of the control with that label, and its `ref_of` becomes the control's
    ///   number. `"at": "magenta"` becomes the point of that colour in the screenshot.
    /// - A list of tool calls. Each is a search query, or an object with `name` and `arguments`.
    pub fn script(&self, task: &str, moves: Vec<Value>) {
        self.state.lock().scripts.insert(task.to_owned(), moves);
    }

    /// Sets a function that sees each call first, and may answer in place of the script.
    pub fn intercept(&self, reply: impl FnMut(&Call) -> Option<Page> + Send + 'static) {
        self.state.lock().interceptor = Some(Box::new(reply));
    }

    /// Makes the model think for this many milliseconds before the first step of each task.
    pub fn delay_first_call(&self, milliseconds: u64) {
        self.state.lock().first_reply_delay = milliseconds;
    }

    /// Starts a model, such as a judge, whose every reply is the text that this function returns.
    pub fn replying(mut reply: impl FnMut(&Call) -> String + Send + 'static) -> Self {
        let model = Self::start();
        model.intercept(move |call| Some(Self::completion(&reply(call), "stop")));
        model
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().calls.clone()
    }

    /// Returns a Chat Completions reply with this text.
    pub fn completion(text: &str, finish_reason: &str) -> Page {
        Page::json(chat::completion(json!({"role": "assistant", "content": text}), finish_reason))
    }

    pub fn error(status: u16, code: &str, message: &str) -> Page {
        Page::json(json!({"error": {"message": message, "type": code, "code": code}})).status(status)
    }
}

impl State {
    fn reply(&mut self, call: Call) -> Page {
        self.calls.push(call.clone());
        if let Some(page) = self.interceptor.as_mut().and_then(|interceptor| interceptor(&call)) {
            return page;
        }
        let scripted = self.scripts.get(&call.task).and_then(|moves| moves.get(call.step)).cloned();
        let text = match scripted.unwrap_or(json!({"action": "answer", "text": "끝", "confidence": 90})) {
            Value::String(text) => text,
            Value::Array(calls) => {
                let search = |query| json!({"name": "search_web", "arguments": {"query": query}});
                let calls = calls.into_iter().map(|each| if each.is_string() { search(each) } else { each });
                return Page::json(call.reply_body("", &Vec::from_iter(calls)));
            }
            planned => resolve_targets(planned.clone(), &call)
                .unwrap_or(json!({"action": "give_up", "text": format!("cannot see {planned}")}))
                .to_string(),
        };
        Page::json(call.reply_body(&text, &[])).delayed(if call.step == 0 { self.first_reply_delay } else { 0 })
    }
}

/// Replaces a move's labels and colours with points and numbers. Returns `None` if the prompt does not show one.
fn resolve_targets(mut action: Value, call: &Call) -> Option<Value> {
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

/// A request that fails a requirement gets status 400.
fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}

/// Requires that the object has no other fields than the `known` ones, which are separated by spaces.
fn require_only_fields(object: &Value, known: &str) -> Result<(), String> {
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

/// Hosted APIs enforce a schema only if it is an object, and all objects in it are closed. OpenAI also needs every
/// field to be required.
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

impl Conversation {
    fn add_text(&mut self, text: &Value) -> Result<(), String> {
        self.text += text.as_str().ok_or("text is required")?;
        Ok(())
    }

    fn add_picture(&mut self, kind: &Value, data: &Value) -> Result<(), String> {
        let bytes = data.as_str().and_then(|data| BASE64_STANDARD.decode(data).ok()).unwrap_or_default();
        require(image::guess_format(&bytes).is_ok_and(|format| kind == format.to_mime_type()), "invalid image")?;
        self.pictures.push(bytes);
        Ok(())
    }

    fn add_picture_url(&mut self, url: &Value) -> Result<(), String> {
        let parts = url.as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"));
        parts.ok_or("invalid image".to_owned()).and_then(|(kind, data)| self.add_picture(&json!(kind), &json!(data)))
    }
}

impl Api {
    fn parse(&'static self, request: &HttpRequest) -> Result<Call, Page> {
        let key = request.header(self.key_header).trim_start_matches("Bearer ");
        if key != KEY && !self.key_header.is_empty() {
            return Err((self.error)(401, &format!("Incorrect API key provided: {key}")));
        }
        let body = serde_json::from_slice::<Value>(&request.body).unwrap_or_default();
        let mut conversation = Conversation::default();
        if body.get("model").is_some_and(|name| {
            name != self.model && !name.as_str().is_some_and(|name| name.starts_with("org/") || name == NEWER_GPT)
        }) {
            return Err((self.error)(404, "The model does not exist"));
        }
        (self.check)(request, &body, &mut conversation).map_err(|fault| (self.error)(400, &fault))?;
        let Conversation { text, mut pictures, turns } = conversation;
        let task = TASK_ID.captures(&text).map(|found| found[1].to_owned()).unwrap_or_default();
        let step = match STEP_NUMBER.captures_iter(&text).last() {
            Some(found) => found[1].parse::<usize>().unwrap() - 1,
            None => turns,
        };
        let picture_count = pictures.len();
        let jpeg = pictures.pop().unwrap_or_default();
        Ok(Call { api: self, body, task, step, text, jpeg, pictures: picture_count, at: request.at })
    }
}
