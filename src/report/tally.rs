//! Success and usage over any set of episodes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::entries::{Entry, Mark};
use super::statistics::{clustered, wilson};
use crate::chat::Usage;
use crate::task::Task;
use crate::trace::Status;

#[derive(Debug, Serialize)]
pub struct Group {
    /// Absent for the tasks that have none.
    pub name: Option<String>,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Debug, Serialize)]
pub struct Tally {
    /// Over all episodes, as the papers count: one that a site or the harness lost is a failure.
    #[serde(flatten)]
    pub score: Score,
    /// Over the episodes that were the agent's to win or lose.
    pub runnable: Score,
    /// Of the others, those that a judge put down to the site.
    pub site_faults: usize,
    pub outcomes: BTreeMap<Status, usize>,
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

#[derive(Debug, Serialize)]
pub struct Score {
    pub episodes: usize,
    pub successes: usize,
    /// Ended by the agent or its limits, and not ruled on.
    pub unjudged: usize,
    /// A lower bound while some are unjudged, and absent when none has been ruled on.
    pub rate: Option<f64>,
    /// Wilson's 95% interval, widened to hold however the unjudged episodes are ruled on.
    pub interval: Option<[f64; 2]>,
    /// The same, allowing for episodes on one site being alike. On a single site, each task is a cluster.
    pub clustered_interval: Option<[f64; 2]>,
}

pub fn groups<Names: IntoIterator<Item = String>>(entries: &[&Entry], names: impl Fn(&Task) -> Names) -> Vec<Group> {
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
    pub fn of(entries: &[&Entry]) -> Self {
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
        let count = |wanted| marks.iter().filter(|mark| mark.success == wanted).count();
        let (episodes, successes, unjudged) = (marks.len(), count(Some(true)), count(None));
        // Lost episodes alone would give a rate of 0 to a run that no one has ruled on.
        let is_unruled = unjudged > 0 && marks.iter().all(|mark| !mark.is_runnable || mark.success.is_none());
        let rate = (episodes > 0 && !is_unruled).then(|| successes as f64 / episodes as f64);
        let widest =
            |interval: &dyn Fn(bool) -> Option<[f64; 2]>| rate.and(Some([interval(false)?[0], interval(true)?[1]]));
        let interval = widest(&|all_pass| wilson(successes + if all_pass { unjudged } else { 0 }, episodes));
        let clustered_interval = widest(&|all_pass| clustered(&clusters(&marks, all_pass)));
        Self { episodes, successes, unjudged, rate, interval, clustered_interval }
    }
}

/// Successes and episodes for each site. Where there are not several, each task or set of items is a cluster, with its repeats.
fn clusters(marks: &[Mark], unjudged_pass: bool) -> Vec<(usize, usize)> {
    let site = |mark: &Mark| mark.episode.task.brief.site().map(|site| site.name);
    let (has_several, mut clusters) =
        (marks.iter().any(|mark| site(mark) != site(&marks[0])), BTreeMap::<_, (usize, usize)>::new());
    for mark @ Mark { episode, success, .. } in marks {
        let cluster = clusters
            .entry(
                site(mark).filter(|_| has_several).ok_or(episode.task.set().map_or(&episode.task.id, |set| &set.name)),
            )
            .or_default();
        *cluster = (cluster.0 + usize::from(success.unwrap_or(unjudged_pass)), cluster.1 + 1);
    }
    clusters.into_values().collect()
}
