//! Scores an item's reply, where that needs no judge.

use std::collections::HashSet;

use crate::domain::action::{Action, Button, Direction, Point, Target};
use crate::domain::key_names;
use crate::domain::settings::ItemSettings;
use crate::domain::task::item::Gold;
use crate::domain::task::operation::Operation;
use crate::domain::verdict::{Measures, Verdict};
use crate::store::trace::{Limit, Outcome};
use crate::text;
use crate::text::option_letter;

/// How the item ended, its answer, and a verdict unless it needs a judge. There are no actions if the reply was unreadable.
pub fn of(gold: &Gold, actions: &[Action], settings: &ItemSettings) -> (Outcome, Option<String>, Option<Verdict>) {
    let made = Move::of(actions);
    let (outcome, answer) = match (actions.first(), &made) {
        (Some(Action::GiveUp { text, .. }), _) => (Outcome::GaveUp { reason: text.clone() }, None),
        (Some(Action::Answer { text, .. }), _) => (Outcome::Answered, Some(text.clone())),
        (_, Some(made)) => (Outcome::Answered, Some(made.told())),
        (_, None) => (Outcome::Limit { limit: Limit::UnreadableReplies }, None),
    };
    let point = made.as_ref().and_then(|made| made.point);
    let element = gold
        .needs_element(settings.types_at_focus)
        .then(|| gold.boxes().iter().any(|rect| point.is_some_and(|point| rect.holds(point))));
    let (mut measures, placed) =
        (Measures { unread: made.is_none(), element, ..Measures::default() }, placed(gold, element, point));
    let (success, reasons) = match gold {
        Gold::Point { .. } => (element == Some(true), placed),
        Gold::Step { operation, value, .. } => {
            let f1 = made.map_or(0.0, |made| made.f1(*operation, value));
            measures.operation_f1 = Some(f1);
            (element != Some(false) && f1 == 1.0, [placed, vec![format!("the operation's F1 is {f1:.2}")]].concat())
        }
        Gold::Choice { letter, options } => {
            let chosen = answer.as_deref().and_then(|answer| option_letter::chosen(answer, options));
            measures.unread = chosen.is_none();
            let told = chosen.map_or("no one option".to_owned(), String::from);
            (chosen == Some(*letter), vec![format!("it chose {told}, and the answer is {letter}")])
        }
        Gold::Compared { .. } | Gold::Rated { .. } => return (outcome, answer, None),
    };
    let verdict = Verdict { measures: Some(measures), ..Verdict::by_match(Some(success), reasons) };
    (outcome, answer, Some(verdict))
}

fn placed(gold: &Gold, element: Option<bool>, point: Option<Point>) -> Vec<String> {
    let told = |is_in| match (is_in, point) {
        (true, _) => "the point is in the box",
        (false, _) if gold.boxes().is_empty() => "the step has no box, so no point is right",
        (false, Some(_)) => "the point is outside the box",
        (false, None) => "it points at nothing",
    };
    Vec::from_iter(element.map(told).map(str::to_owned))
}

/// What a reply does first, as a recorded step would have it.
struct Move {
    operation: Operation,
    value: String,
    point: Option<Point>,
}

impl Move {
    /// Many dialects need several actions for one step: a move and then a click, or a click and then the text.
    fn of(actions: &[Action]) -> Option<Self> {
        let is_clearing =
            |action: &Action| matches!(action, Action::Press { keys } if chord(keys).starts_with("control+a"));
        match actions {
            [Action::Wait { .. }, rest @ ..] | [Action::Hover { .. }, rest @ ..]
                if rest.iter().any(|next| next.point().is_some()) =>
            {
                Self::of(rest)
            }
            [click @ Action::Click { .. }, rest @ ..] => match rest.iter().find(|next| !is_clearing(next)) {
                Some(Action::Type { target: None, text, .. }) => {
                    Some(Self { operation: Operation::Type, value: text.clone(), point: click.point() })
                }
                _ => Some(Self::alone(click)),
            },
            _ => actions.first().map(Self::alone),
        }
    }

