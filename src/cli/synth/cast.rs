//! Gives each role of `gilnun synth` its model and its run, and plays its episodes as `run` would.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use jiff::Timestamp;

use super::Args;
use crate::agent::ModelAgent;
use crate::cli::config::Config;
use crate::cli::keys::KeyPolicy;
use crate::cli::model::ModelArgs;
use crate::cli::search::Search;
use crate::cli::{Failure, dialect, judge, replay, run};
use crate::datasets::protocol;
use crate::datasets::{self, Suite};
use crate::domain::region::Region;
use crate::domain::settings::{Limits, Mode, Provider, SearchSettings, Settings};
use crate::domain::task::Task;
use crate::domain::verdict::JudgeSetup;
use crate::env::RateLimiter;
use crate::env::browser::{BrowserSource, Network};
use crate::env::practice;
use crate::env::search::{SearchCache, Searcher};
use crate::eval::judge::{Judge, JudgeModel, JudgeOptions, Method};
use crate::model::CostBudget;
use crate::model::prompt::Prompts;
use crate::run::job::{Job, Player, RunContext};
use crate::store::trace::{Manifest, Run, RunWriter, Spenders, spent_towards_cap};
use crate::text;
use crate::tools::synth::seeds::Seed;
use crate::tools::synth::{Form, Output, Recipe, Role, Troupe};

/// A reply that is not the form is asked for again, up to this many in all.
const FORM_STEPS: usize = 3;

pub struct Cast<'a> {
    args: &'a Args,
    pub output: Output,
    pub prompts: Arc<Prompts>,
    /// The reader's. The other roles' follow from them.
    settings: Settings,
    proposer: JudgeModel,
    solver: JudgeModel,
    targets: Vec<JudgeModel>,
    /// The grader, and the labeller.
    judges: [Judge; 2],
    searcher: Arc<Searcher>,
    source: BrowserSource,
    network: Arc<Network>,
    rate_limiter: Arc<RateLimiter>,
    _practice: practice::Server,
}

/// `effort` holds if the model's flags give none.
fn connect(
    model: &ModelArgs,
    with_browser: bool,
    effort: Option<String>,
    budget: &Arc<CostBudget>,
) -> Result<JudgeModel> {
    let mut sampling = model.sampling(None, with_browser)?;
    sampling.effort = sampling.effort.or(effort);
    let settings = dialect::plain(model, &sampling)?;
    let model = model.connect(sampling, budget)?.context("each role needs a model; write PROVIDER/NAME")?;
    Ok(JudgeModel { settings, model })
}

impl<'a> Cast<'a> {
    pub async fn new(args: &'a Args, config: &Config, seeds: &[Seed], examples: &[Task]) -> Result<Self> {
        let budget = args.cost.budget()?;
        let proposer = connect(&args.model, true, None, &budget)?;
        let flags = |name: &String| config.model(name)?.map_or_else(|| args.model.beside(name), Ok);
        let other = |model: &ModelArgs, effort| {
            connect(model, false, effort, &budget).with_context(|| {
                format!("cannot use {} (a settings file can give it a server of its own)", model.name())
            })
        };
        let or_proposer = |name: &Option<String>| {
            name.as_ref().map_or_else(|| Ok(proposer.clone()), |name| other(&flags(name)?, None))
        };
        let (solver, judge) = (or_proposer(&args.solver)?, or_proposer(&args.judge)?);
        let target_flags = args.target.iter().map(flags).collect::<Result<Vec<_>>>()?;
        let target_names = Vec::from_iter(target_flags.iter().map(|model| model.name().to_owned()));
        let target = |(index, model): (usize, &ModelArgs)| {
            let begun = Run::with_results(&args.folder().join(Role::Target(index).folder(&target_names)));
            other(
                model,
                protocol::effort_for_questions(model.name(), begun.as_ref().map(|run| &run.manifest.settings.agent)),
            )
        };
        let targets = target_flags.iter().enumerate().map(target).collect::<Result<Vec<_>>>()?;

        let (mut search, searcher) = search(args, seeds)?;
        let mut browser = args.browsing.settings(Region::default())?;
        browser.named_hosts_only |= search.settings.search == Some(Provider::Index);
        let limits = Limits { max_steps: args.max_steps.into(), max_seconds: Some(1800), max_queue_seconds: 600 };
        let agent = args.agent.settings(&args.model, true, None, None)?;
        let prompts = args.agent.prompts(&agent).await?;
        let settings = Settings { agent, limits, search: search.settings, browser, ..Settings::default() };
        let manner =
            JudgeOptions { retries: args.retries, max_images: JudgeOptions::USUAL_IMAGES, asked: Timestamp::now() };
        let judges = [
            Judge::new(Method::Grader, &judge, prompts.clone(), manner)?,
            Judge::new(Method::Modes, &judge, prompts.clone(), manner)?,
        ];
        let (source, practice) = (args.browser.source()?, practice::Server::start(0, search.folder.take()).await?);
        let network = Network::new(&settings.browser, args.browsing.proxy()?, practice::routes(practice.address));
        let recipe = Recipe {
            model: proposer.settings.model.clone(),
            solver: solver.settings.model.clone(),
            targets: target_names,
            judge: judge.settings.model.clone(),
            judge_url: judge.settings.base_url.clone(),
            judge_setup: judges
                .iter()
                .map(|judge| JudgeSetup { base_url: None, ..judge.setup.clone() }.fingerprint())
                .collect(),
            queries: args.queries.into(),
            page_chars: args.page_chars as usize,
            examples: (!examples.is_empty()).then(|| serde_json::to_vec(examples)).transpose()?.map(text::digest),
        };
        let (output, rate_limiter) = (
            Output::open(&args.folder(), recipe, args.endpoint_moved)?,
            replay::rate_limiter(&settings.archive, args.browsing.pace),
        );
        budget.carry_over(spent_towards_cap(&output.spending_lines()?, Spenders::All, &budget.prices));
        let cast = Self {
            args,
            output,
            prompts,
            settings,
            proposer,
            solver,
            targets,
            judges,
            searcher,
            source,
            network,
            rate_limiter,
            _practice: practice,
        };
        for role in cast.output.roles().filter(|role| Run::with_results(&cast.output.run_folder(*role)).is_some()) {
            cast.writer(role, &[])?;
        }
        Ok(cast)
    }

