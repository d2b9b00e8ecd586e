//! [`Env`] is one episode: it shows the agent a page, carries out its actions, applies every limit and writes the
//! trace. It does not know who is acting.

pub mod browser;
pub mod practice;
pub mod search;

mod act;
mod check;
mod disturbance;
mod finish;
mod observe;
mod rate_limit;
mod site_faults;
mod stall;
mod upload;
mod view;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::Timestamp;

pub use finish::EnvResult;
pub use rate_limit::RateLimiter;
#[cfg(feature = "temporal")]
pub use rate_limit::SharedRateLimiter;
pub use view::{PastAction, PastStep, Screen, ShownSearch, View};

use crate::domain::action::Action;
use crate::domain::observation::Observation;
use crate::domain::region::Region;
use crate::domain::settings::Limits;
use crate::domain::task::{Brief, Task};
use crate::store::archive::ArchiveSession;
use crate::store::trace::{EpisodeId, ErrorSource, Limit, Outcome, Recorder, Step, Timings, Totals, Turn};
use browser::{Browser, BrowserContext, BrowserError};
use search::SearchBudget;
use site_faults::SiteFaults;
use stall::StallMonitor;

/// This many unreadable replies in a row end the episode.
const MAX_UNREADABLE_REPLIES: usize = 5;

/// One attempt at one task. After it is reset, call [`step`](Self::step) for as long as it has a
/// [`view`](Self::view), and then finish it. A program gets one from [`ManualRun`](crate::ManualRun).
///
/// A failure of the site or the browser ends the episode, and is its outcome. The methods return an error only if
/// the whole run must stop, as when the disk is full.
pub struct Env {
    config: EnvConfig,
    /// The task as the agent may know it.
    brief: Brief,
    /// The episode's own tabs and cookies. It is `None` in search-only mode.
    context: Option<BrowserContext>,
    /// The browser that holds that context.
    browser: Option<Browser>,
    /// This is set only in search-only mode, because a context has a monitor of its own.
    stalls: Option<StallMonitor>,
    started: Timestamp,
    state: State,
    history: Vec<PastStep>,
    totals: Totals,
    /// The timings of the current step.
    timings: Timings,
    /// The time spent in sites' waiting rooms so far.
    queued: Duration,
    site_faults: SiteFaults,
}

/// Everything that an [`Env`] needs, apart from the browser.
pub struct EnvConfig {
    pub task: Task,
    /// Counted from 1.
    pub repeat: u32,
    pub limits: Limits,
    pub region: Region,
    /// How many of the latest steps keep their screenshots in the view.
    pub screenshots_kept: usize,
    pub search: Arc<SearchBudget>,
    pub rate_limiter: Arc<RateLimiter>,
    pub archive: Arc<ArchiveSession>,
    pub recorder: Recorder,
    pub on_step: StepListener,
}

/// Is called with each step, once the step is on disk.
pub type StepListener = Arc<dyn Fn(&Step) + Send + Sync>;

/// What an agent has decided to do in one step.
#[derive(Debug, Default)]
pub struct Decision {
    /// The model's request and reply, or why the reply was unreadable.
    pub(crate) turn: Turn,
    /// Empty if the reply was unreadable.
    pub(crate) actions: Vec<Action>,
    /// Time that the provider's failures took. It is not charged to the agent.
    pub(crate) uncharged: Duration,
    /// The part of that time that was spent waiting for the provider between tries.
    pub(crate) outage: Duration,
}

enum State {
    NotStarted,
    AwaitingDecision(Box<OpenStep>),
    /// A step is being carried out. The episode stays so if that step's future is dropped.
    Stepping,
    Over(Box<Ending>),
}

/// A step that has its observation, and no decision yet.
struct OpenStep {
    started: Timestamp,
    observation: Observation,
    screen: Screen,
    searches_left: Option<usize>,
    shown_at: Instant,
}

struct Ending {
    outcome: Outcome,
    answer: Option<String>,
    confidence: Option<f64>,
    /// The page on which the site or a limit ended the episode.
    observation: Option<Observation>,
    /// This machine's trouble or a provider's outage ended the attempt, and another attempt may not have this problem.
    is_disturbed: bool,
}

