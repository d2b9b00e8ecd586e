//! The flags that say how a model is prompted and read, shared by `run` and `doctor`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::value_parser;

use super::model::{ModelArgs, masked};
use super::suite::hub;
use crate::agent::ModelAgent;
use crate::agent::dialect::{self, DIALECTS, DialectSpec};
use crate::cli::values::choice;
use crate::domain::settings::{AgentSettings, DialectName, Observe, Settings, Space};
use crate::domain::task::item::ItemKind;
use crate::model::prompt::{Prompts, TRAINED, UNTRAINED};
use crate::model::{Api, CostBudget, Sampling};

#[derive(clap::Args)]
#[command(next_help_heading = "The agent")]
pub struct DialectArgs {
    /// The language of prompts and replies [default: a GUI model's own, known by its name, and otherwise json]
    #[arg(long, value_name = "NAME", value_parser = dialects())]
    pub dialect: Option<String>,
    /// What the model is shown, in the json dialect [default: list]
    #[arg(long, value_name = "MODE", value_parser = choice::<Observe>())]
    observe: Option<Observe>,
    /// What the model's x and y count [default: the dialect's]
    #[arg(long, value_name = "SPACE", value_parser = choice::<Space>())]
    coordinates: Option<Space>,
    /// Shrink screenshots to this many pixels, where the model's server would shrink them itself
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(10_000..))]
    max_pixels: Option<u32>,
    /// How many of the latest screenshots a request has, outside the json dialect [default: the dialect's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=100))]
    screenshots: Option<u16>,
    /// A folder of templates that replace the built-in prompts, or with KORMo-Web's trained ones
    #[arg(long, value_name = "DIR")]
    pub prompts: Option<PathBuf>,
    /// Room for earlier steps in each request, in the json dialect
    #[arg(long, default_value_t = 8000, value_name = "N")]
    history_chars: usize,
}

fn dialects() -> PossibleValuesParser {
    let all = [(DialectName::JSON, "One JSON object a turn, for any model")];
    let all = all.into_iter().chain(DIALECTS.iter().map(|language| (language.name, language.about)));
    PossibleValuesParser::new(all.map(|(name, about)| PossibleValue::new(name).help(about)))
}

impl DialectArgs {
    /// The one that was asked for, if that is not what the model would get anyway.
    pub fn unusual(&self, model: &ModelArgs) -> Option<&str> {
        let usual = DialectSpec::of_model(model.name()).map(|language| language.name);
        self.dialect.as_deref().filter(|name| *name != DialectName::JSON && Some(*name) != usual)
    }

    /// `begun` is the dialect of the run that is being resumed.
    pub fn settings(
        &self,
        model: &ModelArgs,
        with_browser: bool,
        items: Option<ItemKind>,
        begun: Option<&DialectName>,
    ) -> Result<AgentSettings> {
        let has_list = self.observe.is_some_and(|observe| observe != Observe::Screenshot);
        ensure!(
            !has_list || items.is_none(),
            "an item is a picture, which has no list of controls; leave out --observe"
        );
        let language = match self.dialect.as_ref().or(begun.map(|name| &name.0)) {
            _ if !with_browser || model.api().is_none() || items.is_some_and(|kind| !kind.is_acted()) => None,
            Some(name) => DialectSpec::named(name),
            None => DialectSpec::of_model(model.name()).filter(|_| !has_list),
        };
        if let Some(name) = self.dialect.as_ref().filter(|name| !with_browser && *name != DialectName::JSON) {
            tracing::warn!("search-only mode has a protocol of its own, so --dialect {name} is not used");
        }
        if let Some(DialectSpec { name, .. }) = language {
            ensure!(
                !has_list,
                "the {name} dialect shows only screenshots; leave out --observe, or give --dialect json"
            );
            let other = language.and_then(DialectSpec::api).filter(|api| Some(*api) != model.api());
            ensure!(
                other.is_none(),
                "the {name} dialect needs --model {}/NAME",
                other.map(|choice| choice.to_string()).unwrap_or_default()
            );
        }
        ensure!(
            language.is_some() || self.screenshots.is_none_or(|count| count == 1) || !with_browser,
            "the json dialect shows only the current screenshot; leave out --screenshots, or name another --dialect"
        );
        let sampling = model.sampling(language, with_browser)?;
        Ok(AgentSettings {
            dialect: language.map(|language| DialectName(language.name.to_owned())).unwrap_or_default(),
            observe: if language.is_some() || items.is_some() {
                Observe::Screenshot
            } else {
                self.observe.unwrap_or_default()
            },
            history_chars: self.history_chars,
            coordinates: self.coordinates,
            max_pixels: self.max_pixels,
            screenshots: language.and(self.screenshots).map(usize::from),
            ..plain(model, &sampling)?
        })
    }

