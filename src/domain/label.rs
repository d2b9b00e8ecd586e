//! A label is a person's ruling on an episode. This module also finds what several people agree on. A program's ruling
//! is a verdict, and the two are never mixed.

use std::fmt;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::taxonomy::FailureCode;
use crate::text::{nfc, one_line, printable};

const MAX_NOTE_CHARS: usize = 10_000;
const MAX_NAME_CHARS: usize = 40;

/// One entry in an episode's label history. A change of mind adds a new label.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// The sender chooses the id, so that a label that is sent twice is stored once.
    pub id: String,
    pub task: String,
    pub repeat: u32,
    /// An episode that is run again needs new labels.
    pub attempt: u32,
    pub annotator: String,
    /// The label settles a disagreement, and does not count as an independent opinion.
    pub adjudicates: bool,
    #[serde(flatten)]
    pub ruling: Annotation,
    /// The annotator had seen no verdict, no model name and no other label.
    pub blind: bool,
    pub made: Timestamp,
}

/// What an annotator says about an episode.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    pub outcome: LabelOutcome,
    pub primary: Option<FailureCode>,
    #[serde(default)]
    pub secondary: Vec<FailureCode>,
    /// The first step that went wrong.
    pub step: Option<usize>,
    #[serde(default)]
    pub note: String,
}

/// The outcome that a person gives an episode. The numbers are those of Online-Mind2Web.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LabelOutcome {
    Success = 1,
    Failure = 0,
    NotExecutable = 2,
}

impl LabelOutcome {
    pub const ALL: [Self; 3] = [Self::Success, Self::Failure, Self::NotExecutable];

    pub fn name(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Failure => "failure",
            Self::NotExecutable => "not executable",
        }
    }
}

impl Annotation {
    /// Validates the annotation for an episode with this many steps, and returns it normalised.
    pub fn validated(mut self, steps: usize) -> Result<Self> {
        let has_modes = self.primary.is_some() || !self.secondary.is_empty();
        ensure!(self.outcome == LabelOutcome::Failure || !has_modes, "only a failure has modes");
        ensure!(self.primary.is_some() || !has_modes, "secondary modes need a primary one");
        ensure!(self.step.is_none_or(|step| step <= steps), "the episode has only {steps} steps");
        ensure!(self.note.chars().count() <= MAX_NOTE_CHARS, "the note is over {MAX_NOTE_CHARS} characters");
        self.secondary.sort();
        self.secondary.dedup();
        self.secondary.retain(|code| Some(*code) != self.primary);
        Ok(Self { note: nfc(self.note.trim()), ..self })
    }
}

impl fmt::Display for Annotation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.outcome.name())?;
        for code in self.primary.iter().chain(&self.secondary) {
            write!(f, " {code}")?;
        }
        if let Some(step) = self.step {
            write!(f, " at step {step}")?;
        }
        if self.note.is_empty() { Ok(()) } else { write!(f, " {:?}", printable(&self.note, 60)) }
    }
}

/// Normalises an annotator's name, and fails if it is not valid.
pub fn annotator_name(typed: &str) -> Result<String> {
    let name = one_line(&nfc(typed));
    let is_valid = (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control);
    ensure!(is_valid, "an annotator's name has 1 to {MAX_NAME_CHARS} printable characters");
    Ok(name)
}

/// All of one episode's labels, the oldest first.
#[derive(Debug, Clone, Default, Serialize)]
pub struct LabelHistory(Vec<Label>);

/// What the annotators agree on for an episode, or what an adjudication decided.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Consensus {
    pub outcome: LabelOutcome,
    /// The primary failure mode. It is `None` if nobody named one, or while the annotators disagree on it.
    pub primary: Option<FailureCode>,
}

impl LabelHistory {
    pub fn add(&mut self, label: Label) {
        let position = self.0.partition_point(|earlier| earlier.made <= label.made);
        self.0.insert(position, label);
    }

    pub fn all(&self) -> &[Label] {
        &self.0
    }

    /// Returns each person's first label. Only these are independent, because a later label may be influenced by what
    /// was revealed after the first.
    pub fn first_labels(&self) -> Vec<&Label> {
        first_per_annotator(self.0.iter())
    }

    /// Returns each person's latest label.
    pub fn latest_labels(&self) -> Vec<&Label> {
        first_per_annotator(self.0.iter().rev())
    }

    pub fn latest_by(&self, annotator: &str) -> Option<&Label> {
        self.0.iter().rfind(|label| label.annotator == annotator && !label.adjudicates)
    }

    pub fn adjudication(&self) -> Option<&Label> {
        self.0.iter().rfind(|label| label.adjudicates)
    }

    /// Returns the latest adjudication, or else what all annotators agree on. A majority is not enough.
    pub fn consensus(&self) -> Option<Consensus> {
        let labels = match self.adjudication() {
            Some(label) => vec![label],
            None => self.latest_labels(),
        };
        let outcome = unanimous(labels.iter().map(|label| label.ruling.outcome))?;
        let primary = unanimous(labels.iter().filter_map(|label| label.ruling.primary));
        Some(Consensus { outcome, primary })
    }

    /// Returns whether somebody changed their outcome when they were no longer blind, and no lead has adjudicated.
    pub fn changed_after_unblinding(&self) -> bool {
        let is_changed = |(first, last): (&Label, &Label)| !last.blind && first.ruling.outcome != last.ruling.outcome;
        self.adjudication().is_none() && self.first_labels().into_iter().zip(self.latest_labels()).any(is_changed)
    }

    /// Returns whether the annotators disagree on the outcome or on the primary failure mode.
    pub fn is_disputed(&self) -> bool {
        let has_modes =
            || self.adjudication().is_none() && self.latest_labels().iter().any(|label| label.ruling.primary.is_some());
        !self.0.is_empty() && self.consensus().is_none_or(|settled| settled.primary.is_none() && has_modes())
    }
}

/// Returns each annotator's first label in this sequence, sorted by annotator. Adjudications are left out.
fn first_per_annotator<'a>(labels: impl Iterator<Item = &'a Label>) -> Vec<&'a Label> {
    let mut opinions = Vec::from_iter(labels.filter(|label| !label.adjudicates));
    opinions.sort_by_key(|label| &label.annotator);
    opinions.dedup_by_key(|label| &label.annotator);
    opinions
}

/// Returns the value that all of them share, if there is one.
fn unanimous<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}
