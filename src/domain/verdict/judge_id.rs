//! Identifies a judge, so that the verdicts of two different judges are never mixed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::MODES;
use crate::domain::chat::Structured;
use crate::text::digest;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JudgeId {
    /// A word such as `check`. A model judge is `METHOD:PROVIDER/NAME`, with suffixes for the flags that it was given.
    #[serde(rename = "judge")]
    pub name: String,
    /// The hash of the [`JudgeSetup`]. It is `None` for a judge that is not a model, and in verdicts of gilnun 0.1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

/// Everything that can change a model judge's rulings, apart from its name and its method. It holds no secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JudgeSetup {
    pub base_url: Option<String>,
    /// The SHA-256 of each of the method's prompts.
    pub prompts: BTreeMap<String, String>,
    /// The version of the code that builds the method's requests and reads its replies.
    pub version: u32,
    /// This is `None` if the method's default applies.
    pub temperature: Option<f64>,
    pub effort: Option<String>,
    pub max_tokens: Option<u32>,
    pub structured: Structured,
    pub extra: Option<Value>,
    /// This is `None` for a method that sends no screenshots.
    pub max_images: Option<usize>,
}

impl JudgeSetup {
    pub fn fingerprint(&self) -> String {
        digest(json!(self).to_string())[..8].to_owned()
    }
}

impl JudgeId {
    /// Returns `None` for a judge that is not a model.
    pub fn method(&self) -> Option<&str> {
        self.name.split_once(':').map(|(method, _)| method)
    }

    pub fn labels_failures(&self) -> bool {
        self.method() == Some(MODES)
    }

    /// Returns whether a user can mean this judge by these words. They may be its name, with or without the
    /// fingerprint, or its method, or its model.
    pub fn matches_name(&self, words: &str) -> bool {
        let is_a_part = self.name.split_once(':').is_some_and(|(method, model)| words == method || words == model);
        is_a_part || words == self.name || words == self.full_name()
    }

    /// Returns the judge's name. The fingerprint is added only if one of the others has the same name.
    pub fn name_among<'a>(&self, others: impl IntoIterator<Item = &'a Self>) -> String {
        let is_shared = others.into_iter().any(|other| other.name == self.name && other != self);
        if is_shared { self.full_name() } else { self.name.clone() }
    }

    /// Returns the name with its fingerprint, which distinguishes the judge from any other of the same name.
    pub fn full_name(&self) -> String {
        match &self.fingerprint {
            Some(fingerprint) => format!("{}@{fingerprint}", self.name),
            // Only gilnun 0.1 wrote a model judge's verdicts without a fingerprint.
            None if self.method().is_some() => format!("{}@0.1", self.name),
            None => self.name.clone(),
        }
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
