//! The rate that people would give a whole run, from a judge's rulings on all of it and their own on a random sample.
//!
//! This is prediction-powered inference: the judge's rate, less its mean error on the sample.

use serde::Serialize;

use super::statistics::Z;

/// Fewer labels say too little of the judge's errors.
pub const LEAST_SAMPLE: usize = 20;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Counts {
    pub episodes: usize,
    /// The interval takes these as its unit.
    pub tasks: usize,
    /// Episodes that a provider or the harness lost. They make the rate a lower bound.
    pub errors: usize,
    /// Those that the sample was drawn from. The others are lost.
    pub eligible: usize,
    pub judged_successes: usize,
    pub sample: usize,
    /// In the sample, by people's word.
    pub false_passes: usize,
    pub false_fails: usize,
}

#[derive(Debug, Serialize)]
pub struct Corrected {
    pub rate: f64,
    pub interval: [f64; 2],
}

impl Counts {
    /// The variance has two parts: the tasks' own, which no labelling removes, and that of the sample's errors.
    /// The latter counts one more error of each kind, or a sample that happens to have none would pass for certainty.
    pub fn corrected(self) -> Option<Corrected> {
        let [episodes, eligible, judged, sample, passes, fails] =
            [self.episodes, self.eligible, self.judged_successes, self.sample, self.false_passes, self.false_fails]
                .map(|count| count as f64);
        let rate = ((judged + eligible * (fails - passes) / sample) / episodes).clamp(0.0, 1.0);
        let (errors, bias) = ((fails + passes + 2.0) / (sample + 2.0), (fails - passes) / (sample + 2.0));
        let of_sample = (eligible / episodes).powi(2) * (1.0 / sample - 1.0 / eligible) * (errors - bias * bias);
        let tasks = self.tasks as f64;
        let padded = (rate * tasks + 2.0) / (tasks + 4.0);
        let half_width = Z * (padded * (1.0 - padded) / tasks + of_sample).sqrt();
        let interval = [(rate - half_width).max(0.0), (rate + self.errors as f64 / episodes + half_width).min(1.0)];
        (self.sample >= LEAST_SAMPLE).then_some(Corrected { rate, interval })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::report::statistics::wilson;

    const RUNS: usize = 4000;

    /// A run of 312 episodes, a twentieth of them lost to a site. `rate` is people's over all of them.
    fn simulated(random: &mut fastrand::Rng, rate: f64, (false_pass, false_fail): (f64, f64), sample: usize) -> Counts {
        let mut counts = Counts {
            episodes: 312,
            tasks: 312,
            errors: 0,
            eligible: 0,
            judged_successes: 0,
            sample,
            false_passes: 0,
            false_fails: 0,
        };
        for _ in 0..counts.episodes {
            if random.f64() < 0.05 {
                continue;
            }
            let truth = random.f64() < rate / 0.95;
            let (ruling, is_sampled) =
                (truth != (random.f64() < if truth { false_fail } else { false_pass }), counts.eligible < sample);
            counts.eligible += 1;
            counts.judged_successes += usize::from(ruling);
            counts.false_passes += usize::from(is_sampled && ruling && !truth);
            counts.false_fails += usize::from(is_sampled && !ruling && truth);
        }
        counts
    }

    /// With `--nocapture`, it prints the table of `docs/review.md`.
    #[test]
    fn the_interval_covers_the_true_rate_however_the_judge_errs() {
        let mut random = fastrand::Rng::with_seed(7);
        for (rate, errors) in [(0.3, (0.2, 0.05)), (0.6, (0.05, 0.3)), (0.05, (0.1, 0.1)), (0.5, (0.02, 0.02))] {
            let covers = |[low, high]: [f64; 2]| (low..=high).contains(&rate);
            let mut row = format!("| {:.0}% | {:.0}%, {:.0}% |", 100.0 * rate, 100.0 * errors.0, 100.0 * errors.1);
            for sample in [LEAST_SAMPLE, 50, 150] {
                let runs = Vec::from_iter((0..RUNS).map(|_| simulated(&mut random, rate, errors, sample)));
                let percent = |of: &dyn Fn(&Counts) -> f64| 100.0 * runs.iter().map(of).sum::<f64>() / RUNS as f64;
                if sample == LEAST_SAMPLE {
                    row += &format!(
                        " {:.1}% |",
                        percent(&|run| covers(wilson(run.judged_successes, 312).unwrap()).into())
                    );
                }
                let interval = |run: &Counts| run.corrected().unwrap().interval;
                let coverage = percent(&|run| covers(interval(run)).into());
                row += &format!(" {coverage:.1}% ({:.0}) |", percent(&|run| interval(run)[1] - interval(run)[0]));
                assert!(coverage > 93.5, "{row}");
            }
            println!("{row}");
        }
    }

    #[test]
    fn a_run_that_is_all_labelled_gets_peoples_own_rate() {
        let counts = Counts {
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
        assert!(Counts { sample: LEAST_SAMPLE - 1, ..counts }.corrected().is_none());
    }
}
