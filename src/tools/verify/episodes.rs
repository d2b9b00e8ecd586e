//! Examines each episode of a bundle: whether its files agree with each other, whether its replay is faithful, and
//! whether its check or its scorer gives the stored ruling again.

use anyhow::Result;
use serde::Serialize;

use super::replay::{Replay, has_steps_to_replay, obstacle};
use super::{Finding, Status};
use crate::domain::action::Action;
use crate::domain::verdict::{CHECK, MATCH, Ruling, Verdict};
use crate::run::rescore;
use crate::store::trace::{DivergenceKind, Episode, EpisodeId, Fidelity, Run, WITHHELD};
use crate::tools::exchange::checksums::Comparison;

#[derive(Serialize)]
pub struct EpisodeFindings {
    #[serde(skip)]
    pub id: EpisodeId,
    pub episode: String,
    /// Whether its files are as they were exported, and agree with each other.
    pub(super) trace: Finding,
    /// This is `None` for an offline item.
    pub(super) replay: Option<Finding>,
    /// This is `None` if it has no check and no scorer, or was lost.
    pub(super) ruling: Option<Finding>,
    /// The ruling that was found again, if it is not the stored one.
    #[serde(skip)]
    pub other_ruling: Option<bool>,
}

/// An episode's replay, and what its check found there.
struct Replayed {
    fidelity: Fidelity,
    check: Option<Verdict>,
}

pub fn examine(run: &Run, hashes: Option<&Comparison>, replay: &Replay) -> Result<Vec<EpisodeFindings>> {
    let mut all = Vec::new();
    for id in &run.manifest.planned {
        let prefix = format!("episodes/{}/", id.name());
        let changes = hashes.iter().flat_map(|hashes| &hashes.changes);
        let mut differences = Vec::from_iter(
            changes.filter_map(|(path, change)| Some(format!("{} was {change}", path.strip_prefix(&prefix)?))),
        );
        let mut findings = EpisodeFindings {
            id: id.clone(),
            episode: id.name(),
            trace: Finding::CONFIRMED,
            replay: None,
            ruling: None,
            other_ruling: None,
        };
        if let Some(episode) = run.episode(id)? {
            differences.extend(contradictions(run, &episode)?);
            findings.examine_result(run, &episode, replay)?;
        } else if differences.is_empty() {
            continue;
        }
        findings.trace = Finding::of_differences(differences);
        all.push(findings);
    }
    Ok(all)
}

