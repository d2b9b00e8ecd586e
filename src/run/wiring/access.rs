//! Finds a model's server and its key. One server's key never goes to another.

use anyhow::{Context, Result, bail, ensure};
use url::Url;

use crate::model::{Api, ApiAccess};
use crate::net::remote::public_address;
use crate::run::credentials::Credentials;
use crate::run::spec::{AgentKind, ModelSpec};
use crate::text;

const JUDGE_KEY: &str = "JUDGE_API_KEY";

/// The words by which errors name a model's server and its flags.
struct Wording {
    server: &'static str,
    model_flag: &'static str,
    url_flag: &'static str,
}

const AGENT: Wording = Wording { server: "the model's server", model_flag: "--model", url_flag: "--base-url" };
const JUDGE_ALONE: Wording = Wording { server: "the judge's server", ..AGENT };
const JUDGE_IN_RUN: Wording = Wording { model_flag: "--judge", url_flag: "--judge-url", ..JUDGE_ALONE };

pub fn for_agent(model: &ModelSpec, credentials: &Credentials) -> Result<ApiAccess> {
    let access = access(model, credentials, &AGENT)?;
    require_allowed(&access, credentials)?;
    Ok(access)
}

/// For a judge that is a command's only model.
pub fn for_judge_alone(judge: &ModelSpec, credentials: &Credentials) -> Result<ApiAccess> {
    judge_access(judge, credentials, &JUDGE_ALONE)
}

/// For a judge that works beside an agent, whose key it gets only if they share a server.
pub fn for_judge_beside(judge: &ModelSpec, agent: &ModelSpec, credentials: &Credentials) -> Result<ApiAccess> {
    let mut access = judge_access(judge, credentials, &JUDGE_IN_RUN)?;
    if access.key_variable == Api::Compat.key_variables()[0] {
        let key_is_for_judge = share_server(agent, judge, credentials)?
            || judge.key_variable.is_some()
            || (judge.alias.is_some() && agent.api() != Some(Api::Compat));
        access.key = access.key.filter(|_| key_is_for_judge);
        access.key_variable = JUDGE_KEY.to_owned();
    }
    require_allowed(&access, credentials)?;
    Ok(access)
}

/// Completes a judge that is not from a settings file. If it has no address and has the agent's provider, it is on
/// the agent's server.
pub fn complete_judge(judge: &ModelSpec, agent: &ModelSpec, credentials: &Credentials) -> Result<ModelSpec> {
    let mut judge = judge.clone();
    if judge.alias.is_some() {
        return Ok(judge);
    }
    let has_own_address = judge.base_url.is_some();
    let has_own_key = credentials.has(JUDGE_KEY);
    ensure!(
        has_own_address || !has_own_key || judge.api().is_some_and(Api::is_hosted),
        "{JUDGE_KEY} is set, so say with --judge-url which server it is for"
    );
    if judge.api() != agent.api() && agent.api().is_some() {
        return Ok(judge);
    }
    judge.base_url = judge.base_url.or(agent.base_url.clone());
    if judge.key_variable.is_none() && share_server(agent, &judge, credentials)? && !(has_own_address && has_own_key) {
        let usual = usual_key_variable(&judge, credentials).filter(|name| credentials.has(name));
        judge.key_variable = agent.key_variable.clone().or(usual);
    }
    Ok(judge)
}

/// The server's address as a trace has it, without any login or query.
pub fn public_base_url(model: &ModelSpec, credentials: &Credentials) -> Result<Option<String>> {
    let base = base_url(model, credentials, &AGENT)?;
    Ok(base.as_ref().filter(|_| model.api().is_some()).map(public_address))
}

