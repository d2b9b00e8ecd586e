//! What the browser shows before a step, and what an action did to it. Plain data.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::domain::action::Point;
use crate::files::image::Image;
use crate::text::{clip, readable_address};

/// The browser as it stands.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Observation {
    pub url: String,
    pub title: String,
    /// The addresses of frames that fill much of the screen. On a framed site the tab's own never changes.
    pub frames: Vec<String>,
    pub tabs: Vec<Tab>,
    pub screenshot: Option<Image>,
    /// Visible and uncovered, in reading order. A `ref` counts them from 1.
    pub controls: Vec<Control>,
    /// For a question, all of the page's text, in sight or not. The agent is not shown it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The agent is not shown this either.
    #[serde(default)]
    pub scene: Scene,
    /// Of the area that a `scroll` without a target would move.
    pub scroll: Option<Scroll>,
    /// What happened by itself since the last action ended.
    pub notices: Vec<Notice>,
    /// Set when the page is an error or a block.
    pub trouble: Option<PageError>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tab {
    pub url: String,
    pub title: String,
    pub active: bool,
}

/// Something that a person could click or fill in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Control {
    #[serde(flatten)]
    pub element: Element,
    /// Where a click reaches it.
    pub point: Point,
    /// Its visible part.
    pub rect: Rect,
}

/// An element as a person would describe it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Element {
    pub role: String,
    pub label: String,
    /// A field's text or a select's choice. A password is masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Such as `checked`, `disabled` or `focused`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

impl Element {
    /// Whatever state it is in.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.role, &self.label) == (&other.role, &other.label)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.label.is_empty() { f.write_str(&self.role) } else { write!(f, "{} {:?}", self.role, self.label) }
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

    pub fn holds(self, Point { x, y }: Point) -> bool {
        (self.x..=self.x + self.width).contains(&x) && (self.y..=self.y + self.height).contains(&y)
    }

    /// Of its overlap with the other.
    pub fn shared_size(self, other: Self) -> f64 {
        let across = (self.x + self.width).min(other.x + other.width) - self.x.max(other.x);
        let down = (self.y + self.height).min(other.y + other.height) - self.y.max(other.y);
        across.max(0.0) * down.max(0.0)
    }

    pub fn size(self) -> f64 {
        self.width * self.height
    }
}

/// What a replay is compared by.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scene {
    /// The text in sight.
    pub lines: Vec<Line>,
    /// What changes by itself, in sight or not: carousels, clocks, videos.
    pub moving: Vec<Rect>,
    /// In a live replay, every line of the page, in sight or not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub whole: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Line {
    pub text: String,
    /// Of the element that holds it.
    pub rect: Rect,
}

/// Pixels out of sight.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Scroll {
    pub above: u32,
    pub below: u32,
}

/// A page that is not what was asked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PageError {
    pub kind: PageErrorKind,
    pub url: String,
    pub status: Option<u16>,
    /// The network error, the status, or the page's own words.
    pub evidence: String,
    /// The agent typed this address, so it may never have existed.
    pub typed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PageErrorKind {
    /// DNS, a refused or reset connection, or no answer.
    Network,
    Certificate,
    ServerError,
    Maintenance,
    /// Not found, or gone.
    Missing,
    /// A refusing status with no word of why, or a page for members only.
    Forbidden,
    Denial,
    Captcha,
    SecurityProgram,
    Queue,
    /// A benchmark's annotators found that the task could not be done on the site.
    NotExecutable,
}

/// What one action did. `Search` is the whole record of a search, or in an agent's view only the results.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "Search: Default + Deserialize<'de>"))]
pub struct ActionResult<Search = SearchRecord> {
    /// Why the action could not be done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The browser's own words behind that, for whoever reads the trace. The agent is not shown them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Where the pointer went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<Point>,
    /// What was there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hit: Option<Element>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read: Option<Excerpt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settled: Option<Settled>,
}

impl ActionResult {
    /// The result of an action that could not be done.
    pub fn failed(error: impl ToString) -> Self {
        Self { error: Some(error.to_string()), ..Self::default() }
    }
}

/// One page of a tab's text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Excerpt {
    pub page: u32,
    pub pages: u32,
    pub text: String,
}

/// One search that was paid for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SearchRecord {
    /// As the agent got them.
    pub results: Vec<SearchResult>,
    /// Taken out as leaks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<Withheld>,
    /// Where the browser shows the results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<String>,
    /// The provider's whole reply. Null if it refused the query, or was never asked.
    pub raw: serde_json::Value,
    /// The reply is an earlier run's.
    pub reused: bool,
    /// Calls that failed before the one that was answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_calls: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SearchResult {
    pub title: String,
    pub url: String,
    pub snippet: String,
}

