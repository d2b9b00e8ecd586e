//! The native dialects, which are those that GUI models were trained in. Each is a `DialectSpec`, which is data in a
//! file of its own, and `NativeDialect` runs any of them.

// The parts that all dialects share.
mod action_spec;
mod args;
mod call_format;
mod messages;
mod own_turn;
mod spec;
mod transcript;

// The dialects.
mod anthropic;
mod fara;
mod gemini;
mod kormo;
mod openai;
mod qwen;
mod ui_tars;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub use spec::DialectSpec;

use super::fields::{Fields, ParseResult};
use super::mapper::CoordinateMapper;
use super::{CUT_OFF_ERROR, DEFINITIONS_KEY, Dialect, ParsedReply};
use crate::domain::action::Action;
use crate::domain::chat::{ChatReply, ChatRequest, Tool, ToolChoice, Tools};
use crate::domain::settings::{Dialogs, Settings};
use crate::env::View;
use crate::model::prompt::{Prompts, TRAINED_PROMPT_FILES};
use crate::text::{digest, truncate};
use action_spec::{ActionSpec, UPLOAD};
use args::{CallArgs, MouseState};
use call_format::{CalledAction, SplitReply, called_actions, single_function_schema};
use spec::ScreenshotHistory;

/// All native dialects. A model's name is matched against them in this order.
pub const DIALECTS: &[DialectSpec] = &[
    kormo::KORMO_WEB,
    ui_tars::UI_TARS_1_5,
    ui_tars::UI_TARS_1_0,
    fara::FARA_1_5,
    fara::FARA,
    qwen::QWEN3_VL,
    qwen::QWEN2_5_VL,
    openai::COMPUTER,
    anthropic::COMPUTER,
    anthropic::COMPUTER_20251124,
    gemini::COMPUTER,
];

/// A native dialect, set up for one run.
pub struct NativeDialect {
    spec: &'static DialectSpec,
    prompts: Arc<Prompts>,
    mapper: CoordinateMapper,
    /// The dialect's actions that this run allows.
    actions: Vec<&'static ActionSpec>,
    system_prompt: String,
    tools: Option<Tools>,
    digests: BTreeMap<String, String>,
    /// How many of the latest screenshots a request has.
    screenshots: usize,
    is_question: bool,
    /// The variables that every template may use.
    shared_variables: Value,
}

/// What a model is told before the task.
struct Instructions {
    system_prompt: String,
    tools: Vec<Tool>,
    /// The SHA-256 of each prompt that the dialect uses with these instructions.
    digests: BTreeMap<String, String>,
}

impl NativeDialect {
    pub fn new(spec: &'static DialectSpec, settings: &Settings, prompts: Arc<Prompts>, upload: bool) -> Result<Self> {
        let format = &spec.call_format;
        let mapper = CoordinateMapper::new(settings, spec.sizing, spec.space);
        let actions = available_actions(spec, settings, upload);
        let shared_variables = shared_variables(spec, settings, &mapper);
        let Instructions { system_prompt, tools, mut digests } =
            Instructions::new(spec, &actions, &mapper, &prompts, &shared_variables)?;

        let builtin = format.provider_tool.map(|tool| (tool.definition)(&mapper, &settings.agent.model));
        digests.insert(DEFINITIONS_KEY.to_owned(), digest(json!([tools, builtin]).to_string()));
        let choice = if builtin.is_some() { ToolChoice::Auto } else { ToolChoice::Written };
        let screenshots = settings.agent.screenshots.unwrap_or(spec.screenshots);
        let results_kept = (spec.history == ScreenshotHistory::ClearedByProvider).then_some(screenshots);
        let tools = format.manual_template.is_none().then_some(Tools { offered: tools, builtin, choice, results_kept });
        let is_question = settings.search.mode.is_some();
        Ok(Self {
            spec,
            prompts,
            mapper,
            actions,
            system_prompt,
            tools,
            digests,
            screenshots,
            is_question,
            shared_variables,
        })
    }

    /// Returns a list of actions for each call of the reply, in order.
    fn actions_by_call(&self, reply: &SplitReply, mut mouse: MouseState) -> ParseResult<Vec<Vec<Action>>> {
        let mut by_call = Vec::new();
        for call in &reply.calls {
            let mut actions = Vec::new();
            for CalledAction { name, fields } in called_actions(call)? {
                let args = CallArgs {
                    fields: Fields(&fields),
                    mapper: &self.mapper,
                    mouse,
                    reply_text: &reply.text,
                    is_question: self.is_question,
                };
                let to_actions = self.action_named(&name)?.to_actions;
                let meant = to_actions(&args).map_err(|problem| format!("in {name}, {problem}"))?;
                mouse = meant.iter().fold(mouse, MouseState::after);
                actions.extend(meant);
            }
            // Every step ends with a new screenshot, so a call that only asks for one becomes a wait of no time.
            if actions.is_empty() {
                actions.push(Action::Wait { seconds: 0.0 });
            }
            by_call.push(actions);
        }
        Ok(by_call)
    }

    fn action_named(&self, name: &str) -> ParseResult<&'static ActionSpec> {
        if let Some(action) = self.actions.iter().find(|action| action.name == name) {
            return Ok(action);
        }
        let listed: Vec<_> =
            self.actions.iter().filter(|action| action.is_listed()).map(|action| action.name).collect();
        let unlisted = if self.spec.api().is_some() { "the computer's other actions, " } else { "" };
        Err(format!("{:?} is not an action here. Use one of: {unlisted}{}.", truncate(name, 40), listed.join(", ")))
    }
}

