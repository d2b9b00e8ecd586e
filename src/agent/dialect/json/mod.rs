//! The `json` dialect: each step is a new request of two messages, and the reply is one JSON object. Any model that
//! takes pictures can use it.

mod history;
mod reply;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::mapper::{CoordinateMapper, Sizing};
use super::{
    CUT_OFF_ERROR, DEFINITIONS_KEY, Dialect, MAX_NOTICES, ONE_PICTURE_LEVEL, ParsedReply, marks, read_picture_parts,
    search_result_values, truncated_excerpt,
};
use crate::domain::action::Action;
use crate::domain::chat::{ChatReply, ChatRequest, Message, MessagePart, Role};
use crate::domain::observation::{ActionResult, Control};
use crate::domain::settings::{CoordinateSpace, Dialogs, Observe, Settings};
use crate::env::{Screen, ShownSearch, View};
use crate::model::prompt::Prompts;
use crate::text::{digest, one_line, readable_address, truncate};

/// How many options of one control are listed.
const MAX_OPTIONS: usize = 32;
/// This template is added to the system prompt's rules when coordinates are not pixels.
const SCALE_TEMPLATE: &str = "scale.md";

/// The names that a reply's notes may have. The built-in prompt asks for the first, and a user's own agent gives the
/// second.
const NOTES_FIELDS: [&str; 2] = ["notes", "thought"];

/// The parts of the dialect that only some runs have.
#[derive(Clone, Copy)]
struct Features {
    /// An action may name a listed control by its number.
    refs: bool,
    search: bool,
    /// A question has no `give_up` action. The model answers that it does not know, with a confidence.
    give_up: bool,
    upload: bool,
}

pub struct JsonDialect {
    prompts: Arc<Prompts>,
    system_prompt: String,
    schema: Arc<Value>,
    /// The place whose date the prompt gives as today's.
    place: String,
    mapper: CoordinateMapper,
    observe: Observe,
    features: Features,
    history_chars: usize,
    max_steps: usize,
}

impl JsonDialect {
    pub fn new(settings: &Settings, prompts: Arc<Prompts>, upload: bool) -> Result<Self> {
        let observe = settings.agent.observe;
        let mapper = mapper_for(settings);
        let features = Features {
            refs: observe != Observe::Screenshot,
            search: settings.search.search_budget > 0,
            give_up: settings.search.mode.is_none(),
            upload,
        };
        let variables = json!({
            "list": features.refs,
            "marks": observe == Observe::Marks,
            "width": mapper.extent().width,
            "height": mapper.extent().height,
            "accept_dialogs": settings.browser.dialogs == Dialogs::Accept,
            "search_budget": settings.search.search_budget,
            "question": settings.search.mode.is_some(),
            "upload": upload,
            "notes_chars": history::MAX_NOTES_CHARS,
        });
        let mut system_prompt = prompts.render("json-system.md", &variables)?;
        if mapper.is_relative() {
            system_prompt += &format!("\n- {}", prompts.render(SCALE_TEMPLATE, variables)?);
        }
        // A user may replace the prompt, so the schema takes the name that the prompt uses.
        let is_in_prompt = |name: &&str| system_prompt.contains(&format!("\"{name}\""));
        let notes_field = NOTES_FIELDS.into_iter().find(is_in_prompt).unwrap_or(NOTES_FIELDS[0]);
        Ok(Self {
            system_prompt,
            prompts,
            schema: Arc::new(schema::reply_schema(features, &mapper, notes_field)),
            place: settings.browser.region.name_in_prompt(),
            mapper,
            observe,
            features,
            history_chars: settings.agent.history_chars,
            max_steps: settings.limits.max_steps,
        })
    }

    /// Returns the text of the user message: the task, the history and the current page.
    fn step_text(&self, view: View, listed: &[Control], truncation_level: u32) -> Result<String> {
        let screen = view.screen;
        let history = history::render(&self.prompts, &self.mapper, view, self.history_chars, truncation_level)?;
        let last_result = last_result(view);
        let excerpt = last_result.and_then(|result| result.read.as_ref());
        let is_loading = last_result.and_then(|result| result.settled.as_ref()).is_some_and(|settled| !settled.quiet);
        let past_actions = view.steps.iter().flat_map(|step| &step.actions);
        let search_on_screen = past_actions
            .filter_map(|past| past.result.search.as_ref())
            .find(|search| search.page.as_ref() == Some(&screen.url))
            .filter(|_| excerpt.is_none());
        let max_options = MAX_OPTIONS >> truncation_level;
        let controls: Vec<_> = listed.iter().map(|control| control_line(control, &self.mapper, max_options)).collect();
        let variables = json!({
            "instruction": view.brief.instruction,
            "start_url": view.brief.start_url.as_ref().map(|url| readable_address(url.as_str(), 500)),
            "files": view.brief.file_names,
            "date": view.date.strftime("%Y-%m-%d (%A)").to_string(),
            "place": self.place,
            "step": view.steps.len() + 1,
            "max_steps": self.max_steps,
            "omitted": history.omitted,
            "history": history.entries,
            "read": excerpt.map(|excerpt| truncated_excerpt(excerpt, truncation_level)),
            "searches_left": view.searches_left,
            "results": search_on_screen.map(|search| search_result_values(search, truncation_level)),
            "url": readable_address(&screen.url, 500),
            "frames": screen.frames.iter().map(|url| readable_address(url, 200)).collect::<Vec<_>>(),
            "tabs": tab_values(screen),
            "scroll": screen.scroll,
            "notices": screen.notices.iter().take(MAX_NOTICES).map(ToString::to_string).collect::<Vec<_>>(),
            "trouble": screen.trouble.as_ref().map(|error| &error.evidence),
            "loading": is_loading,
            "list": self.features.refs,
            "marks": self.observe == Observe::Marks,
            "controls": controls,
            "unlisted": screen.controls.len() - listed.len(),
        });
        self.prompts.render("json-step.md", variables)
    }
}

