//! `gilnun run`.

use std::path::PathBuf;

use anyhow::Result;

use super::config::Config;
use super::flags::{
    AgentFlags, BrowserFlags, BrowsingFlags, CostFlags, MethodFlags, ModelFlags, RetryFlags, SearchFlags,
    SelectionFlags, choice,
};
use super::stderr::say;
use super::terminal::print;
use super::worker::TemporalFlags;
use crate::eval::report::{Format, JudgeChoice, Report};
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::session::{Session, folder_list};
use crate::run::spec::{
    ExecutionSpec, FrameSelection, JudgingSpec, LimitSpec, ModelSpec, PageSource, RunSpec, Shard, SharedSpec,
    TaskSource, TaskSpec, defaults,
};
use crate::run::wiring::Overrides;
use crate::store::trace::Run;

#[derive(clap::Args)]
#[command(mut_arg("model", |model| {
    let help = format!("{}. Repeat it to compare models", model.get_help().cloned().unwrap_or_default());
    model.required(true).help(help)
}))]
pub struct Args {
    /// A task file, or a suite's name from `gilnun tasks`
    #[arg(required_unless_present = "task", conflicts_with_all = ["task", "url"])]
    tasks: Option<PathBuf>,
    /// A single task, in place of a file
    #[arg(long, value_name = "TEXT", requires = "url")]
    task: Option<String>,
    /// The address at which that task starts
    #[arg(long, requires = "task")]
    url: Option<String>,
    /// The run's folder. With several models, the folder that holds their runs [default: traces/SUITE-MODEL]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[arg(long, value_name = "N", help = format!(
        "The number of episodes at once, each in its own browser [default: {}, or {} with --temporal]",
        defaults::JOBS,
        defaults::JOBS_ON_WORKERS
    ))]
    jobs: Option<usize>,
    /// The number of episodes for each task
    #[arg(long, default_value_t = TaskSpec::default().repeat, value_name = "N")]
    repeat: u32,
    /// Also play again the episodes that a site, a provider or the harness lost
    #[arg(long)]
    retry: bool,
    /// Do only part I of N parts of the tasks, counted from 1. `gilnun report` treats the parts as one run
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    #[command(flatten)]
    selection: SelectionFlags,
    /// Which frames of a video the model is shown [default: even]
    #[arg(long, value_name = "WAY", help_heading = "The agent", value_parser = choice::<FrameSelection>())]
    frames: Option<FrameSelection>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    retrying: RetryFlags,
    /// Resume although the same model or search provider is now at another --base-url or --search-url
    #[arg(long)]
    endpoint_moved: bool,

    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    cost: CostFlags,
    #[command(flatten)]
    search: SearchFlags,
    /// A model that judges each episode when it ends (may be repeated)
    #[arg(long, value_name = "PROVIDER/NAME", help_heading = "Judging")]
    judge: Vec<String>,
    /// The judge's server. Put its key in JUDGE_API_KEY [default: the provider's, or --base-url]
    #[arg(long, value_name = "URL", requires = "judge", help_heading = "Judging")]
    judge_url: Option<String>,
    #[command(flatten)]
    methods: MethodFlags,
    #[command(flatten)]
    browser: BrowserFlags,
    #[command(flatten)]
    browsing: BrowsingFlags,
    #[command(flatten)]
    archive: ArchiveFlags,
    #[command(flatten)]
    temporal: TemporalFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The agent")]
struct LimitFlags {
    /// The maximum number of steps in an episode
    #[arg(long, default_value_t = defaults::MAX_STEPS, value_name = "N")]
    max_steps: usize,
    #[arg(long, value_name = "SECONDS", help = format!(
        "The time limit of an episode. Waiting rooms, pacing and model calls do not count [default: {} with a browser]",
        defaults::MAX_SECONDS_WITH_BROWSER
    ))]
    max_seconds: Option<u64>,
    /// The time that an episode may spend in sites' waiting rooms
    #[arg(long, default_value_t = defaults::MAX_QUEUE_SECONDS, value_name = "SECONDS")]
    max_queue_seconds: u64,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Recorded pages")]
