//! A job is one episode to play. A [`Worker`] makes attempts at it until one is final, and has that one judged.
//! It knows nothing of other jobs.

mod attempt;
mod context;
mod machine;

use std::io;
use std::sync::Arc;

use anyhow::{Result, ensure};

pub use attempt::Attempt;
pub use context::{BrowserSetup, Driver, EpisodeKind, Pages, RunContext};
pub use machine::{Machine, lacks_descriptors};

use super::frontend::FinishedEpisode;
use super::offline::ItemRunner;
use super::replay::OriginalEpisode;
use crate::domain::task::Task;
use crate::domain::verdict::Verdict;
use crate::env::browser::Browser;
use crate::env::{EnvResult, StepListener};
use crate::eval::judge::{self, JudgeResult};
use crate::files::descriptors;
use crate::store::trace::{Episode, EpisodeId, ErrorSource, Outcome, Recorder};
use crate::text::printable;

/// An episode is lost when the browser has failed in this many attempts. Its pages are then the likely cause.
const MAX_BROWSER_FAILURES: usize = 3;
/// It is also lost when this machine's trouble or a provider's outage has ended this many attempts.
const MAX_DISTURBANCES: usize = 10;

#[derive(Debug, Clone)]
pub struct Job {
    /// The task is shared with its other repeats and agents.
    pub task: Arc<Task>,
    /// Counted from 1.
    pub repeat: u32,
}

impl Job {
    pub fn public_site(&self) -> Option<String> {
        self.task.brief.site().filter(|site| site.public).map(|site| site.name)
    }

    pub fn episode_id(&self) -> EpisodeId {
        EpisodeId { task: self.task.id.clone(), repeat: self.repeat }
    }

    /// The earlier episode whose pages or actions this job uses again.
    pub fn original<'a>(&self, context: &'a RunContext) -> Result<Option<OriginalEpisode<'a>>> {
        let open = |run| OriginalEpisode::open(run, &context.settings().archive, &self.episode_id());
        context.pages.earlier_run().map(open).transpose()
    }
}

/// Does jobs one after another, in a browser of its own.
pub struct Worker {
    /// It is started when it is first needed, and again after it fails.
    pub browser: Option<Browser>,
}

impl Worker {
    /// An error means that the whole run must stop. The episode is then left unfinished, for the next run to play.
    pub async fn run(&mut self, context: &RunContext, job: &Job, on_step: StepListener) -> Result<FinishedEpisode> {
        let mut failures = 0;
        loop {
            let played = match &context.kind {
                EpisodeKind::Item(runner) => play_item(runner, context, job, on_step.clone()).await,
                EpisodeKind::Browser(_) | EpisodeKind::SearchOnly => self.play_episode(context, job, &on_step).await,
            };
            match played {
                Ok((episode, verdict)) => return judge_saved(context, episode, verdict).await,
                Err(error) => wait_for_descriptors(context, error, &mut failures).await?,
            }
        }
    }

    /// Makes attempts until one is final, and saves that one.
    async fn play_episode(
        &mut self,
        context: &RunContext,
        job: &Job,
        on_step: &StepListener,
    ) -> Result<(Episode, Option<Verdict>)> {
        let original = job.original(context)?;
        let mut attempt = Attempt::new(context, job, original.as_ref());
        let mut browser_failures = 0;
        let mut disturbances = 0;
        loop {
            let browser = self.take_browser(context).await?;
            let EnvResult { episode, verdict, recorder, browser, is_disturbed } =
                attempt.play(browser, on_step.clone()).await?;
            self.browser = browser;
            let has_browser_failed = matches!(episode.outcome, Outcome::Error { culprit: ErrorSource::Browser, .. });
            browser_failures += usize::from(has_browser_failed);
            disturbances += usize::from(is_disturbed);
            let has_attempts_left = browser_failures < MAX_BROWSER_FAILURES && disturbances < MAX_DISTURBANCES;
            if (has_browser_failed || is_disturbed) && has_attempts_left {
                let cause = episode.outcome.detail().unwrap_or_default();
                tracing::warn!("{}: {cause}; starting the episode again", printable(&job.task.id, 60));
                recorder.abandon(&episode)?;
                context.wait_for_machine().await?;
            } else if episode.has_diverged() && attempt.slow_down() {
                recorder.abandon(&episode)?;
            } else {
                save(context, recorder, &episode, verdict.as_ref()).await?;
                return Ok((episode, verdict));
            }
        }
    }

