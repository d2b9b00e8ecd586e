//! The dialect of items that are answered in words: pictures and a question go out, and the reply is the answer.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use crate::agent::dialect::{CoordinateMapper, Dialect, Parsed, Sizing};
use crate::domain::action::Action;
use crate::domain::chat::{ChatRequest, Message, Part, Reply, Role};
use crate::domain::settings::{Settings, Space};
use crate::domain::task::item::ItemKind;
use crate::env::View;
use crate::files::image::Image;
use crate::text::json_objects::objects_with;
use crate::text::pattern;
use crate::text::reasoning::without_reasoning;

pub struct Asking {
    request: ChatRequest,
    kind: Option<ItemKind>,
}

impl Asking {
    /// `before` has a conversation's earlier turns, the first of which gets the pictures.
    pub fn new(settings: &Settings, question: &str, before: &[String], pictures: &[&Image]) -> Result<Self> {
        let mapper = CoordinateMapper::new(settings, Sizing::Providers, Space::Pixels);
        let shown = pictures.iter().map(|picture| mapper.show(picture).map(Part::Image)).collect::<Result<Vec<_>>>()?;
        let turns =
            before.iter().map(String::as_str).chain([question]).zip([Role::User, Role::Assistant].into_iter().cycle());
        let mut messages = Vec::from_iter(turns.map(|(text, role)| Message::text(role, text)));
        messages[0].parts.splice(..0, shown);
        Ok(Self { request: ChatRequest { messages, ..ChatRequest::default() }, kind: settings.items.kind })
    }
}

impl Dialect for Asking {
    fn render(&self, _: View, _: u32) -> Result<ChatRequest> {
        Ok(self.request.clone())
    }

    fn parse(&self, _: View, reply: &Reply) -> Parsed {
        let whole = without_reasoning(&reply.text).trim();
        let is_video = self.kind == Some(ItemKind::Video);
        let is_finished = !reply.cut_short || (is_video && !objects_with("Answer", whole).is_empty());
        // A judge can rate half of an open answer, but half of a reasoning may end on any letter.
        let text = match is_finished || self.kind == Some(ItemKind::Open) {
            false => Err("it was cut off at the output limit."),
            true if is_video => stated(whole).ok_or("it has no one Answer."),
            true => Ok(whole.to_owned()),
        };
        let actions = text.map(|text| vec![Action::Answer { text, confidence: None }]).map_err(str::to_owned);
        Parsed { thought: Some(reply.reasoning.clone()).filter(|thought| !thought.is_empty()), actions }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn max_truncation_level(&self) -> u32 {
        0
    }
}

/// The `Answer` of a reply on a video, also where its JSON is faulty. A reply in prose is all answer.
fn stated(reply: &str) -> Option<String> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)["'](?:description|analysis|(answer))["']\s*:"#));
    let told = |answer: &Value| answer.as_str().map_or_else(|| answer.to_string(), str::to_owned);
    let mut answers = Vec::from_iter(objects_with("Answer", reply).iter().map(|object| told(&object["Answer"])));
    if !KEY.is_match(reply) {
        return Some(reply.to_owned());
    } else if answers.is_empty() {
        let fields = KEY.captures_iter(reply).zip(KEY.split(reply).skip(1)).filter(|(key, _)| key.get(1).is_some());
        answers.extend(fields.map(|(_, value)| value.trim_matches(|c| " \r\n\t\"',}`".contains(c)).to_owned()));
    }
    answers.dedup();
    <[_; 1]>::try_from(answers).ok().map(|[answer]| answer)
}

#[cfg(test)]
mod tests {
    use super::stated;

    #[test]
    fn only_the_one_answer_of_a_reply_is_taken() {
        let clear = [
            "닫는다",
            r#"{"Description": "창", "Answer": "닫는다"}"#,
            r#"{"answer": "닫는다", "analysis": "창"}"#,
            "```json\n{\"Description\": \"\"확인\"\n창\", \"Answer\": \"닫는다\",}\n```",
        ];
        clear.iter().for_each(|reply| assert_eq!(stated(reply).as_deref(), Some("닫는다"), "{reply}"));
        let unclear = [r#"{"Description": "창"}"#, r#"{"Answer": "연다"} {"Answer": "닫는다"}"#];
        assert_eq!(unclear.map(stated), [None, None]);
    }
}
