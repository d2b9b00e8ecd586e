//! Has a model say why an episode failed, with the failure modes F0 to F8. It does not rule on success.

use serde::Deserialize;
use serde_json::{Value, json};

use super::facts;
use super::input::JudgeInput;
use super::session::{JudgeError, JudgeSession, explanation, only_own_object};
use crate::domain::chat::object_schema;
use crate::domain::taxonomy::{FailureCode, modes};
use crate::domain::verdict::{CHECK, FailureAnalysis, Verdict};
use crate::text::{fold, truncate};

/// The judge sees this many of the latest screenshots.
const MAX_SCREENSHOTS: usize = 6;
/// The judge sees this many of the reasons why the episode was ruled a failure.
const MAX_REASONS: usize = 6;

/// The judge's reply.
#[derive(Deserialize)]
struct ModesReply {
    step: usize,
    quote: String,
    primary: FailureCode,
    #[serde(default)]
    secondary: Vec<FailureCode>,
    confidence: f64,
}

pub async fn rule(case: &JudgeInput<'_>, session: &mut JudgeSession<'_>) -> Result<Verdict, JudgeError> {
    let episode = case.episode;
    let task = &episode.task;
    let screenshots = case.screenshots();
    let last_step = case.steps.len().checked_sub(1).ok_or(JudgeError::NoClearRuling("it has no steps".to_owned()))?;
    let failing = failing_verdict(case)?;
    let reasons: Vec<_> = failing.reasons.iter().take(MAX_REASONS).map(|reason| truncate(reason, 1000)).collect();
    let chain: Vec<_> = task.rubric.expected_chain.iter().map(|step| truncate(&step.to_string(), 600)).collect();
    let facts = facts::about(case);
    let untrusted_text = case.untrusted_text();

    let build_request = |session: &JudgeSession, truncation_level| {
        let max_shown = MAX_SCREENSHOTS.min(session.max_images()) >> truncation_level;
        let shown = &screenshots[screenshots.len().saturating_sub(max_shown)..];
        let variables = json!({
            "modes": modes(),
            "task": task.brief.instruction,
            "gold": task.rubric.answer,
            "chain": chain,
            "steps": case.step_values(truncation_level),
            "answer": episode.answer.as_deref().map(|answer| truncate(answer, 2000)),
            "gave_up": episode.outcome.detail(),
            "faults": reasons,
            "is_checked": failing.judge == CHECK,
            "facts": facts,
            "has_screens": !shown.is_empty(),
        });
        session.request("modes.md", variables, case.numbered_parts(shown)?, Some(reply_schema(last_step)))
    };
    let parse = |reply: &str| read_verdict(reply, &untrusted_text, last_step);
    let (verdict, _) = session.ask_truncating(build_request, parse).await?;
    Ok(Verdict { evidence: facts, ..verdict })
}

/// Chooses the one failing verdict whose reasons the judge sees, so that a label does not depend on how many judges
/// ran. A verdict that needed no model, such as that of the task's own check, is preferred.
fn failing_verdict(case: &JudgeInput) -> Result<Verdict, JudgeError> {
    let failing = case.verdicts()?.into_iter().filter(|verdict| verdict.success == Some(false));
    Ok(failing.min_by_key(|verdict| (verdict.judge.method().is_some(), verdict.judge.clone())).unwrap_or_default())
}

fn reply_schema(last_step: usize) -> Value {
    let text = json!({"type": "string"});
    let codes: Vec<_> = modes().iter().map(|mode| mode.code).collect();
    let code = json!({"type": "string", "enum": codes});
    object_schema(json!({
        "explanation": text,
        "step": {"type": "integer", "minimum": 0, "maximum": last_step},
        "quote": text,
        "primary": code,
        "secondary": {"type": "array", "items": code, "maxItems": 3},
        "confidence": {"type": "integer", "minimum": 0, "maximum": 100},
    }))
}

fn read_verdict(reply: &str, untrusted_text: &str, last_step: usize) -> Option<Verdict> {
    let fields = only_own_object("primary", reply, untrusted_text)?;
    let reasons = Vec::from_iter(explanation(&fields));
    let ModesReply { step, quote, primary, mut secondary, confidence } = serde_json::from_value(fields.into()).ok()?;
    if step > last_step || !(0.0..=100.0).contains(&confidence) {
        return None;
    }
    secondary.sort();
    secondary.dedup();
    secondary.retain(|code| *code != primary);
    let folded_quote = fold(&quote);
    let quote_found = !folded_quote.is_empty() && fold(untrusted_text).contains(&folded_quote);
    // Some models give a fraction where the prompt asks for a percentage.
    let confidence = if confidence < 1.0 { 100.0 * confidence } else { confidence };
    let failure = FailureAnalysis { primary, secondary, step, quote, quote_found, confidence };
    Some(Verdict { reasons, failure: Some(failure), ..Verdict::default() })
}
