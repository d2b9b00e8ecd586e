//! Scores the reply to an item by fixed rules. An item that needs a judge gets no verdict here.

use std::collections::HashSet;

use crate::domain::action::{Action, Button, Direction, Point, Target};
use crate::domain::key_names;
use crate::domain::settings::ItemSettings;
use crate::domain::task::item::Gold;
use crate::domain::task::operation::Operation;
use crate::domain::verdict::{ItemMetrics, Verdict};
use crate::store::trace::{Limit, Outcome};
use crate::text::{self, option_letter};

/// Returns how the item ended, its answer, and its verdict unless it needs a judge. `actions` is empty if the reply was
/// unreadable.
pub fn score_reply(
    gold: &Gold,
    actions: &[Action],
    settings: &ItemSettings,
) -> (Outcome, Option<String>, Option<Verdict>) {
    let predicted = PredictedStep::from_actions(actions);
    let (outcome, answer) = match (actions.first(), &predicted) {
        (Some(Action::GiveUp { text, .. }), _) => (Outcome::GaveUp { reason: text.clone() }, None),
        (Some(Action::Answer { text, .. }), _) => (Outcome::Answered, Some(text.clone())),
        (_, Some(predicted)) => (Outcome::Answered, Some(predicted.describe())),
        (_, None) => (Outcome::Limit { limit: Limit::UnreadableReplies }, None),
    };
    let verdict = verdict_for(gold, predicted.as_ref(), answer.as_deref(), settings);
    (outcome, answer, verdict)
}

fn verdict_for(
    gold: &Gold,
    predicted: Option<&PredictedStep>,
    answer: Option<&str>,
    settings: &ItemSettings,
) -> Option<Verdict> {
    let point = predicted.and_then(|predicted| predicted.point);
    let is_in_box = point.is_some_and(|point| gold.boxes().iter().any(|rect| rect.contains(point)));
    let element = gold.needs_element(settings.types_at_focus).then_some(is_in_box);
    let mut measures = ItemMetrics { unread: predicted.is_none(), element, ..ItemMetrics::default() };
    let mut reasons = Vec::new();
    if element.is_some() {
        reasons.push(describe_point(gold, point, is_in_box).to_owned());
    }
    let success = match gold {
        Gold::Point { .. } => element == Some(true),
        Gold::Step { operation, value, .. } => {
            let f1 = predicted.map_or(0.0, |predicted| predicted.f1(*operation, value));
            measures.operation_f1 = Some(f1);
            reasons.push(format!("the operation's F1 is {f1:.2}"));
            element != Some(false) && f1 == 1.0
        }
        Gold::Choice { letter, options } => {
            let chosen = answer.and_then(|answer| option_letter::chosen(answer, options));
            measures.unread = chosen.is_none();
            let choice = chosen.map_or("no one option".to_owned(), String::from);
            reasons = vec![format!("it chose {choice}, and the answer is {letter}")];
            chosen == Some(*letter)
        }
        Gold::Compared { .. } | Gold::Rated { .. } => return None,
    };
    Some(Verdict { measures: Some(measures), ..Verdict::by_match(Some(success), reasons) })
}

fn describe_point(gold: &Gold, point: Option<Point>, is_in_box: bool) -> &'static str {
    if is_in_box {
        "the point is in the box"
    } else if gold.boxes().is_empty() {
        "the step has no box, so no point is right"
    } else if point.is_some() {
        "the point is outside the box"
    } else {
        "it points at nothing"
    }
}

/// The first thing that a reply does, in the form of a data set's recorded step.
struct PredictedStep {
    operation: Operation,
    value: String,
    point: Option<Point>,
}

impl PredictedStep {
    /// Many dialects need several actions for one step: a move and then a click, or a click and then the text.
    fn from_actions(actions: &[Action]) -> Option<Self> {
        let selects_all =
            |action: &Action| matches!(action, Action::Press { keys } if canonical_keys(keys).starts_with("control+a"));
        let (first, rest) = actions.split_first()?;
        let is_preparation = matches!(first, Action::Wait { .. } | Action::Hover { .. });
        if is_preparation && rest.iter().any(|next| next.point().is_some()) {
            return Self::from_actions(rest);
        }
        if let Action::Click { .. } = first
            && let Some(Action::Type { target: None, text, .. }) = rest.iter().find(|next| !selects_all(next))
        {
            return Some(Self { operation: Operation::Type, value: text.clone(), point: first.point() });
        }
        Some(Self::from_action(first))
    }

