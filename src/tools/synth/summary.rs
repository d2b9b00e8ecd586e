//! How many drafts were accepted: by gate, by attempt and by mode.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::gates::Gate;
use super::output::{Output, QUESTIONS, Ruled};
use super::seeds::Seed;
use super::{ATTEMPTS, Turn};
use crate::domain::taxonomy;
use crate::eval::report::plain_table;
use crate::store::trace::Spending;
use crate::text::dollars;

/// Of all the drafts in the folder. An undecided one is in no rate that its result could change.
#[derive(Serialize)]
pub struct Summary {
    pub questions: PathBuf,
    /// Those that have a question, of those that have one or have used every attempt.
    pub seeds: Rate,
    pub drafts: Rate,
    /// This command's seeds that can still get a question.
    pub open_seeds: usize,
    pub undecided: usize,
    /// Each of the drafts that reached it.
    pub by_gate: Vec<Rate>,
    pub by_attempt: Vec<Rate>,
    /// By the mode that a draft aims at.
    pub by_mode: Vec<Rate>,
    pub spending: Spending,
}

#[derive(Serialize)]
pub struct Rate {
    name: String,
    tried: usize,
    pub passed: usize,
    rate: Option<f64>,
}

impl Rate {
    fn of(name: impl ToString, results: impl Iterator<Item = bool>) -> Self {
        let (tried, passed) = results.fold((0, 0), |(tried, passed), has| (tried + 1, passed + usize::from(has)));
        Self { name: name.to_string(), tried, passed, rate: (tried > 0).then(|| passed as f64 / tried as f64) }
    }
}

impl Summary {
    pub fn of(output: &Output, seeds: &[Seed]) -> Result<Self> {
        let ruled = output.rulings()?;
        let results = |name: String, is_counted: &dyn Fn(&Ruled) -> bool| {
            Rate::of(name, ruled.iter().filter(|each| is_counted(each)).filter_map(|each| each.is_accepted))
        };
        let is_attempt = |each: &Ruled, attempt: usize| each.id.ends_with(&format!("-{attempt}"));
        let gate = |(index, gate): (usize, &Gate)| {
            let met =
                ruled.iter().filter(|each| each.passed > index || (each.passed == index && each.is_accepted.is_some()));
            Rate::of(gate.name(), met.map(|each| each.passed > index))
        };
        let mode =
            |code| results(format!("{code}"), &|each| each.draft.as_ref().is_some_and(|draft| draft.mode == code));
        Ok(Self {
            questions: output.folder.join(QUESTIONS),
            seeds: results("seeds".to_owned(), &|each| each.is_accepted == Some(true) || is_attempt(each, ATTEMPTS)),
            drafts: results("drafts".to_owned(), &|_| true),
            open_seeds: seeds
                .iter()
                .filter(|seed| (1..=ATTEMPTS).any(|attempt| Turn::of(seed, attempt, &ruled).is_some()))
                .count(),
            undecided: ruled.iter().filter(|each| each.is_accepted.is_none()).count(),
            by_gate: Gate::ALL.iter().enumerate().map(gate).collect(),
            by_attempt: (1..=ATTEMPTS)
                .map(|attempt| results(attempt.to_string(), &|each| is_attempt(each, attempt)))
                .collect(),
            by_mode: taxonomy::aims().into_iter().map(mode).filter(|rate| rate.tried > 0).collect(),
            spending: output.spending()?,
        })
    }

    pub fn text(&self) -> String {
        let mut table = plain_table(&["", "tried", "passed", "rate"]);
        let groups = [("gate ", &self.by_gate), ("attempt ", &self.by_attempt), ("mode ", &self.by_mode)];
        let grouped = groups.into_iter().flat_map(|(kind, rates)| rates.iter().map(move |rate| (kind, rate)));
        for (kind, Rate { name, tried, passed, rate }) in
            [("", &self.seeds), ("", &self.drafts)].into_iter().chain(grouped)
        {
            let rate = rate.map_or("-".to_owned(), |rate| format!("{:.1}%", 100.0 * rate));
            table.add_row([format!("{kind}{name}"), tried.to_string(), passed.to_string(), rate]);
        }
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(comfy_table::CellAlignment::Right));
        let cost = self.spending.cost.map(|cost| format!(" They cost {}.", dollars(cost))).unwrap_or_default();
        format!(
            "{}\n\nModel-written questions in {}: {}.{cost}",
            table.trim_fmt(),
            self.questions.display(),
            self.drafts.passed
        )
    }
}
