//! Every choice that can change a run's results. Each field is named after its flag, and none holds a secret.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::{Display, EnumMessage, VariantArray};

use crate::domain::chat::Structured;
use crate::domain::region::Region;
use crate::domain::task::item::ItemKind;
use crate::files::video::FrameSelection;

/// The `--model` that plays a task's own solution. It is a script, and no report may call it a model.
pub const REFERENCE: &str = "reference";
/// A model name begins with this prefix if it names a user's own agent, which came through the library.
pub const OWN_AGENT_PREFIX: &str = "own/";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    #[serde(flatten)]
    pub agent: AgentSettings,
    #[serde(flatten)]
    pub limits: Limits,
    #[serde(flatten)]
    pub search: SearchSettings,
    #[serde(flatten)]
    pub browser: BrowserSettings,
    #[serde(flatten)]
    pub archive: ArchiveSettings,
    #[serde(flatten)]
    pub items: ItemSettings,
}

impl Settings {
    /// Returns each field under the name that it has in `run.json`.
    pub fn fields(&self) -> Map<String, Value> {
        serde_json::json!(self).as_object().cloned().unwrap_or_default()
    }

    /// Returns each field that differs, with its value in these settings and then in the other ones.
    pub fn differences(&self, other: &Self) -> Vec<(String, [Value; 2])> {
        let ours = self.fields();
        let theirs = other.fields();
        let only_theirs = theirs.keys().filter(|name| !ours.contains_key(*name));
        let mut differences = Vec::new();
        for name in ours.keys().chain(only_theirs) {
            let our_value = ours.get(name).cloned().unwrap_or_default();
            let their_value = theirs.get(name).cloned().unwrap_or_default();
            if our_value != their_value {
                differences.push((name.clone(), [our_value, their_value]));
            }
        }
        differences
    }

    pub fn opens_browser(&self) -> bool {
        self.search.needs_browser() && self.items.kind.is_none()
    }
}

/// The settings for offline items. None of them is set for other tasks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemSettings {
    #[serde(rename = "items", skip_serializing_if = "Option::is_none")]
    pub kind: Option<ItemKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bbox: Option<BoxFormat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frames: Option<FrameSelection>,
    /// The steps are in Ko-Bench's layout, where text is typed at the focus and so needs no box.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub types_at_focus: bool,
}

/// What the four numbers of an item's box mean.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum BoxFormat {
    /// Left, top, right, bottom
    Xyxy,
    /// Left, top, width, height
    Xywh,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ArchiveSettings {
    pub no_record: bool,
    /// The earlier run that this run is based on: its name, `@`, and the time when it began.
    pub archive: Option<String>,
    /// All actions of the earlier run are repeated, and no model is called.
    pub replay: bool,
    /// Only the actions before this step are repeated.
    pub from_step: Option<usize>,
    /// The run uses the real sites, and not the earlier run's recorded pages.
    pub live: bool,
}

