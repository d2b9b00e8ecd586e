//! Has a model say why an episode failed, in the codes F0 to F8.

use serde::Deserialize;
use serde_json::json;

use super::case::Case;
use super::facts;
use super::session::{Halt, JudgeSession, explanation, sole_object};
use crate::domain::chat::object_schema;
use crate::domain::taxonomy::{Code, modes};
use crate::domain::verdict::{CHECK, FailureAnalysis, Verdict};
use crate::text::{clip, fold};

const SCREENS: usize = 6;

#[derive(Deserialize)]
struct Label {
    step: usize,
    quote: String,
    primary: Code,
    #[serde(default)]
    secondary: Vec<Code>,
    confidence: f64,
}

pub async fn rule(case: &Case<'_>, hearing: &mut JudgeSession<'_>) -> Result<Verdict, Halt> {
    let (episode, task, screens) = (case.episode, &case.episode.task, case.screens());
    let last = case.steps.len().checked_sub(1).ok_or(Halt::Unclear("it has no steps".to_owned()))?;
    // One ruling's reasons, the task's own check first, so that a label does not depend on how many judges sat.
    let failed = case.verdicts()?.into_iter().filter(|verdict| verdict.success == Some(false));
    let ruling =
        failed.min_by_key(|verdict| (verdict.judge.method().is_some(), verdict.judge.clone())).unwrap_or_default();
    let faults = Vec::from_iter(ruling.reasons.iter().map(|reason| clip(reason, 1000)).take(6));
    let (facts, material) = (facts::of(case), case.material());
    let (text, code) = (
        json!({"type": "string"}),
        json!({"type": "string", "enum": Vec::from_iter(modes().iter().map(|mode| mode.code))}),
    );
    let schema = object_schema(json!({
        "explanation": text,
        "step": {"type": "integer", "minimum": 0, "maximum": last},
        "quote": text,
        "primary": code,
        "secondary": {"type": "array", "items": code, "maxItems": 3},
        "confidence": {"type": "integer", "minimum": 0, "maximum": 100},
    }));
    let request = |hearing: &JudgeSession, truncation_level| {
        let shown = &screens[screens.len().saturating_sub(SCREENS.min(hearing.max_images()) >> truncation_level)..];
        let values = json!({
            "modes": modes(),
            "task": task.brief.instruction,
            "gold": task.rubric.answer,
            "chain": Vec::from_iter(task.rubric.expected_chain.iter().map(|step| clip(&step.to_string(), 600))),
            "steps": case.told(truncation_level),
            "answer": episode.answer.as_deref().map(|answer| clip(answer, 2000)),
            "gave_up": episode.outcome.detail(),
            "faults": faults,
            "is_checked": ruling.judge == CHECK,
            "facts": facts,
            "has_screens": !shown.is_empty(),
        });
        hearing.request("modes.md", values, case.numbered(shown)?, Some(schema.clone()))
    };
    let read = |reply: &str| {
        let fields = sole_object("primary", reply, &material)?;
        let reasons = Vec::from_iter(explanation(&fields));
        let label: Label = serde_json::from_value(fields.into()).ok()?;
        (label.step <= last && (0.0..=100.0).contains(&label.confidence)).then_some((label, reasons))
    };
    let ((Label { step, quote, primary, mut secondary, confidence }, reasons), _) =
        hearing.ask_squeezing(request, read).await?;
    secondary.sort();
    secondary.dedup();
    secondary.retain(|code| *code != primary);
    let quote_found = !fold(&quote).is_empty() && fold(&material).contains(&fold(&quote));
    let confidence = if confidence < 1.0 { 100.0 * confidence } else { confidence };
    let failure = Some(FailureAnalysis { primary, secondary, step, quote, quote_found, confidence });
    Ok(Verdict { reasons, evidence: facts, failure, ..Verdict::default() })
}
