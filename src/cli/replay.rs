//! `gilnun replay`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::flags::BrowserFlags;
use super::terminal::print;
use crate::eval::report::ReplaySummary;
use crate::run::host::Host;
use crate::run::session::Session;
use crate::run::spec::{PageSource, RunSpec, defaults};
use crate::run::wiring::Overrides;

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder
    run: PathBuf,
    /// The replay's folder. A replay resumes in the same folder, but with --live it visits the sites again
    /// [default: RUN-replay, or RUN-live-DATE]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Only the task with this id (may be repeated)
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// The number of episodes at once, each in its own browser
    #[arg(long, default_value_t = defaults::JOBS, value_name = "N")]
    jobs: usize,
    /// Keep no archive of the replay itself
    #[arg(long)]
    no_record: bool,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    live: LiveFlags,
    #[command(flatten)]
    browser: BrowserFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "On the real sites")]
struct LiveFlags {
    /// Repeat the actions on the real sites, to find the tasks whose sites have changed. Forms are sent again
    #[arg(long)]
    live: bool,
    /// Do not ask before forms are sent to public sites again
    #[arg(long, requires = "live")]
    yes: bool,
    /// Reach public sites through this http:// or socks5:// proxy [default: $GILNUN_PROXY]
    #[arg(long, value_name = "URL", requires = "live")]
    proxy: Option<String>,
    /// The minimum time between actions on any one public site
    #[arg(long, default_value_t = defaults::PACE_SECONDS, value_name = "SECONDS")]
    pace: f64,
    /// The folder that the run had as --search-pages
    #[arg(long, value_name = "DIR", requires = "live")]
    search_pages: Option<PathBuf>,
}

pub async fn run(args: Args, host: Host) -> Result<()> {
    let mut spec = RunSpec::default();
    spec.shared.pages = PageSource::Replay { run: args.run, live: args.live.live };
    spec.shared.tasks.only = args.only;
    spec.shared.no_record = args.no_record;
    spec.shared.browser.proxy = args.live.proxy;
    spec.shared.search.pages = args.live.search_pages;
    spec.execution.out = args.out;
    spec.execution.jobs = Some(args.jobs);
    spec.execution.pace = args.live.pace;
    spec.execution.resend_forms = args.live.yes;
    let session = Session::open(&spec, &args.browser.apply_to(host), &Overrides::default()).await?;
    session.play().await?;

    let run = session.contexts[0].run();
    let episodes = run.masked()?.episodes(&spec.shared.tasks.only)?;
    let reuse = ReplaySummary::of(run, &episodes);
    print(if args.json {
        serde_json::to_string_pretty(&reuse)?
    } else {
        reuse.iter().map(ReplaySummary::text).collect()
    })?;
    let diverged = episodes.iter().filter(|episode| episode.has_diverged()).count();
    ensure!(diverged == 0, "{diverged} of {} episodes diverged", episodes.len());
    Ok(())
}
