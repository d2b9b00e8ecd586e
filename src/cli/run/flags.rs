//! The flags of `gilnun run`, and how they become a workshop and its jobs.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::value_parser;

use crate::agent::{ModelAgent, Reference};
use crate::browser::Network;
use crate::cli::browser::{BrowserArgs, BrowsingArgs};
use crate::cli::judge::MethodArgs;
use crate::cli::model::ModelArgs;
use crate::cli::replay;
use crate::cli::search::{Search, SearchArgs};
use crate::cli::suite::Selection;
use crate::job::{Job, Workshop};
use crate::judge::Judge;
use crate::prompt::Prompts;
use crate::settings::{
    AgentSettings, ArchiveSettings, DialectName, Limits, Observe, REFERENCE, SearchSettings, Settings,
};
use crate::task::{Suite, Task};
use crate::trace::{self, Manifest, Run, Writer};
use crate::{dialect, practice};

/// Search-only mode has no default, since its protocol has none, and its budget ends every episode.
const BROWSING_SECONDS: u64 = 1800;

#[derive(clap::Args)]
#[command(mut_arg("model", |model| model.required(true)))]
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
    /// The run's folder [default: traces/SUITE-MODEL]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Episodes at once, each in its own browser
    #[arg(long, default_value = "1", value_name = "N")]
    pub jobs: NonZeroUsize,
    /// Episodes for each task
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    repeat: u32,
    /// Also do again the episodes that a site or the harness lost
    #[arg(long)]
    pub retry: bool,

    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    model: ModelArgs,
    /// Further tries after a call fails in a way that may pass
    #[arg(long, default_value_t = 5, value_name = "N")]
    pub retries: usize,
    /// Resume with another --base-url or --search-url, where the same thing now is
    #[arg(long)]
    endpoint_moved: bool,

    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    pub search: SearchArgs,
    /// A model that judges each episode as it ends (may be repeated). Its key goes in JUDGE_API_KEY
    #[arg(long, alias = "grader", value_name = "PROVIDER/NAME", help_heading = "Judging")]
    judge: Vec<String>,
    /// Its server's address [default: --base-url]
    #[arg(long, alias = "grader-url", value_name = "URL", requires = "judge", help_heading = "Judging")]
    judge_url: Option<String>,
    #[command(flatten)]
    methods: MethodArgs,
    #[command(flatten)]
    browser: BrowserArgs,
    #[command(flatten)]
    pub browsing: BrowsingArgs,
    #[command(flatten)]
    archive: ArchiveArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Recorded pages")]
struct ArchiveArgs {
    /// Keep no archive of the pages, so that the run cannot be replayed offline
    #[arg(long)]
    no_record: bool,
    /// Work on the pages that this run recorded, and open no others. Searches that it did not make still go to --search
    #[arg(long, value_name = "RUN")]
    archive: Option<PathBuf>,
    /// First repeat that run's actions before this step, counted from 0
    #[arg(long, value_name = "N", requires = "archive")]
    from_step: Option<usize>,
    /// Repeat them, and go on, on the real sites
    #[arg(long, requires = "from_step")]
    live: bool,
    /// Do not ask before forms are sent to public sites again
    #[arg(long, requires = "live")]
    yes: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The agent")]
struct AgentArgs {
    /// The language of prompts and replies
    #[arg(long, default_value = "json", value_name = "NAME")]
    dialect: DialectName,
    /// What the model is shown
    #[arg(long, default_value = "list", value_name = "MODE")]
    observe: Observe,
    /// A folder of templates that replace the built-in prompts
    #[arg(long, value_name = "DIR")]
    prompts: Option<PathBuf>,
    /// Room for earlier steps in each request
    #[arg(long, default_value_t = 8000, value_name = "N")]
    history_chars: usize,
    /// Steps in an episode
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = value_parser!(u16).range(1..=999))]
    max_steps: u16,
    /// Time for an episode, apart from queues, pacing and providers' failures [default: 1800 with a browser]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..))]
    max_seconds: Option<u64>,
    /// Time that an episode may spend in sites' waiting rooms
    #[arg(long, default_value_t = 600, value_name = "SECONDS")]
    max_queue_seconds: u64,
}

