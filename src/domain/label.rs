//! A person's ruling on an episode, and what several people's come to. A program's is a verdict, and the two never mix.

use std::fmt;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::domain::taxonomy::Code;

const LONGEST_NOTE: usize = 10_000;
const LONGEST_NAME: usize = 40;

/// One entry of an episode's history. A change of mind is a new one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// Chosen by whoever makes it, so that sending it twice stores it once.
    pub id: String,
    pub task: String,
    pub repeat: u32,
    /// An episode that is done again needs new labels.
    pub attempt: u32,
    pub annotator: String,
    /// It settles a disagreement, and is no opinion of its own.
    pub adjudicates: bool,
    #[serde(flatten)]
    pub ruling: Annotation,
    /// Its maker had been shown no verdict, no model's name and no other label.
    pub blind: bool,
    pub made: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    pub outcome: LabelOutcome,
    pub primary: Option<Code>,
    #[serde(default)]
    pub secondary: Vec<Code>,
    /// The first that went wrong.
    pub step: Option<usize>,
    #[serde(default)]
    pub note: String,
}

/// With Online-Mind2Web's numbers.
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
    /// For an episode of this many steps.
    pub fn checked(mut self, steps: usize) -> Result<Self> {
        let has_modes = self.primary.is_some() || !self.secondary.is_empty();
        ensure!(self.outcome == LabelOutcome::Failure || !has_modes, "only a failure has modes");
        ensure!(self.primary.is_some() || !has_modes, "secondary modes need a primary one");
        ensure!(self.step.is_none_or(|step| step <= steps), "the episode has only {steps} steps");
        ensure!(self.note.chars().count() <= LONGEST_NOTE, "the note is over {LONGEST_NOTE} characters");
        self.secondary.sort();
        self.secondary.dedup();
        self.secondary.retain(|code| Some(*code) != self.primary);
        Ok(Self { note: crate::text::nfc(self.note.trim()), ..self })
    }
}

impl fmt::Display for Annotation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.outcome.name())?;
        self.primary.iter().chain(&self.secondary).try_for_each(|code| write!(f, " {code}"))?;
        if let Some(step) = self.step {
            write!(f, " at step {step}")?;
        }
        if self.note.is_empty() { Ok(()) } else { write!(f, " {:?}", crate::text::printable(&self.note, 60)) }
    }
}

pub fn annotator_name(typed: &str) -> Result<String> {
    let name = crate::text::one_line(&crate::text::nfc(typed));
    let is_fit = (1..=LONGEST_NAME).contains(&name.chars().count()) && !name.contains(char::is_control);
    ensure!(is_fit, "an annotator's name has 1 to {LONGEST_NAME} printable characters");
    Ok(name)
}

/// All of one episode's labels, the oldest first.
#[derive(Debug, Clone, Default, Serialize)]
pub struct History(Vec<Label>);

/// What people hold of an episode.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Settled {
    pub outcome: LabelOutcome,
    /// Absent if none was named, or while they differ on it.
    pub primary: Option<Code>,
}

impl History {
    pub fn add(&mut self, label: Label) {
        self.0.insert(self.0.partition_point(|earlier| earlier.made <= label.made), label);
    }

    pub fn all(&self) -> &[Label] {
        &self.0
    }

    /// Each person's first. Those are the independent ones, since a later one may follow what the first revealed.
    pub fn firsts(&self) -> Vec<&Label> {
        one_each(self.0.iter())
    }

    /// Each person's latest.
    pub fn current(&self) -> Vec<&Label> {
        one_each(self.0.iter().rev())
    }

    pub fn by(&self, annotator: &str) -> Option<&Label> {
        self.0.iter().rfind(|label| label.annotator == annotator && !label.adjudicates)
    }

    pub fn adjudication(&self) -> Option<&Label> {
        self.0.iter().rfind(|label| label.adjudicates)
    }

    /// The latest adjudication, or else what all agree on. A majority settles nothing.
    pub fn settled(&self) -> Option<Settled> {
        let labels = self.adjudication().map_or_else(|| self.current(), |label| vec![label]);
        let outcome = shared(labels.iter().map(|label| label.ruling.outcome))?;
        Some(Settled { outcome, primary: shared(labels.iter().filter_map(|label| label.ruling.primary)) })
    }

    /// No lead has ruled, and somebody changed their outcome when no longer blind.
    pub fn is_swayed(&self) -> bool {
        let is_changed = |(first, last): (&Label, &Label)| !last.blind && first.ruling.outcome != last.ruling.outcome;
        self.adjudication().is_none() && self.firsts().into_iter().zip(self.current()).any(is_changed)
    }

    /// On the outcome, or on the primary mode.
    pub fn is_disputed(&self) -> bool {
        let has_modes =
            || self.adjudication().is_none() && self.current().iter().any(|label| label.ruling.primary.is_some());
        !self.0.is_empty() && self.settled().is_none_or(|settled| settled.primary.is_none() && has_modes())
    }
}

fn one_each<'a>(labels: impl Iterator<Item = &'a Label>) -> Vec<&'a Label> {
    let mut opinions = Vec::from_iter(labels.filter(|label| !label.adjudicates));
    opinions.sort_by_key(|label| &label.annotator);
    opinions.dedup_by_key(|label| &label.annotator);
    opinions
}

fn shared<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}
