//! The flags of `gilnun run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::value_parser;

use crate::cli::browser::{BrowserArgs, BrowsingArgs};
use crate::cli::dialect::DialectArgs;
use crate::cli::judge::MethodArgs;
use crate::cli::model::{CostArgs, ModelArgs};
use crate::cli::search::SearchArgs;
use crate::cli::suite::Selection;
use crate::cli::values::choice;
use crate::domain::settings::Settings;
use crate::domain::task::Shard;
use crate::files::video::Frames;

#[derive(clap::Args)]
#[command(mut_arg("model", |model| {
    let help = format!("{}. Give it again to compare models", model.get_help().cloned().unwrap_or_default());
    model.required(true).help(help)
}))]
pub struct Args {
    /// A task file, or a suite's name from `gilnun tasks`
    #[arg(required_unless_present = "task", conflicts_with_all = ["task", "url"])]
    pub tasks: Option<PathBuf>,
    /// A one-off task, in place of a file
    #[arg(long, value_name = "TEXT", requires = "url")]
    pub task: Option<String>,
    /// Where the one-off task starts
    #[arg(long, requires = "task")]
    pub url: Option<String>,
    /// The run's folder, or with several models the folder for their runs [default: traces/SUITE-MODEL]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Episodes at once, each in its own browser if it needs one [default: 1, or 256 on all of --temporal's workers]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Episodes for each task
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    pub repeat: u32,
    /// Also do again the episodes that a site or the harness lost
    #[arg(long)]
    pub retry: bool,
    /// Do only this part of the tasks, counted from 1. `report` takes the parts as one run
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,

    #[command(flatten)]
    pub selection: Selection,
    /// Which of a video's frames the model is shown [default: even]
    #[arg(long, value_name = "WAY", help_heading = "The agent", value_parser = choice::<Frames>())]
    pub frames: Option<Frames>,
    #[command(flatten)]
    pub model: ModelArgs,
    /// Further tries after a call fails in a way that may pass
    #[arg(long, default_value_t = 5, value_name = "N")]
    pub retries: usize,
    /// Resume with another --base-url or --search-url, where the same thing now is
    #[arg(long)]
    pub endpoint_moved: bool,

    #[command(flatten)]
    pub agent: DialectArgs,
    #[command(flatten)]
    pub limits: LimitArgs,
    #[command(flatten)]
    pub cost: CostArgs,
    #[command(flatten)]
    pub search: SearchArgs,
    /// A model that judges each episode as it ends (may be repeated)
    #[arg(long, value_name = "PROVIDER/NAME", help_heading = "Judging")]
    pub judge: Vec<String>,
    /// Its server's address, whose key goes in JUDGE_API_KEY [default: the provider's, or --base-url]
    #[arg(long, value_name = "URL", requires = "judge", help_heading = "Judging")]
    pub judge_url: Option<String>,
    #[command(flatten)]
    pub methods: MethodArgs,
    #[command(flatten)]
    pub browser: BrowserArgs,
    #[command(flatten)]
    pub browsing: BrowsingArgs,
    #[command(flatten)]
    pub archive: ArchiveArgs,
    #[command(flatten)]
    pub fleet: FleetArgs,
    /// On a worker: the settings of the run that it joins, which only the submitter's folder has.
    #[arg(skip)]
    pub joined: Option<Settings>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Many machines")]
pub struct FleetArgs {
    /// Have the workers at this Temporal server play the episodes. The same command attaches again
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["browser", "cdp_url"])]
    pub temporal: Option<String>,
    /// Where workers leave traces: a folder that all machines share, or s3://BUCKET/PREFIX [default: in the run's folder]
    #[arg(long, value_name = "PLACE", requires = "temporal")]
    pub store: Option<String>,
    /// The task queue of the workers
    #[arg(long, default_value = QUEUE, value_name = "NAME", requires = "temporal")]
    pub queue: String,
    /// Submit, or collect what is finished, and leave
    #[arg(long, requires = "temporal")]
    pub detach: bool,
    /// Stop the run on the workers. The command without this resumes it
    #[arg(long, requires = "temporal", conflicts_with = "detach")]
    pub cancel: bool,
}

pub const QUEUE: &str = "gilnun";

#[derive(clap::Args)]
#[command(next_help_heading = "Recorded pages")]
pub struct ArchiveArgs {
    /// Keep no archive of the pages, so that the run cannot be replayed offline
    #[arg(long)]
    pub no_record: bool,
    /// Work on the pages that this run recorded, and open no others. Searches that it did not make still go to --search
    #[arg(long, value_name = "RUN")]
    pub archive: Option<PathBuf>,
    /// First repeat that run's actions before this step, counted from 0
    #[arg(long, value_name = "N", requires = "archive")]
    pub from_step: Option<usize>,
    /// Repeat them, and go on, on the real sites
    #[arg(long, requires = "from_step")]
    pub live: bool,
    /// Do not ask before forms are sent to public sites again
    #[arg(long, requires = "live")]
    pub yes: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The agent")]
pub struct LimitArgs {
    /// Steps in an episode
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = value_parser!(u16).range(1..=999))]
    pub max_steps: u16,
    /// Time for an episode, apart from queues, pacing and waiting for a model [default: 1800 with a browser]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..))]
    pub max_seconds: Option<u64>,
    /// Time that an episode may spend in sites' waiting rooms
    #[arg(long, default_value_t = 600, value_name = "SECONDS")]
    pub max_queue_seconds: u64,
}