impl Args {
    pub fn prepare(
        &self,
        suite: &Suite,
        tasks: &[Task],
        search: Search,
        practice: &practice::Server,
    ) -> Result<(Workshop, Vec<Job>)> {
        let (mut settings, prompts) =
            (self.settings(search.settings)?, Arc::new(Prompts::load(self.agent.prompts.as_deref())?));
        settings.browser.named_hosts_only |= search.confines;
        let earlier = self.archive.archive.as_deref().map(|folder| self.earlier(folder, &mut settings)).transpose()?;
        let with_browser = settings.search.needs_browser();
        let model = match self.model.connect(with_browser)? {
            Some(model) => {
                Some(ModelAgent { model, dialect: dialect::named(&settings, prompts.clone())?, retries: self.retries })
            }
            None => {
                ensure!(with_browser, "solutions open pages, so --model reference needs --mode browse");
                tasks.iter().try_for_each(|task| Reference::new(task).map(drop))?;
                None
            }
        };
        let digests = model.as_ref().map(|agent| prompts.digests(agent.dialect.family())).unwrap_or_default();
        let judges = self.judges(suite, &prompts)?;
        let source = with_browser.then(|| self.browser.source()).transpose()?;
        let network = Network::new(&settings.browser, self.browsing.proxy()?, practice::routes(practice.address));
        // Every task comes before any repeat, so that a run that is cut short still covers the suite.
        let jobs: Vec<_> = (1..=self.repeat)
            .flat_map(|repeat| tasks.iter().map(move |task| Job { task: task.clone(), repeat }))
            .collect();
        earlier.iter().try_for_each(|run| replay::vet(run, &settings.archive, &jobs, self.archive.yes))?;
        let folder = self.out.clone().unwrap_or_else(|| default_folder(&suite.source.name, &settings));
        let manifest = Manifest::new(settings, suite, digests, jobs.iter().map(Job::slot).collect())?;
        let pacer = replay::pacer(&manifest.settings.archive, self.browsing.pace);
        let writer = Writer::open(&folder, manifest, self.endpoint_moved)?;
        Ok((Workshop { writer, model, source, network, pacer, searcher: search.searcher, judges, earlier }, jobs))
    }

    pub fn recorded_pages(&self) -> Option<&Path> {
        self.archive.archive.as_deref().filter(|_| !self.archive.live)
    }

    fn earlier(&self, folder: &Path, settings: &mut Settings) -> Result<Run> {
        let run = Run::open_whole(folder)?;
        let (theirs, shown) = (&run.manifest.settings, folder.display());
        settings.archive.archive = Some(run.identity());
        ensure!(
            settings.search.needs_browser() || settings.archive.from_step.is_some(),
            "search-only mode opens no pages; to meet that run's results, give --reuse-searches"
        );
        if settings.archive.from_step.is_some() {
            ensure!(
                settings.agent.model != REFERENCE,
                "a solution begins at its first move, so --from-step needs a model"
            );
            ensure!(
                (theirs.browser.viewport, theirs.search.mode) == (settings.browser.viewport, settings.search.mode),
                "the actions of {shown} need the --viewport ({}) and the --mode that it had",
                theirs.browser.viewport
            );
        }
        // With no network these reach nothing, and without them some recorded pages would be refused.
        let inherited = theirs.browser.allow_host.iter().filter(|host| !settings.browser.allow_host.contains(host));
        let inherited = Vec::from_iter(inherited.filter(|_| !settings.archive.live).cloned());
        settings.browser.allow_host.extend(inherited);
        Ok(run)
    }

    fn judges(&self, suite: &Suite, prompts: &Arc<Prompts>) -> Result<Vec<Judge>> {
        ensure!(
            self.methods.methods.is_empty() || !self.judge.is_empty(),
            "--method needs a model; name it with --judge"
        );
        let connect = |name: &String| Ok((name.clone(), self.model.connect_judge(name, self.judge_url.as_deref())?));
        let models = self.judge.iter().map(connect).collect::<Result<Vec<_>>>()?;
        self.methods.judges(&self.methods.for_tasks(suite.has_questions())?, &models, prompts, self.retries, None)
    }

    fn settings(&self, search: SearchSettings) -> Result<Settings> {
        let (Self { model, agent, browsing, .. }, with_browser) = (self, search.needs_browser());
        let ArchiveArgs { no_record, from_step, live, .. } = self.archive;
        Ok(Settings {
            agent: AgentSettings {
                model: model.model.clone().unwrap_or_default(),
                base_url: model.public_base_url()?,
                dialect: agent.dialect,
                observe: agent.observe,
                structured: model.structured,
                temperature: model.temperature,
                max_tokens: model.max_tokens(with_browser),
                history_chars: agent.history_chars,
            },
            limits: Limits {
                max_steps: agent.max_steps.into(),
                max_seconds: agent.max_seconds.or(with_browser.then_some(BROWSING_SECONDS)),
                max_queue_seconds: agent.max_queue_seconds,
            },
            search,
            browser: browsing.settings()?,
            archive: ArchiveSettings { no_record, from_step, live, ..ArchiveSettings::default() },
        })
    }
}

/// The same command names the same folder, which is how it resumes.
fn default_folder(suite: &str, settings: &Settings) -> PathBuf {
    let model = settings.agent.model.rsplit('/').next().unwrap_or_default();
    let mode = if settings.search.needs_browser() { "" } else { "-search-only" };
    let ArchiveSettings { archive, from_step, live, .. } = &settings.archive;
    let start = from_step.map(|step| format!("-from-{step}")).unwrap_or_default();
    let pages = archive.as_ref().map_or("", |_| if *live { "-live" } else { "-archive" });
    let plain = format!("{suite}-{model}{mode}{pages}{start}").to_lowercase().replace(['.', ':', ' '], "-");
    Path::new("traces").join(trace::file_name(&plain))
}
