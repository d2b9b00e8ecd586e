//! The settings file. A command's table holds flags that the user did not type, and a `[models.NAME]` table is
//! deserialised into an agent's spec.

mod commands;
mod models;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, Command, FromArgMatches};
use toml::{Table, Value};

use crate::files::read_text;

const DEFAULT_FILE: &str = "gilnun.toml";

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct ConfigFlags {
    /// A TOML file of flags and named models. Typed flags override it [default: gilnun.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE", display_order = 900)]
    config: Option<PathBuf>,
    /// Read no settings file
    #[arg(long, global = true, conflicts_with = "config", display_order = 901)]
    no_config: bool,
}

#[derive(Default)]
pub struct Config {
    pub path: Option<PathBuf>,
    /// The subcommand's name, and those of its flags that the user typed.
    typed: Option<(String, ArgMatches)>,
    /// The table of each subcommand.
    commands: BTreeMap<String, Table>,
    /// The table of each named model.
    models: BTreeMap<String, Table>,
}

impl Config {
    /// Reads the file that the command line names, or else the default one if it exists.
    pub fn load(cli: &Command, arguments: &[OsString]) -> Result<Self> {
        // A required flag may be missing here, since the file can supply it.
        let matches = cli.clone().ignore_errors(true).try_get_matches_from(arguments);
        let typed = matches.ok().and_then(|mut matches| matches.remove_subcommand());
        let flags = typed.as_ref().and_then(|(_, matches)| ConfigFlags::from_arg_matches(matches).ok());
        let default_file = || Path::new(DEFAULT_FILE).exists().then(|| DEFAULT_FILE.into());
        let path = flags.filter(|flags| !flags.no_config).and_then(|flags| flags.config.or_else(default_file));
        let mut config = Self { path: path.clone(), typed, ..Self::default() };
        if let Some(path) = path {
            config.read(&path, cli).with_context(|| format!("cannot read the settings in {}", path.display()))?;
        }
        Ok(config)
    }

    fn read(&mut self, path: &Path, cli: &Command) -> Result<()> {
        let text = read_text(path)?;
        // The parser's own message would quote the line, which may hold a password.
        let file: Table = toml::from_str(&text).map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("line {}: {}", 1 + before.matches('\n').count(), error.message())
        })?;
        for (name, table) in subtables(file, "put it under a command, such as [run]")? {
            if let Some(command) = cli.find_subcommand(&name) {
                commands::check_table(&table, command)?;
                self.commands.insert(name, table);
            } else if name == "models" {
                self.models = models::read_tables(table)?;
            } else {
                bail!("[{name}] is not a command. Write [run], [judge] or the like, or [models.NAME]");
            }
        }
        Ok(())
    }

    /// Whether the user typed the flag with this id, such as `base_url`.
    pub fn is_typed(&self, id: &str) -> bool {
        let Some((_, matches)) = &self.typed else { return false };
        matches.ids().any(|own| own == id) && matches.value_source(id) == Some(ValueSource::CommandLine)
    }

    /// The tables that apply to the subcommand. An earlier one wins.
    fn command_tables(&self) -> Vec<&Table> {
        let names = match self.typed.as_ref().map(|(name, _)| name.as_str()) {
            // `doctor` tries the set-up that a run would have.
            Some("doctor") => vec!["doctor", "run"],
            name => name.into_iter().collect(),
        };
        names.into_iter().filter_map(|name| self.commands.get(name)).collect()
    }
}

/// The tables inside a table, which must hold nothing else.
fn subtables(outer: Table, remedy: &str) -> Result<Vec<(String, Table)>> {
    let mut tables = Vec::new();
    for (name, value) in outer {
        let Value::Table(table) = value else { bail!("{name} stands alone; {remedy}") };
        let is_repeated = |key: &&String| **key != flag_name(key) && table.contains_key(&flag_name(key));
        if let Some(key) = table.keys().filter(|_| name != "models").find(is_repeated) {
            bail!("[{name}] has both {key} and {}; keep one of them", flag_name(key));
        }
        tables.push((name, table));
    }
    Ok(tables)
}

/// A key is the name of a flag, and may be written with `_` in place of `-`.
fn flag_name(key: &str) -> String {
    key.replace('_', "-")
}

fn unknown_key(table: &str, key: &str, known: &[&str]) -> anyhow::Error {
    if key.ends_with("key") {
        anyhow!("[{table}] has {key}, but keys stay in the environment. Name the variable with key-variable")
    } else {
        anyhow!("[{table}] has {key}, which is not one of: {}", known.join(", "))
    }
}
