//! The `json` dialect: each step is a fresh two-message request, and the reply is one JSON object.

mod history;
mod reply;
mod schema;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::mapper::{CoordinateMapper, Sizing};
use super::{CUT_OFF, DEFINITIONS, Dialect, MOST_NOTICES, Parsed, marks, results};
use crate::domain::action::Action;
use crate::domain::chat::{ChatRequest, Message, Part, Reply, Role};
use crate::domain::observation::{Control, Excerpt};
use crate::domain::settings::{Dialogs, Observe, Settings, Space};
use crate::env::View;
use crate::model::prompt::Prompts;
use crate::text::{clip, digest, one_line, readable_address as address};

const MOST_CONTROLS: usize = 240;
const MOST_OPTIONS: usize = 32;
/// Follows the rules when coordinates are not pixels.
const SCALE: &str = "scale.md";

/// What a reply's notes may be called. The built-in prompt asks for the first, and an agent of the user's gives the second.
const NOTES: [&str; 2] = ["notes", "thought"];

/// What a reply may use, beyond what every run has.
#[derive(Clone, Copy)]
struct Offer {
    refs: bool,
    search: bool,
    /// A question is given up by answering that it is not known, with a confidence.
    give_up: bool,
}

pub struct Json {
    prompts: Arc<Prompts>,
    system: String,
    schema: Arc<Value>,
    /// Where today's date holds.
    place: String,
    mapper: CoordinateMapper,
    observe: Observe,
    offer: Offer,
    history_chars: usize,
    max_steps: usize,
}

impl Json {
    pub fn new(settings: &Settings, prompts: Arc<Prompts>) -> Result<Self> {
        let (observe, mapper) = (settings.agent.observe, mapper(settings));
        let offer = Offer {
            refs: observe != Observe::Screenshot,
            search: settings.search.search_budget > 0,
            give_up: settings.search.mode.is_none(),
        };
        let accept_dialogs = settings.browser.dialogs == Dialogs::Accept;
        let values = json!({
            "list": offer.refs,
            "marks": observe == Observe::Marks,
            "width": mapper.extent().width,
            "height": mapper.extent().height,
            "accept_dialogs": accept_dialogs,
            "search_budget": settings.search.search_budget,
            "question": settings.search.mode.is_some(),
        "notes_chars": history::NOTES_CHARS,
        });
        let mut system = prompts.render("json-system.md", &values)?;
        if mapper.is_relative() {
            system += &format!("\n- {}", prompts.render(SCALE, values)?);
        }
        let notes = NOTES.into_iter().find(|name| system.contains(&format!("\"{name}\""))).unwrap_or(NOTES[0]);
        Ok(Self {
            system,
            prompts,
            schema: Arc::new(schema::of_actions(offer, &mapper, notes)),
            place: settings.browser.region.place(),
            mapper,
            observe,
            offer,
            history_chars: settings.agent.history_chars,
            max_steps: settings.limits.max_steps,
        })
    }

    fn step_text(&self, view: View, listed: &[Control], truncation_level: u32) -> Result<String> {
        let seen = view.screen;
        let history = history::render(&self.prompts, &self.mapper, view, self.history_chars, truncation_level)?;
        // A reply that could not be read costs the model nothing that it was shown.
        let last = view.steps.iter().rev().find_map(|step| step.actions.last()).map(|deed| &deed.result);
        let read = last.and_then(|result| result.read.as_ref());
        let shorten =
            |read: &Excerpt| Excerpt { text: clip(&read.text, read.text.chars().count() >> truncation_level), ..*read };
        let mut searches =
            view.steps.iter().flat_map(|step| &step.actions).filter_map(|deed| deed.result.search.as_ref());
        let searched = searches.find(|searched| searched.page.as_ref() == Some(&seen.url)).filter(|_| read.is_none());
        let tabs = seen.tabs.iter().map(|tab| {
            json!({"active": tab.active, "title": clip(&one_line(&tab.title), 80), "url": address(&tab.url, 100)})
        });
        let values = json!({
            "instruction": view.brief.instruction,
            "start_url": view.brief.start_url.as_ref().map(|url| address(url.as_str(), 500)),
            "date": view.date.strftime("%Y-%m-%d (%A)").to_string(),
            "place": self.place,
        "step": view.steps.len() + 1,
            "max_steps": self.max_steps,
            "omitted": history.omitted,
            "history": history.entries,
            "read": read.map(shorten),
            "searches_left": view.searches_left,
            "results": searched.map(|searched| results(searched, truncation_level)),
            "url": address(&seen.url, 500),
            "frames": seen.frames.iter().map(|url| address(url, 200)).collect::<Vec<_>>(),
            "tabs": tabs.collect::<Vec<_>>(),
            "scroll": seen.scroll,
            "notices": seen.notices.iter().take(MOST_NOTICES).map(ToString::to_string).collect::<Vec<_>>(),
            "trouble": seen.trouble.as_ref().map(|trouble| &trouble.evidence),
            "loading": last.and_then(|result| result.settled.as_ref()).is_some_and(|settled| !settled.quiet),
            "list": self.offer.refs,
            "marks": self.observe == Observe::Marks,
            "controls": listed.iter().map(|control| line(control, &self.mapper, MOST_OPTIONS >> truncation_level)).collect::<Vec<_>>(),
            "unlisted": seen.controls.len() - listed.len(),
        });
        self.prompts.render("json-step.md", values)
    }
}

