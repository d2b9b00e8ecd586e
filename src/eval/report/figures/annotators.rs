//! Computes the figures from people's labels: their results, their agreement, and the judge's errors.
//! No other figure in a report uses these labels.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat_n;

use serde::Serialize;

use crate::domain::label::{Annotation, Consensus, Label, LabelOutcome};
use crate::domain::taxonomy::{FailureCode, modes};
use crate::domain::verdict::Ruling;
use crate::eval::report::scored::{ScoredEpisode, count_tasks, with_weights};
use crate::eval::report::stats::agreement::{alpha, kappa};
use crate::eval::report::stats::correction::{CorrectedRate, SampleCounts};
use crate::eval::report::stats::formulas::mean;

/// The subject of the agreement on success or failure.
pub const ON_SUCCESS: &str = "success";
/// A label is evidence of skipping if it comes after at most this many unlabelled episodes in the queue.
/// A label further on was more likely chosen from the list of episodes.
const MAX_SKIPS_DETECTED: usize = 3;

#[derive(Debug, Serialize)]
pub struct AnnotatorFigures {
    pub names: Vec<String>,
    /// Episodes with any label.
    pub labelled: usize,
    pub disputed: usize,
    pub adjudicated: usize,
    /// First labels whose annotators could see the verdict or other people's labels.
    pub not_blind: usize,
    /// Final labels that someone changed when no longer blind.
    pub swayed: usize,
    /// This field and the next count the final labels.
    pub outcomes: BTreeMap<LabelOutcome, usize>,
    pub primary_modes: BTreeMap<FailureCode, usize>,
    /// The agreement among people, by their first labels.
    pub agreement: Vec<Agreement>,
    /// People's final labels against the report's verdicts. A column is the name of a [`Ruling`].
    pub judge: ConfusionMatrix<LabelOutcome, &'static str>,
    /// People's final primary modes against the labeller's.
    pub labeller: ConfusionMatrix<FailureCode, FailureCode>,
    pub sample: SampleCounts,
    /// The first episode in the queue that has no final label. The sample ends before it.
    pub sample_ends_at: Option<String>,
    /// That episode is disputed or was skipped, so the sample has only easy episodes.
    pub sample_is_biased: bool,
    /// Some tasks were repeated more than others, so they would have more weight in the sample.
    pub repeats_differ: bool,
    pub corrected: Option<CorrectedRate>,
}

#[derive(Debug, Serialize)]
pub struct Agreement {
    /// The subject: `success`, `primary mode`, or a code. A code stands for whether it is the primary mode.
    pub on: String,
    /// Episodes that two or more people labelled on this subject.
    pub episodes: usize,
    /// The mean over pairs of people, weighted by the number of episodes that each pair shares.
    pub kappa: Option<f64>,
    pub alpha: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct ConfusionMatrix<People, Model> {
    /// The outer key is what people said, and the inner key is what the model said.
    pub counts: BTreeMap<People, BTreeMap<Model, usize>>,
    pub compared: usize,
    pub agreed: usize,
    pub kappa: Option<f64>,
}

impl AnnotatorFigures {
    /// Returns `None` if no episode has a label.
    pub fn of(episodes: &[&ScoredEpisode]) -> Option<Self> {
        let labelled = Vec::from_iter(episodes.iter().copied().filter(|scored| scored.has_labels()));
        if labelled.is_empty() {
            return None;
        }
        let names = labelled.iter().flat_map(|scored| scored.labels.all()).map(|label| label.annotator.clone());
        let first_labels = Vec::from_iter(labelled.iter().map(|scored| scored.labels.first_labels()));
        let settled = Vec::from_iter(labelled.iter().filter_map(|scored| Some((*scored, scored.labels.consensus()?))));
        let mut outcomes = BTreeMap::new();
        let mut primary_modes = BTreeMap::new();
        for (_, label) in &settled {
            *outcomes.entry(label.outcome).or_default() += 1;
            if let Some(code) = label.primary {
                *primary_modes.entry(code).or_default() += 1;
            }
        }

        let (sample, after_sample) = random_sample(episodes);
        let sample_is_biased = after_sample.iter().take(1 + MAX_SKIPS_DETECTED).any(|scored| scored.has_labels());
        let weights = with_weights(episodes);
        let repeats_differ = weights.iter().any(|(_, weight)| *weight != weights[0].1);
        Some(Self {
            names: Vec::from_iter(BTreeSet::from_iter(names)),
            labelled: labelled.len(),
            disputed: labelled.iter().filter(|scored| scored.labels.is_disputed()).count(),
            adjudicated: labelled.iter().filter(|scored| scored.labels.adjudication().is_some()).count(),
            not_blind: first_labels.iter().flatten().filter(|label| !label.blind).count(),
            swayed: settled.iter().filter(|(scored, _)| scored.labels.changed_after_unblinding()).count(),
            outcomes,
            primary_modes,
            agreement: agreement_on_each_subject(&first_labels),
            judge: judge_confusion(&settled),
            labeller: labeller_confusion(&settled),
            sample,
            sample_ends_at: after_sample.first().map(|scored| scored.episode.id().name()),
            sample_is_biased,
            repeats_differ,
            corrected: if sample_is_biased || repeats_differ { None } else { sample.corrected() },
        })
    }
}

/// The sample is the start of the labelling queue, up to the first episode without a final label.
/// Returns the sample's counts and the rest of the queue.
fn random_sample<'a>(episodes: &[&'a ScoredEpisode]) -> (SampleCounts, Vec<&'a ScoredEpisode>) {
    let mut queue = Vec::from_iter(episodes.iter().copied().filter(|scored| scored.needs_label()));
    queue.sort_by_key(|&scored| &scored.labelling_order);
    let mut counts = SampleCounts {
        episodes: episodes.len(),
        tasks: count_tasks(episodes),
        errors: episodes.iter().filter(|scored| !scored.is_runnable() && scored.success().is_none()).count(),
        eligible: queue.len(),
        judged_successes: queue.iter().filter(|scored| scored.ruling() == Ruling::Pass).count(),
        ..SampleCounts::default()
    };
    for scored in &queue {
        let Some(label) = scored.labels.consensus() else { break };
        let judge_passed = scored.ruling() == Ruling::Pass;
        let people_passed = label.outcome == LabelOutcome::Success;
        counts.sample += 1;
        counts.false_passes += usize::from(judge_passed && !people_passed);
        counts.false_fails += usize::from(!judge_passed && people_passed);
    }
    (counts, queue.split_off(counts.sample))
}

