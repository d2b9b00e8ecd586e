//! A judge that draws criteria from the task alone, and then needs a step to prove each. The verdict follows from those by rule.

use serde::Deserialize;
use serde_json::{Value, json};

use super::case::{Case, Screen};
use super::session::{Halt, JudgeSession, sole_object};
use crate::domain::chat::object_schema;
use crate::domain::verdict::{Finding, Verdict};

const MOST_CRITERIA: usize = 12;

#[derive(Deserialize)]
struct Rulings {
    criteria: Vec<Ruling>,
    answer: AnswerRuling,
}

#[derive(Deserialize)]
struct Ruling {
    evidence: String,
    step: Option<usize>,
    ruling: Standing,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Standing {
    Met,
    Unmet,
    /// By the site.
    Blocked,
}

#[derive(Deserialize)]
struct AnswerRuling {
    evidence: String,
    ruling: Support,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Support {
    Supported,
    Unsupported,
    Absent,
}

pub async fn rule(case: &Case<'_>, hearing: &mut JudgeSession<'_>) -> Result<Verdict, Halt> {
    let (screens, task) = (case.some_screens()?, &case.episode.task.brief.instruction);
    let list = json!({"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": MOST_CRITERIA});
    let schema = object_schema(json!({"criteria": list}));
    let request = hearing.request("rubric-criteria.md", json!({"task": task}), Vec::new(), Some(schema))?;
    let criteria = hearing.ask(request, criteria).await?;

    let (last, material) = (case.observations().count() - 1, case.material());
    let request = |hearing: &JudgeSession, truncation_level| {
        let (steps, answer) = (case.told(truncation_level), &case.episode.answer);
        let values = json!({"task": task, "date": case.date(), "criteria": criteria, "steps": steps, "last": last, "answer": answer});
        let pictures = case.numbered(spread(&screens, hearing.max_images() >> truncation_level))?;
        hearing.request("rubric-verdict.md", values, pictures, Some(rulings_schema(criteria.len(), last)))
    };
    let read = |reply: &str| {
        let rulings: Rulings = serde_json::from_value(sole_object("criteria", reply, &material)?.into()).ok()?;
        let is_proved = |ruling: &Ruling| ruling.step.map_or(ruling.ruling == Standing::Unmet, |step| step <= last);
        (rulings.criteria.len() == criteria.len() && rulings.criteria.iter().all(is_proved)).then_some(rulings)
    };
    Ok(verdict(&criteria, hearing.ask_squeezing(request, read).await?.0))
}

fn criteria(reply: &str) -> Option<Vec<String>> {
    let criteria: Vec<String> = serde_json::from_value(sole_object("criteria", reply, "")?.remove("criteria")?).ok()?;
    let is_usable =
        (1..=MOST_CRITERIA).contains(&criteria.len()) && criteria.iter().all(|text| !text.trim().is_empty());
    is_usable.then_some(criteria)
}

/// The latest half of what there is room for, and the rest evenly from before them.
fn spread<'a>(screens: &'a [Screen<'a>], most: usize) -> Vec<&'a Screen<'a>> {
    let most = most.clamp(1, screens.len());
    let (earlier, latest) = screens.split_at(screens.len() - most.div_ceil(2));
    (0..most / 2).map(|index| &earlier[index * earlier.len() / (most / 2)]).chain(latest).collect()
}

fn rulings_schema(criteria: usize, last: usize) -> Value {
    let (text, one_of) = (json!({"type": "string"}), |words: [&str; 3]| json!({"type": "string", "enum": words}));
    let step = json!({"type": "integer", "minimum": 0, "maximum": last});
    let ruling = object_schema(json!({"evidence": text, "step": step, "ruling": one_of(["met", "unmet", "blocked"])}));
    object_schema(json!({
        "criteria": {"type": "array", "items": ruling, "minItems": criteria, "maxItems": criteria},
        "answer": object_schema(json!({"evidence": text, "ruling": one_of(["supported", "unsupported", "absent"])})),
    }))
}

fn verdict(criteria: &[String], Rulings { criteria: rulings, answer }: Rulings) -> Verdict {
    let has = |met| rulings.iter().any(|ruling| ruling.ruling == met);
    let is_agents_fault = has(Standing::Unmet) || answer.ruling == Support::Unsupported;
    let (success, site_fault) =
        (!is_agents_fault && !has(Standing::Blocked), !is_agents_fault && has(Standing::Blocked));
    let finding = |subject: &str, step, ruling: &dyn std::fmt::Debug, reason| Finding {
        subject: subject.to_owned(),
        step,
        ruling: format!("{ruling:?}").to_lowercase(),
        reason,
    };
    let on_criteria =
        criteria.iter().zip(rulings).map(|(text, each)| finding(text, each.step, &each.ruling, each.evidence));
    let findings =
        Vec::from_iter(on_criteria.chain([finding("the final answer", None, &answer.ruling, answer.evidence)]));
    let faults =
        findings.iter().filter(|finding| ["unmet", "blocked", "unsupported"].contains(&finding.ruling.as_str()));
    let mut reasons =
        Vec::from_iter(faults.map(|fault| format!("{}: {} ({})", fault.ruling, fault.subject, fault.reason)));
    reasons.extend(success.then(|| "every criterion is met".to_owned()));
    Verdict { success: Some(success), site_fault, reasons, findings, ..Verdict::default() }
}
