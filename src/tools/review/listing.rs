//! The list of episodes. A filter on something that is withheld finds only what the viewer may know.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Viewer;
use super::catalog::{Catalog, Item};
use crate::domain::label::LabelOutcome;
use crate::domain::taxonomy::Code;
use crate::store::trace::Status;
use crate::text::{clip, fold};

const PAGE: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Words that must all be in the id, the task or the answer, however they are spaced.
    q: String,
    outcome: Option<Status>,
    verdict: Option<String>,
    /// The model's label.
    mode: Option<Code>,
    /// What people settled on, and their primary mode.
    people: Option<LabelOutcome>,
    people_mode: Option<Code>,
    level: Option<String>,
    r#type: Option<String>,
    site: Option<String>,
    run: Option<String>,
    show: Option<Show>,
    page: usize,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Show {
    Unlabelled,
    NotMine,
    Mine,
    Disputed,
    Adjudicated,
    /// People and the ruling that counts differ on success.
    Overturned,
    Training,
}

impl Filter {
    fn for_viewer<'a>(&'a self, viewer: &'a Viewer) -> impl Fn(&Item) -> bool + 'a {
        let words = Vec::from_iter(self.q.split_whitespace().map(fold).filter(|_| self.show != Some(Show::Training)));
        move |item| {
            let Item { entry, card, .. } = item;
            let (task, labels) = (&entry.episode.task, &entry.labels);
            let known = || viewer.knows(*item).then_some(entry);
            let settled = || known()?.labels.settled();
            let is_shown = match self.show {
                None | Some(Show::Training) => true,
                Some(Show::Unlabelled) => labels.all().is_empty(),
                Some(Show::NotMine) => labels.by(&viewer.name).is_none(),
                Some(Show::Mine) => labels.by(&viewer.name).is_some(),
                Some(Show::Disputed) => known().is_some() && labels.is_disputed(),
                Some(Show::Adjudicated) => known().is_some() && labels.adjudication().is_some(),
                Some(Show::Overturned) => settled()
                    .zip(entry.success())
                    .is_some_and(|(people, pass)| pass != (people.outcome == LabelOutcome::Success)),
            };
            is_shown
                && item.truth.is_some() == (self.show == Some(Show::Training))
                && fits(self.outcome, || Some(entry.episode.outcome.status()))
                && fits(self.verdict.as_deref(), || Some(known()?.ruling()))
                && fits(self.mode, || Some(known()?.failure.as_ref()?.primary))
                && fits(self.people, || Some(settled()?.outcome))
                && fits(self.people_mode, || settled()?.primary)
                && fits(self.run.as_deref(), || known().map(|_| item.run_name))
                && fits(self.level.as_ref(), || task.level.as_ref())
                && fits(self.site.as_ref(), || card.site.as_ref())
                && self.r#type.as_ref().is_none_or(|wanted| task.types.contains(wanted))
                && words.iter().all(|word| card.words.contains(word))
        }
    }

    /// The episodes before and after this one in the list, whether or not it is still there itself.
    pub fn neighbours<'a>(&self, catalog: &'a Catalog, viewer: &Viewer, id: &str) -> [Option<&'a str>; 2] {
        let (fits, is_other) = (self.for_viewer(viewer), |item: &Item| item.card.id != id);
        let before = catalog.items().rev().skip_while(is_other).skip(1).find(&fits);
        [before, catalog.items().skip_while(is_other).skip(1).find(&fits)].map(|item| Some(item?.card.id.as_str()))
    }
}

fn fits<T: PartialEq>(wanted: Option<T>, found: impl FnOnce() -> Option<T>) -> bool {
    wanted.is_none() || wanted == found()
}

pub fn page(catalog: &Catalog, viewer: &Viewer, filter: &Filter) -> Value {
    let mut found = Vec::from_iter(catalog.items().filter(filter.for_viewer(viewer)));
    if filter.show == Some(Show::Training) {
        // As they were written, each sound episode comes before its flawed ones.
        found.sort_by_key(|item| &item.entry.draw);
    }
    let page = filter.page.min(found.len().saturating_sub(1) / PAGE);
    let all = || catalog.items().filter(|item| item.truth.is_none());
    let tasks = || all().map(|item| &item.entry.episode.task);
    json!({
        "rows": Vec::from_iter(found.iter().skip(page * PAGE).take(PAGE).map(|item| row(*item, viewer))),
        "found": found.len(),
        "page": page,
        "pages": found.len().div_ceil(PAGE),
        "finished": all().count(),
        "planned": catalog.runs().map(|run| run.manifest.planned.len()).sum::<usize>(),
        "choices": {
            "level": BTreeSet::from_iter(tasks().flat_map(|task| &task.level)),
            "type": BTreeSet::from_iter(tasks().flat_map(|task| &task.types)),
            "site": BTreeSet::from_iter(all().flat_map(|item| &item.card.site)),
            "run": BTreeSet::from_iter(all().filter(|item| viewer.knows(*item)).map(|item| item.run_name)),
        },
    })
}

pub fn row(item: Item, viewer: &Viewer) -> Value {
    let Item { entry, card, truth, .. } = item;
    let (episode, labels, knows) = (&entry.episode, &entry.labels, viewer.knows(item));
    let known = || {
        json!({
            "run": item.run_name,
            "ruling": entry.ruling(),
            "judge": entry.verdict.as_ref().map(|verdict| &verdict.judge.name),
        "fingerprint": entry.verdict.as_ref().map(|verdict| &verdict.judge.fingerprint),
            "mode": entry.failure.as_ref().map(|failure| failure.primary),
            "labels": labels.current(),
            "first": labels.firsts().into_iter().find(|label| label.annotator == viewer.name),
            "settled": labels.settled(),
            "disputed": labels.is_disputed(),
            "adjudicated": labels.adjudication().is_some(),
            "truth": truth,
        })
    };
    json!({
        "id": card.id,
        // A training episode is named after its flaw.
        "task": (knows || truth.is_none()).then_some(&episode.task.id),
        "repeat": episode.repeat,
        "instruction": clip(&episode.task.brief.instruction, 200),
        "level": episode.task.level,
        "site": card.site,
        "outcome": episode.outcome.status(),
        "steps": episode.totals.steps,
        "is_replay": item.run.manifest.settings.archive.replay,
        "is_training": truth.is_some(),
        "labelled_by": labels.current().len(),
        "mine": labels.by(&viewer.name),
        "known": knows.then(known),
    })
}
