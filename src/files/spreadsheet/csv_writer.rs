//! Writes CSV that Excel opens correctly, and in which no text runs as a formula.

use anyhow::Result;
use csv::{Terminator, WriterBuilder};
use serde_json::Value;

use super::cell::escape_formulas;
use super::columns::columns;

/// Without this mark, Excel does not read Hangul as UTF-8.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Returns CSV with one row for each JSON object, and one column for each key.
pub fn to_csv(rows: &[Value]) -> Result<String> {
    let mut writer = WriterBuilder::new().terminator(Terminator::CRLF).from_writer(Vec::from(BYTE_ORDER_MARK));
    let columns = columns(rows);
    if !columns.is_empty() {
        writer.write_record(&columns)?;
    }
    for row in rows {
        writer.write_record(columns.iter().map(|key| cell(&row[key])))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => escape_formulas(text),
        number => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::spreadsheet::unescape_formulas;
    use crate::text::fuzz;

    #[test]
    fn any_text_comes_back_from_its_cell_and_none_is_a_formula() {
        for text in fuzz::texts(3000) {
            let written = cell(&Value::from(text.as_str()));
            assert!(unescape_formulas(&written) == text && !written.starts_with(['=', '+', '-', '@']), "{text:?}");
        }
    }
}
