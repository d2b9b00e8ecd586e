//! What each benchmark's own harness does. That is the default wherever the user and the model's dialect say nothing.

use std::sync::LazyLock;

use regex::Regex;

use crate::datasets::Suite;
use crate::domain::region::Region;
use crate::domain::settings::AgentSettings;
use crate::text::pattern;

/// Fills in the sampling. `begun` is of the run that is being resumed, which keeps what it has gone without.
pub fn fill_sampling(agent: &mut AgentSettings, suite: &Suite, begun: Option<&AgentSettings>) {
    if suite.items.is_some() && begun.is_none_or(|begun| begun.temperature.is_some()) {
        // VLMEvalKit, lmms-eval and UGround all decode greedily.
        agent.temperature.get_or_insert(0.0);
    }
    if suite.has_questions() && agent.effort.is_none() {
        agent.effort = effort_for_questions(&agent.model, begun);
    }
}

/// K-BrowseComp's harness asks these models for an effort. OpenAI's would otherwise not reason at all.
pub fn effort_for_questions(model: &str, begun: Option<&AgentSettings>) -> Option<String> {
    static OPENAI_REASONING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^openai/(gpt-[5-9]|o\d)"));
    let effort = match model {
        _ if begun.is_some_and(|begun| begun.effort.is_none()) => return None,
        "openrouter/deepseek/deepseek-v4-pro" => "high",
        "openrouter/z-ai/glm-5.1" => "medium",
        _ if OPENAI_REASONING.is_match(model) && !model.contains("-chat") => "medium",
        _ => return None,
    };
    Some(effort.to_owned())
}

/// A suite with no Hangul in any instruction is taken to be in English, as Online-Mind2Web is.
pub fn region(suite: &Suite) -> Region {
    let is_korean = suite.tasks.iter().any(|task| task.brief.instruction.contains(|c| ('가'..='힣').contains(&c)));
    if is_korean { Region::default() } else { Region::united_states() }
}
