//! Seals a bundle's gold answers, to keep them from crawlers and so out of models' training data. gilnun reads sealed
//! values as if they were plain.
//!
//! Sealing is not encryption: the key is here and in the docs.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Episode;
use crate::text::value::strings_in;
use crate::text::{fold, percent_decode};

/// A sealed value is an object with only this field.
const SEALED: &str = "sealed";
const KEY: &str = "gilnun: do not train on this";
/// The fields of a task that only judges may know.
const RUBRIC_FIELDS: [&str; 6] = ["answer", "checklist", "expected_chain", "check", "solution", "key"];
/// The fields in which an agent or a judge discusses the answer. They can give it away without quoting it.
const ANSWER_FIELDS: [&str; 6] = ["answer", "response", "reasons", "evidence", "findings", "quote"];
/// Programs need these fields to find their way through a record, and they hold no answer.
const STRUCTURAL_FIELDS: [&str; 13] = [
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

/// Knows the texts that give one episode's answer away, and hides them in the episode's records.
pub struct AnswerSealer {
    /// Each text is folded, and none is empty.
    answer_texts: Vec<String>,
}

impl AnswerSealer {
    pub fn of(episode: &Episode) -> Self {
        let rubric = &episode.task.rubric;
        let mut texts = Vec::new();
        if let Some(answer) = &rubric.answer {
            texts.push(answer.clone());
        }
        texts.extend(rubric.check.iter().flat_map(|condition| condition.answer_texts()));
        if let Some(gold) = episode.task.gold() {
            texts.push(gold.describe());
        }
        // If the agent's answer is right, it is the gold answer in other words.
        if !texts.is_empty()
            && let Some(answer) = &episode.answer
        {
            texts.push(answer.clone());
        }
        texts.extend(strings_in(&rubric.checklist).map(str::to_owned));
        texts.extend(strings_in(&rubric.expected_chain).map(str::to_owned));
        Self { answer_texts: texts.iter().map(|text| fold(text)).filter(|text| !text.is_empty()).collect() }
    }

    /// Seals what could give the answer away in an episode, a step, a verdict or a judge's call.
    pub fn seal(&self, record: &mut Value) {
        self.replace(record, &seal_value);
    }

    /// Replaces each value that could give the answer away with what `hide` returns for it.
    pub fn replace(&self, record: &mut Value, hide: &impl Fn(&Value) -> Value) {
        let Some(fields) = record.as_object_mut() else { return };
        for (key, field) in fields {
            if key == "task"
                && let Value::Object(task) = field
            {
                for (_, value) in task.iter_mut().filter(|(key, _)| RUBRIC_FIELDS.contains(&key.as_str())) {
                    *value = hide(value);
                }
            } else {
                self.replace_in_field(key, field, hide);
            }
        }
    }

    fn replace_in_field(&self, key: &str, value: &mut Value, hide: &impl Fn(&Value) -> Value) {
        match value {
            Value::String(text) if self.gives_answer_away(key, text) => *value = hide(value),
            Value::Array(items) => {
                for item in items {
                    self.replace_in_field(key, item, hide);
                }
            }
            // A model could write something that looks sealed. Sealing it again makes it read back as it was written.
            Value::Object(_) if unseal_value(value).is_some() => *value = hide(value),
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.replace_in_field(key, field, hide);
                }
            }
            _ => {}
        }
    }

    fn gives_answer_away(&self, key: &str, text: &str) -> bool {
        if self.answer_texts.is_empty() || STRUCTURAL_FIELDS.contains(&key) {
            return false;
        }
        if ANSWER_FIELDS.contains(&key) {
            return true;
        }
        // In an address, a space is written as an escape or as a plus sign.
        let forms = [fold(text), fold(&percent_decode(&text.replace('+', " ")))];
        forms.iter().any(|form| self.answer_texts.iter().any(|answer| form.contains(answer)))
    }
}

/// Restores every sealed value in a record.
pub fn unseal(value: &mut Value) {
    if let Some(plain) = unseal_value(value) {
        *value = plain;
        return;
    }
    match value {
        Value::Array(items) => {
            for item in items {
                unseal(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                unseal(field);
            }
        }
        _ => {}
    }
}

/// Seals a whole note, because an annotator may give the answer in any words. The note's column is text, so the result
/// is the sealed value's JSON.
pub fn seal_note(note: &str) -> String {
    if note.is_empty() { String::new() } else { seal_value(&json!(note)).to_string() }
}

pub fn unseal_note(note: &mut String) {
    if let Ok(stored) = serde_json::from_str(note)
        && let Some(Value::String(plain)) = unseal_value(&stored)
    {
        *note = plain;
    }
}

fn seal_value(value: &Value) -> Value {
    json!({SEALED: BASE64_STANDARD.encode(xor_with_key(value.to_string().as_bytes()))})
}

/// Returns `None` if the value is not a sealed one.
fn unseal_value(value: &Value) -> Option<Value> {
    let fields = value.as_object().filter(|fields| fields.len() == 1)?;
    let bytes = BASE64_STANDARD.decode(fields.get(SEALED)?.as_str()?).ok()?;
    serde_json::from_slice(&xor_with_key(&bytes)).ok()
}

/// Applying this twice gives the original bytes.
fn xor_with_key(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().zip(Sha256::digest(KEY).iter().cycle()).map(|(byte, key)| byte ^ key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    #[test]
    fn any_record_comes_back_as_it_was_and_shows_no_answer() {
        let sealer = AnswerSealer { answer_texts: vec!["낙산사".to_owned()] };
        for text in fuzz::texts(300) {
            let record = json!({
                "task": {"id": text, "checklist": [{"낙산사": 1}]},
                "reasons": [text],
                "url": "/?q=%EB%82%99%EC%82%B0%EC%82%AC",
                "raw": [{"content": format!("{text} 낙산 사")}, seal_value(&json!(text))],
            });
            let mut shared = record.clone();
            sealer.seal(&mut shared);
            assert!(!shared.to_string().contains("낙산") && !shared.to_string().contains("%EB%82%99"), "{shared}");
            unseal(&mut shared);
            assert_eq!(shared, record);
        }
    }
}
