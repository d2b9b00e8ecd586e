//! Recognises the changes that a spreadsheet makes to an untouched cell, so that they are not mistaken for a
//! person's edits.

use std::sync::LazyLock;

use encoding_rs::EUC_KR;
use regex::Regex;

use super::cell::{is_rounded_number, looks_like_formula};
use super::time::date_from_serial;
use crate::text::{fold, one_line, pattern};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Returns whether opening a sheet and saving it again could have turned `original` into `cell`.
pub fn could_be_resaved_as(original: &str, cell: &str) -> bool {
    let is_failed_formula = || cell.starts_with('#') && cell.ends_with(['?', '!']) && looks_like_formula(original);
    original == cell
        || is_failed_formula()
        || parse_boolean(original).is_some_and(|value| parse_boolean(cell) == Some(value))
        || is_same_number(original, cell)
        || is_same_date(original, cell)
        || is_same_in_cp949(original, cell)
}

pub(super) fn parse_boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "참" => Some(true),
        "false" | "거짓" => Some(false),
        _ => None,
    }
}

pub(super) fn is_lost_in_cp949(c: char) -> bool {
    let (_, _, is_unmappable) = EUC_KR.encode(c.encode_utf8(&mut [0; 4]));
    is_unmappable
}

/// Korean Excel saves CSV as CP949. A character that CP949 lacks becomes `?`, `??` or a similar character.
fn is_same_in_cp949(original: &str, cell: &str) -> bool {
    if !original.contains(is_lost_in_cp949) {
        return one_line(original) == one_line(cell);
    }
    // Building a pattern is slow, so a cell that lacks one of the other characters is ruled out first.
    let mut rest_of_cell = cell.chars();
    let mut kept = original.chars().filter(|c| !c.is_whitespace() && !is_lost_in_cp949(*c));
    if !kept.all(|c| rest_of_cell.any(|other| other == c)) {
        return false;
    }
    let saved_forms = |c: char| match c {
        c if is_lost_in_cp949(c) => format!(r"(?:{c}|&#[0-9]+;|\?\?|[ -~·―])?"),
        c if c.is_whitespace() => r"\s*".to_owned(),
        c => regex::escape(&c.to_string()),
    };
    let source = format!("^{}$", String::from_iter(original.chars().map(saved_forms)));
    Regex::new(&source).is_ok_and(|saved| saved.is_match(cell))
}

/// `007` becomes `7`, `1,000` becomes `1000`, and a long number is rounded to `1.23457E+17`.
fn is_same_number(original: &str, cell: &str) -> bool {
    let Some(before) = parse_number(original) else { return false };
    let Some(after) = parse_number(cell) else { return false };
    let tolerance = match before {
        _ if is_rounded_number(cell) => 1e-5,
        // Excel shows about ten digits of a fraction, and keeps fifteen of a whole number.
        fraction if fraction.fract() != 0.0 => 1e-8,
        long if long.abs() >= 1e15 => 1e-14,
        _ => 0.0,
    };
    (before - after).abs() <= before.abs() * tolerance
}

pub(super) fn parse_number(text: &str) -> Option<f64> {
    static MIXED_FRACTION: LazyLock<Regex> = LazyLock::new(|| pattern("^([0-9]+) ([0-9]+)/([1-9][0-9]*)$"));
    if let Some(found) = MIXED_FRACTION.captures(text) {
        let [whole, numerator, denominator] = found.extract().1.map(|digits| digits.parse::<f64>().ok());
        return Some(whole? + numerator? / denominator?);
    }
    let text = fold(text).replace([',', '₩', '$', '\\'], "");
    let value = if let Some(percent) = text.strip_suffix('%') {
        percent.parse::<f64>().ok()? / 100.0
    } else if let Some(negative) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
        -negative.parse::<f64>().ok()?
    } else {
        text.parse().ok()?
    };
    value.is_finite().then_some(value)
}

/// `3-4` becomes `03월 04일`, `4-Mar`, `2027-03-04`, or that day's serial number.
fn is_same_date(original: &str, cell: &str) -> bool {
    static CONVERTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[월초:a-z]|\d{4}\D|\D\d{4}|^\d\d/\d\d/\d\d$"));
    if !is_date_or_time(original) {
        return false;
    }
    if let Some(serial) = parse_number(cell) {
        let is_time_of_day = original.contains(':') && (0.0..1.0).contains(&serial);
        let written_out = date_from_serial(serial).map(|day| day.to_string().replace('T', " "));
        return is_time_of_day || written_out.is_some_and(|day| is_same_date(original, &day));
    }
    is_date_or_time(cell) && CONVERTED.is_match(&fold(cell)) && keeps_every_number(original, cell)
}

