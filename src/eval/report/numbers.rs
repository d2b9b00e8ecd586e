//! Writes numbers in the same way throughout a report. It does not know what they measure.

use indicatif::HumanCount;

/// Writes the value, or a dash if there is none.
pub fn or_dash<T>(value: Option<T>, write: impl FnOnce(T) -> String) -> String {
    value.map_or("-".to_owned(), write)
}

/// Writes a share from 0 to 1 as a percentage.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// Writes an interval of shares in percent, such as `20.8-93.9`.
pub fn percent_range(interval: Option<[f64; 2]>) -> String {
    or_dash(interval, |[low, high]| format!("{:.1}-{:.1}", 100.0 * low, 100.0 * high))
}

pub fn two_decimals(value: Option<f64>) -> String {
    or_dash(value, |value| format!("{value:.2}"))
}

pub fn token_count(count: u64, is_lower_bound: bool) -> String {
    if count == 0 { "-".to_owned() } else { at_least(is_lower_bound, HumanCount(count).to_string()) }
}

/// Puts `≥` before a figure that is only a lower bound.
pub fn at_least(is_lower_bound: bool, figure: String) -> String {
    if is_lower_bound { format!("≥ {figure}") } else { figure }
}

/// Returns the note "`subject`: `count`.", unless the count is zero.
pub fn count_note(subject: &str, count: usize) -> Option<String> {
    (count > 0).then(|| format!("{subject}: {count}."))
}

/// Returns the same note as [`count_note`], followed by another sentence.
pub fn count_note_with(subject: &str, count: usize, sentence: &str) -> Option<String> {
    count_note(subject, count).map(|note| format!("{note} {sentence}"))
}
