//! ByteDance's UI-TARS: `Thought:`, and then `Action:` with calls as in Python.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::notation::{ENVELOPE, Notation, Said, written};
use super::verb::{NAVIGATION, SEARCHING, Verb, click, drag, hover, press, unoffered, verb};
use super::{DialectSpec, History};
use crate::agent::dialect::fields::Fields;
use crate::agent::dialect::mapper::Sizing;
use crate::domain::action::{Action, Button};
use crate::domain::chat::Call;
use crate::domain::settings::Space;
use crate::text::pattern;

pub const UI_TARS_1_5: DialectSpec = DialectSpec {
    name: "ui-tars-1.5",
    about: "UI-TARS 1.5",
    models: Some("ui.?tars.?1[._]5"),
    notation: Notation {
        manual: Some("manual-python.md"),
        form: "After your thought, write a line such as: Action: click(point='<point>x y</point>')",
        split,
        restore,
        ..ENVELOPE
    },
    verbs: &[VERBS, NAVIGATION, SEARCHING],
    sizing: Sizing::Multiple { patch: 28, least: 78_400 },
    screenshots: 5,
    history: History::PictureFirst,
    temperature: Some(0.0),
    ..DialectSpec::USUAL
};

pub const UI_TARS_1_0: DialectSpec = DialectSpec {
    name: "ui-tars-1.0",
    about: "The first UI-TARS",
    models: Some("ui.?tars.?(2|7|72)b"),
    notation: Notation {
        form: "After your thought, write a line such as: Action: click(start_box='<|box_start|>(x,y)<|box_end|>')",
        ..UI_TARS_1_5.notation
    },
    space: Space::Thousandths,
    ..UI_TARS_1_5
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

fn split(text: &str) -> Said {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*Action:"));
    let label = LABEL.find(text).map(|label| label.range()).or_else(|| text.rfind("Action:").map(|at| at..at + 7));
    let (words, mut rest) = label.map_or((text, ""), |label| (&text[..label.start], &text[label.end..]));
    let words = words.trim().trim_start_matches("Thought:").trim().to_owned();
    Said { words, calls: std::iter::from_fn(|| call(&mut rest)).collect() }
}

/// The model writes a box between special tokens, which servers take out of its reply.
fn restore(text: &str) -> String {
    static BARE_BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"((?:start|end)_box=')(\(\d+,\s*\d+\))'"));
    BARE_BOX.replace_all(text, "$1<|box_start|>$2<|box_end|>'").into_owned()
}

/// Takes one from the start of the text.
fn call(rest: &mut &str) -> Option<Call> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A\s*(?:Action:\s*)?(?:```\w*\s*)?(\w+)\("));
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A[\s,]*(\w+)\s*=\s*"));
    let (name, mut fields) = (take(rest, &OPENING)?, Map::new());
    while let Some(name) = take(rest, &NAME) {
        fields.extend([field(name, value(rest)?)]);
    }
    *rest = rest.trim_start().strip_prefix(')')?;
    Some(written(name, fields.into()))
}

/// The model leaves inner quotes unescaped. So a text ends at the quote that another field or the call's end follows,
/// and failing that at the last which a bracket follows.
fn value<'a>(rest: &mut &'a str) -> Option<&'a str> {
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

/// The pattern's first group, if the text begins with it.
fn take<'a>(rest: &mut &'a str, pattern: &Regex) -> Option<&'a str> {
    let found = pattern.captures(rest)?;
    *rest = &rest[found.get_match().end()..];
    Some(found.get(1)?.as_str())
}

/// A point has several names, and is `<point>x y</point>` or `(x,y)`, perhaps within box tokens.
fn field(name: &str, value: &str) -> (String, Value) {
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
