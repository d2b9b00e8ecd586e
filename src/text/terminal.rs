//! Keeps text from acting on a terminal: from moving the cursor, changing colours or reordering a line.

use super::{one_line, truncate};

/// Makes text from outside safe to show on one line of a terminal.
pub fn printable(text: &str, limit: usize) -> String {
    truncate(&one_line(&text.replace(is_terminal_control, " ")), limit)
}

/// Writes each control character as `\uXXXX`, apart from tabs and line breaks. JSON keeps its value, because JSON can
/// have such a character only in a string.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        let is_layout = matches!(character, '\t' | '\n') || text[offset..].starts_with("\r\n");
        if is_terminal_control(character) && !is_layout {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn is_terminal_control(c: char) -> bool {
    let sets_direction =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || sets_direction
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::text::fuzz;

    #[test]
    fn escaped_json_has_no_control_and_keeps_its_value() {
        for text in fuzz::texts(500) {
            let value = json!({"text": format!("{text}\u{9b}2J{text}\u{7f}\u{202e}\x1b")});
            let escaped = escape_controls(&value.to_string());
            assert!(!escaped.contains(is_terminal_control), "{escaped:?}");
            assert_eq!(serde_json::from_str::<Value>(&escaped).unwrap(), value);
        }
    }

    #[test]
    fn a_carriage_return_stays_only_at_the_end_of_a_line() {
        assert_eq!(escape_controls("가\r나\r\n\t다\x08\n"), "가\\u000d나\r\n\t다\\u0008\n");
    }
}
