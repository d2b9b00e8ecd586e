//! A run's command line and the settings that it uses, in a form for other machines, which holds no secret.

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toml::Table;

use super::{Config, subcommand};
use crate::cli::model::masked;
use crate::cli::run;
use crate::text::{nfc, parse_address};

#[derive(Serialize, Deserialize)]
struct Portable {
    words: Vec<String>,
    run: Table,
    models: BTreeMap<String, Table>,
}

impl Config {
    pub fn portable(&self, models: &[run::Args]) -> Result<Value> {
        let words = self.words.iter().map(|word| word.to_str().map(str::to_owned)).collect::<Option<_>>();
        let names = models.iter().flat_map(|args| args.model.alias.iter().chain(&args.judge));
        let portable = json!(Portable {
            words: words.context("with --temporal, every flag must be UTF-8")?,
            run: self.sections.get("run").cloned().unwrap_or_default(),
            models: names.filter_map(|name| Some((nfc(name), self.table(name)?.clone()))).collect(),
        });
        ensure!(
            !has_secret("", &portable),
            "a login or a query in an address, or a key in --extra or --key-variable, would be stored for the \
            workers to read. Set keys and GILNUN_PROXY in the workers' environment, under names in capitals"
        );
        Ok(portable)
    }

    pub fn submitted(portable: Value) -> Result<Self> {
        let Portable { words, run, models } = serde_json::from_value(portable)?;
        let words = Vec::from_iter(words.into_iter().map(OsString::from));
        let mut config =
            Self { typed: subcommand(&words), words, sections: [("run".into(), run)].into(), ..Self::default() };
        config.read_models(models.into_iter().map(|(name, table)| (name, table.into())).collect())?;
        Ok(config)
    }
}

/// `name` is that of its flag or its key.
fn has_secret(name: &str, value: &Value) -> bool {
    match value {
        Value::String(word) => {
            let (name, text) = word.strip_prefix("--").and_then(|flag| flag.split_once('=')).unwrap_or((name, word));
            let name = name.trim_start_matches('-');
            // A one-off task's address is no secret, since its trace has it.
            let is_address = name != "url" && (text.contains("://") || name.ends_with("url") || name == "proxy");
            let url = parse_address(text).ok().filter(|_| is_address);
            let is_variable = text.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
            url.is_some_and(|url| !url.username().is_empty() || url.password().is_some() || url.query().is_some())
                || (name.replace('_', "-") == "key-variable" && !is_variable)
                || serde_json::from_str(text).is_ok_and(|extra: Value| masked(&extra) != extra)
        }
        Value::Array(items) => {
            let flags = items.iter().map(|item| item.as_str().filter(|word| word.starts_with("--")).unwrap_or(name));
            [name].into_iter().chain(flags).zip(items).any(|(name, item)| has_secret(name, item))
        }
        Value::Object(fields) => {
            fields.iter().any(|(name, field)| name == "extra" && masked(field) != *field || has_secret(name, field))
        }
        _ => false,
    }
}
