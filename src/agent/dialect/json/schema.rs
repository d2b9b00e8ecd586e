//! The JSON Schema of a reply, with one shape for each action, so that a constrained model cannot leave out a target.

use serde_json::{Map, Value, json};

use super::{MOST_CONTROLS, Offer};
use crate::agent::dialect::CoordinateMapper;

#[derive(Clone, Copy)]
enum Aim {
    Required,
    Optional,
    None,
}

/// Name, target, required fields, optional fields.
type Shape = (&'static str, Aim, &'static [&'static str], &'static [&'static str]);

const ACTIONS: [Shape; 17] = [
    ("click", Aim::Required, &[], &["button", "count"]),
    ("hover", Aim::Required, &[], &[]),
    ("type", Aim::Optional, &["text"], &["enter"]),
    ("select", Aim::Required, &["option"], &[]),
    ("press", Aim::None, &["keys"], &[]),
    ("scroll", Aim::Optional, &["direction"], &[]),
    ("drag", Aim::Required, &["to_x", "to_y"], &[]),
    ("goto", Aim::None, &["url"], &[]),
    ("back", Aim::None, &[], &[]),
    ("forward", Aim::None, &[], &[]),
    ("switch_tab", Aim::None, &["tab"], &[]),
    ("close_tab", Aim::None, &[], &["tab"]),
    ("wait", Aim::None, &["seconds"], &[]),
    ("read", Aim::None, &[], &["page"]),
    ("search", Aim::None, &["query"], &[]),
    ("answer", Aim::None, &["text", "confidence"], &[]),
    ("give_up", Aim::None, &["text"], &[]),
];

fn offered(offer: Offer) -> impl Iterator<Item = Shape> {
    ACTIONS.into_iter().filter(move |(name, ..)| match *name {
        "search" => offer.search,
        "give_up" => offer.give_up,
        _ => true,
    })
}

pub fn names(offer: Offer) -> Vec<&'static str> {
    offered(offer).map(|(name, ..)| name).collect()
}

/// `notes` is the name that the prompt has for that field.
pub fn of_actions(offer: Offer, mapper: &CoordinateMapper, notes: &str) -> Value {
    let mut shapes = Vec::new();
    for (name, aim, required, optional) in offered(offer) {
        let targets: &[&[&str]] = match aim {
            Aim::Required => &[&["ref"], &["x", "y"]],
            Aim::Optional => &[&["ref"], &["x", "y"], &[]],
            Aim::None => &[&[]],
        };
        for target in targets.iter().filter(|target| offer.refs || !target.contains(&"ref")) {
            // A grammar writes required fields first and in order, so the notes come before the choice.
            let required = [&[notes, "action"], *target, required].concat();
            let properties: Map<_, _> =
                required.iter().chain(optional).map(|field| (field.to_string(), kind(field, name, mapper))).collect();
            shapes.push(json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}));
        }
    }
    json!({"anyOf": shapes})
}

fn kind(field: &str, action: &str, mapper: &CoordinateMapper) -> Value {
    let between = |least: u32, most: usize| json!({"type": "integer", "minimum": least, "maximum": most});
    match field {
        "action" => json!({"type": "string", "enum": [action]}),
        "button" => json!({"type": "string", "enum": ["left", "right", "middle"]}),
        "direction" => json!({"type": "string", "enum": ["up", "down", "left", "right"]}),
        "enter" => json!({"type": "boolean"}),
        "seconds" => json!({"type": "number"}),
        "confidence" | "tab" => between(0, 100),
        "count" => between(1, 3),
        "page" => between(1, 999),
        "ref" => between(1, MOST_CONTROLS),
        "x" | "to_x" | "y" | "to_y" if mapper.needs_decimals() => json!({"type": "number"}),
        "x" | "to_x" => between(0, mapper.extent().width as usize - 1),
        "y" | "to_y" => between(0, mapper.extent().height as usize - 1),
        _ => json!({"type": "string"}),
    }
}

#[cfg(test)]
mod tests {
    use super::super::reply;
    use super::*;

    #[test]
    fn every_shape_is_in_the_prompt_and_is_read_back() {
        let prompt = include_str!("../../../../prompts/json-system.md");
        let all = Offer { refs: true, search: true, give_up: true };
        for shape in of_actions(all, &super::super::mapper(&Default::default()), "notes")["anyOf"].as_array().unwrap() {
            let sample = |kind: &Value| match kind["type"].as_str().unwrap() {
                "string" => kind["enum"].get(0).cloned().unwrap_or(json!("가")),
                "boolean" => json!(true),
                _ => json!(2),
            };
            let fields = shape["properties"].as_object().unwrap();
            let object: Map<_, _> = fields.iter().map(|(name, kind)| (name.clone(), sample(kind))).collect();
            assert!(prompt.contains(&format!("\n- {}: ", object["action"].as_str().unwrap())), "{object:?}");
            assert!(object.keys().all(|name| prompt.contains(&format!("\"{name}\""))), "{object:?}");

            let actions = reply::parse(&json!(object).to_string(), all).actions.unwrap();
            assert_eq!(reply::parse(&reply::write(&actions[0]), all).actions.unwrap(), actions);
        }
    }

    #[test]
    fn merged_into_one_object_every_shape_can_still_be_written_in_its_order() {
        let schema = of_actions(
            Offer { refs: true, search: true, give_up: true },
            &super::super::mapper(&Default::default()),
            "notes",
        );
        let names = |shape: &Value| Vec::from_iter(shape["properties"].as_object().unwrap().keys().cloned());
        let merged = names(&crate::model::schema::plain(&schema));
        for shape in schema["anyOf"].as_array().unwrap() {
            let places = names(shape).into_iter().map(|name| merged.iter().position(|known| *known == name));
            assert!(places.is_sorted(), "{:?} in {merged:?}", names(shape));
        }
    }
}
