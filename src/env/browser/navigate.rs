//! Moving between pages and tabs.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::{
    BringToFrontParams, GetNavigationHistoryParams, NavigateParams, NavigateToHistoryEntryParams, ReloadParams,
    ResetNavigationHistoryParams,
};
use chromiumoxide::cdp::browser_protocol::target::CloseTargetParams;
use serde::Deserialize;
use url::Url;

use super::act::{Acted, fail};
use super::cdp::CdpError;
use super::tabs::Tab;
use super::{BrowserContext, BrowserError};
use crate::domain::action::Action;
use crate::domain::observation::{ActionResult, Notice};
use crate::text;

impl BrowserContext {
    /// Opens a page for the harness, as the first in its tab's history. Says why, if nothing at all arrived.
    pub async fn open(&mut self, url: &Url) -> Result<Option<String>, BrowserError> {
        let (before, downloads) = (self.tab()?.loader, self.state().downloads.len());
        self.state().traffic.watch();
        self.navigate(url).await?;
        self.settle().await?;
        // The page may have closed its own tab, or be on its way to another page.
        let Ok(tab) = self.tab() else { return Ok(None) };
        _ = tab.session.call(ResetNavigationHistoryParams {}).await;
        let mut state = self.state();
        let notices = state
            .take_notices()
            .into_iter()
            .filter(|notice| !matches!(notice, Notice::Navigated { .. } | Notice::Reloaded));
        if tab.loader == before && tab.url != url.as_str() && state.downloads.len() == downloads {
            let said: Vec<_> = notices.map(|notice| notice.to_string()).collect();
            return Ok(Some(if said.is_empty() { "the address gave no page".to_owned() } else { said.join(" ") }));
        }
        notices.for_each(|notice| state.note(notice));
        Ok(None)
    }

    /// Opens a page of the harness's own, as a `goto` would. The agent can come back to it later.
    pub async fn show(&mut self, url: &Url, html: String) -> Result<ActionResult, BrowserError> {
        self.tracker.own_pages.lock().insert(url.to_string(), html);
        self.act(&Action::Goto { url: url.to_string() }).await
    }

    /// Takes the current page off the screen: by going back if `retreat` is set and that is possible, or else for an empty one.
    pub async fn withdraw(&mut self, retreat: bool) -> Result<(), BrowserError> {
        if !retreat || self.act(&Action::Back).await?.error.is_some() {
            self.act(&Action::Goto { url: self.tracker.withdrawn_page().to_owned() }).await?;
        }
        Ok(())
    }

    pub(super) async fn goto(&self, typed: &str) -> Acted {
        let current = Url::parse(&self.url()).ok().filter(|_| typed.starts_with(['/', '?', '#']));
        let Ok(url) = current.map_or_else(|| text::parse_address(typed), |current| current.join(typed)) else {
            return fail(format!("{:?} is not a web address.", text::clip(typed, 100)));
        };
        if self.tracker.own_page(url.as_str()).is_none()
            && let Some(reason) = self.tracker.guard.refusal(&url).await
        {
            return fail(format!("The address was refused: {reason}."));
        }
        self.state().typing_address = true;
        Ok(self.navigate(&url).await?)
    }

    /// Returns when the page begins to arrive. One that never does is left for `settle` to stop.
    async fn navigate(&self, url: &Url) -> Result<(), CdpError> {
        let session = self.tab()?.session.within(self.tracker.timeouts.navigation + Duration::from_millis(100));
        match session.call_as::<serde_json::Value, _>(NavigateParams::new(url.as_str())).await {
            Ok(_) | Err(CdpError::Timeout(_) | CdpError::Gone) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn reload(&self) -> Acted {
        let tab = self.expect_navigation()?;
        self.state().typing_address = tab.typed;
        Ok(tab.session.call(ReloadParams::default()).await.map(drop)?)
    }

    /// Goes back or forward in the tab's history.
    pub(super) async fn travel(&self, by: isize) -> Acted {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct History {
            current_index: usize,
            entries: Vec<Entry>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Entry {
            id: i64,
            url: String,
            transition_type: String,
        }
        let history: History = self.tab()?.session.call_as(GetNavigationHistoryParams {}).await?;
        let entry = history.current_index.checked_add_signed(by).and_then(|index| history.entries.get(index));
        let Some(entry) = entry.filter(|entry| entry.url != "about:blank") else {
            let others =
                if self.state().tabs.open.len() > 1 { " To leave it, use switch_tab or close_tab." } else { "" };
            return fail(format!("This tab has no {} page.{others}", if by < 0 { "earlier" } else { "later" }));
        };
        let tab = self.expect_navigation()?;
        self.state().typing_address = entry.transition_type == "typed";
        Ok(tab.session.call(NavigateToHistoryEntryParams::new(entry.id)).await.map(drop)?)
    }

    /// The browser answers these commands before it starts on them.
    fn expect_navigation(&self) -> Acted<Tab> {
        let tab = self.tab()?;
        self.state().traffic.announce(&tab.id, tab.id.clone(), None);
        Ok(tab)
    }

    pub(super) fn switch_tab(&self, number: usize) -> Acted {
        let tab = self.numbered(number)?;
        tab.session.tell(BringToFrontParams {});
        self.state().tabs.focus(&tab.id);
        Ok(())
    }

    pub(super) async fn close_tab(&self, number: Option<usize>) -> Acted {
        let tab = number.map_or_else(|| Ok(self.tab()?), |number| self.numbered(number))?;
        if self.state().tabs.open.len() == 1 {
            return fail("This is the only tab, so it stays open.");
        }
        self.browser.call(CloseTargetParams::new(tab.id)).await?;
        let mut state = self.state();
        if let Some(tab) = state.remove(&tab.session) {
            state.note(Notice::TabClosed { url: tab.url });
        }
        Ok(())
    }

    fn numbered(&self, number: usize) -> Acted<Tab> {
        let tabs = &self.state().tabs.open;
        let last = tabs.len().saturating_sub(1);
        tabs.get(number)
            .cloned()
            .map_or_else(|| fail(format!("There is no tab {number}. They go from 0 to {last}.")), Ok)
    }
}
