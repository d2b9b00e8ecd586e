//! Sets a model's rulings against episodes whose truth is known.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::document::{Block, counted, notes, percent, span, table};
use super::render;
use super::statistics::wilson;
use crate::datasets::flaws::{self, Truth};
use crate::domain::taxonomy::{Code, modes};
use crate::domain::verdict::{CHECK, JudgeId, MATCH, Verdict};
use crate::store::trace::Run;

#[derive(Serialize)]
pub struct Audit {
    pub model: String,
    pub judges: Vec<Errors>,
    /// For each true mode, how often each code was given as the primary one.
    pub confusion: BTreeMap<Code, BTreeMap<Code, usize>>,
    pub unlabelled: usize,
    pub episodes: Vec<Tried>,
}

#[derive(Serialize)]
pub struct Errors {
    pub name: String,
    /// Of the flawed episodes that it ruled on.
    pub false_passes: Share,
    /// Of the sound ones.
    pub false_fails: Share,
    pub unjudged: usize,
}

#[derive(Serialize)]
pub struct Share {
    pub count: usize,
    pub of: usize,
    pub rate: Option<f64>,
    pub interval: Option<[f64; 2]>,
}

#[derive(Serialize)]
pub struct Tried {
    pub id: String,
    #[serde(flatten)]
    pub truth: Truth,
    /// By each judge that was asked.
    pub rulings: BTreeMap<String, Option<bool>>,
    pub label: Option<Code>,
}

/// Stores each episode's truth as a verdict, so that every model's labeller gets the same failures, told the same way.
pub fn mark_truths(run: &Run) -> Result<()> {
    let truths = flaws::truths()?;
    for (episode_id, truth) in
        run.manifest.planned.iter().filter_map(|episode_id| Some((episode_id, truths.get(&episode_id.task)?)))
    {
        let success = Some(truth.mode.is_none());
        run.add_verdict(episode_id, &Verdict { judge: "construction".into(), success, ..Verdict::default() })?;
    }
    Ok(())
}

impl Audit {
    /// `judges` are those under test, the labeller among them.
    pub fn of(runs: &[Run], model: &str, judges: &[&JudgeId], only: &[String]) -> Result<Self> {
        let (mut truths, mut episodes) = (flaws::truths()?, Vec::new());
        truths.retain(|id, _| only.is_empty() || only.contains(id));
        for (run, episode_id) in
            runs.iter().flat_map(|run| run.manifest.planned.iter().map(move |episode_id| (run, episode_id)))
        {
            let (Some(episode), Some(truth)) = (run.episode(episode_id)?, truths.get(&episode_id.task)) else {
                continue;
            };
            let verdicts = run.verdicts(episode_id)?;
            let own = verdicts.iter().find(|verdict| [CHECK, MATCH].contains(&verdict.judge.name.as_str()));
            let is_as_meant =
                episode.answer.is_some() && own.is_some_and(|own| own.success != Some(truth.mode.is_some()));
            let folder = run.folder.display();
            ensure!(
                is_as_meant && !episode.outcome.is_lost(),
                "{} did not play as it was written, so its truth is unknown. Delete {folder} and try again",
                episode_id.task
            );
            let (labels, rulings): (Vec<&Verdict>, _) = verdicts
                .iter()
                .filter(|verdict| judges.contains(&&verdict.judge))
                .partition(|verdict| verdict.judge.labels_failures());
            let label = labels
                .first()
                .and_then(|verdict| Some(verdict.failure.as_ref()?.primary))
                .filter(|_| truth.mode.is_some());
            let rulings = rulings.iter().map(|verdict| (verdict.judge.name.clone(), verdict.success)).collect();
            episodes.push(Tried { id: episode_id.task.clone(), truth: truth.clone(), rulings, label });
        }
        episodes.first().context("no episode was played")?;
        let mut confusion = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (truth, label) in episodes.iter().filter_map(|tried| tried.truth.mode.zip(tried.label)) {
            *confusion.entry(truth).or_default().entry(label).or_default() += 1;
        }
        let unlabelled = episodes.iter().filter(|tried| tried.truth.mode.is_some() && tried.label.is_none()).count();
        let judges = judges.iter().filter_map(|judge| Errors::of(&judge.name, &episodes)).collect();
        Ok(Self { model: model.to_owned(), judges, confusion, unlabelled, episodes })
    }

