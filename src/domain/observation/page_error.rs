//! Describes a page that is an error or a block. It does not decide whose fault that is.

use serde::{Deserialize, Serialize};

/// A page that is not what was asked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PageError {
    pub kind: PageErrorKind,
    pub url: String,
    pub status: Option<u16>,
    /// The network error, the status, or the page's own words.
    pub evidence: String,
    /// The agent typed this address or one that led here, so the page may never have existed.
    pub typed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PageErrorKind {
    /// DNS failed, the connection was refused or reset, or no answer came.
    Network,
    Certificate,
    ServerError,
    Maintenance,
    /// The page was not found, or is gone.
    Missing,
    /// The site refused without giving a reason, or the page is for members only.
    Forbidden,
    Denial,
    Captcha,
    SecurityProgram,
    Queue,
    /// A benchmark's annotators found that the task could not be done on the site.
    NotExecutable,
}
