//! Reads an action out of a model's text, and writes one back in the same form for its history.

use serde_json::{Map, Value, json};

use super::{NOTES, Offer, schema};
use crate::agent::dialect::fields::{Fields, Read};
use crate::agent::dialect::{Parsed, confidence};
use crate::domain::action::{Action, Button, Point, Target};
use crate::text::clip;
use crate::text::json_objects::objects_with;
use crate::text::reasoning::without_reasoning;

/// Its points are still in the model's units.
pub fn parse(text: &str, offer: Offer) -> Parsed {
    let objects = objects_with("action", without_reasoning(text));
    let notes =
        |object: &Map<String, Value>| NOTES.iter().find_map(|name| object.get(*name)?.as_str().map(str::to_owned));
    let thought = objects.last().and_then(notes).filter(|thought| !thought.is_empty());
    let actions =
        match objects.as_slice() {
            [object] => action(Fields(object), offer).map(|action| vec![action]),
            [] => Err("it has no valid JSON object with an \"action\" in it. To finish, use the action \"answer\"."
                .to_owned()),
            several => Err(format!("it has {} actions. Give one at a time.", several.len())),
        };
    Parsed { thought, actions }
}

fn action(fields: Fields, offer: Offer) -> Read<Action> {
    let name = fields.required("action", Fields::text)?.trim().to_lowercase();
    let text = |name| fields.required(name, Fields::text);
    let aimed = || target(fields, offer)?.ok_or_else(|| format!("{name} needs {}.", target_fields(offer)));
    // A confidence that cannot be read is no reason to lose the answer.
    let confidence = fields.text("confidence").ok().flatten().and_then(|stated| confidence::read(&stated));
    Ok(match name.as_str() {
        "click" => Action::Click {
            target: aimed()?,
            button: fields.word("button", "left, right or middle")?.unwrap_or_default(),
            count: fields.whole("count")?.unwrap_or(1),
            held: None,
        },
        "hover" => Action::Hover { target: aimed()? },
        "type" => Action::Type {
            target: target(fields, offer)?,
            text: text("text")?,
            enter: fields.flag("enter")?.unwrap_or(false),
        },
        "select" => Action::Select { target: aimed()?, option: text("option")? },
        "press" => Action::Press { keys: fields.required("keys", Fields::chord)? },
        "scroll" => Action::Scroll {
            target: target(fields, offer)?,
            direction: fields.required("direction", Fields::direction)?,
            pixels: None,
        },
        "drag" => Action::Drag {
            target: aimed()?,
            to: Point { x: fields.required("to_x", Fields::number)?, y: fields.required("to_y", Fields::number)? },
        },
        "goto" => Action::Goto { url: text("url")? },
        "back" => Action::Back,
        "forward" => Action::Forward,
        "switch_tab" => Action::SwitchTab { tab: fields.required("tab", Fields::whole)? as usize },
        "close_tab" => Action::CloseTab { tab: fields.whole("tab")?.map(|tab| tab as usize) },
        "wait" => Action::Wait { seconds: fields.number("seconds")?.unwrap_or(1.0) },
        "read" => Action::Read { page: fields.whole("page")?.unwrap_or(1) },
        "search" if offer.search => Action::Search { query: text("query")? },
        "answer" => Action::Answer { text: text("text")?, confidence },
        "give_up" => Action::GiveUp { text: fields.text("text")?.unwrap_or_default(), confidence },
        _ => {
            return Err(format!(
                "{:?} is not an action. Use one of: {}.",
                clip(&name, 40),
                schema::names(offer).join(", ")
            ));
        }
    })
}

fn target(fields: Fields, offer: Offer) -> Read<Option<Target>> {
    match (fields.whole("ref")?, fields.number("x")?, fields.number("y")?) {
        (Some(number), ..) if offer.refs => Ok(Some(Target::Ref { number: number as usize })),
        (_, Some(x), Some(y)) => Ok(Some(Target::Point(Point { x, y }))),
        (None, None, None) => Ok(None),
        _ => Err(format!("a target is {}.", target_fields(offer))),
    }
}

