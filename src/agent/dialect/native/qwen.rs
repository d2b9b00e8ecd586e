//! The dialects of Qwen's `computer_use` function. The two generations have the same actions, and differ in the units
//! of their points.

use super::action_spec::{ActionSpec, NAVIGATION, SEARCH, action};
use super::args::{CallArgs, PIXELS_PER_NOTCH, ParsedActions, click, drag, hover};
use super::spec::DialectSpec;
use crate::agent::dialect::fields::{Fields, ParseResult};
use crate::agent::dialect::mapper::Sizing;
use crate::domain::action::Button;
use crate::domain::settings::CoordinateSpace;

pub const QWEN3_VL: DialectSpec = DialectSpec {
    name: "qwen3-vl",
    description: "Qwen3-VL",
    model_pattern: Some("qwen.?3.?vl"),
    actions: &[DESKTOP, NAVIGATION, SEARCH, ENDINGS],
    sizing: Sizing::PatchMultiple { patch: 32, min_pixels: 4096 },
    space: CoordinateSpace::Thousandths,
    ..DialectSpec::DEFAULT
};

pub const QWEN2_5_VL: DialectSpec = DialectSpec {
    name: "qwen2.5-vl",
    description: "Qwen2.5-VL",
    model_pattern: Some("qwen.?2.?5.?vl"),
    sizing: Sizing::PatchMultiple { patch: 28, min_pixels: 3136 },
    space: CoordinateSpace::Pixels,
    ..QWEN3_VL
};

/// The desktop tool that Qwen was trained on counts notches of the wheel, although it calls them pixels. A distance up
/// to this number is read as notches.
const MAX_NOTCHES: f64 = 30.0;
const POINT_FIELDS: &str = "coordinate:point";

pub const DESKTOP: &[ActionSpec] = &[
    action("key", "keys:keys", "Presses keys together, such as ctrl and a.", |args| args.press("keys")),
    action("type", "text", "Types where the focus is.", |args| args.type_text("text", false)),
    action("mouse_move", POINT_FIELDS, "Moves the pointer to [x, y].", |args| {
        hover(args.required_point("coordinate")?)
    }),
    action("left_click", POINT_FIELDS, "Clicks at [x, y].", |args| click_at(args, Button::Left, 1)),
    action("right_click", POINT_FIELDS, "Clicks with the right button.", |args| click_at(args, Button::Right, 1)),
    action("middle_click", POINT_FIELDS, "Clicks with the middle button.", |args| click_at(args, Button::Middle, 1)),
    action("double_click", POINT_FIELDS, "Clicks twice.", |args| click_at(args, Button::Left, 2)),
    action("triple_click", POINT_FIELDS, "Clicks three times, which selects a field's text.", |args| {
        click_at(args, Button::Left, 3)
    }),
    action("left_click_drag", POINT_FIELDS, "Drags from where the pointer is to [x, y].", |args| {
        drag(args.point_or_mouse("start_coordinate")?, args.required_point("coordinate")?)
    }),
    action(
        "scroll",
        "pixels:number coordinate:point?",
        "Scrolls up if pixels is positive, and down if negative.",
        |args| args.scroll(args.point("coordinate")?, 0.0, -scroll_distance(args)?),
    ),
    action("hscroll", "pixels:number", "Scrolls right if pixels is positive, and left if negative.", |args| {
        args.scroll(args.point("coordinate")?, scroll_distance(args)?, 0.0)
    }),
    action("wait", "time:number", "Waits that many seconds.", |args| args.wait("time", 1.0)),
];

const ENDINGS: &[ActionSpec] = &[
    action("answer", "text", "Ends the task with an answer.", |args| args.answer("text")),
    action("terminate", "status:success|failure", "Ends a task that needs no answer, or cannot be done.", terminate),
];

/// Ends the task with an answer, or gives up if the status is `failure`.
pub fn terminate(args: &CallArgs) -> ParsedActions {
    let field = if args.has("answer") { "answer" } else { "text" };
    match args.text("status")?.map(|status| status.to_lowercase()).as_deref() {
        Some("failure") => args.give_up(field),
        Some("success") | None => args.answer(field),
        Some(_) => Err("\"status\" must be success or failure.".to_owned()),
    }
}

fn click_at(args: &CallArgs, button: Button, count: u32) -> ParsedActions {
    click(args.point_or_mouse("coordinate")?, button, count)
}

fn scroll_distance(args: &CallArgs) -> ParseResult<f64> {
    let pixels = args.required("pixels", Fields::number)?;
    Ok(if pixels.abs() <= MAX_NOTCHES { pixels * PIXELS_PER_NOTCH } else { pixels })
}
