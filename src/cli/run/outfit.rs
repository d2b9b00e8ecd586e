//! Sets a worker up from a submitted command, as `run` would set itself up.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use async_trait::async_trait;

use super::preflight;
use super::setup::Common;
use crate::agent::AgentFactory;
use crate::cli::Command;
use crate::cli::browser::BrowserArgs;
use crate::cli::config::Config;
use crate::cli::keys::{KeyPolicy, require_no_key_in};
use crate::cli::progress::say;
use crate::run::job::Finished;
use crate::run::temporal::{Order, Outfit, Outfitter};

/// What a worker brings of its own, beside its keys.
pub struct Machine {
    pub browser: BrowserArgs,
    pub key_policy: KeyPolicy,
    pub own: Option<AgentFactory>,
}

#[async_trait]
impl Outfitter for Machine {
    async fn outfit(&self, order: &Order, scratch: &Path) -> Result<Outfit> {
        let config = Config::submitted(order.command.clone())?;
        let mut models = Vec::new();
        for (command, manifest) in config.commands()?.into_iter().zip(&order.manifests) {
            let Command::Run(mut args) = command else { return Err(anyhow!("the order is not for a run")) };
            (args.out, args.browser) = (Some(scratch.join("runs")), self.browser.clone());
            (args.fleet.temporal, args.archive.yes) = (None, true);
            args.joined = Some(manifest.settings.clone());
            args.model.key_policy = self.key_policy.clone();
            for path in
                [&args.agent.prompts, &args.cost.prices, &args.search.provider.search_pages].into_iter().flatten()
            {
                require_no_key_in(path)?;
            }
            models.push(*args);
        }
        ensure!(!models.is_empty(), "the order has no model");
        let jobs = (0..order.items.len()).map(|item| order.job(item)).collect::<Result<Vec<_>>>()?;
        let (runs, jobs): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
        let common = Common::new(&models, &order.suite, &jobs, &config, self.own.clone()).await?;
        let workshops = common.workshops(&models).await?;
        common.budget.carry_over(order.spent);
        let assigned =
            runs.iter().zip(&jobs).filter_map(|(run, job)| Some((workshops.get(*run)?.clone(), job.clone())));
        preflight(&Vec::from_iter(assigned)).await?;
        say(format!("Joining a run of {}.", crate::text::printable(&order.suite.source.name, 80)));
        Ok(Outfit { workshops, _practice: common.practice })
    }

    fn finished(&self, Finished { episode, .. }: &Finished) {
        say(format!("{}: {}", episode.id().name(), episode.outcome.status().name()));
    }
}
