//! Decides how long to wait for streams: WebSockets, server-sent events, and bodies that arrive in parts.
//!
//! A stream may stay open for good, and nothing marks the last message of a reply. So it is waited for only while an
//! action has given it something to answer and its messages keep coming. This file knows only when things happened.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::causes::RequestSignature;

/// The silence that ends the wait for a reply on a WebSocket, or for the next part of a response to the action.
const REPLY_TIMEOUT: Duration = Duration::from_millis(1600);
/// The silence that ends the wait for a further message on a stream that is expected to stay open.
const FOLLOW_UP_TIMEOUT: Duration = Duration::from_millis(1000);
/// A page that talks on its new WebSocket, or is greeted on it, does so within this time.
const GREETING_TIMEOUT: Duration = Duration::from_millis(300);
/// Messages that keep coming for this long after an action are no longer followed.
const MAX_REPLY_TIME: Duration = Duration::from_millis(6500);
/// The same after a page has loaded, when they are more often a ticker.
const MAX_GREETING_TIME: Duration = Duration::from_secs(2);
/// A stream that had a message of its own accord this shortly before an action is a ticker during that action.
const TICKER_GAP: Duration = Duration::from_secs(2);
/// For this long after an action has sent something, a page that shows no result yet is waited for.
const RESULT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_AWAITED_REPLIES: u32 = 3;

/// Why a stream was opened, or a message was sent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Opener {
    Action,
    PageLoad,
    Background,
}

/// Whether the result of an action may still come on a stream that is silent, or that is a ticker.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StreamWait {
    /// No stream is open, or the action has sent nothing.
    None,
    Recent,
    /// The action sent something a while ago, or only what has had no reply before.
    Late,
}

#[derive(Default)]
pub struct Streams {
    /// The streams that are open, by request id.
    open: HashMap<String, Stream>,
    /// When the current action first sent a request or a message.
    first_sent: Option<Instant>,
    /// What the current action has sent: its requests, and the sockets that it has written to.
    sent: Vec<RequestSignature>,
    has_reply: bool,
    /// What has been sent before without any reply on a stream, such as a click's entry for a log.
    unanswered: HashSet<RequestSignature>,
    /// The streams that were open when an action ended, and have not closed since.
    left_open: HashMap<RequestSignature, LeftOpen>,
}

#[derive(Clone, Copy, PartialEq)]
enum LeftOpen {
    Silent,
    /// Messages were still coming when the time for them was up.
    Ticking,
}

struct Stream {
    tab_id: String,
    signature: RequestSignature,
    /// The reply that is being followed.
    reply: Option<Reply>,
    last_unprompted_message: Option<Instant>,
    is_ticker: bool,
    /// Whether the page has sent a message since the last action ended. It then does so by itself.
    sends_by_itself: bool,
    messages_sent: u32,
}

struct Reply {
    opener: Opener,
    /// No message is waited for after this time.
    limit: Instant,
    /// The wait ends at this time, unless another message comes.
    silent_at: Instant,
    /// How long to wait after each message.
    timeout: Duration,
}

impl Reply {
    fn new(opener: Opener, first_timeout: Duration, timeout: Duration, now: Instant) -> Option<Self> {
        let limit = match opener {
            Opener::Action => now + MAX_REPLY_TIME,
            Opener::PageLoad => now + MAX_GREETING_TIME,
            Opener::Background => return None,
        };
        Some(Self { opener, limit, silent_at: now + first_timeout, timeout })
    }

    fn first_messages_only(now: Instant) -> Self {
        let limit = now + FOLLOW_UP_TIMEOUT;
        Self { opener: Opener::PageLoad, limit, silent_at: limit, timeout: FOLLOW_UP_TIMEOUT }
    }
}

impl Stream {
    fn new(tab_id: &str, signature: RequestSignature, reply: Option<Reply>) -> Self {
        Self {
            tab_id: tab_id.to_owned(),
            signature,
            reply,
            last_unprompted_message: None,
            is_ticker: false,
            sends_by_itself: false,
            messages_sent: 0,
        }
    }
}

impl Streams {
    pub fn begin_action(&mut self, now: Instant) {
        self.first_sent = None;
        for stream in self.open.values_mut() {
            stream.is_ticker = stream.last_unprompted_message.is_some_and(|last| now - last < TICKER_GAP);
            stream.messages_sent = 0;
            stream.reply = None;
        }
    }

