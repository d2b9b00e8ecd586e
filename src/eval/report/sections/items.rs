//! Writes the tables and notes for a run of offline items.

use super::{JUDGE_COMMAND, annotators, success};
use crate::eval::report::document::{Block, TableRow, notes, table};
use crate::eval::report::figures::item_figures::{Figure, MEAN_OF_CELLS};
use crate::eval::report::figures::items::{BY_CATEGORY, BY_TYPE, ItemResults};
use crate::eval::report::figures::metrics::Metrics;
use crate::eval::report::figures::summary::Summary;
use crate::eval::report::numbers::{count_note, count_note_with, or_dash, percent_range};

pub fn blocks(summary: &Summary, items: &ItemResults) -> Vec<Block> {
    let rows =
        items.figures.iter().map(|figure| add_figure(TableRow::new(), figure).number("left out", figure.left_out));
    let mut blocks = vec![
        table("Figures", rows),
        group_table(items, BY_CATEGORY),
        group_table(items, BY_TYPE),
        scoring_notes(items),
        episode_notes(&summary.all),
    ];
    if let Some(figures) = &summary.analysis.annotators {
        blocks.extend(annotators::blocks(figures));
    }
    blocks
}

/// Adds the columns that describe one figure.
pub fn add_figure(row: TableRow, figure: &Figure) -> TableRow {
    row.text("figure", figure.title())
        .number("value", figure.value_text())
        .number("95% interval", percent_range(figure.interval))
        .number("n", figure.sample_size)
}

fn group_table(items: &ItemResults, by: &str) -> Block {
    let groups = Vec::from_iter(items.groups.iter().filter(|group| group.by == by));
    let columns = Vec::from_iter(items.figures.iter().filter(|column| {
        let is_in_a_group = groups.iter().flat_map(|group| &group.figures).any(|figure| figure.name == column.name);
        is_in_a_group && !column.name.starts_with("macro") && column.name != MEAN_OF_CELLS
    }));
    let rows = groups.iter().map(|group| {
        let mut row = TableRow::new().text(by, &group.name);
        for column in &columns {
            let figure = group.figures.iter().find(|figure| figure.name == column.name && figure.sample_size > 0);
            let cell = or_dash(figure, |figure| format!("{} (n={})", figure.value_text(), figure.sample_size));
            row = row.number(&column.title(), cell);
        }
        row
    });
    table(&format!("By {by}"), rows)
}

fn scoring_notes(items: &ItemResults) -> Block {
    const LEFT_OUT: &str =
        "The figures leave out answers without a rating, and tasks or option rotations that the run has only in part.";
    notes([
        items.bbox.map(|form| format!("Boxes were read as {form}.")),
        items.frames.map(|frames| format!("Frames: {frames}.")),
        count_note("Replies without an action, an answer or a single choice letter, counted as wrong", items.unread),
        count_note("Steps that the file lacks, counted as wrong (as in Mind2Web's scorer)", items.absent_steps),
        items.figures.iter().any(|figure| figure.left_out > 0).then(|| LEFT_OUT.to_owned()),
    ])
}

fn episode_notes(metrics: &Metrics) -> Block {
    let mut lines = vec![
        count_note_with(
            "Lost to the provider or a damaged file",
            metrics.not_runnable(),
            "The figures are therefore lower bounds.",
        ),
        count_note_with("Not rated", metrics.score.unjudged, &format!("To rate them: {JUDGE_COMMAND}")),
    ];
    lines.extend(success::model_call_notes(metrics));
    notes(lines)
}
