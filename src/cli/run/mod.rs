//! `gilnun run`: flags become settings and jobs once, everything that can be checked is, and then the runner takes over.

mod flags;
mod setup;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

pub use flags::Args;

use super::config::Config;
use super::doctor::NO_HANGUL;
use super::progress::{Bar, say};
use super::{Done, Failure, interruption, judge, print};
use crate::agent::Factory;
use crate::browser::Browser;
use crate::job::{Job, Player, Workshop};
use crate::practice;
use crate::report::Format;
use crate::runner::{self, Assignment, Width};
use crate::settings::{BrowserSettings, Provider, Settings};
use crate::task::Suite;
use crate::trace::{Status, Whose};
use setup::Common;

/// `models` has the flags once for each model. They differ only in what a model's own table may set.
pub async fn run(models: &[Args], config: &Config, own: Option<Factory>) -> Done {
    let workshops = play(models, config, own).await?;
    let runs = Vec::from_iter(workshops.iter().map(|workshop| workshop.writer.run.clone()));
    let report = judge::conclusion(&runs, &workshops[0].judges)?;
    print(format!("\n{}", report.render(Format::Terminal, false)?))?;
    let is_lost = |status: &Status| status.whose() != Whose::Agent;
    if report.summaries.iter().any(|summary| summary.all.outcomes.keys().any(is_lost)) {
        say("If the lost episodes were down to this network or this machine, mend that and add --retry.");
    }
    say(format!("Each episode: gilnun report {} --episodes", folders(&workshops, " ")));
    Ok(())
}

pub async fn play(models: &[Args], config: &Config, own: Option<Factory>) -> Done<Vec<Arc<Workshop>>> {
    let args = &models[0];
    let suite = match (&args.tasks, &args.task, &args.url) {
        (Some(name), ..) => args.selection.open(name).await?,
        (None, task, url) => Suite::single(task.as_deref().unwrap_or_default(), url.as_deref().unwrap_or_default())
            .map_err(Failure::Input)?,
    };
    let mut tasks = args.selection.of(&suite)?;
    args.shard.iter().for_each(|shard| shard.keep(&mut tasks, &suite.tasks));
    let tasks = Vec::from_iter(tasks.into_iter().map(Arc::new));
    // Every task comes before any repeat, so that a run that is cut short still covers the suite.
    let jobs = (1..=args.repeat).flat_map(|repeat| tasks.iter().map(move |task| Job { task: task.clone(), repeat }));
    let mut search = args.search.open(&suite, args.recorded_pages(), args.retries).map_err(Failure::Input)?;
    let (jobs, practice) = (Vec::from_iter(jobs), practice::Server::start(0, search.folder.take()).await?);
    let (budget, has_several) = (args.cost.budget().map_err(Failure::Input)?, models.len() > 1);
    let common = Common { suite: &suite, jobs: &jobs, search, practice: &practice, config, budget, own, has_several };
    let workshops = set_up(models, &common).await.map_err(Failure::Input)?;
    carry_out(&workshops, &jobs, args.browsing.width(args.jobs), args.retry).await?;
    Ok(workshops)
}

async fn set_up(models: &[Args], common: &Common<'_>) -> Result<Vec<Arc<Workshop>>> {
    ensure!(
        HashSet::<_>::from_iter(models.iter().map(|args| args.folder(common))).len() == models.len(),
        "two of the models would share a folder; give them different names in a settings file"
    );
    let mut workshops = Vec::<Arc<Workshop>>::new();
    for args in models {
        workshops.push(Arc::new(args.workshop(common, workshops.first().map(Arc::as_ref)).await?));
    }
    Ok(workshops)
}

