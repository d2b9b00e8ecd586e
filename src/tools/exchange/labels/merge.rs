//! This module decides what each row of a sheet changes in a run's labels. Only what a person edited counts as a
//! change, and an older sheet undoes nothing. It stores nothing itself.
//!
//! A *series* is a list of labels that replace each other, and its last label is the *current* one. A label's
//! *decision* is its whole annotation except the note.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use uuid::Uuid;

use super::columns::LabelColumn;
use super::row::LabelRow;
use crate::domain::label::{Annotation, Label, LabelOutcome};
use crate::files::spreadsheet::{WrittenTime, could_be_resaved_as};
use crate::store::trace::{EpisodeId, Run};
use crate::text::printable;

/// Some file systems record a file's time only to this precision.
const FILE_TIME_PRECISION: SignedDuration = SignedDuration::from_secs(2);

/// What one row does to the run's labels.
pub enum RowChange {
    AlreadyStored,
    /// The row is the first label of its series.
    New(Annotation),
    Replaces {
        old: Annotation,
        new: Annotation,
    },
    /// The row is added, but a later label remains the current one.
    AddedToHistory,
    /// The row is left out, because a later label exists.
    Outdated {
        current: Annotation,
    },
}

pub struct MergePlan {
    /// One change for each row, in the order of the rows.
    pub changes: Vec<RowChange>,
    /// The labels to add to the run.
    pub added: Vec<Label>,
}

impl MergePlan {
    pub fn new(run: &Run, stored: &[Label], rows: &[LabelRow]) -> Result<Self> {
        let mut merger = Merger::new(run, stored, rows);
        let mut changes = Vec::new();
        for row in rows {
            changes.push(merger.merge_row(row).with_context(|| row.location.to_string())?);
        }
        // A sheet holds the history of a series too, so only the last row of a series can be out of date.
        let last_rows: HashMap<SeriesKey, usize> =
            rows.iter().enumerate().map(|(index, row)| (SeriesKey::of(&row.label), index)).collect();
        for index in last_rows.into_values() {
            if matches!(changes[index], RowChange::AlreadyStored)
                && let Some(current) = merger.unseen_disagreement(&rows[index])
            {
                changes[index] = RowChange::Outdated { current: current.ruling.clone() };
            }
        }
        Ok(Self { changes, added: merger.added })
    }
}

/// Identifies a series: one person's labels of one attempt at an episode, or all the adjudications of that attempt.
#[derive(PartialEq, Eq, Hash)]
struct SeriesKey {
    attempt: (EpisodeId, u32),
    /// This is `None` for the adjudications, which replace each other whoever made them.
    annotator: Option<String>,
}

impl SeriesKey {
    fn of(label: &Label) -> Self {
        let annotator = if label.adjudicates { None } else { Some(label.annotator.clone()) };
        Self { attempt: label.attempt_key(), annotator }
    }
}

struct Merger<'a> {
    run: &'a Run,
    /// The stored and the added labels. Each series has its oldest label first.
    series: HashMap<SeriesKey, Vec<Label>>,
    /// The ids of all the labels in `series`.
    known_ids: HashSet<String>,
    /// The ids of the labels that are in the sheet, so that whoever filled it in could see them.
    seen_ids: HashSet<String>,
    /// Each stored note as an export has it, with secrets masked, by label id. It is loaded when it is first needed.
    masked_notes: Option<HashMap<String, String>>,
    added: Vec<Label>,
}

impl<'a> Merger<'a> {
    fn new(run: &'a Run, stored: &[Label], rows: &[LabelRow]) -> Self {
        let mut merger = Self {
            run,
            series: HashMap::new(),
            known_ids: HashSet::new(),
            seen_ids: rows.iter().map(|row| row.label.id.clone()).collect(),
            masked_notes: None,
            added: Vec::new(),
        };
        for label in stored {
            merger.insert(label.clone());
        }
        merger
    }

