//! Filters the episodes, and builds the JSON for their list. A filter on a withheld value matches only the episodes
//! on which the viewer is unblinded, so that filtering reveals nothing.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Viewer;
use super::index::{EpisodeIndex, IndexedEpisode};
use crate::domain::label::LabelOutcome;
use crate::domain::taxonomy::FailureCode;
use crate::eval::report::ScoredEpisode;
use crate::store::trace::Status;
use crate::text::{fold, truncate};

const PAGE_SIZE: usize = 100;

/// The fields of the list's query string.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EpisodeFilter {
    /// Words that must all be in the task's id, its instruction or the answer. Spacing does not matter.
    q: String,
    outcome: Option<Status>,
    /// The name of a `Ruling`.
    verdict: Option<String>,
    /// The primary failure mode that the model gave.
    mode: Option<FailureCode>,
    /// The outcome in people's final label.
    people: Option<LabelOutcome>,
    /// The primary failure mode in people's final label.
    people_mode: Option<FailureCode>,
    level: Option<String>,
    r#type: Option<String>,
    site: Option<String>,
    run: Option<String>,
    show: Option<LabelStatus>,
    page: usize,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LabelStatus {
    Unlabelled,
    NotMine,
    Mine,
    Disputed,
    Adjudicated,
    /// People's final label and the verdict that counts disagree on success.
    Overturned,
    /// Lists the training episodes in place of the real ones.
    Training,
}

impl LabelStatus {
    fn matches(self, episode: IndexedEpisode, viewer: &Viewer) -> bool {
        let scored = episode.scored;
        let labels = &scored.labels;
        match self {
            Self::Training => true,
            Self::Unlabelled => !scored.has_labels(),
            Self::NotMine => labels.latest_by(&viewer.name).is_none(),
            Self::Mine => labels.latest_by(&viewer.name).is_some(),
            Self::Disputed => viewer.is_unblinded(episode) && labels.is_disputed(),
            Self::Adjudicated => viewer.is_unblinded(episode) && labels.adjudication().is_some(),
            Self::Overturned => viewer.is_unblinded(episode) && is_overturned(scored),
        }
    }
}

fn is_overturned(scored: &ScoredEpisode) -> bool {
    let Some(label) = scored.labels.consensus() else { return false };
    scored.success().is_some_and(|passed| passed != (label.outcome == LabelOutcome::Success))
}

impl EpisodeFilter {
    fn is_for_training(&self) -> bool {
        self.show == Some(LabelStatus::Training)
    }

    fn matcher<'a>(&'a self, viewer: &'a Viewer) -> impl Fn(&IndexedEpisode) -> bool + 'a {
        // A training task's id names its flaw, so training episodes cannot be searched.
        let query = if self.is_for_training() { "" } else { &self.q };
        let words = Vec::from_iter(query.split_whitespace().map(fold));
        move |&episode| {
            let task = &episode.scored.episode.task;
            let unblinded = || viewer.is_unblinded(episode).then_some(episode.scored);
            let final_label = || unblinded()?.labels.consensus();
            episode.is_training() == self.is_for_training()
                && self.show.is_none_or(|status| status.matches(episode, viewer))
                && field_matches(self.outcome, || Some(episode.scored.episode.outcome.status()))
                && field_matches(self.verdict.as_deref(), || Some(unblinded()?.ruling().into()))
                && field_matches(self.mode, || Some(unblinded()?.failure.as_ref()?.primary))
                && field_matches(self.people, || Some(final_label()?.outcome))
                && field_matches(self.people_mode, || final_label()?.primary)
                && field_matches(self.run.as_deref(), || unblinded().map(|_| episode.run_name))
                && field_matches(self.level.as_ref(), || task.level.as_ref())
                && field_matches(self.site.as_ref(), || episode.keys.site.as_ref())
                && self.r#type.as_ref().is_none_or(|wanted| task.types.contains(wanted))
                && words.iter().all(|word| episode.keys.search_text.contains(word))
        }
    }

