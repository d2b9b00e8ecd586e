//! A verdict is a program's ruling on an episode. It is stored beside the trace, and never changes the trace.

mod judge_id;
mod ruling;
mod selector;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use judge_id::{JudgeId, JudgeSetup};
pub use ruling::Ruling;
pub use selector::{JudgeChoice, VerdictSelector};

use crate::domain::chat::{ChatReply, ChatRequest, Usage};
use crate::domain::taxonomy::FailureCode;
use crate::text::fold;

/// The judge's name on a verdict from the task's own check.
pub const CHECK: &str = "check";
/// The judge's name on a verdict from a text comparison with the gold answer, or from an item's scorer.
pub const MATCH: &str = "match";
/// The version of the matching rules. Raise it whenever a change to them could change a verdict.
const MATCH_RULES_VERSION: u32 = 2;
/// The judge's name on a verdict that was imported from a benchmark's human labels.
pub const PEOPLE: &str = "people";
/// The judge's name on the failure of an imported task that has no result, and so has nothing to judge.
pub const NO_RESULT: &str = "no-result";
/// The method that labels failures and does not rule on success. A model judge is named `METHOD:MODEL`.
pub const MODES: &str = "modes";

/// An agent whose last reply is empty is recorded as giving up with this reason.
pub const NO_ANSWER: &str = "the reply had no answer";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    #[serde(flatten)]
    pub judge: JudgeId,
    /// For a model judge, these are the settings behind its fingerprint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<Box<JudgeSetup>>,
    /// The model that answered, as the judge's server reported it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served_model: Option<String>,
    /// The start time of the command that asked for this verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Timestamp>,
    /// For `match`, this is the version of its rules. The first version is `None`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<u32>,
    /// This is `None` when the judge could not rule, which is neither a pass nor a failure.
    pub success: Option<bool>,
    /// The judge found that the site, and not the agent, caused the failure.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub site_fault: bool,
    /// Why the judge ruled as it did, or why there is no ruling.
    pub reasons: Vec<String>,
    /// The texts that the ruling rests on.
    pub evidence: Vec<String>,
    /// Smaller rulings, each on one screenshot or criterion.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<FailureAnalysis>,
    /// The total usage of the model calls that were answered for this verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measures: Option<ItemMetrics>,
    /// This stands for a verdict whose file is damaged. It has no ruling, and no other verdict counts in its place.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub damaged: bool,
}

/// What an item's scorer found beyond pass or fail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemMetrics {
    /// The reply gave no action, no answer, or no single letter.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unread: bool,
    /// Whether the point is in a gold box. It is `None` for a step that has no box.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_f1: Option<f64>,
    /// A judge's rating of the answer. The next field is its rating of the reference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rating: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference_rating: Option<f64>,
}

impl Verdict {
    pub fn is_complete(&self) -> bool {
        self.success.is_some() || self.failure.is_some()
    }

    /// Returns a verdict that comes from comparing a reply with the gold answer by rule.
    pub fn by_match(success: Option<bool>, reasons: Vec<String>) -> Self {
        Self { judge: MATCH.into(), rules: Some(MATCH_RULES_VERSION), success, reasons, ..Self::default() }
    }

    pub fn is_by_earlier_rules(&self) -> bool {
        self.judge == MATCH && !self.damaged && self.rules < Some(MATCH_RULES_VERSION)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub subject: String,
    /// The number of the screenshot that the finding is about.
    pub step: Option<usize>,
    pub ruling: String,
    pub reason: String,
}

/// Why an episode failed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FailureAnalysis {
    pub primary: FailureCode,
    pub secondary: Vec<FailureCode>,
    /// The first step that went wrong.
    pub step: usize,
    pub quote: String,
    /// Whether the quote is in the trace's text. A quote from a screenshot may not be.
    pub quote_found: bool,
    /// The judge's confidence, from 0 to 100.
    pub confidence: f64,
}

/// One call that a judge made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JudgeCall {
    pub request: ChatRequest,
    pub reply: ChatReply,
}

/// Returns whether an answer says only "I don't know".
pub fn says_unknown(answer: &str) -> bool {
    let letters = fold(answer).replace(|c: char| !c.is_alphanumeric(), "");
    ["idontknow", "idonotknow", "모르겠습니다"].contains(&letters.as_str())
}
