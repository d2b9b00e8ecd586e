//! Compares the values in two texts. A sign and a raised or lowered digit are part of a number.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use crate::text::{is_invisible, one_line, pattern};

/// In a comparable text, a sign is this and a hyphen is `-`.
const MINUS: char = '−';
const ON_BASELINE: &str = "0123456789+-−()";
const RAISED: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾";
const LOWERED: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎";

/// The text of a `sup` or a `sub`, with a number at its start in raised or lowered digits.
pub fn off_baseline(text: &str, is_raised: bool) -> String {
    let moved = |c: char| {
        let index = ON_BASELINE.chars().position(|plain| plain == c)?;
        (if is_raised { RAISED } else { LOWERED }).chars().nth(index)
    };
    let number = String::from_iter(text.chars().map_while(moved));
    let rest = String::from_iter(text.chars().skip(number.chars().count()));
    number + &rest
}

/// Drops case, Unicode form, spacing and thousands separators. A space between digits stays, since it parts two numbers.
pub fn comparable(text: &str) -> String {
    let text = one_line(&normalized(&text.replace(is_invisible, "")));
    let chars: Vec<char> = with_signs_marked(&text).to_lowercase().chars().collect();
    let digit = |index: usize| chars.get(index).is_some_and(char::is_ascii_digit);
    let mark = |index: usize| matches!(chars.get(index), Some('.' | ','));
    let kept = chars.iter().enumerate().filter(|&(index, c)| {
        let follows_digit = index > 0 && digit(index - 1);
        match c {
            ' ' if follows_digit => digit(index + 1) || (mark(index + 1) && digit(index + 2)),
            ' ' => index > 1 && digit(index - 2) && mark(index - 1) && digit(index + 1),
            ',' => !(follows_digit && (1..=3).all(|ahead| digit(index + ahead)) && !digit(index + 4)),
            _ => true,
        }
    });
    kept.map(|(_, c)| c).collect()
}

/// NFKC, which by itself would turn 10² into 102, and 1½ into 11⁄2.
fn normalized(text: &str) -> String {
    static JOINED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?<digit>\d)?(?:(?<raised>[⁰¹²³⁴-⁹⁺⁻]+)|(?<lowered>[₀-₉]+)|\p{No})(?<next>\d)?"));
    let apart = |found: &Captures| {
        let [digit, next] = ["digit", "next"].map(|name| found.name(name).map_or("", |digit| digit.as_str()));
        let between = &found[0][digit.len()..found[0].len() - next.len()];
        let joint = match (found.name("raised"), found.name("lowered")) {
            _ if digit.is_empty() => "",
            (Some(_), _) => "^",
            (_, Some(_)) => "_",
            _ => " ",
        };
        format!("{digit}{joint}{between}{}{next}", if next.is_empty() { "" } else { " " })
    };
    JOINED.replace_all(text, apart).nfkc().collect()
}

/// A dash before a number is a sign unless it joins that number to a word or to another number, as in KTX-101 and 3-7.
fn with_signs_marked(text: &str) -> String {
    static DASH: LazyLock<Regex> = LazyLock::new(|| pattern("[-‐‒–−]"));
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[$₩€£¥]?\.?[0-9][0-9.,]*(?<unit> ?(?:°|도|%))?"));
    let marked = |dash: &Captures| {
        let place = dash.get_match();
        let is_sign = NUMBER.captures(&text[place.end()..]).is_some_and(|number| {
            match text[..place.start()].chars().next_back() {
                Some('가'..='힣') => number.name("unit").is_some() || place.as_str().starts_with(MINUS),
                Some(before) => !before.is_alphanumeric() && !")]%".contains(before),
                None => true,
            }
        });
        String::from(if is_sign { MINUS } else { '-' })
    };
    DASH.replace_all(text, marked).into_owned()
}

/// Whether `part` is in `text`, other than as a piece of a longer number. Both should be `comparable`.
pub fn holds(text: &str, part: &str) -> bool {
    static NUMBER_BEFORE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[0-9][.^_⁄]?|−[$₩€£¥]?|영하|마이너스)$"));
    // A raised number with a bracket after it, as in 4,500²⁾, marks a footnote.
    static NUMBER_AFTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[.⁄_]?[0-9]|\^[−+]?[0-9]+(?:[^)0-9]|$))"));
    let begins_number = part.starts_with(|c: char| c.is_ascii_digit());
    let begins_price = part.starts_with(['$', '₩', '€', '£', '¥']);
    let ends_number = part.ends_with(|c: char| c.is_ascii_digit());
    text.match_indices(part).any(|(start, _)| {
        let before = &text[text.floor_char_boundary(start.saturating_sub(16))..start];
        let runs_back = begins_number && NUMBER_BEFORE.is_match(before) || begins_price && before.ends_with(MINUS);
        let runs_on = ends_number && NUMBER_AFTER.is_match(&text[start + part.len()..]);
        !runs_back && !runs_on
    })
}

/// A name without a romanisation or Hanja in brackets, for looking it up in a page. It is no test of an answer.
pub fn without_glosses(name: &str) -> String {
    static GLOSS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([가-힣])\s*[(\[][\p{Latin}\p{Han}][\p{Latin}\p{Han}\s,.·&:!'-]+[)\]]"));
    GLOSS.replace_all(name, "$1").into_owned()
}

/// Every text inside notes of any shape.
pub fn leaves(values: &[Value]) -> impl Iterator<Item = &str> {
    let mut waiting = Vec::from_iter(values.iter().rev());
    std::iter::from_fn(move || {
        loop {
            match waiting.pop()? {
                Value::String(text) if !text.trim().is_empty() => return Some(text.trim()),
                Value::Array(items) => waiting.extend(items.iter().rev()),
                Value::Object(fields) => waiting.extend(fields.values().rev()),
                _ => {}
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(text: &str, part: &str) -> bool {
        holds(&comparable(text), &comparable(part))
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
        assert_eq!([off_baseline("-3", true), off_baseline("2진", false)], ["⁻³", "₂진"]);
    }

    #[test]
    fn any_text_holds_itself() {
        for text in crate::text::fuzz::texts(2000).chain(crate::text::fuzz::damaged(&["-1,200.5² ~ 영하 3½"], 2000))
        {
            assert!(has(&text, &text), "{text:?}");
        }
    }
}
