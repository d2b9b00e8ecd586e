//! Which runs are set against each other, which of those may be paired, and how else they differ.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Reported;
use super::entries::ScoredEpisode;
use super::scorecard::Ability;
use crate::domain::verdict::{CHECK, JudgeId, MATCH, NO_RESULT, PEOPLE};
use crate::store::trace::Episode;
use crate::text::printable;

/// Two runs have the same task only if all of these agree.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Key<'a> {
    pub split: Option<&'a str>,
    id: &'a str,
    wording: &'a str,
}

/// Each task's repeats.
pub fn tasks<'a>(run: &'a Reported) -> BTreeMap<Key<'a>, Vec<&'a ScoredEpisode>> {
    let mut tasks = BTreeMap::<_, Vec<_>>::new();
    for entry in &run.entries.all {
        let task = &entry.episode.task;
        let key = Key { split: task.split.as_deref(), id: &task.id, wording: &entry.wording };
        tasks.entry(key).or_default().push(entry);
    }
    tasks
}

/// An imported task that has no result has no wording, and a bundle's may have a stand-in for a password. Each takes
/// another run's, so that it stays in their pair.
pub fn fill_in_wordings(runs: &mut [Reported]) {
    let (mut by_id, mut by_suite) = (HashMap::new(), HashMap::new());
    for Reported { run, entries, .. } in runs.iter() {
        for ScoredEpisode { episode, wording, .. } in entries.all.iter().filter(|entry| !entry.wording.is_empty()) {
            by_id.insert(episode.task.id.clone(), (wording.clone(), episode.task.brief.instruction.clone()));
            let place = (&run.manifest.tasks_sha256, episode.task.id.clone());
            if !run.manifest.masked || !by_suite.contains_key(&place) {
                by_suite.insert(place, wording.clone());
            }
        }
    }
    for Reported { run, entries, .. } in runs {
        for ScoredEpisode { episode: Episode { task, .. }, wording, .. } in &mut entries.all {
            if wording.is_empty() {
                (*wording, task.brief.instruction) = by_id.get(&task.id).cloned().unwrap_or_default();
            } else if let Some(shared) = by_suite.get(&(&run.manifest.tasks_sha256, task.id.clone())) {
                wording.clone_from(shared);
            }
        }
    }
}

impl Reported<'_> {
    /// Whether it makes sense to compare them. A replay repeats another run's actions, and is no run's rival.
    pub(super) fn is_rival(&self, other: &Self) -> bool {
        let ours = &self.run.manifest;
        let theirs = &other.run.manifest;
        if std::ptr::eq(self, other) || ours.settings.archive.replay || theirs.settings.archive.replay {
            return false;
        }
        let is_alike = Ability::of(&ours.settings) == Ability::of(&theirs.settings);
        match (ours.settings.items.kind, theirs.settings.items.kind) {
            (None, None) => is_alike || ours.settings.agent.model != theirs.settings.agent.model,
            _ => is_alike && (ours.suite.name == theirs.suite.name || ours.tasks_sha256 == theirs.tasks_sha256),
        }
    }

    /// The model whose rulings are in the rate, with the name that its server gave for it.
    fn model_judge(&self) -> Option<(&JudgeId, Option<&str>)> {
        let verdict = self.entries.rulings().find(|verdict| verdict.judge.method().is_some())?;
        Some((&verdict.judge, verdict.served_model.as_deref()))
    }

    fn match_rules(&self) -> BTreeSet<Option<u32>> {
        self.entries.rulings().filter(|verdict| verdict.judge == MATCH).map(|verdict| verdict.rules).collect()
    }

    /// The run whose recorded pages it was played on.
    fn archive(&self) -> Option<&String> {
        let settings = &self.run.manifest.settings.archive;
        settings.archive.as_ref().filter(|_| settings.is_offline())
    }
}

