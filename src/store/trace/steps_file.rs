//! Reads an episode's `steps.jsonl`, one line at a time. The steps of a finished episode are returned only if they are
//! all there.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::damage::Remedy;
use super::layout::STEPS_FILE;
use super::requests::RequestDecoder;
use super::{Episode, EpisodeId, Run, Step, lines};
use crate::domain::chat::ChatRequest;

impl Run {
    /// Returns the steps of the latest attempt, without their requests.
    pub fn steps(&self, episode_id: &EpisodeId) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        self.for_each_step_record(episode_id, |record| {
            steps.push(self.to_step(episode_id, record)?);
            Ok(())
        })?;
        Ok(steps)
    }

    /// Returns one step, without its request. It parses no other line.
    pub fn step(&self, episode_id: &EpisodeId, index: usize) -> Result<Option<Step>> {
        let path = self.steps_path(episode_id);
        let Some(line) = lines::read(&path)?.nth(index) else { return Ok(None) };
        self.to_step(episode_id, self.parse_record(episode_id, &path, &line?, Remedy::Resume)?).map(Some)
    }

    /// Returns the exact request of a step, if the step has one.
    pub fn request(&self, episode_id: &EpisodeId, index: usize) -> Result<Option<ChatRequest>> {
        let path = self.steps_path(episode_id);
        let mut decoder = RequestDecoder::default();
        let mut has_request = false;
        self.for_each_step_record(episode_id, |record| {
            if record["index"].as_u64() <= Some(index as u64) && !record["request"].is_null() {
                let damage = || self.damage(&path, "a request repeats what no earlier one has", Remedy::Resume);
                decoder.advance(&record["request"]).ok_or_else(damage)?;
                has_request = record["index"] == index;
            }
            Ok(())
        })?;
        let request = has_request.then(|| decoder.request());
        request.transpose().map_err(|error| self.parse_error(&path, &error, Remedy::Resume))
    }

    /// Visits the lines as they are stored. An unfinished attempt may end in an incomplete line, which is left out.
    pub fn for_each_step_record(
        &self,
        episode_id: &EpisodeId,
        mut visit: impl FnMut(Value) -> Result<()>,
    ) -> Result<()> {
        let path = self.steps_path(episode_id);
        let cannot_read = |error| self.read_error(&path, error, Remedy::Resume);
        let damaged = |cause: String| Err(self.damage(&path, cause, Remedy::Resume).into());
        // A bundle without answers has no steps.
        let expected = self.episode_outline(episode_id).filter(|_| !self.manifest.withheld).map(|known| known.steps);
        let mut count = 0;
        for line in lines::read(&path).map_err(cannot_read)? {
            let line = line.map_err(cannot_read)?;
            if expected.is_none() && !line.ends_with(b"\n") {
                break;
            }
            let record: Value = self.parse_record(episode_id, &path, &line, Remedy::Resume)?;
            if record["index"] != count {
                return damaged(format!("it lacks step {count}"));
            }
            visit(record)?;
            count += 1;
        }
        match expected {
            Some(expected) if expected != count => damaged(format!("it has {count} of the episode's {expected} steps")),
            _ => Ok(()),
        }
    }

    /// Returns whether every step can be read, and names the file if not.
    pub fn has_whole_steps(&self, episode_id: &EpisodeId) -> Result<bool> {
        let read = self.for_each_step_record(episode_id, |record| self.to_step(episode_id, record).map(drop));
        Ok(self.skip_damaged(read)?.is_some())
    }

    /// A quick form of [`Self::has_whole_steps`], for readers that use no step. It reads the file only if its last line
    /// is not the last step, so it misses damage in the middle.
    pub fn has_last_step(&self, episode: &Episode) -> Result<bool> {
        let episode_id = episode.id();
        let Some(last) = episode.totals.steps.checked_sub(1) else { return Ok(true) };
        let is_last = lines::last_starts_with(&self.steps_path(&episode_id), &format!("{{\"index\":{last},"));
        Ok(is_last.unwrap_or(false) || self.has_whole_steps(&episode_id)?)
    }

    fn to_step(&self, episode_id: &EpisodeId, mut record: Value) -> Result<Step> {
        if let Some(request) = record.get_mut("request") {
            request.take();
        }
        Step::deserialize(record)
            .map_err(|error| self.parse_error(&self.steps_path(episode_id), &error, Remedy::Resume))
    }

    fn steps_path(&self, episode_id: &EpisodeId) -> PathBuf {
        self.episode_folder(episode_id).join(STEPS_FILE)
    }
}
