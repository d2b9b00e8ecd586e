//! The dialect of items that are answered in words. The request has pictures and a question, and the reply is the
//! answer. It does not know the gold answer.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use crate::agent::dialect::{CoordinateMapper, Dialect, ParsedReply, Sizing};
use crate::domain::action::Action;
use crate::domain::chat::{ChatReply, ChatRequest, Message, MessagePart, Role};
use crate::domain::settings::{CoordinateSpace, Settings};
use crate::domain::task::item::ItemKind;
use crate::env::View;
use crate::files::image::Image;
use crate::text::json_objects::objects_with;
use crate::text::pattern;
use crate::text::reasoning::without_reasoning;

pub struct QuestionDialect {
    request: ChatRequest,
    kind: Option<ItemKind>,
}

impl QuestionDialect {
    /// `earlier_turns` has the conversation before the question, and begins with the user. The pictures go in the
    /// first message.
    pub fn new(settings: &Settings, question: &str, earlier_turns: &[String], pictures: &[&Image]) -> Result<Self> {
        let mapper = CoordinateMapper::new(settings, Sizing::ProviderLimits, CoordinateSpace::Pixels);
        let shown = pictures
            .iter()
            .map(|picture| mapper.resize_for_model(picture).map(MessagePart::Image))
            .collect::<Result<Vec<_>>>()?;
        let texts = earlier_turns.iter().map(String::as_str).chain([question]);
        let roles = [Role::User, Role::Assistant].into_iter().cycle();
        let mut messages: Vec<_> = roles.zip(texts).map(|(role, text)| Message::text(role, text)).collect();
        messages[0].parts.splice(..0, shown);
        Ok(Self { request: ChatRequest { messages, ..ChatRequest::default() }, kind: settings.items.kind })
    }
}

impl Dialect for QuestionDialect {
    fn render(&self, _: View, _: u32) -> Result<ChatRequest> {
        Ok(self.request.clone())
    }

    fn parse(&self, _: View, reply: &ChatReply) -> ParsedReply {
        let text = without_reasoning(&reply.text).trim();
        let is_video = self.kind == Some(ItemKind::Video);
        let is_finished = !reply.cut_short || (is_video && !objects_with("Answer", text).is_empty());
        // A judge can rate half of an open answer. But reasoning that was cut off may end on any option's letter.
        let answer = if !is_finished && self.kind != Some(ItemKind::Open) {
            Err("it was cut off at the output limit.")
        } else if is_video {
            video_answer(text).ok_or("it has no one Answer.")
        } else {
            Ok(text.to_owned())
        };
        let actions = answer.map(|text| vec![Action::Answer { text, confidence: None }]).map_err(str::to_owned);
        ParsedReply { thought: Some(reply.reasoning.clone()).filter(|thought| !thought.is_empty()), actions }
    }

    fn digests(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn max_truncation_level(&self) -> u32 {
        0
    }
}

/// Returns the one `Answer` field of a reply about a video, even if its JSON is malformed. If the reply is plain prose,
/// all of it is the answer.
fn video_answer(reply: &str) -> Option<String> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)["'](?:description|analysis|(answer))["']\s*:"#));
    if !KEY.is_match(reply) {
        return Some(reply.to_owned());
    }
    let as_text = |answer: &Value| answer.as_str().map_or_else(|| answer.to_string(), str::to_owned);
    let mut answers: Vec<_> = objects_with("Answer", reply).iter().map(|object| as_text(&object["Answer"])).collect();
    if answers.is_empty() {
        // Without valid JSON, a field's value is all the text up to the next key.
        for (key, value) in KEY.captures_iter(reply).zip(KEY.split(reply).skip(1)) {
            let is_answer = key.get(1).is_some();
            if is_answer {
                answers.push(value.trim_matches(|c| " \r\n\t\"',}`".contains(c)).to_owned());
            }
        }
    }
    answers.dedup();
    if answers.len() == 1 { answers.pop() } else { None }
}

#[cfg(test)]
mod tests {
    use super::video_answer;

    #[test]
    fn only_the_one_answer_of_a_reply_is_taken() {
        let clear = [
            "닫는다",
            r#"{"Description": "창", "Answer": "닫는다"}"#,
            r#"{"answer": "닫는다", "analysis": "창"}"#,
            "```json\n{\"Description\": \"\"확인\"\n창\", \"Answer\": \"닫는다\",}\n```",
        ];
        for reply in clear {
            assert_eq!(video_answer(reply).as_deref(), Some("닫는다"), "{reply}");
        }
        let unclear = [r#"{"Description": "창"}"#, r#"{"Answer": "연다"} {"Answer": "닫는다"}"#];
        assert_eq!(unclear.map(video_answer), [None, None]);
    }
}
