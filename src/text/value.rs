//! Compares the values in two texts. A sign, a superscript and a subscript all count as part of a number.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::pattern::pattern;
use super::unicode::{is_invisible, one_line};

/// In a comparable text, this character is a minus sign and `-` is a hyphen.
const MINUS: char = '−';
const ON_BASELINE: &str = "0123456789+-−()";
const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾";
const SUBSCRIPTS: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎";

/// Returns the text of a `sup` or `sub` element, with its leading number in superscript or subscript digits.
pub fn to_super_or_subscript(text: &str, is_superscript: bool) -> String {
    let shifted = |c: char| {
        let index = ON_BASELINE.chars().position(|plain| plain == c)?;
        (if is_superscript { SUPERSCRIPTS } else { SUBSCRIPTS }).chars().nth(index)
    };
    let number = String::from_iter(text.chars().map_while(shifted));
    let rest = String::from_iter(text.chars().skip(number.chars().count()));
    number + &rest
}

/// Returns the text without differences of case, Unicode form, spacing and thousands separators. A space between digits
/// stays, because it separates two numbers.
pub fn comparable(text: &str) -> String {
    let text = one_line(&normalized(&text.replace(is_invisible, "")));
    let chars: Vec<char> = with_signs_marked(&text).to_lowercase().chars().collect();
    (0..chars.len()).filter(|index| is_significant(&chars, *index)).map(|index| chars[index]).collect()
}

/// Returns false for a thousands separator, and for a space that does not separate two numbers.
fn is_significant(chars: &[char], index: usize) -> bool {
    let is_digit = |index: usize| chars.get(index).is_some_and(char::is_ascii_digit);
    let is_separator = |index: usize| matches!(chars.get(index), Some('.' | ','));
    let follows_digit = index > 0 && is_digit(index - 1);
    match chars[index] {
        ' ' if follows_digit => is_digit(index + 1) || (is_separator(index + 1) && is_digit(index + 2)),
        ' ' => index > 1 && is_digit(index - 2) && is_separator(index - 1) && is_digit(index + 1),
        ',' => {
            let three_digits_follow = (1..=3).all(|ahead| is_digit(index + ahead)) && !is_digit(index + 4);
            !(follows_digit && three_digits_follow)
        }
        _ => true,
    }
}

/// Applies NFKC, but keeps numbers apart. NFKC alone would turn 10² into 102, and 1½ into 11⁄2.
fn normalized(text: &str) -> String {
    static JOINED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?<digit>\d)?(?:(?<raised>[⁰¹²³⁴-⁹⁺⁻]+)|(?<lowered>[₀-₉]+)|\p{No})(?<next>\d)?"));
    let keep_apart = |found: &Captures| {
        let digit = found.name("digit").map_or("", |digit| digit.as_str());
        let next = found.name("next").map_or("", |digit| digit.as_str());
        let between = &found[0][digit.len()..found[0].len() - next.len()];
        let joint = match (found.name("raised"), found.name("lowered")) {
            _ if digit.is_empty() => "",
            (Some(_), _) => "^",
            (_, Some(_)) => "_",
            _ => " ",
        };
        let space = if next.is_empty() { "" } else { " " };
        format!("{digit}{joint}{between}{space}{next}")
    };
    JOINED.replace_all(text, keep_apart).nfkc().collect()
}

/// Writes each dash as a minus sign or as a hyphen. A dash before a number is a sign, unless it joins that number to a
/// word or to another number, as in KTX-101 and 3-7.
fn with_signs_marked(text: &str) -> String {
    static DASH: LazyLock<Regex> = LazyLock::new(|| pattern("[-‐‒–−]"));
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[$₩€£¥]?\.?[0-9][0-9.,]*(?<unit> ?(?:°|도|%))?"));
    let marked = |dash: &Captures| {
        let dash = dash.get_match();
        let is_sign =
            NUMBER.captures(&text[dash.end()..]).is_some_and(|number| match text[..dash.start()].chars().next_back() {
                Some('가'..='힣') => number.name("unit").is_some() || dash.as_str().starts_with(MINUS),
                Some(before) => !before.is_alphanumeric() && !")]%".contains(before),
                None => true,
            });
        String::from(if is_sign { MINUS } else { '-' })
    };
    DASH.replace_all(text, marked).into_owned()
}

