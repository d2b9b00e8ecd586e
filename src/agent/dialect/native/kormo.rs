//! The dialect of KORMo-Web, the models by Ko-Bench's authors. Its conversation has the form that they were trained on.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, json};

use super::action_spec::{ActionSpec, SEARCH, action, unlisted};
use super::args::{CallArgs, ParsedActions, click, drag, hover, press};
use super::call_format::{CallFormat, SplitReply, new_call, split_around_calls};
use super::spec::DialectSpec;
use crate::agent::dialect::fields::Fields;
use crate::domain::action::{Action, Button};
use crate::domain::chat::{Role, ToolCall};
use crate::domain::settings::CoordinateSpace;
use crate::text::pattern;

pub const KORMO_WEB: DialectSpec = DialectSpec {
    name: "kormo-web",
    description: "KORMo-Web, with its trained prompt from its repository or --prompts",
    model_pattern: Some("kormo.?web"),
    call_format: CallFormat {
        template_prefix: "kormo-",
        manual_template: None,
        hint: "Write <tool_call><function=NAME><parameter=ARG>VALUE</parameter></function></tool_call>.",
        split,
        write,
        restore_text: str::to_owned,
        result_role: Role::Tool,
        provider_tool: None,
    },
    actions: &[ACTIONS, SEARCH],
    space: CoordinateSpace::Thousandths,
    screenshots: 1,
    temperature: Some(0.6),
    max_tokens: Some(8192),
    extra_body: || Some(json!({"top_p": 0.95, "top_k": 20, "chat_template_kwargs": {"enable_thinking": true}})),
    repositories: Some(repositories),
    ..DialectSpec::DEFAULT
};

const POINT_FIELDS: &str = "x:axis y:axis";

const ACTIONS: &[ActionSpec] = &[
    action("click", POINT_FIELDS, "Clicks a point.", |args| click(args.xy("x", "y")?, Button::Left, 1)),
    action("double_click", POINT_FIELDS, "Clicks a point twice.", |args| click(args.xy("x", "y")?, Button::Left, 2)),
    action("right_click", POINT_FIELDS, "Clicks with the right button.", |args| {
        click(args.xy("x", "y")?, Button::Right, 1)
    }),
    action("hover", POINT_FIELDS, "Moves the pointer to a point.", |args| hover(args.xy("x", "y")?)),
    action("focus", POINT_FIELDS, "Puts the cursor in a field.", |args| click(args.xy("x", "y")?, Button::Left, 1)),
    action("drag", "x:axis y:axis x2:axis y2:axis", "Drags from one point to another.", |args| {
        drag(args.xy("x", "y")?, args.xy("x2", "y2")?)
    }),
    action("type", "text", "Types where the focus is, and clears nothing.", |args| args.type_text("text", false)),
    action("clear", "", "Empties the field that has the focus.", |_| press("Control+a Backspace")),
    action("hotkey", "keys:keys", "Presses keys together, such as Control and f.", |args| args.press("keys")),
    action("scroll", "scroll_dy:whole scroll_dx:whole?", "Scrolls by pixels. Positive is down, or right.", scroll),
    action("wait", "seconds:number", "Waits.", |args| args.wait("seconds", 1.0)),
    action("goto", "url", "Opens an address in this tab.", |args| args.goto()),
    action("go_back", "", "Goes to the previous page.", |_| Ok(vec![Action::Back])),
    action("go_forward", "", "Undoes go_back.", |_| Ok(vec![Action::Forward])),
    action("new_tab", "", "Opens an empty tab.", |_| press("Control+t")),
    action("switch_tab", "index:whole", "Shows another tab. They count from 0.", |args| {
        Ok(vec![Action::SwitchTab { tab: args.required("index", Fields::whole_number)? as usize }])
    }),
    action("close_tab", "", "Closes this tab.", |_| Ok(vec![Action::CloseTab { tab: None }])),
    action("finished", "answer?", "Ends a task that is done, with any answer.", |args| args.answer("answer")),
    action("fail", "", "Ends a task that cannot be done.", |args| args.give_up("reason")),
    unlisted("unknown", |args| args.give_up("reason")),
    unlisted("exit", |args| args.give_up("reason")),
    unlisted("upload", |_| Err("there is no file to give.".to_owned())),
];

fn scroll(args: &CallArgs) -> ParsedActions {
    let across = args.number("scroll_dx")?;
    let down = args.number("scroll_dy")?;
    if across.is_none() && down.is_none() {
        return Err("\"scroll_dy\" is missing.".to_owned());
    }
    args.scroll(None, across.unwrap_or_default(), down.unwrap_or_default())
}

/// Returns the repository that the model is named after, and then the makers' own one for a model of that size.
fn repositories(model: &str) -> Vec<String> {
    let mut repositories = Vec::new();
    if pattern(r"^\w[\w.-]*/\w[\w.-]*$").is_match(model) {
        repositories.push(model.to_owned());
    }
    if let Some(size) = pattern(r"(?i)kormo.?web.?(\d+)b").captures(model) {
        repositories.push(format!("KORMo-VL/KORMo-Web-{}B", &size[1]));
    }
    repositories.dedup();
    repositories
}

/// Values are kept as text, because only the action knows whether `007` is a number.
fn split(text: &str) -> SplitReply {
    static FUNCTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<function=([^>]*)>(.*?)</function>"));
    let field = |parameter: &str| {
        let (name, rest) = parameter.split_once('>')?;
        let value = rest.split("</parameter>").next()?;
        let value = value.strip_prefix('\n').unwrap_or(value);
        let value = value.strip_suffix('\n').unwrap_or(value);
        Some((name.trim().to_owned(), json!(value)))
    };
    let call = |function: Captures| {
        let fields: Map<_, _> = function[2].split("<parameter=").skip(1).filter_map(field).collect();
        new_call(function[1].trim(), fields.into())
    };
    let (prose, _) = split_around_calls(text, "<function=");
    SplitReply { text: prose, calls: FUNCTION.captures_iter(text).map(call).collect() }
}

fn write(call: &ToolCall) -> String {
    let mut fields = String::new();
    for (name, value) in call.arguments.as_object().into_iter().flatten() {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        fields += &format!("<parameter={name}>\n{value}\n</parameter>\n");
    }
    format!("<tool_call>\n<function={}>\n{fields}</function>\n</tool_call>", call.name)
}
