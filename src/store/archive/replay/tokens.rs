//! Finds the random-looking values in any bytes.
//!
//! A *word* is a run of letters, digits, `_` and `-` that is long enough to be an id. A *token* is a word that looks
//! random by itself. Whether any other word is an id shows only beside the word that it has replaced.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::text::byte_pattern;

const MIN_TOKEN_LENGTH: usize = 10;

static WORD: LazyLock<Regex> = LazyLock::new(|| byte_pattern("[A-Za-z0-9][A-Za-z0-9_-]{5,}"));

pub fn words_in(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    WORD.find_iter(bytes).map(|word| word.as_bytes())
}

pub fn tokens_in(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    words_in(bytes).filter(|word| is_token(word))
}

pub fn without_tokens(bytes: &[u8]) -> Vec<u8> {
    replace_words(bytes, |word| is_token(word).then_some(b"*")).into_owned()
}

pub fn without_words(bytes: &[u8]) -> Vec<u8> {
    replace_words(bytes, |_| Some(b"*")).into_owned()
}

/// Replaces each word for which `replacement` gives another.
pub fn replace_words<'a, 'b>(bytes: &'a [u8], replacement: impl Fn(&[u8]) -> Option<&'b [u8]>) -> Cow<'a, [u8]> {
    WORD.replace_all(bytes, |word: &Captures| replacement(&word[0]).unwrap_or(&word[0]).to_vec())
}

/// Returns whether two words could be two draws of one id. Numbers could not, nor could names such as `page_01`.
pub fn could_be_one_id(a: &[u8], b: &[u8]) -> bool {
    static NUMBERED_NAME: LazyLock<Regex> = LazyLock::new(|| byte_pattern("^[A-Za-z]*[0-9]*([_-][A-Za-z]*[0-9]*)*$"));
    let name_of = |word: &[u8]| Vec::from_iter(word.iter().copied().filter(|byte| !byte.is_ascii_digit()));
    a.len() == b.len() && !(NUMBERED_NAME.is_match(a) && name_of(a) == name_of(b))
}

fn is_token(word: &[u8]) -> bool {
    word.len() >= MIN_TOKEN_LENGTH && word.iter().any(u8::is_ascii_digit) && word.iter().any(u8::is_ascii_alphabetic)
}