impl Dialect for JsonDialect {
    fn render(&self, view: View, truncation_level: u32) -> Result<ChatRequest> {
        let controls = &view.screen.controls;
        let listed = &controls[..controls.len().min(Control::MAX_LISTED >> truncation_level)];
        let picture = last_result(view).and_then(ActionResult::picture);
        let mut parts = Vec::new();
        if let Some(picture) = picture {
            parts.extend(read_picture_parts(picture, &self.mapper, truncation_level)?);
        }
        parts.push(MessagePart::Text(self.step_text(view, listed, truncation_level)?));
        if let Some(screenshot) = &view.screen.screenshot
            && (picture.is_none() || truncation_level < ONE_PICTURE_LEVEL)
        {
            let shown = if self.observe == Observe::Marks { &marks::draw(screenshot, listed)? } else { screenshot };
            parts.push(MessagePart::Image(self.mapper.resize_for_model(shown)?));
        }
        let messages = vec![Message::text(Role::System, &self.system_prompt), Message::new(Role::User, parts)];
        Ok(ChatRequest { messages, schema: Some(self.schema.clone()), ..ChatRequest::default() })
    }

    fn parse(&self, _: View, reply: &ChatReply) -> ParsedReply {
        let mut parsed = reply::parse(&reply.text, self.features);
        // An action in the middle of a text that was cut off may be only a draft.
        if reply.cut_short && (parsed.actions.is_err() || !reply.text.trim_end().ends_with('}')) {
            parsed.actions = Err(CUT_OFF_ERROR.to_owned());
        }
        let on_page = |action: Action| action.map_points(|point| self.mapper.to_page(point));
        ParsedReply { actions: parsed.actions.map(|actions| actions.into_iter().map(on_page).collect()), ..parsed }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        let mut digests = self.prompts.digests("json-");
        if self.mapper.is_relative() {
            digests.extend(self.prompts.digests(SCALE_TEMPLATE));
        }
        digests.insert(DEFINITIONS_KEY.to_owned(), digest(self.schema.to_string()));
        digests
    }

    fn mapper(&self) -> Option<&CoordinateMapper> {
        Some(&self.mapper)
    }
}

/// Reads an action from an agent that was sent no prompt, and whose points are already in the page's pixels.
pub fn read_json(text: &str, has_search: bool, has_files: bool) -> ParsedReply {
    reply::parse(text, Features { refs: true, search: has_search, give_up: true, upload: has_files })
}

/// Steps without an action are skipped, so that an unreadable reply does not cost the model what it had read.
fn last_result(view: View<'_>) -> Option<&ActionResult<ShownSearch>> {
    view.steps.iter().rev().find_map(|step| step.actions.last()).map(|past| &past.result)
}

fn mapper_for(settings: &Settings) -> CoordinateMapper {
    CoordinateMapper::new(settings, Sizing::ProviderLimits, CoordinateSpace::Pixels)
}

fn tab_values(screen: &Screen) -> Vec<Value> {
    let mut values = Vec::new();
    for tab in &screen.tabs {
        let title = truncate(&one_line(&tab.title), 80);
        values.push(json!({"active": tab.active, "title": title, "url": readable_address(&tab.url, 100)}));
    }
    values
}

/// Returns a control as the list shows it: `select "지역" = "부산" (120, 64) options: 서울 | 부산`.
fn control_line(Control { element, point, .. }: &Control, mapper: &CoordinateMapper, max_options: usize) -> String {
    let mut line = element.to_string();
    if let Some(value) = &element.value {
        line += &format!(" = {value:?}");
    }
    if !element.states.is_empty() {
        line += &format!(" [{}]", element.states.join(", "));
    }
    let point = mapper.to_model(*point);
    line += &format!(" ({}, {})", point.x, point.y);
    if !element.options.is_empty() {
        let (shown, rest) = element.options.split_at(element.options.len().min(max_options));
        line += &format!(" options: {}{}", shown.join(" | "), if rest.is_empty() { "" } else { " | …" });
    }
    line
}
