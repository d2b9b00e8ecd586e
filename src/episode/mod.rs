//! The agent loop, and the only one. It owns every budget, and knows the agent only as something that decides.

mod blame;
mod pacing;
mod searching;

use std::time::{Duration, Instant};

use jiff::Timestamp;

#[cfg(feature = "temporal")]
pub use pacing::Diary;
pub use pacing::Pacer;

use crate::action::Action;
use crate::agent::{Agent, AgentError};
use crate::browser::{BrowserError, Context};
use crate::dialect::View;
use crate::observation::{Effect, Observation, TroubleKind};
use crate::reasoning::without_reasoning;
use crate::region::Region;
use crate::search::Desk;
use crate::settings::Limits;
use crate::task::Brief;
use crate::trace::{Culprit, Deed, Limit, Outcome, Recorder, Step, Timings, Totals};
use blame::Blame;

/// This many unreadable replies in a row end the episode.
const MOST_UNREADABLE: usize = 5;

/// What an episode is played with.
pub struct Stage<'a> {
    pub brief: &'a Brief,
    pub limits: Limits,
    pub region: &'a Region,
    pub agent: &'a mut dyn Agent,
    /// Absent in search-only mode.
    pub browser: Option<&'a mut Context>,
    pub desk: &'a Desk,
    pub pacer: &'a Pacer,
    pub recorder: &'a mut Recorder,
    /// Hears of each step once it is on disk.
    pub on_step: &'a (dyn Fn(&Step) + Sync),
}

/// How an episode went.
pub struct Played {
    pub ending: Ending,
    pub totals: Totals,
    pub last: Option<Observation>,
    /// The text of the reply that ended it, without any reasoning.
    pub last_words: Option<String>,
    pub served_model: Option<String>,
}

pub struct Ending {
    pub outcome: Outcome,
    pub answer: Option<String>,
    pub confidence: Option<f64>,
}

struct Loop<'a> {
    stage: Stage<'a>,
    blame: Blame,
    steps: Vec<Step>,
    totals: Totals,
    /// Of the step under way.
    timings: Timings,
    queued: Duration,
    /// The screen on which the site ended the episode.
    last: Option<Observation>,
}

impl Loop<'_> {
    async fn play(&mut self) -> Result<Ending, Fault> {
        if let Some(outcome) = self.arrive().await? {
            return Ok(outcome.into());
        }
        loop {
            let (started, observation) = (Timestamp::now(), self.observe().await?);
            let ended = self.blame.ends(&observation, self.steps.last()).or_else(|| self.limit_reached());
            if let Some(outcome) = ended {
                self.last = Some(observation);
                return Ok(outcome.into());
            }
            let (mut step, actions) = self.decide(started, observation).await?;
            let acted = self.act(actions, &mut step).await;
            self.append(step)?;
            if let Some(ending) = acted? {
                return Ok(ending);
            }
        }
    }

    /// Opens the start page. A site that seems down gets a second try, but one that blocks is left alone.
    async fn arrive(&mut self) -> Result<Option<Outcome>, Fault> {
        let (Some(start), Some(browser)) = (&self.stage.brief.start_url, &mut self.stage.browser) else {
            return Ok(None);
        };
        let mut paced = self.stage.pacer.wait_for(start.as_str()).await;
        let mut missing = browser.open(start).await?;
        if missing.is_some() || browser.failed_to_load() {
            tokio::time::sleep(Duration::from_secs(2)).await;
            paced += self.stage.pacer.wait_for(start.as_str()).await;
            missing = browser.open(start).await?;
        }
        self.timings.pace_ms += millis(paced);
        self.blame.landed_on(&browser.url());
        Ok(missing.map(|why| blame::nothing_arrived(start, why)))
    }

    /// A waiting room is sat out here, at no cost in steps or time.
    async fn observe(&mut self) -> Result<Observation, Fault> {
        let Some(browser) = &mut self.stage.browser else { return Ok(Observation::default()) };
        let (name, mut notices) = (Recorder::screenshot_name(self.steps.len()), Vec::new());
        loop {
            let began = Instant::now();
            let mut observation = searching::observe_screened(browser, self.stage.desk, &name).await?;
            notices.append(&mut observation.notices);
            let is_queued = observation.trouble.as_ref().is_some_and(|trouble| trouble.kind == TroubleKind::Queue);
            if !is_queued || self.queued.as_secs() >= self.stage.limits.max_queue_seconds {
                self.timings.observe_ms = millis(began.elapsed());
                return Ok(Observation { notices, ..observation });
            }
            notices.extend(browser.act(&Action::Wait { seconds: 1.0 }).await?.notices);
            self.queued += began.elapsed();
            self.timings.queue_ms += millis(began.elapsed());
        }
    }

    fn limit_reached(&self) -> Option<Outcome> {
        let Limits { max_steps, max_seconds, .. } = self.stage.limits;
        let unreadable = self.steps.iter().rev().take_while(|step| step.turn.unreadable.is_some()).count();
        let limits = [
            (unreadable >= MOST_UNREADABLE, Limit::UnreadableReplies),
            (self.steps.len() >= max_steps, Limit::Steps),
            (max_seconds.is_some_and(|most| self.totals.charged_ms / 1000 >= most), Limit::Time),
        ];
        limits.into_iter().find_map(|(reached, limit)| reached.then_some(Outcome::Limit { limit }))
    }

    async fn decide(&mut self, started: Timestamp, observation: Observation) -> Result<(Step, Vec<Action>), Fault> {
        let (began, date) = (Instant::now(), self.stage.brief.today.unwrap_or(self.stage.region.date_at(started)));
        let searches_left = self.stage.desk.left();
        let view = View { brief: self.stage.brief, date, steps: &self.steps, observation: &observation, searches_left };
        let decision = self.stage.agent.decide(view).await?;
        self.timings.agent_ms = millis(began.elapsed().saturating_sub(decision.uncharged));
        self.timings.retry_ms = millis(decision.uncharged);
        let (index, turn, (actions, timings)) = (self.steps.len(), decision.turn, Default::default());
        let clock_shift_ms = self.stage.browser.as_ref().and_then(|browser| browser.tape().clock_shift_ms());
        Ok((
            Step { index, started, clock_shift_ms, observation, searches_left, turn, actions, timings },
            decision.actions,
        ))
    }

    /// Carries the actions out in order, up to the first that ends the episode or fails in the browser.
    async fn act(&mut self, actions: Vec<Action>, step: &mut Step) -> Result<Option<Ending>, Fault> {
        self.stage.browser.iter().for_each(|browser| browser.tape().begin_turn(step.index + 1));
        for action in actions {
            if let Some(ending) = self.ending(&action) {
                step.actions.push(Deed { action, result: Effect::default() });
                return Ok(Some(ending));
            }
            let (acted, is_search) = match &action {
                Action::Search { query } => (self.search(query).await, true),
                _ => (self.browse(&action).await, false),
            };
            let lost = |fault: &Fault| Effect { error: Some(fault.to_string()), ..Effect::default() };
            step.actions.push(Deed { action, result: acted.as_ref().map_or_else(lost, Effect::clone) });
            if acted?.error.is_some() && !is_search {
                break;
            }
        }
        Ok(None)
    }

    async fn browse(&mut self, action: &Action) -> Result<Effect, Fault> {
        let Some(browser) = &mut self.stage.browser else {
            return Ok(Effect { error: Some("There is no browser.".to_owned()), ..Effect::default() });
        };
        if let Some(address) = pacing::visited_by(action, browser.url()) {
            self.timings.pace_ms += millis(self.stage.pacer.wait_for(&address).await);
        }
        let began = Instant::now();
        self.stage.desk.begin_action();
        let acted = browser.act(action).await;
        self.timings.act_ms += millis(began.elapsed());
        Ok(acted?)
    }

    fn ending(&self, action: &Action) -> Option<Ending> {
        match action.clone() {
            Action::Answer { text, confidence } => {
                Some(Ending { outcome: Outcome::Answered, answer: Some(text), confidence })
            }
            Action::GiveUp { text, confidence } => {
                let outcome = self.blame.excuse().unwrap_or(Outcome::GaveUp { reason: text });
                Some(Ending { outcome, answer: None, confidence })
            }
            _ => None,
        }
    }

    fn append(&mut self, mut step: Step) -> Result<(), Fault> {
        step.timings = std::mem::take(&mut self.timings);
        self.stage.recorder.append(&step).map_err(|error| Fault::Fatal(error.into()))?;
        (self.stage.on_step)(&step);
        self.totals.add(&step);
        self.steps.push(step.shed());
        self.steps.iter_mut().nth_back(self.stage.agent.recall()).into_iter().for_each(Step::shed_screenshot);
        Ok(())
    }

    /// The screen after the last action. An agent's answer stands even if the browser can no longer give one.
    async fn last_screen(&mut self) -> Option<Observation> {
        let name = Recorder::screenshot_name(self.steps.len());
        match self.last.take() {
            None => self.stage.browser.as_mut()?.observe(&name).await.ok(),
            seen => seen,
        }
    }
}

