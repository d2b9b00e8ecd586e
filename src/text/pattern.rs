//! Compiles the regular expressions that are written in the source. A user's pattern must not come here.

use regex::Regex;

/// Compiles a regular expression, and panics if it is not valid.
pub fn pattern(source: &'static str) -> Regex {
    Regex::new(source).expect("patterns in the source are valid")
}

/// Like [`pattern`], for searching bytes that need not be text.
pub fn byte_pattern(source: &'static str) -> regex::bytes::Regex {
    regex::bytes::Regex::new(source).expect("patterns in the source are valid")
}
