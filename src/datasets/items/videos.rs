//! This module reads GUI-World's records. Each record is a video with up to ten questions, and each question becomes an
//! item. The video itself is not opened here.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::build::{self, ParsedItems};
use super::choices;
use super::row::{self, ItemRow, VIDEO_FIELDS};
use crate::datasets::records::scalar_text;
use crate::domain::task::Task;
use crate::domain::task::item::{Gold, Media};
use crate::files::unpack;
use crate::text::option_letter;

const SCENARIOS: [&str; 6] = ["android", "ios", "multi", "software", "website", "xr"];
const CAPTION: &str = "Sum up in one sentence what the user does in this recording.";
const DESCRIPTION: &str =
    "Describe this recording in detail: what is on the screen, and each thing that the user does, in order.";

/// Each question has a field in the record, a suffix for its item's id, a task type, and a layout.
const QUESTIONS: [(&str, &str, &str, QuestionLayout); 10] = [
    ("Caption", "caption", "caption", QuestionLayout::AnswerOnly(CAPTION)),
    ("Description1", "description-1", "description", QuestionLayout::AnswerOnly(DESCRIPTION)),
    ("Description2", "description-2", "description", QuestionLayout::AnswerOnly(DESCRIPTION)),
    ("static QA", "static", "static", QuestionLayout::OpenEnded),
    ("Sequential-QA", "sequential", "sequential", QuestionLayout::OpenEnded),
    ("Prediction", "prediction", "prediction", QuestionLayout::OpenEnded),
    ("MCQA", "choice", "choice", QuestionLayout::MultipleChoice),
    ("Reasoning", "reasoning", "reasoning", QuestionLayout::MultipleChoice),
    ("Conversation", "conversation-1", "conversation", QuestionLayout::ConversationTurn(1)),
    ("Conversation", "conversation-2", "conversation", QuestionLayout::ConversationTurn(2)),
];

/// Says how a field of the record holds its question.
#[derive(Clone, Copy)]
enum QuestionLayout {
    /// The field has only the answer, and this text is the question.
    AnswerOnly(&'static str),
    OpenEnded,
    MultipleChoice,
    ConversationTurn(usize),
}

struct VideoQuestion {
    instruction: String,
    gold: Gold,
    /// The earlier turns of a conversation. They have the gold answer, and not the model's own.
    history: Vec<String>,
}

/// Reads all the questions. Those with no clear answer are left out, with a warning.
pub fn read(rows: impl Iterator<Item = Result<ItemRow>>) -> Result<ParsedItems> {
    let mut unclear = Vec::new();
    let mut found = String::new();
    let tasks_by_video = row::parse_each(rows, |row| {
        found = row.field_names();
        video_items(row, &mut unclear)
    })?;
    let left_out = unclear.len();
    if let Some(first) = unclear.first() {
        tracing::warn!(
            "questions that are left out, since they have no clear answer: {left_out}. The first is {first}"
        );
    }
    let tasks: Vec<Task> = tasks_by_video.into_iter().flatten().collect();
    ensure!(!tasks.is_empty(), "no video has a question, such as Caption or MCQA (found: {found})");
    Ok(ParsedItems { tasks, box_form: None, left_out })
}

/// Returns the items for one video. It adds the location of each question with no clear answer to `unclear`.
fn video_items(row: &ItemRow, unclear: &mut Vec<String>) -> Result<Vec<Task>> {
    let path = row.required_text(VIDEO_FIELDS)?;
    let video_name =
        unpack::safe_relative_path(&path)?.with_extension("").to_string_lossy().to_lowercase().replace('/', "-");
    let category = row.text(&["scenario"]).or_else(|| scenario_in(&path)).or_else(|| scenario_in(&row.location));
    let video = Media::Video { path, keyframes: keyframe_numbers(row) };
    let mut tasks = Vec::new();
    for (field, id_suffix, task_type, layout) in QUESTIONS {
        if row.get(&[field]).is_none() {
            continue;
        }
        let Some(question) = parse_question(row, field, layout) else {
            unclear.push(format!("{field} in {}", row.location));
            continue;
        };
        let id = format!("{video_name}-{id_suffix}");
        let mut task =
            build::item_task(id, question.instruction, video.clone(), question.gold, Some(video_name.clone()));
        task.types = vec![task_type.to_owned()];
        task.category = category.clone();
        build::set_history(&mut task, question.history.into());
        tasks.push(task);
    }
    Ok(tasks)
}

fn keyframe_numbers(row: &ItemRow) -> Vec<usize> {
    let Some(Value::Array(keyframes)) = row.json(&["keyframes"]) else { return Vec::new() };
    keyframes.iter().filter_map(|keyframe| scalar_text(&keyframe["frame"])?.parse().ok()).collect()
}

/// Returns the scenario that a path's file is named after, or else the one that its folder is named after.
fn scenario_in(path: &str) -> Option<String> {
    let mut stems = path.rsplit('/').take(2).map(|part| part.split('.').next().unwrap_or_default().to_lowercase());
    stems.find(|stem| SCENARIOS.contains(&stem.as_str()))
}

/// Returns `None` if the question or its answer is missing or unclear.
fn parse_question(row: &ItemRow, field: &str, layout: QuestionLayout) -> Option<VideoQuestion> {
    let object = row.object(&[field]);
    let text = |name: &str| object.as_ref()?.text(&[name]);
    let rated =
        |instruction, reference| VideoQuestion { instruction, gold: Gold::Rated { reference }, history: Vec::new() };
    Some(match layout {
        QuestionLayout::AnswerOnly(instruction) => rated(instruction.to_owned(), row.text(&[field])?),
        QuestionLayout::OpenEnded => rated(text("Question")?, text("Answer")?),
        QuestionLayout::ConversationTurn(number) => {
            let history = if number > 1 { vec![text("User 1")?, text("Assistant 1")?] } else { Vec::new() };
            let question = rated(text(&format!("User {number}"))?, text(&format!("Assistant {number}"))?);
            VideoQuestion { history, ..question }
        }
        QuestionLayout::MultipleChoice => {
            let options = choices::parse_options(&object.as_ref()?.json(&["Options"])?);
            let answer = text("Correct Answer").or_else(|| text("Answer"))?;
            let letter = option_letter::chosen(&answer, &options)?;
            let instruction = choices::question_with_options(&text("Question")?, &options);
            VideoQuestion { instruction, gold: Gold::Choice { letter, options }, history: Vec::new() }
        }
    })
}