    fn series_of(&self, label: &Label) -> &[Label] {
        self.series.get(&SeriesKey::of(label)).map_or(&[], Vec::as_slice)
    }

    fn merge_row(&mut self, row: &LabelRow) -> Result<RowChange> {
        let label = &row.label;
        let has_known_id = self.known_ids.contains(&label.id);
        let Some(current) = self.series_of(label).last() else {
            ensure!(!has_known_id, self.id_conflict_message(label));
            return Ok(self.add(label.clone()));
        };
        let time_after_current = time_after(current, label.made);
        let note = self.original_note(row)?;

        if has_known_id {
            let is_source = |other: &Label| other.id == label.id && other.annotator == label.annotator;
            let position = self.series_of(label).iter().position(is_source);
            let position = position.with_context(|| self.id_conflict_message(label))?;
            return Ok(self.merge_exported_row(row, note, position));
        }
        // If the column of ids was deleted, an exported row is recognised by its time.
        if label.id.is_empty()
            && let Some(made) = row.made
            && let Some(position) = self.find_by_time(row, made, &note)
        {
            self.seen_ids.insert(self.series_of(label)[position].id.clone());
            return Ok(self.merge_exported_row(row, note, position));
        }

        let written = Annotation { note, ..label.ruling.clone() };
        Ok(if row.made.is_some() {
            self.add(Label { ruling: written, ..label.clone() })
        } else if label.id.is_empty() {
            self.merge_undated_row(row, written)
        } else {
            self.add(Label { ruling: written, made: time_after_current, ..label.clone() })
        })
    }

    /// Returns the position in the row's series of a label that its annotator made at this time. It prefers a label
    /// with the same decision and note, and then one with the same decision.
    fn find_by_time(&self, row: &LabelRow, made: WrittenTime, note: &str) -> Option<usize> {
        let series = self.series_of(&row.label);
        let has_time = |label: &Label| label.annotator == row.label.annotator && made.could_be(label.made);
        let has_time_and_decision = |label: &Label| has_time(label) && row_agrees_with(row, label);
        let exact = series.iter().position(|label| has_time_and_decision(label) && label.ruling.note == note);
        exact.or(series.iter().rposition(has_time_and_decision)).or(series.iter().rposition(has_time))
    }

    /// Merges a row that was exported from the label at this position in its series. Comparing the row with that label
    /// shows what the person edited. Comparing it with the later labels shows whether the edit may replace them.
    fn merge_exported_row(&mut self, row: &LabelRow, note: String, position: usize) -> RowChange {
        let series = self.series_of(&row.label);
        let exported = &series[position];
        let later = &series[position + 1..];
        let current = later.last().unwrap_or(exported);

        let note = if row.absent_columns.contains(&LabelColumn::Note) { exported.ruling.note.clone() } else { note };
        let written = Annotation { note, ..with_absent_columns(row, &exported.ruling) };
        let edits_decision = !is_same_decision(&written, &exported.ruling);
        let edits_note = written.note != exported.ruling.note;
        let mut merged = written.clone();
        if !edits_note {
            merged.note.clone_from(&current.ruling.note);
        }
        if !(edits_decision || edits_note) || merged == current.ruling {
            return RowChange::AlreadyStored;
        }

        // The same row may be edited and imported several times. The later labels are then its own earlier edits, and a
        // value that none of them has is a further edit.
        let edit_prefix = format!("{}.", exported.id);
        let later_are_own_edits =
            later.iter().all(|label| label.id.starts_with(&edit_prefix)) && !was_saved_before(row, current);
        let is_further_decision_edit = later_are_own_edits
            && !later.iter().any(|label| is_same_decision(&label.ruling, &written))
            && !undoes_later_edit(&written, &exported.ruling, &current.ruling);
        let is_further_note_edit = later_are_own_edits && !later.iter().any(|label| label.ruling.note == written.note);

        let keeps_decision = is_same_decision(&written, &current.ruling) && current.annotator == row.label.annotator;
        let has_seen_current = self.seen_ids.contains(&current.id);
        let is_decision_unchanged = later.iter().all(|label| is_same_decision(&label.ruling, &exported.ruling));
        let may_set_decision = edits_decision
            && (has_seen_current || (is_decision_unchanged && !row.label.adjudicates) || is_further_decision_edit);
        let may_set_note =
            merged.note == current.ruling.note || current.ruling.note == exported.ruling.note || is_further_note_edit;
        if !((keeps_decision || may_set_decision) && may_set_note) {
            return RowChange::Outdated { current: current.ruling.clone() };
        }

        let edited = Label {
            id: edit_prefix + &Uuid::new_v4().simple().to_string()[..8],
            ruling: merged,
            blind: keeps_decision && current.blind,
            made: time_after(current, row.saved),
            ..row.label.clone()
        };
        self.add(edited)
    }

