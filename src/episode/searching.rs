//! Joins the browser to the search budget: shows results in it, charges its use of search engines, and screens its pages.

use std::time::Instant;

use url::Url;

use super::{Fault, Loop, millis};
use crate::browser::{BrowserError, Context, Warden};
use crate::observation::{Effect, Notice, Observation};
use crate::remote::{ErrorKind, Setbacks};
use crate::search::{Desk, results_page};
use crate::text::clip;
use crate::trace::Culprit;

/// A leak is left by going back. If it keeps returning, it is replaced by an empty page.
const MOST_RETREATS: usize = 2;
const MOST_WITHDRAWALS: usize = 5;
/// Of a page's text, this many characters are kept, to tell later whether the answer was on it.
const MOST_TEXT: usize = 100_000;

impl Loop<'_> {
    pub(super) async fn search(&mut self, query: &str) -> Result<Effect, Fault> {
        let (began, mut setbacks) = (Instant::now(), Setbacks::default());
        let found = self.stage.desk.search(query, &mut setbacks).await;
        self.timings.retry_ms += millis(setbacks.lost);
        let mut effect = found.map_err(|error| match error.kind {
            ErrorKind::Fatal => Fault::Fatal(error.into()),
            _ => Fault::Provider(Culprit::Search, error.message),
        })?;
        if let (Some(browser), Some(searched), None) = (&mut self.stage.browser, &mut effect.search, &effect.error) {
            let number = self.stage.desk.used().searches;
            let (url, html) = results_page(number, query, &searched.results).map_err(Fault::Fatal)?;
            searched.page = Some(url.to_string());
            effect = Effect { search: effect.search, ..browser.show(&url, html).await? };
        }
        self.timings.act_ms += millis(began.elapsed().saturating_sub(setbacks.lost));
        Ok(effect)
    }
}

impl Warden for Desk {
    fn admit(&self, url: &Url, form: Option<&str>, is_tab: bool) -> Result<Option<Notice>, Notice> {
        self.admit(url, form, is_tab)
    }

    fn screen(&self, source: &str, text: &str) -> Option<Notice> {
        self.screen(source, text)
    }
}

pub async fn observe_screened(browser: &mut Context, desk: &Desk, name: &str) -> Result<Observation, BrowserError> {
    let mut notices = Vec::new();
    for withdrawn in 0..MOST_WITHDRAWALS {
        let mut seen = browser.observe(name).await?;
        notices.append(&mut seen.notices);
        if desk.screens_pages() && !browser.shows_own_page() {
            seen.text = Some(browser.texts(None).await.ok().flatten().unwrap_or_default().join("\n"));
        }
        let Some(leak) = seen.text.as_ref().and_then(|text| desk.screen(&seen.url, &format!("{}\n{text}", seen.title)))
        else {
            return Ok(Observation { notices, text: seen.text.map(|text| clip(&text, MOST_TEXT)), ..seen });
        };
        notices.push(leak);
        desk.withdraw(&seen.url);
        browser.withdraw(withdrawn < MOST_RETREATS).await?;
    }
    Err(BrowserError::Leak)
}
