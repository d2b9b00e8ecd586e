//! Says how an episode ended, and who is responsible for that. It does not say whether the agent succeeded, which is
//! a verdict's job.

use serde::{Deserialize, Serialize};

use crate::domain::observation::{PageError, PageErrorKind};

/// How an episode ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    Answered,
    GaveUp { reason: String },
    Limit { limit: Limit },
    Blocked { evidence: PageError },
    Unreachable { evidence: PageError },
    Error { culprit: ErrorSource, message: String },
}

/// The limit that ended an episode.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Steps,
    Time,
    UnreadableReplies,
    /// The model filled its context with its own words.
    Context,
}

/// The part that failed, when an episode ended with an error.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorSource {
    Browser,
    /// The machine that played the episode: a stall, a dead helper process, its network, or no file descriptors left.
    Machine,
    /// The model's provider.
    Provider,
    /// The search provider.
    Search,
    /// An offline item's picture or video.
    Data,
}

/// An outcome without its details.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Answered,
    GaveUp,
    Limit,
    Blocked,
    Unreachable,
    Error,
}

/// Who is responsible for the way an episode ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FaultOwner {
    /// The agent answered, gave up or reached a limit. Only these episodes are judged.
    Agent,
    Site,
    /// The provider of the model or of the search.
    Provider,
    Harness,
}

impl Outcome {
    pub fn error(source: ErrorSource, message: impl ToString) -> Self {
        Self::Error { culprit: source, message: message.to_string() }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Answered => Status::Answered,
            Self::GaveUp { .. } => Status::GaveUp,
            Self::Limit { .. } => Status::Limit,
            Self::Blocked { .. } => Status::Blocked,
            Self::Unreachable { .. } => Status::Unreachable,
            Self::Error { .. } => Status::Error,
        }
    }

    /// Returns who is responsible for the outcome. No other code may decide this.
    pub fn fault_owner(&self) -> FaultOwner {
        match self {
            Self::Answered | Self::GaveUp { .. } | Self::Limit { .. } => FaultOwner::Agent,
            Self::Blocked { .. } | Self::Unreachable { .. } => FaultOwner::Site,
            Self::Error { culprit: ErrorSource::Provider | ErrorSource::Search, .. } => FaultOwner::Provider,
            Self::Error { culprit: ErrorSource::Browser | ErrorSource::Machine | ErrorSource::Data, .. } => {
                FaultOwner::Harness
            }
        }
    }

    /// Returns whether the episode was lost to something other than the agent. `--retry` plays such episodes again.
    pub fn is_lost(&self) -> bool {
        self.fault_owner() != FaultOwner::Agent
    }

    /// Returns whether the site sent no reply at all.
    pub fn is_connection_failure(&self) -> bool {
        matches!(self, Self::Unreachable { evidence } if evidence.kind == PageErrorKind::Network)
    }

    /// Returns what the outcome says beyond its status: a reason, a limit, evidence or a message.
    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Answered => None,
            Self::Limit { limit: Limit::Steps } => Some("steps"),
            Self::Limit { limit: Limit::Time } => Some("time"),
            Self::Limit { limit: Limit::UnreadableReplies } => Some("unreadable replies"),
            Self::Limit { limit: Limit::Context } => Some("context length"),
            Self::Blocked { evidence } | Self::Unreachable { evidence } => Some(&evidence.evidence),
            Self::GaveUp { reason: text } | Self::Error { message: text, .. } => Some(text),
        }
    }
}

impl Status {
    /// Returns the status as people read it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::GaveUp => "gave up",
            Self::Limit => "limit",
            Self::Blocked => "blocked",
            Self::Unreachable => "unreachable",
            Self::Error => "error",
        }
    }
}
