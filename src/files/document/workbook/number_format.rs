//! Writes a cell's number as Korean Excel shows it. `ssfmt` applies the format, and this module adds what is Korean.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use ssfmt::{DateSystem, FormatOptions, Locale, NumberFormat};

use crate::text::{one_line, pattern};

const LONG_DATE: &str = r#"yyyy"년" m"월" d"일" aaaa"#;
const LONG_TIME: &str = "[$-412]AM/PM h:mm:ss";

/// Formats the numbers of one workbook.
pub struct NumberFormatter {
    date_system: DateSystem,
    /// Each code is parsed once. It has `None` for one that cannot be parsed.
    formats: HashMap<String, Option<(NumberFormat, FormatOptions)>>,
}

impl NumberFormatter {
    pub fn new(counts_from_1904: bool) -> Self {
        let date_system = if counts_from_1904 { DateSystem::Date1904 } else { DateSystem::Date1900 };
        Self { date_system, formats: HashMap::new() }
    }

    /// `code` is the workbook's own code for the format with this id, if it has one. A number that its format cannot
    /// show is given plain.
    pub fn format(&mut self, number: f64, id: u32, code: Option<&str>) -> String {
        let code = code.or_else(|| built_in_code(id)).unwrap_or("General");
        let parsed =
            self.formats.entry(code.to_owned()).or_insert_with(|| unless_panic(|| parse(code, self.date_system)));
        // Excel keeps 15 digits, so that 0.1 + 0.2 is 0.3.
        let number = format!("{number:.14e}").parse().unwrap_or(number);
        let apply = |(format, options): &(NumberFormat, _)| format.try_format(nudged(number, code), options).ok();
        let shown = unless_panic(|| parsed.as_ref().and_then(apply));
        shown.map_or_else(|| number.to_string(), |shown| without_negative_zero(one_line(&shown)))
    }
}

/// `ssfmt` panics on some odd codes, and one cell's format must not cost the whole workbook.
fn unless_panic<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok().flatten()
}

/// Moves a number away from zero by less than Excel can show. `ssfmt` would otherwise round 1.005 down, as its binary
/// form is a little less, and would cut a whole number off where it must round it to thousands.
fn nudged(number: f64, code: &str) -> f64 {
    static IN_THOUSANDS: LazyLock<Regex> = LazyLock::new(|| pattern("[0#],+([^0#?,]|$)"));
    // The move would show in the decimals of a larger number.
    let is_rounded = (number.fract() != 0.0 && number.abs() < 1e10) || IN_THOUSANDS.is_match(code);
    if is_rounded && !code.contains("[<") && !code.contains("[=") {
        number * (1.0 + 2.0 * f64::EPSILON)
    } else {
        number
    }
}

fn without_negative_zero(shown: String) -> String {
    let is_zero = shown.contains('0') && !shown.contains(|c| ('1'..='9').contains(&c));
    shown.strip_prefix('-').filter(|_| is_zero).map_or_else(|| shown.clone(), str::to_owned)
}

/// Returns the codes that differ in Korean Excel, which are in section 18.8.30 of ECMA-376, and else the usual ones.
fn built_in_code(id: u32) -> Option<&'static str> {
    Some(match id {
        5 | 6 => r##""₩"#,##0;-"₩"#,##0"##,
        7 | 8 => r##""₩"#,##0.00;-"₩"#,##0.00"##,
        14 | 34 | 35 | 52 | 53 | 55 | 56 => "yyyy-mm-dd",
        22 => "yyyy-mm-dd h:mm",
        27 | 36 | 50 | 57 => r#"yyyy"年" mm"月" dd"日""#,
        28 | 29 | 51 | 54 | 58 => "mm-dd",
        30 => "mm-dd-yy",
        31 => r#"yyyy"년" mm"월" dd"일""#,
        32 => r#"h"시" mm"분""#,
        33 => r#"h"시" mm"분" ss"초""#,
        37 | 38 => "#,##0;-#,##0",
        39 | 40 => "#,##0.00;-#,##0.00",
        41 => r#"#,##0;-#,##0;"-""#,
        42 => r##""₩"#,##0;-"₩"#,##0;"₩-""##,
        43 => r#"#,##0.00;-#,##0.00;"-""#,
        44 => r##""₩"#,##0.00;-"₩"#,##0.00;"₩-""##,
        _ => return ssfmt::format_code_from_id(id),
    })
}

