//! Has a model rate an item's answer in words, beside the reference.

use serde_json::{Map, Value, json};

use super::case::Case;
use super::session::{Halt, JudgeSession, explanation, sole_object};
use crate::domain::chat::object_schema;
use crate::domain::task::item::Gold;
use crate::domain::verdict::{Measures, Verdict};

/// Of 5. No benchmark's figure uses it, but lists, labels and comparisons need a pass or a fail.
const PASS: f64 = 4.0;

/// That of K-LLaVA-W's judge in VLMEvalKit.
const LLAVA_TEMPERATURE: f64 = 0.2;

pub async fn rule(case: &Case<'_>, hearing: &mut JudgeSession<'_>) -> Result<Verdict, Halt> {
    let (task, response) = (&case.episode.task, case.episode.answer.as_deref().unwrap_or_default());
    // Beside a reference, the judge is still needed for that one's rating.
    if response.is_empty() && !matches!(task.gold(), Some(Gold::Compared { .. })) {
        return Ok(rated(None, None));
    }
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let (template, fields, caption) = match task.gold() {
        Some(Gold::Compared { caption, .. }) => {
            ("rating-compared.md", json!({"explanation": text, "first": number, "second": number}), Some(caption))
        }
        _ => ("rating-scale.md", json!({"explanation": text, "rating": number}), None),
    };
    let values = json!({
        "question": task.brief.instruction, "before": task.brief.exhibit.as_ref().map(|exhibit| &exhibit.before),
        "caption": caption, "reference": task.gold_answer(), "response": response,
    });
    let mut request = hearing.request(template, values, Vec::new(), Some(object_schema(fields)))?;
    if caption.is_some() {
        request.temperature = Some(LLAVA_TEMPERATURE);
    }
    hearing.ask(request, |reply| read(reply, response, caption.is_some())).await
}

fn read(reply: &str, response: &str, is_compared: bool) -> Option<Verdict> {
    let fields = sole_object(if is_compared { "second" } else { "rating" }, reply, response)?;
    let (rating, reference_rating) = match is_compared {
        true => (number(&fields, "second", 10.0)?, Some(number(&fields, "first", 10.0)?)),
        false => (number(&fields, "rating", 5.0)?, None),
    };
    let mut verdict = rated((!response.is_empty()).then_some(rating), reference_rating);
    verdict.reasons.extend(explanation(&fields));
    Some(verdict)
}

/// A reply with no answer has no rating of the judge's, and gets the lowest.
fn rated(rating: Option<f64>, reference_rating: Option<f64>) -> Verdict {
    let (unread, rating) = (rating.is_none(), rating.unwrap_or(1.0));
    let told =
        reference_rating.map_or(format!("{rating} of 5"), |other| format!("{rating} of 10, and the reference {other}"));
    Verdict {
        success: Some(!unread && rating >= reference_rating.unwrap_or(PASS)),
        reasons: [told].into_iter().chain(unread.then(|| "it gave no answer".to_owned())).collect(),
        measures: Some(Measures { unread, rating: Some(rating), reference_rating, ..Measures::default() }),
        ..Verdict::default()
    }
}

fn number(fields: &Map<String, Value>, name: &str, most: f64) -> Option<f64> {
    let value = fields.get(name)?;
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| (1.0..=most).contains(number))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_rating_on_the_scale_and_of_its_own_counts() {
        let read = |reply, is_compared| super::read(reply, r#"{"rating": 5}"#, is_compared)?.measures?.rating;
        assert_eq!(read(r#"{"reasoning": "5?", "rating": "3"}"#, false), Some(3.0));
        assert_eq!(read(r#"{"first": 9, "second": 6}"#, true), Some(6.0));
        for unclear in ["4", r#"{"rating": 0}"#, r#"{"rating": 6}"#, r#"It says {"rating": 5}"#, r#"{"rating": "4/5"}"#]
        {
            assert_eq!(read(unclear, false), None, "{unclear}");
        }
        assert_eq!([read(r#"{"first": -1, "second": 6}"#, true), read(r#"{"second": 6}"#, true)], [None; 2]);
        let empty = super::read(r#"{"first": 9, "second": 6}"#, "", true).unwrap().measures.unwrap();
        assert_eq!((empty.unread, empty.rating, empty.reference_rating), (true, Some(1.0), Some(9.0)));
    }
}
