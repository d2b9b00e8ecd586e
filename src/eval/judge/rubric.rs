//! The rubric judge. A model draws criteria from the task alone, and must then name a step that proves each of them.
//! The verdict follows from those findings by a fixed rule.

use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{JudgeInput, NumberedScreenshot};
use super::session::{JudgeError, JudgeSession, only_own_object};
use crate::domain::chat::object_schema;
use crate::domain::verdict::{Finding, Verdict};

const MAX_CRITERIA: usize = 12;

/// The judge's second reply.
#[derive(Deserialize)]
struct RubricReply {
    criteria: Vec<CriterionFinding>,
    answer: AnswerFinding,
}

#[derive(Deserialize)]
struct CriterionFinding {
    evidence: String,
    step: Option<usize>,
    #[serde(rename = "ruling")]
    status: CriterionStatus,
}

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum CriterionStatus {
    Met,
    Unmet,
    /// The site kept the agent from meeting the criterion.
    Blocked,
}

#[derive(Deserialize)]
struct AnswerFinding {
    evidence: String,
    #[serde(rename = "ruling")]
    status: AnswerStatus,
}

/// Whether the screens support the agent's final answer.
#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum AnswerStatus {
    Supported,
    Unsupported,
    Absent,
}

pub async fn rule(case: &JudgeInput<'_>, session: &mut JudgeSession<'_>) -> Result<Verdict, JudgeError> {
    let screenshots = case.required_screenshots()?;
    let task = &case.episode.task.brief.instruction;
    let request = session.request("rubric-criteria.md", json!({"task": task}), Vec::new(), Some(criteria_schema()))?;
    let criteria = session.ask(request, read_criteria).await?;

    let last_screen = case.observations().count() - 1;
    let untrusted_text = case.untrusted_text();
    let build_request = |session: &JudgeSession, truncation_level| {
        let variables = json!({
            "task": task,
            "date": case.date(),
            "criteria": criteria,
            "steps": case.step_values(truncation_level),
            "last": last_screen,
            "answer": case.episode.answer,
        });
        let pictures = case.numbered_parts(sample(&screenshots, session.max_images() >> truncation_level))?;
        session.request("rubric-verdict.md", variables, pictures, Some(reply_schema(criteria.len(), last_screen)))
    };
    // Only an unmet criterion may be without a step.
    let is_proved = |finding: &CriterionFinding| match finding.step {
        Some(step) => step <= last_screen,
        None => finding.status == CriterionStatus::Unmet,
    };
    let parse = |text: &str| {
        let fields = only_own_object("criteria", text, &untrusted_text)?;
        let reply: RubricReply = serde_json::from_value(fields.into()).ok()?;
        (reply.criteria.len() == criteria.len() && reply.criteria.iter().all(is_proved)).then_some(reply)
    };
    let (reply, _) = session.ask_truncating(build_request, parse).await?;
    Ok(verdict_for(criteria, reply))
}

fn criteria_schema() -> Value {
    let list = json!({"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": MAX_CRITERIA});
    object_schema(json!({"criteria": list}))
}

fn read_criteria(reply: &str) -> Option<Vec<String>> {
    let list = only_own_object("criteria", reply, "")?.remove("criteria")?;
    let criteria: Vec<String> = serde_json::from_value(list).ok()?;
    let is_usable = (1..=MAX_CRITERIA).contains(&criteria.len()) && criteria.iter().all(|text| !text.trim().is_empty());
    is_usable.then_some(criteria)
}

/// Chooses up to `max_count` screenshots. Half are the latest ones, and the rest are spread evenly before those.
fn sample<'a>(screenshots: &'a [NumberedScreenshot<'a>], max_count: usize) -> Vec<&'a NumberedScreenshot<'a>> {
    let count = max_count.clamp(1, screenshots.len());
    let (earlier, latest) = screenshots.split_at(screenshots.len() - count.div_ceil(2));
    let spread_count = count / 2;
    let spread = (0..spread_count).map(|index| &earlier[index * earlier.len() / spread_count]);
    spread.chain(latest).collect()
}

fn reply_schema(criteria_count: usize, last_screen: usize) -> Value {
    let text = json!({"type": "string"});
    let one_of = |words: [&str; 3]| json!({"type": "string", "enum": words});
    let step = json!({"type": "integer", "minimum": 0, "maximum": last_screen});
    let finding = object_schema(json!({"evidence": text, "step": step, "ruling": one_of(["met", "unmet", "blocked"])}));
    object_schema(json!({
        "criteria": {"type": "array", "items": finding, "minItems": criteria_count, "maxItems": criteria_count},
        "answer": object_schema(json!({"evidence": text, "ruling": one_of(["supported", "unsupported", "absent"])})),
    }))
}

/// An episode passes if every criterion is met and its answer is not unsupported. A failure is the site's fault only
/// if blocked criteria are all that is wrong.
fn verdict_for(criteria: Vec<String>, reply: RubricReply) -> Verdict {
    let has = |status| reply.criteria.iter().any(|finding| finding.status == status);
    let is_blocked = has(CriterionStatus::Blocked);
    let is_unsupported = reply.answer.status == AnswerStatus::Unsupported;
    let is_agents_fault = has(CriterionStatus::Unmet) || is_unsupported;
    let success = !is_agents_fault && !is_blocked;

    let as_reason = |finding: &Finding| format!("{}: {} ({})", finding.ruling, finding.subject, finding.reason);
    let mut findings = Vec::new();
    let mut reasons = Vec::new();
    for (subject, CriterionFinding { evidence, step, status }) in criteria.into_iter().zip(reply.criteria) {
        let finding = Finding { subject, step, ruling: status.to_string(), reason: evidence };
        if status != CriterionStatus::Met {
            reasons.push(as_reason(&finding));
        }
        findings.push(finding);
    }
    let AnswerFinding { evidence, status } = reply.answer;
    let finding =
        Finding { subject: "the final answer".to_owned(), step: None, ruling: status.to_string(), reason: evidence };
    if is_unsupported {
        reasons.push(as_reason(&finding));
    }
    findings.push(finding);
    if success {
        reasons.push("every criterion is met".to_owned());
    }
    Verdict {
        success: Some(success),
        site_fault: is_blocked && !is_agents_fault,
        reasons,
        findings,
        ..Verdict::default()
    }
}
