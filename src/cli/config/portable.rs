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
            !has_secret(&portable, models[0].url.as_deref()),
            "a login or a query in an address, or a key in --extra, would be stored for the workers to read. \
            Set keys and GILNUN_PROXY in the workers' environment instead"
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

/// A one-off task's address is no secret, since its trace has it.
fn has_secret(value: &Value, start_url: Option<&str>) -> bool {
    match value {
        Value::String(word) => {
            let text = word.strip_prefix("--").and_then(|flag| flag.split_once('=')).map_or(&**word, |(_, text)| text);
            let url = parse_address(text).ok().filter(|_| text.contains("://") && Some(text) != start_url);
            url.is_some_and(|url| !url.username().is_empty() || url.password().is_some() || url.query().is_some())
                || serde_json::from_str(text).is_ok_and(|extra: Value| masked(&extra) != extra)
        }
        Value::Array(items) => items.iter().any(|item| has_secret(item, start_url)),
        Value::Object(fields) => fields
            .iter()
            .any(|(name, field)| name == "extra" && masked(field) != *field || has_secret(field, start_url)),
        _ => false,
    }
}
