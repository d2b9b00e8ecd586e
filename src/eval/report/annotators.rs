//! What people's labels say: of the run, of each other, and of the judge. No figure elsewhere has them in it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::agreement::{alpha, kappa};
use super::correction::{Corrected, Counts, LEAST_SAMPLE};
use super::document::{Block, at_least, counted, notes, percent, span, table};
use super::entries::{ScoredEpisode, weighted};
use super::statistics::mean;
use crate::domain::label::{Annotation, Label, LabelOutcome};
use crate::domain::taxonomy::{Code, modes};

#[derive(Debug, Serialize)]
pub struct Annotators {
    pub names: Vec<String>,
    /// Episodes with any label.
    pub labelled: usize,
    pub disputed: usize,
    pub adjudicated: usize,
    /// First labels whose makers could see the verdict or others' labels.
    pub not_blind: usize,
    /// Settled by a change of mind that was not blind.
    pub swayed: usize,
    /// Of the settled episodes.
    pub outcomes: BTreeMap<LabelOutcome, usize>,
    pub primary_modes: BTreeMap<Code, usize>,
    /// Among people, by their first labels.
    pub agreement: Vec<Agreement>,
    /// The ruling that counts in the report, and the labeller's primary mode, against what people settled on.
    pub judge: Confusion<LabelOutcome, &'static str>,
    pub labeller: Confusion<Code, Code>,
    pub sample: Counts,
    /// The first episode of the drawn order that is not settled, and so ends the sample.
    pub sample_ends_at: Option<String>,
    /// That episode is disputed or was skipped, so the sample is of easy ones.
    pub sample_is_biased: bool,
    /// Some tasks were repeated more than others, and so would weigh more in the sample.
    pub repeats_differ: bool,
    pub corrected: Option<Corrected>,
}

#[derive(Debug, Serialize)]
pub struct Agreement {
    /// `success`, `primary mode`, or a code for whether that is the primary one.
    pub on: String,
    /// That two or more people ruled on.
    pub episodes: usize,
    /// The mean over pairs of people, weighted by the episodes that they share.
    pub kappa: Option<f64>,
    pub alpha: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Confusion<People, Model> {
    /// By what people said, and then by what the model did.
    pub counts: BTreeMap<People, BTreeMap<Model, usize>>,
    pub compared: usize,
    pub agreed: usize,
    pub kappa: Option<f64>,
}

/// In a row. A label further on in the order was more likely picked from the list.
const SKIPS_NOTICED: usize = 3;
const RULINGS: [&str; 4] = ["pass", "fail", "lost", "unjudged"];

impl Annotators {
    pub fn of(entries: &[&ScoredEpisode]) -> Option<Self> {
        let labelled = Vec::from_iter(entries.iter().filter(|entry| !entry.labels.all().is_empty()));
        let firsts = Vec::from_iter(labelled.iter().map(|entry| entry.labels.firsts()));
        let settled = || labelled.iter().filter_map(|entry| Some((entry, entry.labels.settled()?)));
        let (mut outcomes, mut primary_modes) = (BTreeMap::new(), BTreeMap::new());
        for (_, settled) in settled() {
            *outcomes.entry(settled.outcome).or_default() += 1;
            settled.primary.into_iter().for_each(|code| *primary_modes.entry(code).or_default() += 1);
        }
        let mut agreement = vec![
            Agreement::of("success", &firsts, |ruling| Some(ruling.outcome == LabelOutcome::Success)),
            Agreement::of("primary mode", &firsts, |ruling| ruling.primary),
        ];
        agreement.extend(
            modes().iter().map(|mode| Agreement::of(mode.code, &firsts, |ruling| Some(ruling.primary? == mode.code))),
        );
        let rulings = Vec::from_iter(settled().map(|(entry, settled)| (settled.outcome, entry.ruling())));
        let passes = rulings.iter().filter(|(_, ruling)| matches!(*ruling, "pass" | "fail"));
        let passes = Vec::from_iter(passes.map(|(call, ruling)| (*call == LabelOutcome::Success, *ruling == "pass")));
        let is_model_labelled = |entry: &ScoredEpisode| entry.episode.plain_failure().is_none();
        let codes = settled().filter(|(entry, _)| is_model_labelled(entry));
        let codes = Vec::from_iter(
            codes.filter_map(|(entry, settled)| Some((settled.primary?, entry.failure.as_ref()?.primary))),
        );
        let (sample, rest) = sample(entries);
        let sample_is_biased = rest.iter().take(1 + SKIPS_NOTICED).any(|entry| !entry.labels.all().is_empty());
        let weights = weighted(entries.iter().copied());
        let repeats_differ = weights.iter().any(|(_, weight)| *weight != weights[0].1);
        let names = labelled.iter().flat_map(|entry| entry.labels.all()).map(|label| label.annotator.clone());
        (!labelled.is_empty()).then(|| Self {
            names: Vec::from_iter(BTreeSet::from_iter(names)),
            labelled: labelled.len(),
            disputed: labelled.iter().filter(|entry| entry.labels.is_disputed()).count(),
            adjudicated: labelled.iter().filter(|entry| entry.labels.adjudication().is_some()).count(),
            not_blind: firsts.iter().flatten().filter(|label| !label.blind).count(),
            swayed: settled().filter(|(entry, _)| entry.labels.is_swayed()).count(),
            outcomes,
            primary_modes,
            agreement,
            judge: Confusion::of(&rulings, &passes),
            labeller: Confusion::of(&codes, &codes),
            sample,
            sample_ends_at: rest.first().map(|entry| entry.episode.id().name()),
            sample_is_biased,
            repeats_differ,
            corrected: sample.corrected().filter(|_| !sample_is_biased && !repeats_differ),
        })
    }

