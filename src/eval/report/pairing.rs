//! Decides which runs a report compares, and which of those it may pair task by task. It computes no difference.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ptr;

use super::ability::Ability;
use super::loaded::{HOW_TO_RESCORE, LoadedRun};
use super::scored::ScoredEpisode;
use crate::domain::verdict::{CHECK, JudgeId, MATCH, NO_RESULT, PEOPLE};
use crate::text::printable;

const HOW_TO_SHARE_A_JUDGE: &str = "Let one judge rule on both, with gilnun judge, and name it with --judge";
/// A difference in one of these settings needs no warning.
const IGNORED_SETTINGS: [&str; 3] = ["model", "no_record", "types_at_focus"];

/// Two runs have the same task only if all of these fields are equal.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskKey<'a> {
    pub split: Option<&'a str>,
    id: &'a str,
    instruction: &'a str,
}

pub type EpisodesByTask<'a> = BTreeMap<TaskKey<'a>, Vec<&'a ScoredEpisode>>;

pub fn episodes_by_task<'a>(run: &'a LoadedRun) -> EpisodesByTask<'a> {
    let mut tasks = EpisodesByTask::new();
    for scored in &run.scored.episodes {
        let task = &scored.episode.task;
        let key = TaskKey { split: task.split.as_deref(), id: &task.id, instruction: &scored.folded_instruction };
        tasks.entry(key).or_default().push(scored);
    }
    tasks
}

/// Copies instructions between runs, so that the same task has the same key in all of them.
///
/// An imported task without a result has no instruction. In a bundle, an instruction may have its password masked.
pub fn fill_in_instructions(runs: &mut [LoadedRun]) {
    let mut by_id = HashMap::new();
    let mut by_suite_and_id = HashMap::new();
    for loaded in runs.iter() {
        let manifest = &loaded.run.manifest;
        for scored in loaded.scored.episodes.iter().filter(|scored| !scored.folded_instruction.is_empty()) {
            let task = &scored.episode.task;
            by_id.insert(task.id.clone(), (scored.folded_instruction.clone(), task.brief.instruction.clone()));
            let key = (&manifest.tasks_sha256, task.id.clone());
            if !manifest.masked || !by_suite_and_id.contains_key(&key) {
                by_suite_and_id.insert(key, scored.folded_instruction.clone());
            }
        }
    }
    for loaded in runs {
        let suite = &loaded.run.manifest.tasks_sha256;
        for scored in &mut loaded.scored.episodes {
            let task = &mut scored.episode.task;
            if scored.folded_instruction.is_empty() {
                let (folded, instruction) = by_id.get(&task.id).cloned().unwrap_or_default();
                scored.folded_instruction = folded;
                task.brief.instruction = instruction;
            } else if let Some(folded) = by_suite_and_id.get(&(suite, task.id.clone())) {
                scored.folded_instruction.clone_from(folded);
            }
        }
    }
}

/// Whether it makes sense to compare two runs. A replay only repeats another run's actions, so it is never compared.
pub fn are_comparable(run: &LoadedRun, other: &LoadedRun) -> bool {
    if ptr::eq(run, other) || run.is_replay() || other.is_replay() {
        return false;
    }
    let ours = &run.run.manifest;
    let theirs = &other.run.manifest;
    let is_same_ability = Ability::of(&ours.settings) == Ability::of(&theirs.settings);
    let has_items = ours.settings.items.kind.is_some() || theirs.settings.items.kind.is_some();
    if has_items {
        is_same_ability && (ours.suite.name == theirs.suite.name || ours.tasks_sha256 == theirs.tasks_sha256)
    } else {
        is_same_ability || ours.settings.agent.model != theirs.settings.agent.model
    }
}

/// Returns a reason why a difference between the runs might not come from their agents, with the remedy.
/// Such runs are not paired.
pub fn reason_not_to_pair(run: &LoadedRun, other: &LoadedRun) -> Option<String> {
    if let Some((ours, theirs)) = model_judge(run).zip(model_judge(other))
        && ours != theirs
    {
        return Some(format!(
            "this run was judged by {}, and {} by {}. {HOW_TO_SHARE_A_JUDGE}",
            ours.name_beside(&theirs),
            other.name,
            theirs.name_beside(&ours)
        ));
    }
    let our_rules = match_rule_versions(run);
    let their_rules = match_rule_versions(other);
    if !our_rules.is_empty() && !their_rules.is_empty() && our_rules != their_rules {
        return Some(format!("they were scored by different versions of gilnun. {HOW_TO_RESCORE}"));
    }
    if offline_archive(run) != offline_archive(other) {
        return Some("they did not have the same pages, because one of them used recorded pages".to_owned());
    }
    if let Some(path) = run.run.manifest.replaced_media(&other.run.manifest) {
        return Some(format!("the file {path} was not the same in both"));
    }
    task_scored_differently(run, other)
}

