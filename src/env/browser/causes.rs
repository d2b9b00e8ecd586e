//! Tells the requests that an action caused from those that a page makes anyway. It knows only their kinds and times.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

/// A request this soon after the input was made by the input's own handler.
const WITH_THE_INPUT: Duration = Duration::from_millis(10);
/// A request that keeps being made again for this long is polling.
const REPEATS_FOR: Duration = Duration::from_millis(1500);
const MOST_SOCKET_MESSAGES: u32 = 3;

/// Alike for requests that the same code makes to the same address, whatever numbers are in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kind {
    hash: u64,
    /// A timer that no action set made it.
    is_idle: bool,
}

impl Kind {
    pub fn of(url: &str, stack: &serde_json::Value) -> Self {
        let mut hasher = DefaultHasher::new();
        url.bytes().take(300).filter(|byte| !byte.is_ascii_digit()).for_each(|byte| hasher.write_u8(byte));
        for call in stack.as_array().into_iter().flatten() {
            (call["lineNumber"].as_i64(), call["columnNumber"].as_i64()).hash(&mut hasher);
        }
        let is_idle = stack.as_array().into_iter().flatten().any(|call| call["functionName"] == "gilnunIdleTimer");
        Self { hash: hasher.finish(), is_idle }
    }
}

#[derive(Default)]
pub struct Causes {
    /// An action is under way, or being waited on.
    pub watching: bool,
    input_ended: Option<Instant>,
    /// Made with no action.
    ticking: HashSet<Kind>,
    /// Made on this page by timers that no action set.
    idle: HashSet<Kind>,
    /// Since the action: when each kind was first made, and how often.
    made: HashMap<Kind, (Instant, u32)>,
    /// Found to be ticking since the action.
    polling: HashSet<Kind>,
    /// Outlived their wait, and have not ended since.
    pub endless: HashSet<Kind>,
    socket_messages: u32,
    socket_chats: bool,
}

impl Causes {
    /// An action is about to happen.
    pub fn watch(&mut self) {
        (self.watching, self.input_ended, self.socket_messages) = (true, None, 0);
        self.made.clear();
    }

    pub fn input_ended(&mut self, now: Instant) {
        self.input_ended = Some(now);
    }

    /// The action is over. What starts from now on starts by itself.
    pub fn rest(&mut self) {
        (self.watching, self.socket_chats) = (false, false);
        self.ticking = std::mem::take(&mut self.polling);
    }

    /// What the old page refreshed now and then, the new one needs before it can show anything.
    pub fn new_page(&mut self) {
        *self = Self {
            watching: self.watching,
            input_ended: self.input_ended,
            endless: std::mem::take(&mut self.endless),
            ..Self::default()
        };
    }

    /// Takes note of a request, and says whether to wait for it.
    pub fn request(&mut self, kind: Kind, now: Instant) -> bool {
        // The first may be a timer's noticing what the action did, as older suggestion boxes do.
        if kind.is_idle && !self.idle.insert(kind) {
            return false;
        } else if !self.watching {
            self.ticking.insert(kind);
            return false;
        }
        // A button may call the very code that also runs on a timer. Only the moment tells them apart.
        if self.input_ended.is_none_or(|ended| now - ended < WITH_THE_INPUT) {
            return !self.endless.contains(&kind);
        }
        let (first, times) = self.made.entry(kind).or_insert((now, 0));
        *times += 1;
        if self.ticking.contains(&kind) || (*times > 2 && now - *first > REPEATS_FOR) {
            self.polling.insert(kind);
        }
        !self.polling.contains(&kind) && !self.endless.contains(&kind)
    }

    /// Takes note of a message sent on a WebSocket, and says whether to wait for a reply.
    pub fn socket_message(&mut self) -> bool {
        self.socket_chats |= !self.watching;
        self.socket_messages = self.socket_messages.saturating_add(1);
        !self.socket_chats && self.socket_messages <= MOST_SOCKET_MESSAGES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_keeps_coming_is_ticking_until_the_page_changes() {
        let (mut causes, began, ping) = (Causes::default(), Instant::now(), Kind { hash: 1, is_idle: false });
        let at = |ms| began + Duration::from_millis(ms);
        causes.watch();
        causes.input_ended(at(0));
        assert_eq!([100, 900, 1700].map(|ms| causes.request(ping, at(ms))), [true, true, false]);

        causes.rest();
        causes.watch();
        causes.input_ended(at(2000));
        assert_eq!([2001, 2500].map(|ms| causes.request(ping, at(ms))), [true, false]);
        causes.new_page();
        assert!(causes.request(ping, at(2600)));
    }
}