    /// Returns the ids of the matching episodes before and after this one. It need not match the filter itself.
    pub fn neighbours<'a>(&self, index: &'a EpisodeIndex, viewer: &Viewer, id: &str) -> [Option<&'a str>; 2] {
        let matches = self.matcher(viewer);
        let is_other = |episode: &IndexedEpisode| episode.keys.id != id;
        let before = index.episodes().rev().skip_while(is_other).skip(1).find(&matches);
        let after = index.episodes().skip_while(is_other).skip(1).find(&matches);
        [before, after].map(|episode| Some(episode?.keys.id.as_str()))
    }
}

/// A field that is not set matches everything.
fn field_matches<T: PartialEq>(wanted: Option<T>, actual: impl FnOnce() -> Option<T>) -> bool {
    wanted.is_none() || wanted == actual()
}

/// Returns one page of the list, with the values that the filters can have.
pub fn page(index: &EpisodeIndex, viewer: &Viewer, filter: &EpisodeFilter) -> Value {
    let mut found = Vec::from_iter(index.episodes().filter(filter.matcher(viewer)));
    if filter.is_for_training() {
        // In the planned order, each sound episode comes before its flawed versions, which would reveal the answers.
        found.sort_by_key(|episode| &episode.scored.labelling_order);
    }
    let last_page = found.len().saturating_sub(1) / PAGE_SIZE;
    let page = filter.page.min(last_page);
    let rows = found.iter().skip(page * PAGE_SIZE).take(PAGE_SIZE).map(|episode| row(*episode, viewer));

    let episodes = || index.episodes().filter(|episode| !episode.is_training());
    let tasks = || episodes().map(|episode| &episode.scored.episode.task);
    let unblinded = episodes().filter(|episode| viewer.is_unblinded(*episode));
    json!({
        "rows": Vec::from_iter(rows),
        "found": found.len(),
        "page": page,
        "pages": found.len().div_ceil(PAGE_SIZE),
        "finished": episodes().count(),
        "planned": index.runs().map(|run| run.manifest.planned.len()).sum::<usize>(),
        "choices": {
            "level": BTreeSet::from_iter(tasks().flat_map(|task| &task.level)),
            "type": BTreeSet::from_iter(tasks().flat_map(|task| &task.types)),
            "site": BTreeSet::from_iter(episodes().flat_map(|episode| &episode.keys.site)),
            "run": BTreeSet::from_iter(unblinded.map(|episode| episode.run_name)),
        },
    })
}

pub fn row(indexed: IndexedEpisode, viewer: &Viewer) -> Value {
    let ScoredEpisode { episode, labels, .. } = indexed.scored;
    let is_unblinded = viewer.is_unblinded(indexed);
    json!({
        "id": indexed.keys.id,
        // A training task's id names its flaw.
        "task": (is_unblinded || !indexed.is_training()).then_some(&episode.task.id),
        "repeat": episode.repeat,
        "instruction": truncate(&episode.task.brief.instruction, 200),
        "level": episode.task.level,
        "site": indexed.keys.site,
        "outcome": episode.outcome.status(),
        "steps": episode.totals.steps,
        "is_replay": indexed.is_replay(),
        "is_training": indexed.is_training(),
        "labelled_by": labels.latest_labels().len(),
        "mine": labels.latest_by(&viewer.name),
        "known": is_unblinded.then(|| unblinded_fields(indexed, viewer)),
    })
}

fn unblinded_fields(indexed: IndexedEpisode, viewer: &Viewer) -> Value {
    let ScoredEpisode { verdict, failure, labels, .. } = indexed.scored;
    json!({
        "run": indexed.run_name,
        "ruling": indexed.scored.ruling().to_string(),
        "judge": verdict.as_ref().map(|verdict| &verdict.judge.name),
        "fingerprint": verdict.as_ref().map(|verdict| &verdict.judge.fingerprint),
        "mode": failure.as_ref().map(|failure| failure.primary),
        "labels": labels.latest_labels(),
        "first": labels.first_labels().into_iter().find(|label| label.annotator == viewer.name),
        "settled": labels.consensus(),
        "disputed": labels.is_disputed(),
        "adjudicated": labels.adjudication().is_some(),
        "truth": indexed.truth,
    })
}
