//! Normalises and shortens text without breaking Hangul or any other character.

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// Composes Hangul that was saved as separate jamo, as macOS does.
pub fn nfc(text: &str) -> String {
    if text.is_ascii() || is_nfc(text) { text.to_owned() } else { text.nfc().collect() }
}

/// Returns the text on one line, with single spaces.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns the form in which labels are compared. Korean spacing varies freely, so all spaces are removed.
pub fn fold(text: &str) -> String {
    text.nfkc().filter(|c| !c.is_whitespace() && !is_invisible(*c)).flat_map(char::to_lowercase).collect()
}

pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' | '\u{ad}')
}

/// Returns at most `limit` characters, followed by an ellipsis if there were more.
pub fn truncate(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_match_across_forms_and_spacing() {
        let decomposed: String = "서울 특별시".nfd().collect();
        assert_eq!(fold(&decomposed), fold("\u{a0}서울특별시\u{200b}"));
    }

    #[test]
    fn clipping_never_cuts_a_character() {
        assert_eq!(truncate("a가나다", 2), "a가…");
        assert_eq!(truncate("가나", 2), "가나");
    }
}