impl SearchResult {
    /// Brave marks the query's words with `<strong>`, and escapes the rest as HTML.
    pub fn without_markup(&self) -> Self {
        static TAG: LazyLock<Regex> =
            LazyLock::new(|| crate::text::pattern("(?i)</?(strong|b|em|mark|span)( [^<>]*)?>"));
        // Any other `<` is text.
        let plain = |html| {
            let escaped = TAG.replace_all(html, "").replace('<', "&lt;");
            scraper::Html::parse_fragment(&escaped).root_element().text().collect()
        };
        Self { title: plain(&self.title), url: self.url.clone(), snippet: plain(&self.snippet) }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Withheld {
    #[serde(flatten)]
    pub result: SearchResult,
    pub rule: String,
}

/// How the wait after an action ended.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Settled {
    pub ms: u64,
    /// The page came to rest. Otherwise the wait gave up on something, which `waited_for` names last.
    pub quiet: bool,
    pub waited_for: Vec<Activity>,
    /// Whether any frame's content changed or scrolled.
    pub changed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Navigation,
    Request,
    Timer,
    Animation,
    /// Scripts were changing the page, or it was scrolling.
    Change,
}

/// An event that a screenshot may not show.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Notice {
    Navigated {
        url: String,
    },
    /// The tab got a new page at the address that it had.
    Reloaded,
    Chose {
        option: String,
    },
    Dialog {
        dialog: String,
        message: String,
        accepted: bool,
    },
    TabOpened {
        tab: usize,
        focused: bool,
    },
    TabClosed {
        url: String,
    },
    /// Without a size, it failed.
    Download {
        name: String,
        bytes: Option<u64>,
    },
    Print,
    AddressBar,
    FindBar,
    Found {
        text: String,
        found: bool,
    },
    FilePicker,
    /// A navigation that the address rules stopped.
    Refused {
        url: String,
        reason: String,
    },
    /// A search engine's results were opened in the browser, for one search of the budget.
    SearchCharged {
        url: String,
    },
    /// A page was kept from the agent as a leak of the benchmark.
    Leak {
        url: String,
        rule: String,
    },
    /// A step that would have committed a person.
    HeldBack {
        reason: String,
    },
    /// A navigation that got no answer in time.
    NoAnswer {
        url: String,
    },
    ScriptStopped,
    /// A style or script that never came kept the page from being drawn.
    LoadStopped {
        url: String,
    },
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Navigated { url } => write!(f, "The tab went to {}", readable_address(url, 200)),
            Self::Reloaded => f.write_str("The page loaded again, at the same address."),
            Self::Chose { option } => write!(f, "The select is now at {:?}.", clip(option, 80)),
            Self::Dialog { dialog, message, accepted } => {
                let reply = if *accepted { "accepted" } else { "dismissed" };
                write!(f, "A dialog ({dialog}) said {:?} and was {reply}.", clip(message, 500))
            }
            Self::TabOpened { tab, focused: true } => write!(f, "Tab {tab} opened and is now the current tab."),
            Self::TabOpened { tab, focused: false } => write!(f, "Tab {tab} opened by itself, in the background."),
            Self::TabClosed { url } => write!(f, "The tab of {} closed.", readable_address(url, 200)),
            Self::Download { name, bytes: Some(bytes) } => {
                write!(
                    f,
                    "The file {:?} ({bytes} bytes) was downloaded. If it is a PDF or text, read gives it.",
                    clip(name, 200)
                )
            }
            Self::Download { name, bytes: None } => write!(f, "The download of {:?} failed.", clip(name, 200)),
            Self::Print => f.write_str("The page asked to be printed. There is no printer."),
            Self::AddressBar => {
                f.write_str("The address bar has the focus. Type an address, without pointing at anything.")
            }
            Self::FindBar => {
                f.write_str("The find bar has the focus. Type the text to find, without pointing at anything.")
            }
            Self::Found { text, found: true } => {
                write!(f, "Found {:?}, now highlighted. Enter finds the next, and Escape ends finding.", clip(text, 80))
            }
            Self::Found { text, found: false } => write!(f, "The page does not have the text {:?}.", clip(text, 80)),
            Self::FilePicker => f.write_str("The page asked for a file to upload. There is none to give."),
            Self::Refused { url, reason } => write!(f, "{} was not opened: {reason}.", readable_address(url, 200)),
            Self::SearchCharged { .. } => f.write_str("Using that search engine cost one of your searches."),
            Self::Leak { .. } => {
                f.write_str("That page is not shown, since it may give away test answers. Use another source.")
            }
            Self::HeldBack { reason } => write!(
                f,
                "This step was held back, because {reason}. It is recorded as reached: do not try it another way."
            ),
            Self::NoAnswer { url } => {
                write!(f, "{} did not answer, and loading was stopped.", readable_address(url, 200))
            }
            Self::LoadStopped { .. } => f.write_str("Part of the page never arrived, and loading was stopped."),
            Self::ScriptStopped => f.write_str("The page froze, and its script was stopped."),
        }
    }
}
