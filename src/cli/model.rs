//! The flags that name a model and say how to call it and what it may cost, shared by `run`, `judge` and `doctor`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use url::Url;

use super::keys::KeyPolicy;
use super::{variable, web_address};
use crate::agent::dialect::DialectSpec;
use crate::cli::values::choice;
use crate::domain::settings::{OWN, REFERENCE, Structured};
use crate::eval::judge::JudgeModel;
use crate::model::{Api, ApiAccess, Client, CostBudget, Model, Prices, Sampling};
use crate::net::remote::public_address;

/// A small model that has lost its way in a long prompt may otherwise write until its context is full.
const BROWSING_MAX_TOKENS: u32 = 4096;
/// Hosted models count their reasoning too.
const HOSTED_MAX_TOKENS: u32 = 16_384;
const JUDGE_KEY: &str = "JUDGE_API_KEY";

#[derive(Clone, clap::Parser)]
#[command(next_help_heading = "The model")]
pub struct ModelArgs {
    /// PROVIDER is openai, anthropic, google, openrouter, ollama, or compat for any Chat Completions server. Or a name
    /// from the settings file, or `reference` to play the tasks' own solutions
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Vec<String>,
    /// What the settings file calls it.
    #[arg(skip)]
    pub alias: Option<String>,
    #[arg(skip)]
    pub key_policy: KeyPolicy,
    /// The server's address, such as http://127.0.0.1:8000/v1 [default: the provider's]
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The variable that holds the key [default: the provider's usual one, such as OPENAI_API_KEY or COMPAT_API_KEY]
    #[arg(long, value_name = "NAME")]
    key_variable: Option<String>,
    /// Whether to ask for structured output
    #[arg(long, default_value = "auto", value_name = "MODE", value_parser = choice::<Structured>())]
    structured: Structured,
    /// Sampling temperature [default: the dialect's or the benchmark's, or else the server's]
    #[arg(long, value_parser = super::non_negative)]
    temperature: Option<f64>,
    /// How much the model reasons [default: the benchmark's, or else the server's]
    #[arg(long, value_name = "LEVEL", value_parser = ["none", "minimal", "low", "medium", "high", "xhigh", "max"])]
    effort: Option<String>,
    /// The longest reply, reasoning included [default with a browser: 4096, or 16384 for a hosted model]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_tokens: Option<u32>,
    /// Fields to merge into every request, such as '{"top_p": 0.9}'. Null takes a field out
    #[arg(long, value_name = "JSON")]
    extra: Option<String>,
    /// How long one call may take
    #[arg(long, default_value_t = 600, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    request_timeout: u32,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Cost")]
pub struct CostArgs {
    /// Stop when this many US dollars are spent, counting what was spent before resuming
    #[arg(long, value_name = "DOLLARS", value_parser = positive)]
    max_cost: Option<f64>,
    /// A TOML table of prices, which win over the built-in ones
    #[arg(long, value_name = "FILE")]
    pub prices: Option<PathBuf>,
}

impl CostArgs {
    pub fn budget(&self) -> Result<Arc<CostBudget>> {
        Ok(Arc::new(CostBudget::new(Prices::load(self.prices.as_deref())?, self.max_cost)))
    }
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|sum: &f64| *sum > 0.0 && sum.is_finite())
        .ok_or("give a sum above 0")
}

impl ModelArgs {
    /// Empty if none is named. By now there is at most one.
    pub fn name(&self) -> &str {
        self.model.first().map_or("", String::as_str)
    }

    pub fn api(&self) -> Option<Api> {
        Api::of(self.name()).map(|(api, _)| api)
    }

    /// For an agent. `language` is its dialect's.
    pub fn sampling(&self, language: Option<&DialectSpec>, with_browser: bool) -> Result<Sampling> {
        let is_hosted = self.api().is_some_and(Api::is_hosted);
        let usual = with_browser.then_some(if is_hosted { HOSTED_MAX_TOKENS } else { BROWSING_MAX_TOKENS });
        // Read here rather than by clap, whose errors would quote a secret.
        let typed = self.extra.as_deref().map(serde_json::from_str::<serde_json::Map<_, _>>).transpose();
        let typed =
            typed.ok().context("--extra is not a JSON object; write it like '{\"top_p\": 0.9}'")?.map(Value::from);
        let own = language.and_then(|language| (language.extra)());
        let fields = Vec::from_iter([own, typed].into_iter().flatten().filter_map(|extra| extra.as_object().cloned()));
        let extra = (!fields.is_empty()).then(|| fields.into_iter().flatten().collect());
        Ok(Sampling {
            max_tokens: self.max_tokens.or(language.and_then(|language| language.max_tokens)).or(usual),
            temperature: self.temperature.or(language.and_then(|language| language.temperature)),
            effort: self.effort.clone(),
            structured: self.structured,
            extra,
            timeout: Duration::from_secs(self.request_timeout.into()),
        })
    }

