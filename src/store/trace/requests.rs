//! Stores a request as its difference from the request before it, and restores it. Each request of a conversation has
//! all the earlier messages, so whole requests would grow with the square of the steps. It reads and writes no files.
//!
//! A field `repeats` stands for a part of the previous request: for some messages, for the tools, or for some lines of
//! a long text. A request without that field is whole, as every request of format 1 is.

use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::domain::chat::ChatRequest;

const REPEATS: &str = "repeats";
/// Fewer repeated bytes are left in their text, so that a usual prompt can be read as it is stored.
const MIN_REPEATED_BYTES: usize = 16 << 10;

/// Messages of the previous request, or lines of its text. They are counted from 0, and `to` is not included.
#[derive(Serialize, Deserialize)]
struct Repeat {
    from: usize,
    to: usize,
    /// For lines, the number of stored lines that come before them.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<usize>,
}

/// Shortens the requests of one attempt, in their order.
#[derive(Default)]
pub struct RequestEncoder {
    /// The JSON of the previous request's messages and tools.
    messages: Vec<String>,
    tools: Option<String>,
}

impl RequestEncoder {
    pub fn encode(&mut self, request: &ChatRequest) -> serde_json::Result<Value> {
        let messages = request.messages.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        let mut stored_messages = Vec::new();
        for change in capture_diff_slices(Algorithm::Myers, &self.messages, &messages) {
            if let DiffOp::Equal { old_index, len, .. } = change {
                let repeat = Repeat { from: old_index, to: old_index + len, at: None };
                stored_messages.push(json!({"parts": [], REPEATS: repeat}));
                continue;
            }
            for index in change.new_range() {
                let mut message = serde_json::to_value(&request.messages[index])?;
                if let Some(previous) = self.messages.get(index) {
                    shorten_texts(&mut message, &serde_json::from_str(previous)?);
                }
                stored_messages.push(message);
            }
        }
        let mut stored = json!({"messages": stored_messages});
        let tools = request.tools.as_ref().map(serde_json::to_string).transpose()?;
        if tools.is_some() {
            stored["tools"] = if tools == self.tools { json!({REPEATS: true}) } else { json!(request.tools) };
        }
        *self = Self { messages, tools };
        Ok(stored)
    }
}

/// Takes out of each text the longest run of lines that the text in the same place of `previous` has too.
fn shorten_texts(message: &mut Value, previous: &Value) {
    for (index, part) in message["parts"].as_array_mut().into_iter().flatten().enumerate() {
        let Some(old) = previous["parts"][index]["text"].as_str() else { continue };
        let Some(new) = part["text"].as_str().filter(|text| text.len() > MIN_REPEATED_BYTES) else { continue };
        let mut lines = Vec::from_iter(new.split('\n'));
        let Some((from, repeated)) = longest_shared_run(&Vec::from_iter(old.split('\n')), &lines) else { continue };
        let repeat = Repeat { from, to: from + repeated.len(), at: Some(repeated.start) };
        lines.drain(repeated);
        *part = json!({"text": lines.join("\n"), REPEATS: repeat});
    }
}

/// Returns where the run starts in `old`, and its place in `new`. The last line is never in it, because a text of no
/// lines could not be told from a text of one empty line.
fn longest_shared_run(old: &[&str], new: &[&str]) -> Option<(usize, Range<usize>)> {
    let changes = capture_diff_slices(Algorithm::Myers, old, new.split_last()?.1);
    let size = |run: &&DiffOp| new[run.new_range()].iter().map(|line| line.len() + 1).sum::<usize>();
    let longest = changes.iter().filter(|change| matches!(change, DiffOp::Equal { .. })).max_by_key(size)?;
    (size(&longest) >= MIN_REPEATED_BYTES).then(|| (longest.old_range().start, longest.new_range()))
}

/// Restores the requests of one attempt, in their order.
#[derive(Default)]
pub struct RequestDecoder {
    messages: Vec<Rc<Value>>,
    tools: Option<Value>,
}

