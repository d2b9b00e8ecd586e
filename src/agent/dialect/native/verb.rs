//! A word of a language: how it is offered to the model, and the actions that it means. And the words that all share.

use std::ops::Deref;

use serde_json::{Map, Value, json};

use crate::agent::dialect::fields::{Fields, Read};
use crate::agent::dialect::{CoordinateMapper, conclusion};
use crate::domain::action::{Action, Button, Direction, Point, Target};
use crate::domain::chat::Tool;
use crate::domain::settings::SearchSettings;
use crate::env::PastStep;

/// One click of a wheel, in pixels.
pub const NOTCH: f64 = 100.0;

pub type Acts = Read<Vec<Action>>;

pub struct Verb {
    pub name: &'static str,
    /// Each is `name` for text, or `name:kind` with a kind from `schema`. It ends in `?` if it may be left out.
    fields: &'static str,
    /// Empty for a verb that is understood but not offered, such as one of a provider's own tool.
    pub about: &'static str,
    pub act: fn(&Args) -> Acts,
    runs: Runs,
}

/// Those that have it.
#[derive(Clone, Copy)]
enum Runs {
    All,
    WithSearch,
    Questions,
    SiteTasks,
}

pub const fn verb(name: &'static str, fields: &'static str, about: &'static str, act: fn(&Args) -> Acts) -> Verb {
    Verb { name, fields, about, act, runs: Runs::All }
}

pub const fn unoffered(name: &'static str, act: fn(&Args) -> Acts) -> Verb {
    verb(name, "", "", act)
}

/// For models that know only a desktop, since a screenshot has no address bar.
pub const NAVIGATION: &[Verb] = &[
    verb("goto", "url", "Opens an address in the current tab.", |args| args.goto()),
    verb("go_back", "", "Goes to the tab's previous page.", |_| Ok(vec![Action::Back])),
];

pub const SEARCHING: &[Verb] = &[
    Verb {
        runs: Runs::WithSearch,
        ..verb("web_search", "query", "Searches the web, and shows the results. It costs one search.", |args| {
            Ok(vec![Action::Search { query: args.need("query")? }])
        })
    },
    Verb {
        runs: Runs::Questions,
        ..verb(
            "read_page",
            "page:whole?",
            "Gives the whole page's text. Page 2 is a long text's second part.",
            |args| args.read(),
        )
    },
];

/// For models whose only way to stop is a plain reply, which is an answer.
pub const GIVING_UP: &[Verb] = &[Verb {
    runs: Runs::SiteTasks,
    ..verb("give_up", "reason", "Ends the task when it cannot be done.", |args| args.give_up("reason"))
}];

impl Verb {
    pub fn suits(&self, search: &SearchSettings) -> bool {
        match self.runs {
            Runs::All => true,
            Runs::WithSearch => search.search_budget > 0,
            Runs::Questions => search.mode.is_some(),
            Runs::SiteTasks => search.mode.is_none(),
        }
    }

    pub fn is_for_searching(&self) -> bool {
        matches!(self.runs, Runs::WithSearch | Runs::Questions)
    }

    pub fn tool(&self, mapper: &CoordinateMapper) -> Tool {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for field in self.fields.split_whitespace() {
            let (name, kind) =
                field.trim_end_matches('?').split_once(':').unwrap_or((field.trim_end_matches('?'), "text"));
            properties.insert(name.to_owned(), schema(kind, mapper));
            required.extend((!field.ends_with('?')).then_some(name));
        }
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        Tool { name: self.name.to_owned(), description: self.about.to_owned(), parameters }
    }
}

fn schema(kind: &str, mapper: &CoordinateMapper) -> Value {
    match kind {
        "text" => json!({"type": "string"}),
        "whole" => json!({"type": "integer"}),
        "number" => json!({"type": "number"}),
        "flag" => json!({"type": "boolean"}),
        "axis" => schema(if mapper.needs_decimals() { "number" } else { "whole" }, mapper),
        "point" => json!({"type": "array", "items": schema("axis", mapper)}),
        "keys" => json!({"type": "array", "items": {"type": "string"}}),
        choices => json!({"type": "string", "enum": Vec::from_iter(choices.split('|'))}),
    }
}

/// Where the mouse was left, on the page.
#[derive(Clone, Copy, Default)]
pub struct Pointer {
    at: Option<Point>,
    /// It was put there without a click.
    is_hovering: bool,
}

impl Pointer {
    pub fn after_all(steps: &[PastStep]) -> Self {
        steps.iter().flat_map(|step| &step.actions).map(|deed| &deed.action).fold(Self::default(), Self::after)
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

/// A call's fields, and what else a verb may need. Every point that it gives is on the page.
pub struct Args<'a> {
    pub fields: Fields<'a>,
    pub mapper: &'a CoordinateMapper,
    pub pointer: Pointer,
    /// What the reply said beside its calls.
    pub words: &'a str,
    pub is_question: bool,
}

impl<'a> Deref for Args<'a> {
    type Target = Fields<'a>;

