//! What a spreadsheet does to a cell that no one has touched, so that this is not taken for a person's change.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{fold, one_line, pattern};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Whether opening a sheet and saving it again could have made `cell` of `original`.
pub fn could_become(original: &str, cell: &str) -> bool {
    let is_failed_formula = super::needs_guard(original) && cell.starts_with('#') && cell.ends_with(['?', '!']);
    let is_flag = [["true", "참"], ["false", "거짓"]]
        .iter()
        .any(|words| [original, cell].iter().all(|text| words.iter().any(|word| text.eq_ignore_ascii_case(word))));
    original == cell
        || is_failed_formula
        || is_flag
        || is_same_number(original, cell)
        || is_same_date(original, cell)
        || is_same_in_cp949(original, cell)
}

/// Korean Excel saves CSV as CP949. A character that this lacks becomes `?`, two of them, or one that is like it.
fn is_same_in_cp949(original: &str, cell: &str) -> bool {
    let is_lost = |c: char| !c.is_ascii() && encoding_rs::EUC_KR.encode(c.encode_utf8(&mut [0; 4])).2;
    if !original.contains(is_lost) {
        return one_line(original) == one_line(cell);
    }
    let part = |c: char| match c {
        c if is_lost(c) => format!(r"(?:{c}|&#[0-9]+;|\?\?|[ -~·―])?"),
        c if c.is_whitespace() => r"\s*".to_owned(),
        c => regex::escape(&c.to_string()),
    };
    let source = format!("^{}$", String::from_iter(original.chars().map(part)));
    Regex::new(&source).is_ok_and(|saved| saved.is_match(cell))
}

/// `007` becomes `7`, `1,000` becomes `1000`, and a long number is rounded to `1.23457E+17`.
fn is_same_number(original: &str, cell: &str) -> bool {
    let Some((before, after)) = number(original).zip(number(cell)) else { return false };
    let tolerance = match before {
        _ if super::is_rounded_number(cell) => 1e-5,
        // Excel shows about ten digits of a fraction, and keeps fifteen of a whole number.
        fraction if fraction.fract() != 0.0 => 1e-8,
        long if long.abs() >= 1e15 => 1e-14,
        _ => 0.0,
    };
    (before - after).abs() <= before.abs() * tolerance
}

fn number(text: &str) -> Option<f64> {
    static MIXED_FRACTION: LazyLock<Regex> = LazyLock::new(|| pattern("^([0-9]+) ([0-9]+)/([1-9][0-9]*)$"));
    if let Some(found) = MIXED_FRACTION.captures(text) {
        let [whole, above, below] = found.extract().1.map(|digits| digits.parse::<f64>().ok());
        return Some(whole? + above? / below?);
    }
    let text = fold(text).replace([',', '₩', '$', '\\'], "");
    let value = match (text.strip_suffix('%'), text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'))) {
        (Some(percent), _) => percent.parse::<f64>().ok()? / 100.0,
        (_, Some(negative)) => -negative.parse::<f64>().ok()?,
        _ => text.parse().ok()?,
    };
    value.is_finite().then_some(value)
}

/// `3-4` becomes `03월 04일`, `4-Mar`, `2027-03-04`, or the number of that day.
fn is_same_date(original: &str, cell: &str) -> bool {
    static DATE_OR_TIME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(\d{1,4}|[-/:.,년월일시분초]|오[전후]|[ap]m|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)+$")
    });
    static CONVERTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[월초:a-z]|\d{4}\D|\D\d{4}|^\d\d/\d\d/\d\d$"));
    let is_date =
        |text: &str| DATE_OR_TIME.is_match(&fold(text)) && number(text).is_none() && numbers_in(text).len() > 1;
    if !is_date(original) {
        return false;
    } else if let Some(serial) = number(cell) {
        let is_time = original.contains(':') && (0.0..1.0).contains(&serial);
        return is_time
            || super::time::of_serial(serial)
                .is_some_and(|day| is_same_date(original, &day.to_string().replace('T', " ")));
    }
    let (mut after, has_half_days) = (
        numbers_in(cell),
        ["오전", "오후", "am", "pm"].iter().any(|half| fold(&format!("{original}{cell}")).contains(half)),
    );
    // A month without a day gets the first, and a day without a year gets this one.
    let is_kept = |before: u32| {
        let is_it = |now: &u32| {
            *now == before
                || (*now > 1900 || before > 1900) && now % 100 == before % 100
                || has_half_days && now % 12 == before % 12
        };
        after.iter().position(is_it).map(|place| after.remove(place)).is_some()
    };
    is_date(cell) && CONVERTED.is_match(&fold(cell)) && numbers_in(original).into_iter().all(is_kept)
}

/// A month's name counts as its number.
fn numbers_in(text: &str) -> Vec<u32> {
    let text = text.to_lowercase();
    let month = MONTHS.iter().zip(1..).find_map(|(name, number)| text.contains(name).then_some(number));
    month
        .into_iter()
        .chain(text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_saving_does_is_no_change() {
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
                assert!(could_become(original, cell), "{original} {cell}");
            }
        }
    }

    #[test]
    fn what_a_person_does_is_one() {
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
            assert!(!could_become(original, cell), "{original} {cell}");
        }
    }

    #[test]
    fn any_text_is_known_again_in_cp949_and_not_with_a_word_added() {
        for text in crate::text::fuzz::texts(300) {
            let saved = encoding_rs::EUC_KR.decode(&encoding_rs::EUC_KR.encode(&text).0).0.into_owned();
            assert!(could_become(&text, &saved) && !could_become(&text, &format!("{saved} 고침")), "{text:?}");
        }
    }
}
