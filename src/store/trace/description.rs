//! Describes an action in plain words, from facts alone. It never uses what the agent thought or claimed.
//!
//! Judges read these texts, so a change to the wording can change a verdict.

use super::ActionRecord;
use crate::domain::action::{Action, Button};
use crate::domain::observation::Notice;
use crate::text::{one_line, readable_address, truncate};

/// A text that the agent wrote is clipped to this length.
const MAX_TEXT_CHARS: usize = 300;
const MAX_CONSEQUENCE_CHARS: usize = 600;
const MAX_NOTICES: usize = 5;

impl<Search> ActionRecord<Search> {
    /// Describes the action in one line. Returns `None` for answering and giving up, which are only claims.
    pub fn description(&self) -> Option<String> {
        let hit = self.result.hit.as_ref();
        let target = |preposition: &str| hit.map(|hit| format!("{preposition} {hit}")).unwrap_or_default();
        let description = match &self.action {
            Action::Click { button: Button::Right, .. } => format!("right-click{}", target("")),
            Action::Click { held: Some(held), .. } => format!("{}-click{}", truncate(held, 40), target("")),
            Action::Click { count: 2, .. } => format!("double-click{}", target("")),
            Action::Click { .. } => format!("click{}", target("")),
            Action::Hover { .. } => format!("hover{}", target(" over")),
            Action::Type { text, enter, .. } => {
                let then_enter = if *enter { " and press Enter" } else { "" };
                format!("type {:?}{}{then_enter}", truncate(text, MAX_TEXT_CHARS), target(" into"))
            }
            Action::Select { option, .. } => format!("select {:?}{}", truncate(option, MAX_TEXT_CHARS), target(" in")),
            Action::Press { keys } => format!("press {}", truncate(keys, MAX_TEXT_CHARS)),
            Action::Scroll { direction, .. } => format!("scroll {}", format!("{direction:?}").to_lowercase()),
            Action::Drag { to, .. } => format!("drag{} to ({:.0}, {:.0})", target(""), to.x, to.y),
            Action::Goto { url } => format!("go to {}", readable_address(url, MAX_TEXT_CHARS)),
            Action::Back => "go back".to_owned(),
            Action::Forward => "go forward".to_owned(),
            Action::SwitchTab { tab } => format!("switch to tab {tab}"),
            Action::CloseTab { .. } => "close a tab".to_owned(),
            Action::Wait { seconds } => format!("wait {seconds} s"),
            Action::Read { .. } => "read the page's text".to_owned(),
            Action::Upload { file, .. } => {
                format!("upload {:?}{}", truncate(&file.names().join(", "), MAX_TEXT_CHARS), target(" through"))
            }
            Action::Search { query } => format!("search the web for {:?}", truncate(query, MAX_TEXT_CHARS)),
            Action::Imported { text, .. } if text.trim_start().starts_with(Action::IMPORTED_ANSWER_PREFIX) => {
                return None;
            }
            // This text is not clipped, because its verb and its value may come after a long HTML tag.
            Action::Imported { text, .. } => text.clone(),
            Action::Answer { .. } | Action::GiveUp { .. } => return None,
        };
        Some(one_line(&description))
    }

    /// Returns what the browser reported after the action, one line for each error or notice.
    pub fn consequences(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(error) = &self.result.error {
            lines.push(format!("It failed: {error}"));
        }
        if let Action::Imported { status: Some(status), .. } = &self.action
            && status.eq_ignore_ascii_case("failed")
        {
            lines.push("It failed.".to_owned());
        }
        for notice in self.result.notices.iter().take(MAX_NOTICES) {
            lines.push(match notice {
                Notice::HeldBack { reason } => format!("The harness held this step back, because {reason}."),
                other => other.to_string(),
            });
        }
        lines.iter().map(|line| one_line(&truncate(line, MAX_CONSEQUENCE_CHARS))).collect()
    }

    /// Returns whether the action neither failed nor was stopped by the harness.
    pub fn had_effect(&self) -> bool {
        let is_stop =
            |notice: &Notice| matches!(notice, Notice::HeldBack { .. } | Notice::Refused { .. } | Notice::Leak { .. });
        self.result.error.is_none() && !self.result.notices.iter().any(is_stop)
    }
}