/// Describes the first shared task that the two runs may have scored in different ways.
fn task_scored_differently(run: &LoadedRun, other: &LoadedRun) -> Option<String> {
    let name = &other.name;
    let is_same_suite = run.run.manifest.tasks_sha256 == other.run.manifest.tasks_sha256;
    let are_both_withheld = run.run.manifest.withheld && other.run.manifest.withheld;
    let their_tasks = episodes_by_task(other);
    for (key, ours) in episodes_by_task(run) {
        let Some(theirs) = their_tasks.get(&key) else { continue };
        let id = printable(key.id, 60);
        if !is_same_suite && are_both_withheld {
            return Some("their task files differ, and both were shared without their content".to_owned());
        }
        if !is_same_suite && ours[0].gold_digest != theirs[0].gold_digest {
            let cause = format!("the task {id} has another gold answer or check in {name}");
            return Some(format!("{cause}. Run both on one task file"));
        }
        if let Some((our_judge, their_judge)) = kind_of_judge(&ours).zip(kind_of_judge(theirs))
            && our_judge != their_judge
        {
            let cause = format!("the task {id} was judged here by {our_judge}, and in {name} by {their_judge}");
            return Some(format!("{cause}. {HOW_TO_SHARE_A_JUDGE}"));
        }
    }
    None
}

/// A model that judged a run, with the name that its server reported.
#[derive(PartialEq)]
struct ServedJudge<'a> {
    id: &'a JudgeId,
    served_model: Option<&'a str>,
}

impl ServedJudge<'_> {
    /// Returns a name that distinguishes this judge from the other one.
    fn name_beside(&self, other: &Self) -> String {
        match self.served_model {
            Some(served_model) if self.id == other.id => format!("{} served as {served_model}", self.id.name),
            _ => self.id.name_among([other.id]),
        }
    }
}

fn model_judge<'a>(run: &'a LoadedRun) -> Option<ServedJudge<'a>> {
    let verdict = run.scored.counted_verdicts().find(|verdict| verdict.judge.method().is_some())?;
    Some(ServedJudge { id: &verdict.judge, served_model: verdict.served_model.as_deref() })
}

fn match_rule_versions(run: &LoadedRun) -> BTreeSet<Option<u32>> {
    run.scored.counted_verdicts().filter(|verdict| verdict.judge == MATCH).map(|verdict| verdict.rules).collect()
}

/// Returns the name of the run whose recorded pages this run used.
fn offline_archive<'a>(run: &'a LoadedRun) -> Option<&'a String> {
    let settings = &run.run.manifest.settings.archive;
    settings.archive.as_ref().filter(|_| settings.is_offline())
}

/// Says who judged a task. Text matching only decides answers that a grader would get otherwise, so both are "a judge".
fn kind_of_judge(repeats: &[&ScoredEpisode]) -> Option<&'static str> {
    let verdict = repeats.iter().flat_map(|scored| &scored.verdict).find(|verdict| verdict.success.is_some())?;
    match verdict.judge.name.as_str() {
        NO_RESULT => None,
        CHECK => Some("its own check"),
        PEOPLE => Some("people"),
        _ => Some("a judge"),
    }
}

/// Warns about each earlier comparable run that this run is not paired with, and about differences from the first one.
pub fn warnings(run: &LoadedRun, earlier_runs: &[LoadedRun]) -> Vec<String> {
    let comparable = Vec::from_iter(earlier_runs.iter().filter(|other| are_comparable(other, run)));
    let mut warnings = Vec::new();
    for other in &comparable {
        if let Some(reason) = reason_not_to_pair(run, other) {
            warnings.push(format!("It is not paired with {}: {reason}.", other.name));
        }
    }
    if let Some(first) = comparable.first() {
        warnings.extend(differences(run, first));
    }
    warnings
}

/// Lists how the runs differ, apart from their models.
fn differences(run: &LoadedRun, other: &LoadedRun) -> Vec<String> {
    let name = &other.name;
    let mut warnings = Vec::new();

    let our_tasks = episodes_by_task(run);
    let their_tasks = episodes_by_task(other);
    let shared = our_tasks.keys().filter(|key| their_tasks.contains_key(*key)).count();
    if shared < our_tasks.len().max(their_tasks.len()) {
        warnings.push(format!(
            "Its tasks differ from those of {name}: they have {} and {}, and share {shared}.",
            our_tasks.len(),
            their_tasks.len()
        ));
    }

    if let Some(ours) = &run.scored.selector.labeller
        && let Some(theirs) = &other.scored.selector.labeller
        && ours != theirs
    {
        warnings.push(format!(
            "Its failures are labelled by {}, and those of {name} by {}.",
            ours.name_among([theirs]),
            theirs.name_among([ours])
        ));
    }

    let ours = &run.run.manifest;
    let theirs = &other.run.manifest;
    if ours.imported.is_some() != theirs.imported.is_some() {
        warnings.push(format!("Either this run or {name} was imported, so their prompts and limits may differ."));
        return warnings;
    }
    if ours.prompts != theirs.prompts {
        warnings.push(format!("Its prompts differ from those of {name}."));
    }
    let mut flags = Vec::new();
    for (setting, _) in ours.settings.differences(&theirs.settings) {
        if !IGNORED_SETTINGS.contains(&setting.as_str()) && !setting.ends_with("_url") {
            flags.push(format!("--{}", setting.replace('_', "-")));
        }
    }
    if !flags.is_empty() {
        warnings.push(format!("Its settings differ from those of {name}: {}.", flags.join(", ")));
    }
    warnings
}