    /// Returns the last episode's browser, or a new one. A browser may be killed while it starts, so that is tried
    /// again.
    async fn take_browser(&mut self, context: &RunContext) -> Result<Option<Browser>> {
        if let Some(spare) = self.browser.take().filter(|browser| browser.settings == context.settings().browser) {
            return Ok(Some(spare));
        }
        for _ in 1..MAX_BROWSER_FAILURES {
            match context.launch_browser().await {
                Err(error) if !lacks_descriptors(&error) => tracing::warn!("{error:#}; starting another browser"),
                launched => return launched,
            }
        }
        context.launch_browser().await
    }
}

async fn play_item(
    runner: &ItemRunner,
    context: &RunContext,
    job: &Job,
    on_step: StepListener,
) -> Result<(Episode, Option<Verdict>)> {
    let mut recorder = context.writer.begin_attempt(&job.episode_id())?;
    let model = if let Driver::Model(agent) = &context.driver { Some(context.with_ledger(agent)) } else { None };
    let (episode, verdict) = runner.play(context.run(), &job.task, model, &mut recorder, on_step).await?;
    let episode = Episode { repeat: job.repeat, attempt: recorder.attempt, ..episode };
    save(context, recorder, &episode, verdict.as_ref()).await?;
    Ok((episode, verdict))
}

/// Marks the attempt as final.
pub async fn save(
    context: &RunContext,
    recorder: Recorder,
    episode: &Episode,
    verdict: Option<&Verdict>,
) -> Result<()> {
    let mut failures = 0;
    // Items finish so fast that waiting for the disk would hold up the other jobs.
    while let Err(error) = tokio::task::block_in_place(|| recorder.finish(episode, verdict)) {
        wait_for_descriptors(context, error.into(), &mut failures).await?;
    }
    Ok(())
}

/// Asks the run's judges about an episode that is saved. `verdict` is the one that needed no model.
pub async fn judge_saved(context: &RunContext, episode: Episode, verdict: Option<Verdict>) -> Result<FinishedEpisode> {
    let mut failures = 0;
    let results = loop {
        match judge::judge_episode(&context.judges, context.run(), &episode).await {
            Ok(results) => break results,
            Err(error) => wait_for_descriptors(context, error, &mut failures).await?,
        }
    };
    for JudgeResult { verdict, .. } in results.iter().filter(|result| !result.verdict.is_complete()) {
        let reason = printable(&verdict.reasons.concat(), 400);
        tracing::warn!("{}: {} gave no ruling, since {reason}", episode.id().name(), verdict.judge.name);
    }
    let verdicts: Vec<Verdict> = verdict.into_iter().chain(results.into_iter().map(|result| result.verdict)).collect();
    Ok(FinishedEpisode::new(episode, &verdicts))
}

/// Returns when work that failed for lack of file descriptors may be tried again. Any other error is passed on.
pub async fn wait_for_descriptors(context: &RunContext, error: anyhow::Error, failures: &mut usize) -> Result<()> {
    if !lacks_descriptors(&error) {
        let is_about_trace = error.chain().next().is_some_and(|outermost| outermost.is::<io::Error>());
        return Err(if is_about_trace {
            error.context("cannot write the trace; check the disk's free space")
        } else {
            error
        });
    }
    *failures += 1;
    ensure!(*failures < MAX_DISTURBANCES, "{error:#}; {}", descriptors::REMEDY);
    tracing::warn!("{error:#}; {}. Trying again", descriptors::REMEDY);
    context.wait_for_machine().await
}