    /// Merges a row with no id and no time. If it repeats a stored label that no other row stands for, it is that
    /// label, wherever a sort has put the row. A further repeat changes the label back, but only if the sheet also has
    /// the current label.
    fn merge_undated_row(&mut self, row: &LabelRow, written: Annotation) -> RowChange {
        let series = self.series_of(&row.label);
        let Some(current) = series.last() else { return self.add(row.label.clone()) };
        let repeats_decision = |label: &Label| label.annotator == row.label.annotator && row_agrees_with(row, label);
        let repeats_label =
            |label: &&Label| repeats_decision(label) && (written.note.is_empty() || written.note == label.ruling.note);
        let unseen = series.iter().rev().filter(|label| !self.seen_ids.contains(&label.id));
        let repeated = unseen.chain([current]).find(repeats_label);
        if let Some(label) = repeated {
            self.seen_ids.insert(label.id.clone());
            return RowChange::AlreadyStored;
        }

        let goes_back = !repeats_decision(current) && series.iter().any(repeats_decision);
        let has_seen_current = self.seen_ids.contains(&current.id);
        if (goes_back && !has_seen_current) || was_saved_before(row, current) {
            return RowChange::Outdated { current: current.ruling.clone() };
        }
        let ruling = if repeats_decision(current) {
            Annotation { note: written.note, ..current.ruling.clone() }
        } else {
            written
        };
        self.add(Label { ruling, made: time_after(current, row.saved), ..row.label.clone() })
    }

    /// Returns the current label of the row's series, if the sheet does not have it and its decision is not the row's.
    fn unseen_disagreement(&self, row: &LabelRow) -> Option<&Label> {
        let current = self.series_of(&row.label).last()?;
        (!self.seen_ids.contains(&current.id) && !row_agrees_with(row, current)).then_some(current)
    }

    /// Returns the row's note. If that is only what a spreadsheet or masking has made of a note in its series, it
    /// returns the stored note instead.
    fn original_note(&mut self, row: &LabelRow) -> Result<String> {
        let note = &row.label.ruling.note;
        if let Some(label) = self.find_in_series(row, |label| could_be_resaved_as(&label.ruling.note, note)) {
            return Ok(label.ruling.note.clone());
        }
        if note.is_empty() {
            return Ok(String::new());
        }
        if self.masked_notes.is_none() {
            let labels = self.run.masked()?.labels()?;
            self.masked_notes = Some(labels.into_iter().map(|label| (label.id, label.ruling.note)).collect());
        }
        let masked_note = |label: &Label| self.masked_notes.as_ref()?.get(&label.id);
        let source = self
            .find_in_series(row, |label| masked_note(label).is_some_and(|masked| could_be_resaved_as(masked, note)));
        Ok(source.map_or(note, |label| &label.ruling.note).clone())
    }

    /// Searches the row's series. It tries the label with the row's own id first, and then the others from the newest.
    fn find_in_series(&self, row: &LabelRow, matches: impl Fn(&Label) -> bool) -> Option<&Label> {
        let series = self.series_of(&row.label);
        let with_same_id = series.iter().filter(|label| label.id == row.label.id);
        with_same_id.chain(series.iter().rev()).find(|label| matches(label))
    }

