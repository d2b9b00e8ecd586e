//! Writes the tables that follow the success table: judges, repeats and failure modes.

use super::annotators;
use crate::eval::report::document::{Block, TableRow, notes, table};
use crate::eval::report::figures::analysis::{Analysis, FailureModes, JudgeFigures, PassAtK};
use crate::eval::report::figures::metrics::Metrics;
use crate::eval::report::numbers::{at_least, count_note_with, percent, percent_range, token_count};

pub fn blocks(analysis: &Analysis, metrics: &Metrics) -> Vec<Block> {
    // A single judge that is not a model would only repeat the success table.
    let judges = analysis.judges.iter().filter(|judge| analysis.judges.len() > 1 || judge.name.contains(':'));
    let is_lower_bound = metrics.score.rate_at_most.is_some();
    let mut blocks = vec![
        table("Results by judge", judges.map(judge_row)),
        table("Repeats", analysis.pass_at_k.iter().map(|pass| pass_at_k_row(pass, is_lower_bound))),
    ];
    if analysis.modes.has_labels() {
        blocks.push(failure_mode_table(&analysis.modes));
    }
    blocks.push(notes([failure_note(&analysis.modes)]));
    if let Some(figures) = &analysis.annotators {
        blocks.extend(annotators::blocks(figures));
    }
    blocks
}

fn judge_row(JudgeFigures { name, score, compared, agreed, usage, .. }: &JudgeFigures) -> TableRow {
    let agreement = if *compared > 0 { format!("{agreed} of {compared}") } else { "-".to_owned() };
    TableRow::new()
        .text("judge", name)
        .number("rate", score.rate_text())
        .number("95% interval", percent_range(score.interval))
        .number("unjudged", score.unjudged)
        .number("agreement with the report's verdict", agreement)
        .number("input tokens", token_count(usage.input_tokens, false))
        .number("output tokens", token_count(usage.output_tokens, false))
}

fn pass_at_k_row(pass: &PassAtK, is_lower_bound: bool) -> TableRow {
    TableRow::new()
        .number("k", pass.k)
        .number("tasks", pass.tasks)
        .number("pass@k (any of k)", at_least(is_lower_bound, percent(pass.any)))
        .number("pass^k (all of k)", at_least(is_lower_bound, percent(pass.all)))
}

fn failure_mode_table(modes: &FailureModes) -> Block {
    let rows = modes.counts.iter().map(|mode| {
        TableRow::new()
            .text("mode", format!("{} {}", mode.code, mode.english))
            .text("Korean name", mode.korean)
            .number("primary", mode.primary)
            .number("share of failures", percent(modes.primary_share(mode)))
            .number("secondary", mode.secondary)
    });
    table("Failure modes", rows)
}

fn failure_note(FailureModes { failures, by_rule, unlabelled, .. }: &FailureModes) -> Option<String> {
    let by_model = failures - unlabelled - by_rule;
    let sources = format!("Model-labelled: {by_model}. Given F0 by rule: {by_rule}. Not labelled: {unlabelled}.");
    count_note_with("The agent's failures", *failures, &sources)
}
