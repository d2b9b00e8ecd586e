//! Escapes a cell's text so that a spreadsheet neither runs nor converts it, and undoes those escapes.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{fold, pattern};

/// Puts an apostrophe before a text that would run as a formula. In locales where `;` separates lists, Excel also
/// begins a cell after each `;`, so each part is escaped.
pub fn escape_formulas(text: &str) -> String {
    let escape = |piece: &str| if looks_like_formula(piece) { format!("'{piece}") } else { piece.to_owned() };
    Vec::from_iter(text.split(';').map(escape)).join(";")
}

/// Escapes an id that Excel would convert: it would make `007` a number, and `3-1` a date.
pub fn id_as_text(id: &str) -> String {
    if would_be_converted(id) { format!("'{id}") } else { id.to_owned() }
}

/// Returns a cell's text without the apostrophes that [`escape_formulas`] added.
pub fn unescape_formulas(cell: &str) -> String {
    let unescape = |piece| str::strip_prefix(piece, '\'').filter(|text| looks_like_formula(text)).unwrap_or(piece);
    Vec::from_iter(cell.split(';').map(unescape)).join(";")
}

/// Returns an id without the apostrophe that [`id_as_text`] added.
pub fn id_from_text(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|id| would_be_converted(id)).unwrap_or(cell)
}

pub fn looks_like_formula(text: &str) -> bool {
    fold(text).trim_start_matches(['\'', '"']).starts_with(['=', '+', '-', '@'])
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
    fn no_part_after_a_semicolon_is_a_formula() {
        let written = escape_formulas("a;=1+1; @b;c");
        assert_eq!([&written, &unescape_formulas(&written)], ["a;'=1+1;' @b;c", "a;=1+1; @b;c"]);
    }

    #[test]
    fn only_an_id_that_excel_would_change_is_marked_as_text() {
        let ids = ["007", "3-1", "1e5", "3.10", "123456789012", "'007", "7", "q-1"];
        let written = ids.map(id_as_text);
        assert_eq!(written, ["'007", "'3-1", "'1e5", "'3.10", "'123456789012", "''007", "7", "q-1"]);
        assert_eq!(written.each_ref().map(|cell| id_from_text(cell)), ids);
    }
}