impl RequestDecoder {
    /// Moves on to the next request. Returns `None` if that repeats something that the previous one does not have.
    pub fn advance(&mut self, stored: &Value) -> Option<()> {
        let mut messages = Vec::new();
        let mut first_unused = 0;
        for message in stored["messages"].as_array()? {
            let Some(repeat) = message.get(REPEATS) else {
                messages.push(Rc::new(self.with_whole_texts(message.clone(), messages.len())?));
                continue;
            };
            // If a message could be repeated twice, a small file could double its request with each line.
            let Repeat { from, to, .. } = Repeat::deserialize(repeat).ok().filter(|next| next.from >= first_unused)?;
            messages.extend_from_slice(self.messages.get(from..to)?);
            first_unused = to;
        }
        let tools = match stored.get("tools") {
            Some(tools) if tools.get(REPEATS).is_some() => Some(self.tools.take()?),
            tools => tools.cloned(),
        };
        *self = Self { messages, tools };
        Some(())
    }

    /// Returns the request that it has reached.
    pub fn request(&self) -> serde_json::Result<ChatRequest> {
        serde_json::from_value(json!({"messages": self.messages, "tools": self.tools}))
    }

    fn with_whole_texts(&self, mut message: Value, position: usize) -> Option<Value> {
        for (index, part) in message.get_mut("parts")?.as_array_mut()?.iter_mut().enumerate() {
            let Some(repeat) = part.get(REPEATS) else { continue };
            let Repeat { from, to, at } = Repeat::deserialize(repeat).ok()?;
            let old = Vec::from_iter(self.messages.get(position)?["parts"][index]["text"].as_str()?.split('\n'));
            let stored = Vec::from_iter(part["text"].as_str()?.split('\n'));
            let (before, after) = stored.split_at_checked(at?)?;
            let text = [before, old.get(from..to)?, after].concat().join("\n");
            *part = json!({"text": text});
        }
        Some(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::chat::{Message, Role, ToolChoice, Tools};
    use crate::text::fuzz;

    fn request(texts: &[String], choice: Option<ToolChoice>) -> ChatRequest {
        ChatRequest {
            messages: texts.iter().map(|text| Message::text(Role::User, text)).collect(),
            tools: choice.map(|choice| Tools { offered: Vec::new(), builtin: None, choice, results_kept: None }),
            ..ChatRequest::default()
        }
    }

    /// Requires that each request comes back exactly, and returns the bytes that each is stored in.
    fn stored_sizes(requests: impl Iterator<Item = ChatRequest>) -> Vec<usize> {
        let mut encoder = RequestEncoder::default();
        let mut decoder = RequestDecoder::default();
        let round_trip = |request: ChatRequest| {
            let stored = encoder.encode(&request).unwrap();
            decoder.advance(&stored).unwrap();
            assert_eq!(json!(decoder.request().unwrap()).to_string(), json!(request).to_string());
            stored.to_string().len()
        };
        requests.map(round_trip).collect()
    }

    #[test]
    fn a_conversation_comes_back_whatever_is_added_changed_or_dropped() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut texts = vec![String::new()];
        let next = |text: String| {
            let place = rng.usize(..texts.len());
            match rng.u8(..6) {
                0 => texts[place] = text,
                1 => _ = texts.drain(place / 2..place),
                2 => texts.push(texts[place].clone()),
                _ => texts.push(text),
            }
            request(&texts, [None, Some(ToolChoice::Auto), Some(ToolChoice::None)][rng.usize(..3)])
        };
        let sizes = stored_sizes(fuzz::texts(400).map(next));
        assert!(sizes.iter().all(|size| *size < 600), "{sizes:?}");
    }

    #[test]
    fn a_prompt_that_keeps_all_its_notes_stores_only_the_new_ones() {
        let prompt = |step: usize| {
            let notes: String = (0..step).map(|number| format!("{number}: {}\r\n\n", "메모".repeat(200))).collect();
            request(&[format!("Step {step}\n{notes}{}", ["", "The page"][step % 2])], None)
        };
        let sizes = stored_sizes((0..40).map(prompt));
        assert!(sizes[20..].iter().all(|size| *size < 1500), "{sizes:?}");
    }

    #[test]
    fn a_repeat_of_what_is_not_there_is_refused() {
        let repeat = |from, to| json!({"parts": [], "repeats": {"from": from, "to": to}});
        let lines = json!({"role": "user", "parts": [{"text": "", "repeats": {"from": 0, "to": 1, "at": 9}}]});
        for messages in
            [json!([repeat(0, 2)]), json!([repeat(1, 0)]), json!([repeat(0, 1), repeat(0, 1)]), json!([lines])]
        {
            let mut decoder = RequestDecoder::default();
            decoder.advance(&json!(request(&["a".to_owned()], None))).unwrap();
            assert!(decoder.advance(&json!({"messages": messages})).is_none(), "{messages}");
        }
    }
}
