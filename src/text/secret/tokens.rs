//! Decides which parts of a cookie's or a header's value are worth masking.
//!
//! A masked value changes in every page that has it. A word, a date or a host name is therefore left alone: it
//! gives no access, and pages need it.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{pattern, percent_decode};

/// How sure it is that a value is secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    /// The value's name or position shows that it is a credential.
    Known,
    /// The value is secret only if it looks random.
    Possible,
}

/// Returns the tokens in a value. Each is a run of characters that no usual encoding escapes, so it looks the same
/// wherever it appears.
pub fn tokens_in(value: &str, certainty: Certainty) -> Vec<String> {
    static RUN: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9][A-Za-z0-9_.-]*[A-Za-z0-9]"));
    static JWT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^eyJ[\w-]+\.eyJ[\w-]+\.([\w-]{8,})$"));
    let value = percent_decode(value.trim().trim_matches('"'));
    let mut tokens = Vec::new();
    for run in RUN.find_iter(&value).map(|run| run.as_str()) {
        // Only a JWT's signature is masked. The token is worthless without it, and pages read the other parts.
        if let Some(parts) = JWT.captures(run) {
            tokens.push(parts[1].to_owned());
            continue;
        }
        let min_length_without_digit = if run == value { 10 } else { 12 };
        let is_credential = run.len() >= 8 && (has_digit(run) || run.len() >= min_length_without_digit);
        if !is_ordinary(run) && (looks_random(run) || (certainty == Certainty::Known && is_credential)) {
            tokens.push(run.to_owned());
        }
        // A site may use one part alone, as with `SESSION.server1`.
        tokens.extend(run.split(['_', '.', '-']).filter(|part| *part != run && looks_random(part)).map(str::to_owned));
    }
    tokens
}

fn looks_random(run: &str) -> bool {
    let is_mixed = has_digit(run) && run.contains(|c: char| c.is_ascii_alphabetic());
    let is_one_word = !run.contains(['_', '.', '-']);
    (is_mixed && run.len() >= 12) || (is_one_word && run.len() >= 16)
}

fn has_digit(run: &str) -> bool {
    run.contains(|c: char| c.is_ascii_digit())
}

/// Returns whether the run is a time, a date, a decimal number or a host name.
fn is_ordinary(run: &str) -> bool {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(1[5-9]\d{8}(\d{3})?|20\d\d[.-]?[01]\d[.-]?[0-3]\d([T_-]?\d{2,6})?|\d{1,3}\.\d+)$")
    });
    let is_host = || run.contains('.') && psl::suffix(run.as_bytes()).is_some_and(|suffix| suffix.is_known());
    NUMBER.is_match(run) || is_host()
}