    fn deref(&self) -> &Fields<'a> {
        &self.fields
    }
}

impl Args<'_> {
    pub fn need(&self, name: &str) -> Read<String> {
        self.required(name, Fields::text)
    }

    pub fn xy(&self, x: &str, y: &str) -> Read<Point> {
        Ok(self.mapper.to_page(Point { x: self.required(x, Fields::number)?, y: self.required(y, Fields::number)? }))
    }

    /// From `[x, y]`.
    pub fn point(&self, name: &str) -> Read<Option<Point>> {
        Ok(self.pair(name)?.map(|point| self.mapper.to_page(point)))
    }

    pub fn need_point(&self, name: &str) -> Read<Point> {
        Ok(self.mapper.to_page(self.required(name, Fields::pair)?))
    }

    pub fn point_or_pointer(&self, name: &str) -> Read<Point> {
        self.point(name)?
            .or(self.pointer.at)
            .ok_or_else(|| format!("the pointer is nowhere yet. Move it, or give \"{name}\"."))
    }

    /// Positive is right and down. With no point of its own it is where the model hovers, and otherwise for the page:
    /// the spot of some earlier click may by now be over a map.
    pub fn scroll(&self, at: Option<Point>, across: f64, down: f64) -> Acts {
        let target = at.or(self.pointer.at.filter(|_| self.pointer.is_hovering)).map(Target::Point);
        let axes = [(down, Direction::Up, Direction::Down), (across, Direction::Left, Direction::Right)];
        let scroll = |(distance, back, on): (f64, _, _)| Action::Scroll {
            target,
            direction: if distance < 0.0 { back } else { on },
            pixels: Some(distance.abs() as u32),
        };
        Ok(axes.into_iter().filter(|(distance, ..)| distance.abs() >= 1.0).map(scroll).collect())
    }

    /// By most of a screen, unless `pixels` says how far.
    pub fn scroll_towards(&self, at: Option<Point>, direction: Direction, pixels: Option<f64>) -> Acts {
        let target = at.or(self.pointer.at.filter(|_| self.pointer.is_hovering)).map(Target::Point);
        Ok(vec![Action::Scroll { target, direction, pixels: pixels.map(|pixels| pixels.abs() as u32) }])
    }

    pub fn type_text(&self, name: &str, enter: bool) -> Acts {
        Ok(vec![Action::Type { target: None, text: self.need(name)?, enter }])
    }

    /// Clicks a field and types there, as a person would: after its text, unless it `replaces` that.
    pub fn fill(&self, at: Point, replaces: bool, enter: bool) -> Acts {
        match replaces {
            true => Ok(vec![Action::Type { target: Some(Target::Point(at)), text: self.need("text")?, enter }]),
            false => Ok([vec![Action::click(at)], self.type_text("text", enter)?].concat()),
        }
    }

    pub fn press(&self, name: &str) -> Acts {
        press(self.required(name, Fields::chord)?)
    }

    pub fn wait(&self, name: &str, usual: f64) -> Acts {
        Ok(vec![Action::Wait { seconds: self.number(name)?.unwrap_or(usual) }])
    }

    pub fn goto(&self) -> Acts {
        Ok(vec![Action::Goto { url: self.need("url")? }])
    }

    pub fn read(&self) -> Acts {
        Ok(vec![Action::Read { page: self.whole("page")?.unwrap_or(1) }])
    }

    /// With that field, or else with the reply's own words.
    pub fn answer(&self, name: &str) -> Acts {
        answer(&self.last_words(name)?, self.is_question)
    }

    pub fn give_up(&self, name: &str) -> Acts {
        Ok(vec![Action::GiveUp { text: self.last_words(name)?, confidence: None }])
    }

    fn last_words(&self, name: &str) -> Read<String> {
        Ok(self.text(name)?.filter(|text| !text.trim().is_empty()).unwrap_or(self.words.to_owned()))
    }
}

pub fn answer(text: &str, is_question: bool) -> Acts {
    match is_question {
        true => conclusion::read(text, false).actions,
        false => Ok(vec![Action::Answer { text: text.to_owned(), confidence: None }]),
    }
}

pub fn click(at: Point, button: Button, count: u32) -> Acts {
    click_holding(at, button, count, None)
}

pub fn click_holding(at: Point, button: Button, count: u32, held: Option<String>) -> Acts {
    Ok(vec![Action::Click { target: Target::Point(at), button, count, held: held.filter(|held| !held.is_empty()) }])
}

pub fn hover(at: Point) -> Acts {
    Ok(vec![Action::Hover { target: Target::Point(at) }])
}

pub fn drag(from: Point, to: Point) -> Acts {
    Ok(vec![Action::Drag { target: Target::Point(from), to }])
}

pub fn press(keys: impl Into<String>) -> Acts {
    Ok(vec![Action::Press { keys: keys.into() }])
}

pub fn nothing(_: &Args) -> Acts {
    Ok(Vec::new())
}

pub fn nobody_is_there(_: &Args) -> Acts {
    Err("nobody is there to ask. Go on with what the task says, or end it.".to_owned())
}