    fn id_conflict_message(&self, label: &Label) -> String {
        let describe = |label: &Label| format!("{:?} on {:?}", label.annotator, printable(&label.task, 80));
        let stored = self.series.values().flatten().find(|other| other.id == label.id);
        format!(
            "the run has its id for another person, role or episode: it is by {}, and the row is by {}. \
            If saving has damaged the row, correct it. If it is a new label, clear its id",
            stored.map(describe).unwrap_or_default(),
            describe(label)
        )
    }

    fn add(&mut self, mut label: Label) -> RowChange {
        if label.id.is_empty() {
            label.id = Uuid::new_v4().to_string();
        }
        let change = match self.series_of(&label).last() {
            None => RowChange::New(label.ruling.clone()),
            Some(current) if current.made > label.made => RowChange::AddedToHistory,
            Some(current) => RowChange::Replaces { old: current.ruling.clone(), new: label.ruling.clone() },
        };
        self.seen_ids.insert(label.id.clone());
        self.added.push(label.clone());
        self.insert(label);
        change
    }

    fn insert(&mut self, label: Label) {
        self.known_ids.insert(label.id.clone());
        let series = self.series.entry(SeriesKey::of(&label)).or_default();
        let position = series.partition_point(|earlier| earlier.made <= label.made);
        series.insert(position, label);
    }
}

/// Returns whether the row's file was saved before the label was made.
fn was_saved_before(row: &LabelRow, label: &Label) -> bool {
    label.made.duration_since(row.saved) > FILE_TIME_PRECISION
}

/// Returns `time`, or the moment just after the label was made if that is later. Two labels then never have the same
/// time, so their order does not depend on the order of a sheet's rows.
fn time_after(label: &Label, time: Timestamp) -> Timestamp {
    let just_after = label.made.checked_add(SignedDuration::from_micros(1)).unwrap_or(label.made);
    time.max(just_after)
}

/// Returns whether a field that the person left as it was exported would undo a later change to that field.
fn undoes_later_edit(written: &Annotation, exported: &Annotation, current: &Annotation) -> bool {
    let undoes_outcome = written.outcome == exported.outcome && written.outcome != current.outcome;
    let undoes_primary = written.primary == exported.primary && written.primary != current.primary;
    let undoes_step = written.step == exported.step && written.step != current.step;
    let keeps_outcome = written.outcome == current.outcome;
    undoes_outcome || (keeps_outcome && (undoes_primary || undoes_step))
}

fn is_same_decision(a: &Annotation, b: &Annotation) -> bool {
    a.outcome == b.outcome && a.primary == b.primary && a.secondary == b.secondary && a.step == b.step
}

/// Returns whether the row has the label's decision, as far as the row's columns show.
fn row_agrees_with(row: &LabelRow, label: &Label) -> bool {
    is_same_decision(&with_absent_columns(row, &label.ruling), &label.ruling)
}

/// Returns the row's annotation. Deleting a column clears nothing, so those fields are taken from `base` if it has the
/// same outcome.
fn with_absent_columns(row: &LabelRow, base: &Annotation) -> Annotation {
    let mut annotation = row.label.ruling.clone();
    if annotation.outcome != base.outcome {
        return annotation;
    }
    let is_absent = |column| row.absent_columns.contains(&column);
    if is_absent(LabelColumn::Primary) {
        annotation.primary = base.primary;
    }
    if is_absent(LabelColumn::Secondary)
        && annotation.outcome == LabelOutcome::Failure
        && let Some(primary) = annotation.primary
    {
        annotation.secondary = base.secondary.iter().copied().filter(|code| *code != primary).collect();
    }
    if is_absent(LabelColumn::Step) {
        annotation.step = base.step;
    }
    annotation
}