    /// Nothing for an agent that is not a model, or when none is named.
    pub fn connect(&self, sampling: Sampling, budget: &Arc<CostBudget>) -> Result<Option<Arc<dyn Model>>> {
        if ["", REFERENCE].contains(&self.name()) || self.name().starts_with(OWN) {
            return Ok(None);
        }
        let access = self.access("the model's server", "--base-url")?;
        self.require_allowed(&access)?;
        self.client(access, sampling, budget).map(Some)
    }

    /// As a command's only model.
    pub fn bench(&self, budget: &Arc<CostBudget>) -> Result<JudgeModel> {
        self.seat(self.judges_access("--base-url")?, budget)
    }

    /// The flags of a judge that has only a name. With no address it is on this model's server, if it has its provider.
    pub fn judge(&self, name: &str, address: Option<&str>) -> Result<Self> {
        let mut judge = <Self as clap::Parser>::try_parse_from(["gilnun", &format!("--model={name}")])?;
        let has_own_key = variable(JUDGE_KEY).is_some();
        ensure!(
            address.is_some() || !has_own_key || judge.api().is_some_and(Api::is_hosted),
            "{JUDGE_KEY} is set, so say with --judge-url which server it is for"
        );
        let is_alike = judge.api() == self.api() || self.api().is_none();
        judge.base_url = address.map(str::to_owned).or(self.base_url.clone().filter(|_| is_alike));
        judge.request_timeout = self.request_timeout;
        if is_alike && self.shares_server(&judge)? && !(address.is_some() && has_own_key) {
            judge.key_variable =
                self.key_variable.clone().or(judge.usual_key_variable().filter(|name| variable(name).is_some()));
        }
        Ok(judge)
    }

    /// The flags of another model that has only a name. It is on this one's server, if it has its provider.
    pub fn beside(&self, name: &str) -> Result<Self> {
        let mut other = <Self as clap::Parser>::try_parse_from(["gilnun", &format!("--model={name}")])?;
        if other.api() == self.api() {
            (other.base_url, other.key_variable) = (self.base_url.clone(), self.key_variable.clone());
        }
        Ok(Self { request_timeout: self.request_timeout, ..other })
    }

    /// That judge, beside this model, whose server's key goes to no other.
    pub fn bench_beside(&self, judge: &Self, budget: &Arc<CostBudget>) -> Result<JudgeModel> {
        let mut access = judge.judges_access("--judge-url")?;
        if access.key_variable == Api::Compat.key_variables()[0] {
            let is_meant = self.shares_server(judge)?
                || judge.key_variable.is_some()
                || (judge.alias.is_some() && self.api() != Some(Api::Compat));
            (access.key, access.key_variable) = (access.key.filter(|_| is_meant), JUDGE_KEY.to_owned());
        }
        self.require_allowed(&access)?;
        judge.seat(access, budget)
    }

    fn require_allowed(&self, ApiAccess { api, base, key, key_variable, headers, .. }: &ApiAccess) -> Result<()> {
        if key.is_none() && headers.is_empty() {
            return Ok(());
        }
        let home = home_of(*api)?.filter(|_| api.key_variables().contains(&key_variable.as_str()));
        self.key_policy.require(key_variable, base, home.as_ref())
    }

    fn shares_server(&self, judge: &Self) -> Result<bool> {
        Ok(self.base("--base-url")?.map(|base| base.origin()) == judge.base("--judge-url")?.map(|base| base.origin()))
    }

    /// `JUDGE_API_KEY` is for an address that the user gave, and never for a provider's own.
    fn judges_access(&self, url_flag: &'static str) -> Result<ApiAccess> {
        ensure!(self.name() != REFERENCE, "the reference agent cannot judge; name a model");
        let own = (self.base_url.is_some() && variable(JUDGE_KEY).is_some()).then(|| JUDGE_KEY.to_owned());
        Self { key_variable: self.key_variable.clone().or(own), ..self.clone() }.access("the judge's server", url_flag)
    }

