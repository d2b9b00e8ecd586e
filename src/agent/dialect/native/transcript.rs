//! An episode as one conversation. A message reads the same in every later request, apart from losing its screenshot,
//! so that servers can cache all that comes before that.

use anyhow::Result;
use serde_json::{Value, json};

use super::notation::Said;
use super::verb::Pointer;
use super::{History, Native, with};
use crate::agent::dialect::fields::Fields;
use crate::agent::dialect::{DEFAULT_MAX_TRUNCATION_LEVEL, MOST_NOTICES, call_id, results};
use crate::domain::action::Action;
use crate::domain::chat::{Call, Message, Output, Part, Reply, Role};
use crate::domain::observation::{Excerpt, Notice};
use crate::env::{PastAction, PastStep, Screen, View};
use crate::text::{clip, one_line, readable_address, unescape};

/// A template's `screenshot`: where the picture goes.
const PICTURE: &str = "\u{fffc}screenshot\u{fffc}";
/// Taking one screenshot out spoils a provider's cache from there on, so hosted models lose them this many at a time.
const DROPPED_TOGETHER: usize = 10;

/// A call, and what came of it. Without a call, the deeds are another agent's or there were none.
struct Answered<'a> {
    call: Option<Call>,
    deeds: &'a [PastAction],
    /// Of its actions, those that came after a failure.
    left: usize,
}

/// What a screen's message has to say beside the screen: the task, or the results of the step before.
struct Lead {
    text: String,
    /// It has more than that the step was done, so it must stay when its screenshot goes.
    is_news: bool,
}

impl Native {
    pub(super) fn transcript(&self, view: View, truncation_level: u32) -> Result<Vec<Message>> {
        let now = view.steps.len();
        // The first squeeze takes only screenshots and long texts. Later ones also take the oldest steps.
        let first = now - now.div_ceil(1 << truncation_level.saturating_sub(1));
        let unshown = (now + 1).saturating_sub((self.screenshots >> truncation_level).max(1));
        let unshown = if truncation_level == 0 { unshown - unshown % self.dropped_together() } else { unshown };
        let task = json!({
            "instruction": view.brief.instruction,
            "start_url": view.brief.start_url.as_ref().map(|url| readable_address(url.as_str(), 500)),
            "date": view.date.strftime("%Y-%m-%d (%A)").to_string(),
            "omitted": first,
        });
        let opening = self.screen(
            view,
            first,
            first >= unshown,
            Some(Lead { text: self.fill("task.md", task)?, is_news: true }),
        )?;
        let mut messages = vec![Message::text(Role::System, &self.system), Message::new(Role::User, opening)];
        for index in first..now {
            messages.extend(self.exchange(view, index, index + 1 >= unshown, truncation_level)?);
        }
        Ok(messages)
    }

    pub(super) fn dropped_together(&self) -> usize {
        match self.language.history {
            History::ClearedByProvider => usize::MAX,
            _ if self.language.api().is_some() => DROPPED_TOGETHER,
            _ => 1,
        }
    }

    /// The model's turn at that step, and then its results with the screen that followed, whose screenshot may be shown.
    fn exchange(&self, view: View, index: usize, is_shown: bool, truncation_level: u32) -> Result<Vec<Message>> {
        let (step, notation) = (&view.steps[index], &self.language.notation);
        let (turn, answered) = self.own_turn(step, Pointer::after_all(&view.steps[..index]));
        let told = answered
            .iter()
            .map(|each| {
                self.result(step, seen_at(view, index + 1), each, truncation_level.min(DEFAULT_MAX_TRUNCATION_LEVEL))
            })
            .collect::<Result<Vec<_>>>()?;
        let mut messages = Vec::from_iter(turn);
        let Some(hosted) = notation.hosted.filter(|_| answered.iter().all(|each| each.call.is_some())) else {
            let is_routine = |deed: &PastAction| {
                deed.result.error.is_none() && deed.result.read.is_none() && deed.result.search.is_none()
            };
            let is_news = messages.is_empty() || step.actions.is_empty() || !step.actions.iter().all(is_routine);
            let mut parts = self.screen(view, index + 1, is_shown, Some(Lead { text: told.join("\n"), is_news }))?;
            let role = if messages.is_empty() { Role::User } else { notation.results };
            if let (Role::Tool, Some(Part::Text(text))) = (role, parts.first_mut()) {
                parts[0] = Part::Output(Output { text: std::mem::take(text), ..Output::default() });
            }
            messages.extend((!parts.is_empty()).then(|| Message::new(role, parts)));
            return Ok(messages);
        };
        let screen = self.screen(view, index + 1, is_shown, None)?;
        for (nth, (Answered { call, deeds, .. }, text)) in answered.iter().zip(told).enumerate() {
            let failed = deeds.last().is_none_or(|deed| deed.result.error.is_some());
            let url = Some(seen_at(view, index + 1).url.clone());
            let output =
                call.iter().map(|call| Output { failed, url: url.clone(), ..Output::of(call, format!("{text}\n")) });
            let is_last = nth + 1 == answered.len();
            let shown = screen.iter().filter(|part| is_last || (hosted.shows_each && matches!(part, Part::Image(_))));
            messages.push(Message::new(Role::Tool, output.map(Part::Output).chain(shown.cloned()).collect()));
        }
        Ok(messages)
    }

