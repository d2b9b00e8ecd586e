//! This module decides what each row of a sheet changes in a run's labels. Only what a person edited counts as a
//! change, and an older sheet undoes nothing. It stores nothing itself.
//!
//! A label's *decision* is its whole annotation except the note.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use uuid::Uuid;

use super::columns::LabelColumn;
use super::row::LabelRow;
use super::series::{Position, Series, SeriesKey};
use crate::domain::label::{Annotation, Label, LabelOutcome};
use crate::files::spreadsheet::WrittenTime;
use crate::store::trace::Run;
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

struct Merger<'a> {
    run: &'a Run,
    /// The stored and the added labels.
    series: HashMap<SeriesKey, Series>,
    /// The position of each of those labels in its own series.
    position_by_id: HashMap<String, Position>,
    /// The masked notes are loaded when they are first needed.
    has_masked_notes: bool,
    added: Vec<Label>,
}

impl<'a> Merger<'a> {
    fn new(run: &'a Run, stored: &[Label], rows: &[LabelRow]) -> Self {
        let mut merger = Self {
            run,
            series: HashMap::new(),
            position_by_id: HashMap::new(),
            has_masked_notes: false,
            added: Vec::new(),
        };
        let ids_in_sheet: HashSet<&String> = rows.iter().map(|row| &row.label.id).collect();
        for label in stored {
            merger.insert(label.clone(), ids_in_sheet.contains(&label.id));
        }
        merger
    }

    /// The label's series must exist.
    fn series_of(&self, label: &Label) -> &Series {
        &self.series[&SeriesKey::of(label)]
    }

    fn series_mut(&mut self, label: &Label) -> &mut Series {
        self.series.entry(SeriesKey::of(label)).or_default()
    }

    /// Returns the position of the label that has this label's id and is in its series.
    fn position_of(&self, label: &Label) -> Option<Position> {
        let position = *self.position_by_id.get(&label.id)?;
        let found = self.series.get(&SeriesKey::of(label))?.get(position)?;
        (found.id == label.id).then_some(position)
    }

    fn merge_row(&mut self, row: &LabelRow) -> Result<RowChange> {
        let label = &row.label;
        let has_known_id = self.position_by_id.contains_key(&label.id);
        let Some((current, current_label)) = self.series_mut(label).current() else {
            ensure!(!has_known_id, self.id_conflict_message(label));
            return Ok(self.add(label.clone()));
        };
        let time_after_current = time_after(current_label, label.made);
        let note = self.original_note(row)?;

        if has_known_id {
            let is_same_person = |position: &Position| self.series_of(label)[*position].annotator == label.annotator;
            let position = self.position_of(label).filter(is_same_person);
            let position = position.with_context(|| self.id_conflict_message(label))?;
            return Ok(self.merge_exported_row(row, note, position, current));
        }
        // If the column of ids was deleted, an exported row is recognised by its time.
        if label.id.is_empty()
            && let Some(made) = row.made
            && let Some(position) = self.find_by_time(row, made, &note)
        {
            self.series_mut(label).mark_seen(position);
            return Ok(self.merge_exported_row(row, note, position, current));
        }

        let written = Annotation { note, ..label.ruling.clone() };
        Ok(if row.made.is_some() {
            self.add(Label { ruling: written, ..label.clone() })
        } else if label.id.is_empty() {
            self.merge_undated_row(row, written, current)
        } else {
            self.add(Label { ruling: written, made: time_after_current, ..label.clone() })
        })
    }

    /// Returns the position in the row's series of a label that its annotator made at this time. It prefers a label
    /// with the same decision and note, and then one with the same decision.
    fn find_by_time(&self, row: &LabelRow, made: WrittenTime, note: &str) -> Option<Position> {
        let series = self.series_of(&row.label);
        let is_same_person = |position: &Position| series[*position].annotator == row.label.annotator;
        let has_decision = |position: &Position| is_same_person(position) && row_agrees_with(row, &series[*position]);
        let exact = series.notes.made_at(made, note).find(has_decision);
        exact.or_else(|| series.made_at(made).find(has_decision)).or_else(|| series.made_at(made).find(is_same_person))
    }

