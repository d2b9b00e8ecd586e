//! Turns a spec into runs that are ready to play. Every command and every worker does so through [`wire`].

pub mod access;
pub mod agents;
pub mod folders;
pub mod models;
mod plan;
pub mod search;
mod services;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

pub use plan::RunInputs;
pub use services::Services;

pub use plan::RunPlan;

use super::job::{BrowserSetup, Driver, EpisodeKind, RunContext};
use super::judging;
use super::offline::ItemRunner;
use super::spec::AgentKind;
use crate::agent::dialect::Dialect;
use crate::agent::{ModelAgent, Reference};
use crate::domain::settings::Settings;
use crate::env::browser::{BrowserSource, NetworkRules};
use crate::eval::judge::Judge;
use crate::store::trace::RunWriter;

/// The parts of a run that its caller has made, and that a spec cannot describe. A plain run has none.
#[derive(Default)]
pub struct Overrides {
    /// Takes the place of the agent's dialect.
    pub dialect: Option<Arc<dyn Dialect>>,
    /// The hashes of the prompts that the caller has used itself.
    pub prompt_digests: BTreeMap<String, String>,
    /// Takes the place of the spec's judges.
    pub judges: Option<Vec<Judge>>,
    /// The settings with which each agent's run began, if its folder is on another machine.
    pub resumed: Vec<Settings>,
    /// The limits on time and tokens stay unset unless the spec sets them.
    pub no_default_limits: bool,
    /// The caller steps each `Env` itself.
    pub is_stepped_by_caller: bool,
}

/// Plans each agent's run, connects its model and its judges, and opens its folder.
pub async fn wire(inputs: RunInputs<'_>) -> Result<Vec<Arc<RunContext>>> {
    let plans = inputs.plan().await?;
    let drivers = plans.iter().map(|plan| driver(inputs, plan)).collect::<Result<Vec<_>>>()?;
    // The runs differ only in their agents, so the first one's settings serve for what they share.
    let first = plans.first().context("the run has no agent")?;
    let browser = browser_setup(inputs, &first.manifest.settings)?.map(Arc::new);
    let judges = judges(inputs, first)?;

    let mut runs = Vec::new();
    for (plan, driver) in plans.into_iter().zip(drivers) {
        let kind = match (&inputs.workload.suite.items, &browser) {
            (Some(items), _) => {
                EpisodeKind::Item(Arc::new(ItemRunner::new(items, &plan.manifest.settings, plan.prompts)))
            }
            (None, Some(browser)) => EpisodeKind::Browser(browser.clone()),
            (None, None) => EpisodeKind::SearchOnly,
        };
        let mut writer = RunWriter::open(&plan.folder, plan.manifest, inputs.spec.execution.endpoint_moved)?;
        // A caller that brings its own judges also locks its own folder.
        if !judges.is_empty() && inputs.overrides.judges.is_none() {
            writer.lock_judging().await?;
        }
        runs.push(Arc::new(RunContext {
            writer,
            driver,
            kind,
            pages: plan.pages,
            rate_limiter: inputs.services.rate_limiter.clone(),
            searcher: inputs.services.search.searcher.clone(),
            judges: judges.clone(),
            machine: inputs.services.machine.clone(),
        }));
    }
    Ok(runs)
}

fn driver(inputs: RunInputs, plan: &RunPlan) -> Result<Driver> {
    let Some(agent) = plan.agent else { return Ok(Driver::Replay) };
    let settings = &plan.manifest.settings;
    let name = &agent.model.name;
    ensure!(!name.is_empty(), "--model is empty; write PROVIDER/NAME");
    match agent.model.kind() {
        AgentKind::Model => {
            let client = inputs.services.client(&agent.model, &settings.agent, inputs.host)?;
            let dialect = plan.dialect.clone().context("the model has no dialect")?;
            agents::warn_of_unused_prompts(dialect.as_ref(), &settings.agent, &plan.prompts);
            Ok(Driver::Model(ModelAgent::new(client, dialect, inputs.services.retry_policy.clone())))
        }
        _ if !settings.search.needs_browser() => bail!("--model {name} opens pages, so it needs --mode browse"),
        AgentKind::Own if inputs.overrides.is_stepped_by_caller => Ok(Driver::Caller),
        AgentKind::Own => {
            let remedy = "own/NAME is for a program that gives its own agent to gilnun::run_with or Host::with_agent";
            inputs.host.own_agent.clone().map(Driver::Own).context(remedy)
        }
        AgentKind::Reference => {
            for task in inputs.workload.tasks().filter(|task| task.gold().is_none()) {
                Reference::new(task)?;
            }
            Ok(Driver::Reference)
        }
    }
}

/// Returns `None` for a run that opens no browser.
fn browser_setup(inputs: RunInputs, settings: &Settings) -> Result<Option<BrowserSetup>> {
    if !settings.opens_browser() {
        return Ok(None);
    }
    let proxy = inputs.host.proxy(inputs.spec.shared.browser.proxy.as_deref())?;
    let proxy = proxy.filter(|_| settings.browser.proxy.is_some());
    let network = NetworkRules::new(&settings.browser, proxy, inputs.services.practice_routes());
    network.choose_task_sites(inputs.workload.tasks().flat_map(|task| &task.brief.start_url));
    let source = inputs.host.browser_source()?;
    if let Some(task) = inputs.workload.tasks().find(|task| !task.files.is_empty()) {
        ensure!(
            matches!(source, BrowserSource::Program(_)),
            "the task {} has files, which a browser that is already running may be unable to read; \
            leave out --cdp-url",
            task.id
        );
    }
    Ok(Some(BrowserSetup { source, network, timeouts: inputs.host.browser_timeouts()? }))
}

fn judges(inputs: RunInputs, plan: &RunPlan) -> Result<Vec<Judge>> {
    if let Some(judges) = &inputs.overrides.judges {
        return Ok(judges.clone());
    }
    let wanted = &inputs.spec.execution.judging;
    let settings = &plan.manifest.settings;
    // Items that are scored by rule ignore the judge, so that one settings file can serve all of a model's suites.
    if wanted.models.is_empty() || settings.items.kind.is_some_and(|kind| !kind.is_judged()) {
        return Ok(Vec::new());
    }
    let agent = plan.agent.map(|agent| agent.model.clone()).unwrap_or_default();
    let credentials = &inputs.host.credentials;
    let mut judge_models = Vec::new();
    for judge in &wanted.models {
        let judge = access::complete_judge(judge, &agent, credentials)?;
        let access = access::for_judge_beside(&judge, &agent, credentials)?;
        judge_models.push(models::judge_model(&judge, access, credentials, &inputs.services.budget)?);
    }
    let methods = judging::methods_for(settings, &wanted.methods)?;
    judging::judges(&methods, &judge_models, &plan.prompts, wanted.max_images, inputs.services.retry_policy.clone())
}
