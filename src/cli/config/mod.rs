//! The settings file. Its entries become flags, wherever the command line has none that say otherwise.

#[cfg(feature = "temporal")]
mod portable;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser};
use toml::{Table, Value};

use super::Cli;
use super::dialect::DialectArgs;
use super::model::ModelArgs;
use crate::domain::settings::REFERENCE;
use crate::files::read_text;
use crate::model::Api;
use crate::text::nfc;

const USUAL_FILE: &str = "gilnun.toml";

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct ConfigArgs {
    /// A TOML file of flags and named models. Flags given here win [default: gilnun.toml, if it is there]
    #[arg(long, global = true, value_name = "FILE", display_order = 900)]
    config: Option<PathBuf>,
    /// Read no such file
    #[arg(long, global = true, conflicts_with = "config", display_order = 901)]
    no_config: bool,
}

#[derive(Default)]
pub struct Config {
    pub path: Option<PathBuf>,
    words: Vec<OsString>,
    /// The subcommand's name, and what could be read of its flags.
    typed: Option<(String, ArgMatches)>,
    /// By subcommand.
    sections: BTreeMap<String, Table>,
    models: BTreeMap<String, Table>,
}

impl Config {
    pub fn load(words: Vec<OsString>) -> Result<Self> {
        let typed = subcommand(&words);
        let path = typed.as_ref().and_then(|(_, flags)| match ConfigArgs::from_arg_matches(flags).ok()? {
            ConfigArgs { no_config: true, .. } => None,
            ConfigArgs { config, .. } => config.or(Path::new(USUAL_FILE).exists().then(|| USUAL_FILE.into())),
        });
        let mut config = Self { path: path.clone(), words, typed, ..Self::default() };
        if let Some(path) = path {
            config.read(&path).with_context(|| format!("cannot read the settings in {}", path.display()))?;
        }
        Ok(config)
    }

    fn read(&mut self, path: &Path) -> Result<()> {
        let (text, cli) = (read_text(path)?, Cli::command());
        // Its own message would quote the line, which may hold a password.
        let file: Table = toml::from_str(&text).map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("line {}: {}", 1 + before.matches('\n').count(), error.message())
        })?;
        for (name, table) in tables(file, "put it under a command, such as [run]")? {
            match cli.find_subcommand(&name) {
                Some(command) => _ = self.sections.insert(name.clone(), checked(table, command, &name)?),
                None if name == "models" => self.read_models(table)?,
                None => bail!("[{name}] is not a command. Write [run], [judge] or the like, or [models.NAME]"),
            }
        }
        Ok(())
    }

    fn read_models(&mut self, models: Table) -> Result<()> {
        let allowed = DialectArgs::augment_args(ModelArgs::command()).arg(Arg::new("viewport").long("viewport"));
        for (name, table) in tables(models, "give each model a table, such as [models.mine]")? {
            let hint = "A name with a dot needs quotes, as in [models.\"gpt-5.5\"]";
            ensure!(
                table.get("model").is_some_and(Value::is_str),
                "[models.{name}] needs model = \"PROVIDER/NAME\". {hint}"
            );
            self.models.insert(nfc(&name), checked(table, &allowed, &format!("models.{name}"))?);
        }
        Ok(())
    }

    /// The command, once for each model that it names.
    pub fn commands(&self) -> Result<Vec<super::Command>, clap::Error> {
        let mut first = self.command(None)?;
        let names = first.model().map(|flags| flags.model.clone()).unwrap_or_default();
        let for_model = |name: &String| {
            let mut command = self.command(Some(name))?;
            command.model().into_iter().for_each(|flags| self.choose(name, flags));
            Ok(command)
        };
        let mut commands = names.iter().map(for_model).collect::<Result<Vec<_>, clap::Error>>()?;
        // One provider's key must not go to another's server.
        let apis = Vec::from_iter(commands.iter_mut().filter_map(|command| command.model()?.api()));
        if (self.is_typed("base_url") || self.is_typed("key_variable"))
            && (names.iter().all(|name| name == REFERENCE) || apis.iter().any(|api| *api != apis[0]))
        {
            let message = "--base-url and --key-variable need --model PROVIDER/NAME, and one provider for all. \
                To give each model a server, name the models in a settings file\n";
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
        }
        Ok(if commands.is_empty() { vec![first] } else { commands })
    }

    /// One of the named models, with no other flags.
    pub fn model(&self, name: &str) -> Result<Option<ModelArgs>> {
        let Some(table) = self.table(name) else { return Ok(None) };
        let words = words_for(&ModelArgs::command(), [table], Vec::new());
        let parsed = ModelArgs::try_parse_from(["gilnun".into()].into_iter().chain(words));
        let mut flags = parsed
            .map_err(|error| anyhow!("[models.{name}]: {}", error.to_string().lines().next().unwrap_or_default()))?;
        self.choose(name, &mut flags);
        Ok(Some(flags))
    }

    pub fn is_typed(&self, id: &str) -> bool {
        let has = |flags: &ArgMatches| {
            flags.ids().any(|own| own == id) && flags.value_source(id) == Some(ValueSource::CommandLine)
        };
        self.typed.as_ref().is_some_and(|(_, flags)| has(flags))
    }

    /// A command's table. Its server and its key are for the provider of its own model, or else for `compat`.
    fn section(&self, command: &str, model: Option<&str>) -> Table {
        let mut section = self.sections.get(command).cloned().unwrap_or_default();
        let api_of = |name: &str| {
            Api::of(self.table(name).and_then(|table| table["model"].as_str()).unwrap_or(name)).map(|(api, _)| api)
        };
        let own = section.get("model").and_then(|model| model.as_str().or_else(|| model.get(0)?.as_str()));
        let is_foreign = model.and_then(api_of) != own.and_then(api_of).or(Some(Api::Compat));
        let has_other_judge = self.is_typed("judge") && section.contains_key("judge");
        section.retain(|key, _| match key.replace('_', "-").as_str() {
            "base-url" | "key-variable" => !is_foreign,
            "judge-url" => !has_other_judge,
            _ => true,
        });
        section
    }

    fn table(&self, model: &str) -> Option<&Table> {
        self.models.get(&nfc(model))
    }

    fn choose(&self, name: &str, flags: &mut ModelArgs) {
        let own = self.table(name).and_then(|table| table["model"].as_str());
        (flags.model, flags.alias) = (vec![own.unwrap_or(name).to_owned()], own.map(|_| nfc(name)));
    }

    /// Typed flags win over the model's table, and that over the command's.
    fn command(&self, model: Option<&str>) -> Result<super::Command, clap::Error> {
        let (mut words, cli) = (self.words.clone(), Cli::command());
        if let Some(command) = self.typed.as_ref().and_then(|(name, _)| cli.find_subcommand(name)) {
            let typed = command.get_arguments().filter(|arg| self.is_typed(arg.get_id().as_str())).collect();
            // `doctor` tries the set-up that a run would have.
            let names = [command.get_name()].into_iter().chain((command.get_name() == "doctor").then_some("run"));
            let sections = Vec::from_iter(names.map(|name| self.section(name, model)));
            let added = words_for(command, model.and_then(|name| self.table(name)).into_iter().chain(&sections), typed);
            let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
            words.splice(end..end, added);
        }
        Ok(Cli::try_parse_from(words)?.command)
    }
}

