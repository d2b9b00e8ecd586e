//! Estimates how long a run still needs, from the pace of its finished episodes. Time in which it only waited, as
//! during an outage, says nothing about that pace.

use std::time::Duration;

use jiff::Timestamp;

pub struct TimeLeft {
    /// The time for which the run has worked, before its present state.
    worked: Duration,
    state: State,
    /// The working time that the whole run needs.
    expected_work: Option<Duration>,
}

enum State {
    Working { since: Timestamp },
    Waiting { next_try: Timestamp },
}

impl TimeLeft {
    pub fn starting_at(now: Timestamp) -> Self {
        Self { worked: Duration::ZERO, state: State::Working { since: now }, expected_work: None }
    }

    /// `next_try` is `None` when the wait is over.
    pub fn note_wait(&mut self, next_try: Option<Timestamp>, now: Timestamp) {
        self.worked = self.worked_until(now);
        self.state = next_try.map_or(State::Working { since: now }, |next_try| State::Waiting { next_try });
    }

    /// A step ends a wait, unless it comes before the next try. It was then under way when the wait began.
    pub fn note_step(&mut self, now: Timestamp) {
        if matches!(self.state, State::Waiting { next_try } if next_try <= now) {
            self.note_wait(None, now);
        }
    }

    pub fn note_finished(&mut self, done: usize, total: usize, now: Timestamp) {
        self.expected_work = Some(self.worked_until(now).mul_f64(total as f64 / done as f64));
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Waiting { .. })
    }

    /// Returns `None` until an episode is finished.
    pub fn estimate(&self, now: Timestamp) -> Option<Duration> {
        Some(self.expected_work?.saturating_sub(self.worked_until(now)))
    }

    fn worked_until(&self, now: Timestamp) -> Duration {
        match self.state {
            State::Working { since } => self.worked + Duration::try_from(now.duration_since(since)).unwrap_or_default(),
            State::Waiting { .. } => self.worked,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_does_not_change_the_estimate() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut time_left = TimeLeft::starting_at(at(0));
        time_left.note_finished(1, 10, at(60));
        time_left.note_wait(Some(at(3600)), at(60));
        time_left.note_step(at(61));
        assert!(time_left.is_waiting());
        time_left.note_step(at(3660));
        assert_eq!(time_left.estimate(at(3660)), Some(Duration::from_secs(540)));
        time_left.note_finished(2, 10, at(3720));
        assert_eq!(time_left.estimate(at(3720)), Some(Duration::from_secs(480)));
    }
}
