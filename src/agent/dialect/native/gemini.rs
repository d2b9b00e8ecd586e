//! The dialect of Gemini's computer use. It understands the actions of Gemini 3.5 and later, and those of older models.

use serde_json::{Value, json};

use super::action_spec::{ActionSpec, GIVE_UP, SEARCH, unlisted};
use super::args::{CallArgs, ParsedActions, click, drag, hover, no_action};
use super::call_format::{CallFormat, ProviderTool};
use super::spec::DialectSpec;
use crate::agent::dialect::CoordinateMapper;
use crate::agent::dialect::fields::{Fields, ParseResult};
use crate::domain::action::{Action, Button, Direction, Point};
use crate::domain::settings::CoordinateSpace;
use crate::model::Api;

pub const COMPUTER: DialectSpec = DialectSpec {
    name: "gemini-computer",
    description: "Gemini's computer use",
    model_pattern: Some("gemini.*computer-use"),
    call_format: CallFormat::for_provider(ProviderTool {
        api: Api::Google,
        definition: tool_definition,
        screenshot_in_every_output: true,
    }),
    actions: &[ACTIONS, LEGACY_ACTIONS, SEARCH, GIVE_UP],
    space: CoordinateSpace::Thousandths,
    ..DialectSpec::DEFAULT
};

const ACTIONS: &[ActionSpec] = &[
    unlisted("click", |args| click(point(args)?, Button::Left, 1)),
    unlisted("double_click", |args| click(point(args)?, Button::Left, 2)),
    unlisted("triple_click", |args| click(point(args)?, Button::Left, 3)),
    unlisted("middle_click", |args| click(point(args)?, Button::Middle, 1)),
    unlisted("right_click", |args| click(point(args)?, Button::Right, 1)),
    unlisted("move", |args| hover(point(args)?)),
    unlisted("type", |args| args.type_text("text", args.boolean("press_enter")?.unwrap_or(false))),
    unlisted("scroll", scroll),
    unlisted("drag_and_drop", |args| {
        if args.has("start_x") {
            drag(truncated_point(args, "start_x", "start_y")?, truncated_point(args, "end_x", "end_y")?)
        } else {
            drag(point(args)?, truncated_point(args, "destination_x", "destination_y")?)
        }
    }),
    unlisted("press_key", |args| args.press("key")),
    unlisted("hotkey", |args| args.press("keys")),
    unlisted("wait", |args| args.wait("seconds", 1.0)),
    unlisted("navigate", |args| args.goto()),
    unlisted("go_back", |_| Ok(vec![Action::Back])),
    unlisted("go_forward", |_| Ok(vec![Action::Forward])),
    unlisted("take_screenshot", no_action),
];

const LEGACY_ACTIONS: &[ActionSpec] = &[
    unlisted("open_web_browser", no_action),
    unlisted("click_at", |args| click(point(args)?, Button::Left, 1)),
    unlisted("hover_at", |args| hover(point(args)?)),
    unlisted("type_text_at", |args| {
        let field = point(args)?;
        let replaces = args.boolean("clear_before_typing")?.unwrap_or(true);
        let enter = args.boolean("press_enter")?.unwrap_or(false);
        args.fill(field, replaces, enter)
    }),
    unlisted("scroll_document", |args| {
        let direction = args.required("direction", Fields::direction)?;
        Ok(vec![Action::Scroll { target: None, direction, pixels: None }])
    }),
    unlisted("scroll_at", scroll),
    unlisted("key_combination", |args| args.press("keys")),
    unlisted("wait_5_seconds", |_| Ok(vec![Action::Wait { seconds: 5.0 }])),
];

/// Some functions are excluded: no `Action` holds a button or a key down, and the older models' `search` would open
/// Google's front page.
fn tool_definition(_: &CoordinateMapper, model: &str) -> Value {
    let is_legacy = ["gemini-2", "gemini-3-", "gemini-3.1"].iter().any(|name| model.contains(name));
    let excluded: &[_] = if is_legacy { &["search"] } else { &["mouse_down", "mouse_up", "key_down", "key_up"] };
    json!({"computerUse": {"environment": "ENVIRONMENT_BROWSER", "excludedPredefinedFunctions": excluded}})
}

fn point(args: &CallArgs) -> ParseResult<Point> {
    truncated_point(args, "x", "y")
}

/// Drops the fractions of a pixel, as Google's own client does.
fn truncated_point(args: &CallArgs, x: &str, y: &str) -> ParseResult<Point> {
    args.xy(x, y).map(|Point { x, y }| Point { x: x.trunc(), y: y.trunc() })
}

/// The field `magnitude` is in the same units as points.
fn scroll(args: &CallArgs) -> ParsedActions {
    let direction = args.required("direction", Fields::direction)?;
    let units = args.number("magnitude")?.unwrap_or(800.0);
    let Point { x: across, y: down } = args.mapper.to_page(Point { x: units, y: units });
    let scaled = if matches!(direction, Direction::Up | Direction::Down) { down } else { across };
    args.scroll_towards(Some(point(args)?), direction, Some(args.number("magnitude_in_pixels")?.unwrap_or(scaled)))
}
