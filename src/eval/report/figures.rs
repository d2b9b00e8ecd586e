//! The figures of offline benchmarks, each as its own authors count it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::document::at_least;
use super::entries::ScoredEpisode;
use super::sample::{Sample, Trial, bounds_of};

use crate::domain::settings::ItemSettings;
use crate::domain::task::item::{Gold, ItemKind};
use crate::domain::verdict::Measures;

pub const SCORE_RATIO: &str = "score_ratio";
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

/// A figure, before its trials are summed.
pub struct Unsummed {
    pub name: &'static str,
    pub trials: Vec<Trial>,
    scale: Scale,
    left_out: usize,
    /// The figure is over the trials' sets, and not over their items.
    counts_sets: bool,
}

/// Those that have anything to count, the benchmark's headline first.
pub fn of(settings: &ItemSettings, entries: &[&ScoredEpisode], with_sets: bool) -> Vec<Figure> {
    unsummed(settings, entries, with_sets).into_iter().map(Figure::of).collect()
}

pub fn unsummed(settings: &ItemSettings, entries: &[&ScoredEpisode], with_sets: bool) -> Vec<Unsummed> {
    let (judged, ruled): (Vec<&ScoredEpisode>, Vec<_>) = entries.iter().partition(|entry| is_judged(entry));
    let sets = Sets::of(if with_sets { &ruled } else { &[] });
    let each = |name, value: Value, items: &[&ScoredEpisode]| {
        let trials = items.iter().map(|entry| Trial::at(&entry.episode.task, bounds_of(value(entry))));
        Unsummed::share(name, trials.chain(sets.absent()).collect())
    };
    let accuracy = || each("accuracy", passed, &ruled);
    let mut figures = match settings.kind {
        None => Vec::new(),
        Some(ItemKind::Pointing) => {
            mean_of_cells(&ruled).filter(|_| with_sets).into_iter().chain([accuracy()]).collect()
        }
        Some(ItemKind::Choice) => vec![sets.all_passed("circular_accuracy"), accuracy()],
        Some(ItemKind::NextAction) => {
            let pointed = Vec::from_iter(ruled.iter().copied().filter(|entry| needs_element(entry, settings)));
            let steps = [
                each("step_success", passed, &ruled),
                each("element_accuracy", element, &pointed),
                each("operation_f1", f1, &ruled),
            ];
            let names = ["macro_step_success", "macro_element_accuracy", "macro_operation_f1"];
            let macros = Vec::from_iter(names.into_iter().zip(&steps).map(|(name, of)| sets.mean(name, &of.trials)));
            steps.into_iter().chain([sets.all_passed("task_success")]).chain(macros).collect()
        }
        Some(ItemKind::Open) => compared_ratings(&judged),
        Some(ItemKind::Video) => vec![accuracy(), ratings(&judged, 5.0)],
    };
    figures.retain(|figure| figure.trials.len() + figure.left_out > 0);
    figures
}

impl Unsummed {
    fn share(name: &'static str, trials: Vec<Trial>) -> Self {
        Self { name, trials, scale: Scale::Percent, left_out: 0, counts_sets: false }
    }

    /// Whether a difference in it can be given in points of 100.
    pub fn is_comparable(&self) -> bool {
        self.scale != Scale::Rating && self.trials.iter().any(|trial| trial.bounds[0] == trial.bounds[1])
    }
}

/// A lost answer could have had any rating from 1 to `best`. One that the judge has not rated is left out.
fn ratings(entries: &[&ScoredEpisode], best: f64) -> Unsummed {
    let trial = |entry: &&ScoredEpisode| {
        let bounds = if entry.is_runnable() { [measures(entry).rating?; 2] } else { [1.0, best] };
        Some(Trial::at(&entry.episode.task, bounds))
    };
    let trials = Vec::from_iter(entries.iter().filter_map(trial));
    Unsummed { scale: Scale::Rating, left_out: entries.len() - trials.len(), ..Unsummed::share("rating", trials) }
}

/// K-LLaVA-W's: the mean rating over that of the references, and then each of the two.
fn compared_ratings(entries: &[&ScoredEpisode]) -> Vec<Unsummed> {
    let own = ratings(entries, 10.0);
    let of_reference =
        |entry: &&ScoredEpisode| Some(Trial::at(&entry.episode.task, [measures(entry).reference_rating?; 2]));
    let references = Vec::from_iter(entries.iter().filter_map(of_reference));
    let relative = match Sample::of(references.clone()).bounds() {
        Some([mean, _]) => own
            .trials
            .iter()
            .map(|trial| Trial { bounds: trial.bounds.map(|rating| rating / mean), ..trial.clone() })
            .collect(),
        None => Vec::new(),
    };
    let ratio = Unsummed {
        name: SCORE_RATIO,
        scale: Scale::Ratio,
        left_out: entries.len() - Vec::len(&relative),
        trials: relative,
        ..own
    };
    let reference =
        Unsummed { name: "reference_rating", left_out: entries.len() - references.len(), trials: references, ..own };
    vec![ratio, own, reference]
}

pub fn absent_steps(entries: &[&ScoredEpisode]) -> usize {
    Sets::of(entries).absent().count()
}

