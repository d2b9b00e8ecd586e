//! Gives access to the tabs of one context, as a browser window does for a person.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::target::CreateTargetParams;

use super::frame::Frame;
use crate::domain::settings::Viewport;
use crate::env::browser::cdp::{CdpError, CdpSession, Result};
use crate::env::browser::state::{SharedState, Tab};

const NEW_TAB_TIMEOUT: Duration = Duration::from_secs(15);

/// The tabs of one context. Observing, settling and input all reach the page through this.
#[derive(Clone)]
pub struct Window {
    /// The session of the browser itself.
    pub browser: CdpSession,
    pub context_id: String,
    pub viewport: Viewport,
    pub state: Arc<SharedState>,
}

impl Window {
    /// Returns the tab that has the focus, as it is now.
    pub fn active_tab(&self) -> Result<Tab> {
        match self.state.lock().tabs.active() {
            Some(tab) if tab.crashed => Err(CdpError::Crashed),
            Some(tab) => Ok(tab.clone()),
            None => Err(CdpError::Gone),
        }
    }

    /// Returns the address of the active tab.
    pub fn url(&self) -> String {
        self.state.lock().tabs.active().map(|tab| tab.url.clone()).unwrap_or_default()
    }

    /// Returns the top frame of the active tab.
    pub async fn top_frame(&self) -> Result<Frame> {
        Frame::top(&self.state, &self.active_tab()?).await
    }

    /// Returns every other frame of the active tab that answers, hidden ones included.
    pub async fn subframes(&self) -> Result<Vec<Frame>> {
        Ok(Frame::subframes(&self.state, &self.active_tab()?).await)
    }

    /// Opens a blank tab and gives it the focus.
    pub async fn new_tab(&self) -> Result<()> {
        let browser_context_id = Some(self.context_id.clone().into());
        let blank = CreateTargetParams { browser_context_id, ..CreateTargetParams::new("about:blank") };
        let id = self.browser.call(blank).await?.target_id.inner().clone();
        if !self.state.wait_until(Instant::now() + NEW_TAB_TIMEOUT, |state| state.tabs.contains(&id)).await {
            return Err(CdpError::Timeout("a new tab".into()));
        }
        self.state.lock().tabs.focus(&id);
        // The tab answers commands in order, so this waits for all of its set-up.
        self.top_frame().await?;
        Ok(())
    }

    /// Opens a blank tab if pages have closed all the others.
    pub async fn ensure_tab(&self) -> Result<()> {
        if self.state.lock().tabs.open.is_empty() {
            self.new_tab().await?;
        }
        Ok(())
    }
}