/// Returns whether `text` contains `part`, other than inside a longer number. Both must be [`comparable`] texts.
pub fn contains_value(text: &str, part: &str) -> bool {
    static NUMBER_BEFORE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[0-9][.^_⁄]?|−[$₩€£¥]?|영하|마이너스)$"));
    // A superscript number with a bracket after it, as in 4,500²⁾, marks a footnote.
    static NUMBER_AFTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[.⁄_]?[0-9]|\^[−+]?[0-9]+(?:[^)0-9]|$))"));
    let begins_number = part.starts_with(|c: char| c.is_ascii_digit());
    let begins_price = part.starts_with(['$', '₩', '€', '£', '¥']);
    let ends_number = part.ends_with(|c: char| c.is_ascii_digit());
    text.match_indices(part).any(|(start, _)| {
        let before = &text[text.floor_char_boundary(start.saturating_sub(16))..start];
        let continues_before =
            (begins_number && NUMBER_BEFORE.is_match(before)) || (begins_price && before.ends_with(MINUS));
        let continues_after = ends_number && NUMBER_AFTER.is_match(&text[start + part.len()..]);
        !continues_before && !continues_after
    })
}

/// Removes a romanisation or Hanja in brackets from a name, so that the name can be looked up in a page. Do not use it
/// to score an answer.
pub fn without_glosses(name: &str) -> String {
    static GLOSS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([가-힣])\s*[(\[][\p{Latin}\p{Han}][\p{Latin}\p{Han}\s,.·&:!'-]+[)\]]"));
    GLOSS.replace_all(name, "$1").into_owned()
}

/// Returns every string in these JSON values, at any depth. Strings are trimmed, and blank ones are skipped.
pub fn strings_in(values: &[Value]) -> impl Iterator<Item = &str> {
    let mut stack = Vec::from_iter(values.iter().rev());
    std::iter::from_fn(move || {
        loop {
            match stack.pop()? {
                Value::String(text) if !text.trim().is_empty() => return Some(text.trim()),
                Value::Array(items) => stack.extend(items.iter().rev()),
                Value::Object(fields) => stack.extend(fields.values().rev()),
                _ => {}
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    fn has(text: &str, part: &str) -> bool {
        contains_value(&comparable(text), &comparable(part))
    }

    #[test]
    fn a_sign_is_part_of_its_number() {
        for negative in ["최저 -7℃", "최저 −7℃", "최저 –7°C", "최저－7℃", "(-7℃)", "-9~-7℃"] {
            assert!(has(negative, "-7℃") && has(negative, "−7") && !has(negative, "7℃"), "{negative}");
        }
        assert!(!has("영하 7℃", "7℃") && !has("7℃", "-7℃") && !has("-$5", "$5") && !has("-$5", "5"));
        for (joined, number) in
            [("KTX-101", "101"), ("3-7호", "7호"), ("2026-05-07", "05-07"), ("- 7℃", "7℃"), ("가-7동", "7동")]
        {
            assert!(has(joined, number) && !has(joined, &format!("-{number}")), "{joined}");
        }
    }

    #[test]
    fn a_raised_or_lowered_digit_is_not_joined_to_the_number_before_it() {
        assert!(has("10⁶마리", "10^6") && has("84㎡", "84m²") && has("84m²", "84m2") && has("H₂O", "H2O"));
        assert!(has("4,500²⁾명", "4500") && has("4,500①", "4500") && has("10⁻³", "10^-3"));
        for (text, part) in [
            ("10⁶", "106"),
            ("10⁶", "10"),
            ("10⁶", "6"),
            ("101₂", "1012"),
            ("4,500²⁾", "45002"),
            ("1½", "11"),
            ("①2", "12"),
        ] {
            assert!(!has(text, part), "{text} and {part}");
        }
        assert_eq!([to_super_or_subscript("-3", true), to_super_or_subscript("2진", false)], ["⁻³", "₂진"]);
    }

    #[test]
    fn any_text_contains_itself() {
        for text in fuzz::texts(2000).chain(fuzz::damaged(&["-1,200.5² ~ 영하 3½"], 2000)) {
            assert!(has(&text, &text), "{text:?}");
        }
    }
}
