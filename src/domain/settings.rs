//! Every choice that can change a run's results. Each field is named after its flag, and none holds a secret.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::domain::region::Region;
use crate::domain::task::item::ItemKind;
use crate::files::video::Frames;

/// The `--model` that plays a task's own solution. It is a script, and no report may call it a model.
pub const REFERENCE: &str = "reference";
/// What a `--model` begins with if it is an agent that came through the library.
pub const OWN: &str = "own/";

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
    /// Each field under its name, as `run.json` has them.
    pub fn fields(&self) -> Map<String, Value> {
        serde_json::json!(self).as_object().cloned().unwrap_or_default()
    }

    /// Each field in which they differ, with its value here and there.
    pub fn differences(&self, other: &Self) -> Vec<(String, [Value; 2])> {
        let sides = [self.fields(), other.fields()];
        let names = sides[0].keys().chain(sides[1].keys().filter(|name| !sides[0].contains_key(*name)));
        let values =
            names.map(|name| (name.clone(), sides.each_ref().map(|side| side.get(name).cloned().unwrap_or_default())));
        values.filter(|(_, [ours, theirs])| ours != theirs).collect()
    }

    pub fn opens_browser(&self) -> bool {
        self.search.needs_browser() && self.items.kind.is_none()
    }
}

/// All are absent unless the tasks are items.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemSettings {
    #[serde(rename = "items", skip_serializing_if = "Option::is_none")]
    pub kind: Option<ItemKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bbox: Option<BoxForm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frames: Option<Frames>,
    /// The steps are in Ko-Bench's layout, in which text goes where the focus is, and so needs no box.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub types_at_focus: bool,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumMessage, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum BoxForm {
    /// Left, top, right, bottom
    Xyxy,
    /// Left, top, width, height
    Xywh,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ArchiveSettings {
    pub no_record: bool,
    /// The earlier run that this one stands on: its name, `@`, and when it began.
    pub archive: Option<String>,
    /// All of its actions are repeated, and no model is called.
    pub replay: bool,
    /// Or those before this step are.
    pub from_step: Option<usize>,
    /// On the real sites, and not on its recorded pages.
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
    /// Without its user, password and query.
    pub base_url: Option<String>,
    pub dialect: DialectName,
    pub observe: Observe,
    pub structured: Structured,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub history_chars: usize,
    pub effort: Option<String>,
    /// With the values of fields that look secret masked.
    pub extra: Option<Value>,
    /// This and the next two are absent where the dialect's own way holds.
    pub coordinates: Option<Space>,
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
    /// Present if and only if the tasks are questions.
    pub mode: Option<Mode>,
    /// Absent when the budget is 0.
    pub search: Option<Provider>,
    /// Without its user, password and query.
    pub search_url: Option<String>,
    pub search_budget: usize,
    /// SHA-256 of what the index holds.
    pub search_pages: Option<String>,
    /// The names of the runs whose replies are used again.
    pub reuse_searches: Vec<String>,
    /// Site tasks' pages are screened for leaks and have their text kept, as questions' always do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub screens_pages: bool,
}

impl SearchSettings {
    pub fn needs_browser(&self) -> bool {
        self.mode != Some(Mode::SearchOnly)
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumMessage, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Results are shown in the browser, and the agent may open them
    Browse,
    /// K-BrowseComp's own protocol: text and tool calls, with no browser
    SearchOnly,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumMessage, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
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
    pub resolve: Vec<Resolution>,
    pub named_hosts_only: bool,
    pub allow_commit: bool,
    pub no_shim: bool,
    pub headed: bool,
    pub user_agent: Option<String>,
    /// Without its login.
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

/// What a model's x and y count.
#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumMessage, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum Space {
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

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::VariantArray,
)]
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

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum Structured {
    /// Send the action schema unless the server refuses it
    #[default]
    Auto,
    /// Never send it
    Off,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum Dialogs {
    #[default]
    Accept,
    Dismiss,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Viewport {
    pub width: u32,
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
    pub host: String,
    pub port: Option<u16>,
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write HOST or HOST:PORT, such as localhost:8080 or [::1], with no scheme, path or wildcard";
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| FORM)?)),
            None => (text, None),
        };
        let host = url::Host::parse(host).ok().filter(|_| !host.contains('*')).ok_or(FORM)?;
        Ok(Self { host: host.to_string(), port })
    }
}

/// An address to use for a name, in place of DNS.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    pub host: String,
    pub address: IpAddr,
}

impl FromStr for Resolution {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(host, address): (&str, &str)| {
            Some(Self { host: url::Host::parse(host).ok()?.to_string(), address: address.parse().ok()? })
        };
        text.split_once('=').and_then(parse).ok_or("write HOST=IP, such as staging.example.com=127.0.0.1")
    }
}
