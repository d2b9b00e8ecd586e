//! Gemini's computer use, with the verbs of 3.5 and later, and those of the models before.

use serde_json::{Value, json};

use super::DialectSpec;
use super::notation::{Hosted, hosted};
use super::verb::{Acts, Args, GIVING_UP, SEARCHING, Verb, click, drag, hover, nothing, unoffered};
use crate::agent::dialect::CoordinateMapper;
use crate::agent::dialect::fields::{Fields, Read};
use crate::domain::action::{Action, Button, Direction, Point};
use crate::domain::settings::Space;
use crate::model::Api;

pub const COMPUTER: DialectSpec = DialectSpec {
    name: "gemini-computer",
    about: "Gemini's computer use",
    models: Some("gemini.*computer-use"),
    notation: hosted(Hosted { api: Api::Google, tool, shows_each: true }),
    verbs: &[VERBS, EARLIER, SEARCHING, GIVING_UP],
    space: Space::Thousandths,
    ..DialectSpec::USUAL
};

const VERBS: &[Verb] = &[
    unoffered("click", |args| click(at(args)?, Button::Left, 1)),
    unoffered("double_click", |args| click(at(args)?, Button::Left, 2)),
    unoffered("triple_click", |args| click(at(args)?, Button::Left, 3)),
    unoffered("middle_click", |args| click(at(args)?, Button::Middle, 1)),
    unoffered("right_click", |args| click(at(args)?, Button::Right, 1)),
    unoffered("move", |args| hover(at(args)?)),
    unoffered("type", |args| args.type_text("text", args.flag("press_enter")?.unwrap_or(false))),
    unoffered("scroll", scroll),
    unoffered("drag_and_drop", |args| match args.0.contains_key("start_x") {
        true => drag(whole(args, "start_x", "start_y")?, whole(args, "end_x", "end_y")?),
        false => drag(at(args)?, whole(args, "destination_x", "destination_y")?),
    }),
    unoffered("press_key", |args| args.press("key")),
    unoffered("hotkey", |args| args.press("keys")),
    unoffered("wait", |args| args.wait("seconds", 1.0)),
    unoffered("navigate", |args| args.goto()),
    unoffered("go_back", |_| Ok(vec![Action::Back])),
    unoffered("go_forward", |_| Ok(vec![Action::Forward])),
    unoffered("take_screenshot", nothing),
];

const EARLIER: &[Verb] = &[
    unoffered("open_web_browser", nothing),
    unoffered("click_at", |args| click(at(args)?, Button::Left, 1)),
    unoffered("hover_at", |args| hover(at(args)?)),
    unoffered("type_text_at", |args| {
        args.fill(
            at(args)?,
            args.flag("clear_before_typing")?.unwrap_or(true),
            args.flag("press_enter")?.unwrap_or(false),
        )
    }),
    unoffered("scroll_document", |args| {
        Ok(vec![Action::Scroll {
            target: None,
            direction: args.required("direction", Fields::direction)?,
            pixels: None,
        }])
    }),
    unoffered("scroll_at", scroll),
    unoffered("key_combination", |args| args.press("keys")),
    unoffered("wait_5_seconds", |_| Ok(vec![Action::Wait { seconds: 5.0 }])),
];

/// No `Action` holds a button or a key down, and the earlier models' `search` would open Google's front page.
fn tool(_: &CoordinateMapper, model: &str) -> Value {
    let is_earlier = ["gemini-2", "gemini-3-", "gemini-3.1"].iter().any(|name| model.contains(name));
    let excluded: &[_] = if is_earlier { &["search"] } else { &["mouse_down", "mouse_up", "key_down", "key_up"] };
    json!({"computerUse": {"environment": "ENVIRONMENT_BROWSER", "excludedPredefinedFunctions": excluded}})
}

fn at(args: &Args) -> Read<Point> {
    whole(args, "x", "y")
}

/// Google's own client drops the fractions of a pixel.
fn whole(args: &Args, x: &str, y: &str) -> Read<Point> {
    args.xy(x, y).map(|Point { x, y }| Point { x: x.trunc(), y: y.trunc() })
}

/// `magnitude` is in the same units as points.
fn scroll(args: &Args) -> Acts {
    let (direction, units) =
        (args.required("direction", Fields::direction)?, args.number("magnitude")?.unwrap_or(800.0));
    let Point { x: across, y: down } = args.mapper.to_page(Point { x: units, y: units });
    let scaled = if matches!(direction, Direction::Up | Direction::Down) { down } else { across };
    args.scroll_towards(Some(at(args)?), direction, Some(args.number("magnitude_in_pixels")?.unwrap_or(scaled)))
}
