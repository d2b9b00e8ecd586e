//! Files for spreadsheets and from them. This one writes CSV that Excel opens as it is, and in which no text is a formula.

mod resaving;
mod time;
pub mod workbook;

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::{Map, Value};

pub use resaving::could_become;
pub use time::WrittenTime;

use crate::text::pattern;

/// From objects, whose keys become columns as they are first met. The byte order mark is what makes Excel read Hangul as UTF-8.
pub fn write(rows: &[Value]) -> Result<String> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::from("\u{feff}"));
    let columns = columns(rows);
    if !columns.is_empty() {
        writer.write_record(&columns)?;
    }
    rows.iter().try_for_each(|row| writer.write_record(columns.iter().map(|key| cell(&row[key]))))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn columns(rows: &[Value]) -> Vec<&String> {
    let mut columns = Vec::new();
    for key in rows.iter().filter_map(Value::as_object).flat_map(Map::keys) {
        columns.extend((!columns.contains(&key)).then_some(key));
    }
    columns
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => guarded(text),
        number => number.to_string(),
    }
}

/// An apostrophe keeps a text from being run. Where `;` separates lists, Excel begins a cell after each of those too.
fn guarded(text: &str) -> String {
    let guard = |piece: &str| if needs_guard(piece) { format!("'{piece}") } else { piece.to_owned() };
    Vec::from_iter(text.split(';').map(guard)).join(";")
}

/// An id that must come back from Excel as it went, where Excel would make `007` a number or `3-1` a date.
pub fn id_as_text(id: &str) -> String {
    if would_be_converted(id) { format!("'{id}") } else { id.to_owned() }
}

/// A cell's text as it was before it was written.
pub fn unguarded(cell: &str) -> String {
    let unguard = |piece| str::strip_prefix(piece, '\'').filter(|text| needs_guard(text)).unwrap_or(piece);
    Vec::from_iter(cell.split(';').map(unguard)).join(";")
}

pub fn id_from_text(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|id| would_be_converted(id)).unwrap_or(cell)
}

fn needs_guard(text: &str) -> bool {
    crate::text::fold(text).trim_start_matches(['\'', '"']).starts_with(['=', '+', '-', '@'])
}

fn would_be_converted(id: &str) -> bool {
    static NUMBER_OR_DATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^'*[0-9][0-9.,:/e+-]*$"));
    static SAFE_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern("^(0|[1-9][0-9]{0,10})$"));
    NUMBER_OR_DATE.is_match(id) && !SAFE_NUMBER.is_match(id)
}

/// Excel shows a long run of digits as `1.23457E+17`, and saves what it shows.
pub fn is_rounded_number(text: &str) -> bool {
    text.contains("E+") && text.parse::<f64>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_from_its_cell_and_none_is_a_formula() {
        for text in crate::text::fuzz::texts(3000) {
            let written = cell(&Value::from(text.as_str()));
            assert!(unguarded(&written) == text && !written.starts_with(['=', '+', '-', '@']), "{text:?}");
        }
    }

    #[test]
    fn no_part_after_a_semicolon_is_a_formula() {
        let written = guarded("a;=1+1; @b;c");
        assert_eq!([&written, &unguarded(&written)], ["a;'=1+1;' @b;c", "a;=1+1; @b;c"]);
    }

    #[test]
    fn only_an_id_that_excel_would_change_is_marked_as_text() {
        let ids = ["007", "3-1", "1e5", "3.10", "123456789012", "'007", "7", "q-1"];
        let written = ids.map(id_as_text);
        assert_eq!(written, ["'007", "'3-1", "'1e5", "'3.10", "'123456789012", "''007", "7", "q-1"]);
        assert_eq!(written.each_ref().map(|cell| id_from_text(cell)), ids);
    }
}
