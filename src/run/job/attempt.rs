//! One attempt at a job: opens an [`Env`] for it, and turns the finished `Env` into an episode with its verdict.

use std::sync::Arc;

use anyhow::Result;

use super::Job;
use super::context::{Driver, Pages, RunContext};
use crate::agent::{self, Agent, Recorded, Reference};
use crate::domain::settings::Limits;
use crate::domain::task::Task;
use crate::env::browser::Browser;
use crate::env::search::SearchBudget;
use crate::env::{Env, EnvConfig, EnvResult, StepListener};
use crate::eval::judge;
use crate::run::replay::OriginalEpisode;
use crate::store::archive::{ArchiveSession, ReplayPace};

pub struct Attempt<'a> {
    context: &'a RunContext,
    job: &'a Job,
    /// The earlier episode whose pages or actions are used again.
    original: Option<&'a OriginalEpisode<'a>>,
    pace: ReplayPace,
}

impl<'a> Attempt<'a> {
    pub fn new(context: &'a RunContext, job: &'a Job, original: Option<&'a OriginalEpisode<'a>>) -> Self {
        // Only an offline replay is tried at full speed first, since a second try costs nothing and sends nothing.
        let archive = &context.settings().archive;
        let is_offline_replay = archive.replay && archive.is_offline();
        let pace =
            ReplayPace { is_paced: archive.live || archive.from_step.is_some(), replays_timers: is_offline_replay };
        Self { context, job, original, pace }
    }

    /// Makes the next attempt at a replay closer to the real time. Returns false if it cannot be any closer.
    pub fn slow_down(&mut self) -> bool {
        if !self.pace.is_paced {
            self.pace.is_paced = true;
            return true;
        }
        // A page may have needed a timer that it did not need in the recording.
        std::mem::take(&mut self.pace.replays_timers) && self.original.is_some_and(OriginalEpisode::has_timers)
    }

    /// Plays the episode with the run's own agent.
    pub async fn play(&self, browser: Option<Browser>, on_step: StepListener) -> Result<EnvResult> {
        let mut agent = self.agent()?;
        let screenshots_kept = agent.as_ref().map_or(0, |agent| agent.screenshots_needed());
        let mut env = self.start(browser, screenshots_kept, on_step).await?;
        if let Some(agent) = &mut agent {
            agent::drive(&mut env, agent.as_mut()).await?;
        }
        self.finish(env).await
    }

    /// Opens the start page, and repeats those of the original episode's steps that are to be repeated.
    pub async fn start(&self, browser: Option<Browser>, screenshots_kept: usize, on_step: StepListener) -> Result<Env> {
        let mut env = Env::open(self.env_config(screenshots_kept, on_step)?, browser).await;
        env.reset().await?;
        if let Some(original) = self.original {
            Recorded { steps: original.repeated(), is_paced: self.pace.is_paced }.drive(&mut env).await?;
            match self.context.pages {
                Pages::Replay(_) => env.end(original.episode.outcome.clone()),
                Pages::Archive(_) if env.view().is_some() => env.archive().stop_following_recording(),
                Pages::Archive(_) | Pages::Live => {}
            }
        }
        Ok(env)
    }

    /// Adds the comparison with the original, and the verdicts that need no model.
    pub async fn finish(&self, env: Env) -> Result<EnvResult> {
        let seed = env.archive().seed.clone();
        let is_offline = env.archive().is_offline();
        let mut result = env.finish().await?;
        result.episode.seed = seed.filter(|_| !self.context.settings().browser.no_shim);
        if let Some(original) = self.original {
            result.episode.clock = is_offline.then(|| original.episode.page_time());
            let compare = || original.compare(self.context.run(), &result.episode, result.verdict.as_ref());
            let (fidelity, picture) = tokio::task::block_in_place(compare)?.unzip();
            if let Some(picture) = picture.flatten() {
                result.recorder.save_image(&picture)?;
            }
            result.episode.replay = fidelity;
        }
        result.verdict = result.verdict.or_else(|| judge::verdict_by_matching(&result.episode));
        if let Some(fidelity) = result.episode.replay.as_ref().filter(|_| self.context.settings().archive.replay) {
            result.verdict = result.verdict.map(|verdict| fidelity.own_verdict(verdict));
        }
        Ok(result)
    }

    fn env_config(&self, screenshots_kept: usize, on_step: StepListener) -> Result<EnvConfig> {
        let settings = self.context.settings();
        let recorder = self.context.writer.begin_attempt(&self.job.episode_id())?;
        let task = self.task();
        let search = SearchBudget::new(self.context.searcher.clone(), &settings.search, &task);
        Ok(EnvConfig {
            task,
            repeat: self.job.repeat,
            limits: self.limits(),
            region: settings.browser.region.clone(),
            screenshots_kept,
            search: Arc::new(search.replaying(self.original.map_or(&[], OriginalEpisode::repeated))),
            rate_limiter: self.context.rate_limiter.clone(),
            archive: Arc::new(self.archive_session()?),
            recorder,
            on_step,
        })
    }

    /// On recorded pages, the agent is told the date on which they were recorded. A replay uploads the
    /// original's copies of the files.
    fn task(&self) -> Task {
        let settings = self.context.settings();
        let mut task = Task::clone(&self.job.task);
        if let Some(OriginalEpisode { episode, .. }) = self.original.filter(|_| settings.archive.is_offline()) {
            let recorded_on = episode.task.brief.today.unwrap_or(settings.browser.region.date_at(episode.started));
            task.brief.today.get_or_insert(recorded_on);
        }
        if let Some(original) = self.original.filter(|_| settings.archive.replay) {
            task.files = task.files.iter().map(|file| original.uploaded_copy(file)).collect();
        }
        task
    }

    /// A replay ends where its original did, and not at a limit of its own.
    fn limits(&self) -> Limits {
        let limits = self.context.settings().limits;
        match self.context.pages {
            Pages::Replay(_) => Limits { max_steps: usize::MAX, max_seconds: None, ..limits },
            Pages::Live | Pages::Archive(_) => limits,
        }
    }

    fn archive_session(&self) -> Result<ArchiveSession> {
        let settings = self.context.settings();
        let mut archive = self.context.run().archive(&self.job.episode_id());
        if let Some(original) = self.original {
            archive.bodies = archive.bodies.sharing_with(&original.archive().bodies);
            self.context.writer.pictures.offer(&original.folder());
        }
        let is_recorded = !settings.archive.no_record && settings.search.needs_browser();
        let seed = self.original.and_then(|original| original.episode.seed.clone());
        let session = ArchiveSession::new(is_recorded.then_some(archive), seed)?;
        let task = &self.job.task;
        let opened_by_check = task.rubric.check.iter().flat_map(|condition| &condition.open);
        for address in task.brief.start_url.iter().chain(opened_by_check) {
            session.secrets.lock().add_start_address(address);
        }
        match self.original {
            Some(original) => original.serve(session, self.pace),
            None => Ok(session),
        }
    }

    fn agent(&self) -> Result<Option<Box<dyn Agent>>> {
        Ok(match &self.context.driver {
            Driver::Model(agent) => Some(Box::new(self.context.with_ledger(agent))),
            Driver::Reference => Some(Box::new(Reference::new(&self.job.task)?)),
            Driver::Own(new_agent) => Some(new_agent()),
            Driver::Replay | Driver::Caller => None,
        })
    }
}
