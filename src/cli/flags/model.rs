//! The flags that name a model, and say how to call it and what it may cost.

use std::num::ParseFloatError;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::choice::choice;
use crate::run::spec::{CostSpec, EFFORTS, ModelSpec, Structured, defaults};

#[derive(clap::Args)]
#[command(next_help_heading = "The model")]
pub struct ModelFlags {
    /// PROVIDER is openai, anthropic, google, openrouter, ollama, or compat for any Chat Completions server. You can
    /// also give a name from the settings file, or `reference`, which plays the tasks' own solutions
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Vec<String>,
    /// The server's address, such as http://127.0.0.1:8000/v1 [default: the provider's]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The environment variable that holds the key [default: the provider's, such as OPENAI_API_KEY or COMPAT_API_KEY]
    #[arg(long, value_name = "NAME")]
    key_variable: Option<String>,
    /// Whether to ask for structured output
    #[arg(long, default_value_t, value_name = "MODE", value_parser = choice::<Structured>())]
    structured: Structured,
    /// Sampling temperature [default: the dialect's or the benchmark's, or else the server's]
    #[arg(long)]
    temperature: Option<f64>,
    /// How much the model reasons [default: the benchmark's, or else the server's]
    #[arg(long, value_name = "LEVEL", value_parser = EFFORTS)]
    effort: Option<String>,
    #[arg(long, value_name = "N", help = format!(
        "The maximum tokens in a reply, reasoning included [default with a browser: {}, or {} for a hosted model]",
        defaults::MAX_TOKENS_WITH_BROWSER,
        defaults::HOSTED_MAX_TOKENS_WITH_BROWSER
    ))]
    max_tokens: Option<u32>,
    /// Fields to merge into every request, such as '{"top_p": 0.9}'. A null removes a field
    #[arg(long, value_name = "JSON")]
    extra: Option<String>,
    /// How long one call may take
    #[arg(long, default_value_t = defaults::REQUEST_TIMEOUT_SECONDS, value_name = "SECONDS")]
    request_timeout: u32,
}

impl ModelFlags {
    /// What the flags say about every model that they name. It has no name yet.
    pub fn spec(&self) -> Result<ModelSpec> {
        Ok(ModelSpec {
            name: String::new(),
            alias: None,
            base_url: self.base_url.clone(),
            key_variable: self.key_variable.clone(),
            structured: self.structured,
            temperature: self.temperature,
            effort: self.effort.clone(),
            max_tokens: self.max_tokens,
            extra: self.extra.as_deref().map(Self::parse_extra).transpose()?,
            request_timeout: self.request_timeout,
        })
    }

    /// Clap does not parse this, since its error would quote the value, which may hold a key.
    pub fn parse_extra(text: &str) -> Result<Map<String, Value>> {
        serde_json::from_str(text).ok().context("--extra is not a JSON object; write it like '{\"top_p\": 0.9}'")
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cost")]
pub struct CostFlags {
    /// Stop when this many US dollars are spent, including what was spent before resuming
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    max_cost: Option<f64>,
    /// A TOML file of prices, which override the built-in ones
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
}

impl CostFlags {
    pub fn spec(&self) -> CostSpec {
        CostSpec { max_cost: self.max_cost, prices: self.prices.clone() }
    }
}

fn dollars(text: &str) -> Result<f64, ParseFloatError> {
    text.trim_start_matches('$').parse()
}
