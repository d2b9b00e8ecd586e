//! Lays an episode out as one conversation. A message stays the same in every later request until it loses its
//! screenshot, so that a server can cache everything before that point.

use std::mem;

use anyhow::Result;

use super::NativeDialect;
use super::args::MouseState;
use super::call_format::ProviderTool;
use super::messages::{LeadText, screen_before};
use super::own_turn::{CallOutcome, OwnTurn};
use super::spec::ScreenshotHistory;
use crate::agent::dialect::{DEFAULT_MAX_TRUNCATION_LEVEL, ONE_PICTURE_LEVEL, read_picture_parts};
use crate::domain::chat::{Message, MessagePart, Role, ToolOutput};
use crate::env::{PastAction, PastStep, View};

/// Dropping a screenshot invalidates a provider's cache from that message on. So with a provider's own tool, old
/// screenshots are dropped this many at a time.
const PROVIDER_DROP_BATCH: usize = 10;

impl NativeDialect {
    pub(super) fn transcript(&self, view: View, truncation_level: u32) -> Result<Vec<Message>> {
        let step_count = view.steps.len();
        // The first truncation level drops only screenshots and long texts. Later ones also drop the oldest steps.
        let first_step = step_count - step_count.div_ceil(1 << truncation_level.saturating_sub(1));
        let screenshot_count = (self.screenshots >> truncation_level).max(1);
        let mut first_screenshot = (step_count + 1).saturating_sub(screenshot_count);
        if truncation_level == 0 {
            first_screenshot -= first_screenshot % self.screenshots_dropped_together();
        }

        let task = LeadText { text: self.task_text(view, first_step)?, is_essential: true };
        let opening = self.screen_parts(view, first_step, first_step >= first_screenshot, Some(task))?;
        let mut messages = vec![Message::text(Role::System, &self.system_prompt), Message::new(Role::User, opening)];
        for index in first_step..step_count {
            messages.extend(self.step_messages(view, index, index + 1 >= first_screenshot, truncation_level)?);
        }
        Ok(messages)
    }

    pub(super) fn screenshots_dropped_together(&self) -> usize {
        if self.spec.history == ScreenshotHistory::ClearedByProvider {
            usize::MAX
        } else if self.spec.api().is_some() {
            PROVIDER_DROP_BATCH
        } else {
            1
        }
    }

    /// Returns the model's turn at this step, and then its results together with the screen that followed.
    fn step_messages(
        &self,
        view: View,
        index: usize,
        with_screenshot: bool,
        truncation_level: u32,
    ) -> Result<Vec<Message>> {
        let step = &view.steps[index];
        let format = &self.spec.call_format;
        let screen_after = screen_before(view, index + 1);
        let OwnTurn { message, outcomes } = self.own_turn(step, MouseState::after_all(&view.steps[..index]));
        let text_level = truncation_level.min(DEFAULT_MAX_TRUNCATION_LEVEL);
        let results = outcomes
            .iter()
            .map(|outcome| self.result_text(step, screen_after, outcome, text_level))
            .collect::<Result<Vec<_>>>()?;
        let has_own_message = message.is_some();
        let mut messages = Vec::from_iter(message);
        // A picture that was read stays for as long as the screenshot after it.
        let pictures = outcomes
            .iter()
            .map(|outcome| if with_screenshot { self.pictures_read(outcome, truncation_level) } else { Ok(Vec::new()) })
            .collect::<Result<Vec<_>>>()?;
        let has_room = truncation_level < ONE_PICTURE_LEVEL || pictures.iter().all(Vec::is_empty);
        let with_screenshot = with_screenshot && has_room;

        if let Some(tool) = format.provider_tool
            && outcomes.iter().all(|outcome| outcome.call.is_some())
        {
            let screen = self.screen_parts(view, index + 1, with_screenshot, None)?;
            messages.extend(tool_outputs(tool, &outcomes, &results, &pictures, &screen, &screen_after.url));
            return Ok(messages);
        }

        let lead = LeadText { text: results.join("\n"), is_essential: !has_own_message || has_notable_result(step) };
        let mut parts = self.screen_parts(view, index + 1, with_screenshot, Some(lead))?;
        let role = if has_own_message { format.result_role } else { Role::User };
        if matches!(role, Role::Tool)
            && let Some(MessagePart::Text(text)) = parts.first_mut()
        {
            parts[0] = MessagePart::Output(ToolOutput { text: mem::take(text), ..ToolOutput::default() });
        }
        parts.extend(pictures.concat());
        if !parts.is_empty() {
            messages.push(Message::new(role, parts));
        }
        Ok(messages)
    }

    fn pictures_read(&self, outcome: &CallOutcome, truncation_level: u32) -> Result<Vec<MessagePart>> {
        let mut parts = Vec::new();
        for picture in outcome.actions.iter().filter_map(|past| past.result.picture()) {
            parts.extend(read_picture_parts(picture, &self.mapper, truncation_level)?);
        }
        Ok(parts)
    }
}

/// Whether there is more to say about a step than that its actions were carried out.
fn has_notable_result(step: &PastStep) -> bool {
    let is_notable = |PastAction { result, .. }: &PastAction| {
        result.error.is_some() || result.read.is_some() || result.search.is_some()
    };
    step.actions.is_empty() || step.actions.iter().any(is_notable)
}

/// Returns one message for each call to a provider's own tool. The last message also has the screen that followed.
fn tool_outputs(
    tool: ProviderTool,
    outcomes: &[CallOutcome],
    results: &[String],
    pictures: &[Vec<MessagePart>],
    screen: &[MessagePart],
    url: &str,
) -> Vec<Message> {
    let mut messages = Vec::new();
    for (index, (outcome, result)) in outcomes.iter().zip(results).enumerate() {
        let mut parts = Vec::new();
        if let Some(call) = &outcome.call {
            let failed = outcome.actions.last().is_none_or(|past| past.result.error.is_some());
            let output =
                ToolOutput { failed, url: Some(url.to_owned()), ..ToolOutput::of(call, format!("{result}\n")) };
            parts.push(MessagePart::Output(output));
        }
        if index + 1 == outcomes.len() {
            parts.extend_from_slice(screen);
        } else if tool.screenshot_in_every_output {
            parts.extend(screen.iter().filter(|part| matches!(part, MessagePart::Image(_))).cloned());
        }
        parts.extend_from_slice(&pictures[index]);
        messages.push(Message::new(Role::Tool, parts));
    }
    messages
}
