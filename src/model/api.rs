//! The providers: where each one is, and which variables of the environment its own tools read.

use strum::VariantArray;

use super::wire::{Anthropic, Chat, Gemini, Responses, Wire};

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumMessage, strum::VariantArray)]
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
    /// Reads `PROVIDER/NAME`.
    pub fn of(model: &str) -> Option<(Self, &str)> {
        let (provider, name) = model.split_once('/').filter(|(_, name)| !name.is_empty())?;
        Some((*Self::VARIANTS.iter().find(|api| api.to_string() == provider)?, name))
    }

    pub fn names() -> String {
        Vec::from_iter(Self::VARIANTS.iter().map(Self::to_string)).join(", ")
    }

    pub fn is_hosted(self) -> bool {
        !matches!(self, Self::Compat | Self::Ollama)
    }

    /// The first that is set counts.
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

    /// The header that takes the key from this variable, unless it goes as a bearer token.
    pub(super) fn key_header(self, variable: &str) -> Option<&'static str> {
        match self {
            Self::Anthropic if variable != "ANTHROPIC_AUTH_TOKEN" => Some("x-api-key"),
            Self::Google => Some("x-goog-api-key"),
            _ => None,
        }
    }

    /// Each header that has a variable, with that variable.
    pub fn header_variables(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Openai => &[("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")],
            _ => &[],
        }
    }

    /// The variable that moves it, and its address otherwise.
    pub fn home(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Compat => None,
            Self::Openai => Some(("OPENAI_BASE_URL", "https://api.openai.com/v1")),
            Self::Anthropic => Some(("ANTHROPIC_BASE_URL", "https://api.anthropic.com")),
            Self::Google => Some(("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com")),
            Self::Openrouter => Some(("OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1")),
            Self::Ollama => Some(("OLLAMA_HOST", "http://127.0.0.1:11434")),
        }
    }

    pub(super) fn wire(self) -> Box<dyn Wire> {
        match self {
            Self::Compat | Self::Openrouter | Self::Ollama => Box::new(Chat(self)),
            Self::Openai => Box::new(Responses),
            Self::Anthropic => Box::new(Anthropic),
            Self::Google => Box::new(Gemini),
        }
    }
}