    /// A server that is down should show before the proposer is paid.
    pub async fn reach(&self) -> Result<()> {
        for bench in [&self.proposer, &self.solver].into_iter().chain(&self.targets) {
            bench.model.reach().await.map_err(|error| {
                anyhow!("{}: {error}. Start that server, or correct its address", bench.settings.model)
            })?;
        }
        judge::reach(&self.judges).await
    }

    fn actor(&self, role: Role) -> &JudgeModel {
        match role {
            Role::Reader | Role::Writer => &self.proposer,
            Role::Searcher | Role::Solver => &self.solver,
            Role::Target(index) => &self.targets[index],
        }
    }

    fn settings(&self, role: Role) -> Settings {
        let (search_budget, max_steps) = match role {
            Role::Reader => return self.settings.clone(),
            Role::Writer | Role::Solver => (0, FORM_STEPS),
            Role::Searcher => (self.args.queries.into(), FORM_STEPS),
            Role::Target(_) => (self.settings.search.search_budget, self.settings.search.search_budget + 2),
        };
        let provider = if search_budget > 0 { self.settings.search.clone() } else { SearchSettings::default() };
        let search = SearchSettings { mode: Some(Mode::SearchOnly), search_budget, ..provider };
        let limits = Limits { max_steps, ..Limits::default() };
        Settings { agent: self.actor(role).settings.clone(), limits, search, ..Settings::default() }
    }

    fn writer(&self, role: Role, jobs: &[Job]) -> Result<RunWriter> {
        let settings = self.settings(role);
        let own = matches!(role, Role::Reader | Role::Target(_))
            .then(|| crate::agent::dialect::named(&settings, self.prompts.clone()));
        let mut digests: BTreeMap<_, _> = own.transpose()?.map(|dialect| dialect.digests()).unwrap_or_default();
        digests.extend(self.prompts.digests("synth-"));
        let source = datasets::SuiteSource { name: "synth".to_owned(), sha256: String::new(), revision: None };
        let manifest = Manifest::new(
            settings,
            &Suite { source, tasks: Vec::new(), items: None },
            digests,
            jobs.iter().map(Job::episode_id).collect(),
        )?;
        RunWriter::open(&self.output.run_folder(role), manifest, self.args.endpoint_moved)
    }
}

#[async_trait(?Send)]
impl Troupe for Cast<'_> {
    async fn play(&self, role: Role, tasks: Vec<Task>, form: Option<Form>) -> Result<Run> {
        let ids = Vec::from_iter(tasks.iter().map(|task| task.id.clone()));
        let jobs = Vec::from_iter(tasks.into_iter().map(|task| Job { task: task.into(), repeat: 1 }));
        let writer = self.writer(role, &jobs)?;
        let (run, width) = (writer.run.clone(), self.args.browsing.width(self.args.jobs));
        let dialect = match form {
            Some(form) => Arc::new(form),
            None => crate::agent::dialect::named(&run.manifest.settings, self.prompts.clone())?,
        };
        let model = self.actor(role).model.clone();
        let judges = match role {
            Role::Solver => &self.judges[..1],
            Role::Target(_) => &self.judges[..],
            _ => &[],
        };
        let workshop = RunContext {
            writer,
            player: Player::Model(ModelAgent::new(model, dialect, self.args.retries)),
            source: (role == Role::Reader).then(|| self.source.clone()),
            network: self.network.clone(),
            rate_limiter: self.rate_limiter.clone(),
            searcher: Some(self.searcher.clone()),
            judges: judges.to_vec(),
            earlier: None,
            examiner: None,
        };
        judge::until_interrupted(judge::catch_up(judges, &run, &ids, width.jobs)).await?;
        for job in &jobs {
            if role.came_to_nothing(&run, &job.task.id)? {
                workshop.writer.reopen(&job.episode_id())?;
            }
        }
        run::play_what_is_left(&[Arc::new(workshop)], &jobs, width, true).await.map_err(Failure::into_cause)?;
        Ok(run)
    }
}

/// The practice sites have the index, unless another provider is named.
fn search(args: &Args, seeds: &[Seed]) -> Result<(Search, Arc<Searcher>)> {
    let is_practice =
        |seed: &Seed| seed.url.host_str().is_some_and(|host| practice::hosts().iter().any(|own| own == host));
    let provider = args.search.named().or(seeds.iter().all(is_practice).then_some(Provider::Index));
    let provider = provider
        .context("the gates need a search: give --search with perplexity, brave, exa, tavily, searxng or index")?;
    let settings =
        SearchSettings { search_budget: args.search_budget.into(), screens_pages: true, ..SearchSettings::default() };
    let mut search = Search { settings, ..Search::default() };
    let backend = args.search.open(provider, &mut search, Some(&KeyPolicy::Anywhere))?;
    Ok((search, Arc::new(Searcher::new(backend, SearchCache::default(), args.retries))))
}
