//! Carries out a step's actions: in the browser, as a search, or by ending the episode.

use std::time::{Duration, Instant};

use super::search::results_page;
use super::{Ending, Env, StepError, millis, rate_limit};
use crate::domain::action::Action;
use crate::domain::observation::ActionResult;
use crate::net::remote::{RemoteErrorKind, RetryLog};
use crate::store::trace::{ActionRecord, Outcome, Step};

impl Env {
    /// Carries the actions out in order, and adds each to the step. It stops after one that ends the episode or that
    /// fails in the browser.
    pub(super) async fn act(&mut self, actions: Vec<Action>, step: &mut Step) -> Result<Option<Ending>, StepError> {
        self.config.archive.set_steps_begun(step.index + 1);
        for action in actions {
            if let Some(ending) = self.ending_by(&action) {
                step.actions.push(ActionRecord { action, result: ActionResult::default() });
                return Ok(Some(ending));
            }
            let is_search = matches!(action, Action::Search { .. });
            let acted = match &action {
                Action::Search { query } => self.search(query).await,
                Action::Upload { file, .. } => self.upload(&action, &file.names()).await,
                _ => self.browse(&action).await,
            };
            let result = acted.as_ref().map_or_else(ActionResult::failed, ActionResult::clone);
            step.actions.push(ActionRecord { action, result });
            if acted?.error.is_some() && !is_search {
                break;
            }
        }
        Ok(None)
    }

    fn ending_by(&self, action: &Action) -> Option<Ending> {
        match action.clone() {
            Action::Answer { text, confidence } => {
                Some(Ending { answer: Some(text), confidence, ..Outcome::Answered.into() })
            }
            Action::GiveUp { text, confidence } => {
                let outcome = self.site_faults.current().unwrap_or(Outcome::GaveUp { reason: text });
                Some(Ending { confidence, ..outcome.into() })
            }
            _ => None,
        }
    }

    pub(super) async fn browse(&mut self, action: &Action) -> Result<ActionResult, StepError> {
        let Some(browser) = &mut self.context else { return Ok(ActionResult::failed("There is no browser.")) };
        if let Some(address) = rate_limit::address_visited_by(action, browser.url()) {
            self.timings.pace_ms += millis(self.config.rate_limiter.wait_for(&address).await);
        }
        let began = Instant::now();
        self.config.search.begin_action();
        let acted = browser.act(action).await;
        self.timings.act_ms += millis(began.elapsed());
        Ok(acted?)
    }

    /// Spends one search. If there is a browser, it then shows the results as a page.
    async fn search(&mut self, query: &str) -> Result<ActionResult, StepError> {
        let began = Instant::now();
        let mut retry_log = RetryLog::default();
        let found = self.config.search.search(query, &mut retry_log).await;
        let uncharged = (retry_log.time_lost + self.take_stall_without_browser()).min(began.elapsed());
        self.timings.retry_ms += millis(uncharged);
        let mut result = found.map_err(|error| match error.kind {
            RemoteErrorKind::Fatal => StepError::Fatal(error.into()),
            _ => StepError::Search(error.message),
        })?;
        self.require_fresh_pages(Duration::ZERO, retry_log.outage)?;
        if result.error.is_none()
            && let Some(browser) = &mut self.context
            && let Some(search) = &mut result.search
        {
            let number = self.config.search.usage().searches;
            let (url, html) = results_page(number, query, &search.results).map_err(StepError::Fatal)?;
            search.page = Some(url.to_string());
            result = ActionResult { search: result.search, ..browser.show_own_page(&url, html).await? };
        }
        self.timings.act_ms += millis(began.elapsed().saturating_sub(uncharged));
        Ok(result)
    }
}
