//! The elements of a page, and the rectangles that they occupy.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::domain::action::Point;

/// Something that a person could click or fill in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Control {
    #[serde(flatten)]
    pub element: Element,
    /// A point at which a click reaches the control.
    pub point: Point,
    /// The visible part of the control.
    pub rect: Rect,
}

impl Control {
    /// A prompt lists no more controls than this.
    pub const MAX_LISTED: usize = 240;
}

/// An element as a person would describe it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Element {
    pub role: String,
    pub label: String,
    /// Another name for it, such as the one that its markup gives to screen readers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub also: Option<String>,
    /// A field's text or a select's choice. A password is masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// States such as `checked`, `disabled` or `focused`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

impl Element {
    /// Returns whether the two have the same role and label, whatever their states are.
    ///
    /// An element with only one name is compared with both of the other's, because older runs stored only one.
    pub fn has_same_role_and_label(&self, other: &Self) -> bool {
        let has_same_label = match (&self.also, &other.also) {
            (None, _) => other.names().any(|name| name == self.label),
            (_, None) => self.names().any(|name| name == other.label),
            _ => self.label == other.label,
        };
        self.role == other.role && has_same_label
    }

    /// Returns the label, and then any other name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.label).chain(&self.also).map(String::as_str)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.role)?;
        if !self.label.is_empty() {
            write!(f, " {:?}", self.label)?;
        }
        match &self.also {
            Some(name) => write!(f, " (also {name:?})"),
            None => Ok(()),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn centre(self) -> Point {
        Point { x: self.x + self.width / 2.0, y: self.y + self.height / 2.0 }
    }

    pub fn contains(self, Point { x, y }: Point) -> bool {
        (self.x..=self.x + self.width).contains(&x) && (self.y..=self.y + self.height).contains(&y)
    }

    /// Returns the area in which the two rectangles overlap.
    pub fn overlap_area(self, other: Self) -> f64 {
        let overlap_width = (self.x + self.width).min(other.x + other.width) - self.x.max(other.x);
        let overlap_height = (self.y + self.height).min(other.y + other.height) - self.y.max(other.y);
        overlap_width.max(0.0) * overlap_height.max(0.0)
    }

    pub fn area(self) -> f64 {
        self.width * self.height
    }
}
