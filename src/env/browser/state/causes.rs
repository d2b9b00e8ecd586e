//! Tells the requests that an action caused from the background requests that a page makes anyway.
//!
//! It knows only each request's signature and time.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

/// A request this soon after the input was made by the input's own handler.
const INPUT_HANDLER_WINDOW: Duration = Duration::from_millis(10);
/// A request that keeps being made again for this long is polling.
const POLLING_AFTER: Duration = Duration::from_millis(1500);
/// A request this soon after the input is taken for the input's, even if a timer came between them.
const DEBOUNCE_WINDOW: Duration = Duration::from_millis(500);

/// Identifies the requests that the same code makes to the same address, whatever numbers the address has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RequestSignature {
    hash: u64,
    /// Whether the request came from a timer that no action set.
    is_from_background_timer: bool,
}

impl RequestSignature {
    pub fn new(url: &str, stack: &serde_json::Value) -> Self {
        let calls = stack.as_array().map(Vec::as_slice).unwrap_or_default();
        let mut hasher = DefaultHasher::new();
        for byte in url.bytes().take(300).filter(|byte| !byte.is_ascii_digit()) {
            hasher.write_u8(byte);
        }
        for call in calls {
            call["lineNumber"].as_i64().hash(&mut hasher);
            call["columnNumber"].as_i64().hash(&mut hasher);
        }
        // The shim runs such a timer's callback through a function of this name.
        let is_from_background_timer = calls.iter().any(|call| call["functionName"] == "gilnunIdleTimer");
        Self { hash: hasher.finish(), is_from_background_timer }
    }
}

#[derive(Default)]
pub struct RequestCauses {
    /// Whether an action is under way or is being waited for.
    pub in_action: bool,
    /// Whether the page has arrived during the current action, and so does what it does on every visit.
    pub is_page_loading: bool,
    input_ended: Option<Instant>,
    /// The requests that were made between actions.
    background: HashSet<RequestSignature>,
    /// The requests that timers which no action set have made on this page.
    from_background_timers: HashSet<RequestSignature>,
    /// For each request since the action began: when it was first made, and how often.
    since_action: HashMap<RequestSignature, (Instant, u32)>,
    /// The requests that were found to be polling since the action began.
    polling: HashSet<RequestSignature>,
    /// The requests that outlived their timeout, and have not ended since.
    pub never_ending: HashSet<RequestSignature>,
}

impl RequestCauses {
    pub fn begin_action(&mut self) {
        self.in_action = true;
        self.input_ended = None;
        self.is_page_loading = false;
        self.since_action.clear();
    }

    pub fn input_ended(&mut self, now: Instant) {
        self.input_ended = Some(now);
    }

    /// Notes that the action is over. Any request that starts from now on is a background request.
    pub fn end_action(&mut self) {
        self.in_action = false;
        self.background = std::mem::take(&mut self.polling);
    }

    /// Forgets the old page's background requests. A new page may need the same requests before it can show anything.
    pub fn new_page(&mut self) {
        *self = Self {
            in_action: self.in_action,
            is_page_loading: true,
            input_ended: self.input_ended,
            never_ending: std::mem::take(&mut self.never_ending),
            ..Self::default()
        };
    }

    /// Notes a request, and returns whether to wait for it.
    pub fn should_await_request(&mut self, signature: RequestSignature, now: Instant) -> bool {
        // A timer's first request is awaited: it may have noticed what the action did, as older suggestion boxes do.
        if signature.is_from_background_timer && !self.from_background_timers.insert(signature) {
            return false;
        }
        if !self.in_action {
            self.background.insert(signature);
            return false;
        }
        // A button may call the same code that also runs on a timer. Only the timing tells them apart.
        if self.input_ended.is_none_or(|ended| now - ended < INPUT_HANDLER_WINDOW) {
            return !self.never_ending.contains(&signature);
        }
        let (first_made, count) = self.since_action.entry(signature).or_insert((now, 0));
        *count += 1;
        if self.background.contains(&signature) || (*count > 2 && now - *first_made > POLLING_AFTER) {
            self.polling.insert(signature);
        }
        !self.polling.contains(&signature) && !self.never_ending.contains(&signature)
    }

    /// Returns whether something that starts now may be the input's own doing.
    pub fn follows_input(&self, now: Instant) -> bool {
        self.in_action && !self.is_page_loading && self.input_ended.is_none_or(|ended| now - ended < DEBOUNCE_WINDOW)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_keeps_coming_counts_as_polling_until_the_page_changes() {
        let mut causes = RequestCauses::default();
        let began = Instant::now();
        let ping = RequestSignature { hash: 1, is_from_background_timer: false };
        let at = |ms| began + Duration::from_millis(ms);
        causes.begin_action();
        causes.input_ended(at(0));
        assert_eq!([100, 900, 1700].map(|ms| causes.should_await_request(ping, at(ms))), [true, true, false]);

        causes.end_action();
        causes.begin_action();
        causes.input_ended(at(2000));
        assert_eq!([2001, 2500].map(|ms| causes.should_await_request(ping, at(ms))), [true, false]);
        causes.new_page();
        assert!(causes.should_await_request(ping, at(2600)));
    }
}
