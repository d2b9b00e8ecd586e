//! K-BrowseComp's own protocol: one conversation of text, with one tool, which ends in three labelled lines.

mod reply;

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::{DEFINITIONS, Dialect, Parsed, call_id, conclusion};
use crate::domain::action::Action;
use crate::domain::chat::{Call, ChatRequest, Message, Output, Part, Reply, Role, Tool, ToolChoice, Tools};
use crate::domain::observation::{ActionResult, SearchResult};
use crate::domain::settings::Settings;
use crate::env::{PastStep, ShownSearch, View};
use crate::model::prompt::Prompts;
use crate::text::{clip, digest};

const TOOL: &str = "search_web";

pub struct SearchOnly {
    system: String,
    /// Absent when the budget is 0.
    tool: Option<Tool>,
    max_steps: usize,
    digests: BTreeMap<String, String>,
}

impl SearchOnly {
    pub fn new(settings: &Settings, prompts: &Prompts) -> Result<Self> {
        let values = json!({"search_budget": settings.search.search_budget});
        let query = json!({"type": "string", "description": "A few words to search for."});
        let tool = Tool {
            name: TOOL.to_owned(),
            description: prompts.render("search-only-tool.md", &values)?,
            parameters: json!({"type": "object", "properties": {"query": query}, "required": ["query"]}),
        };
        let mut digests = prompts.digests("search-only-");
        digests.insert(DEFINITIONS.to_owned(), digest(tool.parameters.to_string()));
        Ok(Self {
            system: prompts.render("search-only-system.md", values)?,
            tool: (settings.search.search_budget > 0).then_some(tool),
            max_steps: settings.limits.max_steps,
            digests,
        })
    }

    fn choice(&self, view: View) -> ToolChoice {
        match view.steps.len() {
            done if view.searches_left == Some(0) || done + 1 >= self.max_steps => ToolChoice::None,
            0 => ToolChoice::Required,
            _ => ToolChoice::Auto,
        }
    }
}

impl Dialect for SearchOnly {
    fn render(&self, view: View, truncation_level: u32) -> Result<ChatRequest> {
        let mut messages =
            vec![Message::text(Role::System, &self.system), Message::text(Role::User, &view.brief.instruction)];
        messages.extend(view.steps.iter().flat_map(|step| exchange(step, truncation_level)));
        let tools = self.tool.clone().map(|tool| Tools {
            offered: vec![tool],
            builtin: None,
            choice: self.choice(view),
            results_kept: None,
        });
        Ok(ChatRequest { messages, tools, ..ChatRequest::default() })
    }

    /// A call that is malformed, or for another tool, is a search with no query: it fails, and counts.
    fn parse(&self, view: View, reply: &Reply) -> Parsed {
        let (calls, said) = reply::split(reply);
        if calls.is_empty() || self.choice(view) == ToolChoice::None {
            return conclusion::read(&reply.text, reply.cut_short);
        }
        let search = |call: &Call| {
            let query = call.arguments["query"].as_str().filter(|_| call.name == TOOL);
            Action::Search { query: query.unwrap_or_default().to_owned() }
        };
        let thought = Some(said.trim().to_owned()).filter(|said| !said.is_empty());
        Parsed { thought, actions: Ok(calls.iter().map(search).collect()) }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        self.digests.clone()
    }
}

/// The model's turn and the answers to its calls. Calls over the budget are left out, as if never made.
fn exchange(step: &PastStep, truncation_level: u32) -> Vec<Message> {
    let Some((calls, said)) = step.turn.reply.as_ref().map(reply::split) else { return Vec::new() };
    let mut turn = Message { echo: step.turn.echo(), ..Message::new(Role::Assistant, Vec::new()) };
    turn.parts.extend((!said.is_empty()).then(|| Part::Text(said.to_owned())));
    let mut outputs = Vec::new();
    for (mut call, deed) in calls.into_iter().zip(&step.actions).filter(|(_, deed)| deed.result.search.is_some()) {
        call.id = call_id(&call, step, outputs.len());
        let left = step.searches_left.unwrap_or_default().saturating_sub(outputs.len() + 1);
        let output = Output {
            failed: deed.result.error.is_some(),
            ..Output::of(&call, output(&deed.result, left, truncation_level))
        };
        outputs.push(Message::new(Role::Tool, vec![Part::Output(output)]));
        turn.parts.push(Part::Call(call));
    }
    [vec![turn], outputs].concat()
}

fn output(effect: &ActionResult<ShownSearch>, left: usize, truncation_level: u32) -> String {
    let shorten = |result: &SearchResult| SearchResult {
        snippet: clip(&result.snippet, result.snippet.chars().count() >> truncation_level),
        ..result.clone()
    };
    let results: Vec<_> = effect.search.iter().flat_map(|searched| &searched.results).map(shorten).collect();
    match &effect.error {
        None => json!({"results": results, "searches_left": left}).to_string(),
        Some(error) => json!({"error": error, "searches_left": left}).to_string(),
    }
}
