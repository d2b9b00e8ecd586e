//! Matches the messages that a page sends on a WebSocket with those that it sent in the recording.

use super::index::ReplayIndex;
use super::tokens::{without_tokens, without_words};
use crate::store::archive::timeline::Timeline;
use crate::store::archive::{HttpRequest, HttpResponse, PartKind};
use crate::text::digest;

pub struct SentMessages(Vec<SentMessage>);

struct SentMessage {
    /// Its place among all the socket's messages.
    place: usize,
    bytes: Vec<u8>,
    keys: Keys,
    actions_begun: usize,
    /// The page sent it by itself while the agent was deciding, as it does with a heartbeat.
    is_idle: bool,
    is_matched: bool,
}

/// The digests of a message in five forms, which let these parts of it differ: nothing, its times and nonces, its
/// random-looking values, its other numbers, and any word that could be an id. In the fourth form, a binary message is
/// only its length.
type Keys = [String; 5];
const FORM_WITHOUT_WORDS: usize = 4;

pub enum MessageMatch {
    New {
        place: usize,
        is_exact: bool,
    },
    /// The page has sent it more often than in the recording.
    Repeat {
        is_idle: bool,
    },
    Missed,
}

impl SentMessages {
    pub fn of(response: &HttpResponse, timeline: &Timeline, index: &ReplayIndex) -> Self {
        let sent = response.parts().enumerate().filter(|(_, (part, _))| part.kind.is_sent());
        let messages = sent.map(|(place, (part, bytes))| SentMessage {
            place,
            bytes: bytes.to_vec(),
            keys: keys_of(part.kind, bytes, index),
            actions_begun: timeline.actions_at(part.at_ms),
            is_idle: timeline.is_idle_at(part.at_ms),
            is_matched: false,
        });
        Self(messages.collect())
    }

    /// Finds the recorded message that this one repeats, and marks it as sent.
    ///
    /// `actions_begun` is given only while the agent repeats the recorded actions. The last three forms count only
    /// then, and only for the messages of the current action.
    pub fn take(
        &mut self,
        kind: PartKind,
        bytes: &[u8],
        actions_begun: Option<usize>,
        index: &mut ReplayIndex,
    ) -> MessageMatch {
        let wanted = index.renaming.to_recorded(bytes).into_owned();
        let keys = keys_of(kind, &wanted, index);
        let forms_in_common = |message: &SentMessage| (0..keys.len()).find(|form| message.keys[*form] == keys[*form]);
        let mut candidates = Vec::new();
        for (position, message) in self.0.iter().enumerate().filter(|(_, message)| !message.is_matched) {
            let distance = actions_begun.map_or(0, |now| now.abs_diff(message.actions_begun));
            let may_be_loose = actions_begun.is_some() && distance <= usize::from(message.is_idle);
            if let Some(form) = forms_in_common(message).filter(|form| *form < 2 || may_be_loose) {
                candidates.push((distance > 0, form, distance, position));
            }
        }
        candidates.sort_unstable();
        for (_, form, _, position) in candidates {
            let message = &mut self.0[position];
            if form >= 2 && index.asks_for_another(&message.bytes, &wanted) {
                continue;
            }
            if form == FORM_WITHOUT_WORDS && !index.has_only_new_ids(&as_request(&message.bytes), &as_request(&wanted))
            {
                continue;
            }
            if form > 0 {
                index.learn_tokens(&message.bytes, bytes);
            }
            message.is_matched = true;
            return MessageMatch::New { place: message.place, is_exact: message.bytes == bytes };
        }
        let mut alike =
            self.0.iter().filter(|message| forms_in_common(message).is_some_and(|form| form < 2)).peekable();
        match alike.peek() {
            Some(_) => MessageMatch::Repeat { is_idle: alike.any(|message| message.is_idle) },
            None => MessageMatch::Missed,
        }
    }

    /// Returns the places of the messages that the page has not sent again, and that a reply may depend on.
    pub fn unsent(&self, follows_recording: bool) -> impl Iterator<Item = usize> {
        let needed =
            self.0.iter().filter(move |message| !message.is_matched && (follows_recording || !message.is_idle));
        needed.map(|message| message.place)
    }
}

fn keys_of(kind: PartKind, bytes: &[u8], index: &ReplayIndex) -> Keys {
    let request = as_request(bytes);
    let normalized = index.normalizer.normalized_key(&request).into_bytes();
    let loose = without_tokens(index.normalizer.loose_key(&request).as_bytes());
    let shape = if kind == PartKind::SentBinary {
        bytes.len().to_string().into_bytes()
    } else {
        loose.iter().copied().filter(|byte| !byte.is_ascii_digit()).collect()
    };
    let outline = without_words(&normalized);
    [bytes.to_vec(), normalized, loose, shape, outline].map(digest)
}

fn as_request(message: &[u8]) -> HttpRequest {
    HttpRequest { body: message.to_vec(), ..HttpRequest::default() }
}
