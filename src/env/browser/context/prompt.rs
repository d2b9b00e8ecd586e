//! Lets the agent answer a page's `prompt()`, which stays open until it does.
//!
//! The page can neither be drawn nor called meanwhile. So the agent sees its last screenshot, and is told of the prompt.

use std::io::Cursor;

use chromiumoxide::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use chromiumoxide::cdp::js_protocol::runtime::TerminateExecutionParams;
use image::{GrayImage, ImageFormat, Luma};

use super::BrowserContext;
use crate::domain::action::Action;
use crate::domain::key_names::canonical_name;
use crate::domain::observation::{Notice, Observation, TabSummary};
use crate::env::browser::cdp::CdpError;
use crate::env::browser::input::{ActionError, feedback};
use crate::env::browser::state::OpenPrompt;
use crate::files::image::Image;
use crate::text::{fold, nfc};

const PASSWORD_WORDS: [&str; 4] = ["비밀번호", "암호", "패스워드", "password"];

/// What became of an action that was offered to the prompt.
#[derive(PartialEq)]
pub(super) enum PromptUse {
    TookAction,
    /// No prompt is open any more, and the action is the page's.
    LeftAction,
}

impl BrowserContext {
    /// Offers the action to the prompt, if one is open. Leaving the page or the tab cancels the prompt.
    pub(super) fn offer_to_prompt(&mut self, action: &Action) -> Result<PromptUse, ActionError> {
        self.window.state.lock().cancels_prompts = false;
        let Some(prompt) = self.window.state.lock().prompt.clone() else { return Ok(PromptUse::LeftAction) };
        match action {
            Action::Goto { .. } | Action::Back | Action::Forward | Action::CloseTab { .. } => {
                self.abandon_prompts();
                return Ok(PromptUse::LeftAction);
            }
            Action::SwitchTab { .. } => {
                self.close_prompt(None);
                return Ok(PromptUse::LeftAction);
            }
            Action::Wait { .. } => {}
            _ if !prompt.is_seen => return Err(feedback("A prompt opened meanwhile, so this was not done.")),
            Action::Type { text, .. } => {
                let text = nfc(text.trim_end_matches('\n'));
                if PASSWORD_WORDS.iter().any(|word| fold(&prompt.message).contains(word)) {
                    self.archive.secrets.lock().add_password(&text);
                }
                self.payment_guard.check_prompt_answer(&text)?;
                self.close_prompt(Some(text));
            }
            Action::Press { keys } if canonical_name(keys).eq_ignore_ascii_case("Enter") => {
                self.payment_guard.check_prompt_answer(&prompt.default_text)?;
                self.close_prompt(Some(prompt.default_text));
            }
            Action::Press { keys } if canonical_name(keys).eq_ignore_ascii_case("Escape") => self.close_prompt(None),
            _ => return Err(feedback("A prompt is open, so this was not done.")),
        }
        Ok(PromptUse::TookAction)
    }

    /// Cancels a prompt that is open, and any that follow before the next action. It also stops the script that asked,
    /// which could otherwise ask again without end.
    pub fn abandon_prompts(&self) {
        self.window.state.lock().cancels_prompts = true;
        if let Some(prompt) = &self.window.state.lock().prompt {
            prompt.session.send(TerminateExecutionParams {});
        }
        self.close_prompt(None);
    }

    /// Returns what the agent sees while a prompt is open: the page's last screenshot, or else a blank one.
    pub(super) fn observe_prompt(&self, screenshot_name: &str) -> Result<Option<Observation>, CdpError> {
        let tab = self.window.active_tab()?;
        let mut state = self.window.state.lock();
        let Some(prompt) = &mut state.prompt else { return Ok(None) };
        prompt.is_seen = true;
        let notice = prompt.notice();
        let mut notices = state.take_notices();
        notices.push(notice);
        let earlier = self.last_screen.as_ref().filter(|screen| screen.tab.has_same_document(&tab));
        let screenshot = match earlier {
            Some(screen) => screen.screenshot.clone(),
            None => blank_screenshot(self.window.viewport.width, self.window.viewport.height)?,
        };
        let title = earlier.map(|screen| screen.title.clone()).unwrap_or_default();
        let tabs = state.tabs.open.iter().map(|open| {
            let active = open.id == tab.id;
            TabSummary { url: open.url.clone(), title: if active { title.clone() } else { String::new() }, active }
        });
        Ok(Some(Observation {
            url: tab.url.clone(),
            tabs: tabs.collect(),
            title: title.clone(),
            screenshot: Some(Image { name: screenshot_name.to_owned(), ..screenshot }),
            notices,
            ..Observation::default()
        }))
    }

    /// Accepts the prompt with this text, or else cancels it.
    fn close_prompt(&self, text: Option<String>) {
        let mut state = self.window.state.lock();
        let Some(OpenPrompt { session, message, .. }) = state.prompt.take() else { return };
        state.add_notice(Notice::Dialog { dialog: "prompt".to_owned(), message, accepted: text.is_some() });
        session.send(HandleJavaScriptDialogParams { accept: text.is_some(), prompt_text: text });
    }
}

fn blank_screenshot(width: u32, height: u32) -> Result<Image, CdpError> {
    let mut jpeg = Vec::new();
    GrayImage::from_pixel(width, height, Luma([255]))
        .write_to(&mut Cursor::new(&mut jpeg), ImageFormat::Jpeg)
        .map_err(|error| CdpError::Refused("a screenshot".into(), error.to_string()))?;
    Ok(Image::new(String::new(), (width, height), jpeg))
}
