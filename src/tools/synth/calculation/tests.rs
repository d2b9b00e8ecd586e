//! Tests the calculation check with exact cases, and against exact arithmetic on random expressions and dates.

use fastrand::Rng;

use crate::text::fuzz;

const NOT_ARITHMETIC: &str =
    "the calculation must be only numbers from the quotes, dates as 2026-05-07, + - * / // and brackets";

fn check(calculation: &str, answer: &str) -> Result<(), String> {
    let quotes = "56,800원 | 49,800원 | 4월 28일에 열어 5월 10일에 닫는다";
    super::check(calculation, answer, quotes, "2026년에 3개를 사면?")
}

fn gives(result: &str) -> Result<(), String> {
    Err(format!("the calculation gives {result}, which is not the answer in digits"))
}

fn uses(operand: &str) -> Result<(), String> {
    Err(format!("the calculation uses {operand}, which is not in a quote or the question, in digits"))
}

#[test]
fn a_calculation_has_exactly_its_value() {
    let cases = [
        ("56,800 - 49,800 = 7000", "7000", "7,000원"),
        ("56800 - 49800 = 1", "7000", "7,000원"),
        ("49800 - 56800", "-7000", "-7,000원"),
        ("(56800-49800) × 3", "21000", "21000원"),
        ("56800 - 49800 * 3", "-92600", "−92600"),
        ("56800 ÷ 1000", "56.8", "57"),
        ("49800 / 56800 * 100", "87.67605633802818", "87.7%"),
        ("49800 / 7 // 100 * 100", "7100", "7,100원"),
        ("2026-05-10 - 2026-04-28 + 1", "13", "13일"),
        ("2026-04-28 + 3", "2026-05-01", "5월 1일"),
        ("2026-05-10 - 12", "2026-04-28", "2026년 4월 28일"),
    ];
    for (calculation, value, answer) in cases {
        assert_eq!(check(calculation, "모름"), gives(value), "{calculation}");
        assert_eq!(check(calculation, answer), Ok(()), "{calculation}");
    }
}

#[test]
fn a_wrong_answer_is_refused() {
    let cases = [
        ("56800 - 49800", "8,000원", "7000"),
        ("56800 - 49800", "7,001원", "7000"),
        ("56800 - 49800", "-7,000원", "7000"),
        ("49800 - 56800", "7,000원", "-7000"),
        ("56800 - 49800", "7000만 원", "7000"),
        ("56800 - 49800", "7000원 또는 8000원", "7000"),
        ("49800 / 56800 * 100", "87.6%", "87.67605633802818"),
        ("49800 / 56800 * 100", "87.70%", "87.67605633802818"),
        ("2026-04-28 + 3", "5월 2일", "2026-05-01"),
        ("2026-04-28 + 3", "2025년 5월 1일", "2026-05-01"),
        ("2026-04-28 + 3", "1일", "2026-05-01"),
    ];
    for (calculation, answer, value) in cases {
        assert_eq!(check(calculation, answer), gives(value), "{calculation} = {answer}");
    }
}

#[test]
fn every_operand_needs_a_source() {
    assert_eq!(check("56800 - 6800", "50000"), uses("6800"));
    assert_eq!(check("1987-04-28 + 3", "5월 1일"), uses("1987-04-28"));
    assert_eq!(check("2026-04-10 + 3", "4월 13일"), uses("2026-04-10"));
    // 1 and 2 are constants, but the second of January is not.
    assert_eq!(check("2026-01-02 + 28", "1월 30일"), uses("2026-01-02"));
    assert_eq!(check("2026-04-31 + 3", "5월 4일"), Err("2026-04-31 is not a date".to_owned()));
}

#[test]
fn only_plain_arithmetic_on_a_quoted_number_is_evaluated() {
    let too_long = format!("56800{}", " * 1".repeat(100));
    let cases = [
        ("3 * 100", "300"),
        ("56800 / (1 - 1)", "0"),
        ("range(56800)", "0"),
        ("10 ** 2", "100"),
        ("56800 % 1000", "800"),
        ("(56800", "56800"),
        (&too_long, "56800"),
    ];
    for (calculation, answer) in cases {
        assert_eq!(check(calculation, answer), Err(NOT_ARITHMETIC.to_owned()), "{calculation}");
    }
}

