//! This module parses one cell of a file of labels, in the words and forms that people and spreadsheets write. Each
//! function returns `None` for a text that it does not understand.

use serde_json::json;

use crate::domain::label::LabelOutcome;
use crate::domain::taxonomy::FailureCode;
use crate::text::fold;

// These spellings are in the form that `normalise` gives.
const OUTCOME_SPELLINGS: [(LabelOutcome, &[&str]); 3] = [
    (LabelOutcome::Success, &["1", "success", "pass", "true", "성공", "정답", "통과", "o", "○", "◯", "⭕", "\u{110b}"]),
    (LabelOutcome::Failure, &["0", "failure", "fail", "false", "실패", "오답", "x", "×", "✕", "✗", "❌"]),
    (LabelOutcome::NotExecutable, &["2", "notexecutable", "수행불가", "실행불가", "수행불가능", "실행불가능"]),
];
const BOOLEAN_SPELLINGS: [(bool, &[&str]); 2] = [
    (true, &["true", "1", "yes", "y", "o", "○", "예", "네", "참"]),
    (false, &["false", "0", "no", "n", "x", "×", "아니오", "아니요", "거짓"]),
];

pub fn outcome(text: &str) -> Option<LabelOutcome> {
    look_up(&OUTCOME_SPELLINGS, text)
}

pub fn boolean(text: &str) -> Option<bool> {
    look_up(&BOOLEAN_SPELLINGS, text)
}

pub fn whole_number(text: &str) -> Option<u32> {
    normalise(text).parse().ok()
}

/// Reads failure codes such as `F1, f3`, with any separator between them.
pub fn failure_codes(text: &str) -> Option<Vec<FailureCode>> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| serde_json::from_value(json!(fold(word).to_uppercase())).ok()).collect()
}

pub fn one_failure_code(text: &str) -> Option<FailureCode> {
    match failure_codes(text)?[..] {
        [code] => Some(code),
        _ => None,
    }
}

fn look_up<T: Copy>(table: &[(T, &[&str])], text: &str) -> Option<T> {
    let word = normalise(text);
    table.iter().find(|(_, spellings)| spellings.contains(&word.as_str())).map(|(value, _)| *value)
}

/// Folds the text, and removes the zero decimals that a spreadsheet adds to a whole number.
fn normalise(text: &str) -> String {
    let text = fold(text).replace(['_', '\u{fe0f}'], "");
    match text.split_once('.') {
        Some((whole, decimals)) if decimals.bytes().all(|digit| digit == b'0') => whole.to_owned(),
        _ => text,
    }
}