struct ArchiveFlags {
    /// Keep no archive of the pages. The run can then not be replayed offline
    #[arg(long)]
    no_record: bool,
    /// Use only the pages that this earlier run recorded. Searches that it did not make still go to --search
    #[arg(long, value_name = "RUN")]
    archive: Option<PathBuf>,
    /// First repeat that run's actions before this step, counted from 0
    #[arg(long, value_name = "N", requires = "archive")]
    from_step: Option<usize>,
    /// Repeat those actions on the real sites, and go on there
    #[arg(long, requires = "from_step")]
    live: bool,
    /// Do not ask before forms are sent to public sites again
    #[arg(long, requires = "live")]
    yes: bool,
}

pub async fn run(args: &Args, config: &Config, host: Host) -> Result<()> {
    let spec = args.spec(config).map_err(bad_input)?;
    let host = args.browser.apply_to(host);
    let finished_runs = if args.temporal.is_used() {
        args.temporal.submit(&spec, &host).await?
    } else {
        let session = Session::open(&spec, &host, &Overrides::default()).await?;
        session.play().await?;
        Some(session.runs())
    };
    finished_runs.map_or(Ok(()), |runs| print_results(&runs))
}

fn print_results(runs: &[Run]) -> Result<()> {
    let report = Report::of(runs, JudgeChoice::default())?;
    print(format!("\n{}", report.render(Format::Terminal)?))?;
    if report.summaries.iter().any(|summary| summary.all.lost > 0) {
        say("To play the lost episodes again, fix their cause if you can, and add --retry.");
    }
    say(format!("Each episode: gilnun report {} --episodes", folder_list(runs, " ")));
    Ok(())
}

impl Args {
    fn spec(&self, config: &Config) -> Result<RunSpec> {
        let agent_flags = self.agent.spec(self.model.spec()?, self.browsing.viewport);
        let agents = config.agents(&self.model.model, &agent_flags)?;
        let request_timeout = agents.first().unwrap_or(&agent_flags).model.request_timeout;
        let judges = self.judge.iter().map(|name| self.judge_spec(name, request_timeout, config));
        let execution = ExecutionSpec {
            out: self.out.clone(),
            jobs: self.jobs,
            retry: self.retry,
            retries: self.retrying.retries,
            max_outage_seconds: self.retrying.outage.max_outage_seconds,
            endpoint_moved: self.endpoint_moved,
            resend_forms: self.archive.yes,
            judging: JudgingSpec {
                models: judges.collect::<Result<_>>()?,
                methods: self.methods.methods.clone(),
                max_images: self.methods.max_images,
            },
            cost: self.cost.spec(),
            ..self.browsing.execution()
        };
        Ok(RunSpec { agents, shared: self.shared_spec(), execution })
    }

    fn shared_spec(&self) -> SharedSpec {
        let source = match &self.tasks {
            Some(name) => TaskSource::Suite(name.clone()),
            None => TaskSource::Single {
                instruction: self.task.clone().unwrap_or_default(),
                url: self.url.clone().unwrap_or_default(),
            },
        };
        let LimitFlags { max_steps, max_seconds, max_queue_seconds } = self.limits;
        let ArchiveFlags { no_record, from_step, live, .. } = self.archive;
        SharedSpec {
            tasks: TaskSpec {
                shard: self.shard,
                repeat: self.repeat,
                frames: self.frames,
                ..self.selection.spec(source)
            },
            limits: LimitSpec { max_steps, max_seconds, max_queue_seconds },
            search: self.search.spec(),
            browser: self.browsing.spec(),
            pages: self.archive.archive.clone().map_or(PageSource::Live, |run| PageSource::Archive {
                run,
                from_step,
                live,
            }),
            no_record,
        }
    }

    /// A judge from the settings file keeps its own server, unless `--judge-url` is typed.
    fn judge_spec(&self, name: &str, request_timeout: u32, config: &Config) -> Result<ModelSpec> {
        let base_url = self.judge_url.clone();
        Ok(match config.named_model(name)? {
            Some(named) if config.is_typed("judge_url") => ModelSpec { base_url, ..named },
            Some(named) => named,
            None => ModelSpec { base_url, request_timeout, ..ModelSpec::new(name) },
        })
    }
}
