//! The dialect of OpenAI's computer tool, in which one call holds a batch of actions.

use serde_json::{Value, json};

use super::action_spec::{ActionSpec, GIVE_UP, NAVIGATION, SEARCH, unlisted};
use super::args::{CallArgs, ParsedActions, click_holding, drag, hover, no_action};
use super::call_format::{CallFormat, ProviderTool};
use super::spec::DialectSpec;
use crate::agent::dialect::fields::as_number;
use crate::domain::action::{Action, Button, Point};
use crate::model::Api;

pub const COMPUTER: DialectSpec = DialectSpec {
    name: "openai-computer",
    description: "OpenAI's computer tool",
    call_format: CallFormat::for_provider(ProviderTool {
        api: Api::Openai,
        definition: |_, _| json!({"type": "computer"}),
        screenshot_in_every_output: true,
    }),
    actions: &[ACTIONS, NAVIGATION, SEARCH, GIVE_UP],
    ..DialectSpec::DEFAULT
};

const ACTIONS: &[ActionSpec] = &[
    unlisted("click", |args| match args.text("button")?.as_deref() {
        Some("back") => Ok(vec![Action::Back]),
        Some("forward") => Ok(vec![Action::Forward]),
        Some("wheel") => click(args, Button::Middle, 1),
        _ => click(args, args.choice("button", "left, right, wheel, back or forward")?.unwrap_or_default(), 1),
    }),
    unlisted("double_click", |args| click(args, Button::Left, 2)),
    unlisted("move", |args| hover(args.xy("x", "y")?)),
    unlisted("drag", drag_along),
    unlisted("scroll", |args| {
        let x = args.number("scroll_x")?.unwrap_or_default();
        let y = args.number("scroll_y")?.unwrap_or_default();
        let Point { x: across, y: down } = args.mapper.to_page(Point { x, y });
        args.scroll(Some(args.xy("x", "y")?), across, down)
    }),
    unlisted("type", |args| args.type_text("text", false)),
    unlisted("keypress", |args| args.press("keys")),
    unlisted("wait", |args| args.wait("seconds", 2.0)),
    unlisted("screenshot", no_action),
];

fn click(args: &CallArgs, button: Button, count: u32) -> ParsedActions {
    click_holding(args.xy("x", "y")?, button, count, args.key_combination("keys")?)
}

/// Drags in a straight line, from the path's first point to its last.
fn drag_along(args: &CallArgs) -> ParsedActions {
    let point = |value: &Value| Some(Point { x: as_number(&value["x"])?, y: as_number(&value["y"])? });
    let ends = args.field("path", "a list of points", |path| {
        let path = path.as_array()?;
        Some((point(path.first()?)?, point(path.last()?)?))
    });
    let (from, to) = ends?.ok_or("\"path\" is missing.")?;
    drag(args.mapper.to_page(from), args.mapper.to_page(to))
}