/// A failure that interrupts a step.
#[derive(Debug, thiserror::Error)]
enum StepError {
    #[error(transparent)]
    Browser(#[from] BrowserError),
    /// The search provider failed.
    #[error("{0}")]
    Search(String),
    #[error("a provider's outage left the pages idle for {} s, so their session may have ended", .0.as_secs())]
    StalePages(Duration),
    /// The whole run must stop.
    #[error(transparent)]
    Fatal(anyhow::Error),
}

impl Env {
    /// Opens a fresh context in the browser. If that fails, the episode is over before its first step.
    pub(crate) async fn open(config: EnvConfig, browser: Option<Browser>) -> Self {
        let brief = config.task.brief_for_agent();
        let mut env = Self {
            site_faults: SiteFaults::new(brief.start_url.as_ref()),
            brief,
            config,
            context: None,
            stalls: browser.is_none().then(StallMonitor::without_browser),
            browser,
            started: Timestamp::now(),
            state: State::NotStarted,
            history: Vec::new(),
            totals: Totals::default(),
            timings: Timings::default(),
            queued: Duration::ZERO,
        };
        if let Some(browser) = &mut env.browser {
            let EnvConfig { task, search, archive, .. } = &env.config;
            match browser.new_context(task.brief.start_url.as_ref(), Some(search.clone()), archive.clone()).await {
                Ok(context) => env.context = Some(context.with_uploads(!task.files.is_empty())),
                Err(error) => env.state = Ending::from(error).into(),
            }
        }
        env
    }

    /// Opens the start page and returns the first view. It returns `None` if the episode is over already, as when
    /// the site is down.
    pub(crate) async fn reset(&mut self) -> Result<Option<View<'_>>> {
        if matches!(self.state, State::NotStarted) {
            let next = self.first_state().await;
            let next = self.unless_disturbed(next).await;
            self.enter(next)?;
        }
        Ok(self.view())
    }

