//! Carries out one action, once, and reports what came of it. A failed action is feedback for the agent, not an error.
//!
//! A new action gets an arm in `BrowserContext::dispatch`, which calls the code for it in `input/`.

use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::page::ResetNavigationHistoryParams;
use url::Url;

use super::BrowserContext;
use super::prompt::PromptUse;
use crate::domain::action::Action;
use crate::domain::observation::{ActionResult, Notice};
use crate::env::browser::cdp::CdpError;
use crate::env::browser::error::BrowserError;
use crate::env::browser::input::{
    ActionError, Click, Keyboard, Locator, Mouse, Navigator, OptionChooser, feedback, report_toggle,
};
use crate::env::browser::network::Interceptor;
use crate::env::browser::page::{Hit, Window};
use crate::env::browser::settle::unfreeze;
use crate::env::browser::state::OpenPrompt;
use crate::store::archive::CheckpointKind;
use crate::text::{decode_form_field, fold};

const MAX_WAIT_SECONDS: f64 = 30.0;
const PAGE_FROZE: &str = "The page did not answer, so this was not done, or only in part. Look before you repeat it.";
const PAGE_CHANGED: &str = "The page changed meanwhile, so this may not have been done. Look before you repeat it.";

impl BrowserContext {
    /// Carries out the action, and returns when the page has settled.
    pub async fn act(&mut self, action: &Action) -> Result<ActionResult, BrowserError> {
        match action {
            Action::Type { text, .. } | Action::Press { keys: text } => self.typed_text += &fold(text),
            Action::Goto { url } => self.typed_text += &fold(&decode_form_field(url)),
            _ => {}
        }
        let mut result = ActionResult::default();
        let state = self.window.state.clone();
        let earlier_downloads = state.lock().downloads.len();
        if state.lock().prompt.is_some() {
            self.archive.pass(CheckpointKind::Action, Instant::now(), Default::default());
        }
        match self.offer_to_prompt(action) {
            Ok(PromptUse::LeftAction) => {
                let ended = state.unless_prompted(self.perform_and_settle(action, &mut result)).await.transpose()?;
                if std::mem::take(&mut state.lock().is_typing) && ended.is_none() {
                    result.error.get_or_insert("A prompt opened before all the text was typed.".to_owned());
                }
            }
            Ok(PromptUse::TookAction) => {
                result.settled = state.unless_prompted(self.settler.settle()).await.transpose()?;
            }
            Err(error) => self.record_failure(action, error, &mut result).await?,
        }
        let mut state = state.lock();
        state.give_downloads_to_current_page(earlier_downloads);
        result.notices = state.take_notices();
        result.notices.extend(state.prompt.as_ref().filter(|prompt| !prompt.is_seen).map(OpenPrompt::notice));
        Ok(result)
    }

    async fn perform_and_settle(&mut self, action: &Action, result: &mut ActionResult) -> Result<(), BrowserError> {
        let mut clicked = None;
        match self.perform(action, result).await {
            Ok(hit) => clicked = hit,
            Err(error) => self.record_failure(action, error, result).await?,
        }
        result.settled = Some(self.settler.settle().await?);
        if let Some(select) = self.settler.take_opened_select()
            && self.dropdown.open(&self.window, select).await.is_ok()
        {
            self.settler.settle().await?;
        }
        if let Some(hit) = clicked {
            report_toggle(&self.window, &hit, result.point).await;
        }
        Ok(())
    }

