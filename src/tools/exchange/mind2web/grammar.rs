//! This module words an action in the grammar that Online-Mind2Web recommends. It writes no file.

use crate::domain::action::{Action, Target};
use crate::domain::observation::Observation;
use crate::store::trace::ActionRecord;
use crate::text;

const NAVIGATION_VERBS: [&str; 4] = ["NAVIGATE", "GO_BACK", "GO_FORWARD", "REFRESH"];
const INTERACTION_VERBS: [&str; 7] = ["CLICK", "TYPE", "SCROLL", "HOVER", "WAIT", "PRESS_KEY", "SELECT"];
// The format has only these two statuses.
const SUCCESS: &str = "SUCCESS";
const FAILED: &str = "FAILED";

/// An action as a submission states it.
#[derive(Clone)]
pub struct ActionLine {
    pub text: String,
    pub status: Option<String>,
    /// The address that a navigation was going to.
    pub destination: Option<String>,
}

impl ActionLine {
    /// Returns `None` for an action that answers or gives up. `after` is the observation that the action led to.
    pub fn of(record: &ActionRecord, after: Option<&Observation>) -> Option<Self> {
        let verb = match &record.action {
            Action::Imported { text, status } => return Some(Self::imported(text, status.as_deref())),
            Action::Answer { .. } | Action::GiveUp { .. } => return None,
            Action::Click { .. } | Action::Drag { .. } | Action::Upload { .. } => "CLICK",
            Action::Hover { .. } => "HOVER",
            Action::Type { .. } => "TYPE",
            Action::Select { .. } => "SELECT",
            Action::Press { .. } => "PRESS_KEY",
            Action::Scroll { .. } => "SCROLL",
            Action::Wait { .. } | Action::Read { .. } => "WAIT",
            Action::Back => "GO_BACK",
            Action::Forward => "GO_FORWARD",
            Action::Goto { .. } | Action::Search { .. } | Action::SwitchTab { .. } | Action::CloseTab { .. } => {
                "NAVIGATE"
            }
        };
        let intended_point = match record.action {
            Action::Click { target: Target::Point(point), .. } => Some(point),
            _ => None,
        };
        let point = record.result.point.or(intended_point);
        let target = point.map(|point| format!("coords({:.0}, {:.0})", point.x.max(0.0), point.y.max(0.0)));
        // The grammar has no way to escape its own separators.
        let description = record.description()?.replace("->", "→").replace('|', "¦");
        let destination = match &record.action {
            Action::Goto { url } => Some(text::parse_address(url).map_or(url.clone(), String::from)),
            _ if verb == "NAVIGATE" => after.map(|after| after.url.clone()),
            _ => None,
        };
        Some(Self { destination, ..Self::new(verb, target.as_deref(), &description, Some(record.had_effect())) })
    }

    /// Returns the line for a step whose reply gave no action, which still counts as a step.
    pub fn no_action() -> Self {
        Self::new("WAIT", None, "no action was taken", Some(false))
    }

    /// Returns the line that ends a version 2 trajectory.
    pub fn final_answer(answer: &str) -> Self {
        let text = format!("{} -> ANSWER: {answer}", Action::IMPORTED_ANSWER_PREFIX);
        Self { text: text.trim_end().to_owned(), status: None, destination: None }
    }

    /// Converts an action of version 1, which has no grammar and no status. The whole text becomes the description. The
    /// verb is the word after the text's element, or else its first word.
    pub fn from_v1(action: &str) -> Self {
        let rest = action.split_once("> -> ").map_or(action, |(_, rest)| rest).trim_start();
        let word = rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default().to_uppercase();
        let verb = match word.as_str() {
            "PRESS" | "KEY" => "PRESS_KEY",
            "GOTO" | "VISIT" | "OPEN" => "NAVIGATE",
            "INPUT" | "FILL" => "TYPE",
            _ => {
                let mut verbs = NAVIGATION_VERBS.into_iter().chain(INTERACTION_VERBS);
                verbs.find(|verb| rest.to_uppercase().starts_with(verb)).unwrap_or("WAIT")
            }
        };
        Self::new(verb, None, &text::one_line(action), None)
    }

    /// Keeps an imported action's text. If it has a status, the one at the end of the text takes precedence.
    fn imported(text: &str, status: Option<&str>) -> Self {
        let valid = |word: &str| Some(word.trim().to_uppercase()).filter(|word| word == SUCCESS || word == FAILED);
        let status_in_text = text.rsplit_once('|').and_then(|(_, ending)| valid(ending));
        let status = status.and_then(|status| status_in_text.or(valid(status)));
        Self { text: text.to_owned(), status, destination: None }
    }

    fn new(verb: &str, target: Option<&str>, description: &str, had_effect: Option<bool>) -> Self {
        let mut text = if NAVIGATION_VERBS.contains(&verb) {
            format!("page -> {verb} -> {description}")
        } else {
            format!("{verb} {} -> {description}", target.unwrap_or("page"))
        };
        let status = had_effect.map(|had_effect| if had_effect { SUCCESS } else { FAILED });
        if let Some(status) = status {
            text += &format!(" | {status}");
        }
        Self { text, status: status.map(str::to_owned), destination: None }
    }
}

/// Returns whether an action's text is the one that ends a trajectory.
pub fn is_final_answer(action: &str) -> bool {
    action.trim_start().starts_with(Action::IMPORTED_ANSWER_PREFIX)
}
