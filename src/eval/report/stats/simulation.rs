//! Checks by seeded simulation that the intervals cover the true value, and that the paired test keeps its level.

use std::thread;

use fastrand::Rng;

use super::paired::{PairedDifference, SIGNIFICANCE_LEVEL};
use super::sample::{Sample, ScoreBounds, Trial};

const SIMULATIONS: usize = 2000;

struct Design {
    name: &'static str,
    /// The number of tasks on each site.
    sites: Vec<usize>,
    baseline_repeats: usize,
    /// The repeats in each run that is compared with the baseline.
    other_repeats: usize,
    rate: f64,
    /// A model's chance on a site differs from its rate by up to this much. Each model is good on different sites.
    spread: f64,
    /// The share of the baseline's episodes that the harness loses.
    lost: f64,
}

/// The episodes of three simulated runs. Each is a success, a failure, or `None` if it was lost.
struct SimulatedRuns {
    baseline: Vec<Option<bool>>,
    equal: Vec<Option<bool>>,
    better: Vec<Option<bool>>,
}

fn designs() -> Vec<Design> {
    let plain =
        |name, sites| Design { name, sites, baseline_repeats: 1, other_repeats: 1, rate: 0.5, spread: 0.26, lost: 0.0 };
    vec![
        Design { spread: 0.0, ..plain("100 independent tasks", vec![1; 100]) },
        Design { baseline_repeats: 10, other_repeats: 10, spread: 0.45, ..plain("10 tasks, 10 repeats", vec![1; 10]) },
        plain("30 sites of 10 tasks", vec![10; 30]),
        Design { baseline_repeats: 3, other_repeats: 3, ..plain("30 sites of 10 tasks, 3 repeats", vec![10; 30]) },
        plain("8 sites of 20 tasks", vec![20; 8]),
        plain("40 sites of 1 to 60 tasks", (1..=40).map(|rank| 60 / rank).collect()),
        Design {
            other_repeats: 10,
            rate: 0.1,
            spread: 0.05,
            ..plain("20 hard tasks, 1 repeat against 10", vec![1; 20])
        },
        Design { lost: 0.1, ..plain("30 sites of 10 tasks, a tenth lost", vec![10; 30]) },
    ]
}

impl Design {
    /// Returns how far the better model is ahead.
    fn gain(&self) -> f64 {
        (1.0 - self.rate - self.spread).min(0.15)
    }

    fn simulate(&self, random: &mut Rng) -> SimulatedRuns {
        SimulatedRuns {
            baseline: self.simulate_run(random, self.baseline_repeats, self.rate, Some(self.lost)),
            equal: self.simulate_run(random, self.other_repeats, self.rate, None),
            better: self.simulate_run(random, self.other_repeats, self.rate + self.gain(), None),
        }
    }

    fn simulate_run(&self, random: &mut Rng, repeats: usize, rate: f64, lost: Option<f64>) -> Vec<Option<bool>> {
        let mut episodes = Vec::new();
        for tasks in &self.sites {
            let chance = rate + self.spread * (2.0 * random.f64() - 1.0);
            for _ in 0..tasks * repeats {
                let is_lost = lost.is_some_and(|lost| random.f64() < lost);
                episodes.push(if is_lost { None } else { Some(random.f64() < chance) });
            }
        }
        episodes
    }

    /// Returns one trial for each episode of a run. The ids are already in order, so sorting them costs little.
    fn blank_trials(&self, repeats: usize) -> Vec<Trial> {
        let mut trials = Vec::new();
        for (site, tasks) in self.sites.iter().enumerate() {
            for task in 0..*tasks {
                trials.extend(vec![trial(format!("{site:03} {task:03}"), format!("{site:03}"), None); repeats]);
            }
        }
        trials
    }

    /// Checks the statistics on the simulated runs, and returns a row for the manual's table.
    fn check(&self, simulations: &[SimulatedRuns]) -> String {
        let mut baseline_trials = self.blank_trials(self.baseline_repeats);
        let mut other_trials = self.blank_trials(self.other_repeats);
        let mut counts = [0; 5];
        for runs in simulations {
            let baseline = sample(&mut baseline_trials, &runs.baseline);
            let with_equal = PairedDifference::of(&sample(&mut other_trials, &runs.equal), &baseline, 0);
            let with_better = PairedDifference::of(&sample(&mut other_trials, &runs.better), &baseline, 0);
            let events = [
                covers(baseline.interval(), self.rate),
                covers(baseline.clustered_interval(), self.rate),
                covers(with_better.interval, self.gain()),
                with_equal.p.unwrap() < SIGNIFICANCE_LEVEL,
                with_better.p.unwrap() < SIGNIFICANCE_LEVEL,
            ];
            for (count, happened) in counts.iter_mut().zip(events) {
                *count += usize::from(happened);
            }
        }
        let percents = counts.map(|count| 100.0 * count as f64 / SIMULATIONS as f64);
        let row = format!("| {} | {} |", self.name, percents.map(|percent| format!("{percent:.1}%")).join(" | "));
        let [coverage, clustered_coverage, difference_coverage, false_positives, power] = percents;
        // With this many simulations, three standard errors are 1.5 points.
        assert!(clustered_coverage > 93.5 && difference_coverage > 93.5 && false_positives < 6.5, "{row}");
        assert!(coverage > 93.5 || self.sites[0] > 1, "{row}");
        assert!(power > 50.0 || self.sites != [10; 30] || self.lost > 0.0, "{row}");
        row
    }
}

fn trial(task: String, cluster: String, score: Option<f64>) -> Trial {
    Trial { task, cluster, stratum: String::new(), score: ScoreBounds::of_share(score) }
}

/// Writes the episodes' results into the trials. Reusing the trials saves making millions of ids.
fn sample<'a>(trials: &'a mut [Trial], episodes: &[Option<bool>]) -> Sample<'a> {
    for (trial, success) in trials.iter_mut().zip(episodes) {
        trial.score = ScoreBounds::of_share(success.map(f64::from));
    }
    Sample::of(trials)
}

fn covers(interval: Option<[f64; 2]>, truth: f64) -> bool {
    interval.is_some_and(|[low, high]| (low..=high).contains(&truth))
}

/// With `--nocapture`, this test prints the table that the manual shows.
#[test]
fn intervals_cover_and_the_paired_test_holds_its_level() {
    // One thread draws all the random numbers, so the results do not depend on timing.
    let mut random = Rng::with_seed(11);
    let mut checks = Vec::new();
    for design in designs() {
        let simulations = Vec::from_iter((0..SIMULATIONS).map(|_| design.simulate(&mut random)));
        checks.push(thread::spawn(move || design.check(&simulations)));
    }
    for check in checks {
        println!("{}", check.join().unwrap());
    }
}

#[test]
fn a_lost_episode_never_narrows_an_interval() {
    let intervals = |last_score| {
        let score = |task| if task == 29 { last_score } else { Some(1.0) };
        let trials =
            Vec::from_iter((0..30).map(|task: usize| trial(task.to_string(), (task / 3).to_string(), score(task))));
        let sample = Sample::of(&trials);
        [sample.interval().unwrap(), sample.clustered_interval().unwrap()]
    };
    for last_score in [1.0, 0.0] {
        for (if_lost, if_known) in intervals(None).into_iter().zip(intervals(Some(last_score))) {
            assert!(if_known.iter().all(|end| covers(Some(if_lost), *end)), "{if_lost:?}");
        }
    }
}
