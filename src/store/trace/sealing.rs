//! Keeps a bundle's gold answers from crawlers, and so out of models' training data. gilnun reads them as if they were plain.
//!
//! It is no encryption: the key is here and in the docs.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Episode;
use crate::domain::task::item::Gold;
use crate::text::{fold, unescape};

const SEALED: &str = "sealed";
const KEY: &str = "gilnun: do not train on this";
/// A task's, which only judges may know.
const RUBRIC: [&str; 6] = ["answer", "checklist", "expected_chain", "check", "solution", "key"];
/// An agent's and a judge's words on the answer, which can give it away without quoting it.
const ON_THE_ANSWER: [&str; 6] = ["answer", "response", "reasons", "evidence", "findings", "quote"];
/// Programs find their way through a record by these, and they hold no answer.
const STRUCTURE: [&str; 13] = [
    "id",
    "action",
    "status",
    "kind",
    "role",
    "name",
    "sha256",
    "started",
    "ended",
    "asked",
    "judge",
    "fingerprint",
    "instruction",
];

/// The texts that give one episode's answer away.
pub struct Spoilers(Vec<String>);

impl Spoilers {
    pub fn of(episode: &Episode) -> Self {
        let rubric = &episode.task.rubric;
        let mut texts = Vec::from_iter(rubric.answer.clone());
        texts.extend(rubric.check.iter().flat_map(|condition| condition.answer_texts()));
        texts.extend(episode.task.gold().map(Gold::told));
        // A right answer is the gold one in other words.
        if !texts.is_empty() {
            texts.extend(episode.answer.clone());
        }
        texts.extend(
            crate::text::value::leaves(&rubric.checklist)
                .chain(crate::text::value::leaves(&rubric.expected_chain))
                .map(str::to_owned),
        );
        Self(texts.iter().map(|text| fold(text)).filter(|text| !text.is_empty()).collect())
    }

    /// For an episode, a step, a verdict or a judge's call.
    pub fn seal(&self, record: &mut Value) {
        self.replace(record, &sealed);
    }

    /// Puts what `hidden` gives in the place of each value that could give the answer away.
    pub fn replace(&self, record: &mut Value, hidden: &impl Fn(&Value) -> Value) {
        let Some(fields) = record.as_object_mut() else { return };
        for (key, field) in fields {
            match (key.as_str(), field) {
                ("task", Value::Object(task)) => {
                    let rubric = task.iter_mut().filter(|(key, _)| RUBRIC.contains(&key.as_str()));
                    rubric.for_each(|(_, value)| *value = hidden(value));
                }
                (key, field) => self.walk(key, field, hidden),
            }
        }
    }

    fn walk(&self, key: &str, value: &mut Value, hidden: &impl Fn(&Value) -> Value) {
        let is_on_the_answer = ON_THE_ANSWER.contains(&key) && !self.0.is_empty();
        match value {
            Value::String(text) if is_on_the_answer || !STRUCTURE.contains(&key) && self.are_in(text) => {
                *value = hidden(value)
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(key, item, hidden)),
            // A model could write what looks sealed, and it must come back as it was written.
            Value::Object(_) if unsealed(value).is_some() => *value = hidden(value),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| self.walk(key, field, hidden)),
            _ => {}
        }
    }

    fn are_in(&self, text: &str) -> bool {
        // An address has its spaces as escapes or as plus signs.
        let texts =
            if self.0.is_empty() { Vec::new() } else { vec![fold(text), fold(&unescape(&text.replace('+', " ")))] };
        texts.iter().any(|text| self.0.iter().any(|spoiler| text.contains(spoiler)))
    }
}

pub fn unseal(value: &mut Value) {
    match (unsealed(value), value) {
        (Some(plain), value) => *value = plain,
        (None, Value::Array(items)) => items.iter_mut().for_each(unseal),
        (None, Value::Object(fields)) => fields.values_mut().for_each(unseal),
        _ => {}
    }
}

/// An annotator's note may give the answer in any words. As its column is text, it holds the sealed value's JSON.
pub fn sealed_note(note: &str) -> String {
    if note.is_empty() { String::new() } else { sealed(&json!(note)).to_string() }
}

pub fn unseal_note(note: &mut String) {
    if let Some(Value::String(plain)) = serde_json::from_str(note).ok().as_ref().and_then(unsealed) {
        *note = plain;
    }
}

fn sealed(value: &Value) -> Value {
    json!({SEALED: BASE64_STANDARD.encode(scrambled(value.to_string().as_bytes()))})
}

fn unsealed(value: &Value) -> Option<Value> {
    let text = value.as_object().filter(|fields| fields.len() == 1)?.get(SEALED)?.as_str()?;
    serde_json::from_slice(&scrambled(&BASE64_STANDARD.decode(text).ok()?)).ok()
}

/// Doing it twice gives the bytes back.
fn scrambled(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().zip(Sha256::digest(KEY).iter().cycle()).map(|(byte, key)| byte ^ key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_record_comes_back_as_it_was_and_shows_no_spoiler() {
        let spoilers = Spoilers(vec!["낙산사".to_owned()]);
        for text in crate::text::fuzz::texts(300) {
            let record = json!({
                "task": {"id": text, "checklist": [{"낙산사": 1}]}, "reasons": [text], "url": "/?q=%EB%82%99%EC%82%B0%EC%82%AC",
                "raw": [{"content": format!("{text} 낙산 사")}, sealed(&json!(text))],
            });
            let mut shared = record.clone();
            spoilers.seal(&mut shared);
            assert!(!shared.to_string().contains("낙산") && !shared.to_string().contains("%EB%82%99"), "{shared}");
            unseal(&mut shared);
            assert_eq!(shared, record);
        }
    }
}
