//! This module reads one row of a file as a label of one of a run's episodes. It does not decide whether that label is
//! new.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};

use super::columns::LabelColumn;
use super::sheet::{RowLocation, SheetRow};
use super::values;
use crate::domain::label::{Annotation, Label, LabelOutcome, annotator_name};
use crate::files::spreadsheet::{self, OriginalTexts, WrittenTime, could_be_resaved_as};
use crate::store::trace::{EpisodeId, Run};
use crate::text::printable;

/// A label's time may be this far in the future, because the clocks of two machines differ.
const MAX_CLOCK_DRIFT: SignedDuration = SignedDuration::from_mins(5);
const EXPECTED_TIME: &str = "a time with the year first, like 2027-05-07 09:00";
const EXPECTED_OUTCOME: &str = "1, 성공 or O; 0, 실패 or X; or 2, 수행불가 or not executable";

pub struct LabelRow {
    pub location: RowLocation,
    /// The label's id is empty if the row has none. If the row states no time, the label has the file's.
    pub label: Label,
    /// The time that the row states. It is `None` too if the run already has a label with the row's id.
    pub made: Option<WrittenTime>,
    /// When the row's file was saved.
    pub saved: Timestamp,
    /// Those of the columns `primary`, `secondary`, `step` and `note` that the file does not have.
    pub absent_columns: Vec<LabelColumn>,
}

pub struct RowReader<'a> {
    run: &'a Run,
    saved: Timestamp,
    stored_by_id: HashMap<&'a str, &'a Label>,
    tasks: NameResolver<'a>,
    annotators: NameResolver<'a>,
    /// A cache of the episodes that were looked up. It has `None` for an episode that is not finished.
    final_attempts: HashMap<EpisodeId, Option<FinalAttempt>>,
}

#[derive(Clone, Copy)]
struct FinalAttempt {
    number: u32,
    steps: usize,
}

impl<'a> RowReader<'a> {
    pub fn new(run: &'a Run, stored: &'a [Label], saved: Timestamp) -> Self {
        Self {
            run,
            saved,
            stored_by_id: stored.iter().map(|label| (label.id.as_str(), label)).collect(),
            tasks: NameResolver::new(run.manifest.planned.iter().map(|episode_id| episode_id.task.as_str())),
            annotators: NameResolver::new(stored.iter().map(|label| label.annotator.as_str())),
            final_attempts: HashMap::new(),
        }
    }

    /// Returns `None` for a row that has no outcome yet.
    pub fn read(&mut self, cells: &SheetRow) -> Result<Option<LabelRow>> {
        ensure!(cells.has_column(LabelColumn::Outcome), "outcome is missing");
        let Some(outcome) = cells.parse(LabelColumn::Outcome, EXPECTED_OUTCOME, values::outcome)? else {
            return Ok(None);
        };
        let id = cells.text(LabelColumn::Id).unwrap_or_default();
        // This is the stored label that the row was exported from.
        let exported = self.stored_by_id.get(id).copied();

        let written_task = spreadsheet::id_from_text(cells.required_text(LabelColumn::Task)?);
        let task = self.tasks.resolve(written_task, exported.map(|label| label.task.as_str()))?;
        let written_annotator = annotator_name(cells.required_text(LabelColumn::Annotator)?)?;
        let annotator = self.annotators.resolve(&written_annotator, exported.map(|label| label.annotator.as_str()))?;
        let repeat = cells.number(LabelColumn::Repeat)?.or(exported.map(|label| label.repeat)).unwrap_or(1);
        let episode_id = EpisodeId { task, repeat };
        // The run knows when its own labels were made, whatever a spreadsheet has done to those cells.
        let made = if exported.is_some() { None } else { self.stated_time(cells, &episode_id)? };

        let final_attempt = self.final_attempt(&episode_id)?;
        let stated_attempt = cells.number(LabelColumn::Attempt)?.or(exported.map(|label| label.attempt));
        let attempt = stated_attempt.unwrap_or(final_attempt.number);
        ensure!((1..=final_attempt.number).contains(&attempt), "that episode has no attempt {attempt}");
        // Only the final attempt's number of steps is known.
        let max_step = if attempt == final_attempt.number { final_attempt.steps } else { usize::MAX };

        let annotation = read_annotation(cells, outcome)?;
        let adjudicates = cells.boolean(LabelColumn::Adjudicates)?.or(exported.map(|label| label.adjudicates));
        let label = Label {
            id: id.to_owned(),
            task: episode_id.task,
            repeat,
            attempt,
            annotator,
            adjudicates: adjudicates.unwrap_or_default(),
            ruling: annotation.validated(max_step)?,
            blind: cells.boolean(LabelColumn::Blind)?.unwrap_or_default(),
            made: made.map_or(self.saved, |made| made.start.min(Timestamp::now())),
        };
        let optional_columns = [LabelColumn::Primary, LabelColumn::Secondary, LabelColumn::Step, LabelColumn::Note];
        let absent_columns = optional_columns.into_iter().filter(|column| !cells.has_column(*column)).collect();
        Ok(Some(LabelRow { location: cells.location.clone(), label, made, saved: self.saved, absent_columns }))
    }

