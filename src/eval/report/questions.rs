//! The figures of K-BrowseComp's paper: accuracy, calibration and search effort, for each split by itself.

use std::collections::BTreeMap;

use serde::Serialize;

use super::analysis::Analysis;
use super::entries::{ScoredEpisode, ScoredRun, weighted};
use super::statistics::weighted_mean;
use super::tally::{Group, Tally, groups};
use crate::domain::settings::{Mode, Provider};
use crate::domain::verdict::MATCH;
use crate::store::trace::{Manifest, SearchUsage};

const BINS: usize = 5;
/// What K-BrowseComp's grader takes a reply to mean when it states no confidence.
const UNSTATED: f64 = 100.0;

#[derive(Debug, Serialize)]
pub struct Questions {
    pub mode: Mode,
    pub search: Option<Provider>,
    pub search_budget: usize,
    pub grader: Option<String>,
    pub splits: Vec<Split>,
}

#[derive(Debug, Serialize)]
pub struct Split {
    /// The suite's, where its questions name none.
    pub name: String,
    #[serde(flatten)]
    pub tally: Tally,
    pub by_type: Vec<Group>,
    pub by_category: Vec<Group>,
    #[serde(flatten)]
    pub analysis: Analysis,
    /// Successes that needed no grader.
    pub matched: usize,
    #[serde(flatten)]
    pub searching: SearchUsage,
    /// Episodes that the agent ended without one search.
    pub unsearched: usize,
    /// This and the next leave out lost episodes. Both are absent while any is unjudged, since the rest are no fair sample.
    pub calibration: Option<Calibration>,
    pub mean_searches: Option<MeanSearches>,
}

#[derive(Debug, Serialize)]
pub struct Calibration {
    /// Expected calibration error, from 0 to 1.
    pub error: f64,
    pub bins: Vec<Bin>,
    /// Episodes that stated no confidence, and count as certain.
    pub unstated: usize,
    /// The error without them.
    pub error_of_stated: Option<f64>,
}

/// Confidences from `from` up to the next bin's. All figures are from 0 to 1.
#[derive(Debug, Serialize)]
pub struct Bin {
    pub from: f64,
    pub episodes: usize,
    /// In tasks.
    #[serde(skip)]
    weight: f64,
    pub confidence: Option<f64>,
    pub accuracy: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct MeanSearches {
    pub right: Option<f64>,
    pub wrong: Option<f64>,
}

impl Questions {
    pub fn of(manifest: &Manifest, entries: &ScoredRun) -> Option<Self> {
        let settings = &manifest.settings.search;
        let mut splits = BTreeMap::<_, Vec<_>>::new();
        for entry in &entries.all {
            splits.entry(entry.episode.task.split.as_ref().unwrap_or(&manifest.suite.name)).or_default().push(entry);
        }
        Some(Self {
            mode: settings.mode?,
            search: settings.search,
            search_budget: settings.search_budget,
            grader: entries.counting.judge.as_ref().and_then(|judge| Some(judge.name.split_once(':')?.1.to_owned())),
            splits: splits.into_iter().map(|(name, entries)| Split::of(name, &entries)).collect(),
        })
    }
}

impl Split {
    fn of(name: &str, entries: &[&ScoredEpisode]) -> Self {
        let played = Vec::from_iter(entries.iter().copied().filter(|entry| entry.is_runnable()));
        let mean_searches = played.iter().all(|entry| entry.success().is_some()).then(|| {
            let all = weighted(played.iter().copied());
            let when = |success| {
                let own = all.iter().filter(|(entry, _)| entry.success() == Some(success));
                weighted_mean(own.map(|(entry, weight)| (entry.episode.totals.searching.searches as f64, *weight)))
            };
            MeanSearches { right: when(true), wrong: when(false) }
        });
        let verdicts = played.iter().filter_map(|entry| entry.verdict.as_ref());
        Self {
            name: name.to_owned(),
            tally: Tally::of(entries),
            by_type: groups(entries, |task| task.types.clone()),
            by_category: groups(entries, |task| task.category.clone()),
            analysis: Analysis::of(entries),
            matched: verdicts.filter(|verdict| verdict.judge == MATCH && verdict.success == Some(true)).count(),
            searching: entries
                .iter()
                .map(|entry| entry.episode.totals.searching)
                .fold(SearchUsage::default(), SearchUsage::plus),
            unsearched: played.iter().filter(|entry| entry.episode.totals.searching.searches == 0).count(),
            calibration: Calibration::of(played),
            mean_searches,
        }
    }
}

#[derive(Clone, Copy)]
struct Answer {
    /// In percent.
    confidence: Option<f64>,
    is_right: bool,
    weight: f64,
}

impl Calibration {
    /// Nothing while any of them is unjudged.
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a ScoredEpisode>) -> Option<Self> {
        let answer = |(entry, weight): (&ScoredEpisode, f64)| {
            Some(Answer { confidence: entry.episode.confidence, is_right: entry.success()?, weight })
        };
        Self::of_answers(&weighted(entries).into_iter().map(answer).collect::<Option<Vec<_>>>()?)
    }

    fn of_answers(answers: &[Answer]) -> Option<Self> {
        let stated = Vec::from_iter(answers.iter().copied().filter(|answer| answer.confidence.is_some()));
        let binned = bins(answers);
        Some(Self {
            error: error(&binned)?,
            bins: binned,
            unstated: answers.len() - stated.len(),
            error_of_stated: error(&bins(&stated)),
        })
    }
}

fn bins(answers: &[Answer]) -> Vec<Bin> {
    let percent = |answer: &Answer| answer.confidence.unwrap_or(UNSTATED);
    let bin = |index: usize| {
        let inside = || {
            answers.iter().filter(|answer| ((percent(answer) / (100 / BINS) as f64) as usize).min(BINS - 1) == index)
        };
        Bin {
            from: index as f64 / BINS as f64,
            episodes: inside().count(),
            weight: inside().map(|answer| answer.weight).sum(),
            confidence: weighted_mean(inside().map(|answer| (percent(answer) / 100.0, answer.weight))),
            accuracy: weighted_mean(inside().map(|answer| (f64::from(answer.is_right), answer.weight))),
        }
    };
    (0..BINS).map(bin).collect()
}

fn error(bins: &[Bin]) -> Option<f64> {
    weighted_mean(bins.iter().filter_map(|bin| Some(((bin.confidence? - bin.accuracy?).abs(), bin.weight))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calibration_weighs_each_bin_by_its_size() {
        let stated = [(10.0, false), (20.0, true), (30.0, false), (60.0, true), (80.0, false), (100.0, true)];
        let answer = |confidence, is_right| Answer { confidence, is_right, weight: 1.0 };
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
