//! Finds the random-looking values in any bytes.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::text::byte_pattern;

static RUN: LazyLock<Regex> = LazyLock::new(|| byte_pattern("[A-Za-z0-9][A-Za-z0-9_-]{9,}"));

/// Returns the long runs that mix letters and digits.
pub fn tokens_in(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    RUN.find_iter(bytes).map(|run| run.as_bytes()).filter(|run| is_mixed(run))
}

pub fn without_tokens(bytes: &[u8]) -> Vec<u8> {
    replace(bytes, |_| Some(b"*")).into_owned()
}

fn is_mixed(run: &[u8]) -> bool {
    run.iter().any(u8::is_ascii_digit) && run.iter().any(u8::is_ascii_alphabetic)
}

/// Replaces each token for which `replacement` gives another.
pub fn replace<'a, 'b>(bytes: &'a [u8], replacement: impl Fn(&[u8]) -> Option<&'b [u8]>) -> Cow<'a, [u8]> {
    RUN.replace_all(bytes, |run: &Captures| {
        let replaced = if is_mixed(&run[0]) { replacement(&run[0]) } else { None };
        replaced.unwrap_or(&run[0]).to_vec()
    })
}
