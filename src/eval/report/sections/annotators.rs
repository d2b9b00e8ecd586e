//! Writes the tables and notes about people's labels.

use std::fmt::Display;

use strum::VariantArray;

use crate::domain::label::LabelOutcome;
use crate::domain::taxonomy::{FailureCode, modes};
use crate::domain::verdict::Ruling;
use crate::eval::report::document::{Block, TableRow, notes, table};
use crate::eval::report::figures::annotators::{Agreement, AnnotatorFigures, ConfusionMatrix, ON_SUCCESS};
use crate::eval::report::numbers::{at_least, count_note, percent, percent_range, two_decimals};
use crate::eval::report::stats::correction::{CorrectedRate, MIN_SAMPLE, SampleCounts};

pub fn blocks(figures: &AnnotatorFigures) -> Vec<Block> {
    let rulings = Vec::from_iter(Ruling::VARIANTS.iter().map(<&str>::from));
    let codes = Vec::from_iter(modes().iter().map(|mode| mode.code));
    vec![
        overview(figures),
        table("Agreement among people, by their first labels", figures.agreement.iter().filter_map(agreement_row)),
        table(
            "People's labels (rows) and the report's verdicts (columns)",
            confusion_rows(&figures.judge, &rulings, |outcome| outcome.name().to_owned()),
        ),
        notes([
            agreement_note(&figures.judge, "success"),
            count_note(
                "Disputed episodes, which these comparisons may leave out until they are adjudicated",
                figures.disputed,
            ),
        ]),
        table(
            "Primary failure modes by people (rows) and by the model (columns)",
            confusion_rows(&figures.labeller, &codes, FailureCode::to_string),
        ),
        notes([agreement_note(&figures.labeller, "the primary mode")]),
    ]
}

fn overview(figures: &AnnotatorFigures) -> Block {
    let AnnotatorFigures { labelled, disputed, adjudicated, .. } = figures;
    let names = figures.names.join(", ");
    let outcomes =
        LabelOutcome::ALL.map(|outcome| format!("{} {}", figures.outcomes.get(&outcome).unwrap_or(&0), outcome.name()));
    let primary_modes = Vec::from_iter(figures.primary_modes.iter().map(|(code, count)| format!("{count} {code}")));
    notes([
        Some(format!("Labelled by people ({names}): {labelled}. Disputed: {disputed}. Adjudicated: {adjudicated}.")),
        Some(format!("Their final labels: {}. The figures above do not use these labels.", outcomes.join(", "))),
        (!primary_modes.is_empty()).then(|| format!("Their primary failure modes: {}.", primary_modes.join(", "))),
        count_note("First labels that were not made blind", figures.not_blind),
        count_note(
            "Final labels that someone changed when no longer blind, which may inflate agreement with the judge",
            figures.swayed,
        ),
        Some(corrected_rate_note(figures)),
    ])
}

fn corrected_rate_note(figures: &AnnotatorFigures) -> String {
    let SampleCounts { sample, false_passes, false_fails, errors, .. } = figures.sample;
    let sample_end = match &figures.sample_ends_at {
        Some(name) => format!(" The sample ends before {name}, which has no final label."),
        None => String::new(),
    };
    if let Some(CorrectedRate { rate, interval }) = figures.corrected {
        format!(
            "Corrected with people's labels, the rate is {} ({}). In a random sample of {sample} episodes, \
             they changed {false_passes} passes to failures and {false_fails} failures to passes.{sample_end}",
            at_least(errors > 0, percent(rate)),
            percent_range(Some(interval))
        )
    } else if figures.repeats_differ {
        "There is no corrected rate, since some tasks were repeated more than others.".to_owned()
    } else if figures.sample_is_biased {
        format!("There is no corrected rate, since a skipped or disputed episode would be left out.{sample_end}")
    } else {
        format!(
            "A corrected rate needs final labels on the first {MIN_SAMPLE} episodes of the queue. \
             So far there are {sample}.{sample_end}"
        )
    }
}

/// Returns `None` for a subject with nothing to show. The agreement on success is shown even if it is undefined.
fn agreement_row(agreement: &Agreement) -> Option<TableRow> {
    let is_shown = agreement.episodes > 0 && (agreement.alpha.is_some() || agreement.on == ON_SUCCESS);
    is_shown.then(|| {
        TableRow::new()
            .text("subject", &agreement.on)
            .number("episodes", agreement.episodes)
            .number("Cohen's kappa", two_decimals(agreement.kappa))
            .number("Krippendorff's alpha", two_decimals(agreement.alpha))
    })
}

fn confusion_rows<People, Model: Ord + Display>(
    matrix: &ConfusionMatrix<People, Model>,
    columns: &[Model],
    row_name: impl Fn(&People) -> String,
) -> Vec<TableRow> {
    let mut rows = Vec::new();
    for (people, counts) in &matrix.counts {
        let mut row = TableRow::new().text("", row_name(people));
        for column in columns {
            row = row.number(&column.to_string(), counts.get(column).unwrap_or(&0));
        }
        rows.push(row);
    }
    rows
}

fn agreement_note<People, Model>(matrix: &ConfusionMatrix<People, Model>, subject: &str) -> Option<String> {
    let ConfusionMatrix { agreed, compared, .. } = matrix;
    let kappa = matrix.kappa.map(|kappa| format!(", with a kappa of {kappa:.2}")).unwrap_or_default();
    (*compared > 0).then(|| format!("They agree on {subject} for {agreed} of {compared}{kappa}."))
}
