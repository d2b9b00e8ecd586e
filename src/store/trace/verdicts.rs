//! Reads and adds an episode's verdicts, and its judges' calls. It does not know which verdict counts.
//!
//! A damaged verdict is read as a placeholder with no ruling. If it were left out, another verdict would count in its
//! place.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::damage::Remedy;
use super::layout::{self, JUDGE_LOCK, LOCK, VERDICTS};
use super::{Episode, EpisodeId, Run, lines};
use crate::domain::verdict::{CHECK, JudgeCall, JudgeId, MATCH, NO_RESULT, PEOPLE, Verdict};

/// These give their verdict when the episode is written, and call no model.
const RULE_JUDGES: [&str; 4] = [CHECK, MATCH, PEOPLE, NO_RESULT];

impl Run {
    /// Returns all of the episode's verdicts, sorted by judge.
    pub fn verdicts(&self, episode_id: &EpisodeId) -> Result<Vec<Verdict>> {
        Ok(self.verdicts_with_paths(episode_id)?.into_iter().map(|(verdict, _)| verdict).collect())
    }

    pub fn verdicts_with_paths(&self, episode_id: &EpisodeId) -> Result<Vec<(Verdict, PathBuf)>> {
        let mut verdicts = Vec::new();
        for path in self.verdict_paths(episode_id) {
            verdicts.push((self.read_verdict(episode_id, &path)?, path));
        }
        verdicts.sort_by(|(a, _), (b, _)| a.judge.cmp(&b.judge));
        Ok(verdicts)
    }

    /// Returns whether the episode has its original's answer, but not its pages. No judge is asked about it.
    pub fn is_diverged_replay(&self, episode: &Episode) -> bool {
        self.manifest.settings.archive.replay && episode.has_diverged()
    }

    pub fn add_verdict(&self, episode_id: &EpisodeId, verdict: &Verdict) -> Result<()> {
        let folder = self.episode_folder(episode_id);
        let record = self.seal_if_bundle(episode_id, verdict)?;
        layout::write_verdict(&folder, &verdict.judge, &record)
            .with_context(|| format!("cannot write a verdict to {}; check the disk's free space", folder.display()))
    }

    /// Returns the calls in one of the episode's files of judges' calls. A damaged line is left out.
    pub fn judge_calls<T: DeserializeOwned>(&self, episode_id: &EpisodeId, path: &Path) -> Result<Vec<T>> {
        let cannot_read = |error| self.read_error(path, error, Remedy::AskAgain);
        let mut calls = Vec::new();
        let Some(lines) = self.skip_damaged(lines::read(path).map_err(cannot_read))? else { return Ok(calls) };
        for line in lines {
            let Some(line) = self.skip_damaged(line.map_err(cannot_read))? else { break };
            calls.extend(self.skip_damaged(self.parse_record(episode_id, path, &line, Remedy::AskAgain))?);
        }
        Ok(calls)
    }

    pub fn add_judge_call(&self, episode_id: &EpisodeId, judge: &JudgeId, call: &JudgeCall) -> Result<()> {
        let path = self.judge_calls_path(episode_id, judge);
        let record = self.seal_if_bundle(episode_id, call)?;
        lines::append(&path, &record)
            .with_context(|| format!("cannot write {}; check the disk's free space", path.display()))
    }

    /// Lists the verdicts' files, including those that are missing although another file shows that they belong here.
    fn verdict_paths(&self, episode_id: &EpisodeId) -> BTreeSet<PathBuf> {
        let mut paths = BTreeSet::new();
        for path in
            layout::children(self.episode_folder(episode_id).join(VERDICTS)).filter(|path| !layout::is_hidden(path))
        {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some(stem) = name.strip_suffix(".calls.jsonl") {
                let verdict = path.with_file_name(format!("{stem}.json"));
                if verdict.exists() || self.is_overdue(episode_id, &verdict) {
                    paths.insert(verdict);
                }
            } else if name.ends_with(".json") {
                paths.insert(path);
            }
        }
        if paths.iter().all(|path| rule_judge(path).is_none())
            && let Some(judge) = self.first_judge(episode_id)
        {
            paths.insert(self.verdict_path(episode_id, &judge.as_str().into()));
        }
        paths
    }

    /// Calls are stored before their verdict, so a verdict is not missed while a command may still write it. Neither is
    /// that of a judge who has not finished any episode.
    fn is_overdue(&self, episode_id: &EpisodeId, verdict_path: &Path) -> bool {
        let may_be_written = [JUDGE_LOCK, LOCK].iter().any(|lock| self.is_locked(episode_id, lock));
        !may_be_written && self.verdict_by_same_judge(verdict_path).is_some()
    }

    fn first_judge(&self, episode_id: &EpisodeId) -> Option<String> {
        self.episode_outline(episode_id)?.inventory.judge
    }

    fn read_verdict(&self, episode_id: &EpisodeId, path: &Path) -> Result<Verdict> {
        let remedy = || match rule_judge(path) {
            None => Remedy::Judge,
            Some(judge) if judge == MATCH || self.first_judge(episode_id).is_some() => Remedy::Rescore,
            Some(_) => Remedy::Retry,
        };
        // The remedy takes another file to find, so it is looked for only after a failure.
        let read = |remedy| self.read_record::<Verdict>(episode_id, path, remedy);
        let Some(verdict) = self.skip_damaged(read(Remedy::Judge).or_else(|_| read(remedy())))? else {
            return Ok(self.placeholder(path));
        };
        if verdict.damaged {
            self.note_damage(self.damage(path, "it was damaged before the run was exported", remedy()));
        }
        // gilnun 0.1.0 stored the original's pass for a replay that diverged.
        if self.manifest.settings.archive.replay
            && let Some(fidelity) = self.episode_outline(episode_id).and_then(|outline| outline.replay)
        {
            return Ok(fidelity.own_verdict(verdict));
        }
        Ok(verdict)
    }

    fn placeholder(&self, path: &Path) -> Verdict {
        let reasons = vec!["its file is damaged".to_owned()];
        let placeholder = Verdict { damaged: true, reasons, ..Verdict::default() };
        if let Some(judge) = rule_judge(path) {
            return Verdict { judge: judge.into(), ..placeholder };
        }
        if let Some(Verdict { judge, asked, .. }) = self.verdict_by_same_judge(path) {
            return Verdict { judge, asked, ..placeholder };
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let method = name.split('_').next().unwrap_or_default();
        Verdict { judge: format!("{method}:unknown").as_str().into(), ..placeholder }
    }

    /// A model's name cannot be read from the name of its file, but it can from another episode's file of that name.
    fn verdict_by_same_judge(&self, path: &Path) -> Option<Verdict> {
        let name = path.file_name()?;
        if let Some(known) = self.damage_log.verdicts_by_file_name.lock().get(name) {
            return known.clone();
        }
        let of_episode = |episode_id| {
            self.read_record(episode_id, &self.episode_folder(episode_id).join(VERDICTS).join(name), Remedy::Judge).ok()
        };
        let found: Option<Verdict> = self.manifest.planned.iter().find_map(of_episode);
        self.damage_log.verdicts_by_file_name.lock().insert(name.to_owned(), found.clone());
        found
    }
}

fn rule_judge(verdict_path: &Path) -> Option<&'static str> {
    RULE_JUDGES.into_iter().find(|judge| verdict_path.file_stem().is_some_and(|stem| stem == *judge))
}
