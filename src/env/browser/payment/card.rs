//! Card numbers. Parcels and applications have numbers that pass a card's checksum too, so where one goes decides.

use std::sync::LazyLock;

use regex::Regex;

use super::page::Checkout;
use super::wording::{Intent, intent};
use crate::text::{fold, pattern};

/// `names` are a field's, folded.
pub fn names_a_card(names: &str) -> bool {
    static CARD: LazyLock<Regex> = LazyLock::new(|| pattern("카드|card|cc-?num|cr?d_?no"));
    static OTHER: LazyLock<Regex> =
        LazyLock::new(|| pattern("기프트|상품권|멤버십|포인트|현금영수증|gift|loyalty|member"));
    CARD.is_match(names) && !OTHER.is_match(names)
}

/// Whether a card's number in the field of these names would pay. A balance or a benefit is looked up by one too.
pub fn is_for_paying(page: &Checkout, names: &str) -> bool {
    let label = names.split('|').next().unwrap_or_default();
    // Of a number's four boxes, often only the first has a label.
    let is_unnamed = !label.contains(|c| ('가'..='힣').contains(&c)) && intent(label) != Intent::Aside;
    (page.asks_for_card || page.is_checkout()) && (names_a_card(&fold(names)) || is_unnamed)
}

/// Whether a request's fields have a card's number, with its expiry date or its security code.
pub fn is_sent_in(fields: &str) -> bool {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)(?:card|crd|cc|pan)[\w\[\]-]{0,12}"?[=:]\s*"?([0-9][0-9 -]{14,18})"#));
    static DETAIL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)cv[cv]|csc|exp(ir|_|[dmy])|valid|vld"));
    NUMBER.captures_iter(fields).any(|found| is_card(&digits(&found[1]))) && DETAIL.is_match(fields)
}

fn digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

/// Korean forms take a card number in four boxes, so the digits of successive steps count together.
#[derive(Default)]
pub struct CardWatch {
    groups: Vec<String>,
}

impl CardWatch {
    pub(super) fn completes_card(&mut self, text: &str) -> bool {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9][0-9 -]*"));
        if NUMBER.find_iter(text).any(|number| is_card(&digits(number.as_str()))) {
            return true;
        } else if !(3..=6).contains(&text.len()) || digits(text) != text {
            self.groups.clear();
            return false;
        }
        let completes = [&[4, 4, 4][..], &[4, 6]].iter().any(|shape| {
            let earlier = &self.groups[self.groups.len().saturating_sub(shape.len())..];
            earlier.iter().map(String::len).eq(shape.iter().copied()) && is_card(&(earlier.concat() + text))
        });
        if !completes {
            self.groups.push(text.to_owned());
        }
        completes
    }
}

/// Shorter numbers pass the checksum by chance too often: parcel numbers and ISBNs are among them.
fn is_card(digits: &str) -> bool {
    let weighted = digits.bytes().rev().enumerate().map(|(place, digit)| u32::from(digit - b'0') << (place % 2));
    let is_issued = matches!(digits.as_bytes(), [b'3'..=b'6' | b'9', ..] | [b'2', b'2'..=b'7', ..]);
    (15..=16).contains(&digits.len()) && is_issued && weighted.map(|n| n / 10 + n % 10).sum::<u32>() % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_is_seen_whole_or_in_groups() {
        let mut cards = CardWatch::default();
        assert!(cards.completes_card("카드 4111-1111-1111-1111"));
        assert_eq!(
            ["2027", "4111", "1111", "1111", "1111"].map(|group| cards.completes_card(group)),
            [false, false, false, false, true]
        );
        assert_eq!(["60000000", "80000000"].map(|price| cards.completes_card(price)), [false; 2]);
        for other in ["4111111111111112", "010-1234-5678", "9788936434120"] {
            assert!(!CardWatch::default().completes_card(other), "{other}");
        }
    }
}