    fn usual_key_variable(&self) -> Option<String> {
        let usual = self.api()?.key_variables();
        usual.iter().find(|name| variable(name).is_some()).or(usual.first()).map(|name| (*name).to_owned())
    }

    fn seat(&self, access: ApiAccess, budget: &Arc<CostBudget>) -> Result<JudgeModel> {
        let sampling = self.sampling(None, false)?;
        let settings = super::dialect::plain(self, &sampling)?;
        Ok(JudgeModel { settings, model: self.client(access, sampling, budget)? })
    }

    fn client(&self, access: ApiAccess, sampling: Sampling, budget: &Arc<CostBudget>) -> Result<Arc<dyn Model>> {
        let name = Api::of(self.name()).map_or("", |(_, name)| name);
        Ok(Arc::new(Client::new(name, access, sampling, budget.clone())?))
    }

    fn access(&self, title: &'static str, url_flag: &'static str) -> Result<ApiAccess> {
        let (flag, model) = (if url_flag == "--base-url" { "--model" } else { "--judge" }, self.name());
        let Some(api) = self.api() else {
            bail!(
                "{flag} {model} names no provider ({}), and no model of the settings file. \
                For a Chat Completions server, write compat/{model} and give {url_flag}",
                Api::names()
            );
        };
        let base = self.base(url_flag)?;
        let base =
            base.with_context(|| format!("{flag} compat/NAME needs {url_flag}, such as http://127.0.0.1:8000/v1"))?;
        let is_name =
            |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && variable(name).is_some();
        ensure!(
            self.key_variable.as_ref().is_none_or(is_name),
            "the --key-variable of {model} is not the name of a variable that is set; give the name, and not the key"
        );
        let key_variable = self.key_variable.clone().or(self.usual_key_variable()).unwrap_or_default();
        let key = variable(&key_variable);
        let is_home = api.home().is_some_and(|(_, home)| public_address(&base) == home);
        ensure!(key.is_some() || !(api.is_hosted() && is_home), "{} needs a key; set {key_variable}", api);
        let headers =
            api.header_variables().iter().filter_map(|(header, name)| Some((*header, variable(name)?))).collect();
        Ok(ApiAccess { api, base, key, headers, title, key_variable, url_flag })
    }

    pub fn public_base_url(&self) -> Result<Option<String>> {
        Ok(self.base("--base-url")?.as_ref().filter(|_| self.api().is_some()).map(public_address))
    }

    fn base(&self, url_flag: &str) -> Result<Option<Url>> {
        match &self.base_url {
            Some(typed) => web_address(url_flag, typed).map(Some),
            None => self.api().map_or(Ok(None), home_of),
        }
    }
}

/// The provider's own address, or the one to which this machine's environment moves it.
fn home_of(api: Api) -> Result<Option<Url>> {
    let Some((name, home)) = api.home() else { return Ok(None) };
    match variable(name) {
        Some(host) if api == Api::Ollama && !host.contains("://") => ollama_at(name, &host).map(Some),
        moved => web_address(name, moved.as_deref().unwrap_or(home)).map(Some),
    }
}

/// Ollama's own tools take a bare host, or a bare port.
fn ollama_at(variable: &str, host: &str) -> Result<Url> {
    let address = if host.starts_with(':') { format!("127.0.0.1{host}") } else { host.replace("0.0.0.0", "127.0.0.1") };
    let has_port = address.rsplit_once(':').is_some_and(|(_, port)| !port.contains(']'));
    web_address(variable, &format!("http://{address}{}", if has_port { "" } else { ":11434" }))
}

/// For a trace: without the values of fields that may be keys.
pub fn masked(extra: &Value) -> Value {
    let is_secret = |name: &str| {
        let name = name.to_lowercase();
        ["api_key", "apikey", "api-key", "secret", "password", "authorization"].iter().any(|word| name.contains(word))
            || name == "key"
            || name.ends_with("token")
    };
    match extra {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name, if is_secret(name) { json!("[key]") } else { masked(value) }))
            .collect(),
        Value::Array(items) => items.iter().map(masked).collect(),
        other => other.clone(),
    }
}