    fn alone(action: &Action) -> Self {
        let (operation, value) = match action.clone() {
            Action::Click { button: Button::Right, .. } => (Operation::RightClick, None),
            Action::Click { count: 2, .. } => (Operation::DoubleClick, None),
            Action::Click { .. } => (Operation::Click, None),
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

    fn told(&self) -> String {
        let place = self.point.map(|Point { x, y }| format!(" at ({x:.0}, {y:.0})"));
        self.operation.with(&self.value) + &place.unwrap_or_default()
    }

    fn f1(&self, operation: Operation, value: &str) -> f64 {
        let words = |operation: Operation, value: &str| match operation {
            Operation::Press => operation.with(&chord(value)),
            _ => operation.with(value),
        };
        token_f1(&words(self.operation, &self.value), &words(operation, value))
    }
}

/// As one word, which is the same for all names of the same keys.
fn chord(keys: &str) -> String {
    Vec::from_iter(keys.split('+').map(key_names::usual_name)).join("+").to_lowercase().replace(' ', "space")
}

/// Mind2Web's: over sets of lower-cased words. It drops a word that is a piece of Python's `string.punctuation`, so `-`
/// and `()` but not `!!`.
fn token_f1(made: &str, gold: &str) -> f64 {
    const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
    let [made, gold] = [made, gold].map(|words| text::nfc(words).to_lowercase());
    let [made, gold] = [&made, &gold]
        .map(|words| HashSet::<_>::from_iter(words.split_whitespace().filter(|word| !PUNCTUATION.contains(word))));
    match made.len() + gold.len() {
        0 => 1.0,
        both => 2.0 * made.intersection(&gold).count() as f64 / both as f64,
    }
}

/// The reference agent's reply.
pub fn reference(gold: &Gold) -> Action {
    let point = gold.boxes().first().map(|rect| rect.centre());
    let (to, aimed) = (point.unwrap_or_default(), point.map(Target::Point));
    let (target, (operation, value)) = (
        Target::Point(to),
        match gold {
            Gold::Point { .. } => (Operation::Click, String::new()),
            Gold::Step { operation, value, .. } => (*operation, value.clone()),
            _ => (Operation::Finish, gold.told()),
        },
    );
    match operation {
        Operation::Click => Action::click(to),
        Operation::DoubleClick => Action::Click { target, button: Button::Left, count: 2, held: None },
        Operation::RightClick => Action::Click { target, button: Button::Right, count: 1, held: None },
        Operation::Hover => Action::Hover { target },
        Operation::Drag => Action::Drag { target, to },
        Operation::Type => Action::Type { target: aimed, text: value, enter: false },
        Operation::Select => Action::Select { target, option: value },
        Operation::Press => Action::Press { keys: value },
        Operation::Scroll => {
            let direction = serde_json::from_value(value.into()).unwrap_or(Direction::Down);
            Action::Scroll { target: aimed, direction, pixels: None }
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

    fn scored(gold: Value, actions: Value) -> (Option<bool>, Option<bool>, Option<f64>) {
        let actions: Vec<Action> = serde_json::from_value(actions).unwrap();
        let verdict = of(&serde_json::from_value(gold).unwrap(), &actions, &ItemSettings::default()).2.unwrap();
        (verdict.success, verdict.measures.unwrap().element, verdict.measures.unwrap().operation_f1)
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
        // Twice the shared words, over the words of both.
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
        cases.iter().chain(&edges).for_each(|(made, gold, f1)| assert_eq!(token_f1(made, gold), *f1, "{made}"));
    }

    #[test]
    fn a_step_needs_its_element_and_its_whole_operation() {
        let step =
            |operation, value, boxes| json!({"kind": "step", "operation": operation, "value": value, "boxes": boxes});
        let (typed, press) =
            (|text| json!({"action": "type", "text": text}), |keys| json!({"action": "press", "keys": keys}));
        let field = || step("TYPE", "무선 마우스", boxes());
        let replaces = json!([click(20.0, 30.0), press("ctrl+a"), typed("무선 마우스"), press("Enter")]);
        assert_eq!(scored(field(), replaces), (Some(true), Some(true), Some(1.0)));
        assert_eq!(scored(field(), json!([click(20.0, 30.0), typed("마우스")])), (Some(false), Some(true), Some(0.8)));
        assert_eq!(scored(field(), json!([typed("무선 마우스")])), (Some(false), Some(false), Some(1.0)));
        assert_eq!(scored(field(), json!([])), (Some(false), Some(false), Some(0.0)));
        for (gold, made) in
            [("Return", "Enter"), ("PageDown", "Page_Down"), ("ArrowDown", "Down"), ("Control+f", "cmd + F")]
        {
            assert_eq!(scored(step("PRESS", gold, json!([])), json!([press(made)])), (Some(true), None, Some(1.0)));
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
