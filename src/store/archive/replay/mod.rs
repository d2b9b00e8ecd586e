//! Answers an episode's requests from an earlier episode's archive, each when it is due.

mod content_headers;
mod engine_io;
mod index;
mod mediawiki;
mod playhead;
mod request_key;
mod sent_messages;
mod site_state;
mod stream;
mod token_origins;
mod tokens;
mod usage;

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

pub use content_headers::of as content_headers_of;
pub use request_key::RequestNormalizer;
pub use stream::{ReplayedRequest, StreamEvent, StreamPlayer};
pub use usage::ArchiveUsage;

use super::timeline::{AnimationTimes, CheckpointKind, Tick};
use super::{Archive, Ending, HttpExchange, HttpRequest, HttpResponse, ResponseGap, WarcReader};
use crate::text::secret::Drawn;
use index::{ReplayIndex, ReplayMatch};
use playhead::{Anchor, Due, Playhead};

/// A request that took longer than this was a long poll. If it were answered at once, the page would repeat it forever.
const LONG_POLL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct ReplayPace {
    /// Repeated actions and recorded responses take as long as they first did.
    pub is_paced: bool,
    /// The pages' timers run as they did in the recording, and not by themselves.
    pub replays_timers: bool,
}

pub struct ReplayOptions {
    /// When the recorded pages' clock started.
    pub started: Timestamp,
    pub pace: ReplayPace,
    /// The archive is a bundle's.
    pub is_masked: bool,
    /// What the recorded pages drew from the browser's secure generator.
    pub drawn: Drawn,
}

/// What a request gets.
pub enum Answer {
    /// The response, and the time at which it was recorded.
    Whole(HttpResponse, Timestamp),
    Stream(Box<StreamPlayer>),
    Gap(ResponseGap),
}

/// The timers that may run until the next checkpoint.
#[derive(Serialize)]
pub struct RecordedTicks {
    /// This grows with each checkpoint.
    number: usize,
    pub ticks: Vec<Tick>,
}

pub struct Playback {
    pub is_of_format_1: bool,
    pub options: ReplayOptions,
    state: Mutex<PlaybackState>,
    changed: Notify,
}

struct PlaybackState {
    index: ReplayIndex,
    playhead: Playhead,
    /// The agent is repeating the recorded actions.
    follows_recording: bool,
    /// For each response or part that is being waited for, the time at which it was recorded.
    awaited: HashMap<u64, u64>,
    /// This grows with each request, response and part.
    activity: u64,
    /// Something that was waited for has been given since the latest checkpoint.
    has_streamed: bool,
}

/// A response or a part of one, which must wait for its time and for what caused it.
struct Cue<'a> {
    url: &'a str,
    /// When its request was recorded.
    opened_ms: u64,
    at_ms: u64,
    /// The latest thing that passed on the same connection.
    previous: Anchor,
    /// The time of the latest message that preceded this in the recording, and that the page has not sent again.
    unsent_ms: Option<u64>,
}

/// Keeps a cue in [`PlaybackState::awaited`].
struct Awaited<'a> {
    playback: &'a Playback,
    key: u64,
}

impl Playback {
    pub fn open(archive: &Archive, options: ReplayOptions) -> io::Result<Self> {
        let reader = WarcReader::open(archive)?;
        let playhead = Playhead::new(reader.timeline.clone());
        let is_of_format_1 = !playhead.has_timeline() && !reader.is_truncated;
        let index = ReplayIndex::new(reader, options.started, options.is_masked);
        let state = PlaybackState {
            index,
            playhead,
            follows_recording: true,
            awaited: HashMap::new(),
            activity: 0,
            has_streamed: false,
        };
        Ok(Self { is_of_format_1, options, state: Mutex::new(state), changed: Notify::new() })
    }

    pub fn usage(&self) -> ArchiveUsage {
        self.state.lock().index.usage.clone()
    }

    pub(super) fn stop_following_recording(&self) {
        self.update(|state| state.follows_recording = false);
    }

    /// Returns `None` if timers are to run by themselves.
    pub fn ticks(&self) -> Option<RecordedTicks> {
        let state = self.state.lock();
        let (number, ticks) = state.playhead.ticks().filter(|_| self.options.pace.replays_timers)?;
        Some(RecordedTicks { number, ticks: ticks.to_vec() })
    }

    /// Returns how far the animations had come at the checkpoint that is being approached.
    pub fn animation_times(&self) -> AnimationTimes {
        self.state.lock().playhead.animation_times()
    }

    /// Returns whether a response or a part that is due at once has not been given yet.
    pub fn is_behind(&self) -> bool {
        let state = self.state.lock();
        state.awaited.values().any(|at_ms| state.playhead.is_flushed(*at_ms))
    }

    /// Returns whether a response or a part that had to wait is due at once, or was given since the latest checkpoint.
    pub fn has_streamed(&self) -> bool {
        self.is_behind() || self.state.lock().has_streamed
    }

