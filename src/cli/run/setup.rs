//! Turns one model's flags into settings, and those into a workshop.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::flags::{ArchiveArgs, Args};
use crate::agent::{AgentFactory, Reference};
use crate::cli::config::Config;
use crate::cli::keys::KeyPolicy;
use crate::cli::progress::say;
use crate::cli::search::Search;
use crate::cli::{dialect, replay};
use crate::datasets::Suite;
use crate::datasets::protocol;
use crate::domain::region::Region;
use crate::domain::settings::{ArchiveSettings, Limits, OWN, REFERENCE, Settings};
use crate::domain::task::item::ItemKind;
use crate::domain::task::origin;
use crate::env::browser::Network;
use crate::env::practice;
use crate::eval::judge::Judge;
use crate::model::CostBudget;
use crate::model::prompt::Prompts;
use crate::run::job::{Job, Player, RunContext};
use crate::run::offline::{self, ItemRunner};
use crate::store::trace::{self, Manifest, Run, RunWriter, Shards, Spenders};

/// Search-only mode has no default, since its protocol has none, and its budget ends every episode.
const BROWSING_SECONDS: u64 = 1800;

/// What all of a command's models have in common.
pub struct Common<'a> {
    pub suite: &'a Suite,
    pub jobs: &'a [Job],
    pub search: Search,
    pub practice: practice::Server,
    pub config: &'a Config,
    pub budget: Arc<CostBudget>,
    own: Option<AgentFactory>,
    has_several: bool,
}

impl<'a> Common<'a> {
    /// `models` has the flags once for each model.
    pub async fn new(
        models: &[Args],
        suite: &'a Suite,
        jobs: &'a [Job],
        config: &'a Config,
        own: Option<AgentFactory>,
    ) -> Result<Self> {
        let args = &models[0];
        let mut search = args.search.open(suite, args.recorded_pages(), args.retries, args.keys())?;
        let (practice, budget) = (practice::Server::start(0, search.folder.take()).await?, args.cost.budget()?);
        let common = Self { suite, jobs, search, practice, config, budget, own, has_several: models.len() > 1 };
        ensure!(
            HashSet::<_>::from_iter(models.iter().map(|args| args.folder(&common))).len() == models.len(),
            "two of the models would share a folder; give them different names in a settings file"
        );
        Ok(common)
    }

    pub async fn workshops(&self, models: &[Args]) -> Result<Vec<Arc<RunContext>>> {
        let mut workshops = Vec::<Arc<RunContext>>::new();
        for args in models {
            workshops.push(Arc::new(args.workshop(self, workshops.first().map(Arc::as_ref)).await?));
        }
        Ok(workshops)
    }
}

/// A run as far as it can be settled with no key and no browser.
pub struct Plan {
    pub manifest: Manifest,
    prompts: Arc<Prompts>,
    earlier: Option<Run>,
}

impl Args {
    pub async fn plan(&self, common: &Common<'_>, is_first: bool) -> Result<Plan> {
        let Common { suite, jobs, .. } = common;
        let begun = self.joined.clone().or_else(|| Some(Run::with_results(&self.folder(common))?.manifest.settings));
        let mut settings = self.settings(common, begun.as_ref())?;
        let earlier = self.archive.archive.as_deref().map(|folder| self.earlier(folder, &mut settings)).transpose()?;
        let prompts = self.agent.prompts(&settings.agent).await?;
        let dialect = self.model.api().map(|_| crate::agent::dialect::named(&settings, prompts.clone())).transpose()?;
        earlier.iter().try_for_each(|run| replay::vet(run, &settings.archive, jobs, self.archive.yes || !is_first))?;
        let dialect = dialect.filter(|_| settings.items.kind.is_none_or(ItemKind::is_acted));
        let mut digests = dialect.map(|dialect| dialect.digests()).unwrap_or_default();
        digests.extend(
            settings.items.kind.map(|kind| offline::digests(kind, &prompts)).transpose()?.into_iter().flatten(),
        );
        origin::bias(&settings.agent.model, jobs.iter().map(|job| &*job.task))
            .iter()
            .for_each(|bias| tracing::warn!("{bias}"));
        let manifest = Manifest::new(settings, suite, digests, jobs.iter().map(Job::episode_id).collect())?;
        let media = suite.items.as_ref().map(|items| items.store.digests(jobs.iter().map(|job| &*job.task)));
        let manifest = Manifest { shards: self.shard.map(Shards::from), media: media.unwrap_or_default(), ..manifest };
        Ok(Plan { manifest, prompts, earlier })
    }

    /// `sibling` is that of a model before it, whose pacing, judges and rules on addresses it shares.
    async fn workshop(&self, common: &Common<'_>, sibling: Option<&RunContext>) -> Result<RunContext> {
        let Plan { manifest, prompts, earlier } = self.plan(common, sibling.is_none()).await?;
        let (Common { search, practice, budget, .. }, settings) = (common, &manifest.settings);
        let player = self.player(common, settings, prompts.clone())?;
        let source = settings.opens_browser().then(|| self.browser.source()).transpose()?;
        let examiner =
            common.suite.items.as_ref().map(|items| Arc::new(ItemRunner::new(items, settings, prompts.clone())));
        let (judges, network, rate_limiter) = match sibling {
            Some(RunContext { judges, network, rate_limiter, .. }) => {
                (judges.clone(), network.clone(), rate_limiter.clone())
            }
            None => (
                self.judges(common, settings, &prompts)?,
                Network::new(&settings.browser, self.browsing.proxy()?, practice::routes(practice.address)),
                replay::rate_limiter(&settings.archive, self.browsing.pace),
            ),
        };
        let mut writer = RunWriter::open(&self.folder(common), manifest, self.endpoint_moved)?;
        if !judges.is_empty() {
            writer.lock_judging().await?;
        }
        budget.carry_over(writer.run.spent_towards_cap(Spenders::All, &budget.prices)?);
        Ok(RunContext {
            writer,
            player,
            source,
            network,
            rate_limiter,
            searcher: search.searcher.clone(),
            judges,
            earlier,
            examiner,
        })
    }

