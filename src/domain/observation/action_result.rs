//! What one action did, and how the page settled afterwards.

use serde::{Deserialize, Serialize};

use super::element::Element;
use super::notice::Notice;
use super::search::SearchRecord;
use crate::domain::action::Point;
use crate::files::image::Image;

/// What one action did. `Search` is the whole record of a search, or in an agent's view only the results.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "Search: Default + Deserialize<'de>"))]
pub struct ActionResult<Search = SearchRecord> {
    /// Why the action could not be done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The browser's own error message, for whoever reads the trace. The agent does not see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Where the pointer went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<Point>,
    /// The element at that point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hit: Option<Element>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read: Option<Excerpt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settled: Option<SettleReport>,
}

impl ActionResult {
    /// Returns the result of an action that could not be done.
    pub fn failed(error: impl ToString) -> Self {
        Self { error: Some(error.to_string()), ..Self::default() }
    }
}

impl<Search> ActionResult<Search> {
    /// Returns the picture that a `read` gave.
    pub fn picture(&self) -> Option<&Image> {
        self.read.as_ref()?.picture.as_ref()
    }
}

/// One page of a tab's text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Excerpt {
    pub page: u32,
    pub pages: u32,
    pub text: String,
    /// The scanned page or the picture that this page of the text stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<Image>,
}

/// How the wait after an action ended.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SettleReport {
    pub ms: u64,
    /// Whether the page came to rest. If it did not, the wait gave up on the last activity in `waited_for`.
    pub quiet: bool,
    pub waited_for: Vec<PageActivity>,
    /// Whether any frame's content changed or scrolled.
    pub changed: bool,
}

/// Something that keeps a page from coming to rest.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PageActivity {
    Navigation,
    Request,
    Timer,
    Animation,
    /// Scripts were changing the page, or it was scrolling.
    Change,
}