    /// Gives what is due at once, even though the page has not done again what caused it.
    pub fn release(&self) {
        self.update(|state| state.playhead.release());
    }

    /// Returns a number that grows with each request, response and part.
    pub fn activity(&self) -> u64 {
        self.state.lock().activity
    }

    pub(super) fn approach(&self, kind: CheckpointKind, steps_begun: usize) -> bool {
        self.update(|state| state.follows_recording && state.playhead.approach(kind, steps_begun))
    }

    pub(super) fn pass(&self, kind: CheckpointKind, steps_begun: usize) {
        self.update(|state| {
            state.playhead.pass(kind, steps_begun);
            state.has_streamed = false;
        });
    }

    /// Returns the recorded exchange for a request, when its response is due. Returns `None` for a miss.
    pub(super) async fn exchange_for(&self, request: &HttpRequest, steps_begun: usize) -> Option<HttpExchange> {
        let ReplayMatch { exchange, is_repeat } = self.update(|state| state.take(request, steps_begun))?;
        let timing = exchange.timing;
        if self.state.lock().has_outlasted_a_checkpoint(&exchange) && !is_repeat {
            let opened_ms = timing.sent_ms;
            let previous = Anchor::now(opened_ms);
            self.wait_for(Cue { url: &request.url, opened_ms, at_ms: timing.answered_ms(), previous, unsent_ms: None })
                .await;
        } else if exchange.response.is_ok() && (self.options.pace.is_paced || is_repeat || timing.waited > LONG_POLL) {
            // Without this wait, a page that asks again as soon as it is answered would loop at full speed.
            tokio::time::sleep(timing.waited).await;
        }
        Some(exchange)
    }

    async fn wait_for(&self, cue: Cue<'_>) {
        let _awaited = Awaited::new(self, cue.at_ms);
        loop {
            let changed = self.changed.notified();
            let due = self.state.lock().due(&cue);
            match due {
                Due::At(time) if time <= Instant::now() => return,
                Due::At(time) => _ = tokio::time::timeout_at(time.into(), changed).await,
                Due::NotYet => changed.await,
            }
        }
    }

    /// Changes the state, and wakes whatever waits for it.
    fn update<T>(&self, change: impl FnOnce(&mut PlaybackState) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_waiters();
        result
    }
}

impl PlaybackState {
    fn take(&mut self, request: &HttpRequest, steps_begun: usize) -> Option<ReplayMatch> {
        self.activity += 1;
        let actions_begun = if self.playhead.has_timeline() { self.playhead.actions_begun() } else { steps_begun };
        let found = self.index.take(request, self.follows_recording.then_some(actions_begun));
        let is_miss = found.as_ref().is_none_or(|found| match &found.exchange.response {
            Ok(response) => response.ending() == Ending::TooLong,
            Err(gap) => matches!(gap, ResponseGap::Large | ResponseGap::Stream | ResponseGap::Lost),
        });
        // The browser asks for icons at unpredictable times, and no page shows them.
        if is_miss && !request.url.ends_with("/favicon.ico") {
            self.index.usage.note_miss(&request.method, &request.url);
        }
        found
    }

    /// Returns whether the agent acted or looked while the request was open, as it does during a long poll.
    fn has_outlasted_a_checkpoint(&self, HttpExchange { timing, .. }: &HttpExchange) -> bool {
        let passed_at = |at_ms| self.playhead.timeline.passed_at(at_ms).len();
        passed_at(timing.sent_ms) < passed_at(timing.answered_ms())
    }

    fn due(&mut self, &Cue { url, opened_ms, at_ms, previous, unsent_ms }: &Cue) -> Due {
        let unsent_change_ms = self.index.sites.unsent_change_ms(url, opened_ms, at_ms);
        let is_released = |cause_ms| self.follows_recording && self.playhead.is_released(cause_ms);
        if unsent_ms.max(unsent_change_ms).is_some_and(|cause_ms| !is_released(cause_ms)) {
            Due::NotYet
        } else if self.follows_recording {
            self.playhead.due(at_ms, previous)
        } else {
            // The first agent's pauses between its actions say nothing about this agent's.
            let latest_action =
                self.playhead.timeline.passed_at(at_ms).iter().rfind(|passed| passed.kind == CheckpointKind::Action);
            let recorded_ms = previous.recorded_ms.max(latest_action.map_or(0, |action| action.at_ms));
            Anchor { recorded_ms, ..previous }.due(at_ms)
        }
    }
}

impl<'a> Awaited<'a> {
    fn new(playback: &'a Playback, at_ms: u64) -> Self {
        let mut state = playback.state.lock();
        state.activity += 1;
        let key = state.activity;
        state.awaited.insert(key, at_ms);
        Self { playback, key }
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let mut state = self.playback.state.lock();
        state.activity += 1;
        state.has_streamed = true;
        state.awaited.remove(&self.key);
    }
}
