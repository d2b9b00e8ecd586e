//! Counts how many drafts were accepted: by gate, by attempt and by failure mode.

use std::path::PathBuf;

use anyhow::Result;
use comfy_table::CellAlignment;
use serde::Serialize;
use strum::VariantArray;

use super::attempt::{DraftAttempt, MAX_ATTEMPTS};
use super::candidate::{DraftRecord, Gate};
use super::output::{OutputFolder, QUESTIONS_FILE};
use super::seeds::Seed;
use crate::domain::taxonomy::{self, FailureCode};
use crate::eval::report::plain_table;
use crate::store::trace::Spending;
use crate::text::dollars;

/// A summary of all the drafts in the folder. An undecided draft is left out of every rate that it could still change.
#[derive(Serialize)]
pub struct SynthSummary {
    /// The file of accepted questions.
    pub questions: PathBuf,
    /// The seeds that have a question, out of those that have one or have used every attempt.
    pub seeds: PassRate,
    pub drafts: PassRate,
    /// How many of this command's seeds can still get a question.
    pub open_seeds: usize,
    /// How many drafts are undecided.
    pub undecided: usize,
    /// Each gate's rate is out of the drafts that reached it.
    pub by_gate: Vec<PassRate>,
    pub by_attempt: Vec<PassRate>,
    /// The drafts are grouped by the failure mode that they aim at.
    pub by_mode: Vec<PassRate>,
    pub spending: Spending,
}

#[derive(Serialize)]
pub struct PassRate {
    name: String,
    tried: usize,
    pub passed: usize,
    rate: Option<f64>,
}

impl PassRate {
    fn new(name: impl ToString, tried: usize, passed: usize) -> Self {
        let rate = (tried > 0).then(|| passed as f64 / tried as f64);
        Self { name: name.to_string(), tried, passed, rate }
    }

    /// Returns the rate of acceptance among the decided drafts that `is_counted` selects.
    fn accepted(name: impl ToString, records: &[DraftRecord], is_counted: impl Fn(&DraftRecord) -> bool) -> Self {
        let decided: Vec<_> = records.iter().filter(|record| record.is_decided() && is_counted(record)).collect();
        Self::new(name, decided.len(), decided.iter().filter(|record| record.is_accepted()).count())
    }

    fn of_gate(gate: Gate, earlier_gates: usize, records: &[DraftRecord]) -> Self {
        let passed = records.iter().filter(|record| record.gates_passed > earlier_gates).count();
        let failed =
            records.iter().filter(|record| record.gates_passed == earlier_gates && record.is_decided()).count();
        Self::new(gate, passed + failed, passed)
    }
}

impl SynthSummary {
    pub fn of(output: &OutputFolder, seeds: &[Seed]) -> Result<Self> {
        let records = output.records()?;
        let is_attempt = |record: &DraftRecord, number: usize| record.id.ends_with(&format!("-{number}"));
        let finishes_its_seed = |record: &DraftRecord| record.is_accepted() || is_attempt(record, MAX_ATTEMPTS);
        let is_open =
            |seed: &&Seed| (1..=MAX_ATTEMPTS).any(|number| DraftAttempt::if_due(seed, number, &records).is_some());
        let gate_rate = |(index, gate): (usize, &Gate)| PassRate::of_gate(*gate, index, &records);
        let attempt_rate = |number| PassRate::accepted(number, &records, |record| is_attempt(record, number));
        let mode_rate = |mode: FailureCode| {
            PassRate::accepted(mode, &records, |record| record.draft.as_ref().is_some_and(|draft| draft.mode == mode))
        };
        Ok(Self {
            questions: output.folder.join(QUESTIONS_FILE),
            seeds: PassRate::accepted("seeds", &records, finishes_its_seed),
            drafts: PassRate::accepted("drafts", &records, |_| true),
            open_seeds: seeds.iter().filter(is_open).count(),
            undecided: records.iter().filter(|record| !record.is_decided()).count(),
            by_gate: Gate::VARIANTS.iter().enumerate().map(gate_rate).collect(),
            by_attempt: (1..=MAX_ATTEMPTS).map(attempt_rate).collect(),
            by_mode: taxonomy::target_modes().into_iter().map(mode_rate).filter(|rate| rate.tried > 0).collect(),
            spending: output.spending()?,
        })
    }

    /// Returns the summary as a table for the terminal.
    pub fn text(&self) -> String {
        let groups = [
            ("", std::slice::from_ref(&self.seeds)),
            ("", std::slice::from_ref(&self.drafts)),
            ("gate ", &self.by_gate),
            ("attempt ", &self.by_attempt),
            ("mode ", &self.by_mode),
        ];
        let mut table = plain_table(&["", "tried", "passed", "rate"]);
        for (prefix, rates) in groups {
            for PassRate { name, tried, passed, rate } in rates {
                let percent = rate.map_or("-".to_owned(), |rate| format!("{:.1}%", 100.0 * rate));
                table.add_row([format!("{prefix}{name}"), tried.to_string(), passed.to_string(), percent]);
            }
        }
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        let cost = self.spending.cost.map(|cost| format!(" They cost {}.", dollars(cost))).unwrap_or_default();
        let file = self.questions.display();
        format!("{}\n\nModel-written questions in {file}: {}.{cost}", table.trim_fmt(), self.drafts.passed)
    }
}
