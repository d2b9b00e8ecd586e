//! The dialects of Microsoft's Fara models. They use Qwen's `computer_use` function, with added actions for a browser.

use super::action_spec::{ActionSpec, SEARCH, action, unlisted};
use super::args::{CallArgs, ParsedActions, no_action, refuse_to_ask_user};
use super::qwen;
use super::spec::{DialectSpec, ScreenshotHistory};
use crate::agent::dialect::fields::{Fields, ParseResult};
use crate::agent::dialect::mapper::Sizing;
use crate::domain::action::{Action, Direction, Point};
use crate::domain::settings::CoordinateSpace;

pub const FARA: DialectSpec = DialectSpec {
    name: "fara",
    description: "Fara-7B",
    model_pattern: Some(r"\bfara(\b|\d)"),
    actions: &[FARA_7B_ACTIONS, BROWSER, qwen::DESKTOP, SEARCH],
    sizing: Sizing::PatchMultiple { patch: 28, min_pixels: 3136 },
    history: ScreenshotHistory::PictureFirst,
    temperature: Some(0.0),
    ..DialectSpec::DEFAULT
};

pub const FARA_1_5: DialectSpec = DialectSpec {
    name: "fara-1.5",
    description: "Fara 1.5",
    model_pattern: Some(r"\bfara.?1[._]5"),
    actions: &[FARA_1_5_ACTIONS, BROWSER, qwen::DESKTOP, SEARCH],
    sizing: Sizing::PatchMultiple { patch: 32, min_pixels: 4096 },
    space: CoordinateSpace::Thousandths,
    ..FARA
};

const SCROLL_DESCRIPTION: &str = "Scrolls up if pixels is positive, and down if negative.";

const BROWSER: &[ActionSpec] = &[
    action("visit_url", "url", "Opens an address.", |args| args.goto()),
    action("history_back", "", "Goes to the previous page.", |_| Ok(vec![Action::Back])),
    action("pause_and_memorize_fact", "fact", "Notes something for later, and does nothing else.", no_action),
];

const FARA_7B_ACTIONS: &[ActionSpec] = &[
    action(
        "type",
        "text coordinate:point press_enter:flag? delete_existing_text:flag?",
        "Types into the field at [x, y], and then presses Enter unless press_enter is false.",
        |args| type_in(args, true),
    ),
    action("scroll", "pixels:number", SCROLL_DESCRIPTION, |args| {
        let is_up = args.required("pixels", Fields::number)? > 0.0;
        args.scroll_towards(None, if is_up { Direction::Up } else { Direction::Down }, None)
    }),
    action(
        "terminate",
        "status:success|failure",
        "Ends the task. What you write before the call is your answer.",
        qwen::terminate,
    ),
];

const FARA_1_5_ACTIONS: &[ActionSpec] = &[
    action("type", "text", "Types where the focus is.", |args| type_in(args, false)),
    action("scroll", "pixels:number", SCROLL_DESCRIPTION, |args| args.scroll(None, 0.0, -scroll_distance(args)?.y)),
    action("hscroll", "pixels:number", "Scrolls right if pixels is positive.", |args| {
        args.scroll(None, scroll_distance(args)?.x, 0.0)
    }),
    action(
        "read_page_answer_question",
        "question page:whole?",
        "Gives the whole page's text, for you to answer from.",
        |args| args.read(),
    ),
    action("terminate", "answer status:success|failure?", "Ends the task with an answer.", qwen::terminate),
    unlisted("ask_user_question", refuse_to_ask_user),
];

fn type_in(args: &CallArgs, enters_by_default: bool) -> ParsedActions {
    let enter = args.boolean("press_enter")?.unwrap_or(enters_by_default);
    match args.point("coordinate")? {
        Some(at) => args.fill(at, args.boolean("delete_existing_text")?.unwrap_or(false), enter),
        None => args.type_text("text", enter),
    }
}

/// Returns the distance in the page's pixels along each axis. The model gives it in the same units as its points.
fn scroll_distance(args: &CallArgs) -> ParseResult<Point> {
    let units = args.required("pixels", Fields::number)?;
    Ok(args.mapper.to_page(Point { x: units, y: units }))
}