/// Reads an address that a user typed. Its error does not quote the address, which may hold a password.
pub fn web_address(flag: &str, typed: &str) -> Result<Url> {
    let url = text::parse_address(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.with_context(|| format!("{flag} is not an http or https address; write it like http://127.0.0.1:8000/v1"))
}

/// `JUDGE_API_KEY` is for an address that the user gave, and never for a provider's own.
fn judge_access(judge: &ModelSpec, credentials: &Credentials, wording: &Wording) -> Result<ApiAccess> {
    ensure!(judge.kind() != AgentKind::Reference, "the reference agent cannot judge; name a model");
    let mut judge = judge.clone();
    if judge.base_url.is_some() && credentials.has(JUDGE_KEY) {
        judge.key_variable.get_or_insert(JUDGE_KEY.to_owned());
    }
    access(&judge, credentials, wording)
}

fn access(model: &ModelSpec, credentials: &Credentials, wording: &Wording) -> Result<ApiAccess> {
    let Wording { server, model_flag, url_flag } = *wording;
    let name = &model.name;
    let Some(api) = model.api() else {
        bail!(
            "{model_flag} {name} names no provider ({}), and no model of the settings file. \
            For a Chat Completions server, write compat/{name} and give {url_flag}",
            Api::names()
        );
    };
    let base = base_url(model, credentials, wording)?
        .with_context(|| format!("{model_flag} compat/NAME needs {url_flag}, such as http://127.0.0.1:8000/v1"))?;
    let is_set = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && credentials.has(name);
    ensure!(
        model.key_variable.as_ref().is_none_or(is_set),
        "the --key-variable of {name} is not the name of a variable that is set; give the name, and not the key"
    );
    let key_variable = model.key_variable.clone().or(usual_key_variable(model, credentials)).unwrap_or_default();
    let key = credentials.get(&key_variable).map(str::to_owned);
    let needs_key = api.is_hosted() && api.base_url_setting().is_some_and(|(_, home)| public_address(&base) == home);
    ensure!(key.is_some() || !needs_key, "{api} needs a key; set {key_variable}");
    let header = |(header, variable): &(&'static str, &str)| Some((*header, credentials.get(variable)?.to_owned()));
    let headers = api.header_variables().iter().filter_map(header).collect();
    Ok(ApiAccess { api, base, key, headers, title: server, key_variable, url_flag })
}

fn require_allowed(access: &ApiAccess, credentials: &Credentials) -> Result<()> {
    if access.key.is_none() && access.headers.is_empty() {
        return Ok(());
    }
    let is_usual_key = access.api.key_variables().contains(&access.key_variable.as_str());
    let home = provider_address(access.api, credentials)?.filter(|_| is_usual_key);
    credentials.require_allowed(&access.key_variable, &access.base, home.as_ref())
}

fn share_server(agent: &ModelSpec, judge: &ModelSpec, credentials: &Credentials) -> Result<bool> {
    let origin = |model, wording| anyhow::Ok(base_url(model, credentials, wording)?.map(|base| base.origin()));
    Ok(origin(agent, &AGENT)? == origin(judge, &JUDGE_IN_RUN)?)
}

/// The first of the provider's variables that is set, or else its first.
fn usual_key_variable(model: &ModelSpec, credentials: &Credentials) -> Option<String> {
    let usual = model.api()?.key_variables();
    usual.iter().find(|name| credentials.has(name)).or(usual.first()).map(|name| (*name).to_owned())
}

fn base_url(model: &ModelSpec, credentials: &Credentials, wording: &Wording) -> Result<Option<Url>> {
    match (&model.base_url, model.api()) {
        (Some(typed), _) => web_address(wording.url_flag, typed).map(Some),
        (None, Some(api)) => provider_address(api, credentials),
        (None, None) => Ok(None),
    }
}

/// The provider's own address, unless a variable such as `OPENAI_BASE_URL` gives another.
fn provider_address(api: Api, credentials: &Credentials) -> Result<Option<Url>> {
    let Some((variable, usual)) = api.base_url_setting() else { return Ok(None) };
    match credentials.get(variable) {
        Some(host) if api == Api::Ollama && !host.contains("://") => ollama_address(variable, host).map(Some),
        moved => web_address(variable, moved.unwrap_or(usual)).map(Some),
    }
}

/// Ollama's own tools accept a bare host, or a bare port.
fn ollama_address(variable: &str, host: &str) -> Result<Url> {
    let address = if host.starts_with(':') { format!("127.0.0.1{host}") } else { host.replace("0.0.0.0", "127.0.0.1") };
    let has_port = address.rsplit_once(':').is_some_and(|(_, port)| !port.contains(']'));
    web_address(variable, &format!("http://{address}{}", if has_port { "" } else { ":11434" }))
}