/// Why a difference between them might not be the agents' own, with the remedy. They are then not paired.
pub fn obstacle(run: &Reported, other: &Reported) -> Option<String> {
    const JUDGE_BOTH: &str = "Let one judge rule on both, with gilnun judge, and name it with --judge";
    let name = &other.name;
    if let Some((ours, theirs)) = run.model_judge().zip(other.model_judge()).filter(|(ours, theirs)| ours != theirs) {
        let [ours, theirs] =
            [(ours, theirs), (theirs, ours)].map(|((id, served), (rival, _))| match served.filter(|_| id == rival) {
                Some(served) => format!("{} served as {served}", id.name),
                None => id.name_among([rival]),
            });
        return Some(format!("it is ruled on by {ours}, and {name} by {theirs}. {JUDGE_BOTH}"));
    }
    let rules = [run.match_rules(), other.match_rules()];
    if rules.iter().all(|own| !own.is_empty()) && rules[0] != rules[1] {
        return Some(format!("they were scored by different versions of gilnun. {RESCORE}"));
    }
    if run.archive() != other.archive() {
        return Some("they did not have the same pages to go on, since one was played on an archive".to_owned());
    }
    let manifests = [&run.run.manifest, &other.run.manifest];
    if let Some(path) = manifests[0].replaced_media(manifests[1]) {
        return Some(format!("the file {path} was not the same in both"));
    }
    let is_one_suite = manifests[0].tasks_sha256 == manifests[1].tasks_sha256;
    let theirs = tasks(other);
    tasks(run).iter().find_map(|(key, ours)| {
        let theirs = theirs.get(key)?;
        let id = printable(key.id, 60);
        if !is_one_suite && manifests.iter().all(|manifest| manifest.withheld) {
            return Some("their task files differ, and both were shared without their content".to_owned());
        }
        if !is_one_suite && ours[0].gold != theirs[0].gold {
            return Some(format!(
                "the task {id} has another gold answer or check in {name}. Run both on one task file"
            ));
        }
        let (ours, theirs) = authority(ours).zip(authority(theirs)).filter(|(ours, theirs)| ours != theirs)?;
        Some(format!("the task {id} is ruled on by {ours}, and in {name} by {theirs}. {JUDGE_BOTH}"))
    })
}

pub const RESCORE: &str = "gilnun judge RUN scores the older run again";

/// Who rules on a task. Matching only settles what a grader would be asked, so the two are one.
fn authority(tries: &[&ScoredEpisode]) -> Option<&'static str> {
    let verdict = tries.iter().flat_map(|entry| &entry.verdict).find(|verdict| verdict.success.is_some())?;
    Some(match verdict.judge.name.as_str() {
        NO_RESULT => return None,
        CHECK => "its own check",
        PEOPLE => "people",
        _ => "a judge",
    })
}

/// The earlier rivals that it is not paired with, and how it differs from its first rival apart from its model.
pub fn warnings(run: &Reported, earlier: &[Reported]) -> Vec<String> {
    let rivals = || earlier.iter().filter(|other| other.is_rival(run));
    let unpaired =
        rivals().filter_map(|other| Some(format!("It is not paired with {}: {}.", other.name, obstacle(run, other)?)));
    unpaired.chain(rivals().take(1).flat_map(|first| differences(run, first))).collect()
}

fn differences(run: &Reported, first: &Reported) -> Vec<String> {
    let other = &first.name;
    let mut warnings = Vec::new();
    let [ours, theirs] = [run, first].map(tasks);
    let shared = ours.keys().filter(|key| theirs.contains_key(*key)).count();
    if shared < ours.len().max(theirs.len()) {
        warnings.push(format!(
            "Its tasks differ from those of {other}: they have {} and {}, and share {shared}.",
            ours.len(),
            theirs.len()
        ));
    }
    let labellers = run.entries.counting.labeller.as_ref().zip(first.entries.counting.labeller.as_ref());
    if let Some((ours, theirs)) = labellers.filter(|(ours, theirs)| ours != theirs) {
        warnings.push(format!(
            "Its failures are labelled by {}, and those of {other} by {}.",
            ours.name_among([theirs]),
            theirs.name_among([ours])
        ));
    }
    let [ours, theirs] = [run, first].map(|each| &each.run.manifest);
    if ours.imported.is_some() != theirs.imported.is_some() {
        warnings
            .push(format!("Only one of it and {other} was made by gilnun, so their prompts and limits may differ."));
        return warnings;
    }
    if ours.prompts != theirs.prompts {
        warnings.push(format!("Its prompts differ from those of {other}."));
    }
    let names = ours.settings.differences(&theirs.settings).into_iter().map(|(name, _)| name);
    let names = names
        .filter(|name| !["model", "no_record", "types_at_focus"].contains(&name.as_str()) && !name.ends_with("_url"));
    let flags = Vec::from_iter(names.map(|name| format!("--{}", name.replace('_', "-"))));
    if !flags.is_empty() {
        warnings.push(format!("Its settings differ from those of {other}: {}.", flags.join(", ")));
    }
    warnings
}
