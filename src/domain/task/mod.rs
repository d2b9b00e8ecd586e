//! What an agent is asked to do. This is plain data: `datasets` reads it from files.

pub mod check;
mod file;
pub mod item;
pub mod operation;
pub mod origin;
mod shard;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use crate::net::site::Site;
use crate::text;
use check::Condition;
pub use file::TaskFile;
use item::{AnswerKey, Gold, ItemInput, ItemSet};
pub use origin::QuestionOrigin;
pub use shard::Shard;

/// One job for an agent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// The id is unique in its suite. It comes from outside, so it must be checked before it is used in a path.
    pub id: String,
    #[serde(flatten)]
    pub brief: Brief,
    pub level: Option<String>,
    pub types: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// The part of a benchmark that a question is from. No reported figure combines two splits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_written: Option<Box<QuestionOrigin>>,
    /// The files that the agent may upload.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<TaskFile>,
    #[serde(flatten)]
    pub rubric: Rubric,
}

/// All that the agent may know of a task.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub instruction: String,
    /// A question has no start address, and an imported task may lack one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_url: Option<Url>,
    /// The date that the agent is told, for a site whose content is fixed in time. By default it is the real date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub today: Option<Date>,
    /// An item's picture or video.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exhibit: Option<Box<ItemInput>>,
    /// The names of the task's files. They are set only in the brief that an agent receives.
    #[serde(skip)]
    pub file_names: Vec<String>,
}

impl Task {
    /// Returns the brief as the agent receives it. It has no login, which the browser gives to the site when asked.
    pub fn brief_for_agent(&self) -> Brief {
        Brief {
            start_url: self.brief.start_url.as_ref().map(text::without_login),
            file_names: self.files.iter().map(TaskFile::name).collect(),
            ..self.brief.clone()
        }
    }

    pub fn is_question(&self) -> bool {
        self.rubric.answer.is_some()
    }

    /// Returns an item's gold answer, or `None` if the task is not an item.
    pub fn gold(&self) -> Option<&Gold> {
        self.rubric.key.as_ref().map(|key| &key.gold)
    }

    pub fn item_set(&self) -> Option<&ItemSet> {
        self.rubric.key.as_ref()?.set.as_ref()
    }

    /// Returns the gold answer of a question or an item, as text for people.
    pub fn gold_answer(&self) -> Option<String> {
        self.gold().map(Gold::describe).or_else(|| self.rubric.answer.clone())
    }
}

impl Brief {
    pub fn site(&self) -> Option<Site> {
        Site::of(self.start_url.as_ref()?.as_str())
    }
}

/// What only judges, and the reference agent, may know.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rubric {
    /// The number of steps that a person needed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference_length: Option<u32>,
    /// Conditions that all hold when the task is done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub check: Vec<Condition>,
    /// A question's gold answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// The steps by which a question's author found the answer, in whatever form the author wrote them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expected_chain: Vec<Value>,
    /// The intermediate values on the way to the answer, also in any form.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checklist: Vec<Value>,
    /// The actions of a reference solution.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub solution: Vec<Map<String, Value>>,
    /// How the task is scored, if it is an item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Box<AnswerKey>>,
}
