//! Tells the random-looking values that a site issued from those that a page made up, and follows the latter.
//!
//! A value that the site issued, such as a product's code, is the same in a replay. So a request with another such value
//! is another request. A value that the page made up, such as a message's id, may be new. The replies that repeat it
//! must then repeat the new one.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::content_headers;
use super::tokens::{could_be_one_id, replace_words, tokens_in, without_words, words_in};
use crate::store::archive::{HttpRequest, WarcReader};

/// The words that came from a site before any page sent them.
pub struct IssuedTokens(HashSet<String>);

impl IssuedTokens {
    /// Reads every body of the archive that is text.
    pub fn of(reader: &mut WarcReader) -> Self {
        let mut is_issued = HashMap::new();
        let mut note = |bytes: &[u8], is_from_site: bool| {
            for word in words_in(bytes) {
                is_issued.entry(String::from_utf8_lossy(word).into_owned()).or_insert(is_from_site);
            }
        };
        let mut bodies_read = HashSet::new();
        for number in reader.numbers() {
            let exchange = reader.exchange(number);
            note(&request_text(&exchange.request), false);
            let Ok(response) = &exchange.response else { continue };
            note(&response.headers.to_head(""), true);
            if response.is_media() || !bodies_read.insert(reader.body_digest(number).map(str::to_owned)) {
                continue;
            }
            let Some(Ok(response)) = reader.exchange_with_body(number).map(|whole| whole.response) else { continue };
            if response.status == 101 {
                response.parts().for_each(|(part, bytes)| note(bytes, !part.kind.is_sent()));
            } else {
                note(&response.body, true);
            }
        }
        Self(is_issued.into_iter().filter_map(|(token, is_issued)| is_issued.then_some(token)).collect())
    }

    /// Returns whether `new` has an issued token that `recorded` lacks, and so asks for something else.
    pub fn tell_apart(&self, recorded: &[u8], new: &[u8]) -> bool {
        let recorded: HashSet<_> = tokens_in(recorded).collect();
        tokens_in(new).any(|token| !recorded.contains(token) && self.contains(token))
    }

    /// Returns whether the texts differ in nothing but ids that a page has made up.
    pub fn differ_only_in_ids(&self, recorded: &[u8], new: &[u8]) -> bool {
        without_words(recorded) == without_words(new)
            && words_in(recorded).zip(words_in(new)).all(|(old, new)| old == new || self.are_one_id(old, new))
    }

    fn are_one_id(&self, recorded: &[u8], new: &[u8]) -> bool {
        could_be_one_id(recorded, new) && !self.contains(recorded) && !self.contains(new)
    }

    fn contains(&self, token: &[u8]) -> bool {
        str::from_utf8(token).is_ok_and(|token| self.0.contains(token))
    }
}

/// Returns everything that a page chose of a request.
pub fn request_text(request: &HttpRequest) -> Vec<u8> {
    let headers = content_headers::of(request).to_head(&request.url);
    [headers.as_slice(), &request.body].concat()
}

/// The tokens that pages have made up anew, each with the one that it stands for in the recording.
#[derive(Default)]
pub struct Renaming {
    new_by_recorded: HashMap<Vec<u8>, Vec<u8>>,
    recorded_by_new: HashMap<Vec<u8>, Vec<u8>>,
}

impl Renaming {
    /// Learns from a request or a message, and the recorded one that it matched.
    ///
    /// Only tokens of equal length are paired, since a binary message may state the lengths of its fields.
    pub fn learn(&mut self, recorded: &[u8], new: &[u8], issued: &IssuedTokens) {
        let tokens = pairs(tokens_in(recorded), tokens_in(new))
            .filter(|(recorded, new)| recorded.len() == new.len() && !issued.contains(recorded));
        let ids = pairs(words_in(recorded), words_in(new)).filter(|(recorded, new)| issued.are_one_id(recorded, new));
        for (recorded, new) in tokens.chain(ids).filter(|(recorded, new)| recorded != new) {
            self.new_by_recorded.insert(recorded.to_vec(), new.to_vec());
            self.recorded_by_new.insert(new.to_vec(), recorded.to_vec());
        }
    }

    pub fn to_new<'a>(&self, recorded: &'a [u8]) -> Cow<'a, [u8]> {
        rename(recorded, &self.new_by_recorded)
    }

    pub fn to_recorded<'a>(&self, new: &'a [u8]) -> Cow<'a, [u8]> {
        rename(new, &self.recorded_by_new)
    }
}

/// Pairs the items of two lists, or none of them if one list is longer.
fn pairs<T>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> impl Iterator<Item = (T, T)> {
    let (a, b) = (Vec::from_iter(a), Vec::from_iter(b));
    let count = if a.len() == b.len() { a.len() } else { 0 };
    a.into_iter().zip(b).take(count)
}

fn rename<'a>(bytes: &'a [u8], names: &HashMap<Vec<u8>, Vec<u8>>) -> Cow<'a, [u8]> {
    if names.is_empty() {
        Cow::Borrowed(bytes)
    } else {
        replace_words(bytes, |word| names.get(word).map(Vec::as_slice))
    }
}
