//! Works out everything about a run that needs no key and no browser: its folder, its settings and its manifest.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::agents::{self, AgentInput};
use super::services::Services;
use super::{Overrides, folders, search};
use crate::agent::dialect::{self, Dialect};
use crate::datasets::protocol;
use crate::domain::region::Region;
use crate::domain::settings::{
    ArchiveSettings, BrowserSettings, ItemSettings, Limits, SearchSettings, Settings, Viewport,
};
use crate::domain::task::item::ItemKind;
use crate::model::prompt::Prompts;
use crate::run::host::Host;
use crate::run::job::{Job, Pages};
use crate::run::offline;
use crate::run::replay::OriginalEpisode;
use crate::run::spec::{AgentKind, AgentSpec, PageSource, RunSpec, defaults};
use crate::run::workload::Workload;
use crate::store::trace::{Manifest, Run, Shards};

/// One agent's run, before anything is written or connected.
pub struct RunPlan<'a> {
    /// A replay has no agent.
    pub agent: Option<&'a AgentSpec>,
    pub folder: PathBuf,
    pub manifest: Manifest,
    pub prompts: Arc<Prompts>,
    /// Only a model has a dialect.
    pub dialect: Option<Arc<dyn Dialect>>,
    pub pages: Pages,
}

/// The inputs from which runs are planned and wired.
#[derive(Clone, Copy)]
pub struct RunInputs<'a> {
    pub spec: &'a RunSpec,
    pub workload: &'a Workload,
    pub services: &'a Arc<Services>,
    pub host: &'a Host,
    pub overrides: &'a Overrides,
}

