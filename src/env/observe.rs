//! Opens the start page and observes pages. It waits out sites' waiting rooms, and keeps leaked answers off the screen.

use std::time::{Duration, Instant};

use url::Url;

use super::browser::{BrowserContext, BrowserError, NavigationPolicy};
use super::search::SearchBudget;
use super::{Env, millis, site_faults};
use crate::domain::action::Action;
use crate::domain::observation::{Notice, Observation, PageErrorKind};
use crate::store::trace::{Outcome, Recorder};
use crate::text::truncate;

const PAUSE_BEFORE_SECOND_TRY: Duration = Duration::from_secs(2);
/// The browser leaves a leaking page by going back, up to this many times. After that it shows an empty page.
const MAX_STEPS_BACK: usize = 2;
const MAX_LEAKS_IN_A_ROW: usize = 5;
/// The trace keeps this many characters of a page's text, so that a judge can tell whether the answer was on it.
const MAX_TEXT_CHARS: usize = 100_000;

impl Env {
    /// Returns an outcome if the site gave no page. A site that seems down gets a second try, but one that blocks
    /// the visit does not.
    pub(super) async fn open_start_page(&mut self) -> Result<Option<Outcome>, BrowserError> {
        let (Some(start), Some(browser)) = (&self.brief.start_url, &mut self.context) else { return Ok(None) };
        let mut paced = self.config.rate_limiter.wait_for(start.as_str()).await;
        let mut failure = browser.open(start).await?;
        if failure.is_some() || browser.failed_to_load() {
            tokio::time::sleep(PAUSE_BEFORE_SECOND_TRY).await;
            paced += self.config.rate_limiter.wait_for(start.as_str()).await;
            failure = browser.open(start).await?;
        }
        if failure.is_none() && !browser.failed_to_load() {
            browser.note_reached(start);
        }
        self.timings.pace_ms += millis(paced);
        self.site_faults.add_start_address(&browser.url());
        Ok(failure.map(|cause| site_faults::unreachable(start, cause)))
    }

    /// Observes the current tab. Time in a waiting room costs the agent no steps and no time.
    pub(super) async fn observe(&mut self) -> Result<Observation, BrowserError> {
        let Some(browser) = &mut self.context else { return Ok(Observation::default()) };
        let screenshot_name = Recorder::screenshot_name(self.history.len());
        let mut notices = Vec::new();
        loop {
            let began = Instant::now();
            let mut observation = observe_without_leaks(browser, &self.config.search, &screenshot_name).await?;
            notices.append(&mut observation.notices);
            let is_queued = observation.trouble.as_ref().is_some_and(|error| error.kind == PageErrorKind::Queue);
            if !is_queued || self.queued.as_secs() >= self.config.limits.max_queue_seconds {
                self.timings.observe_ms = millis(began.elapsed());
                return Ok(Observation { notices, ..observation });
            }
            notices.extend(browser.act(&Action::Wait { seconds: 1.0 }).await?.notices);
            self.queued += began.elapsed();
            self.timings.queue_ms += millis(began.elapsed());
        }
    }
}

/// Leaves any page that gives away the benchmark's answers, and observes the first one that does not.
async fn observe_without_leaks(
    browser: &mut BrowserContext,
    search: &SearchBudget,
    screenshot_name: &str,
) -> Result<Observation, BrowserError> {
    let mut notices = Vec::new();
    for leaks_so_far in 0..MAX_LEAKS_IN_A_ROW {
        let mut seen = browser.observe(screenshot_name).await?;
        notices.append(&mut seen.notices);
        if !search.screens_pages() || browser.shows_own_page() {
            return Ok(Observation { notices, ..seen });
        }
        let Some(text) = browser.whole_text().await else { continue };
        let Some(leak) = search.screen_page(&seen.url, &format!("{}\n{text}", seen.title)) else {
            return Ok(Observation { notices, text: Some(truncate(&text, MAX_TEXT_CHARS)), ..seen });
        };
        notices.push(leak);
        search.withdraw_page(&seen.url);
        browser.hide_current_page(leaks_so_far < MAX_STEPS_BACK).await?;
    }
    Err(BrowserError::Leak)
}

/// The browser asks this before each navigation, so the budget and the leak filter hold for any driver.
impl NavigationPolicy for SearchBudget {
    fn check_page(&self, url: &Url, form: Option<&str>, is_tab: bool) -> Result<Option<Notice>, Notice> {
        self.admit_page(url, form, is_tab)
    }

    fn check_text(&self, source: &str, text: &str) -> Option<Notice> {
        self.screen_page(source, text)
    }
}