fn target_fields(offer: Offer) -> &'static str {
    if offer.refs { "\"ref\", or both \"x\" and \"y\"" } else { "both \"x\" and \"y\"" }
}

/// The action as the model would write it, without the fields that have their default.
pub fn write(action: &Action) -> String {
    let Ok(Value::Object(stored)) = serde_json::to_value(action) else { return String::new() };
    let defaults = [("button", json!(Button::Left)), ("count", json!(1)), ("enter", json!(false)), ("page", json!(1))];
    let tidy = |value: Value| value.as_f64().filter(|n| n.fract() == 0.0).map_or(value, |n| json!(n as i64));
    let mut written = Map::new();
    for (name, value) in stored {
        match value {
            Value::Object(point) => {
                let prefix = if name == "to" { "to_" } else { "" };
                written.extend(point.into_iter().map(|(axis, value)| (format!("{prefix}{axis}"), tidy(value))));
            }
            _ if value.is_null() || defaults.contains(&(&name, value.clone())) => {}
            _ => _ = written.insert(name, tidy(value)),
        }
    }
    Value::Object(written).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(text: &str) -> Result<Action, String> {
        parse(text, Offer { refs: true, search: false, give_up: true }).actions.map(|mut actions| actions.remove(0))
    }

    #[test]
    fn the_object_is_found_wherever_it_stands() {
        for text in [
            r#"{"action": "back"}"#,
            "뒤로 {가겠습니다}.\n```json\n{\"thought\": \"a } b\", \"action\": \"Back\"}\n```",
            r#"<think>{"action": "forward"} 아니다</think>{"action": "back", "x": null}"#,
            r#"{"step": {"action": "back"}}"#,
        ] {
            assert_eq!(one(text), Ok(Action::Back), "{text}");
        }
    }

    #[test]
    fn slips_with_one_reading_are_forgiven() {
        let typed = Action::Type { target: Some(Target::Ref { number: 3 }), text: "2".into(), enter: true };
        assert_eq!(one(r#"{"action": "type", "ref": "3", "text": 2, "enter": "True"}"#), Ok(typed));
        assert_eq!(one(r#"{"action": "press", "keys": ["ctrl", "a"]}"#), Ok(Action::Press { keys: "ctrl+a".into() }));
        let answer = |confidence| Ok(Action::Answer { text: "끝".into(), confidence });
        assert_eq!(one(r#"{"action": "answer", "text": "끝", "confidence": "80%"}"#), answer(Some(80.0)));
        assert_eq!(one(r#"{"action": "answer", "text": "끝", "confidence": 0.57}"#), answer(Some(57.0)));
        assert_eq!(one(r#"{"action": "answer", "text": "끝", "confidence": "high"}"#), answer(None));
    }

    #[test]
    fn the_rest_is_refused_with_what_is_wrong() {
        for (text, fault) in [
            ("", "no valid JSON"),
            (r#"<think>아마 {"action": "back"} 아니면"#, "no valid JSON"),
            (r#"{"action": "click", "x": 1"#, "no valid JSON"),
            (r#"{"action": "click"}"#, "click needs \"ref\""),
            (r#"{"action": "type", "x": 5, "text": "가"}"#, "both \"x\" and \"y\""),
            (r#"{"action": "click", "x": [1, 2], "y": 3}"#, "\"x\" must be a number"),
            (r#"{"action": "click", "x": "NaN", "y": 3}"#, "\"x\" must be a number"),
            (r#"{"action": "click", "ref": -1}"#, "whole number"),
            (r#"{"action": "search", "query": "가"}"#, "not an action"),
            (r#"[{"action": "back"}, {"action": "forward"}]"#, "2 actions"),
        ] {
            assert!(one(text).unwrap_err().contains(fault), "{text}: {:?}", one(text));
        }
        assert!(
            parse(r#"{"action": "click", "ref": 1}"#, Offer { refs: false, search: false, give_up: true })
                .actions
                .is_err()
        );
    }
}