impl<'a> RunInputs<'a> {
    /// Plans one run for each agent, or the one run of a replay.
    pub async fn plan(self) -> Result<Vec<RunPlan<'a>>> {
        let mut plans = Vec::new();
        if let PageSource::Replay { run, live } = &self.spec.shared.pages {
            plans.push(self.plan_replay(run, *live)?);
        }
        for (index, agent) in self.spec.agents.iter().enumerate() {
            plans.push(self.plan_agent(agent, self.overrides.resumed.get(index)).await?);
        }
        let folders: HashSet<_> = plans.iter().map(|plan| &plan.folder).collect();
        ensure!(
            folders.len() == plans.len(),
            "two of the models would share a folder; give them different names in a settings file"
        );
        if let Some(plan) = plans.first()
            && let Some(earlier) = plan.pages.earlier_run()
        {
            self.check_earlier_run(earlier, &plan.manifest.settings.archive)?;
        }
        Ok(plans)
    }

    async fn plan_agent(self, agent: &'a AgentSpec, resumed: Option<&Settings>) -> Result<RunPlan<'a>> {
        let Workload { suite, jobs } = self.workload;
        let search = self.services.search.settings(&self.spec.shared, suite)?;
        let folder = folders::of_agent(self.spec, agent, suite, &search);
        let resumed = resumed.cloned().or_else(|| Some(Run::open_if_has_results(&folder)?.manifest.settings));
        let pages = match &self.spec.shared.pages {
            PageSource::Archive { run, .. } => Pages::Archive(Run::open_with_content(run)?),
            PageSource::Live | PageSource::Replay { .. } => Pages::Live,
        };
        let mut settings = self.settings(agent, search, resumed.as_ref(), pages.earlier_run())?;
        if let Some(earlier) = pages.earlier_run() {
            use_archive(&mut settings, earlier, agent)?;
        }
        let prompts = agents::prompts(agent, &settings.agent, self.host).await?;
        let dialect = match &self.overrides.dialect {
            Some(own) => Some(own.clone()),
            None => agent.model.api().map(|_| dialect::from_settings(&settings, prompts.clone())).transpose()?,
        };
        let digests = self.prompt_digests(&settings, dialect.as_deref(), &prompts)?;
        let mut manifest = Manifest::new(settings, suite, digests, jobs.iter().map(Job::episode_id).collect())?;
        manifest.shards = self.spec.shared.tasks.shard.map(Shards::from);
        if let Some(items) = &suite.items {
            manifest.media = items.media.digests(self.workload.tasks());
        }
        Ok(RunPlan { agent: Some(agent), folder, manifest, prompts, dialect, pages })
    }

    /// A replay has its original's settings.
    fn plan_replay(self, original_folder: &Path, live: bool) -> Result<RunPlan<'a>> {
        let original = Run::open_with_content(original_folder)?;
        let folder = folders::of_replay(self.spec, &original, live)?;
        let mut settings = original.manifest.settings.clone();
        ensure!(
            settings.search.needs_browser() || !live,
            "a search-only run opened no site, so --live has nothing to try"
        );
        settings.archive = ArchiveSettings {
            no_record: self.spec.shared.no_record,
            archive: Some(original.identity()),
            replay: true,
            from_step: None,
            live,
        };
        settings.browser.headed = false;
        settings.browser.proxy = self.proxy_address()?.filter(|_| live);
        let manifest = original.manifest.for_replay(settings, self.workload.jobs.iter().map(Job::episode_id).collect());
        let prompts = Arc::new(Prompts::load(None)?);
        Ok(RunPlan { agent: None, folder, manifest, prompts, dialect: None, pages: Pages::Replay(original) })
    }

    /// Fills in the defaults. A run that is resumed keeps the ones that it began with.
    fn settings(
        self,
        agent: &AgentSpec,
        search: SearchSettings,
        resumed: Option<&Settings>,
        archive: Option<&Run>,
    ) -> Result<Settings> {
        let shared = &self.spec.shared;
        let suite = &self.workload.suite;
        let input = match suite.item_kind() {
            Some(kind) => AgentInput::Item(kind),
            None if search.needs_browser() => AgentInput::Browser,
            None => AgentInput::Text,
        };
        let default_region = match resumed.or(archive.map(|run| &run.manifest.settings)) {
            Some(earlier) => earlier.browser.region.clone(),
            None if input == AgentInput::Browser => protocol::default_region(suite),
            None => Region::default(),
        };
        let browser = self.browser_settings(agent.viewport, default_region)?;
        let resumed_agent = resumed.map(|settings| &settings.agent);
        let mut agent_settings = agents::settings(agent, input, resumed_agent.map(|agent| &agent.dialect), self.host)?;
        if agent.model.api().is_some() {
            protocol::fill_sampling(&mut agent_settings, suite, resumed_agent);
        }
        let mut limits = Limits {
            max_steps: shared.limits.max_steps,
            max_seconds: shared.limits.max_seconds,
            max_queue_seconds: shared.limits.max_queue_seconds,
        };
        if self.overrides.no_default_limits {
            agent_settings.max_tokens = agent.model.max_tokens;
        } else if input != AgentInput::Text {
            limits.max_seconds.get_or_insert(defaults::MAX_SECONDS_WITH_BROWSER);
        }
        let mut archive = ArchiveSettings { no_record: shared.no_record, ..ArchiveSettings::default() };
        if let PageSource::Archive { from_step, live, .. } = shared.pages {
            archive = ArchiveSettings { from_step, live, ..archive };
        }
        Ok(Settings { agent: agent_settings, limits, search, browser, archive, items: self.item_settings() })
    }

    fn browser_settings(self, viewport: Viewport, default_region: Region) -> Result<BrowserSettings> {
        let wanted = &self.spec.shared.browser;
        ensure!(
            !wanted.headed || self.host.has_display(),
            "--headed needs a display, and DISPLAY is not set; on a server, start gilnun with xvfb-run"
        );
        let mut allow_host = wanted.allow_host.clone();
        allow_host.sort();
        let is_confined = search::confines_browser(&self.spec.shared.search, &self.workload.suite)?;
        Ok(BrowserSettings {
            viewport,
            region: wanted.region(default_region)?,
            dialogs: wanted.dialogs,
            allow_host,
            resolve: wanted.resolve.clone(),
            named_hosts_only: wanted.named_hosts_only || is_confined,
            allow_commit: wanted.allow_commit,
            no_shim: wanted.no_shim,
            headed: wanted.headed,
            user_agent: wanted.user_agent.clone(),
            proxy: self.proxy_address()?,
            ignore_certificate_errors: wanted.ignore_certificate_errors,
        })
    }

    fn proxy_address(self) -> Result<Option<String>> {
        Ok(self.host.proxy(self.spec.shared.browser.proxy.as_deref())?.map(|proxy| proxy.address()))
    }

    fn item_settings(self) -> ItemSettings {
        let Some(items) = &self.workload.suite.items else { return ItemSettings::default() };
        ItemSettings {
            kind: Some(items.kind),
            bbox: items.box_form,
            frames: (items.kind == ItemKind::Video).then(|| self.spec.shared.tasks.frames.unwrap_or_default()),
            types_at_focus: items.types_at_focus,
        }
    }

    /// The hashes of all the prompts that the run uses.
    fn prompt_digests(
        self,
        settings: &Settings,
        dialect: Option<&dyn Dialect>,
        prompts: &Prompts,
    ) -> Result<BTreeMap<String, String>> {
        let mut digests = self.overrides.prompt_digests.clone();
        if let Some(dialect) = dialect.filter(|_| settings.items.kind.is_none_or(ItemKind::expects_action)) {
            digests.extend(dialect.digests());
        }
        if let Some(kind) = settings.items.kind {
            digests.extend(offline::digests(kind, prompts)?);
        }
        Ok(digests)
    }

    /// Finds any job that the earlier run cannot serve, before a browser starts. It asks the user before actions are
    /// repeated on public sites.
    fn check_earlier_run(self, earlier: &Run, settings: &ArchiveSettings) -> Result<()> {
        let mut on_public_sites = 0;
        for job in &self.workload.jobs {
            let original = earlier.skip_damaged(OriginalEpisode::open(earlier, settings, &job.episode_id()))?;
            on_public_sites += usize::from(original.is_some_and(|original| original.is_public()));
        }
        if !settings.live || on_public_sites == 0 || self.spec.execution.resend_forms {
            return Ok(());
        }
        let payments =
            if earlier.manifest.settings.browser.allow_commit { " That run had --allow-commit." } else { "" };
        self.host.frontend.confirm(&format!(
            "{on_public_sites} of these episodes will act on public sites, and send their forms again.{payments}"
        ))
    }
}

/// Ties the settings to the run whose pages or actions are used again.
fn use_archive(settings: &mut Settings, earlier: &Run, agent: &AgentSpec) -> Result<()> {
    let theirs = &earlier.manifest.settings;
    settings.archive.archive = Some(earlier.identity());
    if settings.archive.from_step.is_some() {
        ensure!(
            agent.model.kind() != AgentKind::Reference,
            "a solution begins at its first move, so --from-step needs a model"
        );
        ensure!(
            theirs.browser.viewport == settings.browser.viewport && theirs.search.mode == settings.search.mode,
            "the actions of {} need the --viewport ({}) and the --mode that it had",
            earlier.folder.display(),
            theirs.browser.viewport
        );
    } else {
        ensure!(
            settings.search.needs_browser(),
            "search-only mode opens no pages; to meet that run's results, give --reuse-searches"
        );
    }
    // With no network these hosts reach nothing, and without them some recorded pages would be refused.
    if !settings.archive.live {
        let own = settings.browser.allow_host.clone();
        settings
            .browser
            .allow_host
            .extend(theirs.browser.allow_host.iter().filter(|host| !own.contains(host)).cloned());
    }
    Ok(())
}
