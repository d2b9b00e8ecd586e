//! Carries a request to a model and its reply back. It knows nothing of actions or browsers.

mod api;
mod client;
mod fault;
mod ollama;
mod price;
pub mod prompt;
pub mod schema;
mod throttle;
mod usage;
mod wire;

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use api::Api;
pub use client::{ApiAccess, Client};
pub use price::{CostBudget, Prices};

use crate::domain::chat::{ChatRequest, Reply, Usage};
use crate::domain::settings::Structured;
use crate::net::remote::{RemoteError, RetryLog, retry};

#[async_trait]
pub trait Model: Send + Sync {
    /// Makes one try.
    async fn complete(&self, request: &ChatRequest, observer: &dyn CallObserver) -> Result<Reply, RemoteError>;

    /// Whether anything answers at the model's address. It spends no tokens.
    async fn reach(&self) -> Result<(), RemoteError>;

    /// Notes which model the server says has answered, now or earlier in the run. It fails if that has changed.
    fn note_served(&self, name: &str) -> Result<(), RemoteError>;
}

/// Is told what model calls cost. An error from it stops the call.
pub trait CallObserver: Sync {
    fn before_call(&self) -> Result<(), RemoteError>;

    /// Called for each try that the provider charges for, even one that failed.
    fn charged(&self, cost: CallCost) -> Result<(), RemoteError>;
}

impl dyn Model {
    /// Calls the model until it answers, or until `retries` further tries have failed.
    pub async fn ask(
        &self,
        request: &ChatRequest,
        retries: usize,
        observer: &dyn CallObserver,
        retry_log: &mut RetryLog,
    ) -> Result<Reply, RemoteError> {
        observer.before_call()?;
        let reply = retry(|| self.complete(request, observer), retries, retry_log).await?;
        retry_log.lost += reply.waited;
        Ok(reply)
    }
}

/// What one call used.
#[derive(Debug, Serialize, Deserialize)]
pub struct CallCost {
    /// `PROVIDER/NAME`.
    pub model: String,
    /// Absent when the server did not say, or said what cannot be true.
    pub usage: Option<Usage>,
    /// Where its cost is from: the date of a table of prices, or `provider`.
    pub priced_by: Option<String>,
    pub failed: bool,
    /// No reply came, so it is not known whether the provider charged for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    /// Without a usage: what counts towards `--max-cost`, in US dollars.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<f64>,
}

impl CallCost {
    pub fn cost(&self) -> Option<f64> {
        self.usage?.cost
    }
}

/// How a model is to reply, whatever it is asked.
#[derive(Debug, Clone, Default)]
pub struct Sampling {
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub effort: Option<String>,
    pub structured: Structured,
    /// Merged into each request's body.
    pub extra: Option<Value>,
    /// For one call.
    pub timeout: Duration,
}

/// JSON Merge Patch (RFC 7396): objects are merged field by field, and null takes a field out.
pub fn merge(base: &mut Value, patch: &Value) {
    let (Some(fields), Some(changes)) = (base.as_object_mut(), patch.as_object()) else {
        return base.clone_from(patch);
    };
    for (name, change) in changes {
        match change {
            Value::Null => _ = fields.shift_remove(name),
            _ => merge(fields.entry(name).or_insert_with(|| serde_json::json!({})), change),
        }
    }
}
