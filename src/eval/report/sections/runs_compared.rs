//! Writes the section that compares runs: their rates side by side, and their paired differences.

use std::mem;

use super::{charts, cost, items, success};
use crate::eval::report::document::{Block, TableRow, notes, table};
use crate::eval::report::figures::comparison::{Comparison, SUCCESS};
use crate::eval::report::figures::metrics::Metrics;
use crate::eval::report::figures::summary::Summary;
use crate::eval::report::numbers::{at_least, or_dash, percent};
use crate::eval::report::stats::paired::{MIN_CLUSTERS, PairedDifference};

pub fn blocks(summaries: &[&Summary]) -> Vec<Block> {
    if summaries.is_empty() {
        return Vec::new();
    }
    let warnings = summaries.iter().flat_map(|summary| {
        summary.warnings.iter().map(|warning| Some(format!("Warning for {}: {warning}", summary.name)))
    });
    let totals = Vec::from_iter(summaries.iter().flat_map(|summary| named_totals(summary)));
    let mut blocks = vec![
        Block::Heading("The runs compared".to_owned()),
        notes(warnings),
        charts::of_several_runs(&totals, summaries),
        table("Success", summaries.iter().flat_map(|summary| success_rows(summary))),
        table("Headline figures", summaries.iter().filter_map(|summary| headline_row(summary))),
        table(
            "Paired differences, on the tasks that both runs finished",
            difference_rows(summaries, |comparison| &comparison.all),
        ),
    ];
    let mut comparisons = summaries.iter().flat_map(|summary| &summary.comparisons);
    if comparisons.any(|Comparison { all, runnable, .. }| runnable.tasks != all.tasks || runnable.rates != all.rates) {
        blocks.push(table(
            "Paired differences, on the tasks that all could run",
            difference_rows(summaries, |comparison| &comparison.runnable),
        ));
    }
    blocks.push(method_notes(summaries));
    blocks
}

/// Returns the metrics of each split of questions, or of a whole run of site tasks.
/// A run of items has none, because it is shown by its benchmark's headline figure.
fn named_totals(summary: &Summary) -> Vec<(String, &Metrics)> {
    let name = summary.name_with_coverage();
    if summary.items.is_some() {
        Vec::new()
    } else if let Some(questions) = &summary.questions {
        let mode = questions.mode;
        questions.splits.iter().map(|split| (format!("{name} ({}, {mode})", split.name), &split.metrics)).collect()
    } else {
        vec![(name, &summary.all)]
    }
}

fn success_rows(summary: &Summary) -> Vec<TableRow> {
    // The cost is for the whole run, so only the first split's row shows it.
    let mut cost = cost::agent_cell(summary);
    let rows = named_totals(summary).into_iter().map(|(name, metrics)| {
        success::rate_row("run", &name, metrics)
            .number("rate without lost episodes", metrics.runnable.rate_text())
            .number("agent's cost", mem::take(&mut cost))
    });
    rows.collect()
}

fn headline_row(summary: &Summary) -> Option<TableRow> {
    let figure = summary.items.as_ref()?.figures.first()?;
    let row = items::add_figure(TableRow::new().text("run", summary.name_with_coverage()), figure);
    Some(row.number("lost", summary.all.score.errors).number("agent's cost", cost::agent_cell(summary)))
}

fn difference_rows(summaries: &[&Summary], difference_of: fn(&Comparison) -> &PairedDifference) -> Vec<TableRow> {
    let mut rows = Vec::new();
    for summary in summaries {
        for comparison in &summary.comparisons {
            rows.push(difference_row(&summary.name, &other_run_name(comparison), difference_of(comparison)));
        }
    }
    rows
}

/// The name includes the split or the figure, if the comparison is about one.
fn other_run_name(Comparison { against, split, figure, .. }: &Comparison) -> String {
    match split {
        Some(split) => format!("{against} ({split})"),
        None if *figure != SUCCESS => format!("{against} ({})", figure.replace('_', " ")),
        None => against.clone(),
    }
}

fn difference_row(run_a: &str, run_b: &str, paired: &PairedDifference) -> TableRow {
    let points = |share: f64| format!("{:+.1}", 100.0 * share);
    let range = |[low, high]: [f64; 2]| format!("{} to {}", points(low), points(high));
    let p_value = |p: f64| if p < 0.001 { "<0.001".to_owned() } else { format!("{p:.3}") };
    let rate = |run: usize| or_dash(paired.rates, |rates| at_least(paired.are_lower_bounds[run], percent(rates[run])));
    TableRow::new()
        .text("run A", run_a)
        .text("run B", run_b)
        .number("tasks", paired.tasks)
        .number("unjudged", paired.unjudged)
        .number("A better", paired.only_this)
        .number("B better", paired.only_other)
        .number("rate of A", rate(0))
        .number("rate of B", rate(1))
        .number("difference (pp)", paired.difference.map_or_else(|| or_dash(paired.bounds, range), points))
        .number("95% interval", or_dash(paired.interval, range))
        .number("p", or_dash(paired.p, p_value))
        .number("p (Holm)", or_dash(paired.p_holm, p_value))
}

/// Explains the method. Each note is shown only if it applies to some comparison.
fn method_notes(summaries: &[&Summary]) -> Block {
    let comparisons = || summaries.iter().flat_map(|summary| &summary.comparisons);
    let note_if = |applies: fn(&PairedDifference) -> bool, text: &str| {
        comparisons().any(|comparison| applies(&comparison.all)).then(|| text.to_owned())
    };
    let has_ratings = summaries.iter().flat_map(|summary| &summary.items).any(|items| items.kind.is_judged());
    let counts_ratings_as_success = has_ratings && comparisons().any(|comparison| comparison.figure == SUCCESS);
    notes([
        note_if(
            |paired| paired.p.is_some(),
            "Each task counts once, with the mean of its repeats. The p-value is from a sign-flip permutation test.",
        ),
        note_if(
            |paired| paired.clusters < paired.tasks,
            "The test treats the tasks of one site, or the items of one set, as one cluster.",
        ),
        note_if(
            |paired| paired.p.is_some() && paired.clusters < MIN_CLUSTERS,
            &format!("A difference cannot be significant with fewer than {MIN_CLUSTERS} sites, sets or tasks."),
        ),
        note_if(
            |paired| paired.bounds.is_some(),
            "If a provider or the harness lost episodes, the difference is a range. \
             The p-value is then for the end that is closest to zero.",
        ),
        note_if(
            |paired| paired.unjudged > 0,
            "Two runs are not compared while a shared task is unjudged, \
             because the judged tasks may be a biased sample.",
        ),
        counts_ratings_as_success
            .then(|| "In this comparison, a rated answer is a success if its rating is at least 4 of 5.".to_owned()),
    ])
}
