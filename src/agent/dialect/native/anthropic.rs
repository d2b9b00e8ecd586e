//! The dialects of Anthropic's computer tool: the toolset, and the single tool of older models. Both have the same
//! actions.

use serde_json::{Value, json};

use super::action_spec::{ActionSpec, GIVE_UP, NAVIGATION, SEARCH, unlisted};
use super::args::{CallArgs, PIXELS_PER_NOTCH, ParsedActions, click_holding, drag, hover, no_action, press};
use super::call_format::{CallFormat, ProviderTool};
use super::spec::{DialectSpec, ScreenshotHistory};
use crate::agent::dialect::CoordinateMapper;
use crate::agent::dialect::fields::Fields;
use crate::domain::action::Button;
use crate::model::Api;

pub const COMPUTER: DialectSpec = DialectSpec {
    name: "anthropic-computer",
    description: "Anthropic's computer toolset",
    call_format: CallFormat::for_provider(ProviderTool {
        api: Api::Anthropic,
        definition: toolset,
        screenshot_in_every_output: false,
    }),
    actions: &[ACTIONS, NAVIGATION, SEARCH, GIVE_UP],
    history: ScreenshotHistory::ClearedByProvider,
    ..DialectSpec::DEFAULT
};

pub const COMPUTER_20251124: DialectSpec = DialectSpec {
    name: "anthropic-computer-20251124",
    description: "The computer tool of Claude models from before the toolset",
    call_format: CallFormat::for_provider(ProviderTool {
        api: Api::Anthropic,
        definition: single_tool,
        screenshot_in_every_output: false,
    }),
    history: ScreenshotHistory::TextFirst,
    ..COMPUTER
};

/// These members of the toolset are turned off, because no `Action` can do what they do.
const DISABLED: [&str; 5] = ["zoom", "hold_key", "left_mouse_down", "left_mouse_up", "cursor_position"];
/// This is more presses than the browser accepts in one step, so a model that asks for too many gets its error.
const MAX_REPEATS: u32 = 100;

const ACTIONS: &[ActionSpec] = &[
    unlisted("left_click", |args| click(args, Button::Left, 1)),
    unlisted("right_click", |args| click(args, Button::Right, 1)),
    unlisted("middle_click", |args| click(args, Button::Middle, 1)),
    unlisted("double_click", |args| click(args, Button::Left, 2)),
    unlisted("triple_click", |args| click(args, Button::Left, 3)),
    unlisted("mouse_move", |args| hover(args.required_point("coordinate")?)),
    unlisted("left_click_drag", |args| {
        drag(args.point_or_mouse("start_coordinate")?, args.required_point("coordinate")?)
    }),
    unlisted("scroll", |args| {
        let pixels = args.number("scroll_amount")?.map(|notches| notches * PIXELS_PER_NOTCH);
        args.scroll_towards(args.point("coordinate")?, args.required("scroll_direction", Fields::direction)?, pixels)
    }),
    unlisted("type", |args| args.type_text("text", false)),
    unlisted("key", |args| {
        let repeats = args.whole_number("repeat")?.unwrap_or(1).clamp(1, MAX_REPEATS);
        press(vec![args.required_text("text")?; repeats as usize].join(" "))
    }),
    unlisted("wait", |args| args.wait("duration", 1.0)),
    unlisted("screenshot", no_action),
];

fn click(args: &CallArgs, button: Button, count: u32) -> ParsedActions {
    click_holding(args.point_or_mouse("coordinate")?, button, count, args.text("text")?)
}

fn toolset(_: &CoordinateMapper, _: &str) -> Value {
    let configs = Value::from_iter(DISABLED.map(|member| (member, json!({"enabled": false}))));
    json!({"type": "computer_toolset_20260801", "configs": configs})
}

fn single_tool(CoordinateMapper { picture_size: picture, .. }: &CoordinateMapper, _: &str) -> Value {
    json!({
        "type": "computer_20251124",
        "name": "computer",
        "display_width_px": picture.width,
        "display_height_px": picture.height,
    })
}
