//! Finds the columns of a table whose rows are JSON objects.

use serde_json::{Map, Value};

/// Returns the objects' keys, in the order in which they first appear.
pub fn columns(rows: &[Value]) -> Vec<&String> {
    let mut columns = Vec::new();
    for key in rows.iter().filter_map(Value::as_object).flat_map(Map::keys) {
        if !columns.contains(&key) {
            columns.push(key);
        }
    }
    columns
}
