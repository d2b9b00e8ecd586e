//! Reads one row as a label of a run's episode, in the words and forms that people and spreadsheets give it.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::sheet::{Cells, Place};
use crate::domain::label::{Annotation, Label, LabelOutcome, annotator_name};
use crate::domain::taxonomy::Code;
use crate::files::spreadsheet::{self, WrittenTime, could_become};
use crate::store::trace::{EpisodeId, Run};
use crate::text::{fold, printable};

const CLOCK_DRIFT: SignedDuration = SignedDuration::from_mins(5);
const A_TIME: &str = "a time with the year first, like 2027-05-07 09:00";
/// Compared folded.
const OUTCOMES: [(LabelOutcome, &[&str]); 3] = [
    (LabelOutcome::Success, &["1", "success", "pass", "true", "성공", "정답", "통과", "o", "○", "◯", "⭕", "\u{110b}"]),
    (LabelOutcome::Failure, &["0", "failure", "fail", "false", "실패", "오답", "x", "×", "✕", "✗", "❌"]),
    (LabelOutcome::NotExecutable, &["2", "notexecutable", "수행불가", "실행불가", "수행불가능", "실행불가능"]),
];
const FLAGS: [(bool, &[&str]); 2] = [
    (true, &["true", "1", "yes", "y", "o", "○", "예", "네", "참"]),
    (false, &["false", "0", "no", "n", "x", "×", "아니오", "아니요", "거짓"]),
];

pub struct Row {
    pub place: Place,
    /// Its id is empty if the row has none. Without a time of its own, it was made when the file was saved.
    pub label: Label,
    pub made: Option<WrittenTime>,
    /// When its file was saved.
    pub saved: Timestamp,
    /// Those of `primary`, `secondary`, `step` and `note` for which the file has no column.
    pub absent: Vec<&'static str>,
}

pub struct RowReader<'a> {
    run: &'a Run,
    saved: Timestamp,
    by_id: HashMap<&'a str, &'a Label>,
    tasks: Names<'a>,
    annotators: Names<'a>,
    /// The final attempt's number and its steps.
    episodes: HashMap<EpisodeId, Option<(u32, usize)>>,
}

impl<'a> RowReader<'a> {
    pub fn new(run: &'a Run, stored: &'a [Label], saved: Timestamp) -> Self {
        Self {
            run,
            saved,
            by_id: stored.iter().map(|label| (label.id.as_str(), label)).collect(),
            tasks: Names::of(run.manifest.planned.iter().map(|episode_id| episode_id.task.as_str())),
            annotators: Names::of(stored.iter().map(|label| label.annotator.as_str())),
            episodes: HashMap::new(),
        }
    }

    /// Nothing for a row that is not filled in yet.
    pub fn read(&mut self, cells: &Cells) -> Result<Option<Row>> {
        ensure!(cells.has_column("outcome"), "outcome is missing");
        let wanted = "1, 성공 or O; 0, 실패 or X; or 2, 수행불가 or not executable";
        let Some(outcome) = cells.parse("outcome", wanted, outcome)? else { return Ok(None) };
        let id = cells.text("id").unwrap_or_default();
        let exported = self.by_id.get(id).copied();
        let needed = |field: &str| cells.text(field).with_context(|| format!("{field} is missing"));
        let task =
            self.tasks.meant_by(spreadsheet::id_from_text(needed("task")?), exported.map(|label| &*label.task))?;
        let annotator = self
            .annotators
            .meant_by(&annotator_name(needed("annotator")?)?, exported.map(|label| &*label.annotator))?;
        let episode_id =
            EpisodeId { task, repeat: number(cells, "repeat")?.or(exported.map(|label| label.repeat)).unwrap_or(1) };
        // The run knows when a label of its own was made, whatever a spreadsheet has done to those cells.
        let made = if exported.is_some() { None } else { self.made(cells, &episode_id)? };
        let (last_attempt, steps) = self.episode(&episode_id)?;
        let attempt = number(cells, "attempt")?.or(exported.map(|label| label.attempt)).unwrap_or(last_attempt);
        ensure!((1..=last_attempt).contains(&attempt), "that episode has no attempt {attempt}");
        let primary = cells.parse("primary", "one of F0 to F8", |text| <[_; 1]>::try_from(codes(text)?).ok())?;
        let ruling = Annotation {
            outcome,
            primary: primary.map(|[code]| code),
            secondary: cells.parse("secondary", "codes from F0 to F8", codes)?.unwrap_or_default(),
            step: number(cells, "step")?.map(|step| step as usize),
            note: cells.text("note").unwrap_or_default().to_owned(),
        };
        let flag = |field| cells.parse(field, "true or false", |text| word_of(&FLAGS, text));
        let label = Label {
            id: id.to_owned(),
            task: episode_id.task,
            repeat: episode_id.repeat,
            attempt,
            annotator,
            adjudicates: flag("adjudicates")?.or(exported.map(|label| label.adjudicates)).unwrap_or_default(),
            ruling: ruling.checked(if attempt == last_attempt { steps } else { usize::MAX })?,
            blind: flag("blind")?.unwrap_or_default(),
            made: made.map_or(self.saved, |made| made.start.min(Timestamp::now())),
        };
        let absent = ["primary", "secondary", "step", "note"].into_iter().filter(|field| !cells.has_column(field));
        Ok(Some(Row { place: cells.place.clone(), label, made, saved: self.saved, absent: absent.collect() }))
    }