impl Dialect for Json {
    fn render(&self, view: View, truncation_level: u32) -> Result<ChatRequest> {
        let controls = &view.screen.controls;
        let listed = &controls[..controls.len().min(MOST_CONTROLS >> truncation_level)];
        let mut parts = vec![Part::Text(self.step_text(view, listed, truncation_level)?)];
        if let Some(screenshot) = &view.screen.screenshot {
            let marked = self.observe == Observe::Marks;
            let shown = if marked { &marks::draw(screenshot, listed)? } else { screenshot };
            parts.push(Part::Image(self.mapper.show(shown)?));
        }
        let messages = vec![Message::text(Role::System, &self.system), Message::new(Role::User, parts)];
        Ok(ChatRequest { messages, schema: Some(self.schema.clone()), ..ChatRequest::default() })
    }

    fn parse(&self, _: View, reply: &Reply) -> Parsed {
        let mut parsed = reply::parse(&reply.text, self.offer);
        // What stands in the middle of a text that was cut off may be only a draft.
        if reply.cut_short && (parsed.actions.is_err() || !reply.text.trim_end().ends_with('}')) {
            parsed.actions = Err(CUT_OFF.to_owned());
        }
        let on_page = |action: Action| action.moved(|point| self.mapper.to_page(point));
        Parsed { actions: parsed.actions.map(|actions| actions.into_iter().map(on_page).collect()), ..parsed }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        let mut digests = self.prompts.digests("json-");
        digests.extend(self.prompts.digests(SCALE).into_iter().filter(|_| self.mapper.is_relative()));
        digests.insert(DEFINITIONS.to_owned(), digest(self.schema.to_string()));
        digests
    }

    fn mapper(&self) -> Option<&CoordinateMapper> {
        Some(&self.mapper)
    }
}

/// A reply from an agent that was sent no prompt, and whose points are the page's.
pub fn read(text: &str, has_search: bool) -> Parsed {
    reply::parse(text, Offer { refs: true, search: has_search, give_up: true })
}

fn mapper(settings: &Settings) -> CoordinateMapper {
    CoordinateMapper::new(settings, Sizing::Providers, Space::Pixels)
}

/// A control as the list shows it: `select "지역" = "부산" (120, 64) options: 서울 | 부산`.
fn line(Control { element, point, .. }: &Control, mapper: &CoordinateMapper, most_options: usize) -> String {
    let mut line = element.to_string();
    if let Some(value) = &element.value {
        _ = write!(line, " = {value:?}");
    }
    if !element.states.is_empty() {
        _ = write!(line, " [{}]", element.states.join(", "));
    }
    let point = mapper.to_model(*point);
    _ = write!(line, " ({}, {})", point.x, point.y);
    if !element.options.is_empty() {
        let (shown, rest) = element.options.split_at(element.options.len().min(most_options));
        _ = write!(line, " options: {}{}", shown.join(" | "), if rest.is_empty() { "" } else { " | …" });
    }
    line
}
