//! Fills in the templates of a conversation: the task, a screen, and the result of a call. It does not know in which
//! order the conversation has them.

use anyhow::Result;
use serde_json::{Value, json};

use super::own_turn::CallOutcome;
use super::{NativeDialect, merged};
use crate::agent::dialect::fields::Fields;
use crate::agent::dialect::{MAX_NOTICES, search_result_values, truncated_excerpt};
use crate::domain::action::Action;
use crate::domain::chat::{MessagePart, ToolCall};
use crate::domain::observation::Notice;
use crate::env::{PastAction, PastStep, Screen, View};
use crate::text::{one_line, percent_decode, readable_address, truncate};

/// The value of the template variable `screenshot`. It marks the place in the text where the picture goes.
const SCREENSHOT_MARKER: &str = "\u{fffc}screenshot\u{fffc}";

/// The text that comes before a screen in its message: the task, or the results of the previous step.
pub struct LeadText {
    pub text: String,
    /// The text says more than that the step was done, so it must stay when the screenshot is dropped.
    pub is_essential: bool,
}

impl NativeDialect {
    pub(super) fn task_text(&self, view: View, omitted_steps: usize) -> Result<String> {
        let variables = json!({
            "instruction": view.brief.instruction,
            "start_url": view.brief.start_url.as_ref().map(|url| readable_address(url.as_str(), 500)),
            "date": view.date.strftime("%Y-%m-%d (%A)").to_string(),
            "files": view.brief.file_names,
            "omitted": omitted_steps,
        });
        self.render_template("task.md", variables)
    }

    /// Tells the model what came of one call.
    pub(super) fn result_text(
        &self,
        step: &PastStep,
        screen_after: &Screen,
        outcome: &CallOutcome,
        truncation_level: u32,
    ) -> Result<String> {
        let CallOutcome { call, actions, skipped } = outcome;
        let results = || actions.iter().map(|past| &past.result);
        let has_changed = results().any(|result| result.settled.as_ref().is_none_or(|settled| settled.changed));
        let excerpt = results().find_map(|result| result.read.as_ref());
        let search = results().filter(|result| result.error.is_none()).find_map(|result| result.search.as_ref());
        let requested_url = actions.iter().find_map(|past| match &past.action {
            Action::Goto { url } => Some(unescaped_address(url)),
            _ => None,
        });
        let done_by_another_agent: Vec<_> =
            if call.is_none() { actions.iter().filter_map(PastAction::description).collect() } else { Vec::new() };
        let is_batch = actions.len() + skipped > 1;
        let mut points = actions.iter().filter_map(|past| past.action.point());
        let variables = json!({
            "name": call.as_ref().map(|call| truncate(&one_line(&call.name), 40)),
            "arguments": call.as_ref().map(|call| &call.arguments),
            "action": actions.last().map(|past| &past.action),
            "asked_for": requested_url,
            "keys": call.as_ref().and_then(keys_of),
            "changed": has_changed || screen_after.scroll != step.screen.scroll,
            "tab": screen_after.tabs.iter().position(|tab| tab.active),
            "plain_url": unescaped_address(&screen_after.url),
            "unreadable": step.turn.unreadable,
            "for_you": done_by_another_agent,
            "skipped": actions.is_empty(),
            "error": results().find_map(|result| result.error.as_ref()),
            "batch": is_batch.then(|| json!({"done": actions.len().saturating_sub(1), "left": skipped})),
            "off_screen": points.any(|point| !self.mapper.is_on_page(point)),
            "aimed": actions.iter().find_map(|past| self.hit_value(past)),
            "read": excerpt.map(|excerpt| truncated_excerpt(excerpt, truncation_level)),
            "results": search.map(|search| search_result_values(search, truncation_level)),
        });
        self.render_template("result.md", merged(&variables, notice_variables(actions)))
    }

    /// Returns the element that an action hit, with the action's point in the model's units.
    fn hit_value(&self, past: &PastAction) -> Option<Value> {
        let hit = past.result.hit.as_ref()?;
        let point = self.mapper.to_model(past.action.point()?);
        Some(json!({"hit": hit.to_string(), "x": point.x.to_string(), "y": point.y.to_string()}))
    }

