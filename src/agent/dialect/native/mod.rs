//! The dialects that GUI models were trained in. Each is a `DialectSpec`, which is data in a file of its own, and one
//! engine speaks them all.

mod anthropic;
mod fara;
mod gemini;
mod kormo;
mod notation;
mod openai;
mod qwen;
#[cfg(test)]
mod tests;
mod transcript;
mod ui_tars;
mod verb;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::fields::{Fields, Read};
use super::mapper::{CoordinateMapper, Sizing};
use super::{CUT_OFF, DEFINITIONS, Dialect, Parsed};
use crate::domain::action::Action;
use crate::domain::chat::{Call, ChatRequest, Reply, Tool, ToolChoice, Tools};
use crate::domain::settings::{Dialogs, Settings, Space};
use crate::env::View;
use crate::model::Api;
use crate::model::prompt::{Prompts, TRAINED};
use crate::text::{clip, digest, pattern};
use notation::{Notation, Said};
use verb::{Args, Pointer, Verb};

/// A model's name is tried against them in this order.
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

pub struct DialectSpec {
    /// For `--dialect`.
    pub name: &'static str,
    pub about: &'static str,
    /// A pattern for the names of the models that get it unasked, in lower case.
    models: Option<&'static str>,
    notation: Notation,
    /// Of two with one name, the first counts.
    verbs: &'static [&'static [Verb]],
    sizing: Sizing,
    space: Space,
    /// How many of the latest are in a request.
    screenshots: usize,
    history: History,
    /// What its makers run it with. Flags win over these three.
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub extra: fn() -> Option<Value>,
    /// Where on the Hub a model's trained prompts may be.
    pub repositories: Option<fn(&str) -> Vec<String>>,
}

/// How earlier screens stand in a conversation, as its models were trained to see them.
#[derive(Clone, Copy, PartialEq)]
enum History {
    /// A screenshot follows its words, and an old one leaves them behind.
    Usual,
    /// A screenshot opens its message, and an old one takes the message with it.
    PictureFirst,
    /// Every screenshot is sent, and the provider clears the old ones.
    ClearedByProvider,
}

impl DialectSpec {
    /// What a language is unless it says otherwise.
    const USUAL: Self = Self {
        name: "",
        about: "",
        models: None,
        notation: notation::ENVELOPE,
        verbs: &[],
        sizing: Sizing::Providers,
        space: Space::Pixels,
        screenshots: 3,
        history: History::Usual,
        temperature: None,
        max_tokens: None,
        extra: || None,
        repositories: None,
    };

    pub fn named(name: &str) -> Option<&'static Self> {
        DIALECTS.iter().find(|language| language.name == name)
    }

    pub fn of_model(model: &str) -> Option<&'static Self> {
        let (api, name) = Api::of(model).map(|(api, name)| (api, name.to_lowercase()))?;
        let is_known = |language: &&Self| language.models.is_some_and(|models| pattern(models).is_match(&name));
        DIALECTS.iter().filter(is_known).find(|language| language.api().is_none_or(|own| own == api))
    }

    /// The only provider that speaks it, if it is a provider's own.
    pub fn api(&self) -> Option<Api> {
        self.notation.hosted.map(|hosted| hosted.api)
    }
}

pub struct Native {
    language: &'static DialectSpec,
    prompts: Arc<Prompts>,
    mapper: CoordinateMapper,
    /// Those that this run allows.
    verbs: Vec<&'static Verb>,
    system: String,
    tools: Option<Tools>,
    digests: BTreeMap<String, String>,
    screenshots: usize,
    is_question: bool,
    /// What every template may use.
    constants: Value,
}

