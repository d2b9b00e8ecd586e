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
    ///
    /// A stream may repeat what the page sent later or elsewhere, so each of its parts counts at its own time.
    pub fn of(reader: &mut WarcReader) -> Self {
        let mut first_seen = HashMap::new();
        let mut note = |bytes: &[u8], at_ms: u64, is_from_site: bool| {
            // Within one millisecond, the order of the exchanges decides.
            for word in words_in(bytes) {
                let first =
                    first_seen.entry(String::from_utf8_lossy(word).into_owned()).or_insert((at_ms, is_from_site));
                if at_ms < first.0 {
                    *first = (at_ms, is_from_site);
                }
            }
        };
        let mut bodies_read = HashSet::new();
        for number in reader.numbers() {
            let exchange = reader.exchange(number);
            let timing = exchange.timing;
            note(&request_text(&exchange.request), timing.sent_ms, false);
            let Ok(response) = &exchange.response else { continue };
            note(&response.headers.to_head(""), timing.answered_ms(), true);
            if response.is_media() || !bodies_read.insert(reader.body_digest(number).map(str::to_owned)) {
                continue;
            }
            let Some(Ok(response)) = reader.exchange_with_body(number).map(|whole| whole.response) else { continue };
            if response.delivery.is_some() {
                response.parts().for_each(|(part, bytes)| note(bytes, part.at_ms, !part.kind.is_sent()));
            } else {
                note(&response.body, timing.answered_ms(), true);
            }
        }
        Self(first_seen.into_iter().filter_map(|(word, (_, is_from_site))| is_from_site.then_some(word)).collect())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::archive::timeline::Timeline;
    use crate::store::archive::warc::tests::archive_of;
    use crate::store::archive::{Delivery, Ending, HttpExchange, HttpResponse, Part, PartKind, RequestTiming};

    fn socket(order: u64, messages: [(u64, PartKind, &str); 2]) -> HttpExchange {
        let parts = Vec::from(messages.map(|(at_ms, kind, text)| Part { at_ms, length: text.len(), kind }));
        let response = HttpResponse {
            status: 101,
            body: messages.map(|(_, _, text)| text).concat().into_bytes(),
            delivery: Some(Delivery { parts, ending: Ending::Open, ended_ms: 100 }),
            ..HttpResponse::default()
        };
        let timing = RequestTiming { order, ..RequestTiming::default() };
        HttpExchange { timing, request: HttpRequest::get("ws://a.test/"), response: Ok(response) }
    }

    #[test]
    fn an_id_that_the_site_repeats_on_an_older_socket_is_still_the_pages_own() {
        let exchanges = [
            socket(0, [(10, PartKind::SentText, "hello"), (30, PartKind::ReceivedText, "made4up5id6 issued7by8site")]),
            socket(1, [(20, PartKind::SentText, "made4up5id6"), (40, PartKind::SentText, "issued7by8site")]),
        ];
        let (_folder, archive) = archive_of(&exchanges, &Timeline::default());
        let issued = IssuedTokens::of(&mut WarcReader::open(&archive).unwrap());
        assert!(!issued.contains(b"made4up5id6") && issued.contains(b"issued7by8site"));
    }
}
