//! Defines `episode.json`, whose presence says that an episode is over. It reads and writes no files.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{EpisodeId, Fidelity, Outcome, Totals};
use crate::domain::observation::Observation;
use crate::domain::task::Task;
use crate::domain::taxonomy::FailureCode;
use crate::domain::verdict::{FailureAnalysis, NO_ANSWER};
use crate::store::archive::ArchiveUsage;

/// How one attempt at a task went.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Episode {
    pub task: Task,
    pub repeat: u32,
    /// Attempts are counted from 1. The earlier ones are under `attempts/`.
    pub attempt: u32,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub answer: Option<String>,
    /// In search-only mode, the whole of the last reply, which is what a grader reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
    /// The agent's confidence from 0 to 100, if it stated one.
    pub confidence: Option<f64>,
    #[serde(flatten)]
    pub totals: Totals,
    pub started: Timestamp,
    pub ended: Timestamp,
    /// The browser's name and version, if there was one.
    pub browser: Option<String>,
    /// The version of the rules by which its pages' controls were labelled and their text was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description_version: Option<u32>,
    /// The model that the server said had answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub served_model: Option<String>,
    /// The seed of the pages' random numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<String>,
    /// On recorded pages, the time at which the pages' clock started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<Timestamp>,
    /// Present if the pages came from an archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive: Option<ArchiveUsage>,
    /// Present if the episode repeats an earlier episode's actions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Fidelity>,
    /// The screen after the last action, if a browser could give one.
    pub last: Option<Observation>,
    #[serde(default)]
    pub inventory: Inventory,
}

/// What the episode's other files held when it finished, so that their loss is noticed. In format 1 it is empty.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    /// The judge of the verdict that was written with the episode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<String>,
    /// That verdict's ruling, unless it is from matching, which can be done again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive_sha256: Option<String>,
    /// The episode has a `secrets.json`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub secrets: bool,
}

impl Episode {
    /// Makes an episode that has only a task and an outcome. It starts and ends now.
    pub fn new(task: Task, outcome: Outcome) -> Self {
        let now = Timestamp::now();
        Self {
            task,
            repeat: 1,
            attempt: 1,
            outcome,
            answer: None,
            response: None,
            confidence: None,
            totals: Totals::default(),
            started: now,
            ended: now,
            browser: None,
            description_version: None,
            served_model: None,
            seed: None,
            clock: None,
            archive: None,
            replay: None,
            last: None,
            inventory: Inventory::default(),
        }
    }

    /// Returns the time at which the episode started, by its pages' clock.
    pub fn page_time(&self) -> Timestamp {
        self.clock.unwrap_or(self.started)
    }

    /// Returns whether the episode is a replay that differed from the original.
    pub fn has_diverged(&self) -> bool {
        self.replay.as_ref().is_some_and(|replay| !replay.divergences.is_empty())
    }

    pub fn id(&self) -> EpisodeId {
        EpisodeId { task: self.task.id.clone(), repeat: self.repeat }
    }

    /// Returns the analysis of a failure that needs no model: the agent reached a limit, or gave no answer.
    pub fn obvious_failure(&self) -> Option<FailureAnalysis> {
        if self.task.gold().is_some() {
            return None;
        }
        let quote = match &self.outcome {
            Outcome::Limit { .. } => format!("it reached the limit on {}", self.outcome.detail()?),
            Outcome::GaveUp { reason } if reason == NO_ANSWER => reason.clone(),
            Outcome::Answered if self.task.is_question() && self.answer.as_ref()?.trim().is_empty() => {
                NO_ANSWER.to_owned()
            }
            _ => return None,
        };
        Some(FailureAnalysis {
            primary: FailureCode::F0,
            secondary: Vec::new(),
            step: self.totals.steps.saturating_sub(1),
            quote,
            quote_found: false,
            confidence: 100.0,
        })
    }
}
