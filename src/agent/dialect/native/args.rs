//! Turns the arguments of a model's call into actions. Every point that comes out is in the page's pixels, so an
//! action's definition need not know the model's units.

use std::ops::Deref;

use crate::agent::dialect::fields::{Fields, ParseResult};
use crate::agent::dialect::{CoordinateMapper, read_conclusion};
use crate::domain::action::{Action, Button, Direction, Point, Target};
use crate::env::PastStep;

/// How far one notch of a mouse wheel scrolls.
pub const PIXELS_PER_NOTCH: f64 = 100.0;

pub type ParsedActions = ParseResult<Vec<Action>>;

/// Where on the page the mouse was left.
#[derive(Clone, Copy, Default)]
pub struct MouseState {
    at: Option<Point>,
    /// The mouse was moved there without a click.
    is_hovering: bool,
}

impl MouseState {
    pub fn after_all(steps: &[PastStep]) -> Self {
        steps.iter().flat_map(|step| &step.actions).map(|past| &past.action).fold(Self::default(), Self::after)
    }

    pub fn after(self, action: &Action) -> Self {
        match (action, action.point()) {
            (Action::Drag { to, .. }, _) => Self { at: Some(*to), is_hovering: false },
            (Action::Hover { .. } | Action::Scroll { .. }, at @ Some(_)) => Self { at, is_hovering: true },
            (Action::Wait { .. }, _) => self,
            (_, at) => Self { at: at.or(self.at), is_hovering: false },
        }
    }
}

/// A call's fields, with all else that is needed to turn it into actions.
pub struct CallArgs<'a> {
    pub fields: Fields<'a>,
    pub mapper: &'a CoordinateMapper,
    pub mouse: MouseState,
    /// The text of the reply apart from its calls.
    pub reply_text: &'a str,
    pub is_question: bool,
}

impl<'a> Deref for CallArgs<'a> {
    type Target = Fields<'a>;

    fn deref(&self) -> &Fields<'a> {
        &self.fields
    }
}

