//! Builds the JSON Schema of a reply. Each action has its own shapes, so that a model with constrained output cannot
//! leave out a target.

use serde_json::{Map, Value, json};

use super::Features;
use crate::agent::dialect::CoordinateMapper;
use crate::domain::observation::Control;

/// Whether an action takes a target, which is `ref` or both `x` and `y`.
#[derive(Clone, Copy)]
enum TargetRule {
    Required,
    Optional,
    None,
}

/// The fields that a model writes for one action.
struct ActionShape {
    name: &'static str,
    target: TargetRule,
    required: &'static [&'static str],
    optional: &'static [&'static str],
}

const ACTIONS: &[ActionShape] = &[
    ActionShape { name: "click", target: TargetRule::Required, required: &[], optional: &["button", "count"] },
    ActionShape { name: "hover", target: TargetRule::Required, required: &[], optional: &[] },
    ActionShape { name: "type", target: TargetRule::Optional, required: &["text"], optional: &["enter"] },
    ActionShape { name: "select", target: TargetRule::Required, required: &["option"], optional: &[] },
    ActionShape { name: "press", target: TargetRule::None, required: &["keys"], optional: &[] },
    ActionShape { name: "scroll", target: TargetRule::Optional, required: &["direction"], optional: &[] },
    ActionShape { name: "drag", target: TargetRule::Required, required: &["to_x", "to_y"], optional: &[] },
    ActionShape { name: "goto", target: TargetRule::None, required: &["url"], optional: &[] },
    ActionShape { name: "back", target: TargetRule::None, required: &[], optional: &[] },
    ActionShape { name: "forward", target: TargetRule::None, required: &[], optional: &[] },
    ActionShape { name: "switch_tab", target: TargetRule::None, required: &["tab"], optional: &[] },
    ActionShape { name: "close_tab", target: TargetRule::None, required: &[], optional: &["tab"] },
    ActionShape { name: "wait", target: TargetRule::None, required: &["seconds"], optional: &[] },
    ActionShape { name: "read", target: TargetRule::None, required: &[], optional: &["page"] },
    ActionShape { name: "upload", target: TargetRule::Optional, required: &["file"], optional: &[] },
    ActionShape { name: "search", target: TargetRule::None, required: &["query"], optional: &[] },
    ActionShape { name: "answer", target: TargetRule::None, required: &["text", "confidence"], optional: &[] },
    ActionShape { name: "give_up", target: TargetRule::None, required: &["text"], optional: &[] },
];

fn available_actions(features: Features) -> impl Iterator<Item = &'static ActionShape> {
    ACTIONS.iter().filter(move |action| match action.name {
        "search" => features.search,
        "upload" => features.upload,
        "give_up" => features.give_up,
        _ => true,
    })
}

pub fn action_names(features: Features) -> Vec<&'static str> {
    available_actions(features).map(|action| action.name).collect()
}

/// `notes_field` is the name that the prompt gives to the model's notes.
pub fn reply_schema(features: Features, mapper: &CoordinateMapper, notes_field: &str) -> Value {
    let mut shapes = Vec::new();
    for action in available_actions(features) {
        let targets: &[&[&str]] = match action.target {
            TargetRule::Required => &[&["ref"], &["x", "y"]],
            TargetRule::Optional => &[&["ref"], &["x", "y"], &[]],
            TargetRule::None => &[&[]],
        };
        for target in targets.iter().filter(|target| features.refs || !target.contains(&"ref")) {
            // Constrained output has the required fields first and in order, so the notes come before the action.
            let required = [&[notes_field, "action"], *target, action.required].concat();
            let fields = required.iter().chain(action.optional);
            let properties: Map<_, _> =
                fields.map(|field| (field.to_string(), field_schema(field, action.name, mapper))).collect();
            shapes.push(json!({
                "type": "object",
                "properties": properties,
                "required": required,
                "additionalProperties": false,
            }));
        }
    }
    json!({"anyOf": shapes})
}

fn field_schema(field: &str, action: &str, mapper: &CoordinateMapper) -> Value {
    let between = |min: u32, max: usize| json!({"type": "integer", "minimum": min, "maximum": max});
    match field {
        "action" => json!({"type": "string", "enum": [action]}),
        "button" => json!({"type": "string", "enum": ["left", "right", "middle"]}),
        "direction" => json!({"type": "string", "enum": ["up", "down", "left", "right"]}),
        "enter" => json!({"type": "boolean"}),
        "file" => json!({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
        "seconds" => json!({"type": "number"}),
        "confidence" | "tab" => between(0, 100),
        "count" => between(1, 3),
        "page" => between(1, 999),
        "ref" => between(1, Control::MAX_LISTED),
        "x" | "to_x" | "y" | "to_y" if mapper.needs_decimals() => json!({"type": "number"}),
        "x" | "to_x" => between(0, mapper.extent().width as usize - 1),
        "y" | "to_y" => between(0, mapper.extent().height as usize - 1),
        _ => json!({"type": "string"}),
    }
}