    pub fn blocks(&self) -> Vec<Block> {
        let Self { labelled, disputed, adjudicated, judge, labeller, .. } = self;
        let outcomes = LabelOutcome::ALL
            .map(|call| format!("{} {}", self.outcomes.get(&call).unwrap_or(&0), call.name()))
            .join(", ");
        let primaries =
            Vec::from_iter(self.primary_modes.iter().map(|(code, count)| format!("{count} {code}"))).join(", ");
        let agreement =
            self.agreement.iter().filter(|each| each.episodes > 0 && (each.alpha.is_some() || each.on == "success"));
        let agreement = agreement
            .map(|each| vec![each.on.clone(), each.episodes.to_string(), figure(each.kappa), figure(each.alpha)]);
        let codes = Vec::from_iter(modes().iter().map(|mode| mode.code));
        vec![
            notes([
                Some(format!(
                    "Labelled by people ({}): {labelled}. Disputed: {disputed}. Adjudicated: {adjudicated}.",
                    self.names.join(", ")
                )),
                Some(format!("Their final labels: {outcomes}. The figures above do not use these labels.")),
                (!primaries.is_empty()).then(|| format!("Their primary failure modes: {primaries}.")),
                counted(self.not_blind, "First labels that were not made blind: {}."),
                counted(
                    self.swayed,
                    "Final labels that someone changed when no longer blind, which may inflate agreement with the judge: {}.",
                ),
                Some(self.correction_note()),
            ]),
            table(
                "Agreement among people, by their first labels",
                "<subject, episodes, Cohen's kappa, Krippendorff's alpha",
                agreement,
            ),
            judge.table("People's labels (rows) and the report's verdicts (columns)", &RULINGS, |call| {
                call.name().to_owned()
            }),
            notes([
                judge.note("success"),
                counted(
                    *disputed,
                    "Disputed episodes, which these comparisons may leave out until they are adjudicated: {}.",
                ),
            ]),
            labeller.table(
                "Primary failure modes by people (rows) and by the model (columns)",
                &codes,
                Code::to_string,
            ),
            notes([labeller.note("the primary mode")]),
        ]
    }

