//! Defines one action of a native dialect: how the prompt describes it, and which of gilnun's actions it means. It also
//! has the actions that several dialects share.

use serde_json::{Map, Value, json};

use super::args::{CallArgs, ParsedActions};
use crate::agent::dialect::CoordinateMapper;
use crate::agent::dialect::fields::Fields;
use crate::domain::action::Action;
use crate::domain::chat::Tool;
use crate::domain::settings::SearchSettings;

/// Both the prompt and the parser come from this one definition, so they cannot disagree.
pub struct ActionSpec {
    pub name: &'static str,
    /// The fields, separated by spaces. Each is `name` for text, or `name:type` with a type from `field_schema`. It
    /// ends in `?` if it is optional.
    fields: &'static str,
    /// It is empty for an action that is understood but not listed in the prompt.
    description: &'static str,
    pub to_actions: fn(&CallArgs) -> ParsedActions,
    availability: Availability,
}

/// Which runs have an action.
#[derive(Clone, Copy)]
enum Availability {
    Always,
    WithSearch,
    Questions,
    SiteTasks,
}

/// Defines an action that the prompt lists.
pub const fn action(
    name: &'static str,
    fields: &'static str,
    description: &'static str,
    to_actions: fn(&CallArgs) -> ParsedActions,
) -> ActionSpec {
    ActionSpec { name, fields, description, to_actions, availability: Availability::Always }
}

/// Defines an action that is understood but not listed, such as one that a provider's own tool describes.
pub const fn unlisted(name: &'static str, to_actions: fn(&CallArgs) -> ParsedActions) -> ActionSpec {
    action(name, "", "", to_actions)
}

/// A model that was trained only on a desktop needs these, because a screenshot has no address bar.
pub const NAVIGATION: &[ActionSpec] = &[
    action("goto", "url", "Opens an address in the current tab.", |args| args.goto()),
    action("go_back", "", "Goes to the tab's previous page.", |_| Ok(vec![Action::Back])),
];

/// Every dialect needs these to answer questions.
pub const SEARCH: &[ActionSpec] = &[
    action("web_search", "query", "Searches the web, and shows the results. It costs one search.", |args| {
        Ok(vec![Action::Search { query: args.required_text("query")? }])
    })
    .only(Availability::WithSearch),
    action("read_page", "page:whole?", "Gives the whole page's text. Page 2 is a long text's second part.", |args| {
        args.read()
    })
    .only(Availability::Questions),
];

/// A model needs this if its only other way to stop is a plain reply, which counts as an answer.
pub const GIVE_UP: &[ActionSpec] =
    &[action("give_up", "reason", "Ends the task when it cannot be done.", |args| args.give_up("reason"))
        .only(Availability::SiteTasks)];

/// Every dialect gets this in a task that has files.
pub const UPLOAD: ActionSpec = action(
    "upload",
    "file",
    "Gives one of the task's files, by name, to the file chooser that your last click opened. \
    For several at once, give a JSON list of names.",
    |args| Ok(vec![Action::Upload { target: None, file: args.required("file", Fields::file_names)? }]),
);

impl ActionSpec {
    const fn only(self, availability: Availability) -> Self {
        Self { availability, ..self }
    }

    pub fn is_available(&self, search: &SearchSettings) -> bool {
        match self.availability {
            Availability::Always => true,
            Availability::WithSearch => search.search_budget > 0,
            Availability::Questions => search.mode.is_some(),
            Availability::SiteTasks => search.mode.is_none(),
        }
    }

    pub fn is_listed(&self) -> bool {
        !self.description.is_empty()
    }

    /// Whether the action is added to the tools that a model was trained with.
    pub fn is_added(&self) -> bool {
        matches!(self.availability, Availability::WithSearch | Availability::Questions) || self.name == UPLOAD.name
    }

    /// Describes the action as a function that a model can call.
    pub fn tool(&self, mapper: &CoordinateMapper) -> Tool {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for field in self.fields.split_whitespace() {
            let declaration = field.trim_end_matches('?');
            let (name, field_type) = declaration.split_once(':').unwrap_or((declaration, "text"));
            properties.insert(name.to_owned(), field_schema(field_type, mapper));
            if !field.ends_with('?') {
                required.push(name);
            }
        }
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        Tool { name: self.name.to_owned(), description: self.description.to_owned(), parameters }
    }
}

fn field_schema(field_type: &str, mapper: &CoordinateMapper) -> Value {
    match field_type {
        "text" => json!({"type": "string"}),
        "whole" => json!({"type": "integer"}),
        "number" => json!({"type": "number"}),
        "flag" => json!({"type": "boolean"}),
        "axis" => field_schema(if mapper.needs_decimals() { "number" } else { "whole" }, mapper),
        "point" => json!({"type": "array", "items": field_schema("axis", mapper)}),
        "keys" => json!({"type": "array", "items": {"type": "string"}}),
        choices => json!({"type": "string", "enum": Vec::from_iter(choices.split('|'))}),
    }
}
