//! An item is a task that asks one question about a picture or a video. It needs no browser.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::operation::Operation;
use crate::domain::observation::Rect;
use crate::text::option_letter;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ItemKind {
    Choice,
    /// The model answers in its own words, and a judge rates the answer against a reference.
    Open,
    Pointing,
    NextAction,
    Video,
}

impl ItemKind {
    /// Returns whether the reply is an action, and so is written in the model's dialect.
    pub fn expects_action(self) -> bool {
        matches!(self, Self::Pointing | Self::NextAction)
    }

    pub fn is_judged(self) -> bool {
        matches!(self, Self::Open | Self::Video)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Choice => "choice",
            Self::Open => "open",
            Self::Pointing => "pointing",
            Self::NextAction => "next-action",
            Self::Video => "video",
        }
    }
}

/// What the model is shown beside the instruction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ItemInput {
    #[serde(flatten)]
    pub media: Media,
    /// The actions that led to this screen, or a conversation's earlier turns, starting with the user's.
    #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
    pub before: ItemHistory,
}

/// A list of earlier actions or turns. All the steps of a task share one list, and each has only a part of it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct ItemHistory {
    shared: Arc<[String]>,
    length: usize,
}

impl ItemHistory {
    /// Returns the first `length` entries, without copying them.
    pub fn first(&self, length: usize) -> Self {
        Self { shared: self.shared.clone(), length: length.min(self.length) }
    }

    /// Returns the entries that follow `earlier`, if this history begins with it.
    pub fn after(&self, earlier: &Self) -> Option<&[String]> {
        if Arc::ptr_eq(&self.shared, &earlier.shared) {
            self.get(earlier.length..)
        } else {
            self.strip_prefix(&**earlier)
        }
    }
}

impl From<Vec<String>> for ItemHistory {
    fn from(entries: Vec<String>) -> Self {
        Self { length: entries.len(), shared: entries.into() }
    }
}

impl Deref for ItemHistory {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.shared[..self.length]
    }
}

impl PartialEq for ItemHistory {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Serialize for ItemHistory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Media {
    /// A path under the suite's folder.
    Picture(String),
    /// The SHA-256 of a picture that was inside the file, and is now in the cache.
    Embedded(String),
    Video {
        path: String,
        keyframes: Vec<usize>,
    },
}

impl Media {
    /// Returns `None` for a picture that was inside the suite's file.
    pub fn path(&self) -> Option<&String> {
        match self {
            Self::Picture(path) | Self::Video { path, .. } => Some(path),
            Self::Embedded(_) => None,
        }
    }
}

/// How an item is scored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerKey {
    #[serde(flatten)]
    pub gold: Gold,
    /// The group that the item belongs to: a task's steps, a question's rotations, or the questions on one video.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<ItemSet>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ItemSet {
    pub name: String,
    /// The number of items that the group has in the whole suite.
    pub size: usize,
    /// The number of the task's steps that are missing from the file. Mind2Web's scorer counts each as wrong.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub absent: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// An item's correct answer. Boxes are in the picture's own pixels.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Gold {
    Point {
        boxes: Vec<Rect>,
    },
    Step {
        operation: Operation,
        value: String,
        boxes: Vec<Rect>,
    },
    Choice {
        letter: char,
        options: Vec<String>,
    },
    /// A judge rates both answers from 1 to 10, and knows the picture only by its caption.
    Compared {
        reference: String,
        caption: String,
    },
    /// A judge rates the answer from 1 to 5.
    Rated {
        reference: String,
    },
}

impl Gold {
    pub fn boxes(&self) -> &[Rect] {
        match self {
            Self::Point { boxes } | Self::Step { boxes, .. } => boxes,
            _ => &[],
        }
    }

    /// Returns whether a reply must point into a box. If it must and the step has no box, no reply is correct, as in
    /// Mind2Web's scorer.
    pub fn needs_element(&self, types_at_focus: bool) -> bool {
        match self {
            Self::Step { operation: Operation::Type | Operation::Select, boxes, .. } => {
                !types_at_focus || !boxes.is_empty()
            }
            Self::Step { operation, boxes, .. } => operation.uses_pointer() || !boxes.is_empty(),
            other => matches!(other, Self::Point { .. }),
        }
    }

    /// Returns whether the item's options or gold action could be read. If not, its score would be a matter of chance.
    pub fn is_scorable(&self) -> bool {
        match self {
            Self::Step { operation: Operation::Scroll | Operation::Press, value, .. } => !value.is_empty(),
            Self::Choice { letter, options } => {
                let filled = Vec::from_iter((0..options.len()).filter(|index| !options[*index].is_empty()));
                filled.len() > 1 && filled.iter().any(|index| option_letter::for_index(*index) == *letter)
            }
            _ => true,
        }
    }

    pub fn is_judged(&self) -> bool {
        matches!(self, Self::Compared { .. } | Self::Rated { .. })
    }

    /// Returns the answer as text for people.
    pub fn describe(&self) -> String {
        let describe_box =
            |Rect { x, y, width, height }: &Rect| format!("x {x:.0}-{:.0}, y {y:.0}-{:.0}", x + width, y + height);
        let places = Vec::from_iter(self.boxes().iter().map(describe_box)).join(" or ");
        match self {
            Self::Point { .. } => places,
            Self::Step { operation, value, boxes } if boxes.is_empty() => operation.describe_with(value),
            Self::Step { operation, value, .. } => format!("{} at {places}", operation.describe_with(value)),
            Self::Choice { letter, .. } => letter.to_string(),
            Self::Compared { reference, .. } | Self::Rated { reference } => reference.clone(),
        }
    }

    /// Removes the answer, and keeps only what a report groups its counts by.
    pub fn withhold(&mut self) {
        *self = match self {
            Self::Point { .. } => Self::Point { boxes: Vec::new() },
            Self::Step { operation, boxes, .. } => {
                Self::Step { operation: *operation, value: String::new(), boxes: vec![Rect::default(); boxes.len()] }
            }
            Self::Choice { .. } => Self::Choice { letter: '?', options: Vec::new() },
            Self::Compared { .. } => Self::Compared { reference: String::new(), caption: String::new() },
            Self::Rated { .. } => Self::Rated { reference: String::new() },
        }
    }
}