    /// Carries out the decision and records the step. It returns the next view, which has the results, or
    /// `None` if the episode is over.
    pub async fn step(&mut self, decision: Decision) -> Result<Option<View<'_>>> {
        let open = match std::mem::replace(&mut self.state, State::Stepping) {
            State::AwaitingDecision(open) => open,
            other => {
                self.state = other;
                bail!("this episode is over, or a step of it was cancelled, so it takes no more actions");
            }
        };
        let stall = self.take_stall();
        let uncharged = decision.uncharged.max(stall);
        self.timings.agent_ms = millis(open.shown_at.elapsed().saturating_sub(uncharged));
        self.timings.retry_ms = millis(uncharged);
        let mut step = Step {
            index: self.history.len(),
            started: open.started,
            clock_shift_ms: self.config.archive.clock_shift_ms(),
            observation: open.observation,
            searches_left: open.searches_left,
            turn: decision.turn,
            actions: Vec::new(),
            timings: Timings::default(),
        };
        let acted = match self.require_fresh_pages(stall, decision.outage) {
            Ok(()) => self.act(decision.actions, &mut step).await,
            Err(error) => Err(error),
        };
        let only_ends = step.actions.len() == 1 && matches!(acted, Ok(Some(_)));
        self.record(step)?;
        let next = match acted {
            Ok(Some(ending)) => Ok(ending.into()),
            Ok(None) => self.next_state().await,
            Err(error) => Err(error),
        };
        // An answer that has been accepted needs no browser, so the browser is not examined after it.
        let next = if only_ends { next } else { self.unless_disturbed(next).await };
        self.enter(next)?;
        Ok(self.view())
    }

    /// Ends the episode with no further step, as when the model's provider has failed. An episode that is over
    /// already keeps its outcome.
    pub(crate) fn end(&mut self, outcome: Outcome) {
        if !matches!(self.state, State::Over(_)) {
            self.state = Ending::from(outcome).into();
        }
    }

    /// What the agent sees now. It is `None` unless the episode is waiting for a decision.
    pub fn view(&self) -> Option<View<'_>> {
        let open = self.open_step()?;
        Some(View {
            brief: &self.brief,
            date: self.brief.today.unwrap_or(self.config.region.date_at(open.started)),
            steps: &self.history,
            screen: &open.screen,
            searches_left: open.searches_left,
        })
    }

    /// The current observation as the trace will have it. A replay uses its text to find controls again.
    pub(crate) fn observation(&self) -> Option<&Observation> {
        Some(&self.open_step()?.observation)
    }

    /// The episode's recorded pages and their clock.
    pub(crate) fn archive(&self) -> &ArchiveSession {
        &self.config.archive
    }

    pub(crate) fn episode_id(&self) -> EpisodeId {
        EpisodeId { task: self.config.task.id.clone(), repeat: self.config.repeat }
    }

    /// The folder that its trace is written to.
    pub(crate) fn folder(&self) -> &Path {
        &self.config.recorder.folder
    }

    fn open_step(&self) -> Option<&OpenStep> {
        match &self.state {
            State::AwaitingDecision(open) => Some(open),
            State::NotStarted | State::Stepping | State::Over(_) => None,
        }
    }

    async fn first_state(&mut self) -> Result<State, StepError> {
        match self.open_start_page().await? {
            Some(unreachable) => Ok(Ending::from(unreachable).into()),
            None => self.next_state().await,
        }
    }

    /// Observes the page, and ends the episode if the site has failed or a limit is reached.
    async fn next_state(&mut self) -> Result<State, StepError> {
        let started = Timestamp::now();
        let observation = self.observe().await?;
        let site_fault = self.site_faults.check(&observation, self.history.last());
        if let Some(outcome) = site_fault.or_else(|| self.limit_reached()) {
            return Ok(Ending { observation: Some(observation), ..outcome.into() }.into());
        }
        Ok(State::AwaitingDecision(Box::new(OpenStep {
            started,
            screen: Screen::from(&observation),
            observation,
            searches_left: self.config.search.searches_left(),
            shown_at: Instant::now(),
        })))
    }

    fn enter(&mut self, next: Result<State, StepError>) -> Result<()> {
        self.state = match next {
            Ok(state) => state,
            Err(StepError::Browser(error)) => Ending::from(error).into(),
            Err(StepError::Search(message)) => Ending::from(Outcome::error(ErrorSource::Search, message)).into(),
            Err(error @ StepError::StalePages(_)) => {
                Ending { is_disturbed: true, ..Outcome::error(ErrorSource::Provider, error).into() }.into()
            }
            Err(StepError::Fatal(error)) => return Err(error),
        };
        Ok(())
    }

    fn limit_reached(&self) -> Option<Outcome> {
        let Limits { max_steps, max_seconds, .. } = self.config.limits;
        let unreadable = self.history.iter().rev().take_while(|step| step.turn.unreadable.is_some()).count();
        let limit = if unreadable >= MAX_UNREADABLE_REPLIES {
            Limit::UnreadableReplies
        } else if self.history.len() >= max_steps {
            Limit::Steps
        } else if max_seconds.is_some_and(|max| self.totals.charged_ms / 1000 >= max) {
            Limit::Time
        } else {
            return None;
        };
        Some(Outcome::Limit { limit })
    }

    fn record(&mut self, mut step: Step) -> Result<()> {
        step.timings = std::mem::take(&mut self.timings);
        self.config.recorder.append(&step)?;
        (self.config.on_step)(&step);
        self.totals.add(&step);
        self.history.push(step.into());
        if let Some(older) = self.history.iter_mut().nth_back(self.config.screenshots_kept) {
            older.drop_screenshot_data();
        }
        // What was read is shown with the next screenshot, and again after each unreadable reply.
        let pictures_kept = self.config.screenshots_kept.saturating_add(MAX_UNREADABLE_REPLIES);
        if let Some(older) = self.history.iter_mut().nth_back(pictures_kept) {
            older.drop_read_picture_data();
        }
        Ok(())
    }
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, answer: None, confidence: None, observation: None, is_disturbed: false }
    }
}

impl From<BrowserError> for Ending {
    fn from(error: BrowserError) -> Self {
        let is_disturbed = matches!(error, BrowserError::Machine(_) | BrowserError::Io(_));
        let source = if is_disturbed { ErrorSource::Machine } else { ErrorSource::Browser };
        Self { is_disturbed, ..Outcome::error(source, error).into() }
    }
}

impl From<Ending> for State {
    fn from(ending: Ending) -> Self {
        Self::Over(Box::new(ending))
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