    fn made(&self, cells: &Cells, episode_id: &EpisodeId) -> Result<Option<WrittenTime>> {
        let began = cells.parse("run", &format!("when the run began: {A_TIME}"), WrittenTime::parse)?;
        ensure!(
            began.is_none_or(|began| [self.run, self.run.home(episode_id)]
                .iter()
                .any(|run| began.could_be(run.manifest.created))),
            "it is a label of another run, whose episode of that task is not this one"
        );
        let made = cells.parse("made", A_TIME, WrittenTime::parse)?;
        ensure!(
            made.is_none_or(|made| made.start.duration_since(Timestamp::now()) < CLOCK_DRIFT),
            "made is in the future, so it would outrank later labels. Korean time ends in +09:00, not Z"
        );
        Ok(made)
    }

    fn episode(&mut self, episode_id: &EpisodeId) -> Result<(u32, usize)> {
        if !self.episodes.contains_key(episode_id) {
            let episode = self.run.episode(episode_id)?;
            self.episodes.insert(episode_id.clone(), episode.map(|episode| (episode.attempt, episode.totals.steps)));
        }
        self.episodes[episode_id]
            .with_context(|| format!("the run has no finished episode of {}", printable(&episode_id.task, 80)))
    }
}

/// The tasks or the annotators that a run has.
struct Names<'a> {
    known: BTreeSet<&'a str>,
    /// What each other cell has turned out to mean.
    found: HashMap<String, String>,
}

impl<'a> Names<'a> {
    fn of(known: impl Iterator<Item = &'a str>) -> Self {
        Self { known: known.collect(), found: HashMap::new() }
    }

    /// A spreadsheet may have made `7` of `007`, or a date of `3-1`. `exported` is what the row had, if that is known.
    fn meant_by(&mut self, cell: &str, exported: Option<&str>) -> Result<String> {
        if let Some(name) = exported.filter(|name| could_become(name, cell)).or(self.known.get(cell).copied()) {
            return Ok(name.to_owned());
        } else if let Some(name) = self.found.get(cell) {
            return Ok(name.clone());
        }
        let alike = Vec::from_iter(self.known.iter().copied().filter(|name| could_become(name, cell)));
        ensure!(alike.len() < 2, "{cell:?} could be any of {alike:?}; format the column as text, and type it again");
        let name = alike.first().copied().unwrap_or(cell).to_owned();
        self.found.insert(cell.to_owned(), name.clone());
        Ok(name)
    }
}

pub fn outcome(text: &str) -> Option<LabelOutcome> {
    word_of(&OUTCOMES, text)
}

fn number(cells: &Cells, field: &str) -> Result<Option<u32>> {
    cells.parse(field, "a whole number", |text| plain(text).parse().ok())
}

fn word_of<T: Copy>(words: &[(T, &[&str])], text: &str) -> Option<T> {
    let word = plain(text);
    words.iter().find(|(_, spellings)| spellings.contains(&word.as_str())).map(|(meaning, _)| *meaning)
}

/// Folded, and without the decimals that a spreadsheet gives a whole number.
fn plain(text: &str) -> String {
    let text = fold(text).replace(['_', '\u{fe0f}'], "");
    match text.split_once('.') {
        Some((whole, decimals)) if decimals.bytes().all(|digit| digit == b'0') => whole.to_owned(),
        _ => text,
    }
}

fn codes(text: &str) -> Option<Vec<Code>> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| serde_json::from_value(json!(fold(word).to_uppercase())).ok()).collect()
}
