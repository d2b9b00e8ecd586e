//! Finds the records in JSON and JSON Lines, each with its line.

use std::fmt;

use anyhow::{Result, bail};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::at_line;
use super::record::Record;

/// A table's title row may begin with a bracket too, as in `[붙임 1] 과제 목록`.
pub fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with('{') || text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', ']']))
}

/// Takes any sequence of records, arrays of records, and objects that keep such an array under `tasks`.
pub fn records(text: &str) -> Result<Vec<Record>> {
    let mut lines = Lines { text, offset: 0, line: 1 };
    let mut records = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| at_line(error.line(), format!("this is not valid JSON ({error})")))?;
        for item in items(value) {
            let line = lines.of(item);
            let Some(fields) = fields(item.get()) else {
                bail!(at_line(line, "expected a record, as an object with its fields"));
            };
            records.push(Record { line, fields });
        }
    }
    Ok(records)
}

/// An object's fields. A number that would not be written again as it was typed, such as `3.10`, is kept as text.
pub fn fields(object: &str) -> Option<Vec<(String, Value)>> {
    let as_typed = |raw: &RawValue| match serde_json::from_str(raw.get()).ok()? {
        Value::Number(number) if number.to_string() != raw.get() => Some(Value::from(raw.get())),
        other => Some(other),
    };
    let field = |(name, raw): (String, &RawValue)| match serde_json::from_str::<Vec<&RawValue>>(raw.get()) {
        Ok(items) => Some((name, items.into_iter().map(as_typed).collect::<Option<_>>()?)),
        Err(_) => Some((name, as_typed(raw)?)),
    };
    serde_json::from_str::<Entries<&RawValue>>(object).ok()?.0.into_iter().map(field).collect()
}

fn items(value: &RawValue) -> Vec<&RawValue> {
    let wrapped = serde_json::from_str::<Entries<&RawValue>>(value.get()).ok();
    let inner = wrapped.and_then(|entries| entries.0.into_iter().find(|(name, _)| name == "tasks"));
    serde_json::from_str(inner.map_or(value, |(_, list)| list).get()).unwrap_or_else(|_| vec![value])
}

/// Counts lines up to each value in turn.
struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl Lines<'_> {
    fn of(&mut self, value: &RawValue) -> usize {
        let offset = value.get().as_ptr().addr() - self.text.as_ptr().addr();
        self.line += self.text[self.offset..offset].matches('\n').count();
        self.offset = offset;
        self.line
    }
}

/// An object's entries with repeated keys kept, where a map would let the last one win in silence.
struct Entries<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
