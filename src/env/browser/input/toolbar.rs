//! Stands in for the browser's own shortcuts, address bar and find bar, since synthetic keys reach only the page.
//!
//! No screenshot shows the bars, so notices tell the agent what they do.

use super::error::{Result, feedback};
use super::keys::{ALT, CONTROL, Chord, SHIFT};
use super::navigator::Navigator;
use crate::domain::action::Action;
use crate::domain::observation::Notice;
use crate::env::browser::page::Window;

const CONTROL_SHIFT: i64 = CONTROL | SHIFT;

#[derive(Default)]
pub struct Toolbar {
    /// The bar that has the keyboard, or `None` if the page has it.
    focused: Option<ToolbarField>,
}

enum ToolbarField {
    AddressBar {
        text: String,
    },
    /// `frame_index` is that of the frame with the current match. The top frame has index 0.
    FindBar {
        text: String,
        frame_index: usize,
    },
}

impl Toolbar {
    /// Carries out the chord if it is one of the browser's shortcuts, and returns whether it was.
    pub(super) async fn handle_shortcut(&mut self, navigator: Navigator<'_>, chord: Chord) -> Result<bool> {
        let window = navigator.window;
        let tab_count = window.state.lock().tabs.open.len().max(1);
        let active_index = window.state.lock().tabs.active_index().unwrap_or_default();
        match (chord.modifiers, chord.key.key) {
            (0 | CONTROL | SHIFT, "F5") | (CONTROL | CONTROL_SHIFT, "r") => navigator.reload().await?,
            (ALT, "ArrowLeft") | (CONTROL, "[") => navigator.back().await?,
            (ALT, "ArrowRight") | (CONTROL, "]") => navigator.forward().await?,
            (CONTROL, "Tab" | "PageDown") => navigator.switch_tab((active_index + 1) % tab_count)?,
            (CONTROL_SHIFT, "Tab") | (CONTROL, "PageUp") => {
                navigator.switch_tab((active_index + tab_count - 1) % tab_count)?;
            }
            (CONTROL, "9") => navigator.switch_tab(tab_count - 1)?,
            (CONTROL, digit @ ("1" | "2" | "3" | "4" | "5" | "6" | "7" | "8")) => {
                navigator.switch_tab(usize::from(digit.as_bytes()[0] - b'1'))?;
            }
            (CONTROL, "w" | "F4") => navigator.close_tab(None).await?,
            (CONTROL, "t" | "n") => {
                window.state.lock().input_in_progress = true;
                window.new_tab().await?;
                self.focus_address_bar(window);
            }
            (CONTROL, "l") | (ALT, "d") | (0, "F6") => self.focus_address_bar(window),
            (CONTROL, "f") | (0, "F3") => self.focus_find_bar(window),
            (CONTROL, "+" | "=" | "-") => return Err(feedback("Zoom is not available. Scroll instead.")),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Offers the action to the bar that has the keyboard, and returns whether the bar took it.
    ///
    /// Most actions that the bar does not take give the keyboard back to the page.
    pub async fn handle_action(&mut self, navigator: Navigator<'_>, action: &Action) -> Result<bool> {
        if matches!(action, Action::Wait { .. } | Action::Read { .. } | Action::Scroll { .. }) {
            return Ok(false);
        }
        let Some(field) = self.focused.take() else { return Ok(false) };
        match action {
            Action::Type { target: None, text, enter } => {
                self.enter_text(navigator, field, Some(text.trim()), *enter || text.ends_with('\n')).await?;
            }
            Action::Press { keys } => match Chord::parse_all(keys).as_deref() {
                Ok([chord]) if chord.is(0, "Enter") || chord.is(0, "F3") || chord.is(CONTROL, "g") => {
                    self.enter_text(navigator, field, None, true).await?;
                }
                // Typing replaces the bar's text anyway, so selecting it changes nothing.
                Ok([chord]) if chord.is(CONTROL, "a") => self.focused = Some(field),
                Ok([chord]) if chord.is(0, "Escape") => {}
                _ => return Ok(false),
            },
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Replaces the bar's text with any that was typed, and acts on it. The find bar searches even without Enter.
    async fn enter_text(
        &mut self,
        navigator: Navigator<'_>,
        field: ToolbarField,
        typed: Option<&str>,
        enter: bool,
    ) -> Result {
        match field {
            ToolbarField::AddressBar { text } => {
                let text = typed.map_or(text, str::to_owned);
                if enter {
                    navigator.goto(&text).await?;
                } else {
                    self.focused = Some(ToolbarField::AddressBar { text });
                }
            }
            ToolbarField::FindBar { text, frame_index } => {
                let text = typed.map_or(text, str::to_owned);
                let previous_match = typed.is_none().then_some(frame_index);
                let next_match = find_next(navigator.window, &text, previous_match).await?;
                navigator.window.state.add_notice(Notice::Found { text: text.clone(), found: next_match.is_some() });
                self.focused = Some(ToolbarField::FindBar { text, frame_index: next_match.unwrap_or_default() });
            }
        }
        Ok(())
    }

    fn focus_address_bar(&mut self, window: &Window) {
        self.focused = Some(ToolbarField::AddressBar { text: String::new() });
        window.state.add_notice(Notice::AddressBar);
    }

    fn focus_find_bar(&mut self, window: &Window) {
        self.focused = Some(ToolbarField::FindBar { text: String::new(), frame_index: 0 });
        window.state.add_notice(Notice::FindBar);
    }
}

/// Selects the next match, and returns the index of its frame.
///
/// The search goes on from the frame of the previous match, if there was one, and wraps round at the last frame.
async fn find_next(window: &Window, text: &str, previous_match: Option<usize>) -> Result<Option<usize>> {
    let mut frames = vec![window.top_frame().await?];
    frames.extend(window.subframes().await?);
    for offset in 0..=frames.len() {
        let index = (previous_match.unwrap_or_default() + offset) % frames.len();
        let from_start = offset > 0 || previous_match.is_none();
        if frames[index].call("findNext", (text, from_start)).await.unwrap_or(false) {
            return Ok(Some(index));
        }
    }
    Ok(None)
}
