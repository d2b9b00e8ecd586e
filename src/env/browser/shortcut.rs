//! The browser's own shortcuts. Synthetic keys reach only the page, so their effect is made here.

use super::BrowserContext;
use super::act::{Acted, fail};
use super::frame::Frame;
use super::keys::{ALT, CONTROL, Chord, SHIFT};
use crate::domain::action::Action;
use crate::domain::observation::Notice;

/// A part of the browser's window that takes typing. No screenshot shows it, so notices say what it does.
pub enum Bar {
    Address {
        text: String,
    },
    /// `frame` is the one with the current match, counting the top frame first.
    Find {
        text: String,
        frame: usize,
    },
}

impl BrowserContext {
    /// Says whether the chord was one.
    pub(super) async fn shortcut(&mut self, chord: Chord) -> Acted<bool> {
        const BOTH: i64 = CONTROL | SHIFT;
        let (tabs, current) = {
            let tabs = &self.state().tabs;
            (tabs.open.len().max(1), tabs.open.iter().position(|tab| tabs.is_active(&tab.id)).unwrap_or_default())
        };
        match (chord.modifiers, chord.key.key) {
            (0 | CONTROL | SHIFT, "F5") | (CONTROL | BOTH, "r") => self.reload().await?,
            (ALT, "ArrowLeft") | (CONTROL, "[") => self.travel(-1).await?,
            (ALT, "ArrowRight") | (CONTROL, "]") => self.travel(1).await?,
            (CONTROL, "Tab" | "PageDown") => self.switch_tab((current + 1) % tabs)?,
            (BOTH, "Tab") | (CONTROL, "PageUp") => self.switch_tab((current + tabs - 1) % tabs)?,
            (CONTROL, "9") => self.switch_tab(tabs - 1)?,
            (CONTROL, digit @ ("1" | "2" | "3" | "4" | "5" | "6" | "7" | "8")) => {
                self.switch_tab(usize::from(digit.as_bytes()[0] - b'1'))?;
            }
            (CONTROL, "w" | "F4") => self.close_tab(None).await?,
            (CONTROL, "t" | "n") => {
                self.state().input_live = true;
                self.new_tab().await?;
                self.open_bar(Bar::Address { text: String::new() }, Notice::AddressBar);
            }
            (CONTROL, "l") | (ALT, "d") | (0, "F6") => {
                self.open_bar(Bar::Address { text: String::new() }, Notice::AddressBar)
            }
            (CONTROL, "f") | (0, "F3") => self.open_bar(Bar::Find { text: String::new(), frame: 0 }, Notice::FindBar),
            (CONTROL, "+" | "=" | "-") => return fail("Zoom is not available. Scroll instead."),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn open_bar(&mut self, bar: Bar, notice: Notice) {
        self.bar = Some(bar);
        self.state().note(notice);
    }

    /// Gives an open bar the keys. Any other action takes the focus from it. Says whether it took the action.
    pub(super) async fn use_bar(&mut self, action: &Action) -> Acted<bool> {
        let (typed, enter) = match action {
            Action::Type { target: None, text, enter } => {
                (Some(text.trim().to_owned()), *enter || text.ends_with('\n'))
            }
            Action::Press { keys } => match Chord::parse_all(keys).as_deref() {
                Ok([chord]) if chord.is(0, "Enter") || chord.is(0, "F3") || chord.is(CONTROL, "g") => (None, true),
                Ok([chord]) if chord.is(CONTROL, "a") => return Ok(self.bar.is_some()),
                Ok([chord]) if chord.is(0, "Escape") => return Ok(self.bar.take().is_some()),
                _ => (None, false),
            },
            Action::Wait { .. } | Action::Read { .. } | Action::Scroll { .. } => return Ok(false),
            _ => (None, false),
        };
        match self.bar.take().filter(|_| typed.is_some() || enter) {
            None => return Ok(false),
            Some(Bar::Address { text }) if enter => self.goto(&typed.unwrap_or(text)).await?,
            Some(Bar::Address { text }) => self.bar = Some(Bar::Address { text: typed.unwrap_or(text) }),
            Some(Bar::Find { text, frame }) => {
                let from = typed.is_none().then_some(frame);
                let text = typed.unwrap_or(text);
                let found = self.find(&text, from).await?;
                self.state().note(Notice::Found { text: text.clone(), found: found.is_some() });
                self.bar = Some(Bar::Find { text, frame: found.unwrap_or_default() });
            }
        }
        Ok(true)
    }

    /// Goes on from the match in frame `from`, or starts afresh, and wraps round. Gives the frame of the new match.
    async fn find(&self, text: &str, from: Option<usize>) -> Acted<Option<usize>> {
        let mut frames = vec![self.top_frame().await?];
        frames.extend(Frame::all_below(&self.tracker, &self.tab()?).await);
        for turn in 0..=frames.len() {
            let index = (from.unwrap_or_default() + turn) % frames.len();
            if frames[index].call("findNext", (text, turn > 0 || from.is_none())).await.unwrap_or(false) {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}
