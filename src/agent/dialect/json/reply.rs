//! Reads an action out of a model's text, and writes one back in the same form for its history.

use serde_json::{Map, Value, json};

use super::{Features, NOTES_FIELDS, schema};
use crate::agent::dialect::fields::{Fields, ParseResult};
use crate::agent::dialect::{ParsedReply, confidence};
use crate::domain::action::{Action, Button, Point, Target};
use crate::text::json_objects::objects_with;
use crate::text::reasoning::without_reasoning;
use crate::text::truncate;

const NO_ACTION_ERROR: &str =
    "it has no valid JSON object with an \"action\" in it. To finish, use the action \"answer\".";

/// Reads the one action of a reply. Its points are still in the model's units.
pub fn parse(text: &str, features: Features) -> ParsedReply {
    let objects = objects_with("action", without_reasoning(text));
    let notes = |object: &Map<String, Value>| {
        NOTES_FIELDS.iter().find_map(|name| object.get(*name)?.as_str().map(str::to_owned))
    };
    let thought = objects.last().and_then(notes).filter(|thought| !thought.is_empty());
    let actions = match objects.as_slice() {
        [object] => read_action(Fields(object), features).map(|action| vec![action]),
        [] => Err(NO_ACTION_ERROR.to_owned()),
        several => Err(format!("it has {} actions. Give one at a time.", several.len())),
    };
    ParsedReply { thought, actions }
}

fn read_action(fields: Fields, features: Features) -> ParseResult<Action> {
    let name = fields.required("action", Fields::text)?.trim().to_lowercase();
    let text = |name| fields.required(name, Fields::text);
    let required_target =
        || read_target(fields, features)?.ok_or_else(|| format!("{name} needs {}.", target_fields(features)));
    // A confidence that cannot be read is no reason to lose the answer.
    let confidence = fields.text("confidence").ok().flatten().and_then(|stated| confidence::read(&stated));
    Ok(match name.as_str() {
        "click" => Action::Click {
            target: required_target()?,
            button: fields.choice("button", "left, right or middle")?.unwrap_or_default(),
            count: fields.whole_number("count")?.unwrap_or(1),
            held: None,
        },
        "hover" => Action::Hover { target: required_target()? },
        "type" => Action::Type {
            target: read_target(fields, features)?,
            text: text("text")?,
            enter: fields.boolean("enter")?.unwrap_or(false),
        },
        "select" => Action::Select { target: required_target()?, option: text("option")? },
        "press" => Action::Press { keys: fields.required("keys", Fields::key_combination)? },
        "scroll" => Action::Scroll {
            target: read_target(fields, features)?,
            direction: fields.required("direction", Fields::direction)?,
            pixels: None,
        },
        "drag" => Action::Drag {
            target: required_target()?,
            to: Point { x: fields.required("to_x", Fields::number)?, y: fields.required("to_y", Fields::number)? },
        },
        "goto" => Action::Goto { url: text("url")? },
        "back" => Action::Back,
        "forward" => Action::Forward,
        "switch_tab" => Action::SwitchTab { tab: fields.required("tab", Fields::whole_number)? as usize },
        "close_tab" => Action::CloseTab { tab: fields.whole_number("tab")?.map(|tab| tab as usize) },
        "wait" => Action::Wait { seconds: fields.number("seconds")?.unwrap_or(1.0) },
        "read" => Action::Read { page: fields.whole_number("page")?.unwrap_or(1) },
        "upload" if features.upload => Action::Upload {
            target: read_target(fields, features)?,
            file: fields.required("file", Fields::file_names)?,
        },
        "search" if features.search => Action::Search { query: text("query")? },
        "answer" => Action::Answer { text: text("text")?, confidence },
        "give_up" => Action::GiveUp { text: fields.text("text")?.unwrap_or_default(), confidence },
        _ => {
            let names = schema::action_names(features).join(", ");
            return Err(format!("{:?} is not an action. Use one of: {names}.", truncate(&name, 40)));
        }
    })
}

