//! Closes an episode: takes the last screenshot, applies the task's check, and closes the browser context.

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::browser::{Browser, DESCRIPTION_VERSION};
use super::{Ending, Env, State, check};
use crate::domain::observation::Observation;
use crate::domain::verdict::Verdict;
use crate::store::trace::{Episode, ErrorSource, Outcome, Recorder, Totals};
use crate::text::reasoning::without_reasoning;

/// What an [`Env`] leaves when it is finished.
pub struct EnvResult {
    pub episode: Episode,
    /// What the task's own check found, if it has one.
    pub verdict: Option<Verdict>,
    /// It has written every step. The caller uses it to mark the attempt as final, or to abandon it.
    pub recorder: Recorder,
    /// The browser, if it showed the last page and closed the context, and so can serve another episode.
    pub browser: Option<Browser>,
    /// This machine's trouble or a provider's outage ended the attempt.
    pub is_disturbed: bool,
}

impl Env {
    /// Closes an episode that is over.
    pub(crate) async fn finish(mut self) -> Result<EnvResult> {
        let State::Over(ending) = std::mem::replace(&mut self.state, State::NotStarted) else {
            bail!("this episode has no outcome; step it until it has no view, and do not cancel a step");
        };
        let last = match ending.observation {
            None => self.last_observation(&ending.outcome).await,
            seen => seen,
        };
        let mut episode = Episode {
            repeat: self.config.repeat,
            attempt: self.config.recorder.attempt,
            response: self.last_reply().filter(|_| ending.answer.is_some() && self.browser.is_none()),
            answer: ending.answer,
            confidence: ending.confidence,
            totals: Totals { searching: self.config.search.usage(), ..self.totals },
            started: self.started,
            browser: self.browser.as_ref().map(|browser| browser.version.clone()),
            description_version: self.browser.as_ref().map(|_| DESCRIPTION_VERSION),
            served_model: self.history.iter().find_map(|step| step.turn.served_model()),
            last,
            ..Episode::new(self.config.task, ending.outcome)
        };

        let archive = &self.config.archive;
        let mut verdict = None;
        let mut is_disturbed = ending.is_disturbed;
        let mut browser_is_healthy = false;
        if let Some(mut browser) = self.context {
            archive.set_steps_begun(episode.totals.steps + 1);
            browser.abandon_prompts();
            match check::apply(&episode, &mut browser, &self.config.rate_limiter).await.map_err(Ending::from) {
                Ok(found) => verdict = found,
                Err(lost) => {
                    episode.outcome = lost.outcome;
                    is_disturbed = lost.is_disturbed;
                }
            }
            browser.end_recording().await?;
            browser_is_healthy = episode.last.is_some() && !is_disturbed && browser.close().await.is_ok();
        }
        if episode.browser.is_some() {
            self.config.recorder.write_secrets(&archive.secrets.lock())?;
        }
        episode.archive = archive.usage();
        episode.ended = Timestamp::now();
        let browser = self.browser.filter(|_| browser_is_healthy);
        Ok(EnvResult { episode, verdict, recorder: self.config.recorder, browser, is_disturbed })
    }

    /// The page after the last action. The agent's answer stands even if the browser can no longer show one.
    async fn last_observation(&mut self, outcome: &Outcome) -> Option<Observation> {
        if matches!(outcome, Outcome::Error { culprit: ErrorSource::Browser | ErrorSource::Machine, .. }) {
            return None;
        }
        let screenshot_name = Recorder::screenshot_name(self.history.len());
        self.context.as_mut()?.observe(&screenshot_name).await.ok()
    }

    /// The text of the model's last reply, without its reasoning.
    fn last_reply(&self) -> Option<String> {
        let reply = self.history.last()?.turn.reply.as_ref()?;
        Some(without_reasoning(&reply.text).trim().to_owned())
    }
}
