//! Sets runs against each other, task by task, and says where they are not comparable.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Reported;
use super::entries::Entry;
use super::statistics::{holm, mcnemar, paired_interval};
use crate::text::fold;

/// One run minus an earlier one.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub against: String,
    pub split: Option<String>,
    /// Over the tasks that both finished.
    pub all: Paired,
    /// Over those that all its rivals in the report finished, and none lost.
    pub runnable: Paired,
}

/// From each task's first repeat, since the test needs independent pairs.
#[derive(Debug, Serialize)]
pub struct Paired {
    pub tasks: usize,
    /// Further ones that are unjudged in either run. The rest are then no fair sample, and give no figures.
    pub unjudged: usize,
    pub only_this: usize,
    pub only_other: usize,
    /// This run's and the other's, on these tasks.
    pub rates: Option<[f64; 2]>,
    pub difference: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// McNemar's exact test.
    pub p: Option<f64>,
    /// After Holm's correction for all the pairs of runs.
    pub p_holm: Option<f64>,
}

/// Two runs have the same task only if its split, id and wording agree.
type Key<'a> = (Option<&'a str>, &'a str, String);

fn firsts<'a>(run: &'a Reported) -> BTreeMap<Key<'a>, &'a Entry> {
    let firsts =
        run.entries.all.iter().filter(|entry| entry.episode.repeat == 1).map(|entry| (&entry.episode.task, entry));
    firsts
        .map(|(task, entry)| ((task.split.as_deref(), task.id.as_str(), fold(&task.brief.instruction)), entry))
        .collect()
}

/// For each run, its comparisons with those before it.
pub fn comparisons(runs: &[Reported]) -> Vec<Vec<Comparison>> {
    let tasks = Vec::from_iter(runs.iter().map(firsts));
    let rivals = |this: usize| (0..runs.len()).filter(move |other| runs[this].is_rival(&runs[*other]));
    let with = |this: usize, other: usize| {
        let all_ran =
            |key: &Key| rivals(this).all(|rival| tasks[rival].get(key).is_some_and(|entry| entry.is_runnable()));
        let are_independent = tasks[this].values().all(|entry| entry.episode.task.set().is_none());
        let mut splits = BTreeMap::<_, Vec<_>>::new();
        for (key, entry) in &tasks[this] {
            if let Some(theirs) = tasks[other].get(key) {
                splits.entry(key.0).or_default().push((all_ran(key), entry.success().zip(theirs.success())));
            }
        }
        splits.into_iter().map(move |(split, pairs)| Comparison {
            against: runs[other].name.clone(),
            split: split.map(str::to_owned),
            all: Paired::of(pairs.iter().map(|pair| pair.1).collect(), are_independent),
            runnable: Paired::of(pairs.iter().filter(|pair| pair.0).map(|pair| pair.1).collect(), are_independent),
        })
    };
    let mut all = Vec::from_iter((0..runs.len()).map(|this| {
        Vec::from_iter(rivals(this).take_while(|other| *other < this).flat_map(|other| with(this, other)))
    }));
    let families = all.iter_mut().flatten().map(|each| (&mut each.all, &mut each.runnable));
    for family in <[Vec<_>; 2]>::from(families.unzip()) {
        let adjusted = holm(&Vec::from_iter(family.iter().map(|paired| paired.p.unwrap_or(1.0))));
        family.into_iter().zip(adjusted).for_each(|(paired, p)| paired.p_holm = paired.p.and(Some(p)));
    }
    all
}

impl Paired {
    /// The items of one set stand or fall together, which a test of independent pairs would take for strong evidence.
    fn of(pairs: Vec<Option<(bool, bool)>>, are_independent: bool) -> Self {
        let count = |wanted| pairs.iter().filter(|pair| **pair == wanted).count();
        let (only_this, only_other, unjudged) = (count(Some((true, false))), count(Some((false, true))), count(None));
        let (tasks, both) = (pairs.len() - unjudged, count(Some((true, true))));
        let rates = (tasks > 0 && unjudged == 0)
            .then(|| [only_this, only_other].map(|only| (both + only) as f64 / tasks as f64));
        let difference = rates.map(|_| (only_this as f64 - only_other as f64) / tasks as f64);
        let interval = rates.filter(|_| are_independent).and(paired_interval(only_this, only_other, tasks));
        let p = rates.filter(|_| are_independent).map(|_| mcnemar(only_this, only_other));
        Self { tasks, unjudged, only_this, only_other, rates, difference, interval, p, p_holm: p }
    }
}

/// How a run differs from its first rival, apart from its model.
pub fn warnings(run: &Reported, first: &Reported) -> Vec<String> {
    let (ours, theirs, other) = (firsts(run), firsts(first), &first.name);
    let shared = ours.keys().filter(|key| theirs.contains_key(*key)).count();
    let mut warnings = Vec::new();
    if shared < ours.len().max(theirs.len()) {
        let (ours, theirs) = (ours.len(), theirs.len());
        warnings.push(format!(
            "Its tasks differ from those of {other}: they have {ours} and {theirs}, and share {shared}."
        ));
    }
    if run.ruled_by() != first.ruled_by() {
        warnings.push(format!(
            "It is ruled on by [{}], and {other} by [{}].",
            run.ruled_by().join(", "),
            first.ruled_by().join(", ")
        ));
    }
    if let (Some(ours), Some(theirs)) = (&run.entries.labeller, &first.entries.labeller) {
        warnings.extend(
            (ours != theirs).then(|| format!("Its failures are labelled by {ours}, and those of {other} by {theirs}.")),
        );
    }
    let (ours, theirs) = (&run.run.manifest, &first.run.manifest);
    if ours.imported.is_some() != theirs.imported.is_some() {
        warnings
            .push(format!("Only one of it and {other} was made by gilnun, so their prompts and limits may differ."));
    } else {
        warnings.extend((ours.prompts != theirs.prompts).then(|| format!("Its prompts differ from those of {other}.")));
        let (ours, theirs) = (serde_json::json!(ours.settings), serde_json::json!(theirs.settings));
        let differing = ours.as_object().into_iter().flatten().filter(|(name, value)| theirs[name] != **value);
        let flags =
            differing.filter(|(name, _)| !["model", "no_record"].contains(&name.as_str()) && !name.ends_with("_url"));
        let flags = Vec::from_iter(flags.map(|(name, _)| format!("--{}", name.replace('_', "-")))).join(", ");
        warnings.extend((!flags.is_empty()).then(|| format!("Its settings differ from those of {other}: {flags}.")));
    }
    warnings
}
