//! Has a model rate the answer to an item that is answered in words. The model also sees the reference answer.

use serde_json::{Map, Value, json};

use super::input::JudgeInput;
use super::session::{JudgeError, JudgeSession, explanation, only_own_object};
use crate::domain::chat::object_schema;
use crate::domain::task::item::Gold;
use crate::domain::verdict::{ItemMetrics, Verdict};

/// An answer passes with this rating out of 5. No benchmark's figure uses it, but lists, labels and comparisons need a
/// pass or a fail.
const PASSING_RATING: f64 = 4.0;
const LOWEST_RATING: f64 = 1.0;
/// VLMEvalKit runs the judge of K-LLaVA-W at this temperature.
const LLAVA_TEMPERATURE: f64 = 0.2;

#[derive(Clone, Copy, PartialEq)]
enum RatingScale {
    /// The answer alone is rated, from 1 to 5.
    Absolute,
    /// The answer and the reference are both rated, from 1 to 10.
    Compared,
}

pub async fn rule(case: &JudgeInput<'_>, session: &mut JudgeSession<'_>) -> Result<Verdict, JudgeError> {
    let task = &case.episode.task;
    let response = case.episode.answer.as_deref().unwrap_or_default();
    let (scale, caption) = match task.gold() {
        Some(Gold::Compared { caption, .. }) => (RatingScale::Compared, Some(caption)),
        _ => (RatingScale::Absolute, None),
    };
    // On the compared scale, the judge must rate the reference even if there is no answer.
    if response.is_empty() && scale == RatingScale::Absolute {
        return Ok(verdict_for(None, None));
    }
    let text = json!({"type": "string"});
    let integer = json!({"type": "integer"});
    let (template, fields) = match scale {
        RatingScale::Absolute => ("rating-scale.md", json!({"explanation": text, "rating": integer})),
        RatingScale::Compared => {
            ("rating-compared.md", json!({"explanation": text, "first": integer, "second": integer}))
        }
    };
    let variables = json!({
        "question": task.brief.instruction,
        "before": task.brief.exhibit.as_ref().map(|exhibit| &exhibit.before),
        "caption": caption,
        "reference": task.gold_answer(),
        "response": response,
    });
    let mut request = session.request(template, variables, Vec::new(), Some(object_schema(fields)))?;
    if scale == RatingScale::Compared {
        request.temperature = Some(LLAVA_TEMPERATURE);
    }
    session.ask(request, |reply| read_verdict(reply, response, scale)).await
}

fn read_verdict(reply: &str, response: &str, scale: RatingScale) -> Option<Verdict> {
    // The compared prompt shows the reference first, and the agent's answer second.
    let (key, max_rating) = match scale {
        RatingScale::Absolute => ("rating", 5.0),
        RatingScale::Compared => ("second", 10.0),
    };
    let fields = only_own_object(key, reply, response)?;
    let rating = read_rating(&fields, key, max_rating)?;
    let reference_rating = match scale {
        RatingScale::Absolute => None,
        RatingScale::Compared => Some(read_rating(&fields, "first", max_rating)?),
    };
    let mut verdict = verdict_for((!response.is_empty()).then_some(rating), reference_rating);
    if let Some(explanation) = explanation(&fields) {
        verdict.reasons.push(explanation);
    }
    Some(verdict)
}

/// `rating` is `None` if the agent gave no answer. It then gets the lowest rating, and fails.
fn verdict_for(rating: Option<f64>, reference_rating: Option<f64>) -> Verdict {
    let unread = rating.is_none();
    let rating = rating.unwrap_or(LOWEST_RATING);
    let mut reasons = vec![match reference_rating {
        Some(reference) => format!("{rating} of 10, and the reference {reference}"),
        None => format!("{rating} of 5"),
    }];
    if unread {
        reasons.push("it gave no answer".to_owned());
    }
    Verdict {
        success: Some(!unread && rating >= reference_rating.unwrap_or(PASSING_RATING)),
        reasons,
        measures: Some(ItemMetrics { unread, rating: Some(rating), reference_rating, ..ItemMetrics::default() }),
        ..Verdict::default()
    }
}

fn read_rating(fields: &Map<String, Value>, name: &str, max_rating: f64) -> Option<f64> {
    let value = fields.get(name)?;
    let rating = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (LOWEST_RATING..=max_rating).contains(&rating).then_some(rating)
}

#[cfg(test)]
mod tests {
    use super::RatingScale::{Absolute, Compared};
    use super::read_verdict;

    #[test]
    fn only_a_rating_on_the_scale_and_in_the_judges_own_words_counts() {
        let read = |reply, scale| read_verdict(reply, r#"{"rating": 5}"#, scale)?.measures?.rating;
        assert_eq!(read(r#"{"reasoning": "5?", "rating": "3"}"#, Absolute), Some(3.0));
        assert_eq!(read(r#"{"first": 9, "second": 6}"#, Compared), Some(6.0));
        for unclear in ["4", r#"{"rating": 0}"#, r#"{"rating": 6}"#, r#"It says {"rating": 5}"#, r#"{"rating": "4/5"}"#]
        {
            assert_eq!(read(unclear, Absolute), None, "{unclear}");
        }
        assert_eq!([read(r#"{"first": -1, "second": 6}"#, Compared), read(r#"{"second": 6}"#, Compared)], [None; 2]);
        let empty = read_verdict(r#"{"first": 9, "second": 6}"#, "", Compared).unwrap().measures.unwrap();
        assert_eq!((empty.unread, empty.rating, empty.reference_rating), (true, Some(1.0), Some(9.0)));
    }
}
