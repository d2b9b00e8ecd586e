//! The part of a spec that belongs to one agent. A `[models.NAME]` table of the settings file sets its fields.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::defaults;
use crate::domain::chat::Structured;
use crate::domain::settings::{CoordinateSpace, OWN_AGENT_PREFIX, Observe, REFERENCE, Viewport};
use crate::model::Api;

pub const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// An agent, and how it is prompted. A field that is `None` takes the dialect's default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct AgentSpec {
    /// The model, or the name of an agent that is not a model.
    pub model: ModelSpec,
    /// The format of prompts and replies. By default a GUI model gets its own, and any other model gets `json`.
    pub dialect: Option<String>,
    /// What the model is shown in the `json` dialect.
    pub observe: Option<Observe>,
    /// The units of the model's `x` and `y`.
    pub coordinates: Option<CoordinateSpace>,
    /// Screenshots are shrunk to this many pixels.
    pub max_pixels: Option<u32>,
    /// How many of the latest screenshots a request holds.
    pub screenshots: Option<usize>,
    /// A folder of templates that replace the built-in prompts.
    pub prompts: Option<PathBuf>,
    /// The characters that earlier steps may take in a request of the `json` dialect.
    pub history_chars: usize,
    /// The size of pages and screenshots.
    #[serde(with = "viewport_as_text")]
    pub viewport: Viewport,
}

/// A model, and how it is called. A field that is `None` takes the default of the benchmark or of the server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct ModelSpec {
    /// `PROVIDER/NAME`. An agent may also be `reference` or `own/NAME`.
    pub name: String,
    /// The model's name in a settings file. It names the run's folder. A judge that has one is complete as it stands,
    /// and takes neither its server nor its key from the agent.
    pub alias: Option<String>,
    /// The server's address.
    pub base_url: Option<String>,
    /// The name of the variable that holds the key. It is never the key itself.
    pub key_variable: Option<String>,
    /// Whether to ask for structured output.
    pub structured: Structured,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// How much the model reasons, from `none` to `max`.
    pub effort: Option<String>,
    /// The longest reply, reasoning included.
    pub max_tokens: Option<u32>,
    /// Fields that are merged into every request. A null removes a field.
    pub extra: Option<Map<String, Value>>,
    /// The seconds that one call may take.
    pub request_timeout: u32,
}

/// What a `--model` names.
#[derive(Clone, Copy, PartialEq)]
pub enum AgentKind {
    /// A script that plays the tasks' own solutions.
    Reference,
    /// A library user's code.
    Own,
    Model,
}

impl AgentSpec {
    /// An agent with every default.
    pub fn new(model: &str) -> Self {
        ModelSpec::new(model).into()
    }
}

impl Default for AgentSpec {
    fn default() -> Self {
        ModelSpec::default().into()
    }
}

impl From<ModelSpec> for AgentSpec {
    fn from(model: ModelSpec) -> Self {
        Self {
            model,
            dialect: None,
            observe: None,
            coordinates: None,
            max_pixels: None,
            screenshots: None,
            prompts: None,
            history_chars: defaults::HISTORY_CHARS,
            viewport: Viewport::default(),
        }
    }
}

impl ModelSpec {
    /// A model with every default.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub(crate) fn kind(&self) -> AgentKind {
        match self.name.as_str() {
            REFERENCE => AgentKind::Reference,
            name if name.starts_with(OWN_AGENT_PREFIX) => AgentKind::Own,
            _ => AgentKind::Model,
        }
    }

    /// The provider's API, if the name begins with a provider.
    pub(crate) fn api(&self) -> Option<Api> {
        Api::split_model(&self.name).map(|(api, _)| api)
    }

    /// The name that goes into a folder's name.
    pub(crate) fn short_name(&self) -> &str {
        self.alias.as_deref().or(self.name.rsplit('/').next()).unwrap_or_default()
    }
}

impl Default for ModelSpec {
    fn default() -> Self {
        Self {
            name: String::new(),
            alias: None,
            base_url: None,
            key_variable: None,
            structured: Structured::default(),
            temperature: None,
            effort: None,
            max_tokens: None,
            extra: None,
            request_timeout: defaults::REQUEST_TIMEOUT_SECONDS,
        }
    }
}

/// A request's extra fields, with a placeholder for every value that may be a key.
pub fn mask_keys(extra: &Value) -> Value {
    let is_key = |name: &str| {
        let name = name.to_lowercase();
        let words = ["api_key", "apikey", "api-key", "secret", "password", "authorization"];
        words.iter().any(|word| name.contains(word)) || name == "key" || name.ends_with("token")
    };
    match extra {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name, if is_key(name) { json!("[key]") } else { mask_keys(value) }))
            .collect(),
        Value::Array(items) => items.iter().map(mask_keys).collect(),
        other => other.clone(),
    }
}

/// People write a viewport as `1280x720`.
mod viewport_as_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::domain::settings::Viewport;

    pub fn serialize<S: Serializer>(viewport: &Viewport, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(viewport)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Viewport, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
