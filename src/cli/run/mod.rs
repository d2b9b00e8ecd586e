//! `gilnun run`: flags become settings and jobs once, everything that can be checked is, and then the runner takes over.

mod flags;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

pub use flags::Args;

use super::doctor::NO_HANGUL;
use super::progress::{Bar, say};
use super::{Done, Failure, interruption, judge, print};
use crate::browser::Browser;
use crate::job::{Job, Workshop};
use crate::practice;
use crate::report::Format;
use crate::runner::{self, Width};
use crate::settings::{BrowserSettings, Provider, Settings};
use crate::task::Suite;
use crate::trace::{Run, Status, Whose};

pub async fn run(args: Args) -> Done {
    let workshop = play(&args).await?;
    let run = &workshop.writer.run;
    let report = judge::conclusion(run, &workshop.judges)?;
    print(format!("\n{}", report.render(Format::Terminal, false)?))?;
    let is_lost = |status: &Status| status.whose() != Whose::Agent;
    if report.summaries.iter().any(|summary| summary.all.outcomes.keys().any(is_lost)) {
        say("If the lost episodes were down to this network or this machine, mend that and add --retry.");
    }
    say(format!("Each episode: gilnun report {} --episodes", run.folder.display()));
    Ok(())
}

pub async fn play(args: &Args) -> Done<Arc<Workshop>> {
    let suite = match (&args.tasks, &args.task, &args.url) {
        (Some(name), ..) => args.selection.open(name).await?,
        (None, task, url) => Suite::single(task.as_deref().unwrap_or_default(), url.as_deref().unwrap_or_default())
            .map_err(Failure::Input)?,
    };
    let tasks = args.selection.of(&suite)?;
    let mut search = args.search.open(&suite, args.recorded_pages(), args.retries).map_err(Failure::Input)?;
    let practice = practice::Server::start(0, search.folder.take()).await?;
    let (workshop, jobs) = args.prepare(&suite, &tasks, search, &practice).map_err(Failure::Input)?;
    let width = Width { jobs: args.jobs.get(), site_jobs: args.browsing.site_jobs.get() };
    carry_out(workshop, jobs, width, args.retry).await
}

/// Does those of the jobs that are not finished, with a progress bar.
pub async fn carry_out(workshop: Workshop, jobs: Vec<Job>, mut width: Width, retry: bool) -> Done<Arc<Workshop>> {
    let (workshop, total) = (Arc::new(workshop), jobs.len());
    let run = &workshop.writer.run;
    let jobs = unfinished(run, jobs, retry)?;
    if workshop.settings().archive.is_offline() {
        width.site_jobs = width.jobs;
    }

    judge::until_interrupted(judge::catch_up(&workshop.judges, run, &[], width.jobs)).await?;
    let folder = run.folder.display();
    if jobs.is_empty() {
        say(format!("All {total} episodes in {folder} are played already."));
    } else {
        let mut stop = Box::pin(interruption()?);
        let browser = tokio::select! {
            ready = preflight(&workshop, &jobs) => ready?,
            () = &mut stop => return Err(anyhow!("interrupted").into()),
        };
        let verb = if jobs.len() < total { "Resuming" } else { "Writing" };
        let place = browser.as_ref().map_or("search-only mode", |browser| &browser.version);
        say(format!("{verb} {folder}: {} of {total} episodes to do, in {place}.", jobs.len()));
        let bar = Arc::new(Bar::new(jobs.len()));
        let stop = async {
            stop.await;
            anyhow!("interrupted")
        };
        let ran = runner::run(workshop.clone(), jobs, width, browser, bar.clone(), stop).await;
        bar.clear();
        ran.map_err(|error| {
            anyhow!("{error:#}.\nFinished episodes are kept in {folder}, and the same command resumes.")
        })?;
    }
    Ok(workshop.clone())
}

fn unfinished(run: &Run, jobs: Vec<Job>, retry: bool) -> Result<Vec<Job>> {
    let mut left = Vec::new();
    for job in jobs {
        if run.episode(&job.slot())?.is_none_or(|episode| retry && episode.outcome.status().whose() != Whose::Agent) {
            left.push(job);
        }
    }
    Ok(left)
}

/// Finds what would spoil every episode, before any is played. Gives the browser that it tried.
async fn preflight(workshop: &Workshop, jobs: &[Job]) -> Result<Option<Browser>> {
    if let Some(agent) = &workshop.model {
        agent.model.reach().await.map_err(|error| anyhow!("{error}. Start the server, or correct --base-url"))?;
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
        let is_practice = |job: &Job| job.task.brief.site().is_some_and(|site| practice::hosts().contains(&site.name));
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
