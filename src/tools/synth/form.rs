//! A dialect in which a model fills in one JSON object, from a prompt that is too long to be its task's instruction.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::agent::dialect::{Dialect, Parsed};
use crate::domain::action::Action;
use crate::domain::chat::{self, ChatRequest, Message, Reply, Role};
use crate::domain::task::{Brief, Task};
use crate::env::View;
use crate::text::json_objects::objects_with;
use crate::text::reasoning::without_reasoning;

/// The actions that an object means, or what is wrong with it.
type Reader = dyn Fn(Value) -> Result<Vec<Action>> + Send + Sync;

pub struct Form {
    /// By which the object is found in a reply.
    key: &'static str,
    schema: Arc<Value>,
    read: Box<Reader>,
    /// By instruction.
    prompts: HashMap<String, String>,
}

impl Form {
    pub(super) fn new(
        key: &'static str,
        fields: Value,
        read: impl Fn(Value) -> Result<Vec<Action>> + Send + Sync + 'static,
    ) -> Self {
        Self { key, schema: Arc::new(chat::object_schema(fields)), read: Box::new(read), prompts: HashMap::new() }
    }

    /// No two of a form's tasks may have one instruction.
    pub(super) fn task(&mut self, id: &str, instruction: String, prompt: String) -> Task {
        self.prompts.insert(instruction.clone(), prompt);
        super::task(id, Brief { instruction, ..Brief::default() })
    }
}

impl Dialect for Form {
    fn render(&self, view: View, _: u32) -> Result<ChatRequest> {
        let prompt = self.prompts.get(&view.brief.instruction).context("a task has no prompt")?;
        let fault = view.steps.last().and_then(|step| step.turn.unreadable.as_ref());
        let again = fault.map(|fault| format!("\n\nYour last reply could not be used: {fault}")).unwrap_or_default();
        let messages = vec![Message::text(Role::User, format!("{prompt}{again}"))];
        Ok(ChatRequest { messages, schema: Some(self.schema.clone()), ..ChatRequest::default() })
    }

    fn parse(&self, _: View, reply: &Reply) -> Parsed {
        let actions = match objects_with(self.key, without_reasoning(&reply.text)).pop() {
            Some(object) => (self.read)(object.into()).map_err(|error| format!("{error}.")),
            None if reply.cut_short => Err("it was cut off at the output limit. Be shorter.".to_owned()),
            None => Err(format!("it has no JSON object with \"{}\".", self.key)),
        };
        Parsed { thought: Some(reply.reasoning.clone()).filter(|thought| !thought.is_empty()), actions }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn max_truncation_level(&self) -> u32 {
        0
    }
}