/// Does, for each run, those of the jobs that it has not finished, with a progress bar.
pub async fn carry_out(workshops: &[Arc<Workshop>], jobs: &[Job], mut width: Width, retry: bool) -> Done {
    let (left, total) = (unfinished(workshops, jobs, retry)?, workshops.len() * jobs.len());
    if workshops[0].settings().archive.is_offline() {
        (width.site_jobs, width.back_off) = (width.jobs, Duration::ZERO);
    }
    for workshop in workshops {
        judge::until_interrupted(judge::catch_up(&workshop.judges, &workshop.writer.run, &[], width.jobs)).await?;
    }
    let folders = folders(workshops, ", ");
    if left.is_empty() {
        say(format!("All {total} episodes in {folders} are played already."));
        return Ok(());
    }
    let mut stop = Box::pin(interruption()?);
    let browser = tokio::select! {
        ready = preflight(&left) => ready?,
        () = &mut stop => return Err(anyhow!("interrupted").into()),
    };
    let verb = if left.len() < total { "Resuming" } else { "Writing" };
    let place = browser.as_ref().map_or("search-only mode", |browser| &browser.version);
    say(format!("{verb} {folders}: {} of {total} episodes to do, in {place}.", left.len()));
    let bar = Arc::new(Bar::new(left.len(), workshops.len() > 1));
    let stop = async {
        stop.await;
        anyhow!("interrupted")
    };
    let ran = runner::run(left, width, browser, bar.clone(), stop).await;
    bar.clear();
    Ok(ran.map_err(|error| {
        anyhow!("{error:#}.\nFinished episodes are kept in {folders}, and the same command resumes.")
    })?)
}

fn folders(workshops: &[Arc<Workshop>], between: &str) -> String {
    Vec::from_iter(workshops.iter().map(|workshop| workshop.writer.run.folder.display().to_string())).join(between)
}

/// The models do each task one after another, so that they meet its site in the same state. They take turns to go
/// first, since a site may treat its second visitor worse.
fn unfinished(workshops: &[Arc<Workshop>], jobs: &[Job], retry: bool) -> Result<Vec<Assignment>> {
    let mut left = Vec::new();
    for (index, job) in jobs.iter().enumerate() {
        for workshop in workshops.iter().cycle().skip(index % workshops.len()).take(workshops.len()) {
            let done = workshop.writer.run.episode(&job.slot())?;
            if done.is_none_or(|episode| retry && episode.outcome.status().whose() != Whose::Agent) {
                left.push((workshop.clone(), job.clone()));
            }
        }
    }
    Ok(left)
}

/// Finds what would spoil every episode, before any is played. Gives the browser that it tried.
async fn preflight(jobs: &[Assignment]) -> Result<Option<Browser>> {
    let (workshop, mut reached) = (&jobs[0].0, HashSet::new());
    for (workshop, _) in jobs.iter().filter(|(workshop, _)| reached.insert(&workshop.writer.run.folder)) {
        if let Player::Model(agent) = &workshop.player {
            agent.model.reach().await.map_err(|error| anyhow!("{error}. Start the server, or correct --base-url"))?;
        }
    }
    judge::reach(&workshop.judges).await?;
    let Some(mut browser) = workshop.launch().await? else { return Ok(None) };
    if let Some(proxy) = workshop.network.proxy.as_ref().filter(|_| !workshop.settings().archive.is_offline()) {
        proxy.reach().await?;
    }
    if !browser.gated {
        ensure!(
            !workshop.settings().archive.is_offline(),
            "the browser at --cdp-url is on another machine, where it cannot be kept off the network; use one here"
        );
        let Settings { browser: BrowserSettings { resolve, .. }, search, .. } = workshop.settings();
        let is_practice =
            |(_, job): &Assignment| job.task.brief.site().is_some_and(|site| practice::hosts().contains(&site.name));
        let is_rerouted =
            workshop.network.proxy.is_some() || !resolve.is_empty() || search.search == Some(Provider::Index);
        ensure!(
            !is_rerouted && !jobs.iter().any(is_practice),
            "the browser at --cdp-url is on another machine, so the practice sites, the index's pages, --proxy and --resolve are out of its reach"
        );
        tracing::warn!("the browser is on another machine, so the rules on addresses do not hold for its WebSockets");
    }
    ensure!(browser.draws_hangul().await.context("the browser cannot show a page")?, NO_HANGUL);
    Ok(Some(browser))
}
