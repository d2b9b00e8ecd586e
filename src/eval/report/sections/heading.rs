//! Writes a run's heading, and the notes that say how the run was made and judged.

use crate::domain::verdict::{CHECK, MATCH, NO_RESULT, PEOPLE};
use crate::eval::report::document::{Block, notes};
use crate::eval::report::figures::questions::QuestionResults;
use crate::eval::report::figures::summary::Summary;
use crate::text::printable;

const REFERENCE_AGENT: &str = "the reference agent (a script, not a model, so its score is not a result)";

pub fn blocks(summary: &Summary) -> Vec<Block> {
    let agent = summary.model.as_deref().unwrap_or(REFERENCE_AGENT);
    let coverage = summary.suite_coverage().map(|coverage| format!(" ({coverage})")).unwrap_or_default();
    let title = format!("{}: {}{coverage} by {agent}", summary.name, summary.suite);

    let other_name = summary.served_model.as_ref().filter(|served| !agent.ends_with(&format!("/{served}")));
    let writers = Vec::from_iter(summary.written_by.iter().map(String::as_str));
    let settings = summary.settings.text();
    let lines = [
        summary.imported.as_ref().map(|format| format!("Imported from {format}.")),
        other_name.map(|served| format!("The server reports the model's name as {served}.")),
        (!writers.is_empty()).then(|| format!("The suite has model-written questions, by {}.", writers.join(", "))),
        summary.questions.as_ref().map(protocol_note),
        (!settings.is_empty()).then(|| format!("Settings: {settings}.")),
        judges_note(summary),
        summary.judge_settings.as_ref().map(|text| format!("The judge's settings: {text}.")),
        summary.labeller.as_ref().map(|labeller| format!("Failures are model-labelled by {labeller}.")),
    ];
    vec![Block::Heading(printable(&title, 300)), notes(lines)]
}

fn protocol_note(QuestionResults { mode, search, search_budget, grader, .. }: &QuestionResults) -> String {
    let search = search.map_or("no search".to_owned(), |search| format!("{search}, {search_budget} per question"));
    format!("Mode: {mode}. Search: {search}. Grader: {}.", grader.as_deref().unwrap_or("none"))
}

/// A run of questions needs no such note, because its protocol note names the grader.
fn judges_note(summary: &Summary) -> Option<String> {
    if summary.questions.is_some() || summary.ruled_by.is_empty() {
        return None;
    }
    let judges = summary.ruled_by.iter().map(|judge| match judge.as_str() {
        CHECK => "the tasks' own checks",
        MATCH => "matching the gold answer",
        NO_RESULT => "the rule that a task with no result has failed",
        PEOPLE => "the human labels published with Online-Mind2Web (OSU NLP Group)",
        model => model,
    });
    Some(format!("Judged by {}.", Vec::from_iter(judges).join(", and ")))
}
