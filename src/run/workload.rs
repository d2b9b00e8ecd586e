//! Finds the tasks that a spec chooses, and lists the episodes to play.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use super::error::bad_input;
use super::host::Host;
use super::job::Job;
use super::spec::{AgentKind, PageSource, RunSpec, TaskSource, TaskSpec};
use crate::datasets::items::{self, ItemReadOptions, published};
use crate::datasets::{Suite, SuiteSource, TaskFilter, catalog};
use crate::domain::task::item::{ItemKind, Media};
use crate::domain::task::{Task, origin};
use crate::files::limit;
use crate::files::video::{self, FrameSelection};
use crate::store::trace::{Run, Status};
use crate::text::printable;

/// The episodes that each agent of a spec plays, and the suite that their tasks are from.
pub struct Workload {
    pub suite: Suite,
    pub jobs: Vec<Job>,
}

impl Workload {
    pub async fn load(spec: &RunSpec, host: &Host) -> Result<Self> {
        let wanted = &spec.shared.tasks;
        if let PageSource::Replay { run, .. } = &spec.shared.pages {
            return Self::of_replay(run, &wanted.only, host).map_err(bad_input);
        }
        let suite = open_suite(wanted, host).await?;
        let tasks: Vec<Arc<Task>> = select(&suite, wanted)?.into_iter().map(Arc::new).collect();
        let episodes = tasks.len() * wanted.repeat as usize * spec.agents.len();
        if episodes > limit::MAX_EPISODES {
            let cause = format!("{episodes} episodes are over the limit of {}", limit::MAX_EPISODES);
            return Err(bad_input(anyhow!("{cause}; lower --repeat, or choose fewer tasks or models")));
        }
        for agent in &spec.agents {
            if let Some(warning) = origin::bias_warning(&agent.model.name, tasks.iter().map(Arc::as_ref)) {
                tracing::warn!("{warning}");
            }
        }
        let uploads = BTreeSet::from_iter(tasks.iter().flat_map(|task| &task.files).map(|file| file.path.as_str()));
        if !uploads.is_empty() {
            let paths = printable(&Vec::from_iter(uploads).join(", "), 1000);
            host.say(format!("The tasks may upload these files from their folder: {paths}."));
        }
        // Every task comes before any repeat, so that a run that is cut short still covers the suite.
        let mut jobs = Vec::new();
        for repeat in 1..=wanted.repeat {
            jobs.extend(tasks.iter().map(|task| Job { task: task.clone(), repeat }));
        }
        Ok(Self { suite, jobs })
    }

    /// Jobs that are from no task file. More may be added to their run later.
    pub fn supplied(source: SuiteSource, jobs: Vec<Job>) -> Self {
        Self { suite: Suite { source, tasks: Vec::new(), items: None }, jobs }
    }

    fn of_replay(folder: &Path, only: &[String], host: &Host) -> Result<Self> {
        let run = Run::open_with_content(folder)?;
        ensure!(run.manifest.settings.items.kind.is_none(), "items open no pages, so there is nothing to replay");
        let (lost, episodes): (Vec<_>, Vec<_>) =
            run.episodes(only)?.into_iter().partition(|episode| episode.outcome.status() == Status::Error);
        if !lost.is_empty() {
            host.say(format!("Lost by the harness, and so not replayed: {}.", lost.len()));
        }
        ensure!(!episodes.is_empty(), "{} has no finished episode to replay", folder.display());
        let jobs = episodes.into_iter().map(|episode| Job { task: episode.task.into(), repeat: episode.repeat });
        Ok(Self::supplied(run.manifest.suite, jobs.collect()))
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.jobs.iter().map(|job| job.task.as_ref())
    }

    /// If the tasks are items, checks that the spec suits them, and downloads their pictures and videos.
    pub async fn prepare_items(&self, spec: &RunSpec, host: &Host) -> Result<()> {
        let Some(kind) = self.suite.item_kind() else { return Ok(()) };
        ensure!(matches!(spec.shared.pages, PageSource::Live), "items open no pages; leave out --archive");
        ensure!(
            spec.agents.iter().all(|agent| agent.model.kind() != AgentKind::Own),
            "an agent of your own needs a browser, which items do not have"
        );
        if spec.shared.tasks.frames == Some(FrameSelection::Annotated)
            && let Some(task) = self.tasks().find(|task| lacks_keyframes(task))
        {
            bail!("the video of {} has no keyframes; choose other --frames, or other videos with --category", task.id);
        }
        if kind == ItemKind::Video {
            video::require_ffmpeg().await?;
        }
        let tasks: Vec<&Task> = self.tasks().collect();
        published::fetch_media(&self.suite, &tasks, || host.hub()).await
    }
}

fn lacks_keyframes(task: &Task) -> bool {
    let media = task.brief.exhibit.as_ref().map(|exhibit| &exhibit.media);
    matches!(media, Some(Media::Video { keyframes, .. }) if keyframes.is_empty())
}

/// Reads the whole suite. A name in the catalog wins over a file of that name, which `./NAME` reaches.
pub async fn open_suite(wanted: &TaskSpec, host: &Host) -> Result<Suite> {
    let name = match &wanted.source {
        TaskSource::Suite(name) => name,
        TaskSource::Single { instruction, url } => return Suite::single(instruction, url).map_err(bad_input),
        TaskSource::Supplied => return Err(bad_input(anyhow!("the run has no tasks; name a task file or a suite"))),
    };
    let entries = catalog::entries()?;
    let cache = host.cache();
    let reading = ItemReadOptions { cache: cache.as_deref(), box_form: wanted.bbox };
    if let Some(entry) = entries.iter().find(|entry| name.as_os_str() == entry.name.as_str()) {
        return entry.open(&host.hub()?, wanted.refresh, reading).await;
    }
    if !name.exists() {
        let names = entries.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(bad_input(anyhow!("{} is neither a file nor one of the suites: {names}", name.display())));
    }
    match items::open(name, reading).map_err(bad_input)? {
        Some(items) => Ok(items),
        None => Suite::read(name).map_err(bad_input),
    }
}

/// Reads a whole suite by its name or its path.
pub async fn open_named_suite(name: &Path, host: &Host) -> Result<Suite> {
    open_suite(&TaskSpec { source: TaskSource::Suite(name.to_owned()), ..TaskSpec::default() }, host).await
}

/// The tasks of the suite that the spec chooses.
pub fn select(suite: &Suite, wanted: &TaskSpec) -> Result<Vec<Task>> {
    let filter = TaskFilter {
        ids: wanted.only.clone(),
        levels: wanted.levels.clone(),
        types: wanted.types.clone(),
        categories: wanted.categories.clone(),
        splits: wanted.splits.clone(),
        limit: wanted.limit,
    };
    let mut tasks = filter.apply(&suite.tasks).map_err(bad_input)?;
    if let Some(shard) = wanted.shard {
        shard.retain_own(&mut tasks, &suite.tasks);
    }
    Ok(tasks)
}
