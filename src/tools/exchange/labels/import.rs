//! This module imports a file of labels into a run, and describes the result for the user. It does not decide what a
//! row changes.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::columns::LabelColumn;
use super::merge::{MergePlan, RowChange};
use super::row::{LabelRow, RowReader};
use super::sheet::{LabelSheet, SheetRow};
use crate::domain::label::Label;
use crate::store::trace::{ExclusiveWork, Run};
use crate::text::printable;
use crate::tools::exchange::notes;

/// The options of an import of labels.
pub struct LabelImportOptions {
    /// Whether to report the changes without storing them.
    pub dry_run: bool,
    /// The names of columns that are not to be read.
    pub ignored_columns: Vec<String>,
}

/// What an import did, as lines for the user.
pub struct LabelImportReport {
    /// One line for each row that changed something or was left out.
    pub rows: Vec<String>,
    pub summary: Vec<String>,
}

/// Adds the file's labels to the run. If any row is faulty, none is added.
pub async fn import(path: &Path, run: &Run, options: &LabelImportOptions) -> Result<LabelImportReport> {
    let file = path.display();
    let sheet = LabelSheet::read(path, &options.ignored_columns, run.manifest.created)
        .with_context(|| format!("cannot import {file}"))?;
    let _locks = if options.dry_run { Vec::new() } else { run.lock(ExclusiveWork::ImportingLabels).await? };
    let stored = run.labels()?;

    let mut reader = RowReader::new(run, &stored, sheet.saved);
    let mut rows = Vec::new();
    let mut unfilled = Vec::new();
    for cells in &sheet.rows {
        match reader.read(cells).with_context(|| format!("{file}, {}; nothing was imported", cells.location))? {
            Some(row) => rows.push(row),
            None => unfilled.push(cells),
        }
    }
    let plan =
        MergePlan::new(run, &stored, &rows).with_context(|| format!("cannot import {file}; nothing was imported"))?;
    if !options.dry_run {
        run.add_labels(&plan.added)?;
    }

    let mut summary = count_lines(&plan, unfilled.len(), options.dry_run);
    summary.extend(new_annotator_lines(&stored, &plan.added));
    if options.dry_run {
        summary.push("Nothing was stored. The same command without --dry-run stores them.".to_owned());
    }
    for name in &sheet.unread_sheets {
        summary.push(format!("The sheet {name:?} has no header row of labels, and was not read."));
    }
    Ok(LabelImportReport { rows: row_lines(&rows, &plan.changes, &unfilled), summary })
}

/// Returns a line for each row that changed something or was left out, in the file's order.
fn row_lines(rows: &[LabelRow], changes: &[RowChange], unfilled: &[&SheetRow]) -> Vec<String> {
    let mut lines = Vec::new();
    for cells in unfilled.iter().filter(|cells| cells.is_started()) {
        let mut line = "left out, since it has no outcome yet".to_owned();
        if cells.text(LabelColumn::Id).is_some() {
            line += ". The label that it had stays";
        }
        lines.push((&cells.location, line));
    }
    for (row, change) in rows.iter().zip(changes) {
        if let Some(line) = describe_change(&row.label, change) {
            lines.push((&row.location, line));
        }
    }
    lines.sort_by_key(|(location, _)| *location);
    lines.iter().map(|(location, line)| format!("{location}: {line}")).collect()
}

fn describe_change(label: &Label, change: &RowChange) -> Option<String> {
    let description = match change {
        RowChange::AlreadyStored => return None,
        RowChange::New(annotation) => format!("new: {annotation}"),
        RowChange::Replaces { old, new } => format!("changed: {old} → {new}"),
        RowChange::AddedToHistory => format!("added to the history, before a later label: {}", label.ruling),
        RowChange::Outdated { current } => format!("left out: {}. A later label stands: {current}", label.ruling),
    };
    let role = if label.adjudicates { " (adjudicating)" } else { "" };
    let repeat = if label.repeat > 1 { format!(", repeat {}", label.repeat) } else { String::new() };
    Some(format!("{}{repeat}, {}{role}: {description}", printable(&label.task, 80), label.annotator))
}

fn count_lines(plan: &MergePlan, unfilled: usize, dry_run: bool) -> Vec<String> {
    let count = |is_kind: fn(&RowChange) -> bool| plan.changes.iter().filter(|change| is_kind(change)).count();
    let known = count(|change| matches!(change, RowChange::AlreadyStored));
    let replacing = count(|change| matches!(change, RowChange::Replaces { .. }));
    let outdated = count(|change| matches!(change, RowChange::Outdated { .. }));
    let heading = if dry_run { "Labels that would be added" } else { "Labels added" };
    let mut lines = vec![format!("{heading}: {}. There already: {known}.", plan.added.len())];
    lines.extend(notes::nonzero([
        (replacing, format!("Labels that replace an earlier one: {replacing}.")),
        (
            outdated,
            format!(
                "Rows left out because a later label stands: {outdated}. \
                To change that label, export the labels again and edit its row."
            ),
        ),
        (unfilled, format!("Rows that are not filled in yet: {unfilled}.")),
    ]));
    lines
}

/// Names the annotators who are new to the run, so that the user notices a misspelt name.
fn new_annotator_lines(stored: &[Label], added: &[Label]) -> Vec<String> {
    let known: BTreeSet<&str> = stored.iter().map(|label| label.annotator.as_str()).collect();
    let new: BTreeSet<&str> =
        added.iter().map(|label| label.annotator.as_str()).filter(|name| !known.contains(name)).collect();
    if new.is_empty() {
        return Vec::new();
    }
    let list = |names: BTreeSet<&str>| printable(&Vec::from_iter(names).join(", "), 4000);
    let mut lines = vec![format!("Annotators who are new to the run: {}.", list(new))];
    if !known.is_empty() {
        lines.push(format!("It already had: {}. Two spellings of a name count as two people.", list(known)));
    }
    lines
}
