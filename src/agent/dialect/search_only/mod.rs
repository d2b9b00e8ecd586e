//! The dialect of K-BrowseComp's own protocol. It is one conversation of text with one search tool, and it ends in
//! three labelled lines. It shows no page.

mod reply;

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::{DEFINITIONS_KEY, Dialect, ParsedReply, call_id, read_conclusion, truncated};
use crate::domain::action::Action;
use crate::domain::chat::{
    ChatReply, ChatRequest, Message, MessagePart, Role, Tool, ToolCall, ToolChoice, ToolOutput, Tools,
};
use crate::domain::observation::SearchResult;
use crate::domain::settings::Settings;
use crate::env::{PastAction, PastStep, ShownSearch, View};
use crate::model::prompt::Prompts;
use crate::text::digest;

const TOOL_NAME: &str = "search_web";

pub struct SearchOnlyDialect {
    system_prompt: String,
    /// There is no tool if the search budget is 0.
    tool: Option<Tool>,
    max_steps: usize,
    digests: BTreeMap<String, String>,
}

impl SearchOnlyDialect {
    pub fn new(settings: &Settings, prompts: &Prompts) -> Result<Self> {
        let variables = json!({"search_budget": settings.search.search_budget});
        let query = json!({"type": "string", "description": "A few words to search for."});
        let tool = Tool {
            name: TOOL_NAME.to_owned(),
            description: prompts.render("search-only-tool.md", &variables)?,
            parameters: json!({"type": "object", "properties": {"query": query}, "required": ["query"]}),
        };
        let mut digests = prompts.digests("search-only-");
        digests.insert(DEFINITIONS_KEY.to_owned(), digest(tool.parameters.to_string()));
        Ok(Self {
            system_prompt: prompts.render("search-only-system.md", variables)?,
            tool: (settings.search.search_budget > 0).then_some(tool),
            max_steps: settings.limits.max_steps,
            digests,
        })
    }

    /// The model must search at the first step. It must answer at the last step, or when no search is left.
    fn tool_choice(&self, view: View) -> ToolChoice {
        let is_last_step = view.steps.len() + 1 >= self.max_steps;
        if view.searches_left == Some(0) || is_last_step {
            ToolChoice::None
        } else if view.steps.is_empty() {
            ToolChoice::Required
        } else {
            ToolChoice::Auto
        }
    }
}

impl Dialect for SearchOnlyDialect {
    fn render(&self, view: View, truncation_level: u32) -> Result<ChatRequest> {
        let mut messages =
            vec![Message::text(Role::System, &self.system_prompt), Message::text(Role::User, &view.brief.instruction)];
        messages.extend(view.steps.iter().flat_map(|step| step_messages(step, truncation_level)));
        let tools = self.tool.clone().map(|tool| Tools {
            offered: vec![tool],
            builtin: None,
            choice: self.tool_choice(view),
            results_kept: None,
        });
        Ok(ChatRequest { messages, tools, ..ChatRequest::default() })
    }

    /// A call that is malformed, or is for another tool, becomes a search with no query. That search fails, and counts
    /// against the budget.
    fn parse(&self, view: View, reply: &ChatReply) -> ParsedReply {
        let (calls, text) = reply::split(reply);
        if calls.is_empty() || self.tool_choice(view) == ToolChoice::None {
            return read_conclusion(&reply.text, reply.cut_short);
        }
        let search = |call: &ToolCall| {
            let query = call.arguments["query"].as_str().filter(|_| call.name == TOOL_NAME);
            Action::Search { query: query.unwrap_or_default().to_owned() }
        };
        let thought = Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        ParsedReply { thought, actions: Ok(calls.iter().map(search).collect()) }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        self.digests.clone()
    }
}

/// Returns the model's turn and the outputs of its calls. Calls beyond the budget are left out, as if never made.
fn step_messages(step: &PastStep, truncation_level: u32) -> Vec<Message> {
    let Some((calls, text)) = step.turn.reply.as_ref().map(reply::split) else { return Vec::new() };
    let mut turn = Message { raw_reply: step.turn.echo(), ..Message::new(Role::Assistant, Vec::new()) };
    if !text.is_empty() {
        turn.parts.push(MessagePart::Text(text.to_owned()));
    }
    let mut outputs = Vec::new();
    for (mut call, PastAction { result, .. }) in calls.into_iter().zip(&step.actions) {
        let Some(search) = &result.search else { continue };
        call.id = call_id(&call, step, outputs.len());
        let searches_left = step.searches_left.unwrap_or_default().saturating_sub(outputs.len() + 1);
        let content = match &result.error {
            None => json!({"results": truncated_results(search, truncation_level), "searches_left": searches_left}),
            Some(error) => json!({"error": error, "searches_left": searches_left}),
        };
        let output = ToolOutput { failed: result.error.is_some(), ..ToolOutput::of(&call, content.to_string()) };
        outputs.push(Message::new(Role::Tool, vec![MessagePart::Output(output)]));
        turn.parts.push(MessagePart::Call(call));
    }
    [vec![turn], outputs].concat()
}

fn truncated_results(search: &ShownSearch, truncation_level: u32) -> Vec<SearchResult> {
    let shorten = |result: &SearchResult| SearchResult {
        snippet: truncated(&result.snippet, truncation_level),
        ..result.clone()
    };
    search.results.iter().map(shorten).collect()
}
