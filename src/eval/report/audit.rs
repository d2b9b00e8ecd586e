//! Measures a judge model's errors on practice episodes whose true result is known. It does not call the model.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::document::{Block, TableRow, notes, table};
use super::numbers::{count_note, count_note_with, or_dash, percent, percent_range};
use super::render;
use super::stats::formulas::wilson;
use crate::datasets::flaws::{self, GroundTruth};
use crate::domain::taxonomy::{FailureCode, modes};
use crate::domain::verdict::{CHECK, JudgeId, MATCH, Verdict};
use crate::store::trace::{EpisodeId, Run};

#[derive(Serialize)]
pub struct Audit {
    pub model: String,
    pub judges: Vec<JudgeErrors>,
    /// For each true failure mode, how often the model gave each code as the primary mode.
    pub confusion: BTreeMap<FailureCode, BTreeMap<FailureCode, usize>>,
    pub unlabelled: usize,
    pub episodes: Vec<AuditedEpisode>,
}

#[derive(Serialize)]
pub struct JudgeErrors {
    pub name: String,
    /// Counted over the flawed episodes that the judge decided.
    pub false_passes: ErrorRate,
    /// Counted over the sound episodes that the judge decided.
    pub false_fails: ErrorRate,
    pub unjudged: usize,
}

#[derive(Serialize)]
pub struct ErrorRate {
    pub count: usize,
    pub of: usize,
    pub rate: Option<f64>,
    pub interval: Option<[f64; 2]>,
}

#[derive(Serialize)]
pub struct AuditedEpisode {
    pub id: String,
    #[serde(flatten)]
    pub truth: GroundTruth,
    /// Whether each judge passed the episode, by the judge's name.
    pub rulings: BTreeMap<String, Option<bool>>,
    /// The primary failure mode that the model gave.
    pub label: Option<FailureCode>,
}

/// Stores each episode's true result as a verdict. Every model then labels the same failures, from the same input.
pub fn store_true_results(run: &Run) -> Result<()> {
    let truths = flaws::ground_truths()?;
    for episode_id in &run.manifest.planned {
        if let Some(truth) = truths.get(&episode_id.task) {
            let success = Some(truth.mode.is_none());
            run.add_verdict(episode_id, &Verdict { judge: "construction".into(), success, ..Verdict::default() })?;
        }
    }
    Ok(())
}

impl Audit {
    /// `judges` are the judges to audit, including the labeller. If `only` names any tasks, the others are left out.
    pub fn of(runs: &[Run], model: &str, judges: &[&JudgeId], only: &[String]) -> Result<Self> {
        let mut truths = flaws::ground_truths()?;
        truths.retain(|id, _| only.is_empty() || only.contains(id));
        let mut episodes = Vec::new();
        for run in runs {
            for episode_id in &run.manifest.planned {
                if let Some(audited) = AuditedEpisode::read(run, episode_id, &truths, judges)? {
                    episodes.push(audited);
                }
            }
        }
        ensure!(!episodes.is_empty(), "no episode was played");

        let mut confusion = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (true_mode, label) in episodes.iter().filter_map(|episode| episode.truth.mode.zip(episode.label)) {
            *confusion.entry(true_mode).or_default().entry(label).or_default() += 1;
        }
        let unlabelled = episodes.iter().filter(|episode| !episode.is_sound() && episode.label.is_none()).count();
        let judges = judges.iter().filter_map(|judge| JudgeErrors::of(&judge.name, &episodes)).collect();
        Ok(Self { model: model.to_owned(), judges, confusion, unlabelled, episodes })
    }

    pub fn text(&self) -> String {
        let sound = self.episodes.iter().filter(|episode| episode.is_sound()).count();
        let flawed = self.episodes.len() - sound;
        let unseen_flaws = self.episodes.iter().filter(|episode| episode.has_flaw_hidden_from_webjudge()).count();
        let labelled: usize = self.confusion.values().flat_map(BTreeMap::values).sum();
        let right: usize = self.confusion.iter().filter_map(|(true_mode, labels)| labels.get(true_mode)).sum();
        render::terminal(&[
            Block::Heading(format!("Audit of {} on {sound} sound and {flawed} flawed practice episodes", self.model)),
            table("Success", self.judges.iter().map(JudgeErrors::row)),
            notes([count_note_with(
                "Of webjudge's false passes, episodes that are wrong only in the answer",
                unseen_flaws,
                "That method never sees the answer, with any model.",
            )]),
            table("True failure modes (rows) and the model's labels (columns)", self.confusion_rows()),
            notes([
                (labelled > 0).then(|| format!("The primary mode was right for {right} of {labelled}.")),
                count_note("Flawed episodes without a label", self.unlabelled),
            ]),
            table("The model's mistakes", self.episodes.iter().filter_map(AuditedEpisode::mistakes_row)),
        ])
    }

