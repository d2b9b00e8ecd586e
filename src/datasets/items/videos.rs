//! GUI-World's records, each of which is a video with up to ten questions.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::row::Row;
use super::{choices, each, item};
use crate::domain::task::Task;
use crate::domain::task::item::{Gold, Media};
use crate::files::unpack;
use crate::text::option_letter;

pub const PATH: &[&str] = &["video_path"];
const SCENARIOS: [&str; 6] = ["android", "ios", "multi", "software", "website", "xr"];
const CAPTION: &str = "Sum up in one sentence what the user does in this recording.";
const DESCRIPTION: &str =
    "Describe this recording in detail: what is on the screen, and each thing that the user does, in order.";

/// Each one's field, its name among a video's ids, and its kind.
const QUESTIONS: [(&str, &str, &str, Form); 10] = [
    ("Caption", "caption", "caption", Form::Told(CAPTION)),
    ("Description1", "description-1", "description", Form::Told(DESCRIPTION)),
    ("Description2", "description-2", "description", Form::Told(DESCRIPTION)),
    ("static QA", "static", "static", Form::Asked),
    ("Sequential-QA", "sequential", "sequential", Form::Asked),
    ("Prediction", "prediction", "prediction", Form::Asked),
    ("MCQA", "choice", "choice", Form::Chosen),
    ("Reasoning", "reasoning", "reasoning", Form::Chosen),
    ("Conversation", "conversation-1", "conversation", Form::Turn(1)),
    ("Conversation", "conversation-2", "conversation", Form::Turn(2)),
];

#[derive(Clone, Copy)]
enum Form {
    /// The record has only the answer.
    Told(&'static str),
    Asked,
    Chosen,
    Turn(usize),
}

/// Adds to `left_out` those that have no clear answer.
pub fn questions(rows: impl Iterator<Item = Result<Row>>, left_out: &mut usize) -> Result<Vec<Task>> {
    let (mut faulty, mut found) = (Vec::new(), String::new());
    let tasks = each(rows, |row| {
        let path = row.need(PATH)?;
        let name = unpack::inside(&path)?.with_extension("").to_string_lossy().to_lowercase().replace('/', "-");
        let frames = row.structure(&["keyframes"]).and_then(|all| all.as_array().cloned()).unwrap_or_default();
        let number = |keyframe: &Value| super::row::text_of(&keyframe["frame"])?.parse().ok();
        let category = row.text(&["scenario"]).or_else(|| scenario(&path)).or_else(|| scenario(&row.place));
        let (media, mut tasks) =
            (Media::Video { path, keyframes: frames.iter().filter_map(number).collect() }, Vec::new());
        for (field, id, kind, form) in QUESTIONS.into_iter().filter(|(field, ..)| row.get(&[field]).is_some()) {
            let Some((instruction, gold, before)) = question(row, field, form) else {
                faulty.push(format!("{field} in {}", row.place));
                continue;
            };
            let mut task = item(format!("{name}-{id}"), instruction, media.clone(), gold, Some(name.clone()));
            task.brief.exhibit.iter_mut().for_each(|exhibit| exhibit.before.clone_from(&before));
            tasks.push(Task { types: vec![kind.to_owned()], category: category.clone(), ..task });
        }
        found = row.found();
        Ok(tasks)
    })?;
    *left_out += faulty.len();
    if let Some(first) = faulty.first() {
        tracing::warn!(
            "questions that are left out, since they have no clear answer: {}. The first is {first}",
            faulty.len()
        );
    }
    ensure!(
        tasks.iter().any(|of_video| !of_video.is_empty()),
        "no video has a question, such as Caption or MCQA (found: {found})"
    );
    Ok(tasks.into_iter().flatten().collect())
}

/// The last part of a path that names one.
fn scenario(path: &str) -> Option<String> {
    let mut parts = path.rsplit('/').take(2).map(|part| part.split('.').next().unwrap_or_default().to_lowercase());
    parts.find(|part| SCENARIOS.contains(&part.as_str()))
}

/// With the turns before it. A conversation goes on from the gold answer, and not from the model's.
fn question(row: &Row, field: &str, form: Form) -> Option<(String, Gold, Vec<String>)> {
    let inner = row.inner(&[field]);
    let text = |name: &str| inner.as_ref()?.text(&[name]);
    let rated = |reference: Option<String>| reference.map(|reference| Gold::Rated { reference });
    Some(match form {
        Form::Told(instruction) => (instruction.to_owned(), rated(row.text(&[field]))?, Vec::new()),
        Form::Asked => (text("Question")?, rated(text("Answer"))?, Vec::new()),
        Form::Turn(number) => {
            let before = if number > 1 { vec![text("User 1")?, text("Assistant 1")?] } else { Vec::new() };
            (text(&format!("User {number}"))?, rated(text(&format!("Assistant {number}")))?, before)
        }
        Form::Chosen => {
            let options = choices::listed(&inner.as_ref()?.structure(&["Options"])?);
            let letter = option_letter::chosen(&text("Correct Answer").or_else(|| text("Answer"))?, &options)?;
            (choices::with_options(&text("Question")?, &options), Gold::Choice { letter, options }, Vec::new())
        }
    })
}