    fn correction_note(&self) -> String {
        let Counts { sample, false_passes, false_fails, .. } = self.sample;
        let end = self
            .sample_ends_at
            .as_ref()
            .map(|name| format!(" The sample ends before {name}, which has no final label."))
            .unwrap_or_default();
        match &self.corrected {
            Some(Corrected { rate, interval }) => format!(
                "Corrected with people's labels, the rate is {} ({}). In a random sample of {sample} episodes, they changed {false_passes} passes to failures and {false_fails} failures to passes.{end}",
                at_least(self.sample.errors > 0, percent(Some(*rate))),
                span(Some(*interval))
            ),
            None if self.repeats_differ => {
                "There is no corrected rate, since some tasks were repeated more than others.".to_owned()
            }
            None if self.sample_is_biased => {
                format!("There is no corrected rate, since a skipped or disputed episode would be left out.{end}")
            }
            None => format!(
                "A corrected rate needs final labels on the first {LEAST_SAMPLE} episodes of the queue. So far there are {sample}.{end}"
            ),
        }
    }
}

/// The beginning of the drawn order, as far as it is settled, and the rest of that order.
fn sample<'a>(entries: &[&'a ScoredEpisode]) -> (Counts, Vec<&'a ScoredEpisode>) {
    let mut drawn = Vec::from_iter(entries.iter().copied().filter(|entry| entry.is_drawn()));
    drawn.sort_by_key(|&entry| &entry.draw);
    let is_pass = |entry: &ScoredEpisode| entry.success() == Some(true);
    let pairs = drawn
        .iter()
        .map_while(|entry| Some((is_pass(entry), entry.labels.settled()?.outcome == LabelOutcome::Success)));
    let pairs = Vec::from_iter(pairs);
    let count = |wanted| pairs.iter().filter(|pair| **pair == wanted).count();
    let counts = Counts {
        episodes: entries.len(),
        tasks: BTreeSet::from_iter(entries.iter().map(|entry| &entry.episode.task.id)).len(),
        errors: entries.iter().filter(|entry| !entry.is_runnable() && entry.success().is_none()).count(),
        eligible: drawn.len(),
        judged_successes: drawn.iter().filter(|entry| is_pass(entry)).count(),
        sample: pairs.len(),
        false_passes: count((true, false)),
        false_fails: count((false, true)),
    };
    (counts, drawn.split_off(pairs.len()))
}

impl Agreement {
    /// `value` gives nothing for a label that does not speak to the matter.
    fn of<T: Ord + Copy>(
        on: impl ToString,
        episodes: &[Vec<&Label>],
        value: impl Fn(&Annotation) -> Option<T>,
    ) -> Self {
        let (mut pairs, mut items) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for labels in episodes {
            let said =
                Vec::from_iter(labels.iter().filter_map(|label| Some((&label.annotator, value(&label.ruling)?))));
            for (index, (first, a)) in said.iter().enumerate() {
                said[index + 1..]
                    .iter()
                    .for_each(|(second, b)| pairs.entry((*first, *second)).or_default().push((*a, *b)));
            }
            items.extend((said.len() > 1).then(|| Vec::from_iter(said.iter().map(|(_, value)| *value))));
        }
        let kappas = pairs.values().filter_map(|shared| Some(std::iter::repeat_n(kappa(shared)?, shared.len())));
        Self { on: on.to_string(), episodes: items.len(), kappa: mean(kappas.flatten()), alpha: alpha(&items) }
    }
}

impl<People: Ord + Copy, Model: Ord + Copy + ToString> Confusion<People, Model> {
    fn of<T: Ord>(all: &[(People, Model)], comparable: &[(T, T)]) -> Self {
        let mut counts = BTreeMap::<_, BTreeMap<_, _>>::new();
        all.iter().for_each(|(people, model)| *counts.entry(*people).or_default().entry(*model).or_default() += 1);
        let agreed = comparable.iter().filter(|(people, model)| people == model).count();
        Self { counts, compared: comparable.len(), agreed, kappa: kappa(comparable) }
    }

    fn table(&self, caption: &str, columns: &[Model], name: impl Fn(&People) -> String) -> Block {
        let row = |(people, counts): (&People, &BTreeMap<Model, usize>)| {
            [name(people)]
                .into_iter()
                .chain(columns.iter().map(|column| counts.get(column).unwrap_or(&0).to_string()))
                .collect()
        };
        table(
            caption,
            &format!("<, {}", Vec::from_iter(columns.iter().map(Model::to_string)).join(", ")),
            self.counts.iter().map(row),
        )
    }

    fn note(&self, on: &str) -> Option<String> {
        let kappa = self.kappa.map(|kappa| format!(", with a kappa of {kappa:.2}")).unwrap_or_default();
        counted(self.compared, &format!("They agree on {on} for {} of {{}}{kappa}.", self.agreed))
    }
}

fn figure(value: Option<f64>) -> String {
    value.map_or("-".to_owned(), |value| format!("{value:.2}"))
}