impl Native {
    pub fn new(language: &'static DialectSpec, settings: &Settings, prompts: Arc<Prompts>) -> Result<Self> {
        let (mapper, notation) = (CoordinateMapper::new(settings, language.sizing, language.space), &language.notation);
        let mut verbs = Vec::<&Verb>::new();
        for verb in language.verbs.iter().copied().flatten().filter(|verb| verb.suits(&settings.search)) {
            verbs.extend(verbs.iter().all(|known| known.name != verb.name).then_some(verb));
        }
        let offered = Vec::from_iter(verbs.iter().copied().filter(|verb| !verb.about.is_empty()));
        let is_question = settings.search.mode.is_some();
        let constants = json!({
            "width": mapper.extent().width, "height": mapper.extent().height, "relative": mapper.is_relative(),
            "viewport": settings.browser.viewport, "hosted": notation.hosted.is_some(),
            "accept_dialogs": settings.browser.dialogs == Dialogs::Accept, "max_steps": settings.limits.max_steps,
            "question": is_question, "search_budget": settings.search.search_budget,
        "place": settings.browser.region.place(), "picture_first": language.history == History::PictureFirst,
        "box_tokens": language.name == ui_tars::UI_TARS_1_0.name,
        });
        let mut digests = prompts.digests(notation.family);
        digests.extend(prompts.digests("findings.md"));
        let mut tools = Vec::from_iter(offered.iter().map(|verb| verb.tool(&mapper)));
        let system = match prompts.trained.as_ref().filter(|_| language.repositories.is_some()) {
            Some(texts @ [system, trained]) => {
                digests.remove(&format!("{}system.md", notation.family));
                digests.extend(TRAINED.map(str::to_owned).into_iter().zip(texts.iter().map(digest)));
                let added = offered.iter().filter(|verb| verb.is_for_searching()).map(|verb| verb.tool(&mapper));
                tools = read_tools(trained)?.into_iter().chain(added).collect();
                system.clone()
            }
            None => {
                digests.extend(notation.manual.iter().flat_map(|manual| prompts.digests(manual)));
                let values =
                    with(&constants, json!({"verbs": tools, "computer_use": notation::as_one(&tools).to_string()}));
                let manual = notation.manual.map(|manual| prompts.render(manual, &values)).transpose()?;
                prompts.render(&format!("{}system.md", notation.family), with(&values, json!({"manual": manual})))?
            }
        };
        let builtin = notation.hosted.map(|hosted| (hosted.tool)(&mapper, &settings.agent.model));
        let choice = if builtin.is_some() { ToolChoice::Auto } else { ToolChoice::Written };
        let screenshots = settings.agent.screenshots.unwrap_or(language.screenshots);
        let results_kept = (language.history == History::ClearedByProvider).then_some(screenshots);
        digests.insert(DEFINITIONS.to_owned(), digest(json!([tools, builtin]).to_string()));
        let tools = notation.manual.is_none().then_some(Tools { offered: tools, builtin, choice, results_kept });
        Ok(Self { language, prompts, mapper, verbs, system, tools, digests, screenshots, is_question, constants })
    }

    /// The actions of each call, in order.
    fn plan(&self, said: &Said, mut pointer: Pointer) -> Read<Vec<Vec<Action>>> {
        let planned = |call: &Call| {
            let mut actions = Vec::new();
            for (name, fields) in self.language.notation.verbs_in(call)? {
                let verb = self.verbs.iter().find(|verb| verb.name == name).ok_or_else(|| self.unknown(&name))?;
                let args = Args {
                    fields: Fields(&fields),
                    mapper: &self.mapper,
                    pointer,
                    words: &said.words,
                    is_question: self.is_question,
                };
                let done = (verb.act)(&args).map_err(|fault| format!("in {name}, {fault}"))?;
                pointer = done.iter().fold(pointer, Pointer::after);
                actions.extend(done);
            }
            // Every step ends with a new screenshot, so asking for one needs nothing more.
            Ok(if actions.is_empty() { vec![Action::Wait { seconds: 0.0 }] } else { actions })
        };
        said.calls.iter().map(planned).collect()
    }

    fn unknown(&self, name: &str) -> String {
        let offered = self.verbs.iter().filter(|verb| !verb.about.is_empty()).map(|verb| verb.name);
        let own = if self.language.api().is_some() { "the computer's other actions, " } else { "" };
        format!("{:?} is not an action here. Use one of: {own}{}.", clip(name, 40), Vec::from_iter(offered).join(", "))
    }
}

impl Dialect for Native {
    fn render(&self, view: View, truncation_level: u32) -> Result<ChatRequest> {
        Ok(ChatRequest {
            messages: self.transcript(view, truncation_level)?,
            schema: None,
            tools: self.tools.clone(),
            temperature: None,
        })
    }

    fn parse(&self, view: View, reply: &Reply) -> Parsed {
        let (notation, said) = (&self.language.notation, self.language.notation.read(reply));
        let actions = match &said.calls[..] {
            _ if reply.cut_short => Err(CUT_OFF.to_owned()),
            [] if notation.hosted.is_some() && !said.words.is_empty() => verb::answer(&said.words, self.is_question),
            [] => Err(format!("it has no action that can be read. {}", notation.form)),
            _ => self.plan(&said, Pointer::after_all(view.steps)).map(|plan| plan.concat()),
        };
        Parsed { thought: said.thought(reply), actions }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        self.digests.clone()
    }

    fn mapper(&self) -> Option<&CoordinateMapper> {
        Some(&self.mapper)
    }

    /// That leaves one step of 256.
    fn max_truncation_level(&self) -> u32 {
        9
    }

    fn screenshots_needed(&self) -> usize {
        self.screenshots.saturating_add(self.dropped_together())
    }
}

/// In Chat Completions' form, with or without each one's wrapper.
fn read_tools(text: &str) -> Result<Vec<Tool>> {
    let read = || {
        let listed: Value = serde_json::from_str(text)?;
        let listed: Vec<Value> = serde_json::from_value(listed.get("tools").unwrap_or(&listed).clone())?;
        listed.iter().map(|tool| serde_json::from_value(tool.get("function").unwrap_or(tool).clone())).collect()
    };
    let tools: serde_json::Result<_> = read();
    tools.context("tools.json is not a list of functions, each with a name, a description and parameters")
}

fn with(base: &Value, more: Value) -> Value {
    [base, &more]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(name, value)| (name, value.clone()))
        .collect()
}