    /// Returns the parts that show the screen before this step. There may be none. The lead text comes first, unless
    /// the template places it.
    pub(super) fn screen_parts(
        &self,
        view: View,
        index: usize,
        with_screenshot: bool,
        lead: Option<LeadText>,
    ) -> Result<Vec<MessagePart>> {
        let screen = screen_before(view, index);
        let picture = match &screen.screenshot {
            Some(screenshot) if with_screenshot => Some(self.mapper.resize_for_model(screenshot)?),
            _ => None,
        };
        let tabs = screen.tabs.iter().map(|tab| {
            let title = truncate(&one_line(&tab.title), 80);
            json!({"active": tab.active, "title": title, "url": unescaped_address(&tab.url)})
        });
        let variables = json!({
            "step": index + 1,
            "searches_left": view.steps.get(index).map_or(view.searches_left, |step| step.searches_left),
            "url": readable_address(&screen.url, 500),
            "plain_url": unescaped_address(&screen.url),
            "tabs": tabs.collect::<Vec<_>>(),
            "notices": notice_texts(&screen.notices),
            "screenshot": picture.as_ref().map(|_| SCREENSHOT_MARKER),
            "lead": lead.as_ref().map(|lead| &lead.text),
            "is_news": lead.as_ref().is_some_and(|lead| lead.is_essential),
        });
        let mut text = self.render_template("screen.md", variables)?;
        if let Some(lead) = lead
            && !self.prompts.uses(&self.spec.call_format.template("screen.md"), "lead")
        {
            // The two become one text, because chat templates put nothing between parts.
            text = format!("{}\n{text}", lead.text);
        }
        let (before, after) = text.split_once(SCREENSHOT_MARKER).unwrap_or((&text, ""));
        let text_part = |text: &str| (!text.is_empty()).then(|| MessagePart::Text(text.to_owned()));
        Ok([text_part(before), picture.map(MessagePart::Image), text_part(after)].into_iter().flatten().collect())
    }

    fn render_template(&self, name: &str, variables: Value) -> Result<String> {
        self.prompts.render(&self.spec.call_format.template(name), merged(&self.shared_variables, variables))
    }
}

/// Returns the screen before the step with this index, which is the current screen if that step is the next one.
pub fn screen_before<'a>(view: View<'a>, index: usize) -> &'a Screen {
    view.steps.get(index).map_or(view.screen, |step| &step.screen)
}

fn keys_of(call: &ToolCall) -> Option<String> {
    Fields(call.arguments.as_object()?).key_combination("keys").ok()?
}

/// Returns the variables of a result that come from its notices. Moves to another page or tab are kept separate.
fn notice_variables(actions: &[PastAction]) -> Value {
    let notices = || actions.iter().flat_map(|past| &past.result.notices);
    let is_move = |notice: &&Notice| matches!(notice, Notice::Navigated { .. } | Notice::TabOpened { .. });
    let last_url = notices().rev().find_map(|notice| match notice {
        Notice::Navigated { url } => Some(readable_address(url, 500)),
        _ => None,
    });
    let first_new_tab = notices().find_map(|notice| match notice {
        Notice::TabOpened { tab, .. } => Some(tab),
        _ => None,
    });
    json!({
        "went_to": last_url,
        "opened_tab": first_new_tab,
        "moves": notice_texts(notices().filter(is_move)),
        "notices": notice_texts(notices().filter(|notice| !is_move(notice))),
    })
}

fn notice_texts<'a>(notices: impl IntoIterator<Item = &'a Notice>) -> Vec<String> {
    notices.into_iter().take(MAX_NOTICES).map(ToString::to_string).collect()
}

/// Returns the address with every escape decoded, except those of control characters.
fn unescaped_address(url: &str) -> String {
    let escape_control = |c: char| if c.is_control() { format!("%{:02X}", u32::from(c)) } else { c.to_string() };
    truncate(&percent_decode(url).chars().map(escape_control).collect::<String>(), 500)
}
