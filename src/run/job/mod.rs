//! One unit of work: makes attempts at an episode until one stands, and has it ruled on.

mod attempt;
mod rescore;

use std::sync::Arc;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use crate::agent::{AgentFactory, ModelAgent};
use crate::domain::settings::Settings;
use crate::domain::task::Task;
use crate::domain::verdict::{Verdict, VerdictSelector};
use crate::env::RateLimiter;
use crate::env::browser::{Browser, BrowserSource, Network, Timeouts};
use crate::env::search::Searcher;
use crate::eval::judge::{self, Judge};
use crate::run::offline::ItemRunner;
use crate::run::replay::OriginalEpisode;
use crate::store::trace::{Episode, EpisodeId, ErrorSource, Outcome, Run, RunWriter, Step};
use crate::text;
use attempt::Attempt;
pub use rescore::{Rescored, rescore};

/// Attempts at an episode that the browser keeps losing.
const BROWSER_ATTEMPTS: usize = 3;
const CANNOT_WRITE: &str = "cannot write the trace; check the disk's free space";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    /// Shared with its other repeats and models.
    pub task: Arc<Task>,
    pub repeat: u32,
}

impl Job {
    pub fn public_site(&self) -> Option<String> {
        self.task.brief.site().filter(|site| site.public).map(|site| site.name)
    }

    pub fn episode_id(&self) -> EpisodeId {
        EpisodeId { task: self.task.id.clone(), repeat: self.repeat }
    }
}

/// What all of a run's workers share.
pub struct RunContext {
    pub writer: RunWriter,
    pub player: Player,
    /// Absent in search-only mode, and for items.
    pub source: Option<BrowserSource>,
    pub network: Arc<Network>,
    pub rate_limiter: Arc<RateLimiter>,
    pub searcher: Option<Arc<Searcher>>,
    pub judges: Vec<Judge>,
    /// The run whose pages or actions are used again.
    pub earlier: Option<Run>,
    /// Present if the tasks are items.
    pub examiner: Option<Arc<ItemRunner>>,
}

#[derive(Clone)]
pub enum Player {
    /// The tasks' own solutions, or in a replay the earlier run's actions.
    Script,
    Model(ModelAgent),
    Own(AgentFactory),
}

impl RunContext {
    pub fn settings(&self) -> &Settings {
        &self.writer.run.manifest.settings
    }

    /// Nothing in a run that needs no browser.
    pub async fn launch(&self) -> Result<Option<Browser>> {
        let Some(source) = &self.source else { return Ok(None) };
        Ok(Some(Browser::launch(source, &self.settings().browser, self.network.clone(), Timeouts::default()).await?))
    }

    /// Has the agent's next calls fail if its server no longer has the model that began the run.
    pub fn expect_same_model(&self) -> Result<()> {
        if let Player::Model(agent) = &self.player
            && let Some(name) = self.writer.run.served_model()?
        {
            agent.model.note_served(&name)?;
        }
        Ok(())
    }

    /// With the ledger of this run.
    fn enter(&self, agent: &ModelAgent) -> ModelAgent {
        let mut agent = agent.clone();
        agent.ledger = self.writer.run.ledger(None);
        agent
    }

    async fn examine(&self, examiner: &ItemRunner, job: &Job, on_step: &(dyn Fn(&Step) + Sync)) -> Result<Finished> {
        let mut recorder = self.writer.begin(&job.episode_id()).context(CANNOT_WRITE)?;
        let model = if let Player::Model(agent) = &self.player { Some(self.enter(agent)) } else { None };
        let examined = examiner.examine(&self.writer.run, &job.task, model, &mut recorder, on_step).await;
        let (episode, verdict) = examined.map_err(name_disk_trouble)?;
        let episode = Episode { repeat: job.repeat, attempt: recorder.attempt, ..episode };
        // Items come so fast that waiting for the disk would hold up the other jobs.
        tokio::task::block_in_place(|| recorder.finish(&episode, verdict.as_ref())).context(CANNOT_WRITE)?;
        self.judge(Finished { episode, verdict }).await
    }

    /// The episode is safe on disk before any model is asked about it.
    async fn judge(&self, Finished { episode, verdict }: Finished) -> Result<Finished> {
        let rulings = judge::judge_episode(&self.judges, &self.writer.run, &episode).await?;
        let verdicts = Vec::from_iter(verdict.into_iter().chain(rulings.into_iter().map(|ruled| ruled.verdict)));
        Ok(Finished::with_counted(episode, &verdicts))
    }
}

/// Does jobs one after another, in a browser of its own.
pub struct Worker {
    /// Started when it is first needed, and again after any trouble.
    pub browser: Option<Browser>,
}

pub struct Finished {
    pub episode: Episode,
    pub verdict: Option<Verdict>,
}

impl Finished {
    pub fn with_counted(episode: Episode, verdicts: &[Verdict]) -> Self {
        Self { episode, verdict: VerdictSelector::of_episode(verdicts).verdict(verdicts).cloned() }
    }
}

impl Worker {
    /// An error means that the whole run must stop. The episode is then left unfinished, for the next run to take up.
    pub async fn run(
        &mut self,
        workshop: &RunContext,
        job: &Job,
        on_step: crate::env::StepListener,
    ) -> Result<Finished> {
        if let Some(examiner) = &workshop.examiner {
            return workshop.examine(examiner, job, &*on_step).await;
        }
        self.browser.take_if(|browser| browser.settings != workshop.settings().browser);
        let mut attempts = 0;
        let (archive, episode_id) = (&workshop.settings().archive, job.episode_id());
        let original =
            workshop.earlier.as_ref().map(|run| OriginalEpisode::open(run, archive, &episode_id)).transpose()?;
        // Only an offline replay can be tried at full speed first, since a second try costs nothing and sends nothing.
        let mut is_paced = archive.live || archive.from_step.is_some();
        loop {
            attempts += 1;
            let mut browser = match self.browser.take() {
                None => workshop.launch().await?,
                spare => spare,
            };
            let attempt = Attempt { context: workshop, job, original: original.as_ref(), is_paced };
            let result = attempt.play(browser.as_mut(), on_step.clone()).await.map_err(name_disk_trouble)?;
            self.browser = browser.filter(|_| result.browser_is_healthy);
            let recorder = result.recorder;
            let finished = Finished { episode: result.episode, verdict: result.verdict };
            match &finished.episode.outcome {
                Outcome::Error { culprit: ErrorSource::Browser, message } if attempts < BROWSER_ATTEMPTS => {
                    tracing::warn!("{}: {message}; starting the episode again", text::printable(&job.task.id, 60));
                }
                _ if finished.episode.has_diverged() && !is_paced => is_paced = true,
                _ => {
                    recorder.finish(&finished.episode, finished.verdict.as_ref()).context(CANNOT_WRITE)?;
                    return workshop.judge(finished).await;
                }
            }
            recorder.abandon(&finished.episode).context(CANNOT_WRITE)?;
        }
    }
}

fn name_disk_trouble(error: anyhow::Error) -> anyhow::Error {
    if error.is::<std::io::Error>() { error.context(CANNOT_WRITE) } else { error }
}
