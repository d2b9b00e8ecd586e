//! Shows by seeded simulation that intervals cover and that the paired test holds its level.

use fastrand::Rng;

use super::paired::{LEVEL, Paired};
use super::sample::{Sample, Trial, bounds_of};

const RUNS: usize = 2000;

struct Design {
    name: &'static str,
    /// Each site's number of tasks.
    sites: Vec<usize>,
    /// In the first run and in the second.
    repeats: [usize; 2],
    rate: f64,
    /// A model's chance on a site is its rate plus or minus up to this much, and each model has its own good sites.
    spread: f64,
    /// The share of the first run's episodes that the harness loses.
    lost: f64,
}

fn designs() -> Vec<Design> {
    let plain = |name, sites| Design { name, sites, repeats: [1, 1], rate: 0.5, spread: 0.26, lost: 0.0 };
    vec![
        Design { spread: 0.0, ..plain("100 independent tasks", vec![1; 100]) },
        Design { repeats: [10, 10], spread: 0.45, ..plain("10 tasks, 10 repeats", vec![1; 10]) },
        plain("30 sites of 10 tasks", vec![10; 30]),
        Design { repeats: [3, 3], ..plain("30 sites of 10 tasks, 3 repeats", vec![10; 30]) },
        plain("8 sites of 20 tasks", vec![20; 8]),
        plain("40 sites of 1 to 60 tasks", (1..=40).map(|rank| 60 / rank).collect()),
        Design {
            repeats: [1, 10],
            rate: 0.1,
            spread: 0.05,
            ..plain("20 hard tasks, 1 repeat against 10", vec![1; 20])
        },
        Design { lost: 0.1, ..plain("30 sites of 10 tasks, a tenth lost", vec![10; 30]) },
    ]
}

impl Design {
    fn run(&self, random: &mut Rng, side: usize, rate: f64) -> Sample {
        let mut trials = Vec::new();
        for (site, tasks) in self.sites.iter().enumerate() {
            let chance = rate + self.spread * (2.0 * random.f64() - 1.0);
            for task in (0..*tasks).flat_map(|task| std::iter::repeat_n(task, self.repeats[side])) {
                let is_lost = side == 0 && random.f64() < self.lost;
                let bounds = bounds_of((!is_lost).then(|| f64::from(random.f64() < chance)));
                trials.push(Trial {
                    task: format!("{site} {task}"),
                    cluster: site.to_string(),
                    cell: String::new(),
                    bounds,
                });
            }
        }
        Sample::of(trials)
    }
}

fn covers(interval: Option<[f64; 2]>, truth: f64) -> bool {
    interval.is_some_and(|[low, high]| (low..=high).contains(&truth))
}

/// With `--nocapture`, it prints the table of `docs/report.md`.
#[test]
fn intervals_cover_and_the_paired_test_holds_its_level() {
    let mut random = Rng::with_seed(11);
    for design in designs() {
        let gain = (1.0 - design.rate - design.spread).min(0.15);
        let mut counts = [0; 5];
        for _ in 0..RUNS {
            let first = design.run(&mut random, 0, design.rate);
            let with_equal = Paired::of(&design.run(&mut random, 1, design.rate), &first, 0);
            let with_better = Paired::of(&design.run(&mut random, 1, design.rate + gain), &first, 0);
            let events = [
                covers(first.interval(), design.rate),
                covers(first.clustered_interval(), design.rate),
                covers(with_better.interval, gain),
                with_equal.p.unwrap() < LEVEL,
                with_better.p.unwrap() < LEVEL,
            ];
            counts.iter_mut().zip(events).for_each(|(count, happened)| *count += usize::from(happened));
        }
        let percents = counts.map(|count| 100.0 * count as f64 / RUNS as f64);
        let row = format!("| {} | {} |", design.name, percents.map(|percent| format!("{percent:.1}%")).join(" | "));
        println!("{row}");
        let [table, clustered, difference, false_alarms, found] = percents;
        // Three standard errors of this many runs are 1.5 points.
        assert!(clustered > 93.5 && difference > 93.5 && false_alarms < 6.5, "{row}");
        assert!(table > 93.5 || design.sites[0] > 1, "{row}");
        assert!(found > 50.0 || design.sites != [10; 30] || design.lost > 0.0, "{row}");
    }
}

#[test]
fn a_lost_try_never_narrows_an_interval() {
    let sample = |last| {
        let trial = |task: usize| Trial {
            task: task.to_string(),
            cluster: (task / 3).to_string(),
            cell: String::new(),
            bounds: bounds_of(if task == 29 { last } else { Some(1.0) }),
        };
        Sample::of((0..30).map(trial))
    };
    for interval in [Sample::interval, Sample::clustered_interval] {
        let [lost, passed, failed] = [None, Some(1.0), Some(0.0)].map(|last| interval(&sample(last)).unwrap());
        assert!([passed, failed].as_flattened().iter().all(|end| covers(Some(lost), *end)), "{lost:?}");
    }
}
