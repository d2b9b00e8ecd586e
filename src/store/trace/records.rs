//! Reads an episode's records from a run, and adds judges' verdicts and calls to it. Callers do not need to know
//! whether the run is sealed or masked.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::layout::{self, EPISODE_FILE, STEPS_FILE, VERDICTS};
use super::sealing::{self, AnswerSealer};
use super::{Episode, EpisodeId, Run, Step};
use crate::domain::verdict::{JudgeCall, JudgeId, Verdict};
use crate::files;

impl Run {
    /// Returns the final episode, if there is one yet.
    pub fn episode(&self, episode_id: &EpisodeId) -> Result<Option<Episode>> {
        let path = self.episode_folder(episode_id).join(EPISODE_FILE);
        if !path.exists() {
            return Ok(None);
        }
        let remedy = "delete that episode's folder, and the run's command will do it again";
        self.read_record(episode_id, &path).map(Some).map_err(|error| anyhow!("{error:#}; {remedy}"))
    }

    /// Returns the final episodes of these tasks, or of all tasks if the list is empty.
    pub fn episodes(&self, task_ids: &[String]) -> Result<Vec<Episode>> {
        let mut episodes = Vec::new();
        for episode_id in &self.manifest.planned {
            let is_wanted = task_ids.is_empty() || task_ids.contains(&episode_id.task);
            if is_wanted && let Some(episode) = self.episode(episode_id)? {
                episodes.push(episode);
            }
        }
        for id in task_ids {
            if episodes.iter().all(|episode| episode.task.id != *id) {
                bail!("{} has no finished episode of the task {id}", self.folder.display());
            }
        }
        Ok(episodes)
    }

    /// Returns whether the episode must still be played: it is not finished, or `retry` is set and it was lost.
    pub fn needs_playing(&self, episode_id: &EpisodeId, retry: bool) -> Result<bool> {
        Ok(self.episode(episode_id)?.is_none_or(|episode| retry && episode.outcome.is_lost()))
    }

    /// Returns modification times that change whenever the episode finishes or gets a verdict.
    pub fn modification_times(&self, episode_id: &EpisodeId) -> [Option<SystemTime>; 2] {
        let folder = self.episode_folder(episode_id);
        [EPISODE_FILE, VERDICTS].map(|name| fs::metadata(folder.join(name)).and_then(|file| file.modified()).ok())
    }

    /// Returns the steps of the latest attempt, without their requests, which are large and repeat each other.
    pub fn steps(&self, episode_id: &EpisodeId) -> Result<Vec<Step>> {
        let mut steps: Vec<Step> = self.records(episode_id, &self.episode_folder(episode_id).join(STEPS_FILE))?;
        for step in &mut steps {
            step.turn.request = None;
        }
        Ok(steps)
    }

    /// Returns one step, with its request.
    pub fn step(&self, episode_id: &EpisodeId, index: usize) -> Result<Option<Step>> {
        let path = self.episode_folder(episode_id).join(STEPS_FILE);
        let mut lines = BufReader::new(File::open(&path)?).split(b'\n');
        let step = lines.nth(index).map(|line| self.parse_record(episode_id, &line?));
        step.transpose().with_context(|| format!("{} is damaged", path.display()))
    }

    /// Returns the model that the server said had answered, in the first finished episode that has a reply.
    pub fn served_model(&self) -> Result<Option<String>> {
        for episode_id in &self.manifest.planned {
            if !self.episode_folder(episode_id).join(EPISODE_FILE).exists() {
                continue;
            }
            let steps = self.steps(episode_id)?;
            if let Some(step) = steps.iter().find(|step| step.turn.own_reply().is_some()) {
                return Ok(step.turn.served_model());
            }
        }
        Ok(None)
    }

    /// Returns a picture's bytes. The name comes from a trace, so neither it nor a link may lead out of the run.
    pub fn picture(&self, episode_id: &EpisodeId, name: &str) -> Result<Vec<u8>> {
        if let Some(view) = &self.masked_view
            && let Some(covered) = view.episode_mask(episode_id)?.covered_pictures.get(name)
        {
            return Ok(covered.data.to_vec());
        }
        let path = self.episode_folder(episode_id).join(name);
        let cannot_read = || format!("cannot read {}", path.display());
        let real_path = path.canonicalize().with_context(cannot_read)?;
        let is_plain_name = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(
            is_plain_name && real_path.starts_with(self.shard_of(episode_id).folder.canonicalize()?),
            "the screenshot {name:?} is outside its run's folder"
        );
        fs::read(real_path).with_context(cannot_read)
    }

