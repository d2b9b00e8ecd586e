//! Anthropic's computer tool: the toolset, and the single tool that older models have. Their verbs are the same.

use serde_json::{Value, json};

use super::notation::{Hosted, hosted};
use super::verb::{
    Acts, Args, GIVING_UP, NAVIGATION, NOTCH, SEARCHING, Verb, click_holding, drag, hover, nothing, press, unoffered,
};
use super::{DialectSpec, History};
use crate::agent::dialect::CoordinateMapper;
use crate::agent::dialect::fields::Fields;
use crate::domain::action::Button;
use crate::model::Api;

pub const COMPUTER: DialectSpec = DialectSpec {
    name: "anthropic-computer",
    about: "Anthropic's computer toolset",
    notation: hosted(Hosted { api: Api::Anthropic, tool: toolset, shows_each: false }),
    verbs: &[VERBS, NAVIGATION, SEARCHING, GIVING_UP],
    history: History::ClearedByProvider,
    ..DialectSpec::USUAL
};

pub const COMPUTER_20251124: DialectSpec = DialectSpec {
    name: "anthropic-computer-20251124",
    about: "The computer tool of Claude models from before the toolset",
    notation: hosted(Hosted { api: Api::Anthropic, tool: single_tool, shows_each: false }),
    history: History::Usual,
    ..COMPUTER
};

/// No `Action` does these.
const DISABLED: [&str; 5] = ["zoom", "hold_key", "left_mouse_down", "left_mouse_up", "cursor_position"];
/// More than the browser takes in a step, which it then says.
const MOST_REPEATS: u32 = 100;

const VERBS: &[Verb] = &[
    unoffered("left_click", |args| click(args, Button::Left, 1)),
    unoffered("right_click", |args| click(args, Button::Right, 1)),
    unoffered("middle_click", |args| click(args, Button::Middle, 1)),
    unoffered("double_click", |args| click(args, Button::Left, 2)),
    unoffered("triple_click", |args| click(args, Button::Left, 3)),
    unoffered("mouse_move", |args| hover(args.need_point("coordinate")?)),
    unoffered("left_click_drag", |args| {
        drag(args.point_or_pointer("start_coordinate")?, args.need_point("coordinate")?)
    }),
    unoffered("scroll", |args| {
        let pixels = args.number("scroll_amount")?.map(|notches| notches * NOTCH);
        args.scroll_towards(args.point("coordinate")?, args.required("scroll_direction", Fields::direction)?, pixels)
    }),
    unoffered("type", |args| args.type_text("text", false)),
    unoffered("key", |args| {
        let repeats = args.whole("repeat")?.unwrap_or(1).clamp(1, MOST_REPEATS);
        press(vec![args.need("text")?; repeats as usize].join(" "))
    }),
    unoffered("wait", |args| args.wait("duration", 1.0)),
    unoffered("screenshot", nothing),
];

fn click(args: &Args, button: Button, count: u32) -> Acts {
    click_holding(args.point_or_pointer("coordinate")?, button, count, args.text("text")?)
}

fn toolset(_: &CoordinateMapper, _: &str) -> Value {
    let configs = Value::from_iter(DISABLED.map(|member| (member, json!({"enabled": false}))));
    json!({"type": "computer_toolset_20260801", "configs": configs})
}

fn single_tool(CoordinateMapper { picture, .. }: &CoordinateMapper, _: &str) -> Value {
    json!({"type": "computer_20251124", "name": "computer", "display_width_px": picture.width, "display_height_px": picture.height})
}
