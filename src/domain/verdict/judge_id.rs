//! What makes two judges the same one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::MODES;
use crate::domain::settings::Structured;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JudgeId {
    /// A word such as `check`, or for a model `METHOD:PROVIDER/NAME` with marks for the flags that it was given.
    #[serde(rename = "judge")]
    pub name: String,
    /// Of its `JudgeSetup`. It is absent for a judge that is no model, and in the verdicts of gilnun 0.1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

/// All that changes a model's rulings, beside its name and its method. It holds no secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JudgeSetup {
    pub base_url: Option<String>,
    /// The SHA-256 of each of the method's prompts.
    pub prompts: BTreeMap<String, String>,
    /// Of the code that builds the method's requests and reads its replies.
    pub version: u32,
    /// Absent where the method's own holds.
    pub temperature: Option<f64>,
    pub effort: Option<String>,
    pub max_tokens: Option<u32>,
    pub structured: Structured,
    pub extra: Option<serde_json::Value>,
    /// Absent for a method that sends no screenshots.
    pub max_images: Option<usize>,
}

impl JudgeSetup {
    pub fn fingerprint(&self) -> String {
        crate::text::digest(serde_json::json!(self).to_string())[..8].to_owned()
    }
}

impl JudgeId {
    /// Absent for a judge that is no model.
    pub fn method(&self) -> Option<&str> {
        self.name.split_once(':').map(|(method, _)| method)
    }

    pub fn labels_failures(&self) -> bool {
        self.method() == Some(MODES)
    }

    /// Whether a user may mean it by these words: its name with or without the fingerprint, its method, or its model.
    pub fn is_meant_by(&self, words: &str) -> bool {
        let is_a_part = self.name.split_once(':').is_some_and(|(method, model)| words == method || words == model);
        is_a_part || words == self.name || words == self.in_full()
    }

    /// With its fingerprint only if one of the others has the same name.
    pub fn name_among<'a>(&self, others: impl IntoIterator<Item = &'a Self>) -> String {
        let is_shared = others.into_iter().any(|other| other.name == self.name && other != self);
        if is_shared { self.in_full() } else { self.name.clone() }
    }

    /// Tells it from any other judge of the same name.
    pub fn in_full(&self) -> String {
        let fingerprint = self.fingerprint.as_deref().or(self.method().map(|_| "0.1"));
        fingerprint.map_or(self.name.clone(), |fingerprint| format!("{}@{fingerprint}", self.name))
    }
}

impl From<&str> for JudgeId {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), fingerprint: None }
    }
}

impl PartialEq<&str> for JudgeId {
    fn eq(&self, name: &&str) -> bool {
        self.name == *name
    }
}
