//! This module finds the records in JSON and JSON Lines, and the line on which each begins.

use std::fmt;

use anyhow::{Result, bail};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Record;
use crate::datasets::line_error::at_line;

/// Returns whether the text is JSON. An opening bracket alone does not decide it, because a table's title row may
/// begin with one too, as in `[붙임 1] 과제 목록`.
pub fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with('{') || text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', ']']))
}

/// Reads any sequence of records, arrays of records, and objects that have such an array under `tasks`.
pub fn records(text: &str) -> Result<Vec<Record>> {
    let mut line_counter = LineCounter { text, offset: 0, line: 1 };
    let mut records = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| at_line(error.line(), format!("this is not valid JSON ({error})")))?;
        for raw_record in raw_records(value) {
            let line = line_counter.advance_to(raw_record);
            let Some(fields) = fields(raw_record.get()) else {
                bail!(at_line(line, "expected a record, as an object with its fields"));
            };
            records.push(Record { line, fields });
        }
    }
    Ok(records)
}

/// Returns the fields of a JSON object, or `None` if the text is not an object.
pub fn fields(object: &str) -> Option<Vec<(String, Value)>> {
    let ObjectMembers(members) = serde_json::from_str::<ObjectMembers<&RawValue>>(object).ok()?;
    let mut fields = Vec::new();
    for (name, raw) in members {
        let value = match serde_json::from_str::<Vec<&RawValue>>(raw.get()) {
            Ok(elements) => elements.into_iter().map(value_as_typed).collect::<Option<Value>>()?,
            Err(_) => value_as_typed(raw)?,
        };
        fields.push((name, value));
    }
    Some(fields)
}

/// Parses a value. A number such as `3.10`, which would not be written back as it was typed, is kept as text.
fn value_as_typed(raw: &RawValue) -> Option<Value> {
    match serde_json::from_str(raw.get()).ok()? {
        Value::Number(number) if number.to_string() != raw.get() => Some(Value::from(raw.get())),
        other => Some(other),
    }
}

/// Returns the records in one top-level value: the elements of its `tasks`, its own elements, or else itself.
fn raw_records(value: &RawValue) -> Vec<&RawValue> {
    let object = serde_json::from_str::<ObjectMembers<&RawValue>>(value.get()).ok();
    let tasks = object.and_then(|ObjectMembers(members)| members.into_iter().find(|(name, _)| name == "tasks"));
    let list = tasks.map_or(value, |(_, list)| list);
    serde_json::from_str(list.get()).unwrap_or_else(|_| vec![value])
}

/// Counts the lines of a text up to each of its values in turn.
struct LineCounter<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl LineCounter<'_> {
    /// Returns the line on which the value begins. The value must borrow from the text, and come after the last one.
    fn advance_to(&mut self, value: &RawValue) -> usize {
        let offset = value.get().as_ptr().addr() - self.text.as_ptr().addr();
        self.line += self.text[self.offset..offset].matches('\n').count();
        self.offset = offset;
        self.line
    }
}

/// The members of a JSON object. A repeated key is kept, whereas a map would silently keep only its last value.
struct ObjectMembers<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ObjectMembers<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectMembers(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectMembers<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