/// Plays one episode to its end. An error means that the whole run must stop.
pub async fn play(stage: Stage<'_>) -> anyhow::Result<Played> {
    let (blame, (steps, totals, timings, queued)) = (Blame::new(stage.brief.start_url.as_ref()), Default::default());
    let mut episode = Loop { stage, blame, steps, totals, timings, queued, last: None };
    let (ending, last) = match episode.play().await {
        Ok(ending) => (ending, episode.last_screen().await),
        Err(Fault::Provider(culprit, message)) => (Ending::error(culprit, message), episode.last_screen().await),
        Err(Fault::Over(outcome)) => (outcome.into(), episode.last_screen().await),
        Err(Fault::Browser(error)) => (Ending::error(Culprit::Browser, error), None),
        Err(Fault::Fatal(error)) => return Err(error),
    };
    let served_model = episode.steps.iter().find_map(|step| step.turn.served_model());
    let reply = episode.steps.pop().and_then(|step| step.turn.reply);
    let last_words = reply.map(|reply| without_reasoning(&reply.text).trim().to_owned());
    Ok(Played {
        ending,
        totals: Totals { searching: episode.stage.desk.used(), ..episode.totals },
        last,
        last_words,
        served_model,
    })
}

impl Ending {
    pub fn error(culprit: Culprit, message: impl ToString) -> Self {
        Outcome::Error { culprit, message: message.to_string() }.into()
    }
}

impl From<Ending> for Played {
    fn from(ending: Ending) -> Self {
        Self { ending, totals: Totals::default(), last: None, last_words: None, served_model: None }
    }
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, answer: None, confidence: None }
    }
}

/// What breaks the loop off.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Browser(#[from] BrowserError),
    #[error("the agent has no more to do")]
    Over(Outcome),
    #[error("{1}")]
    Provider(Culprit, String),
    #[error(transparent)]
    Fatal(anyhow::Error),
}

impl From<AgentError> for Fault {
    fn from(error: AgentError) -> Self {
        match error {
            AgentError::Provider(message) => Self::Provider(Culprit::Provider, message),
            AgentError::Over(outcome) => Self::Over(outcome),
            AgentError::Fatal(error) => Self::Fatal(error),
        }
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
