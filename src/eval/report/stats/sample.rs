//! Averages the repeats of each task, so that a task's weight does not depend on its number of repeats.

use std::collections::{BTreeMap, BTreeSet};

use super::formulas::{Cluster, Z_95, clustered_wilson, weighted_mean, wilson_for_rate};
use crate::domain::task::Task;

/// The lowest and the highest value that a score can have. They are equal if the score is known.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ScoreBounds {
    pub min: f64,
    pub max: f64,
}

impl ScoreBounds {
    pub fn exact(score: f64) -> Self {
        Self { min: score, max: score }
    }

    /// A share that is not known can be anything from 0 to 1.
    pub fn of_share(share: Option<f64>) -> Self {
        share.map_or(Self { min: 0.0, max: 1.0 }, Self::exact)
    }

    pub fn is_exact(self) -> bool {
        self.min == self.max
    }
}

/// The score of one repeat of a task.
#[derive(Clone)]
pub struct Trial {
    pub task: String,
    /// The tasks of one cluster may succeed and fail together.
    pub cluster: String,
    /// Each stratum has the same weight, whatever its number of tasks. Most figures have only one stratum.
    pub stratum: String,
    pub score: ScoreBounds,
}

impl Trial {
    /// The cluster is the task's set of items. A task without a set is a cluster by itself.
    pub fn new(task: &Task, score: ScoreBounds) -> Self {
        let cluster = task.item_set().map_or(&task.id, |set| &set.name).clone();
        Self { task: task.id.clone(), cluster, stratum: String::new(), score }
    }
}

pub struct Sample<'a> {
    /// The tasks, sorted by id.
    pub tasks: Vec<TaskMean<'a>>,
}

pub struct TaskMean<'a> {
    pub id: &'a str,
    pub cluster: &'a str,
    /// The mean of all the tasks' weights is 1.
    pub weight: f64,
    pub repeats: usize,
    pub score: ScoreBounds,
}

impl<'a> Sample<'a> {
    pub fn of(trials: &'a [Trial]) -> Self {
        let mut sorted = Vec::from_iter(trials);
        sorted.sort_by(|first, second| first.task.cmp(&second.task));
        let tasks = Vec::from_iter(sorted.chunk_by(|first, second| first.task == second.task));

        let mut stratum_sizes = BTreeMap::<&str, usize>::new();
        for repeats in &tasks {
            *stratum_sizes.entry(&repeats[0].stratum).or_default() += 1;
        }
        let task_mean = |repeats: &&[&'a Trial]| {
            let first = repeats[0];
            let count = repeats.len() as f64;
            TaskMean {
                id: &first.task,
                cluster: &first.cluster,
                weight: tasks.len() as f64 / (stratum_sizes.len() * stratum_sizes[first.stratum.as_str()]) as f64,
                repeats: repeats.len(),
                score: ScoreBounds {
                    min: repeats.iter().map(|trial| trial.score.min).sum::<f64>() / count,
                    max: repeats.iter().map(|trial| trial.score.max).sum::<f64>() / count,
                },
            }
        };
        Self { tasks: tasks.iter().map(task_mean).collect() }
    }

    /// Returns the weighted mean over the tasks, or `None` if there are none.
    pub fn mean(&self) -> Option<ScoreBounds> {
        Some(ScoreBounds {
            min: weighted_mean(self.tasks.iter().map(|task| (task.score.min, task.weight)))?,
            max: weighted_mean(self.tasks.iter().map(|task| (task.score.max, task.weight)))?,
        })
    }

    /// Returns Wilson's interval over the tasks. It is wide enough for every mean that the bounds allow.
    pub fn interval(&self) -> Option<[f64; 2]> {
        // This is Kish's effective sample size, since the weights add up to the number of tasks.
        let squared_weights: f64 = self.tasks.iter().map(|task| task.weight.powi(2)).sum();
        let effective_size = (self.tasks.len() as f64).powi(2) / squared_weights;
        let mean = self.mean()?;
        let [low, _] = wilson_for_rate(mean.min, effective_size, Z_95);
        let [_, high] = wilson_for_rate(mean.max, effective_size, Z_95);
        Some([low, high])
    }

    /// Returns the same interval, adjusted for the correlation within each cluster.
    pub fn clustered_interval(&self) -> Option<[f64; 2]> {
        let clusters = sum_by_cluster(self.tasks.iter().map(|task| (task, task.score)));
        let [low_of_min, high_of_min] = clustered_wilson(&clusters.min)?;
        let [low_of_max, high_of_max] = clustered_wilson(&clusters.max)?;
        Some([low_of_min.min(low_of_max), high_of_min.max(high_of_max)])
    }

    pub fn cluster_count(&self) -> usize {
        BTreeSet::from_iter(self.tasks.iter().map(|task| task.cluster)).len()
    }
}

/// The sums of the lowest values and of the highest values, each in the order of the clusters' names.
pub struct ClusterSums {
    pub min: Vec<Cluster>,
    pub max: Vec<Cluster>,
}

/// Adds up one value for each task, with the task's weight, in the task's cluster.
pub fn sum_by_cluster<'a>(values: impl IntoIterator<Item = (&'a TaskMean<'a>, ScoreBounds)>) -> ClusterSums {
    let mut values = Vec::from_iter(values);
    values.sort_by(|(first, _), (second, _)| first.cluster.cmp(second.cluster));
    let mut sums = ClusterSums { min: Vec::new(), max: Vec::new() };
    for cluster in values.chunk_by(|(first, _), (second, _)| first.cluster == second.cluster) {
        let mut min = Cluster::default();
        let mut max = Cluster::default();
        for (task, value) in cluster {
            min.add(value.min, task.weight);
            max.add(value.max, task.weight);
        }
        sums.min.push(min);
        sums.max.push(max);
    }
    sums
}
