//! Ends an attempt that something outside the agent and the site has disturbed, so that neither is charged for it.
//! The job then starts the episode again.

use std::time::Duration;

use anyhow::anyhow;

use super::browser::BrowserError;
use super::{Env, State, StepError};
use crate::domain::observation::{Notice, PageErrorKind};
use crate::store::trace::Outcome;

impl Env {
    /// Returns how long the machine stalled while the agent was deciding. That does no harm to the pages.
    pub(super) fn take_stall(&self) -> Duration {
        let in_browser = self.context.as_ref().and_then(|browser| browser.take_stall());
        in_browser.unwrap_or_else(|| self.take_stall_without_browser())
    }

    /// In search-only mode a stall can spoil nothing but the agent's time, so the episode goes on.
    pub(super) fn take_stall_without_browser(&self) -> Duration {
        self.stalls.as_ref().and_then(|stalls| stalls.take_stall()).unwrap_or_default()
    }

    /// Fails if a stall or a provider's outage has left a live site's pages idle for too long. The site may have ended
    /// the session by now, which would make the agent fail.
    pub(super) fn require_fresh_pages(&self, stall: Duration, outage: Duration) -> Result<(), StepError> {
        let is_live_site = self.brief.start_url.is_some() && !self.config.archive.is_offline();
        let Some(browser) = self.context.as_ref().filter(|_| is_live_site) else { return Ok(()) };
        if stall >= browser.timeouts().idle {
            return Err(BrowserError::stall(stall).into());
        }
        if outage >= browser.timeouts().idle {
            return Err(StepError::StalePages(outage));
        }
        Ok(())
    }

    /// Replaces the result of some work in the browser with this machine's fault, if there was one meanwhile.
    pub(super) async fn unless_disturbed(&mut self, next: Result<State, StepError>) -> Result<State, StepError> {
        let failed_address = next.as_ref().ok().and_then(|state| self.address_without_answer(state));
        let Some(browser) = &mut self.context else { return next };
        match (next, browser.check_health(failed_address.as_deref()).await) {
            (Err(fatal @ StepError::Fatal(_)), _) => Err(fatal),
            (_, Err(error @ BrowserError::Machine(_))) | (Ok(_), Err(error)) => Err(error.into()),
            (Ok(state), Ok(())) if failed_address.is_some() => {
                // A network that has never worked is more likely a wrong set-up than an outage, so it is not waited for.
                let stop_run = |evidence| StepError::Fatal(anyhow!("{evidence}. Check the network, or give --proxy"));
                browser.require_a_reachable_site().await.map(|()| state).map_err(stop_run)
            }
            (next, _) => next,
        }
    }

    /// Returns the address of a page that the network has just failed to bring.
    fn address_without_answer(&self, state: &State) -> Option<String> {
        let page_error = match state {
            State::AwaitingDecision(open) => open.observation.trouble.as_ref(),
            State::Over(ending) => match &ending.outcome {
                Outcome::Unreachable { evidence } => Some(evidence),
                _ => ending.observation.as_ref().and_then(|last| last.trouble.as_ref()),
            },
            State::NotStarted | State::Stepping => None,
        };
        if let Some(error) = page_error.filter(|error| error.kind == PageErrorKind::Network) {
            return Some(error.url.clone());
        }
        let mut notices = self.history.last()?.actions.iter().flat_map(|action| &action.result.notices);
        notices.find_map(|notice| if let Notice::NoAnswer { url, .. } = notice { Some(url.clone()) } else { None })
    }
}
