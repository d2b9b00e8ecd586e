//! Reads the fields of an action that a model wrote. It accepts a slip that has only one meaning, such as a number in
//! quotes, and never guesses otherwise.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::domain::action::{Direction, FileNames, Point};
use crate::text::truncate;

/// The error is a sentence that tells the model what is wrong.
pub type ParseResult<T> = Result<T, String>;

/// The fields of one action. Each reader returns `None` for a field that is missing or null, and an error for one of
/// the wrong type.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Map<String, Value>);

impl Fields<'_> {
    /// Reads a field with one of the other methods, and makes it an error if the field is missing.
    pub fn required<T>(&self, name: &str, read: impl Fn(&Self, &str) -> ParseResult<Option<T>>) -> ParseResult<T> {
        read(self, name)?.ok_or_else(|| format!("\"{name}\" is missing."))
    }

    /// Reads a field with `convert`. If that fails, the error says that the field must be `expected`.
    pub fn field<T>(
        &self,
        name: &str,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> ParseResult<Option<T>> {
        let Some(value) = self.0.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
        match convert(value) {
            Some(converted) => Ok(Some(converted)),
            None => Err(format!("\"{name}\" must be {expected}, not {}.", truncate(&value.to_string(), 60))),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn text(&self, name: &str) -> ParseResult<Option<String>> {
        self.field(name, "text", |value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        })
    }

    /// Reads `Control+a`, or a list of keys, which it joins into that form.
    pub fn key_combination(&self, name: &str) -> ParseResult<Option<String>> {
        if let Some(value) = self.0.get(name)
            && let Ok(keys) = serde_json::from_value::<Vec<String>>(decoded(value))
        {
            return Ok(Some(keys.join("+")));
        }
        self.text(name)
    }

    /// Reads one name, or a list of names.
    pub fn file_names(&self, name: &str) -> ParseResult<Option<FileNames>> {
        self.field(name, "a file's name, or a list of names", |value| {
            let listed = serde_json::from_value(decoded(value)).map(FileNames::Several);
            listed.ok().or_else(|| Some(FileNames::One(value.as_str()?.to_owned())))
        })
    }

    pub fn number(&self, name: &str) -> ParseResult<Option<f64>> {
        self.field(name, "a number", as_number)
    }

    pub fn whole_number(&self, name: &str) -> ParseResult<Option<u32>> {
        let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..=u32::MAX.into()).contains(number);
        self.field(name, "a whole number", |value| as_number(value).filter(is_whole).map(|number| number as u32))
    }

    pub fn boolean(&self, name: &str) -> ParseResult<Option<bool>> {
        self.field(name, "true or false", |value| {
            value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok())
        })
    }

    /// Reads a word, in any case, as a variant of an enum. `choices` lists the words for the error.
    pub fn choice<T: DeserializeOwned>(&self, name: &str, choices: &str) -> ParseResult<Option<T>> {
        self.field(name, choices, |value| serde_json::from_value(json!(value.as_str()?.to_lowercase())).ok())
    }

    pub fn direction(&self, name: &str) -> ParseResult<Option<Direction>> {
        self.choice(name, "up, down, left or right")
    }

    /// Reads `[x, y]`, or the middle of `[left, top, right, bottom]`, in the model's units.
    pub fn coordinates(&self, name: &str) -> ParseResult<Option<Point>> {
        self.field(name, "[x, y]", |value| {
            let numbers: Vec<_> = decoded(value).as_array()?.iter().map(as_number).collect::<Option<_>>()?;
            match numbers[..] {
                [x, y] => Some(Point { x, y }),
                [left, top, right, bottom] => Some(Point { x: left.midpoint(right), y: top.midpoint(bottom) }),
                _ => None,
            }
        })
    }
}

/// Reads a number, also from a string. It refuses a huge one, because that would overflow when it is scaled, and a
/// trace cannot hold an infinity.
pub fn as_number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().trim_end_matches('%').parse().ok())?;
    (number.abs() < 1e100).then_some(number)
}

/// A model may write a list as JSON inside a string. This returns that JSON, or else the value as it is.
fn decoded(value: &Value) -> Value {
    value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
}
