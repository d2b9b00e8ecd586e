//! Works a draft's calculation out, since a proposer's own arithmetic would otherwise become a gold answer.

use std::sync::LazyLock;

use jiff::civil::Date;
use jiff::{Span, Unit};
use regex::Regex;

use crate::text::pattern;
use crate::text::value::comparable;

static OPERAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9]{4}-[0-9]{2}-[0-9]{2})|[0-9]+(?:\.[0-9]+)?"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+(?:\.[0-9]+)?"));
/// For counting both ends, for a mean of two, and for units.
const CONSTANTS: [f64; 8] = [1.0, 2.0, 7.0, 12.0, 24.0, 60.0, 100.0, 1000.0];
const EPOCH: Date = Date::constant(2000, 1, 1);

/// Dates count as days. The error is in words for the proposer.
pub fn check(written: &str, answer: &str, quotes: &str, question: &str) -> Result<(), String> {
    let written = comparable(written.split('=').next().unwrap_or_default()).replace('×', "*").replace('÷', "/");
    let (quoted, asked) = (numbers(quotes), numbers(question));
    let (mut expression, mut rest, mut dates, mut is_grounded) = (String::new(), 0, 0, false);
    for found in OPERAND.captures_iter(&written) {
        let (operand, date) = (found.get_match(), found.get(1).map(|date| date.as_str().parse::<Date>()));
        let date = date.transpose().map_err(|_| format!("{} is not a date", operand.as_str()))?;
        let parts = date.map_or_else(|| numbers(operand.as_str()), |date| vec![date.month().into(), date.day().into()]);
        let is_in = |known: &[f64]| known.windows(parts.len().max(1)).any(|run| run == parts);
        // A page often leaves the year to another sentence, or to the question.
        let has_year =
            date.is_none_or(|date| quoted.iter().chain(&asked).any(|number| *number == f64::from(date.year())));
        if !has_year || !(is_in(&quoted) || is_in(&asked) || (date.is_none() && is_in(&CONSTANTS))) {
            return Err(format!(
                "the calculation uses {}, which is not in a quote or the question, in digits",
                operand.as_str()
            ));
        }
        let days = date.and_then(|date| EPOCH.until((Unit::Day, date)).ok()).map(|span| f64::from(span.get_days()));
        expression +=
            &format!("{}({:?})", &written[rest..operand.start()], days.or(parts.first().copied()).unwrap_or_default());
        (rest, dates, is_grounded) =
            (operand.end(), dates + usize::from(date.is_some()), is_grounded || is_in(&quoted));
    }
    let value = evaluate(&(expression + &written[rest..])).filter(|_| is_grounded);
    let value = value
        .ok_or("the calculation must be only numbers from the quotes, dates as 2026-05-07, + - * / // and brackets")?;
    let (given, date) = (numbers(answer), Span::new().try_days(value as i64).and_then(|days| EPOCH.checked_add(days)));
    let (is_right, result) = match (date.ok().filter(|_| dates == 1), &given[..]) {
        (Some(date), _) => {
            let parts = [f64::from(date.year()), date.month().into(), date.day().into()];
            (given == parts || given == parts[1..], date.to_string())
        }
        (None, [number]) => (is_rounded(value, *number, answer), value.to_string()),
        (None, _) => (false, value.to_string()),
    };
    if is_right { Ok(()) } else { Err(format!("the calculation gives {result}, which is not the answer in digits")) }
}

fn numbers(text: &str) -> Vec<f64> {
    NUMBER.find_iter(&comparable(text)).filter_map(|number| number.as_str().parse().ok()).collect()
}

fn evaluate(expression: &str) -> Option<f64> {
    let is_plain = expression.chars().all(|c| "0123456789.+-*/() ".contains(c)) && !expression.contains("**");
    let templates = minijinja::Environment::new();
    let compiled =
        templates.compile_expression(Some(expression).filter(|_| is_plain && expression.len() < 500)?).ok()?;
    f64::try_from(compiled.eval(()).ok()?).ok().filter(|value| value.is_finite())
}

/// To as many places as the answer has.
fn is_rounded(value: f64, number: f64, answer: &str) -> bool {
    let places =
        NUMBER.find(&comparable(answer)).and_then(|found| found.as_str().split_once('.').map(|(_, tail)| tail.len()));
    let signed = if answer.trim_start().starts_with(['-', '−']) { -number } else { number };
    let is_scaled = comparable(answer).contains(['십', '백', '천', '만', '억']);
    !is_scaled && (value - signed).abs() <= 0.5 / 10_f64.powi(places.unwrap_or(0).min(9) as i32) + 1e-9
}

#[cfg(test)]
mod tests {
    fn check(written: &str, answer: &str) -> Result<(), String> {
        super::check(written, answer, "56,800원 | 49,800원 | 4월 28일에 열어 5월 10일에 닫는다", "2026년에 3개를 사면?")
    }

    #[test]
    fn only_a_right_result_from_known_numbers_passes() {
        let right = [
            ("56,800 - 49,800 = 7000", "7,000원"),
            ("(56800-49800) × 3", "21000원"),
            ("49800 / 56800 * 100", "87.7%"),
            ("2026-05-10 - 2026-04-28 + 1", "13일"),
            ("2026-04-28 + 3", "5월 1일"),
            ("49800 / 7 // 100 * 100", "7,100원"),
        ];
        right.iter().for_each(|(written, answer)| assert_eq!(check(written, answer), Ok(()), "{written}"));
        let wrong = [
            ("56800 - 49800", "8,000원", "gives 7000"),
            ("49800 - 56800", "7,000원", "gives -7000"),
            ("56800 - 49800", "7000만 원", "gives 7000"),
            ("49800 / 56800 * 100", "87.6%", "gives 87.67"),
            ("56800 - 6800", "50000", "uses 6800"),
            ("3 * 100", "300", "from the quotes"),
            ("56800 / (1 - 1)", "0", "must be only"),
            ("range(56800)", "0", "must be only"),
            ("1987-04-28 + 3", "5월 1일", "uses 1987-04-28"),
            ("2026-04-10 + 3", "4월 13일", "uses 2026-04-10"),
            ("2026-04-28 + 3", "5월 2일", "gives 2026-05-01"),
        ];
        wrong.iter().for_each(|(written, answer, why)| {
            assert!(check(written, answer).is_err_and(|fault| fault.contains(why)), "{written}")
        });
    }

    #[test]
    fn no_text_gives_an_answer_that_has_no_number() {
        for written in crate::text::fuzz::damaged(&["(56,800 - 49800) * 3 / 2026-05-10"], 3000) {
            assert!(check(&written, "모름").is_err(), "{written}");
        }
    }
}
