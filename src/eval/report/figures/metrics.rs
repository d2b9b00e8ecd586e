//! Computes success and usage over any set of episodes: a run, a split or a group.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::domain::chat::Usage;
use crate::domain::task::Task;
use crate::eval::report::numbers::{at_least, or_dash, percent};
use crate::eval::report::scored::{EpisodeResult, ScoredEpisode};
use crate::eval::report::stats::sample::{Sample, ScoreBounds, Trial};
use crate::store::trace::Status;

/// The figures that every run, split and group has.
///
/// `docs/architecture.md` says how to add a figure.
#[derive(Debug, Serialize)]
pub struct Metrics {
    /// The score over all episodes. As in the papers, an episode that a site lost is a failure.
    #[serde(flatten)]
    pub score: Score,
    /// The score without the lost episodes.
    pub runnable: Score,
    /// Lost episodes where a judge found the site at fault.
    pub site_faults: usize,
    pub outcomes: BTreeMap<Status, usize>,
    /// Episodes that ended with a fault of a site, a provider or the harness. `outcomes` includes them too.
    #[serde(skip)]
    pub lost: usize,
    pub steps: usize,
    pub usage: Usage,
    /// Replies that stated no usage.
    pub unmetered: usize,
    /// Replies that were cut off at the output limit.
    pub cut_short: usize,
    /// Requests that were sent without a parameter, because the model rejects it.
    pub adjusted: usize,
    /// Steps whose request was shortened to fit.
    pub trimmed: usize,
    /// Episodes that a provider ended, by refusing or by asking for a person's consent.
    pub stopped: usize,
    pub charged_seconds: f64,
    /// Episodes that are not the first attempt.
    pub retried: usize,
    /// Episodes that were stopped just before a payment or an order.
    pub commits_reached: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Score {
    pub tasks: usize,
    pub episodes: usize,
    pub successes: usize,
    /// Episodes that the agent or its limits ended, and that have no verdict.
    pub unjudged: usize,
    /// Episodes that the harness or a provider lost. They say nothing about the agent.
    pub errors: usize,
    /// The mean over tasks of each task's share of successes. Unjudged episodes and errors make it a lower bound.
    /// It is `None` if there are such episodes and no runnable episode has been judged.
    pub rate: Option<f64>,
    /// If the rate is a lower bound, this is the rate if all unjudged episodes and errors had passed.
    pub rate_at_most: Option<f64>,
    /// Wilson's 95% interval over the tasks. It is wide enough for every rate between the two bounds.
    pub interval: Option<[f64; 2]>,
    /// The same interval, adjusted for the correlation between tasks on one site.
    pub clustered_interval: Option<[f64; 2]>,
}

/// The episodes whose tasks share a level, a type, a site or a category.
#[derive(Debug, Serialize)]
pub struct Group {
    /// `None` for the tasks that do not have this property.
    pub name: Option<String>,
    #[serde(flatten)]
    pub metrics: Metrics,
}

/// All the groups for one property of tasks, such as `level`.
pub struct Grouping<'a> {
    pub by: &'static str,
    pub groups: &'a [Group],
}

impl Metrics {
    pub fn of(scored_episodes: &[&ScoredEpisode]) -> Self {
        let episodes = || scored_episodes.iter().map(|scored| &scored.episode);
        let results = || scored_episodes.iter().map(|scored| scored.result());
        let verdicts = scored_episodes.iter().flat_map(|scored| &scored.verdict);
        let mut outcomes = BTreeMap::new();
        let mut usage = Usage::default();
        for episode in episodes() {
            *outcomes.entry(episode.outcome.status()).or_default() += 1;
            usage += episode.totals.usage;
        }
        let unmetered = episodes().map(|episode| episode.totals.unmetered).sum();
        if unmetered > 0 {
            usage.cost = None;
        }
        Self {
            score: Score::of(results()),
            runnable: Score::of(results().filter(|result| result.is_runnable)),
            site_faults: verdicts.filter(|verdict| verdict.site_fault).count(),
            outcomes,
            lost: episodes().filter(|episode| episode.outcome.is_lost()).count(),
            steps: episodes().map(|episode| episode.totals.steps).sum(),
            usage,
            unmetered,
            cut_short: episodes().map(|episode| episode.totals.cut_short).sum(),
            adjusted: episodes().map(|episode| episode.totals.adjusted).sum(),
            trimmed: episodes().map(|episode| episode.totals.trimmed).sum(),
            stopped: episodes().filter(|episode| episode.totals.stopped).count(),
            charged_seconds: episodes().map(|episode| episode.totals.charged_ms).sum::<u64>() as f64 / 1000.0,
            retried: episodes().filter(|episode| episode.attempt > 1).count(),
            commits_reached: episodes().filter(|episode| episode.totals.commit_reached).count(),
        }
    }

