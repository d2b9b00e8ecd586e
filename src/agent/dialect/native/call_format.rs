//! Defines how a model is told of its actions, and how it writes a call. A dialect may use a format from this file, or
//! define its own. A format does not know what a call means.

use serde_json::{Map, Value, json};

use crate::agent::dialect::CoordinateMapper;
use crate::agent::dialect::fields::ParseResult;
use crate::domain::chat::{ChatReply, Role, Tool, ToolCall};
use crate::model::Api;
use crate::text::json_objects::all_objects_with;
use crate::text::reasoning::{leading_reasoning, without_reasoning};

type JsonObject = Map<String, Value>;

pub struct CallFormat {
    /// The names of the conversation's templates begin with this.
    pub template_prefix: &'static str,
    /// The template that lists the actions in the system prompt. Without one, they are sent as the request's tools.
    pub manual_template: Option<&'static str>,
    /// A model whose reply had no call is told this.
    pub hint: &'static str,
    /// Separates the calls in a reply's text from the rest.
    pub split: fn(&str) -> SplitReply,
    /// Writes a call as text again, after a server has taken it out of the text.
    pub write: fn(&ToolCall) -> String,
    /// Undoes any other change that a server makes to the text that the model wrote.
    pub restore_text: fn(&str) -> String,
    /// The role of the message that gives the result of a call that was written as text.
    pub result_role: Role,
    pub provider_tool: Option<ProviderTool>,
}

/// A tool that a provider defines. Its calls arrive separately from the reply's text.
#[derive(Clone, Copy)]
pub struct ProviderTool {
    pub api: Api,
    /// Returns the tool's entry in a request to the model with this name.
    pub definition: fn(&CoordinateMapper, &str) -> Value,
    /// The provider needs the screenshot in the output of every call, and not only in that of a turn's last call.
    pub screenshot_in_every_output: bool,
}

#[derive(Default)]
pub struct SplitReply {
    /// The text apart from the calls.
    pub text: String,
    pub calls: Vec<ToolCall>,
}

/// One action within a call.
pub struct CalledAction {
    pub name: String,
    pub fields: JsonObject,
}

/// Qwen's format: there is one function, `computer_use`, and a call is JSON between `<tool_call>` tags.
pub const TAGGED_JSON: CallFormat = CallFormat {
    template_prefix: "native-",
    manual_template: Some("manual-envelope.md"),
    hint: r#"Write <tool_call>{"name": "computer_use", "arguments": {"action": …}}</tool_call>."#,
    split: split_tagged_json,
    write: |call| format!("<tool_call>\n{}\n</tool_call>", json!({"name": call.name, "arguments": call.arguments})),
    restore_text: str::to_owned,
    result_role: Role::User,
    provider_tool: None,
};

fn split_tagged_json(text: &str) -> SplitReply {
    let call = |object: JsonObject| {
        let name = object.get("name").and_then(Value::as_str).unwrap_or_default();
        new_call(name, object.get("arguments").cloned().unwrap_or_default())
    };
    let (prose, calls) = split_around_calls(text, "{\"name\"");
    SplitReply { text: prose, calls: all_objects_with("arguments", calls).into_iter().map(call).collect() }
}

/// Returns the prose before and after a text's calls, and the text from the first call on. A call without tags is
/// recognised by `opening`.
pub fn split_around_calls<'a>(text: &'a str, opening: &str) -> (String, &'a str) {
    let first_call = text.find("<tool_call>").or(text.find(opening)).unwrap_or(text.len());
    let (before, calls) = text.split_at(first_call);
    let after = calls.rsplit_once("</tool_call>").map_or("", |(_, after)| after);
    (format!("{}\n{}", before.trim(), after.trim()).trim().to_owned(), calls)
}

/// Makes a call that was read from text, and so has no id.
pub fn new_call(name: &str, arguments: Value) -> ToolCall {
    ToolCall { name: name.to_owned(), arguments, ..ToolCall::default() }
}

impl CallFormat {
    /// Returns the format of a provider's own tool.
    pub const fn for_provider(tool: ProviderTool) -> Self {
        Self {
            manual_template: None,
            hint: "Call a tool, or give your answer.",
            split: |text| SplitReply { text: text.trim().to_owned(), calls: Vec::new() },
            provider_tool: Some(tool),
            ..TAGGED_JSON
        }
    }

    /// Returns the full name of one of the conversation's templates, such as `native-screen.md` for `screen.md`.
    pub fn template(&self, name: &str) -> String {
        format!("{}{name}", self.template_prefix)
    }

    /// Splits a reply. If the server has found calls in it, those count in place of any in the text.
    pub fn read(&self, reply: &ChatReply) -> SplitReply {
        let split = (self.split)(without_reasoning(&reply.text));
        if reply.calls.is_empty() { split } else { SplitReply { calls: reply.calls.clone(), ..split } }
    }
}

/// Returns the actions that a call holds. A call is named after its action, or names it in the field `action`, or has
/// a list of actions in the field `actions`.
pub fn called_actions(call: &ToolCall) -> ParseResult<Vec<CalledAction>> {
    let read = |fields: &Value, name_field: &str| {
        let fields = fields.as_object().ok_or("a call's arguments are not a JSON object.")?;
        let name = fields.get(name_field).and_then(Value::as_str).unwrap_or(&call.name);
        Ok(CalledAction { name: name.trim().to_lowercase(), fields: fields.clone() })
    };
    match call.arguments["actions"].as_array() {
        Some(batch) => batch.iter().map(|fields| read(fields, "type")).collect(),
        None => Ok(vec![read(&call.arguments, "action")?]),
    }
}

impl SplitReply {
    /// Returns the first of these that is not empty: the reply's text, the intent given with a call, its reasoning.
    pub fn thought(&self, reply: &ChatReply) -> Option<String> {
        let intent = self.calls.iter().find_map(|call| call.arguments["intent"].as_str());
        let candidates = [Some(self.text.as_str()), intent, Some(&reply.reasoning), leading_reasoning(&reply.text)];
        candidates.into_iter().flatten().map(str::trim).find(|text| !text.is_empty()).map(str::to_owned)
    }
}

/// Merges the tools into the parameters of a single function, whose field `action` chooses among them.
pub fn single_function_schema(tools: &[Tool]) -> Value {
    let names: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
    let lines: Vec<_> = tools.iter().map(description_line).collect();
    let mut properties = JsonObject::new();
    properties.insert("action".to_owned(), json!({"type": "string", "enum": names, "description": lines.join("\n")}));
    for fields in tools.iter().filter_map(|tool| tool.parameters["properties"].as_object()) {
        properties.extend(fields.clone());
    }
    json!({"type": "object", "properties": properties, "required": ["action"]})
}

fn description_line(Tool { name, description, parameters }: &Tool) -> String {
    let field_names: Vec<_> = parameters["properties"].as_object().into_iter().flat_map(Map::keys).cloned().collect();
    let fields = if field_names.is_empty() { String::new() } else { format!(" ({})", field_names.join(", ")) };
    format!("* `{name}`{fields}: {description}")
}
