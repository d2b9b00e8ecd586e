//! This module turns a run's labels into the bytes of a file, with one row for each label.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use crate::domain::label::{Annotation, Label};
use crate::domain::taxonomy::FailureCode;
use crate::files::spreadsheet::{self, workbook};
use crate::store::trace::Run;
use crate::tools::exchange::file_io::has_extension;

pub struct ExportedLabels {
    pub bytes: Vec<u8>,
    pub label_count: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum LabelFileFormat {
    Workbook,
    Csv,
    JsonLines,
}

/// Returns the labels in the format that the extension of `out` names. It does not write to `out`.
pub fn export(run: &Run, out: &Path) -> Result<ExportedLabels> {
    let format = if has_extension(out, "xlsx") {
        LabelFileFormat::Workbook
    } else if has_extension(out, "csv") {
        LabelFileFormat::Csv
    } else if has_extension(out, "jsonl") {
        LabelFileFormat::JsonLines
    } else {
        bail!("give an --out that ends in .xlsx, .csv or .jsonl");
    };
    let rows: Vec<Value> = run.labels()?.into_iter().map(|label| to_row(label, run, format)).collect();
    ensure!(!rows.is_empty(), "the run has no labels; make some with gilnun review");
    let bytes = match format {
        LabelFileFormat::Workbook => workbook::write("labels", &rows)?,
        LabelFileFormat::Csv => spreadsheet::to_csv(&rows)?.into_bytes(),
        LabelFileFormat::JsonLines => rows.iter().map(|row| format!("{row}\n")).collect::<String>().into_bytes(),
    };
    Ok(ExportedLabels { bytes, label_count: rows.len() })
}

fn to_row(label: Label, run: &Run, format: LabelFileFormat) -> Value {
    // Every field is named here, so that the compiler reports a new field that is not exported.
    let Label { id, task, repeat, attempt, annotator, adjudicates, ruling, blind, made } = label;
    let Annotation { outcome, primary, secondary, step, note } = ruling;
    let task = if format == LabelFileFormat::Csv { spreadsheet::id_as_text(&task) } else { task };
    let secondary = if format == LabelFileFormat::JsonLines {
        json!(secondary)
    } else {
        json!(secondary.iter().map(FailureCode::to_string).collect::<Vec<_>>().join(" "))
    };
    json!({
        "task": task,
        "repeat": repeat,
        "annotator": annotator,
        "outcome": outcome as u8,
        "primary": primary,
        "secondary": secondary,
        "step": step,
        "note": note,
        "adjudicates": adjudicates,
        "blind": blind,
        "made": made,
        "attempt": attempt,
        "id": id,
        "run": run.manifest.created,
    })
}
