//! Decides what each row of a sheet changes. Only what a person changed is a change, and an older sheet undoes nothing.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use uuid::Uuid;

use super::row::Row;
use crate::domain::label::{Annotation, Label, LabelOutcome};
use crate::files::spreadsheet::could_become;
use crate::store::trace::{EpisodeId, Run};
use crate::text::printable;

/// Some file systems keep a file's time only to this.
const FILE_TIME_PRECISION: SignedDuration = SignedDuration::from_secs(2);

pub enum Change {
    /// The run has it already.
    None,
    First(Annotation),
    Replaces {
        old: Annotation,
        new: Annotation,
    },
    /// It is added, and a later label stands.
    History,
    /// It is left out.
    Outdated {
        standing: Annotation,
    },
}

#[derive(Default)]
pub struct Merge {
    /// For each row.
    pub changes: Vec<Change>,
    pub added: Vec<Label>,
}

/// Labels of one series replace each other: a person's on an episode, or all its adjudications, which have no name.
type SeriesKey = ((EpisodeId, u32), Option<String>);

struct Merger<'a> {
    run: &'a Run,
    /// The oldest first.
    series: HashMap<SeriesKey, Vec<Label>>,
    ids: HashSet<String>,
    /// The ids of the labels that whoever filled in the sheet had before them.
    seen: HashSet<String>,
    /// By id: the note as an export has it, with any secret masked.
    masked_notes: OnceCell<HashMap<String, String>>,
    added: Vec<Label>,
}

fn key(label: &Label) -> SeriesKey {
    (label.episode(), Some(label.annotator.clone()).filter(|_| !label.adjudicates))
}

impl Merge {
    pub fn of(run: &Run, stored: &[Label], rows: &[Row]) -> Result<Self> {
        let seen = rows.iter().map(|row| row.label.id.clone()).collect();
        let (series, ids, masked_notes, added) = Default::default();
        let mut merger = Merger { run, series, ids, seen, masked_notes, added };
        stored.iter().for_each(|label| merger.insert(label.clone()));
        let mut changes = Vec::new();
        for row in rows {
            changes.push(merger.take(row).map_err(|error| error.context(row.place.to_string()))?);
        }
        // A sheet has a series' history too. Only its last word can be out of date.
        let last_rows =
            HashMap::<_, _>::from_iter(rows.iter().enumerate().map(|(index, row)| (key(&row.label), index)));
        for (key, index) in
            last_rows.into_iter().filter(|(_, index)| matches!(changes[*index], Change::None)).collect::<Vec<_>>()
        {
            let (series, row) = (&merger.series[&key], &rows[index]);
            if let Some(standing) = series.last().filter(|last| !merger.seen.contains(&last.id))
                && !is_same_verdict(&with_absent_columns(row, &standing.ruling), &standing.ruling)
            {
                changes[index] = Change::Outdated { standing: standing.ruling.clone() };
            }
        }
        Ok(Self { changes, added: merger.added })
    }
}

