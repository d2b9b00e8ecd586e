//! Observes a context's active tab. It tries again if the page is replaced or freezes meanwhile.

use std::time::Instant;

use super::BrowserContext;
use crate::domain::observation::Observation;
use crate::env::browser::cdp::CdpError;
use crate::env::browser::error::BrowserError;
use crate::env::browser::observe::{Observer, PageScan, PageSnapshot, plain_texts, whole_text};
use crate::env::browser::settle::{unfreeze, wait_for_navigation};
use crate::env::browser::state::Tab;
use crate::files::image::Image;
use crate::store::archive::CheckpointKind;

/// If the page is replaced during an observation, it is observed again, up to this many times in all.
const MAX_ATTEMPTS: usize = 6;

/// What the latest observation of a page showed.
pub(super) struct LastScreen {
    pub tab: Tab,
    pub title: String,
    pub screenshot: Image,
}

impl BrowserContext {
    /// Observes the active tab as it is now. Its screenshot gets the given name.
    pub async fn observe(&mut self, screenshot_name: &str) -> Result<Observation, BrowserError> {
        let state = self.window.state.clone();
        state.unless_prompted(self.catch_up(CheckpointKind::Observation)).await;
        loop {
            if let Some(observed) = state.unless_prompted(self.observe_page(screenshot_name)).await {
                return observed;
            }
            if let Some(observation) = self.observe_prompt(screenshot_name)? {
                self.scan = PageScan::default();
                self.archive.pass(CheckpointKind::Observation, Instant::now(), Default::default());
                return Ok(observation);
            }
        }
    }

    async fn observe_page(&mut self, screenshot_name: &str) -> Result<Observation, BrowserError> {
        let mut attempts = 0;
        let mut has_unfrozen = false;
        loop {
            attempts += 1;
            self.window.ensure_tab().await?;
            wait_for_navigation(&self.window).await?;
            let tab = self.window.active_tab()?;
            let observed = self.observe_once(&tab, screenshot_name).await;
            let is_same_page = self.window.active_tab().is_ok_and(|now| now.has_same_document(&tab));
            match observed {
                Ok((observation, taken)) if is_same_page || attempts >= MAX_ATTEMPTS => {
                    self.check_upstream_proxy(&observation)?;
                    self.pass_checkpoint(CheckpointKind::Observation, taken, self.scan.animations.clone()).await;
                    return Ok(observation);
                }
                Err(CdpError::Timeout(_)) if !has_unfrozen => {
                    unfreeze(&self.window).await;
                    has_unfrozen = true;
                }
                Err(error @ (CdpError::Timeout(_) | CdpError::Disconnected)) => return Err(error.into()),
                Err(error) if attempts >= MAX_ATTEMPTS => return Err(error.into()),
                // The page was replaced, so the new page's requests are waited for as if an action had caused them.
                _ => self.window.state.lock().traffic.begin_action(),
            }
            self.settler.settle().await?;
        }
    }

    /// Returns the text of each visible element that the selector finds, or else of each frame.
    ///
    /// Returns `None` if the selector is invalid.
    pub async fn texts(&self, selector: Option<&str>) -> Result<Option<Vec<String>>, BrowserError> {
        Ok(plain_texts(&self.window, selector).await?)
    }

    /// Returns all the text that the site has put on the active tab. It is empty if the page cannot be read.
    ///
    /// Returns `None` if a prompt has opened since the latest observation, which must then be made again.
    pub async fn whole_text(&mut self) -> Option<String> {
        let reading = whole_text(&self.window, &self.typed_text);
        if let Some(text) = self.window.state.unless_prompted(reading).await {
            return Some(text.unwrap_or_default());
        }
        let prompt = self.window.state.lock().prompt.clone().filter(|prompt| prompt.is_seen);
        // Nobody has read the page that this screenshot shows.
        self.last_screen.take_if(|_| prompt.is_none());
        prompt.map(|prompt| prompt.message)
    }

    /// Returns whether the current page is the harness's own, such as one from [`Self::show_own_page`].
    pub fn shows_own_page(&self) -> bool {
        self.interceptor.own_pages.contains(&self.window.url())
    }

    /// Returns whether the current page is a network error or a server error.
    pub fn failed_to_load(&self) -> bool {
        let state = self.window.state.lock();
        let Some(loader_id) = state.tabs.active().and_then(|tab| tab.loader_id.as_deref()) else { return false };
        let result = state.traffic.document_result(loader_id);
        match result.status {
            Some(status) => status >= 500,
            None => result.error.is_some(),
        }
    }

    /// Returns the observation, and when its screenshot was taken.
    async fn observe_once(&mut self, tab: &Tab, screenshot_name: &str) -> Result<(Observation, Instant), CdpError> {
        let snapshot = match self.settler.take_snapshot_of(tab) {
            Some(snapshot) => snapshot,
            None => PageSnapshot::take(&self.window, tab).await?,
        };
        let snapshot = snapshot.with_slides_at_rest(&self.window).await?;
        let taken = snapshot.taken;
        let observer = Observer {
            window: &self.window,
            own_pages: &self.interceptor.own_pages,
            socks_proxy: &self.socks_proxy,
            typed_text: &self.typed_text,
            reads_whole_page: self.archive.is_live_replay,
        };
        let (observation, scan) = observer.observe(tab, snapshot, screenshot_name).await?;
        self.scan = scan;
        let screenshot = observation.screenshot.clone();
        self.last_screen =
            screenshot.map(|screenshot| LastScreen { tab: tab.clone(), title: observation.title.clone(), screenshot });
        Ok((observation, taken))
    }

    /// Fails if the page did not load because the user's proxy failed. That must not pass for the site's fault.
    fn check_upstream_proxy(&self, observation: &Observation) -> Result<(), BrowserError> {
        if let Some(page_error) = &observation.trouble
            && let Some(failure) = self.socks_proxy.failure(&page_error.url)
            && failure.is_upstream_fault
        {
            return Err(BrowserError::Proxy(failure.reason));
        }
        Ok(())
    }
}
