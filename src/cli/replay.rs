//! `gilnun replay`, and the checks that it shares with `run --archive`.

use std::io::IsTerminal;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;

use super::browser::{self, BrowserArgs};
use super::progress::say;
use super::{Done, Failure, non_negative, print, run};
use crate::domain::region::Region;
use crate::domain::settings::ArchiveSettings;
use crate::env::RateLimiter;
use crate::env::browser::Network;
use crate::env::practice;
use crate::env::search::Folder;
use crate::eval::report::Reuse;
use crate::run::job::{Job, Player, RunContext};
use crate::run::pool::Concurrency;
use crate::run::replay::OriginalEpisode;

use crate::store::trace::{Run, RunWriter, Status};

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder
    run: PathBuf,
    /// The replay's folder. The same one again resumes, but with --live visits the sites again [default: RUN-replay, or RUN-live-DATE]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Only the task with this id (may be repeated)
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// Episodes at once, each in its own browser
    #[arg(long, default_value = "1", value_name = "N")]
    jobs: NonZeroUsize,
    /// Keep no archive of the replay itself
    #[arg(long)]
    no_record: bool,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    live: LiveArgs,
    #[command(flatten)]
    browser: BrowserArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "On the real sites")]
struct LiveArgs {
    /// Repeat the actions on the real sites, to find which tasks have drifted. Forms are sent again
    #[arg(long)]
    live: bool,
    /// Do not ask first, even where the sites are public
    #[arg(long, requires = "live")]
    yes: bool,
    /// Reach public sites through this http:// or socks5:// proxy [default: $GILNUN_PROXY]
    #[arg(long, value_name = "URL", requires = "live")]
    proxy: Option<String>,
    /// The least time between actions on any one public site
    #[arg(long, default_value_t = 2.0, value_name = "SECONDS", value_parser = non_negative)]
    pace: f64,
    /// The folder that the run had as --search-pages
    #[arg(long, value_name = "DIR", requires = "live")]
    search_pages: Option<PathBuf>,
}

pub async fn run(args: Args) -> Done {
    let pages = args.live.search_pages.as_deref().map(Folder::open).transpose().map_err(Failure::Input)?;
    let practice = if args.live.live { Some(practice::Server::start(0, pages).await?) } else { None };
    // Offline, the practice sites keep their names and have no server.
    let server = practice.as_ref().map_or((Ipv4Addr::LOCALHOST, 0).into(), |server| server.address);
    let (workshop, jobs) = args.prepare(server).map_err(Failure::Input)?;
    let workshop = Arc::new(workshop);
    let width =
        Concurrency { jobs: args.jobs.get(), site_jobs: 1, back_off: Duration::from_secs_f64(browser::BACK_OFF) };
    run::carry_out(std::slice::from_ref(&workshop), &jobs, width, false).await?;

    let run = &workshop.writer.run;
    let episodes = run.masked()?.episodes(&args.only)?;
    let reuse = Reuse::of(run, &episodes);
    print(if args.json { serde_json::to_string_pretty(&reuse)? } else { reuse.iter().map(Reuse::text).collect() })?;
    match episodes.iter().filter(|episode| episode.has_diverged()).count() {
        0 => Ok(()),
        diverged => Err(anyhow!("{diverged} of {} episodes diverged", episodes.len()).into()),
    }
}

impl Args {
    fn prepare(&self, practice: SocketAddr) -> Result<(RunContext, Vec<Job>)> {
        let (earlier, live) = (Run::open_whole(&self.run)?, self.live.live);
        ensure!(earlier.manifest.settings.items.kind.is_none(), "items open no pages, so there is nothing to replay");
        let is_own_folder =
            self.out.as_ref().is_some_and(|out| out.canonicalize().ok() == self.run.canonicalize().ok());
        ensure!(!is_own_folder, "a replay is a run of its own, so --out cannot be the run that it replays");
        let (lost, episodes): (Vec<_>, _) =
            earlier.episodes(&self.only)?.into_iter().partition(|episode| episode.outcome.status() == Status::Error);
        if !lost.is_empty() {
            say(format!("Lost by the harness, and so not replayed: {}.", lost.len()));
        }
        ensure!(!episodes.is_empty(), "{} has no finished episode to replay", self.run.display());
        let jobs = Vec::from_iter(
            episodes.into_iter().map(|episode| Job { task: episode.task.into(), repeat: episode.repeat }),
        );

        let mut settings = earlier.manifest.settings.clone();
        let archive = Some(earlier.identity());
        settings.archive = ArchiveSettings { no_record: self.no_record, archive, replay: true, from_step: None, live };
        let proxy = browser::proxy(self.live.proxy.clone())?.filter(|_| live);
        (settings.browser.headed, settings.browser.proxy) = (false, proxy.as_ref().map(|proxy| proxy.address()));
        let source = settings.search.needs_browser().then(|| self.browser.source()).transpose()?;
        ensure!(source.is_some() || !live, "a search-only run opened no site, so --live has nothing to try");
        vet(&earlier, &settings.archive, &jobs, self.live.yes)?;

        let network = Network::new(&settings.browser, proxy, practice::routes(practice));
        let rate_limiter = rate_limiter(&settings.archive, self.live.pace);
        let manifest = earlier.manifest.repeated(settings, jobs.iter().map(Job::episode_id).collect());
        let kind =
            if live { format!("live-{}", Region::default().date_at(Timestamp::now())) } else { "replay".to_owned() };
        let beside = self.run.canonicalize()?.with_file_name(format!("{}-{kind}", earlier.name()));
        let here = std::env::current_dir().unwrap_or_default();
        let writer = RunWriter::open(
            self.out.as_deref().unwrap_or(beside.strip_prefix(here).unwrap_or(&beside)),
            manifest,
            false,
        )?;
        // What a site showed earlier says nothing of what it shows now.
        for job in jobs.iter().filter(|_| live) {
            writer.reopen(&job.episode_id())?;
        }
        let (player, searcher, judges, earlier) = (Player::Script, None, Vec::new(), Some(earlier));
        Ok((
            RunContext { writer, player, source, network, rate_limiter, searcher, judges, earlier, examiner: None },
            jobs,
        ))
    }
}

/// Finds, before a browser starts, any job that the earlier run cannot serve. Asks before public sites are acted on.
pub fn vet(earlier: &Run, settings: &ArchiveSettings, jobs: &[Job], is_agreed: bool) -> Result<()> {
    let mut public = 0;
    for job in jobs {
        public += usize::from(OriginalEpisode::open(earlier, settings, &job.episode_id())?.is_public());
    }
    if !settings.live || public == 0 || is_agreed {
        return Ok(());
    }
    let payments = if earlier.manifest.settings.browser.allow_commit { " That run had --allow-commit." } else { "" };
    let warning = format!("{public} of these episodes will act on public sites, and send their forms again.{payments}");
    ensure!(std::io::stdin().is_terminal(), "{warning} To agree to that, add --yes");
    say(format!("{warning} Go on? [y/N]"));
    let reply = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(["y", "yes"].contains(&reply.trim().to_lowercase().as_str()), "nothing was sent");
    Ok(())
}

/// Recorded pages need no sparing.
pub fn rate_limiter(settings: &ArchiveSettings, seconds: f64) -> Arc<RateLimiter> {
    RateLimiter::new(Duration::from_secs_f64(if settings.is_offline() { 0.0 } else { seconds })).into()
}
