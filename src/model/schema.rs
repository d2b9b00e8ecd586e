//! Fits a reply's JSON Schema to what hosted APIs can enforce. A reply that fits the result reads the same.

use serde_json::{Map, Value, json};

const BOUNDS: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];

/// With an object at its root, and no bounds.
pub fn plain(schema: &Value) -> Value {
    let mut schema = schema["anyOf"].as_array().map_or_else(|| schema.clone(), |shapes| merged(shapes));
    visit(&mut schema, &|shape| shape.retain(|name, _| !BOUNDS.contains(&name.as_str())));
    schema
}

/// Plain, and every field is required. One that was optional may be null.
pub fn strict(schema: &Value) -> Value {
    let mut schema = plain(schema);
    visit(&mut schema, &|shape| {
        let required = shape.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        let Some(Value::Object(fields)) = shape.get_mut("properties") else { return };
        for (_, field) in fields.iter_mut().filter(|(name, _)| !required.iter().any(|wanted| wanted == *name)) {
            *field = json!({"anyOf": [field, {"type": "null"}]});
        }
        let names = fields.keys().cloned().collect();
        shape.insert("required".to_owned(), names);
    });
    schema
}

/// One object with the fields of them all. It requires those that each does. A model must write the fields in the
/// schema's order, so each comes after the one that it follows in its own shape.
fn merged(shapes: &[Value]) -> Value {
    let mut fields = Map::new();
    for properties in shapes.iter().filter_map(|shape| shape["properties"].as_object()) {
        let mut place = 0;
        for (name, kind) in properties {
            match fields.get_mut(name).map(|known: &mut Value| known.get_mut("enum")) {
                None => _ = fields.shift_insert(place, name.clone(), kind.clone()),
                Some(Some(Value::Array(choices))) => {
                    let more = kind["enum"].as_array().into_iter().flatten().filter(|choice| !choices.contains(choice));
                    choices.extend(Vec::from_iter(more.cloned()));
                }
                Some(_) => {}
            }
            place = 1 + fields.keys().position(|known| known == name).unwrap_or(place);
        }
    }
    let is_required = |name: &&String| {
        shapes.iter().all(|shape| shape["required"].as_array().is_some_and(|all| all.contains(&json!(name))))
    };
    let required = Vec::from_iter(fields.keys().filter(is_required));
    json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false})
}

fn visit(schema: &mut Value, change: &dyn Fn(&mut Map<String, Value>)) {
    let Some(shape) = schema.as_object_mut() else { return };
    change(shape);
    for (name, inner) in shape {
        match (name.as_str(), inner) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(|field| visit(field, change)),
            ("anyOf", Value::Array(shapes)) => shapes.iter_mut().for_each(|shape| visit(shape, change)),
            ("items", item) => visit(item, change),
            _ => {}
        }
    }
}
