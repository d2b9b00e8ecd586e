//! A ruling on an episode. It is stored beside the trace and never edits it.

mod counting;
mod judge_id;
mod ruling;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use counting::{JudgeChoice, VerdictSelector};
pub use judge_id::{JudgeId, JudgeSetup};
pub use ruling::Ruling;

use crate::domain::chat::{ChatRequest, Reply, Usage};
use crate::domain::taxonomy::Code;

/// The judge's name on a verdict from the task's own check.
pub const CHECK: &str = "check";
/// On one from comparing an answer with the gold one as text, or from an item's scorer.
pub const MATCH: &str = "match";
/// Raised whenever a change to those rules could change a verdict.
const MATCH_RULES: u32 = 2;
/// On one that was imported from a benchmark's human labels.
pub const PEOPLE: &str = "people";
/// On the failure of an imported task that has no result. It leaves a judge nothing to rule on.
pub const NO_RESULT: &str = "no-result";
/// A model's judge is named `METHOD:MODEL`. This method labels failures, and does not rule on success.
pub const MODES: &str = "modes";

/// The reason with which an agent is taken to give up when its last reply is empty.
pub const NO_ANSWER: &str = "the reply had no answer";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    #[serde(flatten)]
    pub judge: JudgeId,
    /// For a model: all that its fingerprint stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<Box<JudgeSetup>>,
    /// The model that the judge's server said had answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served_model: Option<String>,
    /// When the command that asked for it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Timestamp>,
    /// For `match`: the version of its rules. Absent for the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<u32>,
    /// Absent when the judge could not rule, which is neither a pass nor a failure.
    pub success: Option<bool>,
    /// The judge found that the site, and not the agent, made it fail.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub site_fault: bool,
    /// Why it was ruled so, or why there is no ruling.
    pub reasons: Vec<String>,
    /// The texts that the ruling rests on.
    pub evidence: Vec<String>,
    /// Smaller rulings, each on one screenshot or criterion.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<FailureAnalysis>,
    /// Of all the calls that a model has answered for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measures: Option<Measures>,
}

/// What an item's scorer found beyond pass or fail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measures {
    /// The reply gave no action, no answer or no one letter.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unread: bool,
    /// Whether the point is in a gold box. Absent for a step that has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_f1: Option<f64>,
    /// A judge's, of the answer and of the reference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rating: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference_rating: Option<f64>,
}

impl Verdict {
    pub fn is_complete(&self) -> bool {
        self.success.is_some() || self.failure.is_some()
    }

    /// One from comparing a reply with the gold one by rule.
    pub fn by_match(success: Option<bool>, reasons: Vec<String>) -> Self {
        Self { judge: MATCH.into(), rules: Some(MATCH_RULES), success, reasons, ..Self::default() }
    }

    pub fn is_by_earlier_rules(&self) -> bool {
        self.judge == MATCH && self.rules < Some(MATCH_RULES)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub subject: String,
    /// The screenshot of this number is the one meant.
    pub step: Option<usize>,
    pub ruling: String,
    pub reason: String,
}

/// Why an episode failed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FailureAnalysis {
    pub primary: Code,
    pub secondary: Vec<Code>,
    /// The first that went wrong.
    pub step: usize,
    pub quote: String,
    /// Whether the quote is in the trace's text. One from a screenshot may not be.
    pub quote_found: bool,
    /// From 0 to 100.
    pub confidence: f64,
}

/// One call that a judge made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JudgeCall {
    pub request: ChatRequest,
    pub reply: Reply,
}

/// Whether an answer says no more than that it is not known.
pub fn says_unknown(answer: &str) -> bool {
    let letters = crate::text::fold(answer).replace(|c: char| !c.is_alphanumeric(), "");
    ["idontknow", "idonotknow", "모르겠습니다"].contains(&letters.as_str())
}
