//! OpenAI's computer tool. One call holds a batch of actions.

use serde_json::json;

use super::DialectSpec;
use super::notation::{Hosted, hosted};
use super::verb::{Acts, Args, GIVING_UP, NAVIGATION, SEARCHING, Verb, click_holding, drag, hover, nothing, unoffered};
use crate::agent::dialect::fields::number;
use crate::domain::action::{Action, Button, Point};
use crate::model::Api;

pub const COMPUTER: DialectSpec = DialectSpec {
    name: "openai-computer",
    about: "OpenAI's computer tool",
    notation: hosted(Hosted { api: Api::Openai, tool: |_, _| json!({"type": "computer"}), shows_each: true }),
    verbs: &[VERBS, NAVIGATION, SEARCHING, GIVING_UP],
    ..DialectSpec::USUAL
};

const VERBS: &[Verb] = &[
    unoffered("click", |args| match args.text("button")?.as_deref() {
        Some("back") => Ok(vec![Action::Back]),
        Some("forward") => Ok(vec![Action::Forward]),
        Some("wheel") => click(args, Button::Middle, 1),
        _ => click(args, args.word("button", "left, right, wheel, back or forward")?.unwrap_or_default(), 1),
    }),
    unoffered("double_click", |args| click(args, Button::Left, 2)),
    unoffered("move", |args| hover(args.xy("x", "y")?)),
    unoffered("drag", drag_along),
    unoffered("scroll", |args| {
        let (x, y) = (args.number("scroll_x")?.unwrap_or_default(), args.number("scroll_y")?.unwrap_or_default());
        let Point { x: across, y: down } = args.mapper.to_page(Point { x, y });
        args.scroll(Some(args.xy("x", "y")?), across, down)
    }),
    unoffered("type", |args| args.type_text("text", false)),
    unoffered("keypress", |args| args.press("keys")),
    unoffered("wait", |args| args.wait("seconds", 2.0)),
    unoffered("screenshot", nothing),
];

fn click(args: &Args, button: Button, count: u32) -> Acts {
    click_holding(args.xy("x", "y")?, button, count, args.chord("keys")?)
}

/// In a straight line, from the path's first point to its last.
fn drag_along(args: &Args) -> Acts {
    let ends = args.field("path", "a list of points", |path| {
        let path = path.as_array()?;
        let [from, to] =
            [path.first()?, path.last()?].map(|at| Some(Point { x: number(&at["x"])?, y: number(&at["y"])? }));
        from.zip(to)
    });
    let (from, to) = ends?.ok_or("\"path\" is missing.")?;
    drag(args.mapper.to_page(from), args.mapper.to_page(to))
}
