//! A *series* is a list of labels that replace each other, and its latest label is the *current* one. This module finds
//! labels in a series without reading all of it. It does not know what a row of a sheet may change.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, Range};

use jiff::Timestamp;

use crate::domain::label::{Label, LabelOutcome};
use crate::files::spreadsheet::{OriginalTexts, WrittenTime};
use crate::store::trace::EpisodeId;

/// Identifies a series: one person's labels of one attempt at an episode, or all the adjudications of that attempt.
#[derive(PartialEq, Eq, Hash)]
pub struct SeriesKey {
    attempt: (EpisodeId, u32),
    /// This is `None` for the adjudications, which replace each other whoever made them.
    annotator: Option<String>,
}

impl SeriesKey {
    pub fn of(label: &Label) -> Self {
        let annotator = if label.adjudicates { None } else { Some(label.annotator.clone()) };
        Self { attempt: label.attempt_key(), annotator }
    }
}

/// A label's place in its series. Labels are in order of time, and then in the order in which they were inserted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    made: Timestamp,
    number: usize,
}

impl Position {
    const FIRST: Self = Self { made: Timestamp::MIN, number: 0 };
    const LAST: Self = Self { made: Timestamp::MAX, number: usize::MAX };
}

#[derive(Default)]
pub struct Series {
    labels: BTreeMap<Position, Box<Label>>,
    pub notes: NoteIndex,
    /// The notes that an export changes by masking a secret, as it has them.
    pub masked_notes: NoteIndex,
    /// The labels that are not in the sheet, by outcome and note. Each is also here with an empty note.
    unseen: BTreeSet<(LabelOutcome, String, Position)>,
}

impl Series {
    /// A label is *seen* if it is in the sheet, so that whoever filled the sheet in could see it.
    pub fn insert(&mut self, label: Label, is_seen: bool) -> Position {
        let position = Position { made: label.made, number: self.labels.len() };
        self.notes.insert(&label.ruling.note, position);
        if !is_seen {
            self.unseen.extend(unseen_entries(&label, position));
        }
        self.labels.insert(position, Box::new(label));
        position
    }

    pub fn current(&self) -> Option<(Position, &Label)> {
        self.labels.last_key_value().map(|(position, label)| (*position, label.as_ref()))
    }

    pub fn get(&self, position: Position) -> Option<&Label> {
        self.labels.get(&position).map(Box::as_ref)
    }

    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.labels.values().map(Box::as_ref)
    }

    pub fn after(&self, position: Position) -> impl Iterator<Item = &Label> {
        self.labels.range(position..).skip(1).map(|(_, label)| label.as_ref())
    }

    /// Returns the labels that may have been made at this time, the latest first.
    pub fn made_at(&self, made: WrittenTime) -> impl Iterator<Item = Position> {
        positions_at(made).flat_map(|range| self.labels.range(range)).rev().map(|(position, _)| *position)
    }

    pub fn is_seen(&self, position: Position) -> bool {
        !self.unseen.contains(&(self[position].ruling.outcome, String::new(), position))
    }

    pub fn mark_seen(&mut self, position: Position) {
        for entry in unseen_entries(&self[position], position) {
            self.unseen.remove(&entry);
        }
    }

    /// Returns the unseen labels with this outcome and note, the latest first. An empty note stands for any note.
    pub fn unseen(&self, outcome: LabelOutcome, note: &str) -> impl Iterator<Item = Position> {
        let entry = |position| (outcome, note.to_owned(), position);
        self.unseen.range(entry(Position::FIRST)..=entry(Position::LAST)).rev().map(|(_, _, position)| *position)
    }
}

impl Index<Position> for Series {
    type Output = Label;

    fn index(&self, position: Position) -> &Label {
        &self.labels[&position]
    }
}

fn unseen_entries(label: &Label, position: Position) -> [(LabelOutcome, String, Position); 2] {
    [label.ruling.note.clone(), String::new()].map(|note| (label.ruling.outcome, note, position))
}

fn positions_at(made: WrittenTime) -> impl DoubleEndedIterator<Item = Range<Position>> {
    let first_at = |made| Position { made, number: 0 };
    made.moments().map(move |moments| first_at(moments.start)..first_at(moments.end))
}

/// The labels of one series, by their notes.
#[derive(Default)]
pub struct NoteIndex {
    originals: OriginalTexts,
    positions: BTreeSet<(String, Position)>,
}

impl NoteIndex {
    pub fn insert(&mut self, note: &str, position: Position) {
        self.originals.insert(note);
        self.positions.insert((note.to_owned(), position));
    }

    /// Returns a label whose note a spreadsheet could have saved as this cell: `preferred`, or else the latest.
    pub fn find_original(&self, cell: &str, preferred: Option<Position>) -> Option<Position> {
        let notes = self.originals.of(cell);
        let has_one_of_them =
            |position: &Position| notes.iter().any(|note| self.positions.contains(&(note.to_string(), *position)));
        let latest_with = |note: &&str| self.with_note(note, Position::FIRST..Position::LAST).next_back();
        preferred.filter(has_one_of_them).or_else(|| notes.iter().filter_map(latest_with).max())
    }

    /// Returns the labels with exactly this note that may have been made at this time, the earliest first.
    pub fn made_at(&self, made: WrittenTime, note: &str) -> impl Iterator<Item = Position> {
        positions_at(made).flat_map(move |range| self.with_note(note, range))
    }

    fn with_note(&self, note: &str, range: Range<Position>) -> impl DoubleEndedIterator<Item = Position> + use<'_> {
        let entries = (note.to_owned(), range.start)..(note.to_owned(), range.end);
        self.positions.range(entries).map(|(_, position)| *position)
    }
}
