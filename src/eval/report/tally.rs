//! Success and usage over any set of episodes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::entries::{Mark, ScoredEpisode};
use super::sample::{Sample, Trial, bounds_of};
use crate::domain::chat::Usage;
use crate::domain::task::Task;
use crate::store::trace::Status;

#[derive(Debug, Serialize)]
pub struct Group {
    /// Absent for the tasks that have none.
    pub name: Option<String>,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Debug, Serialize)]
pub struct Tally {
    /// Over all episodes. One that a site lost is a failure, as the papers count.
    #[serde(flatten)]
    pub score: Score,
    /// Over the episodes that were the agent's to win or lose.
    pub runnable: Score,
    /// Of the others, those that a judge put down to the site.
    pub site_faults: usize,
    pub outcomes: BTreeMap<Status, usize>,
    /// Episodes that a site, a provider or the harness lost. `outcomes` has them too.
    #[serde(skip)]
    pub lost: usize,
    pub steps: usize,
    pub usage: Usage,
    /// Replies that stated no usage.
    pub unmetered: usize,
    /// Replies that the output limit ended.
    pub cut_short: usize,
    /// Replies to requests that went without a parameter, since the model refuses it.
    pub adjusted: usize,
    /// Steps whose request was shortened to fit.
    pub trimmed: usize,
    /// Episodes that a provider ended, by refusing or by asking for a person's consent.
    pub stopped: usize,
    pub charged_seconds: f64,
    /// Episodes that are not their task's first attempt.
    pub retried: usize,
    pub commits_reached: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Score {
    pub tasks: usize,
    pub episodes: usize,
    pub successes: usize,
    /// Ended by the agent or its limits, and not ruled on.
    pub unjudged: usize,
    /// Lost by the harness or a provider, which says nothing of the agent.
    pub errors: usize,
    /// The mean over tasks of each one's share of successes. It is a lower bound with unjudged episodes or errors, and
    /// absent when nothing else is known.
    pub rate: Option<f64>,
    /// Present if the rate is a bound: what it would be if all those had passed.
    pub rate_at_most: Option<f64>,
    /// Wilson's 95% interval over the tasks, widened to hold for every rate between the bounds.
    pub interval: Option<[f64; 2]>,
    /// The same, allowing for tasks on one site being alike.
    pub clustered_interval: Option<[f64; 2]>,
}

pub fn groups<Names: IntoIterator<Item = String>>(
    entries: &[&ScoredEpisode],
    names: impl Fn(&Task) -> Names,
) -> Vec<Group> {
    let (mut named, mut unnamed) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for &entry in entries {
        let own = Vec::from_iter(names(&entry.episode.task));
        unnamed.extend(own.is_empty().then_some(entry));
        own.into_iter().for_each(|name| named.entry(name).or_default().push(entry));
    }
    let mut groups: Vec<_> =
        named.into_iter().map(|(name, entries)| Group { name: Some(name), tally: Tally::of(&entries) }).collect();
    if !groups.is_empty() && !unnamed.is_empty() {
        groups.push(Group { name: None, tally: Tally::of(&unnamed) });
    }
    groups
}

impl Tally {
    pub fn of(entries: &[&ScoredEpisode]) -> Self {
        let episodes = || entries.iter().map(|entry| &entry.episode);
        let marks = || entries.iter().map(|entry| entry.mark());
        let (mut outcomes, mut usage) = (BTreeMap::new(), Usage::default());
        for episode in episodes() {
            *outcomes.entry(episode.outcome.status()).or_default() += 1;
            usage += episode.totals.usage;
        }
        let unmetered = episodes().map(|episode| episode.totals.unmetered).sum();
        usage.cost = usage.cost.filter(|_| unmetered == 0);
        Self {
            score: Score::of(marks()),
            runnable: Score::of(marks().filter(|mark| mark.is_runnable)),
            site_faults: entries.iter().flat_map(|entry| &entry.verdict).filter(|verdict| verdict.site_fault).count(),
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
}

impl Score {
    pub fn of<'a>(marks: impl IntoIterator<Item = Mark<'a>>) -> Self {
        let marks = Vec::from_iter(marks);
        let unknown =
            |is_runnable| marks.iter().filter(|mark| mark.success.is_none() && mark.is_runnable == is_runnable).count();
        let sample = Sample::of(trials(&marks));
        let counts = Self {
            tasks: sample.0.len(),
            episodes: marks.len(),
            successes: marks.iter().filter(|mark| mark.success == Some(true)).count(),
            unjudged: unknown(true),
            errors: unknown(false),
            ..Self::default()
        };
        let is_bound = counts.unjudged + counts.errors > 0;
        // Blocked episodes alone would give a rate of 0 to a run that no one has ruled on.
        if is_bound && marks.iter().all(|mark| !mark.is_runnable || mark.success.is_none()) {
            return counts;
        }
        Self {
            rate: sample.bounds().map(|[least, _]| least),
            rate_at_most: sample.bounds().map(|[_, most]| most).filter(|_| is_bound),
            interval: sample.interval(),
            clustered_interval: sample.clustered_interval(),
            ..counts
        }
    }

    pub fn without_rates(&self) -> Self {
        Self { rate: None, rate_at_most: None, interval: None, clustered_interval: None, ..*self }
    }
}

/// A task's cluster is its site. Where there are not several, it is its set of items, or the task alone.
pub fn trials(marks: &[Mark]) -> Vec<Trial> {
    let sites = Vec::from_iter(marks.iter().map(|mark| mark.episode.task.brief.site().map(|site| site.name)));
    let has_several = sites.iter().any(|site| *site != sites[0]);
    let trial = |(mark, site): (&Mark, Option<String>)| {
        let own = Trial::at(&mark.episode.task, bounds_of(mark.success.map(f64::from)));
        Trial { cluster: site.filter(|_| has_several).unwrap_or(own.cluster), ..own }
    };
    marks.iter().zip(sites).map(trial).collect()
}
