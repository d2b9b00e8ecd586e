//! Finds the JSON objects in a text that a model wrote. It does not know what their fields mean.

use std::io::{self, Read};

use serde::Deserialize;
use serde_json::{Map, Value};

/// Returns the outermost objects that have this key. An object that is repeated in a row counts once.
pub fn objects_with(key: &str, text: &str) -> Vec<Map<String, Value>> {
    let mut objects = all_objects_with(key, text);
    objects.dedup();
    objects
}

/// Returns the outermost objects that have this key, including repeats.
pub fn all_objects_with(key: &str, text: &str) -> Vec<Map<String, Value>> {
    let mut objects = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        let mut reader = EscapingReader { unread: &rest.as_bytes()[start..], ..EscapingReader::default() };
        match Map::deserialize(&mut serde_json::Deserializer::from_reader(&mut reader)) {
            Ok(object) if object.contains_key(key) => {
                objects.push(object);
                rest = &rest[rest.len() - reader.unread.len()..];
            }
            _ => rest = &rest[start + 1..],
        }
    }
    objects
}

/// Escapes the line breaks and tabs inside strings, which models leave unescaped. It yields one byte at a time, so
/// that `unread` is exactly what follows the object.
#[derive(Default)]
struct EscapingReader<'a> {
    unread: &'a [u8],
    is_in_string: bool,
    follows_backslash: bool,
    /// The second byte of an escape, which is yielded next.
    pending: Option<u8>,
}

impl EscapingReader<'_> {
    fn next_byte(&mut self) -> Option<u8> {
        if let Some(letter) = self.pending.take() {
            return Some(letter);
        }
        let byte = *self.unread.split_off_first()?;
        let is_escaped = std::mem::take(&mut self.follows_backslash);
        match byte {
            _ if is_escaped => {}
            b'"' => self.is_in_string = !self.is_in_string,
            b'\\' => self.follows_backslash = true,
            b'\n' if self.is_in_string => self.pending = Some(b'n'),
            b'\r' if self.is_in_string => self.pending = Some(b'r'),
            b'\t' if self.is_in_string => self.pending = Some(b't'),
            _ => {}
        }
        Some(if self.pending.is_some() { b'\\' } else { byte })
    }
}

impl Read for EscapingReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(first) = buffer.first_mut() else { return Ok(0) };
        let Some(byte) = self.next_byte() else { return Ok(0) };
        *first = byte;
        Ok(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    #[test]
    fn a_line_break_inside_a_string_is_part_of_it() {
        let found = objects_with("a", "5\" 화면 {\n\t\"a\": \"첫차\n\\\"막차\\\"\t끝\"\n}가{\"a\": 2}");
        assert_eq!(
            Vec::from_iter(found.iter().map(|object| object["a"].clone())),
            [Value::from("첫차\n\"막차\"\t끝"), 2.into()]
        );
    }

    #[test]
    fn strict_json_is_read_unchanged() {
        for text in fuzz::damaged(&[r#"{"a": "가\n\"나\"", "b": [1, {"a": null}]}"#], 4000) {
            let found = all_objects_with("a", &text);
            if let Some(strict) =
                serde_json::from_str::<Map<_, _>>(&text).ok().filter(|object| object.contains_key("a"))
            {
                assert_eq!(found, [strict], "{text:?}");
            }
        }
    }
}