    fn from_action(action: &Action) -> Self {
        let (operation, value) = match action.clone() {
            Action::Click { button: Button::Right, .. } => (Operation::RightClick, None),
            Action::Click { count: 2, .. } => (Operation::DoubleClick, None),
            Action::Click { .. } | Action::Upload { .. } => (Operation::Click, None),
            Action::Hover { .. } => (Operation::Hover, None),
            Action::Drag { .. } => (Operation::Drag, None),
            Action::Type { text, .. } => (Operation::Type, Some(text)),
            Action::Select { option, .. } => (Operation::Select, Some(option)),
            Action::Press { keys } => (Operation::Press, Some(keys)),
            Action::Scroll { direction, .. } => (Operation::Scroll, Some(format!("{direction:?}").to_lowercase())),
            Action::Back => (Operation::Back, None),
            Action::Forward => (Operation::Forward, None),
            Action::SwitchTab { .. } => (Operation::SwitchTab, None),
            Action::CloseTab { .. } => (Operation::CloseTab, None),
            Action::Goto { url: value } | Action::Search { query: value } => (Operation::Goto, Some(value)),
            Action::Wait { .. } | Action::Read { .. } => (Operation::Wait, None),
            Action::Answer { .. } | Action::GiveUp { .. } | Action::Imported { .. } => (Operation::Finish, None),
        };
        Self { operation, value: value.unwrap_or_default(), point: action.point() }
    }

    fn describe(&self) -> String {
        let place = self.point.map(|Point { x, y }| format!(" at ({x:.0}, {y:.0})"));
        self.operation.describe_with(&self.value) + &place.unwrap_or_default()
    }

    fn f1(&self, operation: Operation, value: &str) -> f64 {
        let words = |operation: Operation, value: &str| match operation {
            Operation::Press => operation.describe_with(&canonical_keys(value)),
            _ => operation.describe_with(value),
        };
        token_f1(&words(self.operation, &self.value), &words(operation, value))
    }
}

/// Returns a key combination as one word, which is the same for all names of the same keys.
fn canonical_keys(keys: &str) -> String {
    Vec::from_iter(keys.split('+').map(key_names::canonical_name)).join("+").to_lowercase().replace(' ', "space")
}

/// Computes F1 as Mind2Web does, over sets of words in lower case.
fn token_f1(predicted: &str, gold: &str) -> f64 {
    let predicted = word_set(predicted);
    let gold = word_set(gold);
    match predicted.len() + gold.len() {
        0 => 1.0,
        total => 2.0 * predicted.intersection(&gold).count() as f64 / total as f64,
    }
}

/// Mind2Web drops a word that is a substring of Python's `string.punctuation`. So it drops `-` and `()`, but not `!!`.
fn word_set(text: &str) -> HashSet<String> {
    const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
    let lower_case = text::nfc(text).to_lowercase();
    lower_case.split_whitespace().filter(|word| !PUNCTUATION.contains(word)).map(str::to_owned).collect()
}