    pub fn text(&self) -> String {
        let share =
            |share: &Share| [format!("{} of {}", share.count, share.of), percent(share.rate), span(share.interval)];
        let judge = |judge: &Errors| {
            [
                &[judge.name.clone()][..],
                &share(&judge.false_passes),
                &share(&judge.false_fails),
                &[judge.unjudged.to_string()],
            ]
            .concat()
        };
        let codes = || modes().iter().map(|mode| mode.code);
        let confusion = self.confusion.iter().map(|(truth, given)| {
            let counts = codes().map(|code| given.get(&code).map_or("·".to_owned(), ToString::to_string));
            [truth.to_string()].into_iter().chain(counts).collect()
        });
        let labelled: usize = self.confusion.values().flat_map(BTreeMap::values).sum();
        let right: usize = self.confusion.iter().filter_map(|(truth, given)| given.get(truth)).sum();
        let sound = self.episodes.iter().filter(|tried| tried.truth.mode.is_none()).count();
        let is_blind_pass = |tried: &&Tried| {
            let passed =
                |(judge, ruling): (&String, &Option<bool>)| judge.starts_with("webjudge:") && *ruling == Some(true);
            tried.truth.only_in_answer && tried.rulings.iter().any(passed)
        };
        let blind_passes = self.episodes.iter().filter(is_blind_pass).count();
        render::terminal(&[
            Block::Heading(format!(
                "Audit of {} on {sound} sound and {} flawed practice episodes",
                self.model,
                self.episodes.len() - sound
            )),
            table(
                "Success",
                "<judge, false passes, rate, 95% interval, false fails, rate, 95% interval, unjudged",
                self.judges.iter().map(judge),
            ),
            notes([counted(
                blind_passes,
                "Of webjudge's false passes, episodes that are wrong only in the answer: {}. That method never sees the answer, with any model.",
            )]),
            table(
                "True failure modes (rows) and the model's labels (columns)",
                &format!("<, {}", Vec::from_iter(codes().map(|code| code.to_string())).join(", ")),
                confusion,
            ),
            notes([
                counted(labelled, &format!("The primary mode was right for {right} of {{}}.")),
                counted(self.unlabelled, "Flawed episodes without a label: {}."),
            ]),
            table(
                "The model's mistakes",
                "<episode, <truth, <mistakes",
                self.episodes.iter().filter_map(Tried::mistakes),
            ),
        ])
    }
}

impl Errors {
    fn of(name: &str, episodes: &[Tried]) -> Option<Self> {
        let asked = Vec::from_iter(
            episodes.iter().filter_map(|tried| Some((tried.truth.mode.is_none(), *tried.rulings.get(name)?))),
        );
        let wrong_about = |is_sound: bool| {
            let ruled = || asked.iter().filter(move |(truth, _)| *truth == is_sound).filter_map(|(_, ruling)| *ruling);
            let (count, of) = (ruled().filter(|ruling| *ruling != is_sound).count(), ruled().count());
            Share { count, of, rate: (of > 0).then(|| count as f64 / of as f64), interval: wilson(count, of) }
        };
        let unjudged = asked.iter().filter(|(_, ruling)| ruling.is_none()).count();
        (!asked.is_empty()).then(|| Self {
            name: name.to_owned(),
            false_passes: wrong_about(false),
            false_fails: wrong_about(true),
            unjudged,
        })
    }
}

impl Tried {
    fn mistakes(&self) -> Option<Vec<String>> {
        let is_sound = self.truth.mode.is_none();
        let wrong = self
            .rulings
            .iter()
            .filter(|(_, ruling)| **ruling == Some(!is_sound))
            .filter_map(|(judge, _)| judge.split(':').next());
        let mut mistakes = Vec::from_iter(
            wrong.map(|method| format!("{method} {}", if is_sound { "failed it" } else { "passed it" })),
        );
        mistakes.extend(
            self.label.filter(|label| Some(*label) != self.truth.mode).map(|label| format!("labelled {label}")),
        );
        let truth = self.truth.mode.map_or("sound".to_owned(), |mode| mode.to_string());
        (!mistakes.is_empty())
            .then(|| vec![self.id.clone(), format!("{truth}: {}", self.truth.about), mistakes.join(", ")])
    }
}