    /// Counts the episodes that a report calls lost. Unlike `lost`, this includes `site_faults`.
    pub fn not_runnable(&self) -> usize {
        self.score.episodes - self.runnable.episodes
    }
}

impl Score {
    pub fn of<'a>(results: impl IntoIterator<Item = EpisodeResult<'a>>) -> Self {
        let results = Vec::from_iter(results);
        let trials = success_trials(&results);
        let sample = Sample::of(&trials);
        let unknown = || results.iter().filter(|result| result.success.is_none());
        let counts = Self {
            tasks: sample.tasks.len(),
            episodes: results.len(),
            successes: results.iter().filter(|result| result.success == Some(true)).count(),
            unjudged: unknown().filter(|result| result.is_runnable).count(),
            errors: unknown().filter(|result| !result.is_runnable).count(),
            ..Self::default()
        };
        let is_lower_bound = counts.unjudged + counts.errors > 0;
        let is_any_judged = results.iter().any(|result| result.is_runnable && result.success.is_some());
        // Otherwise, blocked episodes alone would give a rate of 0 to a run that has not been judged.
        if is_lower_bound && !is_any_judged {
            return counts;
        }
        let mean = sample.mean();
        Self {
            rate: mean.map(|mean| mean.min),
            rate_at_most: mean.filter(|_| is_lower_bound).map(|mean| mean.max),
            interval: sample.interval(),
            clustered_interval: sample.clustered_interval(),
            ..counts
        }
    }

    pub fn without_rates(&self) -> Self {
        Self { rate: None, rate_at_most: None, interval: None, clustered_interval: None, ..*self }
    }

    /// Writes the rate as a percentage, with `≥` if it is a lower bound.
    pub fn rate_text(&self) -> String {
        at_least(self.rate_at_most.is_some(), or_dash(self.rate, percent))
    }
}

impl Group {
    pub fn name_text(&self) -> &str {
        self.name.as_deref().unwrap_or("(none)")
    }
}

/// Groups the episodes by the names that `names_of` gives to their tasks. There are no groups if no task has a name.
pub fn group_by<Names: IntoIterator<Item = String>>(
    episodes: &[&ScoredEpisode],
    names_of: impl Fn(&Task) -> Names,
) -> Vec<Group> {
    let mut named = BTreeMap::<_, Vec<_>>::new();
    let mut unnamed = Vec::new();
    for &scored in episodes {
        let names = Vec::from_iter(names_of(&scored.episode.task));
        if names.is_empty() {
            unnamed.push(scored);
        }
        for name in names {
            named.entry(name).or_default().push(scored);
        }
    }
    let mut groups = Vec::new();
    for (name, episodes) in named {
        groups.push(Group { name: Some(name), metrics: Metrics::of(&episodes) });
    }
    if !groups.is_empty() && !unnamed.is_empty() {
        groups.push(Group { name: None, metrics: Metrics::of(&unnamed) });
    }
    groups
}

/// Returns one trial for each result. If the tasks are on several sites, a task's cluster is its site.
pub fn success_trials(results: &[EpisodeResult]) -> Vec<Trial> {
    let sites = Vec::from_iter(results.iter().map(|result| result.episode.task.brief.site().map(|site| site.name)));
    let has_several_sites = sites.iter().any(|site| *site != sites[0]);
    let mut trials = Vec::new();
    for (result, site) in results.iter().zip(sites) {
        let mut trial = Trial::new(&result.episode.task, ScoreBounds::of_share(result.success.map(f64::from)));
        if has_several_sites && let Some(site) = site {
            trial.cluster = site;
        }
        trials.push(trial);
    }
    trials
}
