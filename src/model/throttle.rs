//! Slows down all of a model's callers together when its provider reports a rate limit. It does not retry calls.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The pause after a refusal that does not say how long to wait.
const DEFAULT_PAUSE: Duration = Duration::from_secs(1);
/// A refusal doubles the gap between calls, within these bounds.
const MIN_GAP: Duration = Duration::from_millis(200);
const MAX_GAP: Duration = Duration::from_secs(10);

pub struct Throttle(Mutex<ThrottleState>);

struct ThrottleState {
    next_call_at: Instant,
    /// The time between the starts of calls. It keeps them from all starting at once when a pause ends.
    gap: Duration,
    gap_widened_at: Instant,
}

impl Throttle {
    pub fn new() -> Self {
        let now = Instant::now();
        Self(Mutex::new(ThrottleState { next_call_at: now, gap: Duration::ZERO, gap_widened_at: now }))
    }

    /// Waits until a call may start.
    pub async fn wait(&self) {
        while let Some(wait) = self.try_start(Instant::now()) {
            tokio::time::sleep(wait).await;
        }
    }

    /// Returns how long to wait, or `None` if the call may start now.
    fn try_start(&self, now: Instant) -> Option<Duration> {
        let mut state = self.0.lock();
        if state.next_call_at > now {
            return Some(state.next_call_at - now);
        }
        state.next_call_at = now + state.gap;
        None
    }

    /// Pauses all calls, and widens the gap. Calls that were in flight together are refused together, so they widen
    /// it only once.
    pub fn note_refusal(&self, sent_at: Instant, now: Instant, pause: Option<Duration>) {
        let mut state = self.0.lock();
        state.next_call_at = state.next_call_at.max(now + pause.unwrap_or(DEFAULT_PAUSE));
        if sent_at >= state.gap_widened_at {
            state.gap = (state.gap * 2).clamp(MIN_GAP, MAX_GAP);
            state.gap_widened_at = now;
        }
    }

    /// Narrows the gap a little.
    pub fn note_success(&self) {
        let mut state = self.0.lock();
        state.gap = state.gap * 9 / 10;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_holds_everyone_and_then_lets_them_in_one_by_one() {
        let throttle = Throttle::new();
        let second = Duration::from_secs(1);
        let start = Instant::now();
        assert_eq!([start; 2].map(|now| throttle.try_start(now)), [None; 2]);
        for _ in 0..3 {
            throttle.note_refusal(start, start + second, Some(5 * second));
        }
        assert_eq!(throttle.try_start(start + 2 * second), Some(4 * second));
        assert_eq!([start + 6 * second; 2].map(|now| throttle.try_start(now)), [None, Some(MIN_GAP)]);
        for _ in 0..300 {
            throttle.note_success();
        }
        assert_eq!([start + 9 * second; 2].map(|now| throttle.try_start(now)), [None; 2]);
    }
}
