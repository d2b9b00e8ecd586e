//! Reads the fields of an action that a model wrote. It forgives what has one reading, such as a number in quotes,
//! and never guesses the rest. Errors are in words for the model.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::domain::action::{Direction, Point};
use crate::text::clip;

pub type Read<T> = Result<T, String>;

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Map<String, Value>);

impl Fields<'_> {
    pub fn required<T>(&self, name: &str, read: impl Fn(&Self, &str) -> Read<Option<T>>) -> Read<T> {
        read(self, name)?.ok_or_else(|| format!("\"{name}\" is missing."))
    }

    pub fn field<T>(&self, name: &str, wanted: &str, read: impl Fn(&Value) -> Option<T>) -> Read<Option<T>> {
        let value = self.0.get(name).filter(|value| !value.is_null());
        let fault = |value: &Value| format!("\"{name}\" must be {wanted}, not {}.", clip(&value.to_string(), 60));
        value.map(|value| read(value).ok_or_else(|| fault(value))).transpose()
    }

    pub fn text(&self, name: &str) -> Read<Option<String>> {
        self.field(name, "text", |value| {
            value.as_str().map(str::to_owned).or(value.as_number().map(ToString::to_string))
        })
    }

    /// A list of keys, or `Control+a`.
    pub fn chord(&self, name: &str) -> Read<Option<String>> {
        let keys = self.0.get(name).and_then(|value| serde_json::from_value::<Vec<String>>(decoded(value)).ok());
        keys.map_or_else(|| self.text(name), |keys| Ok(Some(keys.join("+"))))
    }

    pub fn number(&self, name: &str) -> Read<Option<f64>> {
        self.field(name, "a number", number)
    }

    pub fn whole(&self, name: &str) -> Read<Option<u32>> {
        let is_whole = |n: &f64| n.fract() == 0.0 && (0.0..=u32::MAX.into()).contains(n);
        self.field(name, "a whole number", |value| number(value).filter(is_whole).map(|n| n as u32))
    }

    pub fn flag(&self, name: &str) -> Read<Option<bool>> {
        self.field(name, "true or false", |value| {
            value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok())
        })
    }

    pub fn word<T: DeserializeOwned>(&self, name: &str, choices: &str) -> Read<Option<T>> {
        self.field(name, choices, |value| serde_json::from_value(json!(value.as_str()?.to_lowercase())).ok())
    }

    pub fn direction(&self, name: &str) -> Read<Option<Direction>> {
        self.word(name, "up, down, left or right")
    }

    /// `[x, y]`, or the middle of `[left, top, right, bottom]`.
    pub fn pair(&self, name: &str) -> Read<Option<Point>> {
        self.field(name, "[x, y]", |value| {
            match decoded(value).as_array()?.iter().map(number).collect::<Option<Vec<_>>>()?[..] {
                [x, y] => Some(Point { x, y }),
                [left, top, right, bottom] => Some(Point { x: left.midpoint(right), y: top.midpoint(bottom) }),
                _ => None,
            }
        })
    }
}

/// Too large a number would overflow when it is scaled, and a trace cannot hold an infinity.
pub fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().trim_end_matches('%').parse().ok())
        .filter(|n: &f64| n.abs() < 1e100)
}

/// A list may come as JSON inside a string.
fn decoded(value: &Value) -> Value {
    value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
}