impl ArchiveSettings {
    pub fn is_offline(&self) -> bool {
        self.archive.is_some() && !self.live
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentSettings {
    /// `PROVIDER/NAME`, or `reference`.
    pub model: String,
    /// The model server's address, without its user, password and query.
    pub base_url: Option<String>,
    pub dialect: DialectName,
    pub observe: Observe,
    pub structured: Structured,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub history_chars: usize,
    pub effort: Option<String>,
    /// The extra fields of each request. Values that look secret are masked.
    pub extra: Option<Value>,
    /// This field and the next two are `None` if the dialect's default applies.
    pub coordinates: Option<CoordinateSpace>,
    pub max_pixels: Option<u32>,
    pub screenshots: Option<usize>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub max_steps: usize,
    pub max_seconds: Option<u64>,
    pub max_queue_seconds: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SearchSettings {
    /// This is set if and only if the tasks are questions.
    pub mode: Option<QuestionMode>,
    /// This is `None` if the search budget is 0.
    pub search: Option<SearchProvider>,
    /// The search server's address, without its user, password and query.
    pub search_url: Option<String>,
    pub search_budget: usize,
    /// The SHA-256 of the pages in the search index.
    pub search_pages: Option<String>,
    /// The names of the runs whose replies are used again.
    pub reuse_searches: Vec<String>,
    /// The pages of site tasks are screened for leaks, and their text is kept. For questions this is always done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub screens_pages: bool,
}

impl SearchSettings {
    pub fn needs_browser(&self) -> bool {
        self.mode != Some(QuestionMode::SearchOnly)
    }
}

/// How a model works on a question.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum QuestionMode {
    /// Results are shown in the browser, and the agent may open them
    Browse,
    /// K-BrowseComp's own protocol: text and tool calls, with no browser
    SearchOnly,
}

/// Where searches go.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum SearchProvider {
    /// As in K-BrowseComp's paper. Needs PERPLEXITY_API_KEY
    Perplexity,
    /// The same with longer snippets
    PerplexityLong,
    /// Needs BRAVE_API_KEY
    Brave,
    /// Needs EXA_API_KEY
    Exa,
    /// Needs TAVILY_API_KEY
    Tavily,
    /// Your own server, at --search-url
    Searxng,
    /// Built in: over the folder at --search-pages, or else the practice web
    Index,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BrowserSettings {
    pub viewport: Viewport,
    #[serde(flatten)]
    pub region: Region,
    pub dialogs: Dialogs,
    pub allow_host: Vec<AllowedHost>,
    pub resolve: Vec<HostOverride>,
    pub named_hosts_only: bool,
    pub allow_commit: bool,
    pub no_shim: bool,
    pub headed: bool,
    pub user_agent: Option<String>,
    /// The proxy's address, without its login.
    pub proxy: Option<String>,
    pub ignore_certificate_errors: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DialectName(pub String);

impl DialectName {
    pub const JSON: &str = "json";
}

impl Default for DialectName {
    fn default() -> Self {
        Self(Self::JSON.to_owned())
    }
}

/// The unit of the coordinates that a model gives.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum CoordinateSpace {
    /// Of the picture that is sent
    Pixels,
    /// Pixels of the page, however the picture is resized
    Viewport,
    /// 0 to 1000 on each axis
    Thousandths,
    /// 0 to 100
    Percent,
    /// 0 to 1
    Fraction,
}

/// What a model is shown in the `json` dialect.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum Observe {
    /// The screenshot alone
    Screenshot,
    /// The screenshot and a numbered list of its controls
    #[default]
    List,
    /// The list, and its numbers drawn on the screenshot
    Marks,
}

/// How a page's alerts and confirmations are answered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum Dialogs {
    /// Press OK
    #[default]
    Accept,
    /// Press Cancel
    Dismiss,
}

/// The size of pages and screenshots.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Viewport {
    /// The width in pixels.
    pub width: u32,
    /// The height in pixels.
    pub height: u32,
}

impl Default for Viewport {
    fn default() -> Self {
        Self { width: 1280, height: 720 }
    }
}

impl fmt::Display for Viewport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

impl FromStr for Viewport {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let side = |side: &str| side.parse().ok().filter(|pixels| (200..=4096).contains(pixels));
        let sides = text.split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)));
        let (width, height) = sides.ok_or("write it like 1280x720, each side from 200 to 4096")?;
        Ok(Self { width, height })
    }
}

/// A private host that the agent may visit, on one port or on any.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AllowedHost {
    /// A name or an IP address.
    pub host: String,
    /// `None` allows every port.
    pub port: Option<u16>,
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED_FORM: &str =
            "write HOST or HOST:PORT, such as localhost:8080 or [::1], with no scheme, path or wildcard";
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| EXPECTED_FORM)?)),
            None => (text, None),
        };
        let host = url::Host::parse(host).ok().filter(|_| !host.contains('*')).ok_or(EXPECTED_FORM)?;
        Ok(Self { host: host.to_string(), port })
    }
}

/// An address to use for a name, in place of DNS.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HostOverride {
    /// The host name.
    pub host: String,
    /// The address that the name leads to.
    pub address: IpAddr,
}

impl FromStr for HostOverride {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(host, address): (&str, &str)| {
            Some(Self { host: url::Host::parse(host).ok()?.to_string(), address: address.parse().ok()? })
        };
        text.split_once('=').and_then(parse).ok_or("write HOST=IP, such as staging.example.com=127.0.0.1")
    }
}
