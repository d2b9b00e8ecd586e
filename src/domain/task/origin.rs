//! Records that a model wrote a question, and warns when that biases a score.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::domain::taxonomy::FailureCode;
use crate::text::pattern;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QuestionOrigin {
    /// The model that wrote the question.
    pub by: String,
    /// The question was kept because these models failed it.
    pub filters: Vec<String>,
    /// The failure mode that the question is meant to provoke.
    pub mode: Option<FailureCode>,
}

/// Returns a warning if any of the tasks was selected because this model fails it.
pub fn bias_warning<'a>(model: &str, tasks: impl IntoIterator<Item = &'a Task>) -> Option<String> {
    let model_family = family(model);
    let mut biased_ids = HashSet::new();
    for task in tasks {
        if let Some(origin) = &task.model_written
            && origin.filters.iter().any(|filter| family(filter) == model_family)
        {
            biased_ids.insert(&task.id);
        }
    }
    let count = biased_ids.len();
    if count == 0 {
        return None;
    }
    Some(format!("{count} of the questions were kept because {model} failed them, so its score is biased low."))
}

/// Returns a model's name without its provider and its snapshot date.
fn family(model: &str) -> String {
    static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(-20\d\d-?\d\d-?\d\d|[-:]latest)$"));
    let name = model.rsplit('/').next().unwrap_or_default().to_lowercase();
    SNAPSHOT.replace(&name, "").replace(['.', '_', ':'], "-")
}

#[cfg(test)]
mod tests {
    use super::family;

    #[test]
    fn a_model_is_recognised_at_any_provider_but_not_by_a_similar_name() {
        assert_eq!(family("openrouter/anthropic/claude-opus-4.5"), family("anthropic/claude-opus-4-5-20251101"));
        assert_ne!(family("openai/gpt-5.4"), family("openai/gpt-5.4-mini"));
    }
}