    /// Puts the reason why an action failed into its result. It fails itself only if the browser has.
    async fn record_failure(
        &self,
        action: &Action,
        error: ActionError,
        result: &mut ActionResult,
    ) -> Result<(), BrowserError> {
        match error {
            ActionError::HeldBack => {}
            ActionError::Feedback(text) => result.error = Some(text),
            // A click that is not answered has still arrived, since its own listener is what froze.
            ActionError::Unanswered if matches!(action, Action::Click { .. }) => unfreeze(&self.window).await,
            ActionError::Unanswered | ActionError::Browser(CdpError::Timeout(_)) => {
                result.error = Some(PAGE_FROZE.to_owned());
                unfreeze(&self.window).await;
            }
            ActionError::Browser(error @ (CdpError::Gone | CdpError::Refused(..))) => {
                result.error = Some(PAGE_CHANGED.to_owned());
                result.cause = Some(error.to_string());
            }
            ActionError::Browser(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Opens a page for the harness, as the first in its tab's history. Returns the reason if nothing at all arrived.
    pub async fn open(&mut self, url: &Url) -> Result<Option<String>, BrowserError> {
        let state = self.window.state.clone();
        state.unless_prompted(self.open_page(url)).await.unwrap_or(Ok(None))
    }

    async fn open_page(&mut self, url: &Url) -> Result<Option<String>, BrowserError> {
        let earlier_loader_id = self.window.active_tab()?.loader_id;
        let earlier_downloads = self.window.state.lock().downloads.len();
        self.pass_action_checkpoint().await;
        self.window.state.lock().traffic.begin_action();
        navigator(&self.window, &self.interceptor).navigate(url).await?;
        self.settler.settle().await?;
        // The page may have closed its own tab, or be on its way to another page.
        let Ok(tab) = self.window.active_tab() else { return Ok(None) };
        _ = tab.session.call(ResetNavigationHistoryParams {}).await;

        let mut state = self.window.state.lock();
        let mut notices = state.take_notices();
        notices.retain(|notice| !matches!(notice, Notice::Navigated { .. } | Notice::Reloaded));
        let shows_page = tab.loader_id != earlier_loader_id || tab.url == url.as_str();
        if !shows_page && state.downloads.len() == earlier_downloads {
            let reasons: Vec<_> = notices.iter().map(Notice::to_string).collect();
            let reason = if reasons.is_empty() { "the address gave no page".to_owned() } else { reasons.join(" ") };
            return Ok(Some(reason));
        }
        for notice in notices {
            state.add_notice(notice);
        }
        Ok(None)
    }

    /// Opens a page of the harness's own, as a `goto` would. The agent can come back to it later.
    pub async fn show_own_page(&mut self, url: &Url, html: String) -> Result<ActionResult, BrowserError> {
        self.interceptor.own_pages.add(url.as_str(), html);
        self.act(&Action::Goto { url: url.to_string() }).await
    }

    /// Takes the current page off the screen.
    ///
    /// It goes back if `try_back` is set and there is an earlier page. Otherwise it opens a page that shows nothing.
    pub async fn hide_current_page(&mut self, try_back: bool) -> Result<(), BrowserError> {
        let went_back = try_back && self.act(&Action::Back).await?.error.is_none();
        if !went_back {
            let url = self.interceptor.own_pages.add_withdrawn_page().to_owned();
            self.act(&Action::Goto { url }).await?;
        }
        Ok(())
    }

    /// Returns the control that was clicked, if any.
    async fn perform(&mut self, action: &Action, result: &mut ActionResult) -> Result<Option<Hit>, ActionError> {
        if let Action::Wait { seconds } = action {
            let pause = Duration::try_from_secs_f64(seconds.min(MAX_WAIT_SECONDS))
                .map_err(|_| feedback("\"seconds\" cannot be negative."))?;
            tokio::time::sleep(pause).await;
        }
        self.pass_action_checkpoint().await;
        self.window.state.lock().file_chooser.begin_action(action);
        self.window.ensure_tab().await?;
        self.settler.begin_action().await?;
        self.dispatch(action, result).await
    }

    async fn dispatch(&mut self, action: &Action, result: &mut ActionResult) -> Result<Option<Hit>, ActionError> {
        let window = &self.window;
        let payment_guard = &*self.payment_guard;
        let navigator = navigator(window, &self.interceptor);
        let locator = Locator { window, scan: &self.scan };
        // An open bar or list gets the action before the page does.
        if self.toolbar.handle_action(navigator, action).await?
            || self.dropdown.handle_action(locator, action, result).await?
        {
            return Ok(None);
        }
        let mouse = Mouse { window, locator, payment_guard };
        let mut keyboard = Keyboard {
            window,
            locator,
            mouse,
            settler: &mut self.settler,
            toolbar: &mut self.toolbar,
            navigator,
            payment_guard,
            secrets: &self.archive.secrets,
        };
        let done = match action {
            Action::Click { target, button, count, held } => {
                let click = Click::new(*button, *count, held.as_deref())?;
                return mouse.click(*target, click, &mut self.dropdown, result).await.map(Some);
            }
            Action::Hover { target } => mouse.hover(*target, result).await,
            Action::Drag { target, to } => mouse.drag(*target, *to, result).await,
            Action::Scroll { target, direction, pixels } => mouse.scroll(*target, *direction, *pixels, result).await,
            Action::Type { target, text, enter } => keyboard.type_text(*target, text, *enter, result).await,
            Action::Press { keys } => keyboard.press(keys).await,
            Action::Select { target, option } => OptionChooser { keyboard }.select(*target, option, result).await,
            Action::Goto { url } => navigator.goto(url).await,
            Action::Back => navigator.back().await,
            Action::Forward => navigator.forward().await,
            Action::SwitchTab { tab } => navigator.switch_tab(*tab),
            Action::CloseTab { tab } => navigator.close_tab(*tab).await,
            Action::Read { page } => {
                result.read = Some(self.read(*page).await?);
                Ok(())
            }
            Action::Upload { target, file } => self.upload(*target, file.names(), result).await,
            Action::Imported { .. } => Err(feedback("Another harness's action cannot be carried out.")),
            Action::Wait { .. } | Action::Search { .. } | Action::Answer { .. } | Action::GiveUp { .. } => Ok(()),
        };
        done.map(|()| None)
    }
}

fn navigator<'a>(window: &'a Window, interceptor: &'a Interceptor) -> Navigator<'a> {
    Navigator { window, address_policy: &interceptor.address_policy, own_pages: &interceptor.own_pages }
}