/// Returns the action that the reference agent takes, which is the gold one.
pub fn reference_action(gold: &Gold) -> Action {
    let centre = gold.boxes().first().map(|rect| rect.centre());
    let optional_target = centre.map(Target::Point);
    let point = centre.unwrap_or_default();
    let target = Target::Point(point);
    let (operation, value) = match gold {
        Gold::Point { .. } => (Operation::Click, String::new()),
        Gold::Step { operation, value, .. } => (*operation, value.clone()),
        _ => (Operation::Finish, gold.describe()),
    };
    match operation {
        Operation::Click => Action::click(point),
        Operation::DoubleClick => Action::Click { target, button: Button::Left, count: 2, held: None },
        Operation::RightClick => Action::Click { target, button: Button::Right, count: 1, held: None },
        Operation::Hover => Action::Hover { target },
        Operation::Drag => Action::Drag { target, to: point },
        Operation::Type => Action::Type { target: optional_target, text: value, enter: false },
        Operation::Select => Action::Select { target, option: value },
        Operation::Press => Action::Press { keys: value },
        Operation::Scroll => {
            let direction = serde_json::from_value(value.into()).unwrap_or(Direction::Down);
            Action::Scroll { target: optional_target, direction, pixels: None }
        }
        Operation::Back => Action::Back,
        Operation::Forward => Action::Forward,
        Operation::SwitchTab => Action::SwitchTab { tab: 0 },
        Operation::CloseTab => Action::CloseTab { tab: None },
        Operation::Goto | Operation::Wait | Operation::Finish => Action::Answer { text: value, confidence: None },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Returns the success, whether the element was hit, and the F1 of the operation.
    fn scored(gold: Value, actions: Value) -> (Option<bool>, Option<bool>, Option<f64>) {
        let actions: Vec<Action> = serde_json::from_value(actions).unwrap();
        let (_, _, verdict) = score_reply(&serde_json::from_value(gold).unwrap(), &actions, &ItemSettings::default());
        let verdict = verdict.unwrap();
        let measures = verdict.measures.unwrap();
        (verdict.success, measures.element, measures.operation_f1)
    }

    fn click(x: f64, y: f64) -> Value {
        json!({"action": "click", "target": {"x": x, "y": y}})
    }

    fn boxes() -> Value {
        json!([{"x": 10, "y": 20, "width": 30, "height": 40}, {"x": 100, "y": 100, "width": 0, "height": 0}])
    }

    #[test]
    fn a_point_counts_in_any_box_with_its_edges_and_only_the_first_click_counts() {
        let hits = |actions| scored(json!({"kind": "point", "boxes": boxes()}), actions).0 == Some(true);
        assert!([(10.0, 20.0), (40.0, 60.0), (100.0, 100.0)].iter().all(|(x, y)| hits(json!([click(*x, *y)]))));
        assert!([(9.9, 20.0), (40.0, 60.1), (50.0, 30.0)].iter().all(|(x, y)| !hits(json!([click(*x, *y)]))));
        assert!(!hits(json!([click(0.0, 0.0), click(20.0, 30.0)])) && !hits(json!([])));
    }

    #[test]
    fn f1_is_over_sets_of_words() {
        // F1 is twice the number of shared words, divided by the number of words in both.
        let cases = [
            ("TYPE 서울 역", "type 서울 역 역", 1.0),
            ("TYPE 서울", "TYPE 서울 강남 역", 4.0 / 6.0),
            ("CLICK", "TYPE a", 0.0),
        ];
        let edges = [
            ("TYPE a - b", "TYPE B a ()", 1.0),
            ("TYPE a", "TYPE a !!", 0.8),
            ("TYPE a,", "TYPE a", 0.5),
            ("", "-", 1.0),
            ("", "CLICK", 0.0),
        ];
        for (predicted, gold, f1) in cases.into_iter().chain(edges) {
            assert_eq!(token_f1(predicted, gold), f1, "{predicted}");
        }
    }

    #[test]
    fn a_step_needs_its_element_and_its_whole_operation() {
        let step =
            |operation, value, boxes| json!({"kind": "step", "operation": operation, "value": value, "boxes": boxes});
        let typed = |text| json!({"action": "type", "text": text});
        let press = |keys| json!({"action": "press", "keys": keys});
        let field = || step("TYPE", "무선 마우스", boxes());
        let replaces = json!([click(20.0, 30.0), press("ctrl+a"), typed("무선 마우스"), press("Enter")]);
        assert_eq!(scored(field(), replaces), (Some(true), Some(true), Some(1.0)));
        assert_eq!(scored(field(), json!([click(20.0, 30.0), typed("마우스")])), (Some(false), Some(true), Some(0.8)));
        assert_eq!(scored(field(), json!([typed("무선 마우스")])), (Some(false), Some(false), Some(1.0)));
        assert_eq!(scored(field(), json!([])), (Some(false), Some(false), Some(0.0)));
        for (gold, pressed) in
            [("Return", "Enter"), ("PageDown", "Page_Down"), ("ArrowDown", "Down"), ("Control+f", "cmd + F")]
        {
            assert_eq!(scored(step("PRESS", gold, json!([])), json!([press(pressed)])), (Some(true), None, Some(1.0)));
        }
        assert_eq!(scored(step("PRESS", "Space", json!([])), json!([press("Tab")])), (Some(false), None, Some(0.5)));
        let up = || json!([{"action": "scroll", "direction": "up"}]);
        assert_eq!(scored(step("SCROLL", "down", json!([])), up()), (Some(false), None, Some(0.5)));
        assert_eq!(scored(step("SCROLL", "up", json!([])), up()), (Some(true), None, Some(1.0)));
        assert_eq!(
            scored(step("CLICK", "", json!([])), json!([click(1.0, 1.0)])),
            (Some(false), Some(false), Some(1.0))
        );
        assert_eq!(scored(step("TYPE", "가", json!([])), json!([typed("가")])), (Some(false), Some(false), Some(1.0)));
    }
}
