//! Computes the figures of the offline benchmarks, each in the way that the benchmark's authors do.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::domain::settings::ItemSettings;
use crate::domain::task::item::{Gold, ItemKind};
use crate::eval::report::numbers::{at_least, or_dash, percent};
use crate::eval::report::scored::ScoredEpisode;
use crate::eval::report::stats::sample::{Sample, ScoreBounds, Trial};

pub const SCORE_RATIO: &str = "score_ratio";
pub const MEAN_OF_CELLS: &str = "mean_of_cells";
const SCREENSPOT_PLATFORMS: [&str; 3] = ["mobile", "desktop", "web"];

#[derive(Debug, Clone, Serialize)]
pub struct Figure {
    pub name: &'static str,
    /// A share is from 0 to 1. The value is `None` while no item has a known score.
    pub value: Option<f64>,
    /// If lost items make the value a lower bound, this is the value if they had all passed.
    pub at_most: Option<f64>,
    #[serde(skip)]
    scale: Scale,
    /// The number of items, or of sets for a figure about sets. Repeats do not increase it.
    #[serde(rename = "over")]
    pub sample_size: usize,
    /// Answers without a rating, or sets that the run has only in part.
    pub left_out: usize,
    /// The 95% interval of a share. It is clustered if the items are in sets.
    pub interval: Option<[f64; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Scale {
    Percent,
    /// The reference answers score 100.
    Ratio,
    Rating,
}

/// Whether to compute the figures that need whole sets of items, or the whole suite.
#[derive(Clone, Copy, PartialEq)]
pub enum SetFigures {
    Include,
    Omit,
}

/// The trials that a figure is the mean of.
pub struct FigureTrials {
    pub name: &'static str,
    pub trials: Vec<Trial>,
    scale: Scale,
    left_out: usize,
    /// The sample size is the number of sets, and not the number of items.
    counts_sets: bool,
}

/// Returns the figures that have anything to count. The benchmark's headline figure is the first.
pub fn figures(settings: &ItemSettings, episodes: &[&ScoredEpisode], set_figures: SetFigures) -> Vec<Figure> {
    figure_trials(settings, episodes, set_figures).iter().map(Figure::of).collect()
}

/// Returns the trials of each figure, in the same order as [`figures`].
pub fn figure_trials(
    settings: &ItemSettings,
    episodes: &[&ScoredEpisode],
    set_figures: SetFigures,
) -> Vec<FigureTrials> {
    let (rated, checked): (Vec<&ScoredEpisode>, Vec<_>) = episodes.iter().partition(|scored| needs_rating(scored));
    let includes_sets = set_figures == SetFigures::Include;
    let sets = ItemSets::of(if includes_sets { &checked } else { &[] });
    let accuracy = || sets.per_item("accuracy", &checked, success);
    let mut figures = match settings.kind {
        None => Vec::new(),
        Some(ItemKind::Pointing) => match mean_of_cells(&checked) {
            Some(headline) if includes_sets => vec![headline, accuracy()],
            _ => vec![accuracy()],
        },
        Some(ItemKind::Choice) => vec![sets.all_passed("circular_accuracy"), accuracy()],
        Some(ItemKind::NextAction) => next_action_figures(settings, &checked, &sets),
        Some(ItemKind::Open) => ratings_against_reference(&rated),
        Some(ItemKind::Video) => vec![accuracy(), ratings(&rated, 5.0)],
    };
    figures.retain(|figure| figure.trials.len() + figure.left_out > 0);
    figures
}

/// Whether a judge rates the item's answer. Other items are checked by rule.
pub fn needs_rating(scored: &ScoredEpisode) -> bool {
    scored.episode.task.gold().is_some_and(Gold::is_judged)
}

pub fn count_absent_steps(episodes: &[&ScoredEpisode]) -> usize {
    ItemSets::of(episodes).absent_steps().len()
}

impl Figure {
    fn of(figure: &FigureTrials) -> Self {
        let sample = Sample::of(&figure.trials);
        let unit = if figure.scale == Scale::Ratio { 100.0 } else { 1.0 };
        let mean = sample.mean().filter(|_| figure.has_known_score());
        let mean = mean.map(|mean| ScoreBounds { min: unit * mean.min, max: unit * mean.max });
        let interval = if mean.is_none() || figure.scale != Scale::Percent {
            None
        } else if sample.cluster_count() < sample.tasks.len() {
            sample.clustered_interval()
        } else {
            sample.interval()
        };
        Self {
            name: figure.name,
            value: mean.map(|mean| mean.min),
            at_most: mean.filter(|mean| mean.max > mean.min).map(|mean| mean.max),
            scale: figure.scale,
            sample_size: if figure.counts_sets { sample.cluster_count() } else { sample.tasks.len() },
            left_out: figure.left_out,
            interval,
        }
    }

    pub fn title(&self) -> String {
        self.name.replace('_', " ")
    }

    /// Writes the value on its own scale, with `≥` if it is a lower bound.
    pub fn value_text(&self) -> String {
        or_dash(self.value, |value| {
            let text = match self.scale {
                Scale::Percent => percent(value),
                Scale::Ratio => format!("{value:.1}"),
                Scale::Rating => format!("{value:.2}"),
            };
            at_least(self.at_most.is_some(), text)
        })
    }

    pub fn is_share(&self) -> bool {
        self.scale == Scale::Percent
    }
}

impl FigureTrials {
    fn share(name: &'static str, trials: Vec<Trial>) -> Self {
        Self { name, trials, scale: Scale::Percent, left_out: 0, counts_sets: false }
    }

    /// Makes a figure from the ratings of `answers` answers. Those without a trial count as left out.
    fn rated(name: &'static str, scale: Scale, trials: Vec<Trial>, answers: usize) -> Self {
        Self { name, left_out: answers - trials.len(), trials, scale, counts_sets: false }
    }

    fn has_known_score(&self) -> bool {
        self.trials.iter().any(|trial| trial.score.is_exact())
    }

    /// Whether a difference in this figure can be given in percentage points.
    pub fn is_comparable(&self) -> bool {
        self.scale != Scale::Rating && self.has_known_score()
    }
}

/// Returns Mind2Web's figures: three over steps, task success, and the same three averaged over tasks.
fn next_action_figures(settings: &ItemSettings, steps: &[&ScoredEpisode], sets: &ItemSets) -> Vec<FigureTrials> {
    let with_element = Vec::from_iter(steps.iter().copied().filter(|scored| needs_element(scored, settings)));
    let step_success = sets.per_item("step_success", steps, success);
    let element_accuracy = sets.per_item("element_accuracy", &with_element, element_is_right);
    let operation_f1 = sets.per_item("operation_f1", steps, operation_f1);
    let macro_averages = [
        sets.macro_average("macro_step_success", &step_success),
        sets.macro_average("macro_element_accuracy", &element_accuracy),
        sets.macro_average("macro_operation_f1", &operation_f1),
    ];
    let mut figures = vec![step_success, element_accuracy, operation_f1, sets.all_passed("task_success")];
    figures.extend(macro_averages);
    figures
}

fn needs_element(scored: &ScoredEpisode, settings: &ItemSettings) -> bool {
    match scored.measures() {
        Some(measures) => measures.element.is_some(),
        None => scored.episode.task.gold().is_some_and(|gold| gold.needs_element(settings.types_at_focus)),
    }
}

/// Returns an item's score from 0 to 1, or `None` if the score is not known.
type ItemScorer = fn(&ScoredEpisode) -> Option<f64>;

fn success(scored: &ScoredEpisode) -> Option<f64> {
    scored.success().map(f64::from)
}

fn element_is_right(scored: &ScoredEpisode) -> Option<f64> {
    scored.success()?;
    Some(f64::from(scored.measures().unwrap_or_default().element == Some(true)))
}

fn operation_f1(scored: &ScoredEpisode) -> Option<f64> {
    scored.success()?;
    Some(scored.measures().unwrap_or_default().operation_f1.unwrap_or(0.0))
}

/// A lost answer could have had any rating from 1 to `best`. An answer that the judge has not rated is left out.
fn ratings(answers: &[&ScoredEpisode], best: f64) -> FigureTrials {
    let trials = answers.iter().filter_map(|scored| {
        let score = if scored.is_runnable() {
            ScoreBounds::exact(scored.measures()?.rating?)
        } else {
            ScoreBounds { min: 1.0, max: best }
        };
        Some(Trial::new(&scored.episode.task, score))
    });
    FigureTrials::rated("rating", Scale::Rating, trials.collect(), answers.len())
}

/// Returns K-LLaVA-W's figures: the mean rating divided by the references' mean rating, and then both means.
fn ratings_against_reference(answers: &[&ScoredEpisode]) -> Vec<FigureTrials> {
    let rating = ratings(answers, 10.0);
    let references = Vec::from_iter(answers.iter().filter_map(|scored| {
        Some(Trial::new(&scored.episode.task, ScoreBounds::exact(scored.measures()?.reference_rating?)))
    }));
    let mut ratios = Vec::new();
    if let Some(ScoreBounds { min: reference_mean, .. }) = Sample::of(&references).mean() {
        for trial in &rating.trials {
            let score = ScoreBounds { min: trial.score.min / reference_mean, max: trial.score.max / reference_mean };
            ratios.push(Trial { score, ..trial.clone() });
        }
    }
    vec![
        FigureTrials::rated(SCORE_RATIO, Scale::Ratio, ratios, answers.len()),
        rating,
        FigureTrials::rated("reference_rating", Scale::Rating, references, answers.len()),
    ]
}

/// Returns ScreenSpot's headline figure, in which each pair of platform and type has the same weight.
/// Returns `None` if an item has no platform or type, or if there is only one such pair.
fn mean_of_cells(items: &[&ScoredEpisode]) -> Option<FigureTrials> {
    let mut trials = Vec::new();
    for scored in items {
        let task = &scored.episode.task;
        let platform = task.category.as_deref().filter(|name| SCREENSPOT_PLATFORMS.contains(name))?;
        let stratum = format!("{platform} {}", task.types.first()?);
        trials.push(Trial { stratum, ..Trial::new(task, ScoreBounds::of_share(success(scored))) });
    }
    let has_several_cells = trials.iter().any(|trial| trial.stratum != trials[0].stratum);
    has_several_cells.then_some(FigureTrials::share(MEAN_OF_CELLS, trials))
}

/// Items that belong together: the steps of one task, or the option rotations of one question.
struct ItemSets<'a> {
    /// For each set's name, the repeats that have all the set's items.
    complete: BTreeMap<&'a str, Vec<Vec<&'a ScoredEpisode>>>,
    /// The number of sets without any complete repeat.
    incomplete: usize,
}

impl<'a> ItemSets<'a> {
    fn of(items: &[&'a ScoredEpisode]) -> Self {
        let mut repeats = BTreeMap::<_, Vec<_>>::new();
        for &scored in items {
            if let Some(set) = scored.episode.task.item_set() {
                repeats.entry((set.name.as_str(), scored.episode.repeat, set.size)).or_default().push(scored);
            }
        }
        let set_count = BTreeSet::from_iter(repeats.keys().map(|(name, ..)| name)).len();
        let mut complete = BTreeMap::<_, Vec<_>>::new();
        for ((name, _, size), items) in repeats {
            if items.len() == size {
                complete.entry(name).or_default().push(items);
            }
        }
        Self { incomplete: set_count - complete.len(), complete }
    }

    /// Returns a failed trial for each step that a task has, but the file does not.
    fn absent_steps(&self) -> Vec<Trial> {
        let mut trials = Vec::new();
        for (name, repeats) in &self.complete {
            for index in 0..absent_from_set(&repeats[0]) {
                trials.push(Trial { task: format!("{name}\0{index}"), ..set_trial(name, Some(0.0)) });
            }
        }
        trials
    }

    /// Returns the mean score of these items and of the absent steps.
    fn per_item(&self, name: &'static str, items: &[&ScoredEpisode], scorer: ItemScorer) -> FigureTrials {
        let trials = items.iter().map(|scored| Trial::new(&scored.episode.task, ScoreBounds::of_share(scorer(scored))));
        FigureTrials::share(name, trials.chain(self.absent_steps()).collect())
    }

    /// Returns the share of sets in which every item passed.
    fn all_passed(&self, name: &'static str) -> FigureTrials {
        let mut trials = Vec::new();
        for (set, repeats) in &self.complete {
            trials.extend(repeats.iter().map(|items| set_trial(set, set_score(items))));
        }
        self.over_sets(name, trials)
    }

    /// Returns the mean over sets of each set's mean in this figure.
    fn macro_average(&self, name: &'static str, per_item: &FigureTrials) -> FigureTrials {
        let steps = per_item.trials.iter().filter(|step| self.complete.contains_key(step.cluster.as_str()));
        self.over_sets(name, steps.map(|step| Trial { stratum: step.cluster.clone(), ..step.clone() }).collect())
    }

    fn over_sets(&self, name: &'static str, trials: Vec<Trial>) -> FigureTrials {
        FigureTrials { left_out: self.incomplete, counts_sets: true, ..FigureTrials::share(name, trials) }
    }
}

/// One failed item fails the set, even if other items were lost.
fn set_score(items: &[&ScoredEpisode]) -> Option<f64> {
    if absent_from_set(items) > 0 || items.iter().any(|scored| scored.success() == Some(false)) {
        Some(0.0)
    } else {
        items.iter().all(|scored| scored.success().is_some()).then_some(1.0)
    }
}

fn absent_from_set(items: &[&ScoredEpisode]) -> usize {
    items[0].episode.task.item_set().map_or(0, |set| set.absent)
}

fn set_trial(set: &str, score: Option<f64>) -> Trial {
    Trial { task: set.to_owned(), cluster: set.to_owned(), stratum: String::new(), score: ScoreBounds::of_share(score) }
}
