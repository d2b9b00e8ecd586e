//! Computes the difference between two runs on the same tasks, and tests whether chance can explain it.

use serde::Serialize;

use super::formulas::{Cluster, sign_flip_test, t_test, weighted_mean};
use super::sample::{Sample, ScoreBounds, TaskMean, sum_by_cluster};

pub const SIGNIFICANCE_LEVEL: f64 = 0.05;
/// With fewer clusters, the p-value is above `SIGNIFICANCE_LEVEL` even if one run wins every cluster.
pub const MIN_CLUSTERS: usize = 6;

/// This run minus the other run. Each task contributes one difference, between the means of its repeats.
#[derive(Debug, Default, Serialize)]
pub struct PairedDifference {
    pub tasks: usize,
    /// A cluster is a site. Without several sites, it is a set of items or a single task.
    pub clusters: usize,
    /// Other shared tasks that are unjudged in either run. If there are any, the judged tasks may be a biased sample,
    /// so no rate or difference is given.
    pub unjudged: usize,
    /// Tasks on which this run did better.
    pub only_this: usize,
    /// Tasks on which the other run did better.
    pub only_other: usize,
    /// This run's rate and the other run's rate, on these tasks.
    pub rates: Option<[f64; 2]>,
    /// Whether each rate is only a lower bound, because a provider or the harness lost an episode.
    #[serde(skip)]
    pub are_lower_bounds: [bool; 2],
    /// `None` if a provider or the harness lost an episode. `bounds` is given then.
    pub difference: Option<f64>,
    /// The lowest and the highest value that the difference can have.
    pub bounds: Option<[f64; 2]>,
    /// The interval and both p-values are valid for any results that the lost episodes could have had.
    pub interval: Option<[f64; 2]>,
    pub p: Option<f64>,
    /// The p-value after Holm's correction for all the pairs of runs.
    pub p_holm: Option<f64>,
}

/// One task in both runs.
struct TaskPair<'a> {
    this: &'a TaskMean<'a>,
    other: &'a TaskMean<'a>,
    difference: ScoreBounds,
}

impl PairedDifference {
    pub fn of(this: &Sample, other: &Sample, unjudged: usize) -> Self {
        let pairs = pair_tasks(this, other);
        let clusters = sum_by_cluster(pairs.iter().map(|pair| (pair.this, pair.difference)));
        let counts = Self {
            tasks: pairs.len(),
            clusters: clusters.min.len(),
            unjudged,
            only_this: pairs.iter().filter(|pair| pair.difference.min > 0.0).count(),
            only_other: pairs.iter().filter(|pair| pair.difference.max < 0.0).count(),
            ..Self::default()
        };
        if unjudged > 0 || pairs.is_empty() {
            return counts;
        }

        let mean = |value: fn(&TaskPair) -> f64| {
            weighted_mean(pairs.iter().map(|pair| (value(pair), pair.this.weight))).unwrap_or_default()
        };
        let min = mean(|pair| pair.difference.min);
        let max = mean(|pair| pair.difference.max);
        let has_equal_repeats = pairs.iter().all(|pair| pair.this.repeats == pair.other.repeats);
        let p = if min > 0.0 {
            p_value(&clusters.min, has_equal_repeats)
        } else if max < 0.0 {
            p_value(&clusters.max, has_equal_repeats)
        } else {
            1.0
        };

        // The interval must contain zero unless the test finds a difference.
        let must_contain = if p < SIGNIFICANCE_LEVEL { min } else { 0.0 };
        let interval = t_test(&clusters.min).zip(t_test(&clusters.max)).map(|(of_min, of_max)| {
            [of_min.interval[0].min(min).min(must_contain), of_max.interval[1].max(max).max(must_contain)]
        });
        Self {
            rates: Some([mean(|pair| pair.this.score.min), mean(|pair| pair.other.score.min)]),
            are_lower_bounds: [
                pairs.iter().any(|pair| pair.this.score.min < pair.this.score.max),
                pairs.iter().any(|pair| pair.other.score.min < pair.other.score.max),
            ],
            difference: (min == max).then_some(min),
            bounds: (min < max).then_some([min, max]),
            interval,
            p: Some(p),
            p_holm: Some(p),
            ..counts
        }
    }
}

/// Returns the tasks that both samples have. Both are sorted by id, so one pass is enough.
fn pair_tasks<'a>(this: &'a Sample, other: &'a Sample) -> Vec<TaskPair<'a>> {
    let mut other_tasks = other.tasks.iter().peekable();
    let mut pairs = Vec::new();
    for this in &this.tasks {
        while other_tasks.next_if(|other| other.id < this.id).is_some() {}
        if let Some(other) = other_tasks.next_if(|other| other.id == this.id) {
            let min = this.score.min - other.score.max;
            let max = this.score.max - other.score.min;
            pairs.push(TaskPair { this, other, difference: ScoreBounds { min, max } });
        }
    }
    pairs
}

/// With unequal numbers of repeats, the two signs are not equally likely. The t-test must then agree too.
fn p_value(clusters: &[Cluster], has_equal_repeats: bool) -> f64 {
    let p = sign_flip_test(clusters);
    if has_equal_repeats { p } else { t_test(clusters).map_or(p, |test| p.max(test.p)) }
}
