//! The settings that a report states: all that can move its rate, and no address.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::domain::settings::Settings;
use crate::domain::verdict::Verdict;
use crate::store::trace::Manifest;
use crate::text::{digest, printable};

const NEVER: &[&str] =
    &["model", "base_url", "search_url", "allow_host", "resolve", "no_record", "items", "archive", "replay", "live"];
const OF_MODELS: &[&str] = &["temperature", "effort", "max_tokens", "extra"];
const OF_DIALECTS: &[&str] =
    &["dialect", "observe", "structured", "history_chars", "coordinates", "max_pixels", "screenshots"];
const OF_EPISODES: &[&str] = &["max_steps", "max_seconds", "history_chars", "observe"];
const OF_BROWSERS: &[&str] =
    &["viewport", "locale", "timezone", "dialogs", "max_queue_seconds", "named_hosts_only", "proxy"];

/// By the names in `run.json`. An imported run has none.
#[derive(Debug, Default, Serialize)]
pub struct Stated(Map<String, Value>);

impl Stated {
    pub fn of(manifest: &Manifest, has_model: bool, has_dialect: bool) -> Self {
        if manifest.imported.is_some() {
            return Self::default();
        }
        let Settings { search, items, browser, .. } = &manifest.settings;
        let mut fields = manifest.settings.fields();
        fields.insert("viewport".to_owned(), json!(browser.viewport.to_string()));
        fields.insert("proxy".to_owned(), json!(browser.proxy.is_some()));
        fields.insert("prompts".to_owned(), json!(digest(json!(manifest.prompts).to_string())[..8]));
        fields.insert("suite_sha256".to_owned(), json!(manifest.suite.sha256.get(..8)));
        fields.insert("gilnun".to_owned(), json!(manifest.gilnun));
        let unused = [
            (true, NEVER),
            (!has_model, OF_MODELS),
            (manifest.prompts.is_empty(), &["prompts"]),
            (!has_dialect, OF_DIALECTS),
            (items.kind.is_some(), OF_EPISODES),
            (!manifest.settings.opens_browser(), OF_BROWSERS),
            (search.mode.is_none() && search.search.is_none(), &["search_budget"]),
        ];
        fields.retain(|name, _| !unused.iter().any(|(is_unused, names)| *is_unused && names.contains(&name.as_str())));
        Self(fields)
    }

    /// Of what is off or was not given, only the sampling is named, since the server then chooses it.
    pub fn text(&self) -> String {
        let told = |(name, value): (&String, &Value)| {
            let value = match value {
                Value::Null if ["temperature", "effort"].contains(&name.as_str()) => "unset".to_owned(),
                Value::Null | Value::Bool(false) => return None,
                Value::Array(list) if list.is_empty() => return None,
                Value::Bool(true) => "on".to_owned(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            Some(format!("{} {}", name.replace('_', "-"), printable(&value, 300)))
        };
        Vec::from_iter(self.0.iter().filter_map(told)).join(", ")
    }
}

/// A model judge's sampling, and the fingerprint that stands for its server and its prompts too.
pub fn of_judge(verdict: &Verdict) -> Option<String> {
    let setup = json!(verdict.setup.as_ref()?);
    let mut fields = setup.as_object()?.clone();
    // Where these are not given, the method's own hold.
    fields.retain(|name, value| {
        !value.is_null() && !["base_url", "prompts", "version", "structured"].contains(&name.as_str())
    });
    fields.insert("served_as".to_owned(), json!(verdict.served_model));
    fields.insert("fingerprint".to_owned(), json!(verdict.judge.fingerprint));
    Some(Stated(fields).text())
}
