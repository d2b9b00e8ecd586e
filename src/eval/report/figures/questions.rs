//! Computes the figures of K-BrowseComp's paper for each split: accuracy, calibration and search effort.

use std::collections::BTreeMap;

use serde::Serialize;

use super::analysis::Analysis;
use super::calibration::Calibration;
use super::metrics::{Group, Grouping, Metrics, group_by};
use crate::domain::settings::{QuestionMode, SearchProvider};
use crate::domain::verdict::MATCH;
use crate::eval::report::scored::{ScoredEpisode, ScoredRun, with_weights};
use crate::eval::report::stats::formulas::weighted_mean;
use crate::store::trace::{Manifest, SearchUsage};

#[derive(Debug, Serialize)]
pub struct QuestionResults {
    pub mode: QuestionMode,
    pub search: Option<SearchProvider>,
    pub search_budget: usize,
    pub grader: Option<String>,
    pub splits: Vec<SplitResults>,
}

#[derive(Debug, Serialize)]
pub struct SplitResults {
    /// Questions that name no split get the suite's name.
    pub name: String,
    #[serde(flatten)]
    pub metrics: Metrics,
    pub by_type: Vec<Group>,
    pub by_category: Vec<Group>,
    #[serde(flatten)]
    pub analysis: Analysis,
    /// Successes that matched the gold answer as text, and so needed no grader.
    pub matched: usize,
    #[serde(flatten)]
    pub searching: SearchUsage,
    /// Episodes that the agent ended without any search.
    pub unsearched: usize,
    /// This field and the next leave out lost episodes. Both are `None` while any episode is unjudged, because the
    /// judged episodes may be a biased sample.
    pub calibration: Option<Calibration>,
    pub mean_searches: Option<MeanSearches>,
}

/// The mean number of searches for right answers and for wrong answers.
#[derive(Debug, Serialize)]
pub struct MeanSearches {
    pub right: Option<f64>,
    pub wrong: Option<f64>,
}

impl QuestionResults {
    /// Returns `None` unless this is a run of questions.
    pub fn of(manifest: &Manifest, run: &ScoredRun) -> Option<Self> {
        let settings = &manifest.settings.search;
        let mode = settings.mode?;
        let mut splits = BTreeMap::<_, Vec<_>>::new();
        for scored in &run.episodes {
            let split = scored.episode.task.split.as_ref().unwrap_or(&manifest.suite.name);
            splits.entry(split).or_default().push(scored);
        }
        let method_and_model = run.selector.judge.as_ref().and_then(|judge| judge.name.split_once(':'));
        Some(Self {
            mode,
            search: settings.search,
            search_budget: settings.search_budget,
            grader: method_and_model.map(|(_, model)| model.to_owned()),
            splits: splits.into_iter().map(|(name, episodes)| SplitResults::of(name, &episodes)).collect(),
        })
    }
}

impl SplitResults {
    fn of(name: &str, episodes: &[&ScoredEpisode]) -> Self {
        let runnable = Vec::from_iter(episodes.iter().copied().filter(|scored| scored.is_runnable()));
        let verdicts = runnable.iter().filter_map(|scored| scored.verdict.as_ref());
        let search_usages = episodes.iter().map(|scored| scored.episode.totals.searching);
        Self {
            name: name.to_owned(),
            metrics: Metrics::of(episodes),
            by_type: group_by(episodes, |task| task.types.clone()),
            by_category: group_by(episodes, |task| task.category.clone()),
            analysis: Analysis::of(episodes),
            matched: verdicts.filter(|verdict| verdict.judge == MATCH && verdict.success == Some(true)).count(),
            searching: search_usages.fold(SearchUsage::default(), SearchUsage::plus),
            unsearched: runnable.iter().filter(|scored| scored.episode.totals.searching.searches == 0).count(),
            calibration: Calibration::of(&runnable),
            mean_searches: MeanSearches::of(&runnable),
        }
    }

    pub fn groupings(&self) -> [Grouping<'_>; 2] {
        [Grouping { by: "type", groups: &self.by_type }, Grouping { by: "category", groups: &self.by_category }]
    }
}

impl MeanSearches {
    /// Returns `None` while any of the episodes is unjudged.
    fn of(episodes: &[&ScoredEpisode]) -> Option<Self> {
        if episodes.iter().any(|scored| scored.success().is_none()) {
            return None;
        }
        let weighted = with_weights(episodes);
        let mean_when = |success| {
            let matching = weighted.iter().filter(|(scored, _)| scored.success() == Some(success));
            weighted_mean(matching.map(|(scored, weight)| (scored.episode.totals.searching.searches as f64, *weight)))
        };
        Some(Self { right: mean_when(true), wrong: mean_when(false) })
    }
}
