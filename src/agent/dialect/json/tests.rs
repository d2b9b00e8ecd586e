//! Tests that the schema, the prompt and the parser agree on the actions.

use serde_json::{Map, Value, json};

use super::{Features, mapper_for, reply, schema};
use crate::domain::settings::Settings;
use crate::model;

const ALL_FEATURES: Features = Features { refs: true, search: true, give_up: true, upload: true };

fn full_schema() -> Value {
    schema::reply_schema(ALL_FEATURES, &mapper_for(&Settings::default()), "notes")
}

#[test]
fn every_shape_is_in_the_prompt_and_is_read_back() {
    let prompt = include_str!("../../../../prompts/json-system.md");
    let sample = |field: &Value| match field["anyOf"].get(0).unwrap_or(field)["type"].as_str().unwrap() {
        "string" => field["enum"].get(0).cloned().unwrap_or(json!("가")),
        "boolean" => json!(true),
        _ => json!(2),
    };
    for shape in full_schema()["anyOf"].as_array().unwrap() {
        let fields = shape["properties"].as_object().unwrap();
        let object: Map<_, _> = fields.iter().map(|(name, field)| (name.clone(), sample(field))).collect();
        assert!(prompt.contains(&format!("\n- {}: ", object["action"].as_str().unwrap())), "{object:?}");
        assert!(object.keys().all(|name| prompt.contains(&format!("\"{name}\""))), "{object:?}");

        let actions = reply::parse(&json!(object).to_string(), ALL_FEATURES).actions.unwrap();
        assert_eq!(reply::parse(&reply::write(&actions[0]), ALL_FEATURES).actions.unwrap(), actions);
    }
}

#[test]
fn merging_the_shapes_into_one_object_keeps_the_order_of_each_ones_fields() {
    let schema = full_schema();
    let names = |shape: &Value| Vec::from_iter(shape["properties"].as_object().unwrap().keys().cloned());
    let merged = names(&model::schema::plain(&schema));
    for shape in schema["anyOf"].as_array().unwrap() {
        let positions = names(shape).into_iter().map(|name| merged.iter().position(|other| *other == name));
        assert!(positions.is_sorted(), "{:?} in {merged:?}", names(shape));
    }
}