    /// With the model's trained ones, if its dialect has such. Only a system prompt in --prompts may take their place.
    pub async fn prompts(&self, settings: &AgentSettings) -> Result<Arc<Prompts>> {
        let mut prompts = Prompts::load(self.prompts.as_deref())?;
        let repositories = DialectSpec::named(&settings.dialect.0).and_then(|language| language.repositories);
        if let Some((repositories, (_, name))) =
            repositories.zip(Api::of(&settings.model)).filter(|_| prompts.trained.is_none())
        {
            match download(&repositories(name)).await {
                Ok(trained) => prompts.trained = Some(trained),
                Err(error) if self.prompts.as_ref().is_some_and(|folder| folder.join(UNTRAINED).exists()) => {
                    tracing::warn!("{name} gets your {UNTRAINED}, since its trained prompt cannot be had: {error:#}");
                }
                Err(error) => bail!(
                    "{name} would be scored on another prompt than it was trained with, since that one cannot be had: \
                    {error:#}. Or put its {} in a folder, and give that as --prompts",
                    TRAINED.join(" and ")
                ),
            }
        }
        Ok(Arc::new(prompts))
    }
}

/// Of a model that is shown no screens.
pub fn plain(model: &ModelArgs, sampling: &Sampling) -> Result<AgentSettings> {
    Ok(AgentSettings {
        model: model.name().to_owned(),
        base_url: model.public_base_url()?,
        structured: sampling.structured,
        temperature: sampling.temperature,
        max_tokens: sampling.max_tokens,
        effort: sampling.effort.clone(),
        extra: sampling.extra.as_ref().map(masked),
        ..AgentSettings::default()
    })
}

async fn download(repositories: &[String]) -> Result<[String; 2]> {
    let (hub, mut failure) = (hub()?, anyhow::anyhow!("its name does not tell its repository. Serve it under that"));
    for repository in repositories {
        match tokio::try_join!(hub.model_text(repository, TRAINED[0]), hub.model_text(repository, TRAINED[1])) {
            Ok(texts) => return Ok(texts.into()),
            Err(error) if error.is::<crate::net::remote::RemoteError>() => return Err(error),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Nothing for an agent that is not a model. It enters its calls in no ledger yet.
pub fn agent(
    model: &ModelArgs,
    settings: &Settings,
    prompts: Arc<Prompts>,
    budget: &Arc<CostBudget>,
    retries: usize,
) -> Result<Option<ModelAgent>> {
    let sampling = model.sampling(DialectSpec::named(&settings.agent.dialect.0), settings.search.needs_browser())?;
    let sampling =
        Sampling { temperature: settings.agent.temperature, effort: settings.agent.effort.clone(), ..sampling };
    let Some(model) = model.connect(sampling, budget)? else { return Ok(None) };
    let dialect = dialect::named(settings, prompts.clone())?;
    let (used, is_agents) = (dialect.digests(), |name: &str| {
        ["json-", "native-", "kormo-", "manual-"].iter().any(|own| name.starts_with(own))
    });
    for name in prompts
        .replaced
        .iter()
        .filter(|name| is_agents(name) && !used.contains_key(*name) && dialect.mapper().is_some())
    {
        tracing::warn!("the {} dialect does not use {name} from --prompts; check --dialect", settings.agent.dialect.0);
    }
    Ok(Some(ModelAgent::new(model, dialect, retries)))
}

/// The dialect, and what it makes of screenshots and points.
pub fn described(agent: &ModelAgent, settings: &Settings) -> Option<String> {
    let mapper = agent.dialect.mapper().filter(|_| settings.items.kind.is_none_or(ItemKind::is_acted))?;
    let size =
        if settings.items.kind.is_some() { String::new() } else { format!("{} screenshots and ", mapper.picture) };
    Some(format!("dialect {}, with {size}coordinates in {}", settings.agent.dialect.0, mapper.space))
}
