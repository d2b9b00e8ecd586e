//! CSV that Excel opens as it is, and in which no text is a formula.

use anyhow::Result;
use serde_json::{Map, Value};

/// From objects, whose keys become columns as they are first met. The byte order mark is what makes Excel read Hangul as UTF-8.
pub fn write(rows: &[Value]) -> Result<String> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::from("\u{feff}"));
    let mut columns = Vec::new();
    for key in rows.iter().filter_map(Value::as_object).flat_map(Map::keys) {
        columns.extend((!columns.contains(&key)).then_some(key));
    }
    if !columns.is_empty() {
        writer.write_record(&columns)?;
    }
    rows.iter().try_for_each(|row| writer.write_record(columns.iter().map(|key| cell(&row[key]))))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// An apostrophe keeps a text from being run.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if needs_guard(text) => format!("'{text}"),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    }
}

/// A cell's text as it was before it was written.
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell)
}

fn needs_guard(text: &str) -> bool {
    crate::text::fold(text).trim_start_matches('\'').starts_with(['=', '+', '-', '@'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_from_its_cell_and_none_is_a_formula() {
        for text in crate::fuzz::texts(3000) {
            let written = cell(&Value::from(text.as_str()));
            assert!(unguarded(&written) == text && !written.starts_with(['=', '+', '-', '@']), "{text:?}");
        }
    }
}
