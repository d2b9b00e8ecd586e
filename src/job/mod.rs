//! One unit of work: makes attempts at an episode until one stands, and has it ruled on.

mod attempt;
mod check;
mod rescore;

use std::sync::Arc;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use crate::agent::{Factory, ModelAgent};
use crate::browser::{Browser, Network, Source};
use crate::episode::Pacer;
use crate::judge::{self, Judge};
use crate::offline::Examiner;
use crate::replay::Original;
use crate::search::Searcher;
use crate::settings::Settings;
use crate::task::Task;
use crate::text;
use crate::trace::{Culprit, Episode, Outcome, Run, Slot, Step, Writer};
use crate::verdict::{Counting, Verdict};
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

    pub fn slot(&self) -> Slot {
        Slot { task: self.task.id.clone(), repeat: self.repeat }
    }
}

/// What all of a run's workers share.
pub struct Workshop {
    pub writer: Writer,
    pub player: Player,
    /// Absent in search-only mode, and for items.
    pub source: Option<Source>,
    pub network: Arc<Network>,
    pub pacer: Arc<Pacer>,
    pub searcher: Option<Arc<Searcher>>,
    pub judges: Vec<Judge>,
    /// The run whose pages or actions are used again.
    pub earlier: Option<Run>,
    /// Present if the tasks are items.
    pub examiner: Option<Arc<Examiner>>,
}

#[derive(Clone)]
pub enum Player {
    /// The tasks' own solutions, or in a replay the earlier run's actions.
    Script,
    Model(ModelAgent),
    Own(Factory),
}

impl Workshop {
    pub fn settings(&self) -> &Settings {
        &self.writer.run.manifest.settings
    }

    /// Nothing in a run that needs no browser.
    pub async fn launch(&self) -> Result<Option<Browser>> {
        let Some(source) = &self.source else { return Ok(None) };
        Ok(Some(Browser::launch(source, &self.settings().browser, self.network.clone()).await?))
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
        ModelAgent { ledger: self.writer.run.ledger(None), ..agent.clone() }
    }

    async fn examine(&self, examiner: &Examiner, job: &Job, on_step: &(dyn Fn(&Step) + Sync)) -> Result<Finished> {
        let mut recorder = self.writer.begin(&job.slot()).context(CANNOT_WRITE)?;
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
        let rulings = judge::sit(&self.judges, &self.writer.run, &episode).await?;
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
        Self { episode, verdict: Counting::of_episode(verdicts).verdict(verdicts).cloned() }
    }
}

impl Worker {
    /// An error means that the whole run must stop. The episode is then left unfinished, for the next run to take up.
    pub async fn run(&mut self, workshop: &Workshop, job: &Job, on_step: &(dyn Fn(&Step) + Sync)) -> Result<Finished> {
        if let Some(examiner) = &workshop.examiner {
            return workshop.examine(examiner, job, on_step).await;
        }
        self.browser.take_if(|browser| browser.settings != workshop.settings().browser);
        let mut attempts = 0;
        let (archive, slot) = (&workshop.settings().archive, job.slot());
        let original = workshop.earlier.as_ref().map(|run| Original::open(run, archive, &slot)).transpose()?;
        // Only an offline replay can be tried at full speed first, since a second try costs nothing and sends nothing.
        let mut is_paced = archive.live || archive.from_step.is_some();
        loop {
            attempts += 1;
            let mut recorder = workshop.writer.begin(&slot).context(CANNOT_WRITE)?;
            let attempt = Attempt { workshop, job, original: original.as_ref(), is_paced };
            let finished = attempt.make(&mut self.browser, &mut recorder, on_step).await.map_err(name_disk_trouble)?;
            match &finished.episode.outcome {
                Outcome::Error { culprit: Culprit::Browser, message } if attempts < BROWSER_ATTEMPTS => {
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
