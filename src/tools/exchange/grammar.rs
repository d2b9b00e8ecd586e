//! An action in the words of Online-Mind2Web's recommended grammar.

use crate::domain::action::{Action, Target};
use crate::domain::observation::Observation;
use crate::store::trace::ActionRecord;

const NAVIGATING: [&str; 4] = ["NAVIGATE", "GO_BACK", "GO_FORWARD", "REFRESH"];
const POINTING: [&str; 7] = ["CLICK", "TYPE", "SCROLL", "HOVER", "WAIT", "PRESS_KEY", "SELECT"];

#[derive(Clone)]
pub struct Line {
    pub action: String,
    pub status: Option<String>,
    /// Where a navigation was going.
    pub destination: Option<String>,
}

/// Nothing for an answer or a giving up. `after` is the screen that it led to.
pub fn line(deed: &ActionRecord, after: Option<&Observation>) -> Option<Line> {
    let verb = match &deed.action {
        Action::Imported { text, status } => {
            // The format has only these two, and the action's own ending has the last word.
            let stated = [text.rsplit_once('|').map(|(_, ending)| ending), status.as_deref()];
            let mut stated = stated.into_iter().flatten().map(|word| word.trim().to_uppercase());
            let status = status.as_ref().and(stated.find(|word| word == "SUCCESS" || word == "FAILED"));
            return Some(Line { action: text.clone(), status, destination: None });
        }
        Action::Answer { .. } | Action::GiveUp { .. } => return None,
        Action::Click { .. } | Action::Drag { .. } => "CLICK",
        Action::Hover { .. } => "HOVER",
        Action::Type { .. } => "TYPE",
        Action::Select { .. } => "SELECT",
        Action::Press { .. } => "PRESS_KEY",
        Action::Scroll { .. } => "SCROLL",
        Action::Wait { .. } | Action::Read { .. } => "WAIT",
        Action::Back => "GO_BACK",
        Action::Forward => "GO_FORWARD",
        Action::Goto { .. } | Action::Search { .. } | Action::SwitchTab { .. } | Action::CloseTab { .. } => "NAVIGATE",
    };
    let aimed = match deed.action {
        Action::Click { target: Target::Point(point), .. } => Some(point),
        _ => None,
    };
    let target =
        deed.result.point.or(aimed).map(|point| format!("coords({:.0}, {:.0})", point.x.max(0.0), point.y.max(0.0)));
    // The grammar has no way to escape its own marks.
    let description = deed.account()?.replace("->", "→").replace('|', "¦");
    let destination = match &deed.action {
        Action::Goto { url } => Some(crate::text::parse_address(url).map_or(url.clone(), String::from)),
        _ => after.filter(|_| verb == "NAVIGATE").map(|after| after.url.clone()),
    };
    Some(Line { destination, ..written(verb, target.as_deref(), &description, Some(deed.had_effect())) })
}

/// A step whose reply gave no action is still a step.
pub fn idle() -> Line {
    written("WAIT", None, "no action was taken", Some(false))
}

/// v1 has no grammar and no status. Its text is kept whole, under the verb that follows its element or begins it.
pub fn from_v1(text: &str) -> Line {
    let rest = text.split_once("> -> ").map_or(text, |(_, rest)| rest).trim_start();
    let word = rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default().to_uppercase();
    let verb = match word.as_str() {
        "PRESS" | "KEY" => "PRESS_KEY",
        "GOTO" | "VISIT" | "OPEN" => "NAVIGATE",
        "INPUT" | "FILL" => "TYPE",
        _ => {
            NAVIGATING.into_iter().chain(POINTING).find(|verb| rest.to_uppercase().starts_with(verb)).unwrap_or("WAIT")
        }
    };
    written(verb, None, &crate::text::one_line(text), None)
}

fn written(verb: &str, target: Option<&str>, description: &str, had_effect: Option<bool>) -> Line {
    let status = had_effect.map(|had_effect| if had_effect { "SUCCESS" } else { "FAILED" }.to_owned());
    let head = if NAVIGATING.contains(&verb) {
        format!("page -> {verb}")
    } else {
        format!("{verb} {}", target.unwrap_or("page"))
    };
    let ending = status.as_ref().map(|status| format!(" | {status}")).unwrap_or_default();
    Line { action: format!("{head} -> {description}{ending}"), status, destination: None }
}
