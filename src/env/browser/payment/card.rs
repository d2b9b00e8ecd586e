//! Recognises card numbers in typed text and in requests.
//!
//! Parcels and applications have numbers that pass a card's checksum too, so it also matters where a number goes.

use std::sync::LazyLock;

use regex::Regex;

use super::checkout::{CheckoutFacts, is_card_field};
use super::wording::{Intent, has_hangul, intent};
use crate::text::{fold, pattern};

/// Returns whether a card number in the field with these names would pay. It may only look up a balance or a benefit.
pub fn is_for_paying(page: &CheckoutFacts, names: &str) -> bool {
    let label = names.split('|').next().unwrap_or_default();
    // Of a number's four boxes, often only the first has a label.
    let is_unnamed = !has_hangul(label) && intent(label) != Intent::NonPayment;
    (page.asks_for_card || page.is_checkout()) && (is_card_field(&fold(names)) || is_unnamed)
}

/// Returns whether a request's fields have a card's number, with its expiry date or its security code.
pub fn is_sent_in(fields: &str) -> bool {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)(?:card|crd|cc|pan)[\w\[\]-]{0,12}"?[=:]\s*"?([0-9][0-9 -]{14,18})"#));
    static DETAIL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)cv[cv]|csc|exp(ir|_|[dmy])|valid|vld"));
    NUMBER.captures_iter(fields).any(|found| is_card_number(&digits(&found[1]))) && DETAIL.is_match(fields)
}

fn digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

/// Korean forms take a card number in four boxes, so the digits of successive steps count together.
#[derive(Default)]
pub struct CardDetector {
    groups: Vec<String>,
}

impl CardDetector {
    /// Returns whether this text holds a card number, or completes one with the groups that were typed before it.
    pub fn completes_card(&mut self, text: &str) -> bool {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9][0-9 -]*"));
        if NUMBER.find_iter(text).any(|number| is_card_number(&digits(number.as_str()))) {
            return true;
        }
        if !(3..=6).contains(&text.len()) || digits(text) != text {
            self.groups.clear();
            return false;
        }
        // A number is typed as 4-4-4-4 digits, or as 4-6-5.
        let completes = self.completes_groups(&[4, 4, 4], text) || self.completes_groups(&[4, 6], text);
        if !completes {
            self.groups.push(text.to_owned());
        }
        completes
    }

    /// Returns whether the latest groups have these lengths, and make a card number together with the last group.
    fn completes_groups(&self, lengths: &[usize], last_group: &str) -> bool {
        let earlier = &self.groups[self.groups.len().saturating_sub(lengths.len())..];
        earlier.iter().map(String::len).eq(lengths.iter().copied()) && is_card_number(&(earlier.concat() + last_group))
    }
}

/// Shorter numbers pass the checksum by chance too often: parcel numbers and ISBNs are among them.
fn is_card_number(digits: &str) -> bool {
    let has_known_issuer = matches!(digits.as_bytes(), [b'3'..=b'6' | b'9', ..] | [b'2', b'2'..=b'7', ..]);
    (15..=16).contains(&digits.len()) && has_known_issuer && passes_luhn_check(digits)
}

fn passes_luhn_check(digits: &str) -> bool {
    let mut sum = 0;
    for (position, digit) in digits.bytes().rev().enumerate() {
        let value = u32::from(digit - b'0');
        let weighted = if position % 2 == 1 { 2 * value } else { value };
        sum += weighted / 10 + weighted % 10;
    }
    sum % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_is_seen_whole_or_in_groups() {
        let mut cards = CardDetector::default();
        assert!(cards.completes_card("카드 4111-1111-1111-1111"));
        assert_eq!(
            ["2027", "4111", "1111", "1111", "1111"].map(|group| cards.completes_card(group)),
            [false, false, false, false, true]
        );
        assert_eq!(["60000000", "80000000"].map(|price| cards.completes_card(price)), [false; 2]);
        for other in ["4111111111111112", "010-1234-5678", "9788936434120"] {
            assert!(!CardDetector::default().completes_card(other), "{other}");
        }
    }
}