impl Figure {
    pub fn shown(&self) -> String {
        let written = |value: f64| match self.scale {
            Scale::Percent => format!("{:.1}%", 100.0 * value),
            Scale::Ratio => format!("{value:.1}"),
            Scale::Rating => format!("{value:.2}"),
        };
        self.value.map_or("-".to_owned(), |value| at_least(self.at_most.is_some(), written(value)))
    }

    pub fn is_share(&self) -> bool {
        self.scale == Scale::Percent
    }

    fn of(Unsummed { name, trials, scale, left_out, counts_sets }: Unsummed) -> Self {
        let is_any_known = trials.iter().any(|trial| trial.bounds[0] == trial.bounds[1]);
        let sample = Sample::of(trials);
        let unit = if scale == Scale::Ratio { 100.0 } else { 1.0 };
        let bounds = sample.bounds().filter(|_| is_any_known).map(|bounds| bounds.map(|end| unit * end));
        let interval =
            || if sample.clusters() < sample.0.len() { sample.clustered_interval() } else { sample.interval() };
        Self {
            name,
            value: bounds.map(|[least, _]| least),
            at_most: bounds.and_then(|[least, most]| (most > least).then_some(most)),
            scale,
            over: if counts_sets { sample.clusters() } else { sample.0.len() },
            left_out,
            interval: bounds.filter(|_| scale == Scale::Percent).and_then(|_| interval()),
        }
    }
}

pub fn measures(entry: &ScoredEpisode) -> Measures {
    entry.verdict.as_ref().and_then(|verdict| verdict.measures).unwrap_or_default()
}

pub fn is_judged(entry: &ScoredEpisode) -> bool {
    entry.episode.task.gold().is_some_and(Gold::is_judged)
}

fn needs_element(entry: &ScoredEpisode, settings: &ItemSettings) -> bool {
    let by_gold = || entry.episode.task.gold().is_some_and(|gold| gold.needs_element(settings.types_at_focus));
    entry
        .verdict
        .as_ref()
        .and_then(|verdict| verdict.measures)
        .map_or_else(by_gold, |measures| measures.element.is_some())
}

/// What an item scored. Nothing is known of a lost one.
type Value = fn(&ScoredEpisode) -> Option<f64>;

fn passed(entry: &ScoredEpisode) -> Option<f64> {
    entry.success().map(f64::from)
}

fn element(entry: &ScoredEpisode) -> Option<f64> {
    entry.success().map(|_| f64::from(measures(entry).element == Some(true)))
}

fn f1(entry: &ScoredEpisode) -> Option<f64> {
    entry.success().map(|_| measures(entry).operation_f1.unwrap_or(0.0))
}

/// ScreenSpot's headline, in which each pair of platform and type weighs the same.
fn mean_of_cells(entries: &[&ScoredEpisode]) -> Option<Unsummed> {
    let trial = |entry: &&ScoredEpisode| {
        let task = &entry.episode.task;
        let platform = task.category.as_deref().filter(|name| ["mobile", "desktop", "web"].contains(name))?;
        Some(Trial { cell: format!("{platform} {}", task.types.first()?), ..Trial::at(task, bounds_of(passed(entry))) })
    };
    let trials = entries.iter().map(trial).collect::<Option<Vec<_>>>()?;
    let has_several = trials.iter().any(|trial| trial.cell != trials[0].cell);
    has_several.then_some(Unsummed::share(MEAN_OF_CELLS, trials))
}

/// The steps of each task, or the rotations of each question.
struct Sets<'a> {
    /// By the set's name: each repeat that has all its items.
    whole: BTreeMap<&'a str, Vec<Vec<&'a ScoredEpisode>>>,
    /// Sets that have no such repeat.
    partial: usize,
}

impl<'a> Sets<'a> {
    fn of(entries: &[&'a ScoredEpisode]) -> Self {
        let mut repeats = BTreeMap::<_, Vec<&ScoredEpisode>>::new();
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
    fn all_passed(&self, name: &'static str) -> Unsummed {
        let outcome = |items: &[&ScoredEpisode]| {
            let has_failed = absent_from(items) > 0 || items.iter().any(|entry| entry.success() == Some(false));
            if has_failed { Some(0.0) } else { items.iter().all(|entry| entry.success().is_some()).then_some(1.0) }
        };
        let trials =
            self.whole.iter().flat_map(|(set, repeats)| repeats.iter().map(move |items| of_set(set, outcome(items))));
        Unsummed { left_out: self.partial, counts_sets: true, ..Unsummed::share(name, trials.collect()) }
    }

    /// The mean of each set's mean over these steps.
    fn mean(&self, name: &'static str, steps: &[Trial]) -> Unsummed {
        let steps = steps.iter().filter(|step| self.whole.contains_key(step.cluster.as_str()));
        let trials = steps.map(|step| Trial { cell: step.cluster.clone(), ..step.clone() });
        Unsummed { left_out: self.partial, counts_sets: true, ..Unsummed::share(name, trials.collect()) }
    }
}

fn absent_from(items: &[&ScoredEpisode]) -> usize {
    items[0].episode.task.set().map_or(0, |set| set.absent)
}

fn of_set(name: &str, value: Option<f64>) -> Trial {
    Trial { task: name.to_owned(), cluster: name.to_owned(), cell: String::new(), bounds: bounds_of(value) }
}
