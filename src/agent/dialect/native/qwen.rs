//! Qwen's `computer_use`. The two generations share their verbs, and differ in what a point counts.

use super::DialectSpec;
use super::verb::{Acts, Args, NAVIGATION, NOTCH, SEARCHING, Verb, click, drag, hover, verb};
use crate::agent::dialect::fields::{Fields, Read};
use crate::agent::dialect::mapper::Sizing;
use crate::domain::action::Button;
use crate::domain::settings::Space;

pub const QWEN3_VL: DialectSpec = DialectSpec {
    name: "qwen3-vl",
    about: "Qwen3-VL",
    models: Some("qwen.?3.?vl"),
    verbs: &[DESKTOP, NAVIGATION, SEARCHING, ENDINGS],
    sizing: Sizing::Multiple { patch: 32, least: 4096 },
    space: Space::Thousandths,
    ..DialectSpec::USUAL
};

pub const QWEN2_5_VL: DialectSpec = DialectSpec {
    name: "qwen2.5-vl",
    about: "Qwen2.5-VL",
    models: Some("qwen.?2.?5.?vl"),
    sizing: Sizing::Multiple { patch: 28, least: 3136 },
    space: Space::Pixels,
    ..QWEN3_VL
};

/// The desktop tool that Qwen learnt on counts wheel clicks, though it calls them pixels. Up to this many are read so.
const MOST_NOTCHES: f64 = 30.0;
const AT: &str = "coordinate:point";

pub const DESKTOP: &[Verb] = &[
    verb("key", "keys:keys", "Presses keys together, such as ctrl and a.", |args| args.press("keys")),
    verb("type", "text", "Types where the focus is.", |args| args.type_text("text", false)),
    verb("mouse_move", AT, "Moves the pointer to [x, y].", |args| hover(args.need_point("coordinate")?)),
    verb("left_click", AT, "Clicks at [x, y].", |args| click_at(args, Button::Left, 1)),
    verb("right_click", AT, "Clicks with the right button.", |args| click_at(args, Button::Right, 1)),
    verb("middle_click", AT, "Clicks with the middle button.", |args| click_at(args, Button::Middle, 1)),
    verb("double_click", AT, "Clicks twice.", |args| click_at(args, Button::Left, 2)),
    verb("triple_click", AT, "Clicks three times, which selects a field's text.", |args| {
        click_at(args, Button::Left, 3)
    }),
    verb("left_click_drag", AT, "Drags from where the pointer is to [x, y].", |args| {
        drag(args.point_or_pointer("start_coordinate")?, args.need_point("coordinate")?)
    }),
    verb(
        "scroll",
        "pixels:number coordinate:point?",
        "Scrolls up if pixels is positive, and down if negative.",
        |args| args.scroll(args.point("coordinate")?, 0.0, -distance(args)?),
    ),
    verb("hscroll", "pixels:number", "Scrolls right if pixels is positive, and left if negative.", |args| {
        args.scroll(args.point("coordinate")?, distance(args)?, 0.0)
    }),
    verb("wait", "time:number", "Waits that many seconds.", |args| args.wait("time", 1.0)),
];

const ENDINGS: &[Verb] = &[
    verb("answer", "text", "Ends the task with an answer.", |args| args.answer("text")),
    verb("terminate", "status:success|failure", "Ends a task that needs no answer, or cannot be done.", terminate),
];

pub fn terminate(args: &Args) -> Acts {
    let field = if args.0.contains_key("answer") { "answer" } else { "text" };
    match args.text("status")?.map(|status| status.to_lowercase()).as_deref() {
        Some("failure") => args.give_up(field),
        Some("success") | None => args.answer(field),
        Some(_) => Err("\"status\" must be success or failure.".to_owned()),
    }
}

fn click_at(args: &Args, button: Button, count: u32) -> Acts {
    click(args.point_or_pointer("coordinate")?, button, count)
}

fn distance(args: &Args) -> Read<f64> {
    let pixels = args.required("pixels", Fields::number)?;
    Ok(if pixels.abs() <= MOST_NOTCHES { pixels * NOTCH } else { pixels })
}
