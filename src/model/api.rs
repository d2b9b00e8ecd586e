//! Lists the model providers, with each one's address and the environment variables that its own tools use. It never
//! reads the environment itself.

use strum::{Display, VariantArray};

/// A provider of models. `Compat` is any server that speaks Chat Completions.
#[derive(Debug, Clone, Copy, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Api {
    Compat,
    Openai,
    Anthropic,
    Google,
    Openrouter,
    Ollama,
}

impl Api {
    /// Splits `PROVIDER/NAME` into the provider and the name.
    pub fn split_model(model: &str) -> Option<(Self, &str)> {
        let (provider, name) = model.split_once('/').filter(|(_, name)| !name.is_empty())?;
        let api = Self::VARIANTS.iter().find(|api| api.to_string() == provider)?;
        Some((*api, name))
    }

    /// Lists the providers, separated by commas.
    pub fn names() -> String {
        let names: Vec<_> = Self::VARIANTS.iter().map(Self::to_string).collect();
        names.join(", ")
    }

    pub fn is_hosted(self) -> bool {
        !matches!(self, Self::Compat | Self::Ollama)
    }

    /// Returns the environment variables that may hold the key. The first one that is set is used.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Compat => &["COMPAT_API_KEY"],
            Self::Openai => &["OPENAI_API_KEY"],
            Self::Anthropic => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            Self::Google => &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
            Self::Openrouter => &["OPENROUTER_API_KEY"],
            Self::Ollama => &["OLLAMA_API_KEY"],
        }
    }

    /// Returns the header that carries the key from this variable, or `None` if the key is sent as a bearer token.
    pub(super) fn key_header(self, variable: &str) -> Option<&'static str> {
        match self {
            Self::Anthropic if variable != "ANTHROPIC_AUTH_TOKEN" => Some("x-api-key"),
            Self::Google => Some("x-goog-api-key"),
            _ => None,
        }
    }

    /// Returns each further header that the user can set, with the environment variable that sets it.
    pub fn header_variables(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Openai => &[("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")],
            _ => &[],
        }
    }

    /// Returns the environment variable that overrides the provider's address, and the default address.
    pub fn base_url_setting(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Compat => None,
            Self::Openai => Some(("OPENAI_BASE_URL", "https://api.openai.com/v1")),
            Self::Anthropic => Some(("ANTHROPIC_BASE_URL", "https://api.anthropic.com")),
            Self::Google => Some(("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com")),
            Self::Openrouter => Some(("OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1")),
            Self::Ollama => Some(("OLLAMA_HOST", "http://127.0.0.1:11434")),
        }
    }
}
