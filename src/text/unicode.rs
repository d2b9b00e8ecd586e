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

/// Returns the length to which long texts must be cut, so that all fit. The room that short texts do not use goes to
/// the long ones.
pub fn even_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_texts_share_what_short_ones_leave() {
        assert_eq!(even_share(vec![900, 100, 5000], 1000), 450);
        assert_eq!(even_share(vec![900, 100], 1000), usize::MAX);
    }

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
