//! The figures of offline benchmarks, each as its own authors count it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::document::at_least;
use super::entries::{Entry, weighted};
use super::sample::{Sample, Trial};
use super::statistics::weighted_mean;
use crate::settings::ItemSettings;
use crate::task::item::{Gold, ItemKind};
use crate::verdict::Measures;

pub const MEAN_OF_CELLS: &str = "mean_of_cells";

#[derive(Debug, Clone, Serialize)]
pub struct Figure {
    pub name: &'static str,
    /// A share is from 0 to 1. Absent while there is nothing to count.
    pub value: Option<f64>,
    /// Present if lost items make the value a lower bound: what it would be if they had passed.
    pub at_most: Option<f64>,
    #[serde(skip)]
    scale: Scale,
    /// Items, or for a figure of sets the sets, however often each was repeated.
    pub over: usize,
    /// Answers without a rating, or sets of which the run has only part.
    pub left_out: usize,
    /// 95%, for a share. It is clustered where items are in sets.
    pub interval: Option<[f64; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Scale {
    Percent,
    /// 100 is the reference's.
    Ratio,
    Rating,
}

/// A figure from 0 to 1, before it is summed.
pub struct Share {
    pub name: &'static str,
    pub trials: Vec<Trial>,
    left_out: usize,
    /// The figure is over the trials' sets, and not over their items.
    counts_sets: bool,
}

/// Those that have anything to count, the benchmark's headline first.
pub fn of(settings: &ItemSettings, entries: &[&Entry], with_sets: bool) -> Vec<Figure> {
    let judged = Vec::from_iter(entries.iter().copied().filter(|entry| is_judged(entry)));
    let own = Figure::of_ratings("rating", &judged, |measures| measures.rating);
    let mut figures = Vec::from_iter(shares(settings, entries, with_sets).into_iter().map(Figure::of_share));
    if settings.kind == Some(ItemKind::Open) {
        let reference = Figure::of_ratings("reference_rating", &judged, |measures| measures.reference_rating);
        let value = own.value.zip(reference.value).map(|(own, reference)| 100.0 * own / reference);
        figures.extend([Figure { name: "score_ratio", value, scale: Scale::Ratio, ..own }, own, reference]);
    } else {
        figures.push(own);
    }
    figures.retain(|figure| figure.over + figure.left_out > 0);
    figures
}

/// The figures that no judge rates, the benchmark's headline first.
pub fn shares(settings: &ItemSettings, entries: &[&Entry], with_sets: bool) -> Vec<Share> {
    let ruled = Vec::from_iter(entries.iter().copied().filter(|entry| !is_judged(entry)));
    let sets = Sets::of(if with_sets { &ruled } else { &[] });
    let each = |name, value: Value, items: &[&Entry]| {
        let trials = items.iter().map(|entry| Trial::at(&entry.episode.task, value(entry)));
        Share { name, trials: trials.chain(sets.absent()).collect(), left_out: 0, counts_sets: false }
    };
    let mut shares = match settings.kind {
        Some(ItemKind::Pointing) => Vec::from_iter(mean_of_cells(&ruled).filter(|_| with_sets)),
        Some(ItemKind::Choice) => vec![sets.all_passed("circular_accuracy")],
        _ => Vec::new(),
    };
    if settings.kind == Some(ItemKind::NextAction) {
        let pointed = Vec::from_iter(ruled.iter().copied().filter(|entry| needs_element(entry, settings)));
        let steps = [
            each("step_success", passed, &ruled),
            each("element_accuracy", element, &pointed),
            each("operation_f1", f1, &ruled),
        ];
        let names = ["macro_step_success", "macro_element_accuracy", "macro_operation_f1"];
        let macros = Vec::from_iter(names.into_iter().zip(&steps).map(|(name, of)| sets.mean(name, &of.trials)));
        shares.extend(steps.into_iter().chain([sets.all_passed("task_success")]).chain(macros));
    } else {
        shares.push(each("accuracy", passed, &ruled));
    }
    shares.retain(|share| share.trials.len() + share.left_out > 0);
    shares
}

pub fn absent_steps(entries: &[&Entry]) -> usize {
    Sets::of(entries).absent().count()
}

impl Figure {
    pub fn shown(&self) -> String {
        self.value.map_or("-".to_owned(), |value| match self.scale {
            Scale::Percent => at_least(self.at_most.is_some(), format!("{:.1}%", 100.0 * value)),
            Scale::Ratio => format!("{value:.1}"),
            Scale::Rating => format!("{value:.2}"),
        })
    }

    pub fn is_share(&self) -> bool {
        self.scale == Scale::Percent
    }

    fn of_share(Share { name, trials, left_out, counts_sets }: Share) -> Self {
        let sample = Sample::of(trials);
        // Where every item was lost, nothing is known.
        let bounds = sample.bounds().filter(|bounds| *bounds != [0.0, 1.0]);
        let interval = if sample.clusters() < sample.0.len() { sample.clustered_interval() } else { sample.interval() };
        Self {
            name,
            value: bounds.map(|[least, _]| least),
            at_most: bounds.and_then(|[least, most]| (most > least).then_some(most)),
            scale: Scale::Percent,
            over: if counts_sets { sample.clusters() } else { sample.0.len() },
            left_out,
            interval: bounds.and(interval),
        }
    }

    fn of_ratings(name: &'static str, entries: &[&Entry], rating: fn(Measures) -> Option<f64>) -> Self {
        let rated = weighted(entries.iter().copied().filter(|entry| rating(measures(entry)).is_some()));
        Self {
            name,
            value: weighted_mean(rated.iter().filter_map(|(entry, weight)| Some((rating(measures(entry))?, *weight)))),
            at_most: None,
            scale: Scale::Rating,
            over: BTreeSet::from_iter(rated.iter().map(|(entry, _)| &entry.episode.task.id)).len(),
            left_out: entries.len() - rated.len(),
            interval: None,
        }
    }
}

pub fn measures(entry: &Entry) -> Measures {
    entry.verdict.as_ref().and_then(|verdict| verdict.measures).unwrap_or_default()
}

fn is_judged(entry: &Entry) -> bool {
    entry.episode.task.gold().is_some_and(Gold::is_judged)
}

fn needs_element(entry: &Entry, settings: &ItemSettings) -> bool {
    let by_gold = || entry.episode.task.gold().is_some_and(|gold| gold.needs_element(settings.types_at_focus));
    entry
        .verdict
        .as_ref()
        .and_then(|verdict| verdict.measures)
        .map_or_else(by_gold, |measures| measures.element.is_some())
}

/// What an item scored. Nothing is known of a lost one.
type Value = fn(&Entry) -> Option<f64>;

fn passed(entry: &Entry) -> Option<f64> {
    entry.success().map(f64::from)
}

fn element(entry: &Entry) -> Option<f64> {
    entry.success().map(|_| f64::from(measures(entry).element == Some(true)))
}

fn f1(entry: &Entry) -> Option<f64> {
    entry.success().map(|_| measures(entry).operation_f1.unwrap_or(0.0))
}

/// ScreenSpot's headline, in which each pair of platform and type weighs the same.
fn mean_of_cells(entries: &[&Entry]) -> Option<Share> {
    let trial = |entry: &&Entry| {
        let task = &entry.episode.task;
        let platform = task.category.as_deref().filter(|name| ["mobile", "desktop", "web"].contains(name))?;
        Some(Trial { cell: format!("{platform} {}", task.types.first()?), ..Trial::at(task, passed(entry)) })
    };
    let trials = entries.iter().map(trial).collect::<Option<Vec<_>>>()?;
    let has_several = trials.iter().any(|trial| trial.cell != trials[0].cell);
    has_several.then_some(Share { name: MEAN_OF_CELLS, trials, left_out: 0, counts_sets: false })
}

/// The steps of each task, or the rotations of each question.
struct Sets<'a> {
    /// By the set's name: each repeat that has all its items.
    whole: BTreeMap<&'a str, Vec<Vec<&'a Entry>>>,
    /// Sets that have no such repeat.
    partial: usize,
}

impl<'a> Sets<'a> {
    fn of(entries: &[&'a Entry]) -> Self {
        let mut repeats = BTreeMap::<_, Vec<&Entry>>::new();
        for (entry, set) in entries.iter().filter_map(|entry| Some((entry, entry.episode.task.set()?))) {
            repeats.entry((set.name.as_str(), entry.episode.repeat, set.size)).or_default().push(entry);
        }
        let count = BTreeSet::from_iter(repeats.keys().map(|(name, ..)| name)).len();
        let mut whole = BTreeMap::<_, Vec<_>>::new();
        for ((name, _, size), items) in repeats {
            if items.len() == size {
                whole.entry(name).or_default().push(items);
            }
        }
        Self { partial: count - whole.len(), whole }
    }

    /// A failure for each step that a task has and the file lacks.
    fn absent(&self) -> impl Iterator<Item = Trial> {
        self.whole.iter().flat_map(|(name, repeats)| {
            (0..absent_from(&repeats[0]))
                .map(move |nth| Trial { task: format!("{name}\0{nth}"), ..of_set(name, Some(0.0)) })
        })
    }

    /// The share of sets in which every item passed. One failure decides a set, whatever else of it was lost.
    fn all_passed(&self, name: &'static str) -> Share {
        let outcome = |items: &[&Entry]| {
            let has_failed = absent_from(items) > 0 || items.iter().any(|entry| entry.success() == Some(false));
            if has_failed { Some(0.0) } else { items.iter().all(|entry| entry.success().is_some()).then_some(1.0) }
        };
        let trials =
            self.whole.iter().flat_map(|(set, repeats)| repeats.iter().map(move |items| of_set(set, outcome(items))));
        Share { name, trials: trials.collect(), left_out: self.partial, counts_sets: true }
    }

    /// The mean of each set's mean over these steps.
    fn mean(&self, name: &'static str, steps: &[Trial]) -> Share {
        let steps = steps.iter().filter(|step| self.whole.contains_key(step.cluster.as_str()));
        let trials = steps.map(|step| Trial { cell: step.cluster.clone(), ..step.clone() });
        Share { name, trials: trials.collect(), left_out: self.partial, counts_sets: true }
    }
}

fn absent_from(items: &[&Entry]) -> usize {
    items[0].episode.task.set().map_or(0, |set| set.absent)
}

fn of_set(name: &str, value: Option<f64>) -> Trial {
    Trial { task: name.to_owned(), cluster: name.to_owned(), cell: String::new(), value }
}
