//! The mark on a question that a model wrote.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::domain::taxonomy::Code;
use crate::text::pattern;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The model that wrote it.
    pub by: String,
    /// It was kept because these models failed it.
    pub filters: Vec<String>,
    /// The failure that it is to bring about.
    pub mode: Option<Code>,
}

/// A warning, if any of the tasks was chosen for being one that this model fails.
pub fn bias<'a>(model: &str, tasks: impl IntoIterator<Item = &'a Task>) -> Option<String> {
    let own = family(model);
    let origins = tasks.into_iter().filter_map(|task| Some((&task.id, task.model_written.as_ref()?)));
    let filtered = origins.filter(|(_, origin)| origin.filters.iter().any(|filter| family(filter) == own));
    let count = std::collections::HashSet::<_>::from_iter(filtered.map(|(id, _)| id)).len();
    (count > 0)
        .then(|| format!("{count} of the questions were kept because {model} failed them, so its score is biased low."))
}

/// The same at every provider and on every date.
fn family(model: &str) -> String {
    static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(-20\d\d-?\d\d-?\d\d|[-:]latest)$"));
    let name = model.rsplit('/').next().unwrap_or_default().to_lowercase();
    SNAPSHOT.replace(&name, "").replace(['.', '_', ':'], "-")
}

#[cfg(test)]
mod tests {
    use super::family;

    #[test]
    fn a_model_is_known_through_any_provider_and_not_by_a_like_name() {
        assert_eq!(family("openrouter/anthropic/claude-opus-4.5"), family("anthropic/claude-opus-4-5-20251101"));
        assert_ne!(family("openai/gpt-5.4"), family("openai/gpt-5.4-mini"));
    }
}