    fn player(&self, common: &Common, settings: &Settings, prompts: Arc<Prompts>) -> Result<Player> {
        let name = self.model.name();
        if let Some(agent) = dialect::agent(&self.model, settings, prompts, &common.budget, self.retries)? {
            dialect::described(&agent, settings).iter().for_each(|how| say(format!("{name}: {how}.")));
            return Ok(Player::Model(agent));
        }
        ensure!(settings.search.needs_browser(), "--model {name} opens pages, so it needs --mode browse");
        if name.starts_with(OWN) {
            let own =
                common.own.clone().context("own/NAME is for a program that calls gilnun::run_with with its own agent");
            return own.map(Player::Own);
        }
        ensure!(name == REFERENCE, "--model is empty; write PROVIDER/NAME");
        common
            .jobs
            .iter()
            .filter(|job| job.task.gold().is_none())
            .try_for_each(|job| Reference::new(&job.task).map(drop))?;
        Ok(Player::Script)
    }

    /// Nothing for one who only submits the run.
    fn keys(&self) -> Option<&KeyPolicy> {
        self.fleet.temporal.is_none().then_some(&self.model.key_policy)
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

    fn judges(
        &self,
        Common { config, budget, .. }: &Common,
        settings: &Settings,
        prompts: &Arc<Prompts>,
    ) -> Result<Vec<Judge>> {
        ensure!(
            self.methods.methods.is_empty() || !self.judge.is_empty(),
            "--method needs a model; name it with --judge"
        );
        // One settings file, with its judge, may serve all of a model's suites.
        if self.judge.is_empty() || settings.items.kind.is_some_and(|kind| !kind.is_judged()) {
            return Ok(Vec::new());
        }
        let bench = |name: &String| {
            let mut judge =
                config.model(name)?.map_or_else(|| self.model.judge(name, self.judge_url.as_deref()), Ok)?;
            if config.is_typed("judge_url") {
                judge.base_url.clone_from(&self.judge_url);
            }
            self.model.bench_beside(&judge, budget)
        };
        let benches = self.judge.iter().map(bench).collect::<Result<Vec<_>>>()?;
        self.methods.judges(&self.methods.for_tasks(settings)?, &benches, prompts, self.retries)
    }

    fn settings(&self, Common { suite, search, .. }: &Common, begun: Option<&Settings>) -> Result<Settings> {
        let (limits, with_browser) = (&self.limits, search.settings.needs_browser());
        let ArchiveArgs { no_record, from_step, live, .. } = self.archive;
        let recorded = self.archive.archive.as_deref().map(Run::open).transpose()?;
        let region = match begun.or(recorded.as_ref().map(|run| &run.manifest.settings)) {
            Some(earlier) => earlier.browser.region.clone(),
            None if with_browser && suite.items.is_none() => protocol::region(suite),
            None => Region::default(),
        };
        let mut browser = self.browsing.settings(region)?;
        browser.named_hosts_only |= search.confines;
        let begun = begun.map(|settings| &settings.agent);
        let mut agent =
            self.agent.settings(&self.model, with_browser, suite.item_kind(), begun.map(|agent| &agent.dialect))?;
        if self.model.api().is_some() {
            protocol::fill_sampling(&mut agent, suite, begun);
        }
        Ok(Settings {
            agent,
            limits: Limits {
                max_steps: limits.max_steps.into(),
                max_seconds: limits.max_seconds.or(with_browser.then_some(BROWSING_SECONDS)),
                max_queue_seconds: limits.max_queue_seconds,
            },
            search: search.settings.clone(),
            browser,
            archive: ArchiveSettings { no_record, from_step, live, ..ArchiveSettings::default() },
            items: super::items::settings(self, suite),
        })
    }

    /// The same command names the same folder, which is how it resumes.
    pub fn folder(&self, Common { suite, search, has_several, .. }: &Common) -> PathBuf {
        let safe = |name: &str| trace::file_name(&name.to_lowercase().replace(['.', ':', ' '], "-"));
        let model = self.model.alias.as_deref().or(self.model.name().rsplit('/').next()).unwrap_or_default();
        if let Some(out) = &self.out {
            return if *has_several { out.join(safe(model)) } else { out.clone() };
        }
        let dialect = self.agent.unusual(&self.model).filter(|_| self.model.alias.is_none());
        let mode = if search.settings.needs_browser() { dialect } else { Some("search-only") };
        let ArchiveArgs { archive, from_step, live, .. } = &self.archive;
        let pages = archive.as_ref().map(|_| if *live { "live" } else { "archive" });
        let start = from_step.map(|step| format!("from-{step}"));
        let parts = [Some(suite.source.name.as_str()), Some(model), mode, pages, start.as_deref()];
        let whole = Path::new("traces").join(safe(&Vec::from_iter(parts.into_iter().flatten()).join("-")));
        self.shard.map_or(whole.clone(), |shard| whole.join(Shards::folder_name(shard)))
    }
}