pub(super) fn is_date_or_time(text: &str) -> bool {
    static DATE_OR_TIME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(\d{1,4}|[-/:.,년월일시분초]|오[전후]|[ap]m|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)+$")
    });
    DATE_OR_TIME.is_match(&fold(text)) && parse_number(text).is_none() && numbers_in(text).len() > 1
}

/// Returns whether each number of the original date is still in the cell. The cell may have more, because a spreadsheet
/// adds the first day to a month, and the current year to a day.
fn keeps_every_number(original: &str, cell: &str) -> bool {
    let has_am_or_pm = has_am_or_pm(original) || has_am_or_pm(cell);
    let is_same = |before: u32, after: u32| {
        let is_same_year = (after > 1900 || before > 1900) && after % 100 == before % 100;
        let is_same_hour = has_am_or_pm && after % 12 == before % 12;
        after == before || is_same_year || is_same_hour
    };
    let mut unmatched = numbers_in(cell);
    for before in numbers_in(original) {
        let Some(index) = unmatched.iter().position(|after| is_same(before, *after)) else { return false };
        unmatched.remove(index);
    }
    true
}

pub(super) fn has_am_or_pm(text: &str) -> bool {
    let text = fold(text);
    ["오전", "오후", "am", "pm"].iter().any(|word| text.contains(word))
}

/// Returns the numbers in a date or a time. A month's name counts as its number.
pub(super) fn numbers_in(text: &str) -> Vec<u32> {
    let text = text.to_lowercase();
    let month = MONTHS.iter().zip(1..).find_map(|(name, number)| text.contains(name).then_some(number));
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    month.into_iter().chain(numbers).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    #[test]
    fn a_conversion_by_the_spreadsheet_is_not_an_edit() {
        for (original, cells) in [
            (
                "3-4",
                &["03월 04일", "3월 4일", "4-Mar", "2027-03-04", "2027. 3. 4.", "3/4/2027", "03/04/27", "46450"][..],
            ),
            ("2027-3", &["Mar-27", "2027-03-01", "2027년 3월"]),
            ("13:05", &["1:05 PM", "오후 1:05:00", "1899-12-31 13:05:00", "13시 05분 0초", "0.545138889"]),
            ("1 1/2", &["1.5"]),
            ("참", &["true"]),
            ("007", &["7", "7.0"]),
            ("1,000", &["1000"]),
            ("50%", &["0.5", "50.00%"]),
            ("(3)", &["-3"]),
            ("3020260512004714", &["3.02026E+15", "3020260512004710"]),
            ("true", &["TRUE"]),
            ("-필터 누락", &["#NAME?"]),
            ("가격 — 틀림 😀", &["가격 ? 틀림 ??", "가격 - 틀림 ?", "가격 &#8212; 틀림 &#128512;"]),
            ("café\u{a0}메뉴 ✔\u{fe0f}", &["caf??메뉴 ??", "cafe 메뉴 ?"]),
            ("한 줄\n두 줄", &["한 줄 두 줄"]),
        ] {
            for cell in cells {
                assert!(could_be_resaved_as(original, cell), "{original} {cell}");
            }
        }
    }

    #[test]
    fn a_change_by_a_person_is_an_edit() {
        for (original, cell) in [
            ("3-4", "03월 05일"),
            ("3-4", "3-4-5"),
            ("3-4", "46451"),
            ("3-4", ""),
            ("7", "8"),
            ("123456789012", "123456789013"),
            ("가격 — 틀림", "가격 ? 맞음"),
            ("틀림", "틀림?"),
            ("loks", "looks"),
            ("😀", "좋음"),
        ] {
            assert!(!could_be_resaved_as(original, cell), "{original} {cell}");
        }
    }

    #[test]
    fn any_text_is_recognised_in_cp949_but_not_with_a_word_added() {
        for text in fuzz::texts(300) {
            let saved = EUC_KR.decode(&EUC_KR.encode(&text).0).0.into_owned();
            assert!(
                could_be_resaved_as(&text, &saved) && !could_be_resaved_as(&text, &format!("{saved} 고침")),
                "{text:?}"
            );
        }
    }
}