fn judge_confusion(settled: &[(&ScoredEpisode, Consensus)]) -> ConfusionMatrix<LabelOutcome, &'static str> {
    let mut all_pairs = Vec::new();
    let mut success_pairs = Vec::new();
    for (scored, label) in settled {
        let ruling = scored.ruling();
        all_pairs.push((label.outcome, ruling.into()));
        if matches!(ruling, Ruling::Pass | Ruling::Fail) {
            success_pairs.push((label.outcome == LabelOutcome::Success, ruling == Ruling::Pass));
        }
    }
    ConfusionMatrix::of(&all_pairs, &success_pairs)
}

fn labeller_confusion(settled: &[(&ScoredEpisode, Consensus)]) -> ConfusionMatrix<FailureCode, FailureCode> {
    let model_labelled = settled.iter().filter(|(scored, _)| scored.episode.obvious_failure().is_none());
    let pairs = model_labelled.filter_map(|(scored, label)| Some((label.primary?, scored.failure.as_ref()?.primary)));
    let pairs = Vec::from_iter(pairs);
    ConfusionMatrix::of(&pairs, &pairs)
}

fn agreement_on_each_subject(episodes: &[Vec<&Label>]) -> Vec<Agreement> {
    let mut agreements = vec![
        Agreement::of(ON_SUCCESS, episodes, |annotation| Some(annotation.outcome == LabelOutcome::Success)),
        Agreement::of("primary mode", episodes, |annotation| annotation.primary),
    ];
    for mode in modes() {
        agreements.push(Agreement::of(mode.code, episodes, |annotation| Some(annotation.primary? == mode.code)));
    }
    agreements
}

impl Agreement {
    /// `value_of` returns `None` for a label that says nothing about the subject.
    fn of<T: Ord + Copy>(
        subject: impl ToString,
        episodes: &[Vec<&Label>],
        value_of: impl Fn(&Annotation) -> Option<T>,
    ) -> Self {
        let mut by_annotator_pair = BTreeMap::<_, Vec<_>>::new();
        let mut by_episode = Vec::new();
        for labels in episodes {
            let values = labels.iter().filter_map(|label| Some((&label.annotator, value_of(&label.ruling)?)));
            let values = Vec::from_iter(values);
            for (index, &(first, first_value)) in values.iter().enumerate() {
                for &(second, second_value) in &values[index + 1..] {
                    by_annotator_pair.entry((first, second)).or_default().push((first_value, second_value));
                }
            }
            if values.len() > 1 {
                by_episode.push(Vec::from_iter(values.iter().map(|(_, value)| *value)));
            }
        }
        // Each pair's kappa appears once for each episode that the pair shares.
        let kappas = by_annotator_pair.values().filter_map(|shared| Some(repeat_n(kappa(shared)?, shared.len())));
        Self {
            on: subject.to_string(),
            episodes: by_episode.len(),
            kappa: mean(kappas.flatten()),
            alpha: alpha(&by_episode),
        }
    }
}

impl<People: Ord + Copy, Model: Ord + Copy> ConfusionMatrix<People, Model> {
    /// The matrix counts `all_pairs`. Agreement is measured on `comparable_pairs`, where both sides use one scale.
    fn of<T: Ord>(all_pairs: &[(People, Model)], comparable_pairs: &[(T, T)]) -> Self {
        let mut counts = BTreeMap::<_, BTreeMap<_, _>>::new();
        for &(people, model) in all_pairs {
            *counts.entry(people).or_default().entry(model).or_default() += 1;
        }
        let agreed = comparable_pairs.iter().filter(|(people, model)| people == model).count();
        Self { counts, compared: comparable_pairs.len(), agreed, kappa: kappa(comparable_pairs) }
    }
}