    /// Returns all of the episode's verdicts, sorted by judge.
    pub fn verdicts(&self, episode_id: &EpisodeId) -> Result<Vec<Verdict>> {
        Ok(self.verdicts_with_paths(episode_id)?.into_iter().map(|(verdict, _)| verdict).collect())
    }

    pub fn verdicts_with_paths(&self, episode_id: &EpisodeId) -> Result<Vec<(Verdict, PathBuf)>> {
        let mut verdicts = Vec::new();
        for path in layout::children(self.episode_folder(episode_id).join(VERDICTS)) {
            let is_json = path.extension().is_some_and(|extension| extension == "json");
            if is_json && !layout::is_hidden(&path) {
                let verdict: Verdict = self.read_record(episode_id, &path)?;
                verdicts.push((verdict, path));
            }
        }
        verdicts.sort_by(|(a, _), (b, _)| a.judge.cmp(&b.judge));
        Ok(verdicts)
    }

    pub fn add_verdict(&self, episode_id: &EpisodeId, verdict: &Verdict) -> Result<()> {
        let folder = self.episode_folder(episode_id);
        let record = self.seal_if_bundle(episode_id, verdict)?;
        layout::write_verdict(&folder, &verdict.judge, &record)
            .with_context(|| format!("cannot write a verdict to {}", folder.display()))
    }

    /// Returns the model calls that a judge has made on the episode.
    pub fn judge_calls(&self, episode_id: &EpisodeId, judge: &JudgeId) -> Result<Vec<JudgeCall>> {
        self.records(episode_id, &self.judge_calls_path(episode_id, judge))
    }

    pub fn add_judge_call(&self, episode_id: &EpisodeId, judge: &JudgeId, call: &JudgeCall) -> Result<()> {
        let path = self.judge_calls_path(episode_id, judge);
        let record = self.seal_if_bundle(episode_id, call)?;
        append_line(&path, &record).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Reads one of the episode's JSON Lines files. An unfinished last line is ignored, and a missing file is empty.
    pub fn records<T: DeserializeOwned>(&self, episode_id: &EpisodeId, path: &Path) -> Result<Vec<T>> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let complete_lines = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        complete_lines
            .map(|line| self.parse_record(episode_id, line).with_context(|| format!("{} is damaged", path.display())))
            .collect()
    }

    /// Reads one of the episode's JSON files.
    fn read_record<T: DeserializeOwned>(&self, episode_id: &EpisodeId, path: &Path) -> Result<T> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        self.parse_record(episode_id, &bytes).with_context(|| format!("{} is damaged", path.display()))
    }

    /// Every record of an episode is parsed here, so none escapes unsealing or masking.
    fn parse_record<T: DeserializeOwned>(&self, episode_id: &EpisodeId, json: &[u8]) -> Result<T> {
        if !self.manifest.is_sealed() && self.masked_view.is_none() {
            return Ok(serde_json::from_slice(json)?);
        }
        let mut record = serde_json::from_slice(json)?;
        if self.manifest.is_sealed() {
            sealing::unseal(&mut record);
        }
        if let Some(view) = &self.masked_view {
            view.episode_mask(episode_id)?.apply(&mut record);
        }
        Ok(serde_json::from_value(record)?)
    }

    /// Seals a record that is added to a bundle, so that the bundle can still be shared after it has been judged.
    fn seal_if_bundle(&self, episode_id: &EpisodeId, record: &impl Serialize) -> Result<Value> {
        let mut record = serde_json::to_value(record)?;
        if self.manifest.is_sealed()
            && let Some(episode) = self.episode(episode_id)?
        {
            AnswerSealer::of(&episode).seal(&mut record);
        }
        Ok(record)
    }
}

/// A killed process may have left an unfinished last line. It is removed first, or it would run into the new line.
fn append_line(path: &Path, record: &Value) -> io::Result<()> {
    layout::create_parent_folder(path)?;
    let stored = fs::read(path).unwrap_or_default();
    let complete_length = stored.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    let mut file = files::private_options().append(true).open(path)?;
    file.set_len(complete_length as u64)?;
    file.write_all(format!("{record}\n").as_bytes())
}
