//! A job is one episode to play. A [`Worker`] makes attempts at it until one is final, and has that one judged.
//! It knows nothing of other jobs.

mod attempt;
mod context;

use std::sync::Arc;

use anyhow::{Context, Result};

pub use attempt::Attempt;
pub use context::{BrowserSetup, Driver, EpisodeKind, Pages, RunContext};

use super::frontend::FinishedEpisode;
use super::offline::ItemRunner;
use super::replay::OriginalEpisode;
use crate::domain::task::Task;
use crate::domain::verdict::Verdict;
use crate::env::browser::Browser;
use crate::env::{EnvResult, StepListener};
use crate::eval::judge;
use crate::store::trace::{Episode, EpisodeId, ErrorSource, Outcome, Recorder};
use crate::text::printable;

/// The number of attempts at an episode in which the browser keeps failing.
const MAX_BROWSER_ATTEMPTS: usize = 3;
const CANNOT_WRITE: &str = "cannot write the trace; check the disk's free space";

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
        match &context.kind {
            EpisodeKind::Item(runner) => run_item(runner, context, job, on_step).await,
            EpisodeKind::Browser(_) | EpisodeKind::SearchOnly => self.run_episode(context, job, on_step).await,
        }
    }

    async fn run_episode(&mut self, context: &RunContext, job: &Job, on_step: StepListener) -> Result<FinishedEpisode> {
        self.browser.take_if(|browser| browser.settings != context.settings().browser);
        let original = job.original(context)?;
        let mut attempt = Attempt::new(context, job, original.as_ref());
        let mut attempts = 0;
        loop {
            attempts += 1;
            let browser = match self.browser.take() {
                None => context.launch_browser().await?,
                spare => spare,
            };
            let EnvResult { episode, verdict, recorder, browser } =
                attempt.play(browser, on_step.clone()).await.map_err(explain_disk_error)?;
            self.browser = browser;
            match &episode.outcome {
                Outcome::Error { culprit: ErrorSource::Browser, message } if attempts < MAX_BROWSER_ATTEMPTS => {
                    tracing::warn!("{}: {message}; starting the episode again", printable(&job.task.id, 60));
                }
                _ if episode.has_diverged() && !attempt.is_paced => attempt.is_paced = true,
                _ => return save_and_judge(context, recorder, episode, verdict).await,
            }
            recorder.abandon(&episode).context(CANNOT_WRITE)?;
        }
    }
}

async fn run_item(
    runner: &ItemRunner,
    context: &RunContext,
    job: &Job,
    on_step: StepListener,
) -> Result<FinishedEpisode> {
    let mut recorder = context.writer.begin_attempt(&job.episode_id()).context(CANNOT_WRITE)?;
    let model = if let Driver::Model(agent) = &context.driver { Some(context.with_ledger(agent)) } else { None };
    let played = runner.play(context.run(), &job.task, model, &mut recorder, on_step).await;
    let (episode, verdict) = played.map_err(explain_disk_error)?;
    let episode = Episode { repeat: job.repeat, attempt: recorder.attempt, ..episode };
    save_and_judge(context, recorder, episode, verdict).await
}

/// Marks the attempt as final, and only then asks the run's judges about it.
pub async fn save_and_judge(
    context: &RunContext,
    recorder: Recorder,
    episode: Episode,
    verdict: Option<Verdict>,
) -> Result<FinishedEpisode> {
    // Items finish so fast that waiting for the disk would hold up the other jobs.
    tokio::task::block_in_place(|| recorder.finish(&episode, verdict.as_ref())).context(CANNOT_WRITE)?;
    let results = judge::judge_episode(&context.judges, context.run(), &episode).await?;
    let verdicts: Vec<Verdict> = verdict.into_iter().chain(results.into_iter().map(|result| result.verdict)).collect();
    Ok(FinishedEpisode::new(episode, &verdicts))
}

fn explain_disk_error(error: anyhow::Error) -> anyhow::Error {
    if error.is::<std::io::Error>() { error.context(CANNOT_WRITE) } else { error }
}
