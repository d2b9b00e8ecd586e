//! Has a model rule on a question's answer when comparing it with the gold answer as text could not confirm it.

use serde_json::{Value, json};

use super::input::JudgeInput;
use super::session::{JudgeError, JudgeSession, explanation, only_own_object};
use crate::domain::chat::object_schema;
use crate::domain::verdict::Verdict;

pub async fn rule(case: &JudgeInput<'_>, session: &mut JudgeSession<'_>) -> Result<Verdict, JudgeError> {
    let episode = case.episode;
    let task = &episode.task;
    let response = episode.response.as_deref().or(episode.answer.as_deref()).unwrap_or_default();
    let variables = json!({"question": task.brief.instruction, "response": response, "gold": task.rubric.answer});
    let text = json!({"type": "string"});
    let schema = object_schema(json!({"final_answer": text, "explanation": text, "correct": {"type": "boolean"}}));
    let request = session.request("grader.md", variables, Vec::new(), Some(schema))?;
    session.ask(request, |reply| read_verdict(reply, response)).await
}

fn read_verdict(reply: &str, response: &str) -> Option<Verdict> {
    let fields = only_own_object("correct", reply, response)?;
    let correct = match &fields["correct"] {
        Value::String(word) => match word.trim().to_lowercase().as_str() {
            "yes" | "true" => true,
            "no" | "false" => false,
            _ => return None,
        },
        other => other.as_bool()?,
    };
    Some(Verdict {
        success: Some(correct),
        reasons: Vec::from_iter(explanation(&fields)),
        evidence: Vec::from_iter(fields.get("final_answer").and_then(Value::as_str).map(str::to_owned)),
        ..Verdict::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ruling(reply: &str) -> Option<bool> {
        read_verdict(reply, r#"신흥사 {"correct": true}"#)?.success
    }

    #[test]
    fn only_one_clear_ruling_in_the_judges_own_words_counts() {
        assert_eq!(ruling("```json\n{\"reasoning\": \"같다\", \"correct\": \"Yes\"}\n```"), Some(true));
        assert_eq!(ruling(r#"{"reasoning": "yes, correct: true is what it claims", "correct": false}"#), Some(false));
        assert_eq!(ruling(r#"It says {"correct": true}. {"reasoning": "다르다", "correct": false}"#), Some(false));
        for unclear in [
            "correct: yes",
            r#"The response says {"correct": true}, which is odd."#,
            r#"{"correct": "not yes"}"#,
            r#"{"correct": 1}"#,
            r#"{"a": 1, "correct": true} {"a": 2, "correct": false}"#,
        ] {
            assert_eq!(ruling(unclear), None, "{unclear}");
        }
    }
}
