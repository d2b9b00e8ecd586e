//! Sets each run against its rivals, task by task.

use std::collections::BTreeMap;

use serde::Serialize;

use super::entries::ScoredEpisode;
use super::paired::Paired;
use super::sample::{Sample, Trial};
use super::statistics::holm;
use super::{Reported, figures, rivals, tally};
use crate::domain::settings::ItemSettings;

/// One run minus an earlier one.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub against: String,
    pub split: Option<String>,
    /// `success`, or for items their benchmark's headline.
    pub figure: &'static str,
    /// Over the tasks that both finished.
    pub all: Paired,
    /// Without lost episodes, over the tasks that all its rivals in the report could run.
    pub runnable: Paired,
}

/// One task's episodes in this run and in the other.
type Shared<'a> = [Vec<&'a ScoredEpisode>; 2];

/// For each run, its comparisons with those before it.
pub fn comparisons(runs: &[Reported]) -> Vec<Vec<Comparison>> {
    let tasks = Vec::from_iter(runs.iter().map(rivals::tasks));
    let pairable = |this: usize| {
        (0..runs.len()).filter(move |other| {
            runs[this].is_rival(&runs[*other]) && rivals::obstacle(&runs[this], &runs[*other]).is_none()
        })
    };
    let mut all = Vec::new();
    for (this, run) in runs.iter().enumerate() {
        let others = Vec::from_iter(pairable(this));
        let could_run = |run: &usize, key: &rivals::Key| {
            tasks[*run].get(key).is_some_and(|tries| tries.iter().any(|entry| entry.is_runnable()))
        };
        let mut own = Vec::new();
        for &other in others.iter().filter(|other| **other < this) {
            let mut splits = BTreeMap::<_, [Vec<Shared>; 2]>::new();
            for (key, ours) in &tasks[this] {
                let Some(theirs) = tasks[other].get(key) else { continue };
                let [finished, runnable] = splits.entry(key.split).or_default();
                finished.push([ours.clone(), theirs.clone()]);
                if others.iter().chain([&this]).all(|run| could_run(run, key)) {
                    runnable.push(
                        [ours, theirs].map(|tries| tries.iter().copied().filter(|entry| entry.is_runnable()).collect()),
                    );
                }
            }
            let items = &run.run.manifest.settings.items;
            own.extend(splits.into_iter().map(|(split, [finished, runnable])| {
                let figure = headline(items, &finished);
                Comparison {
                    against: runs[other].name.clone(),
                    split: split.map(str::to_owned),
                    figure,
                    all: paired(items, figure, &finished),
                    runnable: paired(items, figure, &runnable),
                }
            }));
        }
        all.push(own);
    }
    adjust(all.iter_mut().flatten().map(|each| &mut each.all).collect());
    adjust(all.iter_mut().flatten().map(|each| &mut each.runnable).collect());
    all
}

fn adjust(family: Vec<&mut Paired>) {
    let adjusted = holm(&Vec::from_iter(family.iter().map(|paired| paired.p.unwrap_or(1.0))));
    for (paired, p) in family.into_iter().zip(adjusted) {
        paired.p_holm = paired.p.and(Some(p));
    }
}

pub const SUCCESS: &str = "success";

/// A bare rating is on no scale of points, so items that have nothing else are compared by their success.
fn headline(items: &ItemSettings, tasks: &[Shared]) -> &'static str {
    let ours = Vec::from_iter(tasks.iter().flat_map(|[ours, _]| ours).copied());
    figures::unsummed(items, &ours, true)
        .iter()
        .find(|figure| figure.is_comparable())
        .map_or(SUCCESS, |figure| figure.name)
}

fn paired(items: &ItemSettings, figure: &str, tasks: &[Shared]) -> Paired {
    let needs_ratings = [SUCCESS, figures::SCORE_RATIO].contains(&figure);
    let is_open = |entry: &&ScoredEpisode| entry.is_unjudged() && (needs_ratings || !figures::is_judged(entry));
    let judged = Vec::from_iter(tasks.iter().filter(|both| !both.iter().flatten().any(is_open)));
    let [this, other] = [0, 1].map(|side| {
        let entries = Vec::from_iter(judged.iter().flat_map(|both| &both[side]).copied());
        Sample::of(trials(items, figure, &entries))
    });
    Paired::of(&this, &other, tasks.len() - judged.len())
}

fn trials(items: &ItemSettings, figure: &str, entries: &[&ScoredEpisode]) -> Vec<Trial> {
    if figure == SUCCESS {
        return tally::trials(&Vec::from_iter(entries.iter().map(|entry| entry.mark())));
    }
    figures::unsummed(items, entries, true)
        .into_iter()
        .filter(|own| own.name == figure)
        .flat_map(|own| own.trials)
        .collect()
}
