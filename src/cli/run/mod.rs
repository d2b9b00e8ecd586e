//! `gilnun run`: flags become settings and jobs once, everything that can be checked is, and then the runner takes over.

mod flags;
mod items;
#[cfg(feature = "temporal")]
mod outfit;
mod setup;
#[cfg(feature = "temporal")]
mod submit;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

pub use flags::{Args, QUEUE};
#[cfg(feature = "temporal")]
pub use outfit::Machine;

use super::config::Config;
use super::doctor::NO_HANGUL;
use super::progress::{Bar, say};
use super::{Done, Failure, interruption, judge, print};
use crate::agent::AgentFactory;
use crate::env::browser::Browser;
use crate::run::job::{Job, Player, RunContext};

use crate::datasets::Suite;
use crate::domain::settings::{BrowserSettings, Provider, Settings};
use crate::env::practice;
use crate::eval::report::{Format, JudgeChoice, Report};
use crate::run::pool::{self, Assignment, Concurrency};
use crate::store::trace::Run;
use setup::Common;

/// `models` has the flags once for each model. They differ only in what a model's own table may set.
pub async fn run(models: &[Args], config: &Config, own: Option<AgentFactory>) -> Done {
    match &models[0].fleet.temporal {
        #[cfg(feature = "temporal")]
        Some(address) => submit::run(address, models, config).await,
        #[cfg(not(feature = "temporal"))]
        Some(_) => Err(super::worker::not_built()),
        None => {
            let workshops = play(models, config, own).await?;
            conclude(&runs_of(&workshops))
        }
    }
}

fn conclude(runs: &[Run]) -> Done {
    let report = Report::of(runs, JudgeChoice::default())?;
    print(format!("\n{}", report.render(Format::Terminal)?))?;
    if report.summaries.iter().any(|summary| summary.all.lost > 0) {
        say("If the lost episodes were down to this network or this machine, mend that and add --retry.");
    }
    say(format!("Each episode: gilnun report {} --episodes", folders(runs, " ")));
    Ok(())
}

pub async fn play(models: &[Args], config: &Config, own: Option<AgentFactory>) -> Done<Vec<Arc<RunContext>>> {
    let (args, (suite, jobs)) = (&models[0], chosen(&models[0]).await?);
    let common = Common::new(models, &suite, &jobs, config, own).await.map_err(Failure::Input)?;
    let workshops = common.workshops(models).await.map_err(Failure::Input)?;
    carry_out(&workshops, &jobs, args.browsing.width(args.jobs.unwrap_or(NonZeroUsize::MIN)), args.retry).await?;
    Ok(workshops)
}

async fn chosen(args: &Args) -> Done<(Suite, Vec<Job>)> {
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
    let jobs = Vec::from_iter(jobs);
    items::prepare(args, &suite, &jobs).await.map_err(Failure::Input)?;
    Ok((suite, jobs))
}

/// Does, for each run, those of the jobs that it has not finished, with a progress bar.
pub async fn carry_out(workshops: &[Arc<RunContext>], jobs: &[Job], width: Concurrency, retry: bool) -> Done {
    for workshop in workshops {
        judge::until_interrupted(judge::catch_up(&workshop.judges, &workshop.writer.run, &[], width.jobs)).await?;
    }
    play_what_is_left(workshops, jobs, width, retry).await
}

/// The same, with no judging of what was finished before.
pub async fn play_what_is_left(workshops: &[Arc<RunContext>], jobs: &[Job], width: Concurrency, retry: bool) -> Done {
    let (runs, width) = (runs_of(workshops), fitted(width, workshops[0].settings()));
    let left = unfinished(&runs, jobs, retry)?.into_iter().map(|(run, job)| (workshops[run].clone(), job.clone()));
    let (left, total) = (Vec::from_iter(left), workshops.len() * jobs.len());
    let folders = folders(&runs, ", ");
    drop(runs);
    if left.is_empty() {
        say(format!("All {total} episodes in {folders} are played already."));
        return Ok(());
    }
    for workshop in workshops {
        workshop.expect_same_model()?;
    }
    let mut stop = Box::pin(interruption()?);
    let browser = tokio::select! {
        ready = preflight(&left) => ready?,
        () = &mut stop => return Err(anyhow!("interrupted").into()),
    };
    let verb = if left.len() < total { "Resuming" } else { "Writing" };
    let place = browser.as_ref().map_or("with no browser".to_owned(), |browser| format!("in {}", browser.version));
    say(format!("{verb} {folders}: {} of {total} episodes to do, {place}.", left.len()));
    let bar = Arc::new(Bar::new(left.len(), workshops.len() > 1));
    let stop = async {
        stop.await;
        anyhow!("interrupted")
    };
    let ran = pool::run(left, width, browser, bar, stop).await;
    ran.map_err(|error| stopped(&error, &folders))
}

fn stopped(reason: &anyhow::Error, folders: &str) -> Failure {
    anyhow!("{reason:#}.\nFinished episodes are kept in {folders}, and the same command resumes.").into()
}

/// Recorded pages need no sparing.
fn fitted(width: Concurrency, settings: &Settings) -> Concurrency {
    if settings.archive.is_offline() {
        Concurrency { site_jobs: width.jobs, back_off: Duration::ZERO, ..width }
    } else {
        width
    }
}

fn runs_of(workshops: &[Arc<RunContext>]) -> Vec<Run> {
    workshops.iter().map(|workshop| workshop.writer.run.clone()).collect()
}

fn folders(runs: &[Run], between: &str) -> String {
    Vec::from_iter(runs.iter().map(|run| run.folder.display().to_string())).join(between)
}

/// The models do each task one after another, so that they meet its site in the same state. They take turns to go
/// first, since a site may treat its second visitor worse.
fn unfinished<'a>(runs: &[Run], jobs: &'a [Job], retry: bool) -> Result<Vec<(usize, &'a Job)>> {
    let mut left = Vec::new();
    for (index, job) in jobs.iter().enumerate() {
        for run in (index..index + runs.len()).map(|turn| turn % runs.len()) {
            left.extend(runs[run].needs(&job.episode_id(), retry)?.then_some((run, job)));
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
