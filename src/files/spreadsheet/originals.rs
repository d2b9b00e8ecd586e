//! Finds which of many texts a spreadsheet could have turned into a given cell, without trying each of them. The rules
//! themselves are in `resaving`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::cell::{is_rounded_number, looks_like_formula};
use super::resaving::{self, could_be_resaved_as};
use super::time::date_from_serial;
use crate::text::one_line;

/// Texts as they were before a spreadsheet saved them.
#[derive(Default)]
pub struct OriginalTexts(BTreeSet<(Key, String)>);

/// What remains of a text after one kind of conversion. A text is stored under a key for each kind that applies to it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Words(String),
    /// The characters that CP949 is sure to keep, of a text that also has others.
    KeptInCp949(String),
    /// The bits of a number without its sign, which sort as the numbers do.
    Magnitude(u64),
    /// The last two digits of a date's first two numbers.
    Date(u32, u32),
    TimeOfDay,
    Formula,
    Boolean,
}

impl OriginalTexts {
    pub fn insert(&mut self, text: &str) {
        if !self.0.insert((Key::Words(one_line(text)), text.to_owned())) {
            return;
        }
        let keys = [
            text.contains(resaving::is_lost_in_cp949).then(|| Key::KeptInCp949(kept_in_cp949(text))),
            resaving::parse_number(text).map(magnitude),
            resaving::is_date_or_time(text).then(|| date_key(text)),
            looks_like_formula(text).then_some(Key::Formula),
            resaving::parse_boolean(text).map(|_| Key::Boolean),
        ];
        self.0.extend(keys.into_iter().flatten().map(|key| (key, text.to_owned())));
    }

    /// Returns the texts that could have been saved as this cell, in order.
    pub fn of(&self, cell: &str) -> Vec<&str> {
        let mut candidates = BTreeSet::new();
        for keys in keys_to_try(cell) {
            let from_first = self.0.range((keys.start().clone(), String::new())..);
            candidates.extend(from_first.take_while(|(key, _)| keys.contains(key)).map(|(_, text)| text.as_str()));
        }
        candidates.into_iter().filter(|text| could_be_resaved_as(text, cell)).collect()
    }
}

impl<'a> FromIterator<&'a str> for OriginalTexts {
    fn from_iter<I: IntoIterator<Item = &'a str>>(texts: I) -> Self {
        let mut originals = Self::default();
        for text in texts {
            originals.insert(text);
        }
        originals
    }
}

/// Returns every key under which an original of this cell may be stored.
fn keys_to_try(cell: &str) -> Vec<RangeInclusive<Key>> {
    let mut keys = vec![Key::Words(one_line(cell)), Key::KeptInCp949(kept_in_cp949(cell))];
    let mut ranges = Vec::new();
    if cell.starts_with('#') {
        keys.push(Key::Formula);
    }
    if resaving::parse_boolean(cell).is_some() {
        keys.push(Key::Boolean);
    }
    if let Some(number) = resaving::parse_number(cell) {
        // These are twice the most that `resaving` allows.
        let tolerance = if is_rounded_number(cell) { 2e-5 } else { 2e-8 };
        ranges.push(magnitude(number * (1.0 - tolerance))..=magnitude(number * (1.0 + tolerance)));
        keys.push(Key::TimeOfDay);
        if let Some(day) = date_from_serial(number) {
            keys.extend(date_keys(&day.to_string()));
        }
    } else if resaving::is_date_or_time(cell) && resaving::has_am_or_pm(cell) {
        ranges.push(Key::Date(0, 0)..=Key::TimeOfDay);
    } else if resaving::is_date_or_time(cell) {
        keys.push(Key::TimeOfDay);
        keys.extend(date_keys(cell));
    }
    ranges.extend(keys.into_iter().map(|key| key.clone()..=key));
    ranges
}

fn kept_in_cp949(text: &str) -> String {
    let may_replace_another = |c: char| c.is_ascii() || c.is_whitespace() || ['·', '―'].contains(&c);
    text.replace(|c| may_replace_another(c) || resaving::is_lost_in_cp949(c), "")
}

fn magnitude(number: f64) -> Key {
    Key::Magnitude(number.abs().to_bits())
}

fn date_key(text: &str) -> Key {
    match resaving::numbers_in(text)[..] {
        [first, second, ..] if !text.contains(':') && !resaving::has_am_or_pm(text) => {
            Key::Date(first % 100, second % 100)
        }
        _ => Key::TimeOfDay,
    }
}

/// A spreadsheet may reorder a date's numbers and add others, so any two of them may have been the first.
fn date_keys(cell: &str) -> Vec<Key> {
    let endings = BTreeSet::from_iter(resaving::numbers_in(cell).into_iter().map(|number| number % 100));
    endings.iter().flat_map(|first| endings.iter().map(|second| Key::Date(*first, *second))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    #[test]
    fn it_finds_what_trying_every_text_finds() {
        let samples = "3-4|03월 04일|4-Mar|2027-03-04|3/4/2027|46450|2027-3|Mar-27|13:05|1:05 PM|13-5|0.545138889|1 1/2|\
            1.5|참|TRUE|007|7|-7|(7)|50%|0.5|3020260512004714|3.02026E+15|-필터|#NAME?|가격 — 틀림 😀|가격 ? 틀림 ??|\
            가격 ― 틀림|😀||0|한 줄\n두 줄|한 줄 두 줄|café|cafe";
        let texts = BTreeSet::from_iter(samples.split('|').map(str::to_owned).chain(fuzz::texts(6)));
        let originals = OriginalTexts::from_iter(texts.iter().map(String::as_str));
        for cell in &texts {
            let expected = Vec::from_iter(texts.iter().filter(|text| could_be_resaved_as(text, cell)));
            assert_eq!(originals.of(cell), expected, "{cell}");
        }
    }
}
