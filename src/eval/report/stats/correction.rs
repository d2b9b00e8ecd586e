//! Estimates the success rate that people would give a whole run, when they have labelled only a random sample.
//!
//! This is prediction-powered inference: the judge's rate on the whole run, minus its mean error on the sample.

use serde::Serialize;

use super::formulas::Z_95;

/// A smaller sample says too little about the judge's errors.
pub const MIN_SAMPLE: usize = 20;

#[derive(Debug, Default, Clone, Copy, Serialize)]
pub struct SampleCounts {
    pub episodes: usize,
    /// The interval treats each task as one observation.
    pub tasks: usize,
    /// Episodes that a provider or the harness lost. They make the rate a lower bound.
    pub errors: usize,
    /// Episodes that the sample was drawn from. The other episodes are lost.
    pub eligible: usize,
    pub judged_successes: usize,
    pub sample: usize,
    /// Episodes in the sample that the judge passed and people did not.
    pub false_passes: usize,
    /// Episodes in the sample that people passed and the judge did not.
    pub false_fails: usize,
}

#[derive(Debug, Serialize)]
pub struct CorrectedRate {
    pub rate: f64,
    pub interval: [f64; 2],
}

impl SampleCounts {
    /// Returns `None` if the sample is too small.
    pub fn corrected(self) -> Option<CorrectedRate> {
        if self.sample < MIN_SAMPLE {
            return None;
        }
        let episodes = self.episodes as f64;
        let tasks = self.tasks as f64;
        let eligible = self.eligible as f64;
        let sample = self.sample as f64;
        let false_passes = self.false_passes as f64;
        let false_fails = self.false_fails as f64;

        let successes = self.judged_successes as f64 + eligible * (false_fails - false_passes) / sample;
        let rate = (successes / episodes).clamp(0.0, 1.0);

        // The first part of the variance comes from the sample. It counts one extra error of each kind.
        // Otherwise a sample that happens to have no errors would look certain.
        let error_rate = (false_fails + false_passes + 2.0) / (sample + 2.0);
        let bias = (false_fails - false_passes) / (sample + 2.0);
        let sample_variance =
            (eligible / episodes).powi(2) * (1.0 / sample - 1.0 / eligible) * (error_rate - bias * bias);
        // The second part comes from the choice of tasks, so more labels do not reduce it.
        let padded_rate = (rate * tasks + 2.0) / (tasks + 4.0);
        let task_variance = padded_rate * (1.0 - padded_rate) / tasks;

        let half_width = Z_95 * (task_variance + sample_variance).sqrt();
        let low = (rate - half_width).max(0.0);
        let high = (rate + self.errors as f64 / episodes + half_width).min(1.0);
        Some(CorrectedRate { rate, interval: [low, high] })
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::eval::report::stats::formulas::wilson;

    const RUNS: usize = 4000;
    const EPISODES: usize = 312;

    struct Scenario {
        /// The rate that people would give over all episodes.
        rate: f64,
        /// The judge's chances of each kind of error.
        false_pass: f64,
        false_fail: f64,
    }

    /// Simulates a run in which sites lose 5% of the episodes.
    fn simulate(random: &mut Rng, scenario: &Scenario, sample: usize) -> SampleCounts {
        let mut counts = SampleCounts { episodes: EPISODES, tasks: EPISODES, sample, ..SampleCounts::default() };
        for _ in 0..EPISODES {
            if random.f64() < 0.05 {
                continue;
            }
            let is_success = random.f64() < scenario.rate / 0.95;
            let error_chance = if is_success { scenario.false_fail } else { scenario.false_pass };
            let judge_errs = random.f64() < error_chance;
            let judge_passes = is_success != judge_errs;
            let is_sampled = counts.eligible < sample;
            counts.eligible += 1;
            counts.judged_successes += usize::from(judge_passes);
            counts.false_passes += usize::from(is_sampled && judge_passes && !is_success);
            counts.false_fails += usize::from(is_sampled && !judge_passes && is_success);
        }
        counts
    }

    /// With `--nocapture`, this test prints the table that the manual shows.
    #[test]
    fn the_interval_covers_the_true_rate_however_the_judge_errs() {
        let mut random = Rng::with_seed(7);
        for scenario in [
            Scenario { rate: 0.3, false_pass: 0.2, false_fail: 0.05 },
            Scenario { rate: 0.6, false_pass: 0.05, false_fail: 0.3 },
            Scenario { rate: 0.05, false_pass: 0.1, false_fail: 0.1 },
            Scenario { rate: 0.5, false_pass: 0.02, false_fail: 0.02 },
        ] {
            let Scenario { rate, false_pass, false_fail } = scenario;
            let covers = |[low, high]: [f64; 2]| f64::from((low..=high).contains(&rate));
            let mut row = format!("| {:.0}% | {:.0}%, {:.0}% |", 100.0 * rate, 100.0 * false_pass, 100.0 * false_fail);
            for sample in [MIN_SAMPLE, 50, 150] {
                let runs = Vec::from_iter((0..RUNS).map(|_| simulate(&mut random, &scenario, sample)));
                let mean_percent =
                    |value: &dyn Fn(&SampleCounts) -> f64| 100.0 * runs.iter().map(value).sum::<f64>() / RUNS as f64;
                if sample == MIN_SAMPLE {
                    let uncorrected = mean_percent(&|run| covers(wilson(run.judged_successes, EPISODES).unwrap()));
                    row += &format!(" {uncorrected:.1}% |");
                }
                let interval = |run: &SampleCounts| run.corrected().unwrap().interval;
                let coverage = mean_percent(&|run| covers(interval(run)));
                let width = mean_percent(&|run| interval(run)[1] - interval(run)[0]);
                row += &format!(" {coverage:.1}% ({width:.0}) |");
                assert!(coverage > 93.5, "{row}");
            }
            println!("{row}");
        }
    }

    #[test]
    fn a_fully_labelled_run_gets_the_rate_that_people_gave() {
        let counts = SampleCounts {
            episodes: 50,
            tasks: 50,
            errors: 0,
            eligible: 40,
            judged_successes: 25,
            sample: 40,
            false_passes: 8,
            false_fails: 3,
        };
        assert_eq!(counts.corrected().unwrap().rate, 0.4);
        assert!(SampleCounts { sample: MIN_SAMPLE - 1, ..counts }.corrected().is_none());
    }
}