fn subcommand(words: &[OsString]) -> Option<(String, ArgMatches)> {
    Cli::command().ignore_errors(true).try_get_matches_from(words).ok()?.remove_subcommand()
}

fn tables(outer: Table, remedy: &str) -> Result<Vec<(String, Table)>> {
    let table = |(name, value)| match value {
        Value::Table(table) => Ok((name, table)),
        _ => Err(anyhow!("{name} stands alone; {remedy}")),
    };
    outer.into_iter().map(table).collect()
}

fn find<'a>(command: &'a Command, key: &str) -> Option<&'a Arg> {
    let is_named = |arg: &&Arg| arg.get_long().unwrap_or(arg.get_id().as_str()) == key.replace('_', "-");
    command.get_arguments().find(is_named)
}

fn checked(table: Table, command: &Command, section: &str) -> Result<Table> {
    for (key, value) in &table {
        let Some(arg) = find(command, key) else {
            let known = Vec::from_iter(command.get_arguments().filter_map(Arg::get_long)).join(", ");
            ensure!(
                !key.ends_with("key"),
                "[{section}] has {key}, but keys stay in the environment. Name the variable with key-variable"
            );
            bail!("[{section}] has {key}, which is not one of: {known}");
        };
        let is_switch = matches!(arg.get_action(), ArgAction::SetTrue);
        ensure!(
            value.is_bool() == is_switch,
            "in [{section}], {key} must {}be true or false",
            if is_switch { "" } else { "not " }
        );
    }
    Ok(table)
}

/// Leaves out what the command does not take, and whatever `given` or an earlier table has set or ruled out.
fn words_for<'a>(
    command: &'a Command,
    tables: impl IntoIterator<Item = &'a Table>,
    mut given: Vec<&'a Arg>,
) -> Vec<OsString> {
    let mut words = Vec::new();
    let rules_out = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
    for table in tables {
        let is_open =
            |arg: &&Arg| !given.iter().any(|other| other == arg || rules_out(arg, other) || rules_out(other, arg));
        let entries =
            Vec::from_iter(table.iter().filter_map(|(key, value)| Some((find(command, key).filter(is_open)?, value))));
        for (arg, value) in entries {
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            words.extend(values.iter().filter_map(|value| word(arg, value)).map(OsString::from));
            given.push(arg);
        }
    }
    words
}

fn word(arg: &Arg, value: &Value) -> Option<String> {
    let text = match value {
        Value::Boolean(is_on) => return arg.get_long().filter(|_| *is_on).map(|flag| format!("--{flag}")),
        Value::String(text) => text.clone(),
        Value::Table(_) => serde_json::json!(value).to_string(),
        other => other.to_string(),
    };
    Some(arg.get_long().map_or(text.clone(), |flag| format!("--{flag}={text}")))
}
