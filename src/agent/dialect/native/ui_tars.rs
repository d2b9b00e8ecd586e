//! The dialects of ByteDance's UI-TARS. A reply has a `Thought:`, and then an `Action:` with calls as in Python.

use std::iter;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::action_spec::{ActionSpec, NAVIGATION, SEARCH, action, unlisted};
use super::args::{click, drag, hover, press};
use super::call_format::{CallFormat, SplitReply, TAGGED_JSON, new_call};
use super::spec::{DialectSpec, ScreenshotHistory};
use crate::agent::dialect::fields::Fields;
use crate::agent::dialect::mapper::Sizing;
use crate::domain::action::{Action, Button};
use crate::domain::chat::ToolCall;
use crate::domain::settings::CoordinateSpace;
use crate::text::pattern;

pub const UI_TARS_1_5: DialectSpec = DialectSpec {
    name: "ui-tars-1.5",
    description: "UI-TARS 1.5",
    model_pattern: Some("ui.?tars.?1[._]5"),
    call_format: CallFormat {
        manual_template: Some("manual-python.md"),
        hint: "After your thought, write a line such as: Action: click(point='<point>x y</point>')",
        split,
        restore_text,
        ..TAGGED_JSON
    },
    actions: &[ACTIONS, NAVIGATION, SEARCH],
    sizing: Sizing::PatchMultiple { patch: 28, min_pixels: 78_400 },
    screenshots: 5,
    history: ScreenshotHistory::PictureFirst,
    temperature: Some(0.0),
    ..DialectSpec::DEFAULT
};

pub const UI_TARS_1_0: DialectSpec = DialectSpec {
    name: "ui-tars-1.0",
    description: "The first UI-TARS",
    model_pattern: Some("ui.?tars.?(2|7|72)b"),
    call_format: CallFormat {
        hint: "After your thought, write a line such as: Action: click(start_box='<|box_start|>(x,y)<|box_end|>')",
        ..UI_TARS_1_5.call_format
    },
    space: CoordinateSpace::Thousandths,
    ..UI_TARS_1_5
};

const POINT_FIELDS: &str = "point:point";

const ACTIONS: &[ActionSpec] = &[
    action("click", POINT_FIELDS, "Clicks.", |args| click(args.required_point("point")?, Button::Left, 1)),
    action("left_double", POINT_FIELDS, "Clicks twice.", |args| click(args.required_point("point")?, Button::Left, 2)),
    action("right_single", POINT_FIELDS, "Clicks with the right button.", |args| {
        click(args.required_point("point")?, Button::Right, 1)
    }),
    action("drag", "start_point:point end_point:point", "Drags.", |args| {
        drag(args.required_point("point")?, args.required_point("end_point")?)
    }),
    action("hotkey", "key", "Presses keys together, with spaces between them: 'ctrl a'.", |args| {
        let keys = args.required_text("key")?.to_lowercase().replace("page ", "page").replace("arrow ", "arrow");
        press(Vec::from_iter(keys.split_whitespace().filter(|key| *key != "+")).join("+"))
    }),
    action("type", "content", r"Types where the focus is. End with \n to submit.", |args| {
        args.type_text("content", false)
    }),
    action("scroll", "point:point direction:down|up|right|left", "Shows more in that direction.", |args| {
        args.scroll_towards(args.point("point")?, args.required("direction", Fields::direction)?, None)
    }),
    action("wait", "", "Waits five seconds.", |_| Ok(vec![Action::Wait { seconds: 5.0 }])),
    action("finished", "content", "Ends the task with an answer.", |args| args.answer("content")),
    action("call_user", "", "Ends a task that cannot be done.", |args| args.give_up("content")),
    unlisted("hover", |args| hover(args.required_point("point")?)),
];

fn split(text: &str) -> SplitReply {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*Action:"));
    let at_line_start = LABEL.find(text).map(|label| (&text[..label.start()], &text[label.end()..]));
    let (before, mut rest) = at_line_start.or_else(|| text.rsplit_once("Action:")).unwrap_or((text, ""));
    let thought = before.trim().trim_start_matches("Thought:").trim().to_owned();
    SplitReply { text: thought, calls: iter::from_fn(|| take_call(&mut rest)).collect() }
}

/// Puts back the special tokens around a box. The model writes them, but servers remove them from its reply.
fn restore_text(text: &str) -> String {
    static BARE_BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"((?:start|end)_box=')(\(\d+,\s*\d+\))'"));
    BARE_BOX.replace_all(text, "$1<|box_start|>$2<|box_end|>'").into_owned()
}

/// Takes one call from the start of the text.
fn take_call(rest: &mut &str) -> Option<ToolCall> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A\s*(?:Action:\s*)?(?:```\w*\s*)?(\w+)\("));
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A[\s,]*(\w+)\s*=\s*"));
    let name = take(rest, &OPENING)?;
    let mut fields = Map::new();
    while let Some(field_name) = take(rest, &NAME) {
        let (key, value) = standard_field(field_name, take_value(rest)?);
        fields.insert(key, value);
    }
    *rest = rest.trim_start().strip_prefix(')')?;
    Some(new_call(name, fields.into()))
}

/// Takes one field's value from the start of the text. The model does not escape quotes inside a string. So a string
/// ends at the first quote that is followed by another field or by the end of the call. If there is no such quote, it
/// ends at the last quote that is followed by a closing bracket.
fn take_value<'a>(rest: &mut &'a str) -> Option<&'a str> {
    static BARE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A(\[[^\]]*\]|\([^)]*\)|[^,)]*)"));
    static NEXT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\A\s*(,\s*(\w*point|\w+_box|direction|content)\s*=|\)\s*(\z|```|\n\s*(Action:\s*)?\w+\())")
    });
    let Some(quote) = rest.chars().next().filter(|first| ['\'', '"'].contains(first)) else { return take(rest, &BARE) };
    let inside = &rest[1..];
    let mut quotes = inside.match_indices(quote).map(|(at, _)| at);
    let end = quotes.find(|at| NEXT.is_match(&inside[at + 1..])).or_else(|| inside.rfind(&format!("{quote})")))?;
    *rest = &inside[end + 1..];
    Some(&inside[..end])
}

/// If the text begins with the pattern, this moves past the match and returns its first group.
fn take<'a>(rest: &mut &'a str, pattern: &Regex) -> Option<&'a str> {
    let found = pattern.captures(rest)?;
    *rest = &rest[found.get_match().end()..];
    Some(found.get(1)?.as_str())
}

/// Returns a field under its standard name, with its value as JSON. A point has several names. It is written as
/// `<point>x y</point>` or `(x,y)`, perhaps between box tokens.
fn standard_field(name: &str, value: &str) -> (String, Value) {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"-?[0-9]+(\.[0-9]+)?"));
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\([n'"\\])"#));
    let numbers = || NUMBER.find_iter(value).map(|number| json!(number.as_str())).collect();
    let unescaped = |escape: &Captures| escape[1].replace('n', "\n");
    match name {
        "point" | "start_point" | "start_box" => ("point".to_owned(), numbers()),
        "end_point" | "end_box" => ("end_point".to_owned(), numbers()),
        _ => (name.to_owned(), json!(ESCAPE.replace_all(value, unescaped))),
    }
}
