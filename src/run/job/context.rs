//! What all the episodes of one run share.

use std::sync::Arc;

use anyhow::Result;

use super::machine::Machine;
use crate::agent::{AgentFactory, ModelAgent};
use crate::domain::settings::Settings;
use crate::env::RateLimiter;
use crate::env::browser::{Browser, BrowserSource, NetworkRules, Timeouts};
use crate::env::search::Searcher;
use crate::eval::judge::Judge;
use crate::run::offline::ItemRunner;
use crate::store::trace::{Episode, Run, RunWriter};

/// One agent's run, wired and ready to play.
pub struct RunContext {
    pub writer: RunWriter,
    pub driver: Driver,
    pub kind: EpisodeKind,
    pub pages: Pages,
    pub rate_limiter: Arc<RateLimiter>,
    /// `None` if the search budget is 0.
    pub searcher: Option<Arc<Searcher>>,
    pub judges: Vec<Judge>,
    pub machine: Arc<Machine>,
}

/// Who chooses the actions.
#[derive(Clone)]
pub enum Driver {
    Model(ModelAgent),
    /// The tasks' own solutions.
    Reference,
    Own(AgentFactory),
    /// The actions of the replayed run.
    Replay,
    /// A program that steps each `Env` itself.
    Caller,
}

/// What an episode is played in.
#[derive(Clone)]
pub enum EpisodeKind {
    Browser(Arc<BrowserSetup>),
    SearchOnly,
    /// An offline item, which is one step on a picture or a video.
    Item(Arc<ItemRunner>),
}

pub struct BrowserSetup {
    pub source: BrowserSource,
    pub network: Arc<NetworkRules>,
    pub timeouts: Timeouts,
}

/// Where pages come from. It is a spec's `PageSource`, with the earlier run opened.
#[derive(Clone)]
pub enum Pages {
    Live,
    Archive(Run),
    Replay(Run),
}

impl Pages {
    /// The run whose pages or actions are used again.
    pub fn earlier_run(&self) -> Option<&Run> {
        match self {
            Self::Live => None,
            Self::Archive(run) | Self::Replay(run) => Some(run),
        }
    }
}

impl RunContext {
    pub fn run(&self) -> &Run {
        &self.writer.run
    }

    pub fn settings(&self) -> &Settings {
        &self.writer.run.manifest.settings
    }

    /// Returns `None` for a run that needs no browser.
    pub async fn launch_browser(&self) -> Result<Option<Browser>> {
        let EpisodeKind::Browser(setup) = &self.kind else { return Ok(None) };
        let BrowserSetup { source, network, timeouts } = setup.as_ref();
        Ok(Some(Browser::launch(source, &self.settings().browser, network.clone(), timeouts.clone()).await?))
    }

    /// Returns `None` if the run's pages do not come from the network.
    pub fn network(&self) -> Option<&Arc<NetworkRules>> {
        match &self.kind {
            EpisodeKind::Browser(setup) if !self.settings().archive.is_offline() => Some(&setup.network),
            _ => None,
        }
    }

    /// Returns when this machine can play episodes again. An error means that the run must stop.
    pub async fn wait_for_machine(&self) -> Result<()> {
        self.machine.wait_until_usable(self.network()).await
    }

    /// A copy of the agent for one episode, whose calls are entered in this run's ledger.
    pub fn with_ledger(&self, agent: &ModelAgent) -> ModelAgent {
        let mut agent = agent.clone();
        agent.ledger = self.run().ledger(None);
        agent
    }

    /// Notes the site of an episode that was played earlier or elsewhere, so that it can show whether the network works.
    pub fn note_reached_site(&self, episode: &Episode) {
        if let Some(network) = self.network()
            && let Some(start) = &episode.task.brief.start_url
            && !episode.outcome.is_lost()
        {
            network.note_reached(start);
        }
    }

    /// Makes the agent's next calls fail if its server no longer has the model that began the run.
    pub fn expect_same_model(&self) -> Result<()> {
        if let Driver::Model(agent) = &self.driver
            && let Some(name) = self.run().served_model()?
        {
            agent.model.note_served_model(&name)?;
        }
        Ok(())
    }
}
