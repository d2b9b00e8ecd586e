//! Follows a replay through its recording's timeline, and says when what was recorded at a given time is due.

use std::time::{Duration, Instant};

use crate::store::archive::timeline::{AnimationTimes, CheckpointKind, Tick, Timeline, count_actions};

pub struct Playhead {
    pub timeline: Timeline,
    /// The number of the recording's checkpoints that the replay has passed.
    passed: usize,
    /// When the latest of them was passed, or else when the replay began.
    latest: Anchor,
    /// Whatever was recorded before this time is due at once.
    flushed_ms: u64,
    /// Whatever was recorded before this time no longer waits for what caused it.
    released_ms: u64,
}

/// A time in the recording, and when the replay reached it.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub recorded_ms: u64,
    pub reached: Instant,
}

#[derive(Debug, PartialEq)]
pub enum Due {
    At(Instant),
    /// The replay must get further first.
    NotYet,
}

impl Anchor {
    pub fn now(recorded_ms: u64) -> Self {
        Self { recorded_ms, reached: Instant::now() }
    }

    /// Keeps the recorded distance from the anchor.
    pub fn due(self, at_ms: u64) -> Due {
        let delay = Duration::from_millis(at_ms.saturating_sub(self.recorded_ms));
        self.reached.checked_add(delay).map_or(Due::NotYet, Due::At)
    }
}

impl Playhead {
    pub fn new(timeline: Timeline) -> Self {
        Self { timeline, passed: 0, latest: Anchor::now(0), flushed_ms: 0, released_ms: 0 }
    }

    /// Returns whether the archive has a timeline. One of format 1 has none.
    pub fn has_timeline(&self) -> bool {
        !self.timeline.checkpoints.is_empty()
    }

    /// Returns the number of the recorded actions that have begun again.
    pub fn actions_begun(&self) -> usize {
        count_actions(&self.timeline.checkpoints[..self.passed])
    }

    /// Makes everything due that preceded the step's next checkpoint of this kind. Returns whether it has one.
    pub fn approach(&mut self, kind: CheckpointKind, steps_begun: usize) -> bool {
        let Some(index) = self.find(kind, steps_begun) else { return false };
        self.flushed_ms = self.timeline.checkpoints[index].at_ms;
        true
    }

    /// Moves beyond the step's next checkpoint of this kind, if it has one.
    pub fn pass(&mut self, kind: CheckpointKind, steps_begun: usize) {
        let Some(index) = self.find(kind, steps_begun) else { return };
        self.passed = index + 1;
        self.latest = Anchor::now(self.timeline.checkpoints[index].at_ms);
        self.flushed_ms = self.latest.recorded_ms;
        self.release();
    }

    /// Stops waiting for the causes of what is due.
    pub fn release(&mut self) {
        self.released_ms = self.flushed_ms;
    }

    pub fn is_flushed(&self, at_ms: u64) -> bool {
        at_ms < self.flushed_ms
    }

    pub fn is_released(&self, at_ms: u64) -> bool {
        at_ms < self.released_ms
    }

    /// Returns when something is due that was recorded at `at_ms`, and that follows `previous` on its stream.
    pub fn due(&self, at_ms: u64, previous: Anchor) -> Due {
        if self.is_flushed(at_ms) {
            Due::At(previous.reached)
        } else if at_ms >= self.next_checkpoint_ms() {
            Due::NotYet
        } else if previous.recorded_ms >= self.latest.recorded_ms {
            previous.due(at_ms)
        } else {
            self.latest.due(at_ms)
        }
    }

    /// Returns the number of checkpoints that have been passed, and the timers that ran from then to the next one.
    pub fn ticks(&self) -> Option<(usize, &[Tick])> {
        let ticks = self.timeline.ticks.as_ref()?;
        let count_before = |at_ms| ticks.partition_point(|tick| tick.at_ms < at_ms);
        let range = count_before(self.latest.recorded_ms)..count_before(self.next_checkpoint_ms());
        Some((self.passed, ticks.get(range).unwrap_or_default()))
    }

    /// Returns how far the animations had come at the checkpoint that is being approached.
    pub fn animation_times(&self) -> AnimationTimes {
        let passed = self.timeline.passed_at(self.flushed_ms);
        let Some(observation) = passed.iter().rev().take(2).find(|passed| passed.kind == CheckpointKind::Observation)
        else {
            return AnimationTimes::new();
        };
        let since_ms = self.flushed_ms.saturating_sub(observation.at_ms);
        observation.animations.iter().map(|(name, ms)| (name.clone(), ms.saturating_add(since_ms))).collect()
    }

    fn next_checkpoint_ms(&self) -> u64 {
        self.timeline.checkpoints.get(self.passed).map_or(u64::MAX, |next| next.at_ms)
    }

    fn find(&self, kind: CheckpointKind, steps_begun: usize) -> Option<usize> {
        let mut ahead = self.timeline.checkpoints.iter().enumerate().skip(self.passed);
        ahead.find(|(_, next)| next.kind == kind && next.steps_begun == steps_begun).map(|(index, _)| index)
    }
}

#[cfg(test)]
mod tests {
    use super::CheckpointKind::{Action, Observation};
    use super::*;
    use crate::store::archive::timeline::Checkpoint;

    #[test]
    fn what_came_while_the_agent_thought_is_due_after_the_screenshot_and_before_the_action() {
        let checkpoints = [(10, 0, Action), (500, 0, Observation), (9000, 1, Action), (9400, 1, Observation)].map(
            |(at_ms, steps_begun, kind)| Checkpoint { at_ms, steps_begun, kind, animations: AnimationTimes::new() },
        );
        let mut playhead = Playhead::new(Timeline { checkpoints: checkpoints.to_vec(), ticks: None });
        let opened = Anchor::now(100);
        playhead.pass(Action, 0);
        assert_eq!(playhead.due(400, opened), Due::At(opened.reached + Duration::from_millis(300)));
        assert_eq!(playhead.due(8000, opened), Due::NotYet);

        playhead.pass(Observation, 0);
        assert!(!playhead.approach(Observation, 0) && playhead.approach(Action, 1));
        assert_eq!([8000, 9100].map(|at_ms| playhead.due(at_ms, opened)), [Due::At(opened.reached), Due::NotYet]);
        playhead.pass(Action, 1);
        assert_eq!(playhead.due(9100, opened), Due::At(playhead.latest.reached + Duration::from_millis(100)));
        assert_eq!(playhead.actions_begun(), 2);
    }
}