    /// Merges a row that was exported from the label at `source` in its series. Comparing the row with that label
    /// shows what the person edited. Comparing it with the later labels shows whether the edit may replace them.
    fn merge_exported_row(&mut self, row: &LabelRow, note: String, source: Position, current: Position) -> RowChange {
        let series = self.series_of(&row.label);
        let has_seen_current = series.is_seen(current);
        let exported = &series[source];
        let current = &series[current];
        let later = || series.after(source);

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
            later().all(|label| label.id.starts_with(&edit_prefix)) && !was_saved_before(row, current);
        let is_further_decision_edit = later_are_own_edits
            && !later().any(|label| is_same_decision(&label.ruling, &written))
            && !undoes_later_edit(&written, &exported.ruling, &current.ruling);
        let is_further_note_edit = later_are_own_edits && !later().any(|label| label.ruling.note == written.note);

        let keeps_decision = is_same_decision(&written, &current.ruling) && current.annotator == row.label.annotator;
        let is_decision_unchanged = later().all(|label| is_same_decision(&label.ruling, &exported.ruling));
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
    fn merge_undated_row(&mut self, row: &LabelRow, written: Annotation, current: Position) -> RowChange {
        let series = self.series_of(&row.label);
        let repeats_decision = |label: &Label| label.annotator == row.label.annotator && row_agrees_with(row, label);
        let repeats_label =
            |label: &Label| repeats_decision(label) && (written.note.is_empty() || written.note == label.ruling.note);
        let unseen = series.unseen(written.outcome, &written.note);
        let repeated = unseen.chain([current]).find(|position| repeats_label(&series[*position]));
        if let Some(position) = repeated {
            self.series_mut(&row.label).mark_seen(position);
            return RowChange::AlreadyStored;
        }

        let has_seen_current = series.is_seen(current);
        let current = &series[current];
        let goes_back = || !repeats_decision(current) && series.labels().any(repeats_decision);
        if (!has_seen_current && goes_back()) || was_saved_before(row, current) {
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
        let series = self.series_of(&row.label);
        let (position, current) = series.current()?;
        (!series.is_seen(position) && !row_agrees_with(row, current)).then_some(current)
    }

    /// Returns the row's note. If that is only what a spreadsheet or masking has made of a note in its series, it
    /// returns the stored note instead.
    fn original_note(&mut self, row: &LabelRow) -> Result<String> {
        let note = &row.label.ruling.note;
        let own = self.position_of(&row.label);
        let mut source = self.series_of(&row.label).notes.find_original(note, own);
        if source.is_none() && !note.is_empty() {
            self.load_masked_notes()?;
            source = self.series_of(&row.label).masked_notes.find_original(note, own);
        }
        Ok(source.map_or(note, |position| &self.series_of(&row.label)[position].ruling.note).clone())
    }

    fn load_masked_notes(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_masked_notes, true) {
            return Ok(());
        }
        for masked in self.run.masked()?.labels()? {
            let Some(position) = self.position_of(&masked) else { continue };
            let series = self.series_mut(&masked);
            if series[position].ruling.note != masked.ruling.note {
                series.masked_notes.insert(&masked.ruling.note, position);
            }
        }
        Ok(())
    }

    fn id_conflict_message(&self, label: &Label) -> String {
        let describe = |label: &Label| format!("{:?} on {:?}", label.annotator, printable(&label.task, 80));
        let stored = self.series.values().flat_map(Series::labels).find(|other| other.id == label.id);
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
        let change = match self.series_mut(&label).current() {
            None => RowChange::New(label.ruling.clone()),
            Some((_, current)) if current.made > label.made => RowChange::AddedToHistory,
            Some((_, current)) => RowChange::Replaces { old: current.ruling.clone(), new: label.ruling.clone() },
        };
        self.added.push(label.clone());
        self.insert(label, true);
        change
    }

    fn insert(&mut self, label: Label, is_seen: bool) {
        let id = label.id.clone();
        let position = self.series_mut(&label).insert(label, is_seen);
        self.position_by_id.insert(id, position);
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
