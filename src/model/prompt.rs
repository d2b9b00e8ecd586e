//! Loads and renders the prompt templates. They are built in from `prompts/`, and a user can replace each one. This
//! module does not know what any template is for.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use rust_embed::Embed;
use serde::Serialize;

use crate::files::limit;
use crate::text;

#[derive(Embed)]
#[folder = "prompts"]
struct BuiltInPrompts;

/// The files in a model's repository that hold the system prompt and tools it was trained with. They are not templates.
pub const TRAINED_PROMPT_FILES: [&str; 2] = ["system_prompt.md", "tools.json"];

/// The template that is used in place of the [`TRAINED_PROMPT_FILES`] files, if the user gives it.
pub const TRAINED_PROMPT_FALLBACK: &str = "kormo-system.md";

pub struct Prompts {
    /// The texts of the [`TRAINED_PROMPT_FILES`] files.
    pub trained: Option<[String; 2]>,
    templates: Environment<'static>,
    /// The names of the templates that differ from the built-in ones.
    pub replaced: Vec<String>,
}

impl Prompts {
    /// Loads the built-in templates. A file in the `overrides` folder replaces the template of the same name.
    pub fn load(overrides: Option<&Path>) -> Result<Self> {
        let mut templates = empty_environment()?;
        let mut has_override = false;
        let mut replaced = Vec::new();
        for name in BuiltInPrompts::iter().map(String::from) {
            let Some(file) = BuiltInPrompts::get(&name) else { continue };
            let mut source = String::from_utf8(file.data.into_owned())?;
            if let Some(folder) = overrides.filter(|folder| folder.join(&name).exists()) {
                let user_source = read_file(folder, &name)?;
                if user_source != source {
                    replaced.push(name.clone());
                }
                has_override = true;
                source = user_source;
            }
            templates
                .add_template_owned(name.clone(), source)
                .with_context(|| format!("the prompt {name} is not valid"))?;
        }

        let trained = match overrides {
            Some(folder) => read_trained(folder)?,
            None => None,
        };
        if overrides.is_some() && !has_override && trained.is_none() {
            let names: Vec<_> = BuiltInPrompts::iter().collect();
            bail!("the --prompts folder has none of {}, {}", names.join(", "), TRAINED_PROMPT_FILES.join(", "));
        }
        Ok(Self { trained, templates, replaced })
    }

    pub fn render(&self, name: &str, values: impl Serialize) -> Result<String> {
        let mut prompt = PromptBuffer::default();
        let rendered = self.templates.get_template(name)?.render_captured_to(Serde(values), &mut prompt);
        let cause = match rendered {
            Ok(_) => return Ok(str::from_utf8(&prompt.0)?.trim().to_owned()),
            Err(error) if error.kind() == ErrorKind::OutOfFuel => anyhow!(
                "it is over the limit of {} units of work; shorten its loops, and the text that it builds",
                limit::MAX_TEMPLATE_WORK
            ),
            Err(error) => error.into(),
        };
        Err(cause.context(format!("cannot fill in the prompt {name}")))
    }

    /// Fails if the template leaves out one of these variables, without which the model would have to guess.
    pub fn require_variables(&self, name: &str, variables: &[&str]) -> Result<()> {
        let used = self.templates.get_template(name)?.undeclared_variables(false);
        match variables.iter().find(|variable| !used.contains(**variable)) {
            Some(unused) => bail!("the prompt {name} never shows {unused}; write {{{{ {unused} }}}} where it belongs"),
            None => Ok(()),
        }
    }

    /// Returns whether the template uses the variable.
    pub fn uses(&self, name: &str, variable: &str) -> bool {
        self.templates.get_template(name).is_ok_and(|template| template.undeclared_variables(false).contains(variable))
    }

    /// Returns a short hash of the templates whose names begin with `prefix`, if the user replaced any of them.
    pub fn replacement_hash(&self, prefix: &str) -> Option<String> {
        if !self.replaced.iter().any(|name| name.starts_with(prefix)) {
            return None;
        }
        let digests: String = self.digests(prefix).into_values().collect();
        Some(text::digest(digests)[..8].to_owned())
    }

    /// Returns the SHA-256 of each template whose name begins with `prefix`.
    pub fn digests(&self, prefix: &str) -> BTreeMap<String, String> {
        let matching = self.templates.templates().filter(|(name, _)| name.starts_with(prefix));
        matching.map(|(name, template)| (name.to_owned(), text::digest(template.source()))).collect()
    }
}

/// Collects a prompt, and fails when it grows over the limit.
#[derive(Default)]
struct PromptBuffer(Vec<u8>);

impl Write for PromptBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if (self.0.len() + bytes.len()) as u64 > limit::MAX_PROMPT_BYTES {
            let cause = limit::over_limit_message(limit::MAX_PROMPT_BYTES);
            return Err(io::Error::other(format!("{cause}; make the template write less")));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn empty_environment() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_fuel(Some(limit::MAX_TEMPLATE_WORK));
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    // Text from outside goes into a judge's prompt as a JSON string, which it cannot break out of.
    templates.add_filter("quoted", |text: &str| serde_json::Value::from(text).to_string());
    Ok(templates)
}

/// Reads the [`TRAINED_PROMPT_FILES`] files. If the folder has one of them, it must have both.
fn read_trained(folder: &Path) -> Result<Option<[String; 2]>> {
    if !TRAINED_PROMPT_FILES.iter().any(|name| folder.join(name).exists()) {
        return Ok(None);
    }
    let [system_prompt, tools] = TRAINED_PROMPT_FILES;
    Ok(Some([read_file(folder, system_prompt)?, read_file(folder, tools)?]))
}

fn read_file(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    // A misread character would change what the model is told, so a doubtful file is refused.
    let text = || anyhow::Ok(text::decode_strict(&limit::read_at_most(&path, limit::MAX_TEMPLATE_BYTES)?)?);
    text().with_context(|| format!("cannot read {}", path.display()))
}
