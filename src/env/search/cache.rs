//! Holds the search replies that earlier runs got, so that a later run sees the same results and does not pay for them
//! again. It does not know any provider's format.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use crate::domain::action::Action;
use crate::store::trace::{ActionRecord, Run};

#[derive(Default)]
pub struct SearchCache {
    replies_by_query: HashMap<String, Vec<CachedReply>>,
}

struct CachedReply {
    task_id: String,
    /// The reply is kept as text, which takes far less memory than parsed JSON.
    json: String,
}

impl SearchCache {
    /// Adds every search that the run's episodes made.
    pub fn add(&mut self, run: &Run) -> Result<()> {
        for episode_id in &run.manifest.planned {
            let steps = run.skip_damaged(run.steps(episode_id))?.unwrap_or_default();
            for ActionRecord { action, result } in steps.into_iter().flat_map(|step| step.actions) {
                if let Action::Search { query } = action
                    && let Some(record) = result.search
                    && !record.raw.is_null()
                {
                    let reply = CachedReply { task_id: episode_id.task.clone(), json: record.raw.to_string() };
                    self.replies_by_query.entry(query).or_default().push(reply);
                }
            }
        }
        Ok(())
    }

    /// Returns a reply to exactly this query. A reply that the same task got is preferred.
    pub fn reply(&self, task_id: &str, query: &str) -> Option<Value> {
        let replies = self.replies_by_query.get(query)?;
        let reply = replies.iter().find(|reply| reply.task_id == task_id).or(replies.first())?;
        serde_json::from_str(&reply.json).ok()
    }
}
