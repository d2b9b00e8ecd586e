//! A dialect in which a model fills in one JSON object. The form keeps each task's prompt, because the prompt is too
//! long to be the task's instruction.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::new_task;
use crate::agent::dialect::{Dialect, ParsedReply};
use crate::domain::action::Action;
use crate::domain::chat::{self, ChatReply, ChatRequest, Message, Role};
use crate::domain::task::Task;
use crate::env::View;
use crate::text::json_objects::objects_with;
use crate::text::reasoning::without_reasoning;

/// Turns a filled-in object into actions, or says what is wrong with it.
type ObjectParser = dyn Fn(Value) -> Result<Vec<Action>> + Send + Sync;

pub struct FormDialect {
    /// The object in a reply is recognised by this key.
    key: &'static str,
    schema: Arc<Value>,
    parse_object: Box<ObjectParser>,
    prompts_by_instruction: HashMap<String, String>,
}

impl FormDialect {
    pub(super) fn new(
        key: &'static str,
        fields: Value,
        parse_object: impl Fn(Value) -> Result<Vec<Action>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            key,
            schema: Arc::new(chat::object_schema(fields)),
            parse_object: Box::new(parse_object),
            prompts_by_instruction: HashMap::new(),
        }
    }

    /// Makes a task whose model will see `prompt`. Each task of a form must have a different instruction.
    pub(super) fn task(&mut self, id: &str, instruction: String, prompt: String) -> Task {
        self.prompts_by_instruction.insert(instruction.clone(), prompt);
        new_task(id, instruction)
    }
}

impl Dialect for FormDialect {
    fn render(&self, view: View, _: u32) -> Result<ChatRequest> {
        let prompt = self.prompts_by_instruction.get(&view.brief.instruction).context("a task has no prompt")?;
        let text = match view.steps.last().and_then(|step| step.turn.unreadable.as_ref()) {
            Some(problem) => format!("{prompt}\n\nYour last reply could not be used: {problem}"),
            None => prompt.clone(),
        };
        let messages = vec![Message::text(Role::User, text)];
        Ok(ChatRequest { messages, schema: Some(self.schema.clone()), ..ChatRequest::default() })
    }

    fn parse(&self, _: View, reply: &ChatReply) -> ParsedReply {
        let actions = match objects_with(self.key, without_reasoning(&reply.text)).pop() {
            Some(object) => (self.parse_object)(object.into()).map_err(|error| format!("{error}.")),
            None if reply.cut_short => Err("it was cut off at the output limit. Be shorter.".to_owned()),
            None => Err(format!("it has no JSON object with \"{}\".", self.key)),
        };
        ParsedReply { thought: Some(reply.reasoning.clone()).filter(|thought| !thought.is_empty()), actions }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn max_truncation_level(&self) -> u32 {
        0
    }
}
