//! The prompt templates: built in from `prompts/`, and replaceable one by one.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use rust_embed::Embed;
use serde::Serialize;

#[derive(Embed)]
#[folder = "prompts"]
struct BuiltIn;

/// A model's own system prompt and tools, under the names that its repository has for them. They are not templates.
pub const TRAINED: [&str; 2] = ["system_prompt.md", "tools.json"];

/// The template that takes their place if the user gives it.
pub const UNTRAINED: &str = "kormo-system.md";

pub struct Prompts {
    /// The texts of `TRAINED`.
    pub trained: Option<[String; 2]>,
    templates: Environment<'static>,
    /// The names of those that differ from the built-in ones.
    pub replaced: Vec<String>,
}

impl Prompts {
    /// Files in `overrides` replace the built-in ones of the same name.
    pub fn load(overrides: Option<&Path>) -> Result<Self> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        // Text from outside goes into a judge's prompt as a JSON string, which it cannot break out of.
        templates.add_filter("quoted", |text: &str| serde_json::Value::from(text).to_string());
        let (mut found, mut replaced) = (false, Vec::new());
        for (name, file) in BuiltIn::iter().filter_map(|name| Some((name.to_string(), BuiltIn::get(&name)?))) {
            let mut source = String::from_utf8(file.data.into_owned())?;
            if let Some(path) = overrides.map(|folder| folder.join(&name)).filter(|path| path.exists()) {
                let own = crate::files::read_text(&path).with_context(|| format!("cannot read {}", path.display()))?;
                replaced.extend((own != source).then(|| name.clone()));
                (found, source) = (true, own);
            }
            templates
                .add_template_owned(name.clone(), source)
                .with_context(|| format!("the prompt {name} is not valid"))?;
        }
        let names = Vec::from_iter(BuiltIn::iter()).join(", ");
        let trained = overrides.filter(|folder| TRAINED.iter().any(|name| folder.join(name).exists()));
        let read = |folder: &Path, name| {
            let path = folder.join(name);
            crate::files::read_text(&path).with_context(|| format!("cannot read {}", path.display()))
        };
        let trained =
            trained.map(|folder| anyhow::Ok([read(folder, TRAINED[0])?, read(folder, TRAINED[1])?])).transpose()?;
        ensure!(
            found || trained.is_some() || overrides.is_none(),
            "the --prompts folder has none of {names}, {}",
            TRAINED.join(", ")
        );
        Ok(Self { trained, templates, replaced })
    }

    pub fn render(&self, name: &str, values: impl Serialize) -> Result<String> {
        let text = self.templates.get_template(name)?.render(Serde(values));
        Ok(text.with_context(|| format!("cannot fill in the prompt {name}"))?.trim().to_owned())
    }

    /// Refuses a replacement that leaves out something without which the model would be guessing.
    pub fn require(&self, name: &str, variables: &[&str]) -> Result<()> {
        let used = self.templates.get_template(name)?.undeclared_variables(false);
        match variables.iter().find(|variable| !used.contains(**variable)) {
            Some(unused) => bail!("the prompt {name} never shows {unused}; write {{{{ {unused} }}}} where it belongs"),
            None => Ok(()),
        }
    }

    pub fn uses(&self, name: &str, variable: &str) -> bool {
        self.templates.get_template(name).is_ok_and(|template| template.undeclared_variables(false).contains(variable))
    }

    /// A short hash of the family's templates, if any of them was replaced.
    pub fn replacement_mark(&self, family: &str) -> Option<String> {
        let all = String::from_iter(self.digests(family).into_values());
        self.replaced.iter().any(|name| name.starts_with(family)).then(|| crate::text::digest(all)[..8].to_owned())
    }

    /// The SHA-256 of each template whose name begins so.
    pub fn digests(&self, family: &str) -> BTreeMap<String, String> {
        let used = self.templates.templates().filter(|(name, _)| name.starts_with(family));
        used.map(|(name, template)| (name.to_owned(), crate::text::digest(template.source()))).collect()
    }
}