impl Merger<'_> {
    fn take(&mut self, row: &Row) -> Result<Change> {
        let label = &row.label;
        let earlier = self.series.get(&key(label)).map_or(&[][..], Vec::as_slice);
        let Some(standing) = earlier.last() else {
            ensure!(!self.ids.contains(&label.id), self.others_id(label));
            return Ok(self.add(label.clone()));
        };
        let said = Annotation { note: self.undamaged_note(row, earlier)?, ..label.ruling.clone() };
        if self.ids.contains(&label.id) {
            let place = earlier.iter().position(|other| other.id == label.id && other.annotator == label.annotator);
            return Ok(self.take_exported(row, said, place.with_context(|| self.others_id(label))?));
        }
        let Some(made) = row.made else {
            return Ok(match label.id.is_empty() {
                true => self.take_undated(row, said),
                false => self.add(Label { ruling: said, made: after(standing, label.made), ..label.clone() }),
            });
        };
        // Where the column of ids was deleted, a row is known by its time.
        let is_then =
            |other: &Label| label.id.is_empty() && other.annotator == label.annotator && made.could_be(other.made);
        let is_it =
            |other: &Label| is_then(other) && is_same_verdict(&with_absent_columns(row, &other.ruling), &other.ruling);
        let exact = earlier.iter().position(|other| is_it(other) && other.ruling.note == said.note);
        Ok(match exact.or(earlier.iter().rposition(is_it)).or(earlier.iter().rposition(is_then)) {
            Some(place) => {
                self.seen.insert(earlier[place].id.clone());
                self.take_exported(row, said, place)
            }
            None => self.add(Label { ruling: said, ..label.clone() }),
        })
    }

    /// For a row that was exported from the label at this place in its series. It is compared with that label, to find
    /// what the person changed, and then with the later ones, to find whether they knew of them.
    fn take_exported(&mut self, row: &Row, said: Annotation, place: usize) -> Change {
        let labels = &self.series[&key(&row.label)];
        let (exported, later) = (&labels[place], &labels[place + 1..]);
        let standing = later.last().unwrap_or(exported);
        let said = Annotation {
            note: if row.absent.contains(&"note") { exported.ruling.note.clone() } else { said.note },
            ..with_absent_columns(row, &exported.ruling)
        };
        let (has_new_verdict, has_new_note) =
            (!is_same_verdict(&said, &exported.ruling), said.note != exported.ruling.note);
        let wanted =
            Annotation { note: if has_new_note { &said.note } else { &standing.ruling.note }.clone(), ..said.clone() };
        if !(has_new_verdict || has_new_note) || wanted == standing.ruling {
            return Change::None;
        }
        // The same row may be edited and imported again and again.
        let are_its_edits =
            later.iter().all(|label| label.id.starts_with(&format!("{}.", exported.id))) && !is_older(row, standing);
        let is_first_said = |is_alike: fn(&Annotation, &Annotation) -> bool| {
            are_its_edits && !later.iter().any(|label| is_alike(&label.ruling, &said))
        };
        let is_unchanged_since = later.iter().all(|label| is_same_verdict(&label.ruling, &exported.ruling));
        let keeps_verdict = is_same_verdict(&said, &standing.ruling) && standing.annotator == row.label.annotator;
        let may_set_verdict = has_new_verdict
            && (self.seen.contains(&standing.id)
                || is_unchanged_since && !row.label.adjudicates
                || is_first_said(is_same_verdict) && !undoes_unseen(&said, &exported.ruling, &standing.ruling));
        let may_set_note = wanted.note == standing.ruling.note
            || standing.ruling.note == exported.ruling.note
            || is_first_said(|a, b| a.note == b.note);
        if !((keeps_verdict || may_set_verdict) && may_set_note) {
            return Change::Outdated { standing: standing.ruling.clone() };
        }
        let id = format!("{}.{}", exported.id, &Uuid::new_v4().simple().to_string()[..8]);
        let (blind, made) = (keeps_verdict && standing.blind, after(standing, row.saved));
        self.add(Label { id, ruling: wanted, blind, made, ..row.label.clone() })
    }

    /// For a row with no id and no time. If it repeats a stored label that no other row has, it is that label, wherever
    /// a sort has put it. A further repeat changes the label back, but only in a sheet that also has the standing one.
    fn take_undated(&mut self, row: &Row, said: Annotation) -> Change {
        let labels = self.series.get(&key(&row.label)).map_or(&[][..], Vec::as_slice);
        let Some(standing) = labels.last() else { return self.add(row.label.clone()) };
        let repeats = |label: &Label| {
            label.annotator == row.label.annotator
                && is_same_verdict(&with_absent_columns(row, &label.ruling), &label.ruling)
        };
        let is_it = |label: &&Label| repeats(label) && (said.note.is_empty() || said.note == label.ruling.note);
        let unclaimed = labels.iter().rev().filter(|label| !self.seen.contains(&label.id)).find(is_it);
        if let Some(label) = unclaimed.or(Some(standing).filter(is_it)) {
            self.seen.insert(label.id.clone());
            return Change::None;
        }
        let goes_back = !repeats(standing) && labels.iter().any(repeats);
        if goes_back && !self.seen.contains(&standing.id) || is_older(row, standing) {
            return Change::Outdated { standing: standing.ruling.clone() };
        }
        let verdict = if repeats(standing) { standing.ruling.clone() } else { said.clone() };
        let ruling = Annotation { note: said.note, ..verdict };
        self.add(Label { ruling, made: after(standing, row.saved), ..row.label.clone() })
    }

    /// The note of one of these labels, if the row's is only what saving or masking has made of that.
    fn undamaged_note(&self, row: &Row, earlier: &[Label]) -> Result<String> {
        let note = &row.label.ruling.note;
        let own_first = || earlier.iter().filter(|label| label.id == row.label.id).chain(earlier.iter().rev());
        let mut found = own_first().find(|label| could_become(&label.ruling.note, note));
        if found.is_none() && !note.is_empty() {
            if self.masked_notes.get().is_none() {
                let labels = self.run.masked()?.labels()?;
                _ = self.masked_notes.set(labels.into_iter().map(|label| (label.id, label.ruling.note)).collect());
            }
            let masked = |label: &Label| self.masked_notes.get()?.get(&label.id);
            found = own_first().find(|label| masked(label).is_some_and(|masked| could_become(masked, note)));
        }
        Ok(found.map_or(note, |label| &label.ruling.note).clone())
    }

    fn others_id(&self, label: &Label) -> String {
        let whose = |label: &Label| format!("{:?} on {:?}", label.annotator, printable(&label.task, 80));
        let stored = self.series.values().flatten().find(|other| other.id == label.id).map(whose).unwrap_or_default();
        format!(
            "the run has its id for another person, role or episode: it is by {stored}, and the row is by {}. \
            If saving has damaged the row, mend it. If it is a new label, clear its id",
            whose(label)
        )
    }

    fn add(&mut self, mut label: Label) -> Change {
        if label.id.is_empty() {
            label.id = Uuid::new_v4().to_string();
        }
        let change = match self.series.get(&key(&label)).and_then(|series| series.last()) {
            None => Change::First(label.ruling.clone()),
            Some(standing) if standing.made > label.made => Change::History,
            Some(standing) => Change::Replaces { old: standing.ruling.clone(), new: label.ruling.clone() },
        };
        self.seen.insert(label.id.clone());
        self.added.push(label.clone());
        self.insert(label);
        change
    }

    fn insert(&mut self, label: Label) {
        self.ids.insert(label.id.clone());
        let labels = self.series.entry(key(&label)).or_default();
        labels.insert(labels.partition_point(|earlier| earlier.made <= label.made), label);
    }
}