impl EpisodeFindings {
    pub fn status(&self) -> Status {
        self.findings().map(|(_, finding)| finding.status).fold(Status::Confirmed, Status::max)
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = (&'static str, &Finding)> {
        let all = [("trace", Some(&self.trace)), ("replay", self.replay.as_ref()), ("ruling", self.ruling.as_ref())];
        all.into_iter().filter_map(|(subject, finding)| Some((subject, finding?)))
    }

    /// Returns whether a figure may rest on the episode's ruling. A model's ruling is on the screenshots, so the replay
    /// must have confirmed those.
    pub fn is_reliable(&self) -> bool {
        let evidence = self.ruling.as_ref().or(self.replay.as_ref());
        self.trace.status == Status::Confirmed && evidence.is_none_or(|finding| finding.status == Status::Confirmed)
    }

    fn examine_result(&mut self, run: &Run, episode: &Episode, replay: &Replay) -> Result<()> {
        let replayed = replayed(episode, replay)?;
        if has_steps_to_replay(run) {
            self.replay = Some(replay_finding(run, episode, replayed.as_ref(), replay));
        }
        let verdicts = run.verdicts(&self.id)?;
        let Some(stored) = verdicts.iter().find(|verdict| verdict.judge == CHECK || verdict.judge == MATCH) else {
            return Ok(());
        };
        let found = if stored.judge == CHECK {
            check_again(stored, replayed.as_ref())
        } else {
            match_again(run, episode, stored)?
        };
        self.ruling = match found {
            // A model decides such an episode.
            Ok(None) if stored.success.is_none() && !stored.damaged => None,
            Ok(success) if success == stored.success => Some(Finding::CONFIRMED),
            Ok(success) => {
                self.other_ruling = success;
                let [found, stored] = [success, stored.success].map(Ruling::of);
                Some(Finding::differs(format!("its ruling is {found}, and the bundle says {stored}")))
            }
            Err(reason) => Some(Finding::not_checked(reason)),
        };
        Ok(())
    }
}

/// Finds what the episode's own files say against each other. Whoever changes one may also change the list of hashes.
fn contradictions(run: &Run, episode: &Episode) -> Result<Vec<String>> {
    if run.manifest.withheld {
        return Ok(Vec::new());
    }
    let Some(steps) = run.skip_damaged(run.steps(&episode.id()))? else {
        return Ok(vec!["its steps are damaged".to_owned()]);
    };
    let pictures = run.damaged_pictures(episode)?;
    let mut found =
        Vec::from_iter(pictures.iter().map(|name| format!("{name} is not the picture that its step names")));
    if !run.has_whole_archive(episode)? {
        found.push("its archive or one of its bodies is damaged".to_owned());
    }
    let given = steps.iter().flat_map(|step| &step.actions).find_map(|record| match &record.action {
        Action::Answer { text, .. } => Some(text),
        _ => None,
    });
    // An item's answer may describe a click, and an imported answer has no step.
    let has_answer_step = given.is_some() || (has_steps_to_replay(run) && run.manifest.imported.is_none());
    if has_answer_step && episode.answer.is_some() && episode.answer.as_ref() != given {
        found.push("its answer is not the one that its last step gave".to_owned());
    }
    Ok(found)
}

fn replayed(episode: &Episode, replay: &Replay) -> Result<Option<Replayed>> {
    let Some(run) = &replay.run else { return Ok(None) };
    let again =
        run.episode(&episode.id())?.filter(|again| again.outcome.status() != crate::store::trace::Status::Error);
    let Some(fidelity) = again.and_then(|again| again.replay) else { return Ok(None) };
    let check = run.verdicts(&episode.id())?.into_iter().find(|verdict| verdict.judge == CHECK);
    Ok(Some(Replayed { fidelity, check }))
}

fn replay_finding(run: &Run, episode: &Episode, replayed: Option<&Replayed>, replay: &Replay) -> Finding {
    let Some(Replayed { fidelity, .. }) = replayed else {
        let reason = obstacle(run, episode).or(replay.failure.as_deref());
        return Finding::not_checked(reason.unwrap_or("it could not be replayed"));
    };
    match fidelity.divergences.first() {
        Some(first) if episode.seed.is_none() && episode.browser.is_some() => Finding::not_checked(format!(
            "it has no seed, so its pages draw other random numbers; it diverged at {first}"
        )),
        Some(first) => Finding::differs(format!("it diverged at {first}")),
        None if fidelity.not_compared > 0 => Finding::not_checked(format!(
            "{} of its {} steps were not compared, because much of their screen moves by itself",
            fidelity.not_compared, fidelity.steps
        )),
        None => Finding::CONFIRMED,
    }
}

/// Returns what the check found in the replay, or why that says nothing about the original.
fn check_again(stored: &Verdict, replayed: Option<&Replayed>) -> Result<Option<bool>, &'static str> {
    let Replayed { fidelity, check } = replayed.ok_or("a check needs a replay")?;
    let has_other_pages = fidelity.divergences.iter().any(|divergence| divergence.aspect != DivergenceKind::Outcome);
    match check {
        Some(check) if fidelity.divergences.is_empty() => Ok(check.success),
        Some(check) if !has_other_pages && fidelity.faithful + fidelity.not_compared + 1 == fidelity.steps => {
            // A replay that ends otherwise than its original shows no pass, so the pass is told by that divergence.
            let has_passed = fidelity.divergences.iter().any(|divergence| divergence.is_new_pass());
            Ok(if has_passed { Some(true) } else { check.success.or(stored.success) })
        }
        _ => Err("the replay diverged before the check"),
    }
}

fn match_again(run: &Run, episode: &Episode, stored: &Verdict) -> Result<Result<Option<bool>, &'static str>> {
    if run.manifest.withheld && (episode.answer.as_deref() == Some(WITHHELD) || episode.task.gold().is_some()) {
        return Ok(Err("the bundle was shared without its answers or its replies"));
    }
    let found = run.skip_damaged(rescore::score(run, episode.clone()))?.flatten().map(|verdict| verdict.success);
    Ok(match found {
        Some(success) if success != stored.success && stored.is_by_earlier_rules() => {
            Err("an earlier gilnun scored it, by rules that have since been corrected")
        }
        Some(success) => Ok(success),
        None => Err("it cannot be scored again"),
    })
}