impl CallArgs<'_> {
    pub fn required_text(&self, name: &str) -> ParseResult<String> {
        self.required(name, Fields::text)
    }

    /// Reads a point from the two fields with these names.
    pub fn xy(&self, x: &str, y: &str) -> ParseResult<Point> {
        Ok(self.mapper.to_page(Point { x: self.required(x, Fields::number)?, y: self.required(y, Fields::number)? }))
    }

    /// Reads a point from a field that holds `[x, y]`.
    pub fn point(&self, name: &str) -> ParseResult<Option<Point>> {
        Ok(self.coordinates(name)?.map(|point| self.mapper.to_page(point)))
    }

    pub fn required_point(&self, name: &str) -> ParseResult<Point> {
        Ok(self.mapper.to_page(self.required(name, Fields::coordinates)?))
    }

    /// Reads a point, or uses the position of the mouse if the field is missing.
    pub fn point_or_mouse(&self, name: &str) -> ParseResult<Point> {
        self.point(name)?
            .or(self.mouse.at)
            .ok_or_else(|| format!("the pointer is nowhere yet. Move it, or give \"{name}\"."))
    }

    /// Scrolls by this many pixels. Positive is right and down.
    pub fn scroll(&self, at: Option<Point>, across: f64, down: f64) -> ParsedActions {
        let target = self.scroll_target(at);
        let axes = [(down, Direction::Up, Direction::Down), (across, Direction::Left, Direction::Right)];
        let mut actions = Vec::new();
        for (distance, backward, forward) in axes {
            if distance.abs() >= 1.0 {
                let direction = if distance < 0.0 { backward } else { forward };
                actions.push(Action::Scroll { target, direction, pixels: Some(distance.abs() as u32) });
            }
        }
        Ok(actions)
    }

    /// Scrolls by most of a screen, unless `pixels` says how far.
    pub fn scroll_towards(&self, at: Option<Point>, direction: Direction, pixels: Option<f64>) -> ParsedActions {
        let pixels = pixels.map(|pixels| pixels.abs() as u32);
        Ok(vec![Action::Scroll { target: self.scroll_target(at), direction, pixels }])
    }

    /// A scroll without a point happens where the mouse hovers, or else on the page as a whole. The point of an
    /// earlier click is not used, because it may by now be over something else, such as a map.
    fn scroll_target(&self, at: Option<Point>) -> Option<Target> {
        let hovered = self.mouse.at.filter(|_| self.mouse.is_hovering);
        at.or(hovered).map(Target::Point)
    }

    pub fn type_text(&self, name: &str, enter: bool) -> ParsedActions {
        Ok(vec![Action::Type { target: None, text: self.required_text(name)?, enter }])
    }

    /// Clicks an input and types the call's `text` there, as a person would. The text goes after what the input has,
    /// unless `replaces` is set.
    pub fn fill(&self, at: Point, replaces: bool, enter: bool) -> ParsedActions {
        let text = self.required_text("text")?;
        if replaces {
            Ok(vec![Action::Type { target: Some(Target::Point(at)), text, enter }])
        } else {
            Ok(vec![Action::click(at), Action::Type { target: None, text, enter }])
        }
    }

    pub fn press(&self, name: &str) -> ParsedActions {
        press(self.required(name, Fields::key_combination)?)
    }

    pub fn wait(&self, name: &str, default_seconds: f64) -> ParsedActions {
        Ok(vec![Action::Wait { seconds: self.number(name)?.unwrap_or(default_seconds) }])
    }

    pub fn goto(&self) -> ParsedActions {
        Ok(vec![Action::Goto { url: self.required_text("url")? }])
    }

    pub fn read(&self) -> ParsedActions {
        Ok(vec![Action::Read { page: self.whole_number("page")?.unwrap_or(1) }])
    }

    /// Answers with the text of that field, or with the reply's own text if the field is missing or empty.
    pub fn answer(&self, name: &str) -> ParsedActions {
        answer(&self.text_or_reply(name)?, self.is_question)
    }

    pub fn give_up(&self, name: &str) -> ParsedActions {
        Ok(vec![Action::GiveUp { text: self.text_or_reply(name)?, confidence: None }])
    }

    fn text_or_reply(&self, name: &str) -> ParseResult<String> {
        Ok(self.text(name)?.filter(|text| !text.trim().is_empty()).unwrap_or(self.reply_text.to_owned()))
    }
}

/// The answer to a question is read from its labelled lines. The answer to a site task is the whole text.
pub fn answer(text: &str, is_question: bool) -> ParsedActions {
    if is_question {
        read_conclusion(text, false).actions
    } else {
        Ok(vec![Action::Answer { text: text.to_owned(), confidence: None }])
    }
}

pub fn click(at: Point, button: Button, count: u32) -> ParsedActions {
    click_holding(at, button, count, None)
}

/// Clicks while the keys in `held` are down.
pub fn click_holding(at: Point, button: Button, count: u32, held: Option<String>) -> ParsedActions {
    Ok(vec![Action::Click { target: Target::Point(at), button, count, held: held.filter(|held| !held.is_empty()) }])
}

pub fn hover(at: Point) -> ParsedActions {
    Ok(vec![Action::Hover { target: Target::Point(at) }])
}

pub fn drag(from: Point, to: Point) -> ParsedActions {
    Ok(vec![Action::Drag { target: Target::Point(from), to }])
}

pub fn press(keys: impl Into<String>) -> ParsedActions {
    Ok(vec![Action::Press { keys: keys.into() }])
}

pub fn no_action(_: &CallArgs) -> ParsedActions {
    Ok(Vec::new())
}

pub fn refuse_to_ask_user(_: &CallArgs) -> ParsedActions {
    Err("nobody is there to ask. Go on with what the task says, or end it.".to_owned())
}
