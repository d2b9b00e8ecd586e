//! This module knows the settings that each benchmark's own harness uses. They are the defaults wherever the user and
//! the model's dialect set nothing.

use std::sync::LazyLock;

use regex::Regex;

use super::suite::Suite;
use crate::domain::region::Region;
use crate::domain::settings::AgentSettings;
use crate::text::pattern;

/// Fills in the temperature and the reasoning effort. `resumed` has the settings of the run that is being resumed, if
/// any. A run that began without one of these settings continues without it.
pub fn fill_sampling(agent: &mut AgentSettings, suite: &Suite, resumed: Option<&AgentSettings>) {
    if suite.items.is_some() && resumed.is_none_or(|resumed| resumed.temperature.is_some()) {
        // VLMEvalKit, lmms-eval and UGround all decode greedily.
        agent.temperature.get_or_insert(0.0);
    }
    if suite.has_questions() && agent.effort.is_none() {
        agent.effort = effort_for_questions(&agent.model, resumed);
    }
}

/// Returns the reasoning effort that K-BrowseComp's harness sets for this model. Without one, OpenAI's models would not
/// reason at all.
pub fn effort_for_questions(model: &str, resumed: Option<&AgentSettings>) -> Option<String> {
    static OPENAI_REASONING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^openai/(gpt-[5-9]|o\d)"));
    if resumed.is_some_and(|resumed| resumed.effort.is_none()) {
        return None;
    }
    let effort = match model {
        "openrouter/deepseek/deepseek-v4-pro" => "high",
        "openrouter/z-ai/glm-5.1" => "medium",
        _ if OPENAI_REASONING.is_match(model) && !model.contains("-chat") => "medium",
        _ => return None,
    };
    Some(effort.to_owned())
}

/// Returns the browser's default region. A suite with no Hangul in any instruction is taken to be in English, as
/// Online-Mind2Web is.
pub fn default_region(suite: &Suite) -> Region {
    let is_korean = suite.tasks.iter().any(|task| task.brief.instruction.contains(|c| ('가'..='힣').contains(&c)));
    if is_korean { Region::default() } else { Region::united_states() }
}
