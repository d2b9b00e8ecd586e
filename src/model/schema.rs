//! Adapts a reply's JSON Schema to what hosted APIs can enforce. A reply that fits the adapted schema is parsed in the
//! same way as before. This module does not know what the fields mean.

use serde_json::{Map, Value, json};

const BOUNDS: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];

/// Returns the schema with a single object at its root, and with no bounds.
pub fn plain(schema: &Value) -> Value {
    let mut schema = match schema["anyOf"].as_array() {
        Some(variants) => merge_variants(variants),
        None => schema.clone(),
    };
    visit(&mut schema, &|node| node.retain(|name, _| !BOUNDS.contains(&name.as_str())));
    schema
}

/// Returns the [`plain`] schema with every field required. A field that was optional may be null.
pub fn strict(schema: &Value) -> Value {
    let mut schema = plain(schema);
    visit(&mut schema, &require_all_fields);
    schema
}

fn require_all_fields(node: &mut Map<String, Value>) {
    let required = node.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(fields)) = node.get_mut("properties") else { return };
    for (name, field) in fields.iter_mut() {
        if !required.contains(&json!(name)) {
            *field = json!({"anyOf": [field, {"type": "null"}]});
        }
    }
    let names = fields.keys().cloned().collect();
    node.insert("required".to_owned(), names);
}

/// Returns one object that has the fields of all the variants, and requires the fields that every variant requires.
///
/// A model must write fields in the schema's order, so each new field goes after the one before it in its own variant.
fn merge_variants(variants: &[Value]) -> Value {
    let mut fields = Map::new();
    for properties in variants.iter().filter_map(|variant| variant["properties"].as_object()) {
        let mut next_index = 0;
        for (name, field) in properties {
            if let Some(known) = fields.get_mut(name) {
                add_enum_values(known, field);
            } else {
                fields.shift_insert(next_index, name.clone(), field.clone());
            }
            next_index = 1 + fields.keys().position(|known| known == name).unwrap_or(next_index);
        }
    }
    let is_always_required = |name: &&String| {
        variants.iter().all(|variant| variant["required"].as_array().is_some_and(|names| names.contains(&json!(name))))
    };
    let required: Vec<_> = fields.keys().filter(is_always_required).collect();
    json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false})
}

/// If `field` is an enum, adds the values that only `other` has.
fn add_enum_values(field: &mut Value, other: &Value) {
    let Some(Value::Array(values)) = field.get_mut("enum") else { return };
    let Some(other_values) = other["enum"].as_array() else { return };
    let new_values: Vec<_> = other_values.iter().filter(|value| !values.contains(value)).cloned().collect();
    values.extend(new_values);
}

/// Applies `change` to a schema, and then to each schema inside it.
fn visit(schema: &mut Value, change: &dyn Fn(&mut Map<String, Value>)) {
    let Some(node) = schema.as_object_mut() else { return };
    change(node);
    for (keyword, inner) in node {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => {
                for field in fields.values_mut() {
                    visit(field, change);
                }
            }
            ("anyOf", Value::Array(variants)) => {
                for variant in variants {
                    visit(variant, change);
                }
            }
            ("items", item) => visit(item, change),
            _ => {}
        }
    }
}
