//! Fits a reply's JSON Schema to what hosted APIs can enforce. A reply that fits the result reads the same.

use serde_json::{Map, Value, json};

const BOUNDS: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];

/// With an object at its root, and no bounds.
pub fn plain(schema: &Value) -> Value {
    let mut schema = schema.clone();
    if schema["type"] != "object" {
        schema = json!({"type": "object", "properties": {"reply": schema}, "required": ["reply"], "additionalProperties": false});
    }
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
