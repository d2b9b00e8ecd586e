//! Writes a scorecard for each model: its runs side by side, from reading a screen to browsing the web.

use strum::VariantArray;

use super::items;
use crate::domain::task::item::ItemKind;
use crate::eval::report::ability::Ability;
use crate::eval::report::document::{Block, TableRow, notes, table};
use crate::eval::report::figures::metrics::Metrics;
use crate::eval::report::figures::summary::Summary;
use crate::eval::report::numbers::percent_range;

/// A model gets a scorecard only if its runs measure more than one ability.
pub fn blocks(summaries: &[&Summary]) -> Vec<Block> {
    let mut models = Vec::new();
    for summary in summaries {
        if !models.contains(&&summary.model) {
            models.push(&summary.model);
        }
    }
    let mut blocks = Vec::new();
    for model in models {
        let runs = Vec::from_iter(summaries.iter().copied().filter(|summary| summary.model == *model));
        if runs.iter().any(|summary| summary.ability != runs[0].ability) {
            blocks.push(scorecard(model.as_deref(), &runs));
        }
    }
    if !blocks.is_empty() {
        let note = "The figures have different scales and chance levels, so there is no total.";
        blocks.insert(0, Block::Heading("Scorecard".to_owned()));
        blocks.push(notes([Some(note.to_owned())]));
    }
    blocks
}

fn scorecard(model: Option<&str>, runs: &[&Summary]) -> Block {
    let mut rows = Vec::new();
    for &ability in Ability::VARIANTS {
        let runs_of_ability = runs.iter().filter(|summary| summary.ability == ability);
        let found = Vec::from_iter(runs_of_ability.flat_map(|summary| run_rows(summary)));
        if found.is_empty() {
            rows.push(not_run_row(ability));
        }
        rows.extend(found);
    }
    let agent = model.unwrap_or("the reference agent (a script, so its scores are not results)");
    table(&format!("Scorecard of {agent}"), rows)
}

fn run_rows(summary: &Summary) -> Vec<TableRow> {
    if let Some(results) = &summary.items {
        let figure_count = if results.kind == ItemKind::Open { 1 } else { 2 };
        let rows = results.figures.iter().take(figure_count).map(|figure| {
            let row = items::add_figure(start_row(summary.ability, &summary.name), figure);
            row.text("caveats", caveats(summary, &summary.all, (figure.left_out, "left out")))
        });
        rows.collect()
    } else if let Some(questions) = &summary.questions {
        let splits = questions.splits.iter();
        splits.map(|split| rate_row(summary, &format!("accuracy ({})", split.name), &split.metrics)).collect()
    } else {
        vec![rate_row(summary, "success", &summary.all)]
    }
}

fn start_row(ability: Ability, run: &str) -> TableRow {
    TableRow::new().text("ability", ability).text("run", run)
}

fn rate_row(summary: &Summary, figure: &str, metrics: &Metrics) -> TableRow {
    let score = &metrics.score;
    start_row(summary.ability, &summary.name)
        .text("figure", figure)
        .number("value", score.rate_text())
        .number("95% interval", percent_range(score.interval))
        .number("n", score.tasks)
        .text("caveats", caveats(summary, metrics, (score.unjudged, "unjudged")))
}

fn not_run_row(ability: Ability) -> TableRow {
    start_row(ability, "(not run)")
        .text("figure", "")
        .number("value", "")
        .number("95% interval", "")
        .number("n", "")
        .text("caveats", "")
}

/// Lists what a figure does not cover. `unscored` is the count of results without a score, and the word for them.
fn caveats(summary: &Summary, metrics: &Metrics, unscored: (usize, &str)) -> String {
    let counts = [
        (summary.unchosen.unwrap_or(0), "not chosen"),
        (summary.unfinished(), "unfinished"),
        (metrics.not_runnable(), "lost"),
        unscored,
    ];
    let present = counts.iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(present.map(|(count, word)| format!("{count} {word}"))).join(", ")
}