fn read_target(fields: Fields, features: Features) -> ParseResult<Option<Target>> {
    match (fields.whole_number("ref")?, fields.number("x")?, fields.number("y")?) {
        (Some(number), ..) if features.refs => Ok(Some(Target::Ref { number: number as usize })),
        (_, Some(x), Some(y)) => Ok(Some(Target::Point(Point { x, y }))),
        (None, None, None) => Ok(None),
        _ => Err(format!("a target is {}.", target_fields(features))),
    }
}

fn target_fields(features: Features) -> &'static str {
    if features.refs { "\"ref\", or both \"x\" and \"y\"" } else { "both \"x\" and \"y\"" }
}

/// Returns the action as the model would write it, without the fields that have their default value.
pub fn write(action: &Action) -> String {
    let Ok(Value::Object(stored)) = serde_json::to_value(action) else { return String::new() };
    let defaults = [("button", json!(Button::Left)), ("count", json!(1)), ("enter", json!(false)), ("page", json!(1))];
    let mut written = Map::new();
    for (name, value) in stored {
        if let Value::Object(target) = value {
            // A trace nests a target's fields in an object, and a model writes them beside the others.
            let prefix = if name == "to" { "to_" } else { "" };
            for (field, value) in target {
                written.insert(format!("{prefix}{field}"), without_zero_fraction(value));
            }
        } else if !value.is_null() && !defaults.contains(&(&name, value.clone())) {
            written.insert(name, without_zero_fraction(value));
        }
    }
    Value::Object(written).to_string()
}

/// Turns `640.0` into `640`.
fn without_zero_fraction(value: Value) -> Value {
    match value.as_f64() {
        Some(number) if number.fract() == 0.0 => json!(number as i64),
        _ => value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only_action(text: &str) -> Result<Action, String> {
        parse(text, Features { refs: true, search: false, give_up: true, upload: false })
            .actions
            .map(|mut actions| actions.remove(0))
    }

    #[test]
    fn the_object_is_found_anywhere_in_the_reply() {
        for text in [
            r#"{"action": "back"}"#,
            "뒤로 {가겠습니다}.\n```json\n{\"thought\": \"a } b\", \"action\": \"Back\"}\n```",
            r#"<think>{"action": "forward"} 아니다</think>{"action": "back", "x": null}"#,
            r#"{"step": {"action": "back"}}"#,
        ] {
            assert_eq!(only_action(text), Ok(Action::Back), "{text}");
        }
    }

    #[test]
    fn slips_with_only_one_meaning_are_accepted() {
        let typed = Action::Type { target: Some(Target::Ref { number: 3 }), text: "2".into(), enter: true };
        assert_eq!(only_action(r#"{"action": "type", "ref": "3", "text": 2, "enter": "True"}"#), Ok(typed));
        assert_eq!(
            only_action(r#"{"action": "press", "keys": ["ctrl", "a"]}"#),
            Ok(Action::Press { keys: "ctrl+a".into() })
        );
        let answer = |confidence| Ok(Action::Answer { text: "끝".into(), confidence });
        assert_eq!(only_action(r#"{"action": "answer", "text": "끝", "confidence": "80%"}"#), answer(Some(80.0)));
        assert_eq!(only_action(r#"{"action": "answer", "text": "끝", "confidence": 0.57}"#), answer(Some(57.0)));
        assert_eq!(only_action(r#"{"action": "answer", "text": "끝", "confidence": "high"}"#), answer(None));
    }

    #[test]
    fn other_slips_are_refused_with_what_is_wrong() {
        for (text, problem) in [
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
            assert!(only_action(text).unwrap_err().contains(problem), "{text}: {:?}", only_action(text));
        }
        let without_refs = Features { refs: false, search: false, give_up: true, upload: false };
        assert!(parse(r#"{"action": "click", "ref": 1}"#, without_refs).actions.is_err());
    }
}