/// Whether the row's file was saved before that label was made.
fn is_older(row: &Row, label: &Label) -> bool {
    label.made.duration_since(row.saved) > FILE_TIME_PRECISION
}

/// `time`, or else the next moment after that label, so that the order of the two does not rest on that of a sheet's rows.
fn after(label: &Label, time: Timestamp) -> Timestamp {
    time.max(label.made.checked_add(SignedDuration::from_micros(1)).unwrap_or(label.made))
}

/// Whether a field that the person left as it was exported would undo a later change to it.
fn undoes_unseen(said: &Annotation, exported: &Annotation, standing: &Annotation) -> bool {
    let undoes = |is_same: fn(&Annotation, &Annotation) -> bool| is_same(said, exported) && !is_same(said, standing);
    let keeps_outcome = said.outcome == standing.outcome;
    undoes(|a, b| a.outcome == b.outcome)
        || keeps_outcome && (undoes(|a, b| a.primary == b.primary) || undoes(|a, b| a.step == b.step))
}

/// All but the note.
fn is_same_verdict(a: &Annotation, b: &Annotation) -> bool {
    (a.outcome, a.primary, &a.secondary, a.step) == (b.outcome, b.primary, &b.secondary, b.step)
}

/// A column that was deleted clears nothing, so the row's ruling takes those fields from `base`.
fn with_absent_columns(row: &Row, base: &Annotation) -> Annotation {
    let mut ruling = row.label.ruling.clone();
    let lacks = |field| row.absent.contains(&field) && row.label.ruling.outcome == base.outcome;
    if lacks("primary") {
        ruling.primary = base.primary;
    }
    if lacks("secondary") && ruling.outcome == LabelOutcome::Failure && ruling.primary.is_some() {
        ruling.secondary = Vec::from_iter(base.secondary.iter().copied().filter(|code| Some(*code) != ruling.primary));
    }
    if lacks("step") {
        ruling.step = base.step;
    }
    ruling
}
