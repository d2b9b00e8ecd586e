//! Chooses the settings that a report states. It states all that can affect the success rate, and never an address.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::domain::settings::Settings;
use crate::domain::verdict::Verdict;
use crate::eval::report::loaded::LoadedRun;
use crate::text::{digest, printable};

const ALWAYS_OMITTED: &[&str] =
    &["model", "base_url", "search_url", "allow_host", "resolve", "no_record", "items", "archive", "replay", "live"];
const MODEL_SETTINGS: &[&str] = &["temperature", "effort", "max_tokens", "extra"];
const DIALECT_SETTINGS: &[&str] =
    &["dialect", "observe", "structured", "history_chars", "coordinates", "max_pixels", "screenshots"];
const EPISODE_SETTINGS: &[&str] = &["max_steps", "max_seconds", "history_chars", "observe"];
const BROWSER_SETTINGS: &[&str] =
    &["viewport", "locale", "timezone", "dialogs", "max_queue_seconds", "named_hosts_only", "proxy"];
const OMITTED_FOR_JUDGES: &[&str] = &["base_url", "prompts", "version", "structured"];
/// These are stated even when they are not set, because the model's server then chooses the value.
const STATED_WHEN_UNSET: &[&str] = &["temperature", "effort"];

/// The settings that apply to a run, with the names that they have in `run.json`. An imported run has none.
#[derive(Debug, Default, Serialize)]
pub struct SettingsSummary(Map<String, Value>);

impl SettingsSummary {
    pub fn of(run: &LoadedRun) -> Self {
        let manifest = &run.run.manifest;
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

        let mut omit = |names: &[&str]| fields.retain(|name, _| !names.contains(&name.as_str()));
        omit(ALWAYS_OMITTED);
        if !run.has_model() {
            omit(MODEL_SETTINGS);
        }
        if manifest.prompts.is_empty() {
            omit(&["prompts"]);
        }
        if run.dialect().is_none() {
            omit(DIALECT_SETTINGS);
        }
        if items.kind.is_some() {
            omit(EPISODE_SETTINGS);
        }
        if !manifest.settings.opens_browser() {
            omit(BROWSER_SETTINGS);
        }
        if search.mode.is_none() && search.search.is_none() {
            omit(&["search_budget"]);
        }
        Self(fields)
    }

    /// Writes the settings on one line, without those that are off or empty.
    pub fn text(&self) -> String {
        let mut parts = Vec::new();
        for (name, value) in &self.0 {
            let value = match value {
                Value::Null if STATED_WHEN_UNSET.contains(&name.as_str()) => "unset".to_owned(),
                Value::Null | Value::Bool(false) => continue,
                Value::Array(list) if list.is_empty() => continue,
                Value::Bool(true) => "on".to_owned(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            parts.push(format!("{} {}", name.replace('_', "-"), printable(&value, 300)));
        }
        parts.join(", ")
    }
}

/// Writes a model judge's sampling settings and its fingerprint, which also covers its server and its prompts.
pub fn judge_settings(verdict: &Verdict) -> Option<String> {
    let setup = json!(verdict.setup.as_ref()?);
    let mut fields = setup.as_object()?.clone();
    // A setting that is null has the judging method's default, so it is not called "unset".
    fields.retain(|name, value| !value.is_null() && !OMITTED_FOR_JUDGES.contains(&name.as_str()));
    fields.insert("served_as".to_owned(), json!(verdict.served_model));
    fields.insert("fingerprint".to_owned(), json!(verdict.judge.fingerprint));
    Some(SettingsSummary(fields).text())
}