#[test]
fn damaged_text_causes_no_panic_and_never_gives_an_answer_without_a_number() {
    for calculation in fuzz::damaged(&["(56,800 - 49800) * 3 / 2026-05-10"], 3000) {
        assert!(check(&calculation, "모름").is_err(), "{calculation}");
    }
}

/// A random expression with its exact value, which is worked out in integers and without parsing.
struct Sample {
    text: String,
    numerator: i128,
    /// It is always positive.
    denominator: i128,
    /// How tightly the outermost operator binds: 0 for a sum, 1 for a product, 2 for a single number.
    precedence: u8,
}

impl Sample {
    fn random(rng: &mut Rng, operands: &[i128], depth: u8) -> Self {
        if depth == 0 || rng.u8(..5) == 0 {
            let number = operands[rng.usize(..operands.len())];
            return Self { text: number.to_string(), numerator: number, denominator: 1, precedence: 2 };
        }
        let left = Self::random(rng, operands, depth - 1);
        let right = Self::random(rng, operands, depth - 1);
        // These are the two values over a common denominator.
        let a = left.numerator * right.denominator;
        let b = right.numerator * left.denominator;
        let common = left.denominator * right.denominator;
        let (operator, numerator, denominator) = match rng.u8(..5) {
            0 => ("-", a - b, common),
            1 => ("*", left.numerator * right.numerator, common),
            2 if b != 0 => ("/", a * b.signum(), b.abs()),
            3 if b > 0 && common == 1 => ("//", a.div_euclid(b), 1),
            _ => ("+", a + b, common),
        };
        let precedence = u8::from(!matches!(operator, "+" | "-"));
        // Only the necessary brackets are written, so that precedence and order are tested too.
        let text = format!("{} {operator} {}", left.bracketed_below(precedence), right.bracketed_below(precedence + 1));
        Self { text, numerator, denominator, precedence }
    }

    fn bracketed_below(&self, precedence: u8) -> String {
        if self.precedence < precedence { format!("({})", self.text) } else { self.text.clone() }
    }
}

#[test]
fn an_answer_passes_exactly_when_it_is_the_rounded_value_of_a_random_expression() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..500 {
        let operands = [(); 4].map(|()| rng.i128(1..100));
        let quotes = operands.map(|number| format!("{number}원")).join(" | ");
        let Sample { text, numerator, denominator, .. } = Sample::random(&mut rng, &operands, 3);
        let floor = (100 * numerator).div_euclid(denominator);
        for hundredths in floor - 1..=floor + 2 {
            let sign = if hundredths < 0 { "-" } else { "" };
            let answer = format!("{sign}{}.{:02}원", hundredths.abs() / 100, hundredths.abs() % 100);
            let is_nearest = 2 * (100 * numerator - hundredths * denominator).abs() <= denominator;
            assert_eq!(super::check(&text, &answer, &quotes, "").is_ok(), is_nearest, "{text} = {answer}");
        }
    }
}

#[test]
fn date_arithmetic_agrees_with_counting_days_on_a_calendar() {
    let mut calendar = Vec::new();
    for year in 1998..=2005 {
        let february = if year % 4 == 0 { 29 } else { 28 };
        for (month, length) in (1..).zip([31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) {
            calendar.extend((1..=length).map(|day| format!("{year}-{month:02}-{day:02}")));
        }
    }
    let mut rng = Rng::with_seed(4);
    for _ in 0..200 {
        let days = rng.usize(1..800);
        let first = rng.usize(..calendar.len() - days - 1);
        let start = &calendar[first];
        let end = &calendar[first + days];
        let check = |calculation: &str, answer: &str| {
            super::check(calculation, answer, &format!("{start} | {end}"), &format!("{days}일 뒤는?"))
        };
        let difference = format!("{end} - {start}");
        assert_eq!(check(&difference, &format!("{days}일")), Ok(()), "{difference}");
        assert_eq!(check(&difference, &format!("{}일", days + 1)), gives(&days.to_string()), "{difference}");
        let sum = format!("{start} + {days}");
        assert_eq!(check(&sum, end), Ok(()), "{sum}");
        assert_eq!(check(&sum, &calendar[first + days + 1]), gives(end), "{sum}");
    }
}
