//! Measures how well an agent's stated confidence matches its accuracy, as K-BrowseComp's paper does.

use serde::Serialize;

use crate::eval::report::scored::{ScoredEpisode, with_weights};
use crate::eval::report::stats::formulas::weighted_mean;

const BINS: usize = 5;
/// K-BrowseComp's grader assumes this confidence, in percent, when a reply states none.
const DEFAULT_CONFIDENCE: f64 = 100.0;

#[derive(Debug, Serialize)]
pub struct Calibration {
    /// The expected calibration error, from 0 to 1.
    pub error: f64,
    pub bins: Vec<ConfidenceBin>,
    /// Episodes that stated no confidence. They count as 100% confident.
    pub unstated: usize,
    /// The error without those episodes.
    pub error_of_stated: Option<f64>,
}

/// The answers with a confidence from `from` up to the next bin. Confidence and accuracy are from 0 to 1.
#[derive(Debug, Serialize)]
pub struct ConfidenceBin {
    pub from: f64,
    pub episodes: usize,
    /// The size of the bin, counted in tasks.
    #[serde(skip)]
    weight: f64,
    pub confidence: Option<f64>,
    pub accuracy: Option<f64>,
}

#[derive(Clone, Copy)]
struct WeightedAnswer {
    /// The stated confidence, in percent.
    confidence: Option<f64>,
    is_right: bool,
    weight: f64,
}

impl Calibration {
    /// Returns `None` while any of the episodes is unjudged.
    pub fn of(episodes: &[&ScoredEpisode]) -> Option<Self> {
        let mut answers = Vec::new();
        for (scored, weight) in with_weights(episodes) {
            answers.push(WeightedAnswer { confidence: scored.episode.confidence, is_right: scored.success()?, weight });
        }
        Self::of_answers(&answers)
    }

    fn of_answers(answers: &[WeightedAnswer]) -> Option<Self> {
        let stated = Vec::from_iter(answers.iter().copied().filter(|answer| answer.confidence.is_some()));
        let bins = bins_of(answers);
        Some(Self {
            error: calibration_error(&bins)?,
            bins,
            unstated: answers.len() - stated.len(),
            error_of_stated: calibration_error(&bins_of(&stated)),
        })
    }
}

impl WeightedAnswer {
    fn percent(&self) -> f64 {
        self.confidence.unwrap_or(DEFAULT_CONFIDENCE)
    }

    fn bin_index(&self) -> usize {
        let bin_width = (100 / BINS) as f64;
        ((self.percent() / bin_width) as usize).min(BINS - 1)
    }
}

fn bins_of(answers: &[WeightedAnswer]) -> Vec<ConfidenceBin> {
    let bin = |index: usize| {
        let inside = Vec::from_iter(answers.iter().filter(|answer| answer.bin_index() == index));
        ConfidenceBin {
            from: index as f64 / BINS as f64,
            episodes: inside.len(),
            weight: inside.iter().map(|answer| answer.weight).sum(),
            confidence: weighted_mean(inside.iter().map(|answer| (answer.percent() / 100.0, answer.weight))),
            accuracy: weighted_mean(inside.iter().map(|answer| (f64::from(answer.is_right), answer.weight))),
        }
    };
    (0..BINS).map(bin).collect()
}

fn calibration_error(bins: &[ConfidenceBin]) -> Option<f64> {
    weighted_mean(bins.iter().filter_map(|bin| Some(((bin.confidence? - bin.accuracy?).abs(), bin.weight))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calibration_weighs_each_bin_by_its_size() {
        let stated = [(10.0, false), (20.0, true), (30.0, false), (60.0, true), (80.0, false), (100.0, true)];
        let answer = |confidence, is_right| WeightedAnswer { confidence, is_right, weight: 1.0 };
        let mut answers = stated.map(|(percent, is_right)| answer(Some(percent), is_right)).to_vec();
        answers.push(answer(None, false));
        let calibration = Calibration::of_answers(&answers).unwrap();
        assert_eq!(Vec::from_iter(calibration.bins.iter().map(|bin| bin.episodes)), [1, 2, 0, 1, 3]);
        // Each bin adds the gap between its sum of confidences and its count of right answers.
        assert!((calibration.error - (0.1 + 0.5 + 0.4 + 1.8) / 7.0).abs() < 1e-12);
        assert!((calibration.error_of_stated.unwrap() - (0.1 + 0.5 + 0.4 + 0.8) / 6.0).abs() < 1e-12);
        assert!(Calibration::of_answers(&[]).is_none());
    }
}
