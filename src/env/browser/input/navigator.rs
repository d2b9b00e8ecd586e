//! Moves between pages and tabs. It only starts a navigation, and leaves the wait for the page to `settle`.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::{
    BringToFrontParams, GetNavigationHistoryParams, NavigateParams, NavigateToHistoryEntryParams, ReloadParams,
};
use chromiumoxide::cdp::browser_protocol::target::CloseTargetParams;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::error::{Result, feedback};
use crate::env::browser::cdp::CdpError;
use crate::env::browser::network::{AddressPolicy, OwnPages};
use crate::env::browser::page::Window;
use crate::env::browser::state::Tab;
use crate::text::{parse_address, truncate};

/// The call that starts a navigation waits this much longer than the navigation itself is waited for.
const NAVIGATION_CALL_MARGIN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Navigator<'a> {
    pub window: &'a Window,
    pub address_policy: &'a AddressPolicy,
    pub own_pages: &'a OwnPages,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TabHistory {
    current_index: usize,
    entries: Vec<HistoryEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HistoryEntry {
    id: i64,
    url: String,
    transition_type: String,
}

impl Navigator<'_> {
    /// Opens an address that the agent typed, which may be relative to the current page.
    pub async fn goto(&self, typed: &str) -> Result {
        let parsed = match Url::parse(&self.window.url()) {
            Ok(current) if typed.starts_with(['/', '?', '#']) => current.join(typed),
            _ => parse_address(typed),
        };
        let url = parsed.map_err(|_| feedback(format!("{:?} is not a web address.", truncate(typed, 100))))?;
        if !self.own_pages.contains(url.as_str())
            && let Some(reason) = self.address_policy.refusal(&url).await
        {
            return Err(feedback(format!("The address was refused: {reason}.")));
        }
        self.window.state.lock().typing_address = true;
        Ok(self.navigate(&url).await?)
    }

    /// Returns when the page begins to arrive. A page that never does is left for `settle` to stop.
    pub async fn navigate(&self, url: &Url) -> Result<(), CdpError> {
        let timeout = self.window.state.timeouts.navigation + NAVIGATION_CALL_MARGIN;
        let session = self.window.active_tab()?.session.with_timeout(timeout);
        match session.call_as::<Value, _>(NavigateParams::new(url.as_str())).await {
            Ok(_) | Err(CdpError::Timeout(_) | CdpError::Gone) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn reload(&self) -> Result {
        let tab = self.expect_navigation()?;
        self.window.state.lock().typing_address = tab.is_typed_address;
        tab.session.call(ReloadParams::default()).await?;
        Ok(())
    }

    pub async fn back(&self) -> Result {
        self.move_in_history(-1).await
    }

    pub async fn forward(&self) -> Result {
        self.move_in_history(1).await
    }

    pub fn switch_tab(&self, index: usize) -> Result {
        let tab = self.tab_at(index)?;
        tab.session.send(BringToFrontParams {});
        self.window.state.lock().tabs.focus(&tab.id);
        Ok(())
    }

    /// Closes the tab at this index, or else the active one.
    pub async fn close_tab(&self, index: Option<usize>) -> Result {
        let tab = match index {
            Some(index) => self.tab_at(index)?,
            None => self.window.active_tab()?,
        };
        if self.window.state.lock().tabs.open.len() == 1 {
            return Err(feedback("This is the only tab, so it stays open."));
        }
        self.window.browser.call(CloseTargetParams::new(tab.id)).await?;
        self.window.state.lock().on_closed(&tab.session);
        Ok(())
    }

    async fn move_in_history(&self, offset: isize) -> Result {
        let history: TabHistory = self.window.active_tab()?.session.call_as(GetNavigationHistoryParams {}).await?;
        let entry = history.current_index.checked_add_signed(offset).and_then(|index| history.entries.get(index));
        let Some(entry) = entry.filter(|entry| entry.url != "about:blank") else {
            let direction = if offset < 0 { "earlier" } else { "later" };
            let has_other_tabs = self.window.state.lock().tabs.open.len() > 1;
            let hint = if has_other_tabs { " To leave it, use switch_tab or close_tab." } else { "" };
            return Err(feedback(format!("This tab has no {direction} page.{hint}")));
        };
        let tab = self.expect_navigation()?;
        self.window.state.lock().typing_address = entry.transition_type == "typed";
        tab.session.call(NavigateToHistoryEntryParams::new(entry.id)).await?;
        Ok(())
    }

    /// Notes that the active tab is about to navigate, and returns the tab.
    ///
    /// The browser answers a reload or a history command before it starts on it, so the wait must be told to expect it.
    fn expect_navigation(&self) -> Result<Tab> {
        let tab = self.window.active_tab()?;
        self.window.state.lock().traffic.expect_navigation(&tab.id, &tab.id);
        Ok(tab)
    }

    fn tab_at(&self, index: usize) -> Result<Tab> {
        let state = self.window.state.lock();
        let last = state.tabs.open.len().saturating_sub(1);
        let tab = state.tabs.open.get(index).cloned();
        tab.ok_or_else(|| feedback(format!("There is no tab {index}. They go from 0 to {last}.")))
    }
}