    pub fn end_action(&mut self, now: Instant) {
        let was_awaited = self.first_sent.take().is_some_and(|sent| now - sent >= RESULT_TIMEOUT);
        let has_reply = std::mem::take(&mut self.has_reply);
        for signature in self.sent.drain(..) {
            if has_reply {
                self.unanswered.remove(&signature);
            } else if was_awaited {
                self.unanswered.insert(signature);
            }
        }
        for stream in self.open.values_mut() {
            // Messages were still coming when the wait ended.
            if let Some(reply) = stream.reply.take().filter(|reply| reply.silent_at > reply.limit) {
                stream.last_unprompted_message = Some(reply.limit);
                self.left_open.insert(stream.signature, LeftOpen::Ticking);
            }
            stream.sends_by_itself = false;
            self.left_open.entry(stream.signature).or_insert(LeftOpen::Silent);
        }
    }

    pub fn contains(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    pub fn has_stayed_open(&self, signature: RequestSignature) -> bool {
        self.left_open.contains_key(&signature)
    }

    /// A response is waited for less if one like it has stayed open before.
    pub fn open_response(
        &mut self,
        id: String,
        tab_id: &str,
        signature: RequestSignature,
        opener: Opener,
        now: Instant,
    ) {
        let reply = match (opener, self.left_open.get(&signature)) {
            (Opener::Background, _) => None,
            (Opener::PageLoad, Some(LeftOpen::Ticking)) => Some(Reply::first_messages_only(now)),
            (Opener::PageLoad, Some(LeftOpen::Silent)) => Reply::new(opener, GREETING_TIMEOUT, GREETING_TIMEOUT, now),
            (Opener::Action, None | Some(LeftOpen::Ticking)) => Reply::new(opener, REPLY_TIMEOUT, REPLY_TIMEOUT, now),
            _ => Reply::new(opener, FOLLOW_UP_TIMEOUT, FOLLOW_UP_TIMEOUT, now),
        };
        self.open.insert(id, Stream::new(tab_id, signature, reply));
    }

    pub fn open_socket(&mut self, id: String, tab_id: &str, signature: RequestSignature, opener: Opener, now: Instant) {
        if opener == Opener::Action {
            self.on_input_sent_request(signature, now);
        }
        let reply = Reply::new(opener, REPLY_TIMEOUT, FOLLOW_UP_TIMEOUT, now);
        let is_ticker = self.left_open.get(&signature) == Some(&LeftOpen::Ticking);
        self.open.insert(id, Stream { is_ticker, ..Stream::new(tab_id, signature, reply) });
    }

    pub fn on_connected(&mut self, id: &str, now: Instant) {
        let reply = self.open.get_mut(id).and_then(|stream| stream.reply.as_mut());
        if let Some(reply) = reply.filter(|reply| reply.opener == Opener::PageLoad) {
            reply.silent_at = now + GREETING_TIMEOUT;
        }
    }

    /// Returns whether the stream was being waited for.
    pub fn close(&mut self, id: &str, has_ended_by_itself: bool) -> bool {
        let Some(stream) = self.open.remove(id) else { return false };
        if has_ended_by_itself {
            self.left_open.remove(&stream.signature);
        }
        stream.reply.is_some()
    }

    /// Forgets the streams of a tab that has closed or has a new page.
    pub fn forget_tab(&mut self, tab_id: &str) {
        self.open.retain(|_, stream| stream.tab_id != tab_id);
    }

    /// Notes that the input has made a request, whose result may come on a stream.
    pub fn on_input_sent_request(&mut self, signature: RequestSignature, now: Instant) {
        self.sent.push(signature);
        self.first_sent.get_or_insert(now);
    }

    /// Notes a message that the page has sent, and returns whether its reply is waited for.
    pub fn on_sent(&mut self, id: &str, opener: Opener, now: Instant) -> bool {
        let Some(stream) = self.open.get_mut(id) else { return false };
        stream.sends_by_itself |= opener == Opener::Background;
        stream.messages_sent = stream.messages_sent.saturating_add(1);
        if stream.sends_by_itself || stream.messages_sent > MAX_AWAITED_REPLIES {
            return false;
        }
        self.first_sent.get_or_insert(now);
        self.sent.push(stream.signature);
        stream.reply = Reply::new(opener, REPLY_TIMEOUT, FOLLOW_UP_TIMEOUT, now);
        true
    }

    /// Notes a message that the page has received, and returns whether it is part of a reply.
    pub fn on_message(&mut self, id: &str, now: Instant) -> bool {
        let Some(stream) = self.open.get_mut(id) else { return false };
        if let Some(sent) = self.first_sent.filter(|_| stream.reply.is_none() && !stream.is_ticker) {
            stream.reply = Reply::new(Opener::Action, Duration::ZERO, FOLLOW_UP_TIMEOUT, sent);
        }
        let Some(reply) = stream.reply.as_mut().filter(|reply| now < reply.limit) else {
            stream.last_unprompted_message = Some(now);
            return false;
        };
        reply.silent_at = now + reply.timeout;
        self.has_reply |= !stream.is_ticker;
        // A ticker's next message ends the wait, and the page then shows whether it was the reply.
        if stream.is_ticker {
            stream.reply = None;
            stream.last_unprompted_message = Some(now);
        }
        true
    }

    /// Returns when the wait for each of the tab's streams ends.
    pub fn deadlines_of(&self, tab_id: &str) -> impl Iterator<Item = Instant> {
        self.replies_of(tab_id).map(|reply| reply.silent_at.min(reply.limit))
    }

    /// Returns whether the reply to an action was still coming when its time was up.
    pub fn is_cut_short(&self, tab_id: &str) -> bool {
        self.replies_of(tab_id).any(|reply| reply.opener == Opener::Action && reply.silent_at > reply.limit)
    }

    pub fn wait_of(&self, tab_id: &str, now: Instant) -> StreamWait {
        let may_be_answered = self.sent.iter().any(|signature| !self.unanswered.contains(signature));
        match self.first_sent.filter(|_| self.open.values().any(|stream| stream.tab_id == tab_id)) {
            None => StreamWait::None,
            Some(sent) if may_be_answered && now - sent < RESULT_TIMEOUT => StreamWait::Recent,
            Some(_) => StreamWait::Late,
        }
    }

    fn replies_of(&self, tab_id: &str) -> impl Iterator<Item = &Reply> {
        self.open.values().filter(move |stream| stream.tab_id == tab_id).filter_map(|stream| stream.reply.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request_to(url: &str) -> RequestSignature {
        RequestSignature::new(url, &serde_json::Value::Null)
    }

    /// Returns streams with one WebSocket, and a function from milliseconds to the time.
    fn with_socket() -> (Streams, impl Fn(u64) -> Instant) {
        let began = Instant::now();
        let mut streams = Streams::default();
        streams.open_socket("socket".to_owned(), "tab", request_to("socket"), Opener::Background, began);
        (streams, move |ms| began + Duration::from_millis(ms))
    }

    #[test]
    fn a_reply_is_followed_until_it_falls_silent_or_its_time_is_up() {
        let (mut streams, at) = with_socket();
        streams.begin_action(at(0));
        assert_eq!((streams.deadlines_of("tab").next(), streams.wait_of("tab", at(0))), (None, StreamWait::None));
        streams.on_sent("socket", Opener::Action, at(0));
        streams.on_message("socket", at(900));
        assert_eq!(streams.deadlines_of("tab").next(), Some(at(1900)));
        assert!(!streams.is_cut_short("tab"));
        streams.on_message("socket", at(6400));
        assert_eq!(streams.deadlines_of("tab").next(), Some(at(6500)));
        assert!(streams.is_cut_short("tab"));
    }

    #[test]
    fn a_request_that_had_no_reply_is_not_awaited_again() {
        let (mut streams, at) = with_socket();
        let waits = [(0, "log"), (4000, "log"), (8000, "order")].map(|(ms, url)| {
            streams.begin_action(at(ms));
            streams.on_input_sent_request(request_to(url), at(ms));
            let wait = streams.wait_of("tab", at(ms));
            streams.end_action(at(ms + 3000));
            wait
        });
        assert_eq!(waits, [StreamWait::Recent, StreamWait::Late, StreamWait::Recent]);
    }

    #[test]
    fn a_ticker_is_not_followed() {
        let (mut streams, at) = with_socket();
        streams.on_message("socket", at(0));
        streams.begin_action(at(500));
        streams.on_input_sent_request(request_to("order"), at(500));
        assert!(!streams.on_message("socket", at(1000)));
        assert_eq!((streams.deadlines_of("tab").next(), streams.wait_of("tab", at(1000))), (None, StreamWait::Recent));
    }
}
