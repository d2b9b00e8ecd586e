//! How a model is told of its verbs, and how it writes a call. A language may use one of these, or bring its own.

use serde_json::{Map, Value, json};

use crate::agent::dialect::CoordinateMapper;
use crate::agent::dialect::fields::Read;
use crate::domain::chat::{Call, Reply, Role, Tool};
use crate::model::Api;
use crate::text::json_objects::all_objects_with;
use crate::text::reasoning::{leading_reasoning, without_reasoning};

type Object = Map<String, Value>;

pub struct Notation {
    /// What the names of its conversation's templates begin with.
    pub family: &'static str,
    /// The template that lists the verbs in the system prompt. Without one, they are the request's tools.
    pub manual: Option<&'static str>,
    /// For a model that gave no call.
    pub form: &'static str,
    /// Parts a text into its words and its calls.
    pub split: fn(&str) -> Said,
    /// Puts a call back into the text, where a server has taken it out.
    pub write: fn(&Call) -> String,
    /// Makes an earlier reply's text what the model really wrote.
    pub restore: fn(&str) -> String,
    /// Whose turn the result of a written call is.
    pub results: Role,
    pub hosted: Option<Hosted>,
}

/// A provider's own tool, whose calls come apart from the text.
#[derive(Clone, Copy)]
pub struct Hosted {
    pub api: Api,
    /// For the model of that name.
    pub tool: fn(&CoordinateMapper, &str) -> Value,
    /// Each call's output needs the screenshot, and not only a turn's last.
    pub shows_each: bool,
}

#[derive(Default)]
pub struct Said {
    pub words: String,
    pub calls: Vec<Call>,
}

/// Qwen's: one function, `computer_use`, called as JSON between tags.
pub const ENVELOPE: Notation = Notation {
    family: "native-",
    manual: Some("manual-envelope.md"),
    form: r#"Write <tool_call>{"name": "computer_use", "arguments": {"action": …}}</tool_call>."#,
    split: |text| {
        let call = |object: Object| {
            let name = object.get("name").and_then(Value::as_str).unwrap_or_default();
            written(name, object.get("arguments").cloned().unwrap_or_default())
        };
        let (words, calls) = around(text, "{\"name\"");
        Said { words, calls: all_objects_with("arguments", calls).into_iter().map(call).collect() }
    },
    write: |call| format!("<tool_call>\n{}\n</tool_call>", json!({"name": call.name, "arguments": call.arguments})),
    restore: str::to_owned,
    results: Role::User,
    hosted: None,
};

pub const fn hosted(hosted: Hosted) -> Notation {
    Notation {
        manual: None,
        form: "Call a tool, or give your answer.",
        split: |text| Said { words: text.trim().to_owned(), calls: Vec::new() },
        hosted: Some(hosted),
        ..ENVELOPE
    }
}

/// The words on both sides of a text's calls, and the text from the first call on. An untagged call begins with `opening`.
pub fn around<'a>(text: &'a str, opening: &str) -> (String, &'a str) {
    let (before, calls) = text.split_at(text.find("<tool_call>").or(text.find(opening)).unwrap_or(text.len()));
    let after = calls.rsplit_once("</tool_call>").map_or("", |(_, after)| after);
    (format!("{}\n{}", before.trim(), after.trim()).trim().to_owned(), calls)
}

pub fn written(name: &str, arguments: Value) -> Call {
    Call { name: name.to_owned(), arguments, ..Call::default() }
}

impl Notation {
    pub fn read(&self, reply: &Reply) -> Said {
        let said = (self.split)(without_reasoning(&reply.text));
        if reply.calls.is_empty() { said } else { Said { calls: reply.calls.clone(), ..said } }
    }

    /// Each verb with its fields. A call is named after its verb, or names that in `action`, or holds a list of them.
    pub fn verbs_in(&self, call: &Call) -> Read<Vec<(String, Object)>> {
        let named = |fields: &Value, key: &str| {
            let fields = fields.as_object().ok_or("a call's arguments are not a JSON object.")?;
            let name = fields.get(key).and_then(Value::as_str).unwrap_or(&call.name);
            Ok((name.trim().to_lowercase(), fields.clone()))
        };
        match call.arguments["actions"].as_array() {
            Some(batch) => batch.iter().map(|fields| named(fields, "type")).collect(),
            None => Ok(vec![named(&call.arguments, "action")?]),
        }
    }
}

impl Said {
    /// The first there is of its words, the reason given with a call, and its reasoning.
    pub fn thought(&self, reply: &Reply) -> Option<String> {
        let intent = self.calls.iter().find_map(|call| call.arguments["intent"].as_str());
        let candidates = [Some(self.words.as_str()), intent, Some(&reply.reasoning), leading_reasoning(&reply.text)];
        candidates.into_iter().flatten().map(str::trim).find(|text| !text.is_empty()).map(str::to_owned)
    }
}

/// The parameters of one function that has all these as its `action`.
pub fn as_one(tools: &[Tool]) -> Value {
    let line = |Tool { name, description, parameters }: &Tool| {
        let fields = Vec::from_iter(parameters["properties"].as_object().into_iter().flat_map(Map::keys).cloned());
        let fields = if fields.is_empty() { String::new() } else { format!(" ({})", fields.join(", ")) };
        format!("* `{name}`{fields}: {description}")
    };
    let (names, lines): (Vec<_>, Vec<_>) = tools.iter().map(|tool| (&tool.name, line(tool))).unzip();
    let action = ("action".to_owned(), json!({"type": "string", "enum": names, "description": lines.join("\n")}));
    let fields = tools.iter().filter_map(|tool| tool.parameters["properties"].as_object().cloned()).flatten();
    json!({"type": "object", "properties": Object::from_iter([action].into_iter().chain(fields)), "required": ["action"]})
}
