//! KORMo-Web, the models of Ko-Bench's authors. Its conversation follows the form that they were trained on.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::DialectSpec;
use super::notation::{Notation, Said, around, written};
use super::verb::{SEARCHING, Verb, click, drag, hover, press, unoffered, verb};
use crate::agent::dialect::fields::Fields;
use crate::domain::action::{Action, Button};
use crate::domain::chat::{Call, Role};
use crate::domain::settings::Space;
use crate::text::pattern;

pub const KORMO_WEB: DialectSpec = DialectSpec {
    name: "kormo-web",
    about: "KORMo-Web, with its trained prompt from its repository or --prompts",
    models: Some("kormo.?web"),
    notation: Notation {
        family: "kormo-",
        manual: None,
        form: "Write <tool_call><function=NAME><parameter=ARG>VALUE</parameter></function></tool_call>.",
        split,
        write,
        restore: str::to_owned,
        results: Role::Tool,
        hosted: None,
    },
    verbs: &[VERBS, SEARCHING],
    space: Space::Thousandths,
    screenshots: 1,
    temperature: Some(0.6),
    max_tokens: Some(8192),
    extra: || Some(json!({"top_p": 0.95, "top_k": 20, "chat_template_kwargs": {"enable_thinking": true}})),
    repositories: Some(repositories),
    ..DialectSpec::USUAL
};

const AT: &str = "x:axis y:axis";

const VERBS: &[Verb] =
    &[
        verb("click", AT, "Clicks a point.", |args| click(args.xy("x", "y")?, Button::Left, 1)),
        verb("double_click", AT, "Clicks a point twice.", |args| click(args.xy("x", "y")?, Button::Left, 2)),
        verb("right_click", AT, "Clicks with the right button.", |args| click(args.xy("x", "y")?, Button::Right, 1)),
        verb("hover", AT, "Moves the pointer to a point.", |args| hover(args.xy("x", "y")?)),
        verb("focus", AT, "Puts the cursor in a field.", |args| click(args.xy("x", "y")?, Button::Left, 1)),
        verb("drag", "x:axis y:axis x2:axis y2:axis", "Drags from one point to another.", |args| {
            drag(args.xy("x", "y")?, args.xy("x2", "y2")?)
        }),
        verb("type", "text", "Types where the focus is, and clears nothing.", |args| args.type_text("text", false)),
        verb("clear", "", "Empties the field that has the focus.", |_| press("Control+a Backspace")),
        verb("hotkey", "keys:keys", "Presses keys together, such as Control and f.", |args| args.press("keys")),
        verb("scroll", "scroll_dy:whole scroll_dx:whole?", "Scrolls by pixels. Positive is down, or right.", |args| {
            match (args.number("scroll_dx")?, args.number("scroll_dy")?) {
                (None, None) => Err("\"scroll_dy\" is missing.".to_owned()),
                (across, down) => args.scroll(None, across.unwrap_or_default(), down.unwrap_or_default()),
            }
        }),
        verb("wait", "seconds:number", "Waits.", |args| args.wait("seconds", 1.0)),
        verb("goto", "url", "Opens an address in this tab.", |args| args.goto()),
        verb("go_back", "", "Goes to the previous page.", |_| Ok(vec![Action::Back])),
        verb("go_forward", "", "Undoes go_back.", |_| Ok(vec![Action::Forward])),
        verb("new_tab", "", "Opens an empty tab.", |_| press("Control+t")),
        verb("switch_tab", "index:whole", "Shows another tab. They count from 0.", |args| {
            Ok(vec![Action::SwitchTab { tab: args.required("index", Fields::whole)? as usize }])
        }),
        verb("close_tab", "", "Closes this tab.", |_| Ok(vec![Action::CloseTab { tab: None }])),
        verb("finished", "answer?", "Ends a task that is done, with any answer.", |args| args.answer("answer")),
        verb("fail", "", "Ends a task that cannot be done.", |args| args.give_up("reason")),
        unoffered("unknown", |args| args.give_up("reason")),
        unoffered("exit", |args| args.give_up("reason")),
        unoffered("upload", |_| Err("there is no file to give.".to_owned())),
    ];

/// The one that the model is named after, and then its makers' own for that size.
fn repositories(name: &str) -> Vec<String> {
    let size = pattern(r"(?i)kormo.?web.?(\d+)b").captures(name).map(|found| found[1].to_owned());
    let own = pattern(r"^\w[\w.-]*/\w[\w.-]*$").is_match(name).then(|| name.to_owned());
    let mut found = Vec::from_iter(own.into_iter().chain(size.map(|size| format!("KORMo-VL/KORMo-Web-{size}B"))));
    found.dedup();
    found
}

/// Values stay text, since only a verb knows whether `007` is a number.
fn split(text: &str) -> Said {
    static FUNCTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<function=([^>]*)>(.*?)</function>"));
    let field = |written: &str| {
        let (name, value) = written.split_once('>')?;
        let value = value.split("</parameter>").next()?;
        let value = value.strip_prefix('\n').unwrap_or(value);
        Some((name.trim().to_owned(), json!(value.strip_suffix('\n').unwrap_or(value))))
    };
    let call = |found: Captures| {
        written(found[1].trim(), Map::from_iter(found[2].split("<parameter=").skip(1).filter_map(field)).into())
    };
    Said { words: around(text, "<function=").0, calls: FUNCTION.captures_iter(text).map(call).collect() }
}

fn write(call: &Call) -> String {
    let field = |(name, value): (&String, &Value)| {
        format!(
            "<parameter={name}>\n{}\n</parameter>\n",
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        )
    };
    let fields = String::from_iter(call.arguments.as_object().into_iter().flatten().map(field));
    format!("<tool_call>\n<function={}>\n{fields}</function>\n</tool_call>", call.name)
}
