//! Rebuilds the model's own message for an earlier step, and matches each of its calls with the actions that followed.

use super::NativeDialect;
use super::args::MouseState;
use super::call_format::SplitReply;
use crate::agent::dialect::call_id;
use crate::domain::chat::{ChatReply, Message, MessagePart, Role, ToolCall};
use crate::env::{PastAction, PastStep};

/// An earlier step, as the model's part of the conversation.
pub struct OwnTurn<'a> {
    /// It is `None` if the model said nothing, or if another agent took the step.
    pub message: Option<Message>,
    /// There is always at least one.
    pub outcomes: Vec<CallOutcome<'a>>,
}

/// A call, and what came of it.
pub struct CallOutcome<'a> {
    /// It is `None` if the reply had no call, or if another agent took the step.
    pub call: Option<ToolCall>,
    /// The call's actions that were carried out.
    pub actions: &'a [PastAction],
    /// How many of the call's actions were skipped because an earlier action failed.
    pub skipped: usize,
}

impl NativeDialect {
    /// A step that repeats one of an earlier run counts as the model's own only if its reply, read in this dialect,
    /// means the actions that were carried out. It never does with a provider's own tool, because a provider accepts
    /// only calls that it made itself.
    pub(super) fn own_turn<'a>(&self, step: &'a PastStep, mouse: MouseState) -> OwnTurn<'a> {
        let without_calls = vec![CallOutcome { call: None, actions: &step.actions, skipped: 0 }];
        let Some(reply) = &step.turn.reply else { return OwnTurn { message: None, outcomes: without_calls } };
        let split = if reply.cut_short { SplitReply::default() } else { self.spec.call_format.read(reply) };
        let planned = match step.turn.unreadable {
            None => self.actions_by_call(&split, mouse).unwrap_or_default(),
            Some(_) => Vec::new(),
        };
        let done: Vec<_> = step.actions.iter().map(|past| past.action.clone()).collect();
        let could_be_own = self.spec.api().is_none() && !done.is_empty() && planned.concat().starts_with(&done);
        if step.turn.replays.is_some() && !could_be_own {
            return OwnTurn { message: None, outcomes: without_calls };
        }

        let mut outcomes = Vec::new();
        let mut remaining = &step.actions[..];
        for (index, call) in split.calls.iter().enumerate() {
            let planned_count = planned.get(index).map_or(0, Vec::len);
            let (actions, later) = remaining.split_at(planned_count.min(remaining.len()));
            remaining = later;
            let call = ToolCall { id: call_id(call, step, index), ..call.clone() };
            outcomes.push(CallOutcome { call: Some(call), actions, skipped: planned_count - actions.len() });
        }
        let parts = self.reply_parts(reply, &outcomes);
        let message = (!parts.is_empty())
            .then(|| Message { raw_reply: step.turn.echo(), ..Message::new(Role::Assistant, parts) });
        OwnTurn { message, outcomes: if outcomes.is_empty() { without_calls } else { outcomes } }
    }

    /// Returns the reply as the model wrote it. Calls are parts of their own only with a provider's own tool.
    fn reply_parts(&self, reply: &ChatReply, outcomes: &[CallOutcome]) -> Vec<MessagePart> {
        let format = &self.spec.call_format;
        let mut text = (format.restore_text)(&reply.text);
        let mut parts = Vec::new();
        if format.provider_tool.is_some() {
            parts.extend(outcomes.iter().filter_map(|outcome| outcome.call.clone()).map(MessagePart::Call));
        } else {
            for call in &reply.calls {
                text = format!("{}\n{}", text.trim_end(), (format.write)(call));
            }
        }
        if !text.trim().is_empty() {
            parts.insert(0, MessagePart::Text(text));
        }
        parts
    }
}