    fn confusion_rows(&self) -> impl Iterator<Item = TableRow> {
        self.confusion.iter().map(|(true_mode, labels)| {
            let mut row = TableRow::new().text("", true_mode);
            for mode in modes() {
                let count = labels.get(&mode.code).map_or("·".to_owned(), ToString::to_string);
                row = row.number(&mode.code.to_string(), count);
            }
            row
        })
    }
}

impl JudgeErrors {
    /// Returns `None` if this judge was not asked about any episode.
    fn of(name: &str, episodes: &[AuditedEpisode]) -> Option<Self> {
        let asked = Vec::from_iter(episodes.iter().filter(|episode| episode.rulings.contains_key(name)));
        if asked.is_empty() {
            return None;
        }
        let errors_among = |is_sound: bool| {
            let relevant = asked.iter().filter(|episode| episode.is_sound() == is_sound);
            let rulings = Vec::from_iter(relevant.filter_map(|episode| episode.rulings[name]));
            ErrorRate::new(rulings.iter().filter(|passed| **passed != is_sound).count(), rulings.len())
        };
        Some(Self {
            name: name.to_owned(),
            false_passes: errors_among(false),
            false_fails: errors_among(true),
            unjudged: asked.iter().filter(|episode| episode.rulings[name].is_none()).count(),
        })
    }

    fn row(&self) -> TableRow {
        let mut row = TableRow::new().text("judge", &self.name);
        for (title, errors) in [("false passes", &self.false_passes), ("false fails", &self.false_fails)] {
            row = row
                .number(title, format!("{} of {}", errors.count, errors.of))
                .number("rate", or_dash(errors.rate, percent))
                .number("95% interval", percent_range(errors.interval));
        }
        row.number("unjudged", self.unjudged)
    }
}

impl ErrorRate {
    fn new(count: usize, of: usize) -> Self {
        Self { count, of, rate: (of > 0).then(|| count as f64 / of as f64), interval: wilson(count, of) }
    }
}

impl AuditedEpisode {
    /// Returns `None` if the episode is unfinished, or is not in `truths`.
    fn read(
        run: &Run,
        episode_id: &EpisodeId,
        truths: &BTreeMap<String, GroundTruth>,
        judges: &[&JudgeId],
    ) -> Result<Option<Self>> {
        let Some(episode) = run.episode(episode_id)? else { return Ok(None) };
        let Some(truth) = truths.get(&episode_id.task) else { return Ok(None) };
        let is_flawed = truth.mode.is_some();
        let verdicts = run.verdicts(episode_id)?;

        let own_check = verdicts.iter().find(|verdict| [CHECK, MATCH].contains(&verdict.judge.name.as_str()));
        let check_agrees = own_check.is_some_and(|verdict| verdict.success != Some(is_flawed));
        ensure!(
            episode.answer.is_some() && check_agrees && !episode.outcome.is_lost(),
            "{} did not play as it was written, so its truth is unknown. Delete {} and try again",
            episode_id.task,
            run.folder.display()
        );

        let audited = verdicts.iter().filter(|verdict| judges.contains(&&verdict.judge));
        let (labels, rulings): (Vec<&Verdict>, _) = audited.partition(|verdict| verdict.judge.labels_failures());
        let failure = labels.first().and_then(|verdict| verdict.failure.as_ref());
        Ok(Some(Self {
            id: episode_id.task.clone(),
            truth: truth.clone(),
            rulings: rulings.iter().map(|verdict| (verdict.judge.name.clone(), verdict.success)).collect(),
            label: failure.filter(|_| is_flawed).map(|failure| failure.primary),
        }))
    }

    fn is_sound(&self) -> bool {
        self.truth.mode.is_none()
    }

    /// Whether webjudge passed the episode although its answer, which webjudge never sees, is wrong.
    fn has_flaw_hidden_from_webjudge(&self) -> bool {
        self.truth.only_in_answer
            && self.rulings.iter().any(|(judge, passed)| judge.starts_with("webjudge:") && *passed == Some(true))
    }

    /// Returns `None` if the model made no mistake on this episode.
    fn mistakes_row(&self) -> Option<TableRow> {
        let wrong_ruling = if self.is_sound() { "failed it" } else { "passed it" };
        let mut mistakes = Vec::new();
        for (judge, passed) in &self.rulings {
            if *passed == Some(!self.is_sound()) {
                let method = judge.split(':').next().unwrap_or_default();
                mistakes.push(format!("{method} {wrong_ruling}"));
            }
        }
        if let Some(label) = self.label
            && Some(label) != self.truth.mode
        {
            mistakes.push(format!("labelled {label}"));
        }
        if mistakes.is_empty() {
            return None;
        }
        let truth = self.truth.mode.map_or("sound".to_owned(), |mode| mode.to_string());
        let row = TableRow::new()
            .text("episode", &self.id)
            .text("truth", format!("{truth}: {}", self.truth.about))
            .text("mistakes", mistakes.join(", "));
        Some(row)
    }
}
