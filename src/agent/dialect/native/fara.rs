//! Microsoft's Fara: Qwen's `computer_use`, with a browser's verbs.

use super::verb::{Acts, Args, SEARCHING, Verb, nobody_is_there, nothing, unoffered, verb};
use super::{DialectSpec, History, qwen};
use crate::agent::dialect::fields::{Fields, Read};
use crate::agent::dialect::mapper::Sizing;
use crate::domain::action::{Action, Direction, Point};
use crate::domain::settings::Space;

pub const FARA: DialectSpec = DialectSpec {
    name: "fara",
    about: "Fara-7B",
    models: Some(r"\bfara(\b|\d)"),
    verbs: &[FIRST, BROWSER, qwen::DESKTOP, SEARCHING],
    sizing: Sizing::Multiple { patch: 28, least: 3136 },
    history: History::PictureFirst,
    temperature: Some(0.0),
    ..DialectSpec::USUAL
};

pub const FARA_1_5: DialectSpec = DialectSpec {
    name: "fara-1.5",
    about: "Fara 1.5",
    models: Some(r"\bfara.?1[._]5"),
    verbs: &[SECOND, BROWSER, qwen::DESKTOP, SEARCHING],
    sizing: Sizing::Multiple { patch: 32, least: 4096 },
    space: Space::Thousandths,
    ..FARA
};

const SCROLL: &str = "Scrolls up if pixels is positive, and down if negative.";

const BROWSER: &[Verb] = &[
    verb("visit_url", "url", "Opens an address.", |args| args.goto()),
    verb("history_back", "", "Goes to the previous page.", |_| Ok(vec![Action::Back])),
    verb("pause_and_memorize_fact", "fact", "Notes something for later, and does nothing else.", nothing),
];

const FIRST: &[Verb] = &[
    verb(
        "type",
        "text coordinate:point press_enter:flag? delete_existing_text:flag?",
        "Types into the field at [x, y], and then presses Enter unless press_enter is false.",
        |args| type_in(args, true),
    ),
    verb("scroll", "pixels:number", SCROLL, |args| {
        let is_up = args.required("pixels", Fields::number)? > 0.0;
        args.scroll_towards(None, if is_up { Direction::Up } else { Direction::Down }, None)
    }),
    verb(
        "terminate",
        "status:success|failure",
        "Ends the task. What you write before the call is your answer.",
        qwen::terminate,
    ),
];

const SECOND: &[Verb] = &[
    verb("type", "text", "Types where the focus is.", |args| type_in(args, false)),
    verb("scroll", "pixels:number", SCROLL, |args| args.scroll(None, 0.0, -distance(args)?.y)),
    verb("hscroll", "pixels:number", "Scrolls right if pixels is positive.", |args| {
        args.scroll(None, distance(args)?.x, 0.0)
    }),
    verb(
        "read_page_answer_question",
        "question page:whole?",
        "Gives the whole page's text, for you to answer from.",
        |args| args.read(),
    ),
    verb("terminate", "answer status:success|failure?", "Ends the task with an answer.", qwen::terminate),
    unoffered("ask_user_question", nobody_is_there),
];

fn type_in(args: &Args, usually_enters: bool) -> Acts {
    let enter = args.flag("press_enter")?.unwrap_or(usually_enters);
    match args.point("coordinate")? {
        Some(at) => args.fill(at, args.flag("delete_existing_text")?.unwrap_or(false), enter),
        None => args.type_text("text", enter),
    }
}

/// In the same units as its points, on either axis.
fn distance(args: &Args) -> Read<Point> {
    let units = args.required("pixels", Fields::number)?;
    Ok(args.mapper.to_page(Point { x: units, y: units }))
}
