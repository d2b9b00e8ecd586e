//! A command's table in the settings file. Its entries are that command's flags, so clap parses and checks them
//! together with the typed ones.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::{Arg, ArgAction, Command};
use toml::{Table, Value};

use super::models::SERVER_KEYS;
use super::{Config, flag_name, unknown_key};

pub fn check_table(table: &Table, command: &Command) -> Result<()> {
    let name = command.get_name();
    for (key, value) in table {
        let known: Vec<&str> = command.get_arguments().filter_map(Arg::get_long).collect();
        let flag = find_flag(command, key).ok_or_else(|| unknown_key(name, key, &known))?;
        let is_switch = matches!(flag.get_action(), ArgAction::SetTrue);
        let negation = if is_switch { "" } else { "not " };
        ensure!(value.is_bool() == is_switch, "in [{name}], {key} must {negation}be true or false");
    }
    Ok(())
}

impl Config {
    /// The typed arguments, and the file's flags that those neither set nor rule out.
    pub fn with_file_flags(&self, cli: &Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
        let Some(command) = self.typed.as_ref().and_then(|(name, _)| cli.find_subcommand(name)) else {
            return arguments;
        };
        let conflicts = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
        let mut set: Vec<&Arg> = command.get_arguments().filter(|flag| self.is_typed(flag.get_id().as_str())).collect();
        let mut added = Vec::new();
        for table in self.command_tables() {
            let set_before = set.clone();
            for (key, value) in table.iter().filter(|(key, _)| self.applies(key, table)) {
                let Some(flag) = find_flag(command, key) else { continue };
                if set_before.iter().any(|other| *other == flag || conflicts(flag, other) || conflicts(other, flag)) {
                    continue;
                }
                let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                added.extend(values.iter().filter_map(|value| argument(flag, value)).map(OsString::from));
                set.push(flag);
            }
        }
        let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
        arguments.splice(end..end, added);
        arguments
    }

    /// A table's server belongs to that table's own model or judge, so it does not hold for every model.
    fn applies(&self, key: &str, table: &Table) -> bool {
        let has_other_judge = self.is_typed("judge") && table.contains_key("judge");
        match flag_name(key).as_str() {
            "judge-url" => !has_other_judge,
            name => !SERVER_KEYS.contains(&name),
        }
    }
}

fn find_flag<'a>(command: &'a Command, key: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|flag| flag.get_long().unwrap_or(flag.get_id().as_str()) == flag_name(key))
}

fn argument(flag: &Arg, value: &Value) -> Option<String> {
    let text = match value {
        Value::Boolean(is_on) => return flag.get_long().filter(|_| *is_on).map(|name| format!("--{name}")),
        Value::String(text) => text.clone(),
        Value::Table(_) => serde_json::json!(value).to_string(),
        other => other.to_string(),
    };
    Some(flag.get_long().map_or(text.clone(), |name| format!("--{name}={text}")))
}
