//! The dialect of items that are answered in words: pictures and a question go out, and the reply is the answer.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::action::Action;
use crate::chat::{self, Message, Part, Reply, Request, Role};
use crate::dialect::{Dialect, Lens, Parsed, Sizing, View};
use crate::observation::Image;
use crate::settings::{Settings, Space};
use crate::task::item::ItemKind;

pub struct Asking {
    request: Request,
    kind: Option<ItemKind>,
}

impl Asking {
    /// `before` has a conversation's earlier turns, the first of which gets the pictures.
    pub fn new(settings: &Settings, question: &str, before: &[String], pictures: &[&Image]) -> Result<Self> {
        let lens = Lens::new(settings, Sizing::Providers, Space::Pixels);
        let shown = pictures.iter().map(|picture| lens.show(picture).map(Part::Image)).collect::<Result<Vec<_>>>()?;
        let turns =
            before.iter().map(String::as_str).chain([question]).zip([Role::User, Role::Assistant].into_iter().cycle());
        let mut messages = Vec::from_iter(turns.map(|(text, role)| Message::text(role, text)));
        messages[0].parts.splice(..0, shown);
        Ok(Self { request: Request { messages, ..Request::default() }, kind: settings.items.kind })
    }
}

impl Dialect for Asking {
    fn render(&self, _: View, _: u32) -> Result<Request> {
        Ok(self.request.clone())
    }

    fn parse(&self, _: View, reply: &Reply) -> Parsed {
        let whole = chat::without_reasoning(&reply.text).trim();
        let objects = chat::objects_with("Answer", whole);
        let stated = objects.last().filter(|_| self.kind == Some(ItemKind::Video)).map(|object| &object["Answer"]);
        let text =
            stated.map_or(whole.to_owned(), |answer| answer.as_str().map_or_else(|| answer.to_string(), str::to_owned));
        // A judge can rate half of an open answer, but half of a reasoning may end on any letter.
        let actions = match reply.cut_short && stated.is_none() && self.kind != Some(ItemKind::Open) {
            true => Err("it was cut off at the output limit.".to_owned()),
            false => Ok(vec![Action::Answer { text, confidence: None }]),
        };
        Parsed { thought: Some(reply.reasoning.clone()).filter(|thought| !thought.is_empty()), actions }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn tightest(&self) -> u32 {
        0
    }
}
