//! What the browser shows before a step, and what an action did. This is plain data, and knows no browser.

mod action_result;
mod element;
mod notice;
mod page_error;
mod search;

use serde::{Deserialize, Serialize};

pub use action_result::{ActionResult, Excerpt, PageActivity, SettleReport};
pub use element::{Control, Element, Rect};
pub use notice::{Notice, example_for_picker};
pub use page_error::{PageError, PageErrorKind};
pub use search::{SearchRecord, SearchResult, WithheldResult};

use crate::files::image::Image;

/// The state of the browser at one moment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Observation {
    pub url: String,
    pub title: String,
    /// The addresses of frames that fill much of the screen. On a framed site, the tab's address never changes.
    pub frames: Vec<String>,
    pub tabs: Vec<TabSummary>,
    pub screenshot: Option<Image>,
    /// The controls that are visible and not covered, in reading order. A `ref` counts them from 1.
    pub controls: Vec<Control>,
    /// For a question, this is all of the page's text, visible or not. The agent does not see it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The agent does not see this either.
    #[serde(default)]
    pub scene: PageContent,
    /// The scroll position of the area that a `scroll` without a target would move.
    pub scroll: Option<ScrollPosition>,
    /// What happened by itself since the last action ended.
    pub notices: Vec<Notice>,
    /// This is set when the page is an error or a block.
    pub trouble: Option<PageError>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TabSummary {
    pub url: String,
    pub title: String,
    pub active: bool,
}

/// The page's content, by which a replay is compared with its recording.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PageContent {
    /// The visible text.
    pub lines: Vec<TextLine>,
    /// The areas that change by themselves, visible or not: carousels, clocks, videos.
    pub moving: Vec<Rect>,
    /// In a live replay, this is every line of the page, visible or not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub whole: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TextLine {
    pub text: String,
    /// The box of the element that holds the text.
    pub rect: Rect,
}

/// How many pixels of an area are scrolled out of view.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ScrollPosition {
    pub above: u32,
    pub below: u32,
}
