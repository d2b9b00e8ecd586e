//! Turns tries into one mean for each task, so that tasks weigh the same however often each was repeated.

use std::collections::{BTreeMap, BTreeSet};

use super::statistics::{Cluster, Z, clustered, score_interval, weighted_mean};
use crate::domain::task::Task;

/// One try at a task.
#[derive(Clone, Default)]
pub struct Trial {
    pub task: String,
    /// Tasks of one cluster may succeed and fail together.
    pub cluster: String,
    /// Each cell weighs the same, however many tasks it has. Most figures have one cell.
    pub cell: String,
    /// The least and the most that it scored. They differ where that is not known.
    pub bounds: [f64; 2],
}

/// Of a share from 0 to 1, which may not be known.
pub fn bounds_of(share: Option<f64>) -> [f64; 2] {
    share.map_or([0.0, 1.0], |known| [known; 2])
}

impl Trial {
    /// Its cluster is the task's set of items, or else the task alone.
    pub fn at(task: &Task, bounds: [f64; 2]) -> Self {
        let cluster = task.set().map_or(&task.id, |set| &set.name).clone();
        Self { task: task.id.clone(), cluster, cell: String::new(), bounds }
    }
}

/// By task.
pub struct Sample(pub BTreeMap<String, TaskMean>);

pub struct TaskMean {
    pub cluster: String,
    /// The mean weight is 1.
    pub weight: f64,
    pub tries: usize,
    /// If all that is not known had failed, and if it had passed.
    pub bounds: [f64; 2],
}

impl TaskMean {
    pub fn is_bound(&self) -> bool {
        self.bounds[0] < self.bounds[1]
    }
}

impl Sample {
    pub fn of(trials: impl IntoIterator<Item = Trial>) -> Self {
        let mut tasks = BTreeMap::<_, Vec<Trial>>::new();
        for trial in trials {
            tasks.entry(trial.task.clone()).or_default().push(trial);
        }
        let mut cells = BTreeMap::<_, usize>::new();
        for tries in tasks.values() {
            *cells.entry(&tries[0].cell).or_default() += 1;
        }
        let mean_of = |tries: &[Trial]| TaskMean {
            cluster: tries[0].cluster.clone(),
            weight: tasks.len() as f64 / (cells.len() * cells[&tries[0].cell]) as f64,
            tries: tries.len(),
            bounds: [0, 1].map(|end| tries.iter().map(|trial| trial.bounds[end]).sum::<f64>() / tries.len() as f64),
        };
        Self(tasks.iter().map(|(task, tries)| (task.clone(), mean_of(tries))).collect())
    }

    /// The least and the most that the mean over tasks can be.
    pub fn bounds(&self) -> Option<[f64; 2]> {
        let mean = |end: usize| weighted_mean(self.0.values().map(|task| (task.bounds[end], task.weight)));
        Some([mean(0)?, mean(1)?])
    }

    /// Wilson's over the tasks, from the lower end of the least mean to the upper end of the most.
    pub fn interval(&self) -> Option<[f64; 2]> {
        // Unequal weights are worth fewer tasks, by Kish's formula.
        let worth = (self.0.len() as f64).powi(2) / self.0.values().map(|task| task.weight.powi(2)).sum::<f64>();
        let [least, most] = self.bounds()?;
        Some([score_interval(least, worth, Z)[0], score_interval(most, worth, Z)[1]])
    }

    pub fn clustered_interval(&self) -> Option<[f64; 2]> {
        let at = |end: usize| clustered(&clusters(self.0.values().map(|task| (task, task.bounds[end]))));
        let [least, most] = [at(0)?, at(1)?];
        Some([least[0].min(most[0]), least[1].max(most[1])])
    }

    pub fn clusters(&self) -> usize {
        BTreeSet::from_iter(self.0.values().map(|task| &task.cluster)).len()
    }
}

/// Sums a value of each task by the task's cluster.
pub fn clusters<'a>(values: impl IntoIterator<Item = (&'a TaskMean, f64)>) -> Vec<Cluster> {
    let mut clusters = BTreeMap::<_, Cluster>::new();
    for (task, value) in values {
        let cluster = clusters.entry(&task.cluster).or_default();
        *cluster = cluster.with(value, task.weight);
    }
    clusters.into_values().collect()
}
