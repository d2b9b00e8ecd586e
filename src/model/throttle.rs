//! Slows all of a model's callers together when its provider says that they are too fast.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const USUAL_PAUSE: Duration = Duration::from_secs(1);
const FIRST_GAP: Duration = Duration::from_millis(200);
const WIDEST_GAP: Duration = Duration::from_secs(10);

pub struct Throttle(Mutex<State>);

struct State {
    free_at: Instant,
    /// Between the starts of calls, so that they do not all come at once when a pause ends.
    gap: Duration,
    widened: Instant,
}

impl Throttle {
    pub fn new() -> Self {
        let now = Instant::now();
        Self(Mutex::new(State { free_at: now, gap: Duration::ZERO, widened: now }))
    }

    pub async fn take_turn(&self) {
        while let Some(wait) = self.wait_at(Instant::now()) {
            tokio::time::sleep(wait).await;
        }
    }

    fn wait_at(&self, now: Instant) -> Option<Duration> {
        let mut state = self.0.lock();
        if state.free_at > now {
            return Some(state.free_at - now);
        }
        state.free_at = now + state.gap;
        None
    }

    /// Calls that were under way together are refused together, and that is one refusal.
    pub fn refused(&self, sent: Instant, now: Instant, pause: Option<Duration>) {
        let mut state = self.0.lock();
        state.free_at = state.free_at.max(now + pause.unwrap_or(USUAL_PAUSE));
        if sent >= state.widened {
            (state.gap, state.widened) = ((state.gap * 2).clamp(FIRST_GAP, WIDEST_GAP), now);
        }
    }

    pub fn answered(&self) {
        let mut state = self.0.lock();
        state.gap = state.gap * 9 / 10;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_holds_everyone_and_then_lets_them_in_one_by_one() {
        let (throttle, second) = (Throttle::new(), Duration::from_secs(1));
        let start = Instant::now();
        assert_eq!([start; 2].map(|now| throttle.wait_at(now)), [None; 2]);
        (0..3).for_each(|_| throttle.refused(start, start + second, Some(5 * second)));
        assert_eq!(throttle.wait_at(start + 2 * second), Some(4 * second));
        assert_eq!([start + 6 * second; 2].map(|now| throttle.wait_at(now)), [None, Some(FIRST_GAP)]);
        (0..300).for_each(|_| throttle.answered());
        assert_eq!([start + 9 * second; 2].map(|now| throttle.wait_at(now)), [None; 2]);
    }
}