fn parse(code: &str, date_system: DateSystem) -> Option<(NumberFormat, FormatOptions)> {
    /// Finds texts in quotes and escaped characters, so that they stay, and then the parts that must change.
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)"[^"]*"|\\.|G/표준|\[DBNum\d\]|a{3,4}"#));
    // With these two marks, Excel uses the system's format in place of the code.
    let code = match code.to_uppercase() {
        upper if upper.contains("[$-F800]") || upper.contains("[$-X-SYSDATE]") => LONG_DATE,
        upper if upper.contains("[$-F400]") || upper.contains("[$-X-SYSTIME]") => LONG_TIME,
        _ => code,
    };
    if code.eq_ignore_ascii_case("General") || code == "@" {
        return None;
    }
    let in_english = |part: &Captures| match part[0].to_lowercase().as_str() {
        "aaa" | "aaaa" => "d".repeat(part[0].len()),
        "g/표준" => "General".to_owned(),
        numerals if numerals.starts_with("[dbnum") => String::new(),
        _ => part[0].to_owned(),
    };
    let is_korean = ["aaa", "-412]", "ko-kr"].iter().any(|mark| code.to_lowercase().contains(mark));
    let locale = if is_korean { korean_locale() } else { Locale::en_us() };
    Some((NumberFormat::parse(&PART.replace_all(code, in_english)).ok()?, FormatOptions { date_system, locale }))
}

fn korean_locale() -> Locale {
    Locale {
        am_string: "오전",
        pm_string: "오후",
        day_names_short: ["일", "월", "화", "수", "목", "금", "토"],
        day_names_full: ["일요일", "월요일", "화요일", "수요일", "목요일", "금요일", "토요일"],
        ..Locale::en_us()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    const CASES: [(f64, &str, &str); 23] = [
        (-0.04, "0.0", "0.0"),
        (1_234_567.0, r#"#,##0"원""#, "1,234,567원"),
        (1_234_567.0, r#"#,##0,"천원""#, "1,235천원"),
        (1_234_567.0, r"#,##0\원", "1,234,567원"),
        (50_000.0, r#"_-"₩"* #,##0_-;\-"₩"* #,##0_-;_-"₩"* "-"_-;_-@_-"#, "₩50,000"),
        (0.0, r#"_-* #,##0_-;\-* #,##0_-;_-* "-"_-;_-@_-"#, "-"),
        (50_000.0, "[$₩-412]#,##0", "₩50,000"),
        (-1200.0, "#,##0;[Red]△#,##0", "△1,200"),
        (0.1234, "0.0%", "12.3%"),
        (0.1 + 0.2, "General", "0.3"),
        (2.675, "0.00", "2.68"),
        (1.005, "0.00", "1.01"),
        (3.0, r#"General"명""#, "3명"),
        (123.0, "00000", "00123"),
        (1_012_345_678.0, r"000\-0000\-0000", "010-1234-5678"),
        (45658.0, r#"yyyy"년" m"월" d"일""#, "2025년 1월 1일"),
        (45658.0, "yyyy년 m월 d일", "2025년 1월 1일"),
        (45658.0, r"yyyy\-mm\-dd\(aaa\)", "2025-01-01(수)"),
        (45658.0, "yyyy.mm.dd.", "2025.01.01."),
        (45658.0, r"[$-F800]dddd\,\ mmmm\ dd\,\ yyyy", "2025년 1월 1일 수요일"),
        (45658.6, "[$-412]AM/PM h:mm", "오후 2:24"),
        (1.5, "[h]:mm", "36:00"),
        (12345.0, "[DBNum4][$-412]General", "12345"),
    ];

    #[test]
    fn numbers_look_as_they_do_in_korean_excel() {
        let mut formatter = NumberFormatter::new(false);
        let shown = CASES.map(|(number, code, _)| formatter.format(number, 164, Some(code)));
        assert_eq!(shown, CASES.map(|(_, _, expected)| expected));
        assert_eq!(formatter.format(45658.0, 31, None), "2025년 01월 01일");
        assert_eq!(NumberFormatter::new(true).format(44196.0, 14, None), "2025-01-01");
    }

    #[test]
    fn a_damaged_code_gives_a_short_line() {
        let mut formatter = NumberFormatter::new(false);
        for code in fuzz::damaged(&CASES.map(|(_, code, _)| code), 2000) {
            for number in [0.0, -1.5, 45658.6, 1e18] {
                let shown = formatter.format(number, 164, Some(&code));
                assert!(shown.len() < 1000 && !shown.contains('\n'), "{code}");
            }
        }
    }
}
