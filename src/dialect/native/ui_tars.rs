//! ByteDance's UI-TARS 1.5: `Thought:`, and then `Action:` with calls as in Python.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::Language;
use super::notation::{ENVELOPE, Notation, Said, written};
use super::verb::{NAVIGATION, SEARCHING, Verb, click, drag, hover, press, unoffered, verb};
use crate::action::{Action, Button};
use crate::dialect::fields::Fields;
use crate::dialect::lens::Sizing;
use crate::text::pattern;

pub const UI_TARS_1_5: Language = Language {
    name: "ui-tars-1.5",
    about: "UI-TARS 1.5. For 1.0, add --coordinates thousandths",
    models: Some("ui.?tars.?1[._]5"),
    notation: Notation {
        manual: Some("manual-python.md"),
        form: "After your thought, write a line such as: Action: click(point='<point>x y</point>')",
        split,
        ..ENVELOPE
    },
    verbs: &[VERBS, NAVIGATION, SEARCHING],
    sizing: Sizing::Multiple { patch: 28, least: 78_400 },
    screenshots: 5,
    temperature: Some(0.0),
    ..Language::USUAL
};

const AT: &str = "point:point";

const VERBS: &[Verb] = &[
    verb("click", AT, "Clicks.", |args| click(args.need_point("point")?, Button::Left, 1)),
    verb("left_double", AT, "Clicks twice.", |args| click(args.need_point("point")?, Button::Left, 2)),
    verb("right_single", AT, "Clicks with the right button.", |args| {
        click(args.need_point("point")?, Button::Right, 1)
    }),
    verb("drag", "start_point:point end_point:point", "Drags.", |args| {
        drag(args.need_point("point")?, args.need_point("end_point")?)
    }),
    verb("hotkey", "key", "Presses keys together, with spaces between them: 'ctrl a'.", |args| {
        let keys = args.need("key")?.to_lowercase().replace("page ", "page").replace("arrow ", "arrow");
        press(Vec::from_iter(keys.split_whitespace().filter(|key| *key != "+")).join("+"))
    }),
    verb("type", "content", r"Types where the focus is. End with \n to submit.", |args| {
        args.type_text("content", false)
    }),
    verb("scroll", "point:point direction:down|up|right|left", "Shows more in that direction.", |args| {
        args.scroll_towards(args.point("point")?, args.required("direction", Fields::direction)?, None)
    }),
    verb("wait", "", "Waits five seconds.", |_| Ok(vec![Action::Wait { seconds: 5.0 }])),
    verb("finished", "content", "Ends the task with an answer.", |args| args.answer("content")),
    verb("call_user", "", "Ends a task that cannot be done.", |args| args.give_up("content")),
    unoffered("hover", |args| hover(args.need_point("point")?)),
];

/// A value ends at the quote that a next field or the call's end follows, since the model leaves inner ones unescaped.
fn split(text: &str) -> Said {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*Action:\s*"));
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?ms)^(\w+)\((\s*|.*?['"\d\])]\s*)\)[ \t]*(?:\z|\n\s*\z|\n\s*\n)"#));
    static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:\A|['"\d\])]\s*,)\s*(\w+)\s*=\s*"#));
    let label = LABEL.find(text).map(|label| label.range()).or_else(|| text.rfind("Action:").map(|at| at..at + 7));
    let (words, calls) = label.map_or((text, ""), |label| (&text[..label.start], text[label.end..].trim_start()));
    let call = |found: Captures| {
        let (inside, names) = (&found[2], Vec::from_iter(FIELD.captures_iter(&found[2])));
        let ends = names.iter().skip(1).map(|next| next.get_match().start() + 1).chain([inside.len()]);
        let fields = names.iter().zip(ends).map(|(name, end)| field(&name[1], &inside[name.get_match().end()..end]));
        written(&found[1], Map::from_iter(fields).into())
    };
    let words = words.trim().trim_start_matches("Thought:").trim().to_owned();
    Said { words, calls: CALL.captures_iter(calls).map(call).collect() }
}

/// A point has several names, and is `<point>x y</point>` or `(x,y)`, perhaps within box tokens.
fn field(name: &str, quoted: &str) -> (String, Value) {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"-?\d+(\.\d+)?"));
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\([n'"\\])"#));
    let numbers = || NUMBER.find_iter(quoted).map(|number| json!(number.as_str())).collect();
    let unquoted = ['\'', '"'].iter().find_map(|quote| quoted.trim().strip_prefix(*quote)?.strip_suffix(*quote));
    let unescaped = |escape: &Captures| escape[1].replace('n', "\n");
    match name {
        "point" | "start_point" | "start_box" => ("point".to_owned(), numbers()),
        "end_point" | "end_box" => ("end_point".to_owned(), numbers()),
        _ => (name.to_owned(), json!(ESCAPE.replace_all(unquoted.unwrap_or(quoted.trim()), unescaped))),
    }
}
