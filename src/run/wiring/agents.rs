//! Works out an agent's dialect and prompts, and makes the agent.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use super::{access, models};
use crate::agent::ModelAgent;
use crate::agent::dialect::{Dialect, DialectSpec};
use crate::domain::settings::{AgentSettings, DialectName, Observe, Settings};
use crate::domain::task::item::ItemKind;
use crate::model::prompt::{Prompts, TRAINED_PROMPT_FALLBACK, TRAINED_PROMPT_FILES};
use crate::model::{Api, CostBudget, Model, Sampling};
use crate::net::hub::Hub;
use crate::net::remote::RemoteError;
use crate::run::host::Host;
use crate::run::spec::{AgentSpec, ModelSpec};

/// What an agent is shown, which decides the dialects that it can have.
#[derive(Clone, Copy, PartialEq)]
pub enum AgentInput {
    Browser,
    /// Search-only mode.
    Text,
    Item(ItemKind),
}

/// Fills in the dialect's defaults. `resumed` is the dialect of the run that is being resumed.
pub fn settings(
    agent: &AgentSpec,
    input: AgentInput,
    resumed: Option<&DialectName>,
    host: &Host,
) -> Result<AgentSettings> {
    let native = native_dialect(agent, input, resumed)?;
    ensure!(
        native.is_some() || agent.screenshots.is_none_or(|count| count == 1) || input == AgentInput::Text,
        "the json dialect shows only the current screenshot; leave out --screenshots, or name another --dialect"
    );
    let mut sampling = models::sampling(&agent.model, native);
    if input != AgentInput::Text {
        sampling.max_tokens.get_or_insert(models::max_tokens_with_browser(&agent.model));
    }
    let sees_only_pictures = native.is_some() || matches!(input, AgentInput::Item(_));
    Ok(AgentSettings {
        dialect: native.map(|dialect| DialectName(dialect.name.to_owned())).unwrap_or_default(),
        observe: if sees_only_pictures { Observe::Screenshot } else { agent.observe.unwrap_or_default() },
        history_chars: agent.history_chars,
        coordinates: agent.coordinates,
        max_pixels: agent.max_pixels,
        screenshots: native.and(agent.screenshots),
        ..models::settings(&agent.model, &sampling, &host.credentials)?
    })
}

/// The GUI dialect that the agent uses. It is `None` for the `json` dialect.
fn native_dialect(
    agent: &AgentSpec,
    input: AgentInput,
    resumed: Option<&DialectName>,
) -> Result<Option<&'static DialectSpec>> {
    let wants_list = agent.observe.is_some_and(|observe| observe != Observe::Screenshot);
    match input {
        AgentInput::Item(_) if wants_list => {
            bail!("an item is a picture, which has no list of controls; leave out --observe")
        }
        AgentInput::Item(kind) if !kind.expects_action() => return Ok(None),
        AgentInput::Text => {
            if let Some(name) = agent.dialect.as_ref().filter(|name| *name != DialectName::JSON) {
                tracing::warn!("search-only mode has a protocol of its own, so --dialect {name} is not used");
            }
            return Ok(None);
        }
        AgentInput::Browser | AgentInput::Item(_) => {}
    }
    let Some(api) = agent.model.api() else { return Ok(None) };
    let dialect = match agent.dialect.as_ref().or(resumed.map(|name| &name.0)) {
        Some(name) => DialectSpec::named(name),
        None => DialectSpec::of_model(&agent.model.name).filter(|_| !wants_list),
    };
    let Some(dialect) = dialect else { return Ok(None) };
    let name = dialect.name;
    ensure!(!wants_list, "the {name} dialect shows only screenshots; leave out --observe, or give --dialect json");
    if let Some(needed) = dialect.api().filter(|needed| *needed != api) {
        bail!("the {name} dialect needs --model {needed}/NAME");
    }
    Ok(Some(dialect))
}

/// Loads the templates. If the dialect's models were trained with a prompt of their own, it downloads that too.
/// Only a system prompt in `--prompts` may take its place.
pub async fn prompts(agent: &AgentSpec, settings: &AgentSettings, host: &Host) -> Result<Arc<Prompts>> {
    let mut prompts = Prompts::load(agent.prompts.as_deref())?;
    if prompts.trained.is_none()
        && let Some(repositories) = DialectSpec::named(&settings.dialect.0).and_then(|dialect| dialect.repositories)
        && let Some((_, name)) = Api::split_model(&settings.model)
    {
        let downloaded = async { download_trained_prompt(&host.hub()?, &repositories(name)).await };
        match downloaded.await {
            Ok(trained) => prompts.trained = Some(trained),
            Err(error)
                if agent.prompts.as_ref().is_some_and(|folder| folder.join(TRAINED_PROMPT_FALLBACK).exists()) =>
            {
                tracing::warn!(
                    "{name} gets your {TRAINED_PROMPT_FALLBACK}, since its trained prompt is not available: {error:#}"
                );
            }
            Err(error) => bail!(
                "{name} must be scored on the prompt that it was trained with, which is not available: {error:#}. \
                Or put its {} in a folder, and give that as --prompts",
                TRAINED_PROMPT_FILES.join(" and ")
            ),
        }
    }
    Ok(Arc::new(prompts))
}

async fn download_trained_prompt(hub: &Hub, repositories: &[String]) -> Result<[String; 2]> {
    let mut failure = anyhow!("its name does not show its repository. Serve it under the repository's name");
    for repository in repositories {
        match tokio::try_join!(
            hub.model_text(repository, TRAINED_PROMPT_FILES[0]),
            hub.model_text(repository, TRAINED_PROMPT_FILES[1])
        ) {
            Ok(texts) => return Ok(texts.into()),
            Err(error) if error.is::<RemoteError>() => return Err(error),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// The client for an agent's model. It samples exactly as the settings in the trace say.
pub fn client(
    model: &ModelSpec,
    settings: &AgentSettings,
    budget: &Arc<CostBudget>,
    host: &Host,
) -> Result<Arc<dyn Model>> {
    let sampling = Sampling {
        max_tokens: settings.max_tokens,
        temperature: settings.temperature,
        effort: settings.effort.clone(),
        ..models::sampling(model, DialectSpec::named(&settings.dialect.0))
    };
    models::client(model, access::for_agent(model, &host.credentials)?, sampling, budget)
}

/// Warns about templates in `--prompts` that belong to another dialect.
pub fn warn_of_unused_prompts(dialect: &dyn Dialect, settings: &AgentSettings, prompts: &Prompts) {
    if dialect.mapper().is_none() {
        return;
    }
    let used = dialect.digests();
    let is_for_agents = |name: &str| ["json-", "native-", "kormo-", "manual-"].iter().any(|own| name.starts_with(own));
    for name in prompts.replaced.iter().filter(|name| is_for_agents(name) && !used.contains_key(*name)) {
        tracing::warn!("the {} dialect does not use {name} from --prompts; check --dialect", settings.dialect.0);
    }
}

/// Names the dialect, the size of its screenshots and its units. It is `None` for a model that points at nothing.
pub fn describe_dialect(agent: &ModelAgent, settings: &Settings) -> Option<String> {
    let mapper = agent.dialect.mapper()?;
    let size = match settings.items.kind {
        Some(kind) if !kind.expects_action() => return None,
        Some(_) => String::new(),
        None => format!("{} screenshots and ", mapper.picture_size),
    };
    Some(format!("{}, with {size}coordinates in {}", settings.agent.dialect.0, mapper.space))
}