impl Dialect for NativeDialect {
    fn render(&self, view: View, truncation_level: u32) -> Result<ChatRequest> {
        Ok(ChatRequest {
            messages: self.transcript(view, truncation_level)?,
            schema: None,
            tools: self.tools.clone(),
            temperature: None,
        })
    }

    fn parse(&self, view: View, reply: &ChatReply) -> ParsedReply {
        let format = &self.spec.call_format;
        let split = format.read(reply);
        let actions = if reply.cut_short {
            Err(CUT_OFF_ERROR.to_owned())
        } else if !split.calls.is_empty() {
            self.actions_by_call(&split, MouseState::after_all(view.steps)).map(|by_call| by_call.concat())
        } else if format.provider_tool.is_some() && !split.text.is_empty() {
            args::answer(&split.text, self.is_question)
        } else {
            Err(format!("it has no action that can be read. {}", format.hint))
        };
        ParsedReply { thought: split.thought(reply), actions }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        self.digests.clone()
    }

    fn mapper(&self) -> Option<&CoordinateMapper> {
        Some(&self.mapper)
    }

    /// At this level, one step in 256 is left.
    fn max_truncation_level(&self) -> u32 {
        9
    }

    fn screenshots_needed(&self) -> usize {
        self.screenshots.saturating_add(self.screenshots_dropped_together())
    }
}

impl Instructions {
    /// Uses the prompt and the tools that the model was trained with, if they were loaded, and else gilnun's own.
    fn new(
        spec: &DialectSpec,
        actions: &[&ActionSpec],
        mapper: &CoordinateMapper,
        prompts: &Prompts,
        shared_variables: &Value,
    ) -> Result<Self> {
        let format = &spec.call_format;
        let system_template = format.template("system.md");
        let listed = actions.iter().filter(|action| action.is_listed());
        let mut digests = prompts.digests(format.template_prefix);
        digests.extend(prompts.digests("findings.md"));

        if spec.repositories.is_some()
            && let Some(trained @ [system_prompt, tools_json]) = &prompts.trained
        {
            digests.remove(&system_template);
            for (name, text) in TRAINED_PROMPT_FILES.into_iter().zip(trained) {
                digests.insert(name.to_owned(), digest(text));
            }
            let mut tools = parse_trained_tools(tools_json)?;
            let added: Vec<_> = listed.filter(|action| action.is_added()).map(|action| action.tool(mapper)).collect();
            tools.retain(|trained| added.iter().all(|tool| tool.name != trained.name));
            tools.extend(added);
            return Ok(Self { system_prompt: system_prompt.clone(), tools, digests });
        }

        let tools: Vec<_> = listed.map(|action| action.tool(mapper)).collect();
        let computer_use = single_function_schema(&tools).to_string();
        let variables = merged(shared_variables, json!({"verbs": tools, "computer_use": computer_use}));
        let mut manual = None;
        if let Some(template) = format.manual_template {
            digests.extend(prompts.digests(template));
            manual = Some(prompts.render(template, &variables)?);
        }
        let system_prompt = prompts.render(&system_template, merged(&variables, json!({"manual": manual})))?;
        Ok(Self { system_prompt, tools, digests })
    }
}

fn available_actions(spec: &DialectSpec, settings: &Settings, upload: bool) -> Vec<&'static ActionSpec> {
    let mut available = Vec::from_iter(upload.then_some(&UPLOAD));
    for action in spec.actions.iter().copied().flatten() {
        if action.is_available(&settings.search) && available.iter().all(|earlier| earlier.name != action.name) {
            available.push(action);
        }
    }
    available
}

fn shared_variables(spec: &DialectSpec, settings: &Settings, mapper: &CoordinateMapper) -> Value {
    json!({
        "width": mapper.extent().width,
        "height": mapper.extent().height,
        "relative": mapper.is_relative(),
        "viewport": settings.browser.viewport,
        "hosted": spec.call_format.provider_tool.is_some(),
        "accept_dialogs": settings.browser.dialogs == Dialogs::Accept,
        "max_steps": settings.limits.max_steps,
        "question": settings.search.mode.is_some(),
        "search_budget": settings.search.search_budget,
        "place": settings.browser.region.name_in_prompt(),
        "picture_first": spec.history == ScreenshotHistory::PictureFirst,
        "box_tokens": spec.name == ui_tars::UI_TARS_1_0.name,
    })
}

/// Reads tools in the form of Chat Completions. The wrappers `tools` and `function` are optional.
fn parse_trained_tools(text: &str) -> Result<Vec<Tool>> {
    let parse = || -> serde_json::Result<Vec<Tool>> {
        let document: Value = serde_json::from_str(text)?;
        let tools: Vec<Value> = serde_json::from_value(document.get("tools").unwrap_or(&document).clone())?;
        tools.iter().map(|tool| serde_json::from_value(tool.get("function").unwrap_or(tool).clone())).collect()
    };
    parse().context("tools.json is not a list of functions, each with a name, a description and parameters")
}

/// Returns an object with the fields of both objects.
fn merged(base: &Value, more: Value) -> Value {
    let mut fields = base.as_object().cloned().unwrap_or_default();
    if let Value::Object(more) = more {
        fields.extend(more);
    }
    Value::Object(fields)
}
