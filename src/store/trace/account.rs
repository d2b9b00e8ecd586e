//! What an action was, in plain words and from facts alone: nothing that the agent thought or claimed.

use super::ActionRecord;
use crate::domain::action::{Action, Button};
use crate::domain::observation::Notice;
use crate::text::{clip, one_line, readable_address};

const ROOM: usize = 300;

impl<Search> ActionRecord<Search> {
    /// Nothing for an answer or a giving up, which are claims.
    pub fn account(&self) -> Option<String> {
        let hit = self.result.hit.as_ref();
        let on = |word: &str| hit.map(|hit| format!("{word} {hit}")).unwrap_or_default();
        let account = match &self.action {
            Action::Click { button: Button::Right, .. } => format!("right-click{}", on("")),
            Action::Click { held: Some(held), .. } => format!("{}-click{}", clip(held, 40), on("")),
            Action::Click { count: 2, .. } => format!("double-click{}", on("")),
            Action::Click { .. } => format!("click{}", on("")),
            Action::Hover { .. } => format!("hover{}", on(" over")),
            Action::Type { text, enter, .. } => {
                format!("type {:?}{}{}", clip(text, ROOM), on(" into"), if *enter { " and press Enter" } else { "" })
            }
            Action::Select { option, .. } => format!("select {:?}{}", clip(option, ROOM), on(" in")),
            Action::Press { keys } => format!("press {}", clip(keys, ROOM)),
            Action::Scroll { direction, .. } => format!("scroll {}", format!("{direction:?}").to_lowercase()),
            Action::Drag { to, .. } => format!("drag{} to ({:.0}, {:.0})", on(""), to.x, to.y),
            Action::Goto { url } => format!("go to {}", readable_address(url, ROOM)),
            Action::Back => "go back".to_owned(),
            Action::Forward => "go forward".to_owned(),
            Action::SwitchTab { tab } => format!("switch to tab {tab}"),
            Action::CloseTab { .. } => "close a tab".to_owned(),
            Action::Wait { seconds } => format!("wait {seconds} s"),
            Action::Read { .. } => "read the page's text".to_owned(),
            Action::Search { query } => format!("search the web for {:?}", clip(query, ROOM)),
            Action::Imported { text, .. } if text.trim_start().starts_with(Action::COMPLETE) => return None,
            // Its verb and its value may stand at the end of a long HTML tag.
            Action::Imported { text, .. } => text.clone(),
            Action::Answer { .. } | Action::GiveUp { .. } => return None,
        };
        Some(one_line(&account))
    }

    /// What the browser said came of it.
    pub fn consequences(&self) -> Vec<String> {
        let told = |notice: &Notice| match notice {
            Notice::HeldBack { reason } => format!("The harness held this step back, because {reason}."),
            other => other.to_string(),
        };
        let failure = self.result.error.iter().map(|error| format!("It failed: {error}"));
        let is_marked = matches!(&self.action, Action::Imported { status: Some(status), .. } if status.eq_ignore_ascii_case("failed"));
        failure
            .chain(is_marked.then(|| "It failed.".to_owned()))
            .chain(self.result.notices.iter().take(5).map(told))
            .map(|text| one_line(&clip(&text, 2 * ROOM)))
            .collect()
    }

    pub fn had_effect(&self) -> bool {
        let is_stop =
            |notice: &Notice| matches!(notice, Notice::HeldBack { .. } | Notice::Refused { .. } | Notice::Leak { .. });
        self.result.error.is_none() && !self.result.notices.iter().any(is_stop)
    }
}
