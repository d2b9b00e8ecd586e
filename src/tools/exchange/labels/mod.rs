//! People's labels as a workbook, CSV or JSON Lines, with their history: out of a run, and into one.

mod merge;
mod row;
mod sheet;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::has_ending;
use crate::domain::label::{Annotation, Label};
use crate::domain::taxonomy::Code;
use crate::files::spreadsheet::{self, workbook};
use crate::store::trace::{Run, Work};
use crate::text::printable;
use merge::{Change, Merge};
use row::RowReader;
use sheet::{Place, Table};

/// The file that `out` names by its ending, and how many labels it has.
pub fn write(run: &Run, out: &Path) -> Result<(Vec<u8>, usize)> {
    let Some(ending) = ["xlsx", "csv", "jsonl"].into_iter().find(|ending| has_ending(out, ending)) else {
        bail!("give an --out that ends in .xlsx, .csv or .jsonl");
    };
    let row = |Label { id, task, repeat, attempt, annotator, adjudicates, ruling, blind, made }| {
        let Annotation { outcome, primary, secondary, step, note } = ruling;
        let secondary = match ending {
            "jsonl" => json!(secondary),
            _ => json!(Vec::from_iter(secondary.iter().map(Code::to_string)).join(" ")),
        };
        let task = if ending == "csv" { spreadsheet::id_as_text(&task) } else { task };
        json!({
            "task": task, "repeat": repeat, "annotator": annotator, "outcome": outcome as u8, "primary": primary,
            "secondary": secondary, "step": step, "note": note, "adjudicates": adjudicates, "blind": blind, "made": made,
            "attempt": attempt, "id": id, "run": run.manifest.created,
        })
    };
    let rows = Vec::from_iter(run.labels()?.into_iter().map(row));
    ensure!(!rows.is_empty(), "the run has no labels; make some with gilnun review");
    let bytes = match ending {
        "xlsx" => workbook::write("labels", &rows)?,
        "csv" => spreadsheet::write(&rows)?.into_bytes(),
        _ => String::from_iter(rows.iter().map(|row| format!("{row}\n"))).into_bytes(),
    };
    Ok((bytes, rows.len()))
}

pub struct Options {
    /// Nothing is stored.
    pub dry_run: bool,
    /// The names of columns that are not to be read.
    pub ignored_columns: Vec<String>,
}

/// What an import did, for its user.
pub struct Imported {
    /// A line for each row that changed something or was left out.
    pub rows: Vec<String>,
    pub summary: Vec<String>,
}

/// Adds all of the file's labels or none.
pub async fn read(path: &Path, run: &Run, options: &Options) -> Result<Imported> {
    let shown = path.display();
    let table = Table::read(path, &options.ignored_columns, run.manifest.created)
        .with_context(|| format!("cannot import {shown}"))?;
    let _locks = if options.dry_run { Vec::new() } else { run.lock(Work::ImportingLabels).await? };
    let stored = run.labels()?;
    let mut reader = RowReader::new(run, &stored, table.saved);
    let (mut rows, mut unfilled) = (Vec::new(), Vec::new());
    for cells in &table.rows {
        match reader.read(cells).with_context(|| format!("{shown}, {}; nothing was imported", cells.place))? {
            Some(row) => rows.push(row),
            None => unfilled.push(cells),
        }
    }
    let merge =
        Merge::of(run, &stored, &rows).with_context(|| format!("cannot import {shown}; nothing was imported"))?;
    if !options.dry_run {
        run.add_labels(&merge.added)?;
    }

    let begun = unfilled.iter().filter(|cells| cells.is_begun());
    let mut lines = Vec::from_iter(begun.map(|cells| {
        let kept = if cells.text("id").is_some() { ". The label that it had stays" } else { "" };
        (&cells.place, format!("left out, since it has no outcome yet{kept}"))
    }));
    lines.extend(
        rows.iter().zip(&merge.changes).filter_map(|(row, change)| Some((&row.place, told(&row.label, change)?))),
    );
    lines.sort_by_key(|(place, _)| Place::clone(place));
    let mut summary = summary(&merge, &stored, unfilled.len(), options.dry_run);
    summary.extend(
        table
            .unread_sheets
            .iter()
            .map(|name| format!("The sheet {name:?} has no header row of labels, and was not read.")),
    );
    Ok(Imported { rows: lines.iter().map(|(place, what)| format!("{place}: {what}")).collect(), summary })
}

fn told(label: &Label, change: &Change) -> Option<String> {
    let what = match change {
        Change::None => return None,
        Change::First(ruling) => format!("new: {ruling}"),
        Change::Replaces { old, new } => format!("changed: {old} → {new}"),
        Change::History => format!("added to the history, before a later label: {}", label.ruling),
        Change::Outdated { standing } => format!("left out: {}. A later label stands: {standing}", label.ruling),
    };
    let role = if label.adjudicates { " (adjudicating)" } else { "" };
    let repeat = if label.repeat > 1 { format!(", repeat {}", label.repeat) } else { String::new() };
    Some(format!("{}{repeat}, {}{role}: {what}", printable(&label.task, 80), label.annotator))
}

fn summary(merge: &Merge, stored: &[Label], unfilled: usize, dry_run: bool) -> Vec<String> {
    let count = |is_it: fn(&Change) -> bool| merge.changes.iter().filter(|change| is_it(change)).count();
    let (added, known) = (merge.added.len(), count(|change| matches!(change, Change::None)));
    let mut lines =
        vec![format!("Labels {}added: {added}. There already: {known}.", if dry_run { "that would be " } else { "" })];
    let notes = [
        (count(|change| matches!(change, Change::Replaces { .. })), "Labels that replace an earlier one: {}."),
        (
            count(|change| matches!(change, Change::Outdated { .. })),
            "Rows left out because a later label stands: {}. To change that label, export the labels again and edit its row.",
        ),
        (unfilled, "Rows that are not filled in yet: {}."),
    ];
    lines.extend(
        notes.iter().filter(|(count, _)| *count > 0).map(|(count, note)| note.replace("{}", &count.to_string())),
    );
    let [earlier, now] =
        [stored, &merge.added].map(|labels| BTreeSet::from_iter(labels.iter().map(|label| label.annotator.as_str())));
    let names = |names: Vec<&str>| printable(&names.join(", "), 4000);
    if !now.is_subset(&earlier) {
        lines.push(format!(
            "Annotators who are new to the run: {}.",
            names(now.difference(&earlier).copied().collect())
        ));
        if !earlier.is_empty() {
            lines.push(format!(
                "It already had: {}. Two spellings of a name count as two people.",
                names(Vec::from_iter(earlier))
            ));
        }
    }
    lines.extend(dry_run.then(|| "Nothing was stored. The same command without --dry-run stores them.".to_owned()));
    lines
}