    /// Returns the time at which the row says that its label was made. A row from another run is refused.
    fn stated_time(&self, cells: &SheetRow, episode_id: &EpisodeId) -> Result<Option<WrittenTime>> {
        let expected_start = format!("when the run began: {EXPECTED_TIME}");
        if let Some(run_start) = cells.parse(LabelColumn::Run, &expected_start, WrittenTime::parse)? {
            let runs = [self.run, self.run.shard_of(episode_id)];
            ensure!(
                runs.iter().any(|run| run_start.could_be(run.manifest.created)),
                "it is a label of another run, so it is about a different episode of that task"
            );
        }
        let made = cells.parse(LabelColumn::Made, EXPECTED_TIME, WrittenTime::parse)?;
        ensure!(
            made.is_none_or(|made| made.start.duration_since(Timestamp::now()) < MAX_CLOCK_DRIFT),
            "made is in the future, so it would override later labels. Korean time ends in +09:00, not Z"
        );
        Ok(made)
    }

    fn final_attempt(&mut self, episode_id: &EpisodeId) -> Result<FinalAttempt> {
        if !self.final_attempts.contains_key(episode_id) {
            let episode = self.run.episode(episode_id)?;
            let attempt = episode.map(|episode| FinalAttempt { number: episode.attempt, steps: episode.totals.steps });
            self.final_attempts.insert(episode_id.clone(), attempt);
        }
        self.final_attempts[episode_id]
            .with_context(|| format!("the run has no finished episode of {}", printable(&episode_id.task, 80)))
    }
}

fn read_annotation(cells: &SheetRow, outcome: LabelOutcome) -> Result<Annotation> {
    let primary = cells.parse(LabelColumn::Primary, "one of F0 to F8", values::one_failure_code)?;
    let secondary = cells.parse(LabelColumn::Secondary, "codes from F0 to F8", values::failure_codes)?;
    Ok(Annotation {
        outcome,
        primary,
        secondary: secondary.unwrap_or_default(),
        step: cells.number(LabelColumn::Step)?.map(|step| step as usize),
        note: cells.text(LabelColumn::Note).unwrap_or_default().to_owned(),
    })
}

/// Finds which of a run's task ids, or which of its annotators' names, a cell means. A spreadsheet may have turned
/// `007` into `7`, or `3-1` into a date.
struct NameResolver<'a> {
    known: BTreeSet<&'a str>,
    /// The same names. Most files have no converted cell, so this is built when it is first needed.
    originals: OnceCell<OriginalTexts>,
    /// A cache of the names that were found for cells that are not a known name.
    resolved: HashMap<String, String>,
}

impl<'a> NameResolver<'a> {
    fn new(known: impl Iterator<Item = &'a str>) -> Self {
        Self { known: known.collect(), originals: OnceCell::new(), resolved: HashMap::new() }
    }

    /// Returns the known name that the cell means, or else the cell's own text. `exported` is the name that the row had
    /// when it was exported, if that is known.
    fn resolve(&mut self, cell: &str, exported: Option<&str>) -> Result<String> {
        if let Some(name) = exported.filter(|name| could_be_resaved_as(name, cell)) {
            return Ok(name.to_owned());
        }
        if self.known.contains(cell) {
            return Ok(cell.to_owned());
        }
        if let Some(name) = self.resolved.get(cell) {
            return Ok(name.clone());
        }
        let candidates = self.originals.get_or_init(|| self.known.iter().copied().collect()).of(cell);
        ensure!(
            candidates.len() < 2,
            "{cell:?} could be any of {}; format the column as text, and type it again",
            printable(&format!("{candidates:?}"), 300)
        );
        let name = candidates.first().copied().unwrap_or(cell).to_owned();
        self.resolved.insert(cell.to_owned(), name.clone());
        Ok(name)
    }
}
