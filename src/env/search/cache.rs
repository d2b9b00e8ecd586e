//! The replies that earlier runs got, so that a later one can meet the same results and pay for them once.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use crate::domain::action::Action;
use crate::store::trace::{ActionRecord, Run};

/// By query: each task that asked it, and the reply as text, which takes far less room.
#[derive(Default)]
pub struct SearchCache(HashMap<String, Vec<(String, String)>>);

impl SearchCache {
    pub fn add(&mut self, run: &Run) -> Result<()> {
        for episode_id in &run.manifest.planned {
            for ActionRecord { action, result } in run.steps(episode_id)?.into_iter().flat_map(|step| step.actions) {
                if let (Action::Search { query }, Some(searched)) = (action, result.search)
                    && !searched.raw.is_null()
                {
                    self.0.entry(query).or_default().push((episode_id.task.clone(), searched.raw.to_string()));
                }
            }
        }
        Ok(())
    }

    /// The query must be the same to the letter. What the same task got comes first.
    pub fn reply(&self, task: &str, query: &str) -> Option<Value> {
        let replies = self.0.get(query)?;
        let (_, reply) = replies.iter().find(|(asker, _)| asker == task).or(replies.first())?;
        serde_json::from_str(reply).ok()
    }
}