    /// A step that repeats an earlier run's is the model's own only if its reply means here what was then done.
    /// A provider takes no call but one that it made itself.
    fn own_turn<'a>(&self, step: &'a PastStep, pointer: Pointer) -> (Option<Message>, Vec<Answered<'a>>) {
        let without_calls = vec![Answered { call: None, deeds: &step.actions, left: 0 }];
        let Some(reply) = &step.turn.reply else { return (None, without_calls) };
        let said = if reply.cut_short { Said::default() } else { self.language.notation.read(reply) };
        let plan = self.plan(&said, pointer).ok().filter(|_| step.turn.unreadable.is_none()).unwrap_or_default();
        let done = Vec::from_iter(step.actions.iter().map(|deed| deed.action.clone()));
        let is_foreign = self.language.api().is_some() || done.is_empty() || !plan.concat().starts_with(&done);
        if step.turn.replays.is_some() && is_foreign {
            return (None, without_calls);
        }
        let (mut answered, mut rest) = (Vec::new(), &step.actions[..]);
        for (nth, call) in said.calls.iter().enumerate() {
            let planned = plan.get(nth).map_or(0, Vec::len);
            let (deeds, later) = rest.split_at(planned.min(rest.len()));
            rest = later;
            answered.push(Answered {
                call: Some(Call { id: call_id(call, step, nth), ..call.clone() }),
                deeds,
                left: planned - deeds.len(),
            });
        }
        let parts = self.turn_parts(reply, &answered);
        let turn =
            (!parts.is_empty()).then(|| Message { echo: step.turn.echo(), ..Message::new(Role::Assistant, parts) });
        (turn, if answered.is_empty() { without_calls } else { answered })
    }

    fn turn_parts(&self, reply: &Reply, answered: &[Answered]) -> Vec<Part> {
        let notation = &self.language.notation;
        let mut text = (notation.restore)(&reply.text);
        let mut parts = Vec::new();
        match notation.hosted {
            Some(_) => parts.extend(answered.iter().filter_map(|each| each.call.clone()).map(Part::Call)),
            None => {
                for call in &reply.calls {
                    text = format!("{}\n{}", text.trim_end(), (notation.write)(call));
                }
            }
        }
        parts.splice(..0, (!text.trim().is_empty()).then_some(Part::Text(text)));
        parts
    }

    /// `after` is the screen that followed the step.
    fn result(
        &self,
        step: &PastStep,
        after: &Screen,
        Answered { call, deeds, left }: &Answered,
        truncation_level: u32,
    ) -> Result<String> {
        let effects = || deeds.iter().map(|deed| &deed.result);
        let notices = || effects().flat_map(|effect| &effect.notices);
        let shorten =
            |read: &Excerpt| Excerpt { text: clip(&read.text, read.text.chars().count() >> truncation_level), ..*read };
        let searched = effects().filter(|effect| effect.error.is_none()).find_map(|effect| effect.search.as_ref());
        let aimed = deeds.iter().find_map(|deed| Some((deed.result.hit.as_ref()?, deed.action.point()?)));
        let aimed = aimed.map(|(hit, point)| (hit.to_string(), self.mapper.to_model(point)));
        let is_move = |notice: &&Notice| matches!(notice, Notice::Navigated { .. } | Notice::TabOpened { .. });
        let values = json!({
            "name": call.as_ref().map(|call| clip(&one_line(&call.name), 40)),
            "arguments": call.as_ref().map(|call| &call.arguments),
        "action": deeds.last().map(|deed| &deed.action),
        "asked_for": deeds.iter().find_map(|deed| if let Action::Goto { url } = &deed.action { Some(plain_address(url)) } else { None }),
        "keys": call.as_ref().and_then(|call| Fields(call.arguments.as_object()?).chord("keys").ok()?),
        "changed": effects().any(|effect| effect.settled.as_ref().is_none_or(|settled| settled.changed)) || after.scroll != step.screen.scroll,
        "tab": after.tabs.iter().position(|tab| tab.active),
        "plain_url": plain_address(&after.url),
        "unreadable": step.turn.unreadable,
            "for_you": Vec::from_iter(deeds.iter().filter(|_| call.is_none()).filter_map(PastAction::account)),
            "skipped": deeds.is_empty(),
            "error": effects().find_map(|effect| effect.error.as_ref()),
            "batch": (deeds.len() + left > 1).then(|| json!({"done": deeds.len().saturating_sub(1), "left": left})),
            "off_screen": deeds.iter().filter_map(|deed| deed.action.point()).any(|point| !self.mapper.is_on_page(point)),
            "aimed": aimed.map(|(hit, at)| json!({"hit": hit, "x": at.x.to_string(), "y": at.y.to_string()})),
            "went_to": notices().rev().find_map(|notice| if let Notice::Navigated { url } = notice { Some(readable_address(url, 500)) } else { None }),
        "opened_tab": notices().find_map(|notice| if let Notice::TabOpened { tab, .. } = notice { Some(tab) } else { None }),
            "moves": told(notices().filter(is_move)),
            "notices": told(notices().filter(|notice| !is_move(notice))),
            "read": effects().find_map(|effect| effect.read.as_ref()).map(shorten),
            "results": searched.map(|searched| results(searched, truncation_level)),
        });
        self.fill("result.md", values)
    }

    /// What was there before that step, after its lead, unless the template places that itself. It may be nothing.
    fn screen(&self, view: View, index: usize, is_shown: bool, lead: Option<Lead>) -> Result<Vec<Part>> {
        let seen = seen_at(view, index);
        let picture = seen.screenshot.as_ref().filter(|_| is_shown).map(|image| self.mapper.show(image)).transpose()?;
        let tabs = seen.tabs.iter().map(|tab| {
            json!({"active": tab.active, "title": clip(&one_line(&tab.title), 80), "url": plain_address(&tab.url)})
        });
        let values = json!({
            "step": index + 1,
            "searches_left": view.steps.get(index).map_or(view.searches_left, |step| step.searches_left),
            "url": readable_address(&seen.url, 500),
            "plain_url": plain_address(&seen.url),
            "tabs": Vec::from_iter(tabs),
            "notices": told(&seen.notices),
            "screenshot": picture.as_ref().map(|_| PICTURE),
        "lead": lead.as_ref().map(|lead| &lead.text),
        "is_news": lead.as_ref().is_some_and(|lead| lead.is_news),
        });
        let mut text = self.fill("screen.md", values)?;
        let template = format!("{}screen.md", self.language.notation.family);
        if let Some(lead) = lead.filter(|_| !self.prompts.uses(&template, "lead")) {
            // As one text, since chat templates put nothing between parts.
            text = format!("{}\n{text}", lead.text);
        }
        let (before, after) = text.split_once(PICTURE).unwrap_or((&text, ""));
        let words = |text: &str| (!text.is_empty()).then(|| Part::Text(text.to_owned()));
        Ok(words(before).into_iter().chain(picture.map(Part::Image)).chain(words(after)).collect())
    }

    fn fill(&self, template: &str, values: Value) -> Result<String> {
        self.prompts.render(&format!("{}{template}", self.language.notation.family), with(&self.constants, values))
    }
}

fn seen_at<'a>(view: View<'a>, index: usize) -> &'a Screen {
    view.steps.get(index).map_or(view.screen, |step| &step.screen)
}

fn told<'a>(notices: impl IntoIterator<Item = &'a Notice>) -> Vec<String> {
    notices.into_iter().take(MOST_NOTICES).map(ToString::to_string).collect()
}

/// With every escape undone, but for those of control characters.
fn plain_address(url: &str) -> String {
    let escaped = |c: char| if c.is_control() { format!("%{:02X}", u32::from(c)) } else { c.to_string() };
    clip(&String::from_iter(unescape(url).chars().map(escaped)), 500)
}
