//! The difference between two runs on the same tasks, and whether chance explains it.

use serde::Serialize;

use super::sample::{Sample, TaskMean, clusters};
use super::statistics::{sign_flip, student_test, weighted_mean};

pub const LEVEL: f64 = 0.05;
/// With fewer, even a sweep by one run is likelier than `LEVEL`.
pub const LEAST_CLUSTERS: usize = 6;

/// From every repeat. Each task has one difference, that of its two means.
#[derive(Debug, Default, Serialize)]
pub struct Paired {
    pub tasks: usize,
    /// Sites, or where there are not several, sets of items or tasks.
    pub clusters: usize,
    /// Further tasks that are unjudged in either run. The rest are then no fair sample, and give no figures.
    pub unjudged: usize,
    /// Tasks on which this run did better, and tasks on which the other did.
    pub only_this: usize,
    pub only_other: usize,
    /// This run's and the other's, on these tasks. What the harness lost makes them lower bounds.
    pub rates: Option<[f64; 2]>,
    /// Whether each of those is one.
    #[serde(skip)]
    pub are_bounds: [bool; 2],
    /// Absent where the harness lost an episode.
    pub difference: Option<f64>,
    /// The least and the most that the difference can be, where the harness lost an episode.
    pub bounds: Option<[f64; 2]>,
    /// These three hold whatever the lost episodes would have been.
    pub interval: Option<[f64; 2]>,
    pub p: Option<f64>,
    /// After Holm's correction for all the pairs of runs.
    pub p_holm: Option<f64>,
}

type Pair<'a> = (&'a TaskMean, &'a TaskMean);

impl Paired {
    pub fn of(this: &Sample, other: &Sample, unjudged: usize) -> Self {
        let pairs = Vec::from_iter(this.0.iter().filter_map(|(task, ours)| Some((ours, other.0.get(task)?))));
        let counts = Self {
            tasks: pairs.len(),
            clusters: clusters(pairs.iter().map(|(ours, _)| (*ours, 0.0))).len(),
            unjudged,
            only_this: pairs.iter().filter(|pair| difference(pair)[0] > 0.0).count(),
            only_other: pairs.iter().filter(|pair| difference(pair)[1] < 0.0).count(),
            ..Self::default()
        };
        if unjudged > 0 || pairs.is_empty() {
            return counts;
        }
        let mean = |value: &dyn Fn(&Pair) -> f64| {
            weighted_mean(pairs.iter().map(|pair| (value(pair), pair.0.weight))).unwrap_or_default()
        };
        let [least, most] = [0, 1].map(|end| mean(&|pair| difference(pair)[end]));
        let [lower, upper] = [0, 1].map(|end| test(&pairs, end));
        let p = if least > 0.0 {
            lower.p
        } else if most < 0.0 {
            upper.p
        } else {
            1.0
        };
        // An interval must not show a difference that the test does not find.
        let kept = if p < LEVEL { least } else { 0.0 };
        let interval = lower
            .interval
            .zip(upper.interval)
            .map(|([low, _], [_, high])| [low.min(least).min(kept), high.max(most).max(kept)]);
        Self {
            rates: Some([mean(&|pair| pair.0.bounds[0]), mean(&|pair| pair.1.bounds[0])]),
            are_bounds: [
                pairs.iter().any(|(ours, _)| ours.is_bound()),
                pairs.iter().any(|(_, theirs)| theirs.is_bound()),
            ],
            difference: (least == most).then_some(least),
            bounds: (least < most).then_some([least, most]),
            interval,
            p: Some(p),
            p_holm: Some(p),
            ..counts
        }
    }
}

/// The least and the most that it can be.
fn difference((ours, theirs): &Pair) -> [f64; 2] {
    [ours.bounds[0] - theirs.bounds[1], ours.bounds[1] - theirs.bounds[0]]
}

struct Test {
    p: f64,
    interval: Option<[f64; 2]>,
}

/// Of the differences at their least (0) or their most (1).
fn test(pairs: &[Pair], end: usize) -> Test {
    let clusters = clusters(pairs.iter().map(|pair| (pair.0, difference(pair)[end])));
    let student = student_test(&clusters);
    // Between unequal numbers of repeats the two signs are not equally likely, so Student's test must agree.
    let is_balanced = pairs.iter().all(|(ours, theirs)| ours.tries == theirs.tries);
    let floor = student.as_ref().filter(|_| !is_balanced).map_or(0.0, |student| student.p);
    Test { p: sign_flip(&clusters).max(floor), interval: student.map(|student| student.interval) }
}
