//! Writes the table that `--episodes` adds. Each row says why the episode failed, or else what the agent answered.

use crate::domain::verdict::Ruling;
use crate::eval::report::document::{Block, TableRow, table};
use crate::eval::report::numbers::or_dash;
use crate::eval::report::scored::ScoredEpisode;
use crate::text::printable;

const MAX_ANSWER_CHARS: usize = 24;
const MAX_DETAIL_CHARS: usize = 70;

pub fn episode_table(episodes: &[ScoredEpisode]) -> Block {
    let has_questions = episodes.iter().any(|scored| scored.episode.task.is_question());
    table("Episodes", episodes.iter().map(|scored| episode_row(scored, has_questions)))
}

fn episode_row(scored: &ScoredEpisode, has_questions: bool) -> TableRow {
    let episode = &scored.episode;
    let verdict = match scored.ruling() {
        ruling @ (Ruling::Pass | Ruling::Fail) => ruling.into(),
        Ruling::Lost | Ruling::Unjudged => "-",
    };
    let failure_mode = scored.failure.as_ref().map(|failure| format!("{} at step {}", failure.primary, failure.step));
    let mut row = TableRow::new()
        .text("episode", episode.id().name())
        .text("outcome", episode.outcome.status().name())
        .text("verdict", verdict)
        .text("failure mode", failure_mode.unwrap_or_default())
        .number("steps", episode.totals.steps);
    if has_questions {
        let shorten = |answer: &str| printable(answer, MAX_ANSWER_CHARS);
        row = row
            .number("searches", episode.totals.searching.searches)
            .number("confidence", or_dash(episode.confidence, |percent| format!("{percent}%")))
            .text("gold", or_dash(episode.task.rubric.answer.as_deref(), shorten))
            .text("answer", or_dash(episode.answer.as_deref(), shorten));
    }
    let reason = scored.verdict.as_ref().and_then(|verdict| verdict.reasons.first()).map(String::as_str);
    let detail = episode.outcome.detail().or(reason).or(episode.answer.as_deref());
    row.text("detail", printable(detail.unwrap_or_default(), MAX_DETAIL_CHARS))
}
