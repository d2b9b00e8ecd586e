//! Online-Mind2Web's judge, in three stages: it draws key points from the task, scores each screenshot, and gives a
//! verdict from the best screenshots. It never sees the agent's answer.

mod replies;

use serde_json::json;

use super::input::{JudgeInput, NumberedScreenshot};
use super::session::{JudgeError, JudgeSession};
use crate::domain::chat::MessagePart;
use crate::domain::verdict::{Finding, Verdict};
use replies::{escape_status, read_key_points, read_score, read_status};

/// A screenshot with a lower score is left out of the last stage.
const MIN_USEFUL_SCORE: u8 = 3;

struct ScoredScreenshot<'a> {
    screenshot: NumberedScreenshot<'a>,
    /// It is `None` if the reply stated no score. Such a screenshot is kept, because it may hold the evidence.
    score: Option<u8>,
    description: String,
}

pub async fn rule(case: &JudgeInput<'_>, session: &mut JudgeSession<'_>) -> Result<Verdict, JudgeError> {
    let screenshots = case.required_screenshots()?;
    let task = &case.episode.task.brief.instruction;
    let request = session.request("webjudge-points.md", json!({"task": task}), Vec::new(), None)?;
    let key_points = session.ask(request, read_key_points).await?;

    let mut scored = Vec::new();
    for screenshot in screenshots {
        let variables = json!({"task": task, "key_points": key_points});
        let request = session.request("webjudge-screen.md", variables, vec![case.image_part(&screenshot)?], None)?;
        let (score, description) = match session.ask(request, read_score).await {
            Ok((score, description)) => (Some(score), description),
            Err(JudgeError::NoClearRuling(_)) => (None, "No description was given.".to_owned()),
            Err(error) => return Err(error),
        };
        scored.push(ScoredScreenshot { screenshot, score, description });
    }

    let actions = action_lines(case);
    let build_request = |session: &JudgeSession, truncation_level| {
        let shown = most_useful(&scored, session.max_images() >> truncation_level);
        let descriptions: Vec<_> = shown.iter().map(|scored| escape_status(&scored.description)).collect();
        let variables = json!({
            "task": task,
            "key_points": key_points,
            "actions": actions,
            "reasons": descriptions,
            "date": case.date(),
            "held_back": case.episode.totals.commit_reached,
        });
        let mut pictures = Vec::new();
        for (scored, number) in shown.iter().zip(1..) {
            pictures.push(MessagePart::Text(format!("Screenshot {number}:")));
            pictures.push(case.image_part(&scored.screenshot)?);
        }
        session.request("webjudge-verdict.md", variables, pictures, None)
    };
    let ((success, explanation), truncation_level) = session.ask_truncating(build_request, read_status).await?;
    let mut reasons = vec![explanation];
    if truncation_level > 0 {
        let max_shown = (session.max_images() >> truncation_level).max(1);
        reasons.push(format!("To fit its context, it was shown at most {max_shown} screenshots."));
    }
    let findings = scored.into_iter().map(ScoredScreenshot::into_finding).collect();
    Ok(Verdict { success: Some(success), reasons, evidence: vec![key_points], findings, ..Verdict::default() })
}

impl ScoredScreenshot<'_> {
    fn into_finding(self) -> Finding {
        let ruling = self.score.map_or("unscored".to_owned(), |score| score.to_string());
        Finding {
            subject: "screenshot".to_owned(),
            step: Some(self.screenshot.number),
            ruling,
            reason: self.description,
        }
    }
}

/// Returns one line for each action, with its consequences.
fn action_lines(case: &JudgeInput) -> Vec<String> {
    let mut lines = Vec::new();
    for record in case.actions() {
        let Some(action) = record.description() else { continue };
        let mut sentences = vec![format!("{action}.")];
        sentences.extend(record.consequences());
        lines.push(escape_status(&sentences.join(" ")));
    }
    lines
}

/// Returns the earliest screenshots that scored enough, and always the final one, up to `max_count` in all.
fn most_useful<'a>(scored: &'a [ScoredScreenshot<'a>], max_count: usize) -> Vec<&'a ScoredScreenshot<'a>> {
    let Some((last, earlier)) = scored.split_last() else { return Vec::new() };
    let useful = earlier.iter().filter(|scored| scored.score.is_none_or(|score| score >= MIN_USEFUL_SCORE));
    useful.take(max_count.saturating_sub(1)).chain([last]).collect()
}
