//! Carries a request to a model and its reply back. It knows nothing of actions or browsers.

mod access;
mod api;
mod client;
mod cost_budget;
mod failure;
mod meter;
mod ollama;
mod price;
mod probes;
pub mod prompt;
pub mod schema;
mod throttle;
mod usage;
mod wire;

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

pub use access::ApiAccess;
pub use api::Api;
pub use client::ModelClient;
pub use cost_budget::CostBudget;
pub use price::Prices;
pub use usage::{input_tokens, own_turn_tokens};

use crate::domain::chat::{ChatReply, ChatRequest, Structured, Usage};
use crate::net::remote::{RemoteError, RetryLog, RetryPolicy};

/// A language model that can be called.
#[async_trait]
pub trait Model: Send + Sync {
    /// Calls the model until it answers, and waits if its provider is down. An error that is not `Fatal` is about this
    /// request alone.
    async fn ask(
        &self,
        request: &ChatRequest,
        policy: &RetryPolicy,
        observer: &dyn CallObserver,
        retry_log: &mut RetryLog,
    ) -> Result<ChatReply, RemoteError>;

    /// Checks that something answers at the model's address. It spends no tokens.
    async fn check_reachable(&self) -> Result<(), RemoteError>;

    /// Notes that the model has answered at this address, to this process or to another.
    fn confirm_address(&self);

    /// Notes which model the server says has answered, now or earlier in the run. It fails if that has changed.
    fn note_served_model(&self, name: &str) -> Result<(), RemoteError>;
}

/// An observer is told what model calls cost. An error from it stops the call.
#[async_trait]
pub trait CallObserver: Sync {
    /// This is called before each request is sent. `if_unanswered` is its cost if `after_call` never follows, as when
    /// the process is killed.
    async fn before_call(&self, call_id: Uuid, if_unanswered: CallCost) -> Result<(), RemoteError>;

    /// `cost` is `None` if the provider does not charge for the call.
    fn after_call(&self, call_id: Uuid, cost: Option<CallCost>) -> Result<(), RemoteError>;
}

/// What one call used, and what it cost.
#[derive(Debug, Serialize, Deserialize)]
pub struct CallCost {
    /// The model, as `PROVIDER/NAME`.
    pub model: String,
    /// This is absent if the server stated no usage, or one that cannot be true.
    pub usage: Option<Usage>,
    /// Where the cost came from: the date of a price table, or `provider`.
    pub priced_by: Option<String>,
    pub failed: bool,
    /// No whole reply was read, so it is not known whether the provider charged for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    /// For a call with no usage, the US dollars that count towards `--max-cost`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<f64>,
}

impl CallCost {
    pub fn cost(&self) -> Option<f64> {
        self.usage?.cost
    }
}

/// The settings that apply to every request to a model.
#[derive(Debug, Clone, Default)]
pub struct Sampling {
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub effort: Option<String>,
    pub structured: Structured,
    /// This JSON is merged into each request's body.
    pub extra: Option<Value>,
    /// The time limit for one call.
    pub timeout: Duration,
}

/// Applies a JSON Merge Patch (RFC 7396). Objects are merged field by field, and null removes a field.
pub fn merge_patch(base: &mut Value, patch: &Value) {
    if let Some(fields) = base.as_object_mut()
        && let Some(changes) = patch.as_object()
    {
        for (name, change) in changes {
            if change.is_null() {
                fields.shift_remove(name);
            } else {
                merge_patch(fields.entry(name).or_insert_with(|| json!({})), change);
            }
        }
    } else {
        base.clone_from(patch);
    }
}
