//! Evaluates a draft's calculation, so that a proposer's own arithmetic never becomes a gold answer unchecked.

use std::sync::LazyLock;

use jiff::civil::Date;
use jiff::{Span, Unit};
use regex::{Captures, Regex};

use crate::text::pattern;
use crate::text::value::comparable;

/// Matches a date, in group 1, or a number.
static OPERAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9]{4}-[0-9]{2}-[0-9]{2})|[0-9]+(?:\.[0-9]+)?"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+(?:\.[0-9]+)?"));
/// These numbers need no source. They count both ends of a range, take the mean of two values, or convert units.
const CONSTANTS: [f64; 8] = [1.0, 2.0, 7.0, 12.0, 24.0, 60.0, 100.0, 1000.0];
/// In a calculation, a date stands for the number of days since this one.
const EPOCH: Date = Date::constant(2000, 1, 1);
const MAX_EXPRESSION_BYTES: usize = 499;

/// Checks that the calculation uses only numbers from the quotes and the question, and that it gives the answer. The
/// error tells the proposer what is wrong.
pub fn check(calculation: &str, answer: &str, quotes: &str, question: &str) -> Result<(), String> {
    let sources = Sources { quotes: numbers(quotes), question: numbers(question) };
    let expression = Expression::parse(calculation, &sources)?;
    let value = evaluate(&expression.text)
        .filter(|_| expression.uses_a_quote)
        .ok_or("the calculation must be only numbers from the quotes, dates as 2026-05-07, + - * / // and brackets")?;
    let wrong = |result: String| Err(format!("the calculation gives {result}, which is not the answer in digits"));
    // One date plus or minus some days is a date. The difference of two dates is a number.
    match date_of(value).filter(|_| expression.dates == 1) {
        Some(date) if !is_same_date(date, answer) => wrong(date.to_string()),
        None if !rounds_to(value, answer) => wrong(value.to_string()),
        _ => Ok(()),
    }
}

/// The numbers that a calculation may use, in the order in which they are written.
struct Sources {
    quotes: Vec<f64>,
    question: Vec<f64>,
}

impl Sources {
    fn allow(&self, operand: &Operand) -> bool {
        let is_given = operand.is_in(&self.quotes) || operand.is_in(&self.question);
        match operand {
            Operand::Number(_) => is_given || operand.is_in(&CONSTANTS),
            Operand::Date(date) => {
                // A page often leaves the year to another sentence, or to the question.
                let year = f64::from(date.year());
                is_given && (self.quotes.contains(&year) || self.question.contains(&year))
            }
        }
    }
}

enum Operand {
    Number(f64),
    Date(Date),
}

impl Operand {
    fn parse(captures: &Captures) -> Result<Self, String> {
        let text = &captures[0];
        if captures.get(1).is_some() {
            text.parse().map(Self::Date).map_err(|_| format!("{text} is not a date"))
        } else {
            text.parse().map(Self::Number).map_err(|_| format!("{text} is not a number"))
        }
    }

    /// A date is among the numbers if its day directly follows its month.
    fn is_in(&self, numbers: &[f64]) -> bool {
        match self {
            Self::Number(number) => numbers.contains(number),
            Self::Date(date) => numbers.windows(2).any(|pair| pair == [f64::from(date.month()), f64::from(date.day())]),
        }
    }

    fn value(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Date(date) => {
                EPOCH.until((Unit::Day, *date)).map_or(f64::from(date.month()), |span| f64::from(span.get_days()))
            }
        }
    }
}

/// A calculation in which every operand has been checked and replaced by its value.
#[derive(Default)]
struct Expression {
    text: String,
    /// How many operands were dates.
    dates: usize,
    uses_a_quote: bool,
}

impl Expression {
    fn parse(calculation: &str, sources: &Sources) -> Result<Self, String> {
        let left_side = calculation.split('=').next().unwrap_or_default();
        let written = comparable(left_side).replace('×', "*").replace('÷', "/");
        let mut expression = Self::default();
        let mut copied_until = 0;
        for captures in OPERAND.captures_iter(&written) {
            let matched = captures.get_match();
            let operand = Operand::parse(&captures)?;
            if !sources.allow(&operand) {
                let text = matched.as_str();
                return Err(format!("the calculation uses {text}, which is not in a quote or the question, in digits"));
            }
            expression.text += &format!("{}({:?})", &written[copied_until..matched.start()], operand.value());
            expression.dates += usize::from(matches!(operand, Operand::Date(_)));
            expression.uses_a_quote |= operand.is_in(&sources.quotes);
            copied_until = matched.end();
        }
        expression.text += &written[copied_until..];
        Ok(expression)
    }
}

fn numbers(text: &str) -> Vec<f64> {
    NUMBER.find_iter(&comparable(text)).filter_map(|number| number.as_str().parse().ok()).collect()
}

/// Evaluates plain arithmetic with the template engine. Returns `None` for anything else, and for a division by zero.
fn evaluate(expression: &str) -> Option<f64> {
    let is_arithmetic = expression.chars().all(|c| "0123456789.+-*/() ".contains(c)) && !expression.contains("**");
    if !is_arithmetic || expression.len() > MAX_EXPRESSION_BYTES {
        return None;
    }
    let engine = minijinja::Environment::new();
    let value = engine.compile_expression(expression).ok()?.eval(()).ok()?;
    f64::try_from(value).ok().filter(|value| value.is_finite())
}

fn date_of(days: f64) -> Option<Date> {
    let span = Span::new().try_days(days as i64).ok()?;
    EPOCH.checked_add(span).ok()
}

/// The answer may leave the year out.
fn is_same_date(date: Date, answer: &str) -> bool {
    let parts = [f64::from(date.year()), f64::from(date.month()), f64::from(date.day())];
    let given = numbers(answer);
    given == parts || given == parts[1..]
}

/// Whether the answer is one number, and the value rounds to it at the answer's number of decimal places.
fn rounds_to(value: f64, answer: &str) -> bool {
    let [magnitude] = numbers(answer)[..] else { return false };
    let text = comparable(answer);
    // In "7000만 원", the digits alone are not the value.
    if text.contains(['십', '백', '천', '만', '억']) {
        return false;
    }
    let decimals = NUMBER.find(&text).and_then(|number| number.as_str().split_once('.'));
    let places = decimals.map_or(0, |(_, fraction)| fraction.len()).min(9);
    let given = if answer.trim_start().starts_with(['-', '−']) { -magnitude } else { magnitude };
    (value - given).abs() <= 0.5 / 10_f64.powi(places as i32) + 1e-9
}

#[cfg(test)]
mod tests;
