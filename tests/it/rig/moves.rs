//! Short ways to write the moves of the stand-in model's script.

use serde_json::{Value, json};

/// Returns an action that has no fields, such as `back` or `read`.
pub fn act(name: &str) -> Value {
    json!({"action": name})
}

/// Clicks the point that the prompt lists for the control with this label.
pub fn click(label: &str) -> Value {
    json!({"action": "click", "on": label})
}

pub fn type_in(label: &str, text: &str) -> Value {
    json!({"action": "type", "on": label, "text": text})
}

/// Types, and then presses Enter.
pub fn submit(label: &str, text: &str) -> Value {
    json!({"action": "type", "on": label, "text": text, "enter": true})
}

pub fn select(label: &str, option: &str) -> Value {
    json!({"action": "select", "on": label, "option": option})
}

pub fn press(keys: &str) -> Value {
    json!({"action": "press", "keys": keys})
}

pub fn goto(url: &str) -> Value {
    json!({"action": "goto", "url": url})
}

pub fn search(query: &str) -> Value {
    json!({"action": "search", "query": query})
}

pub fn answer(text: &str, confidence: u32) -> Value {
    json!({"action": "answer", "text": text, "confidence": confidence})
}
