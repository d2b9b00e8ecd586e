//! Connects one episode to its archives: the one that it records, and the one that it is served from. It also holds the
//! pages' random seed and clock. It knows no browser.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::replay::{Answer, ArchiveUsage, Playback, ReplayedRequest, StreamPlayer};
use super::timeline::{AnimationTimes, Checkpoint, CheckpointKind, Tick, Timeline};
use super::warc::WarcWriter;
use super::{Archive, HttpExchange, HttpRequest, RequestTiming, ResponseGap};
use crate::files;
use crate::text::secret::Secrets;

/// If the pages' timers run more often than this, none is kept, and a replay lets them run by themselves.
const MAX_TICKS: usize = 100_000;

pub struct ArchiveSession {
    /// The seed of the pages' `Math.random`. Without a seed, the pages keep their own random numbers.
    pub seed: Option<String>,
    /// The episode is a replay on the live web, where what was visible may have moved anywhere on its page.
    pub is_live_replay: bool,
    /// The secrets that have been seen in the traffic so far, whether or not it is recorded.
    pub secrets: Mutex<Secrets>,
    /// Present if the pages are served from an archive.
    pub playback: Option<Arc<Playback>>,
    began: Instant,
    /// Present while the traffic is recorded.
    writer: Mutex<Option<BackgroundWriter>>,
    state: Mutex<SessionState>,
}

#[derive(Default)]
struct SessionState {
    request_count: u64,
    /// See [`RequestTiming::steps_begun`].
    steps_begun: usize,
    /// The pages' time minus the real time.
    clock_shift_ms: Option<i64>,
    timeline: Timeline,
}

impl Default for ArchiveSession {
    fn default() -> Self {
        Self {
            seed: None,
            is_live_replay: false,
            secrets: Mutex::default(),
            playback: None,
            began: Instant::now(),
            writer: Mutex::default(),
            state: Mutex::default(),
        }
    }
}

impl ArchiveSession {
    /// Starts a session on the live network. Its traffic is recorded in `archive`, if that is given.
    pub fn new(archive: Option<Archive>, seed: Option<String>) -> io::Result<Self> {
        let Some(Archive { path, bodies }) = archive else { return Ok(Self { seed, ..Self::default() }) };
        // A recording always has a seed, so that its replay gets the same random numbers.
        let seed = seed.unwrap_or_else(new_seed);
        // The archive holds the session's cookies.
        let writer = BackgroundWriter::start(WarcWriter::new(files::create_private(&path)?, bodies)?);
        let session = Self { seed: Some(seed), writer: Mutex::new(Some(writer)), ..Self::default() };
        session.state.lock().timeline.ticks = Some(Vec::new());
        Ok(session)
    }

    /// Serves the pages from an archive in place of the network.
    pub fn served_from(self, playback: Playback) -> Self {
        let started = playback.options.started;
        // A bundle may have no seed. The pages get their clock only together with one.
        let seed = Some(self.seed.clone().unwrap_or_else(new_seed));
        let session = Self { seed, playback: Some(Arc::new(playback)), ..self };
        session.set_clock(started);
        session
    }

    /// Marks the episode as a replay on the live web.
    pub fn for_live_replay(self) -> Self {
        Self { is_live_replay: true, ..self }
    }

    pub fn is_offline(&self) -> bool {
        self.playback.is_some()
    }

    pub fn records_network(&self) -> bool {
        !self.is_offline() && self.writer.lock().is_some()
    }

    /// Sets [`RequestTiming::steps_begun`] for the requests that follow.
    pub fn set_steps_begun(&self, steps_begun: usize) {
        self.state.lock().steps_begun = steps_begun;
    }

    /// See [`RequestTiming::steps_begun`].
    pub fn steps_begun(&self) -> usize {
        self.state.lock().steps_begun
    }

    /// Notes that the agent no longer repeats the recorded actions, and chooses its own from now on.
    pub fn stop_following_recording(&self) {
        if let Some(playback) = &self.playback {
            playback.stop_following_recording();
        }
    }

    /// Moves the pages' clock forward to `time`. The clock never goes back, and on the live web it stays the real one.
    pub fn set_clock(&self, time: Timestamp) {
        if self.is_offline() {
            let shift_ms = time.as_millisecond() - Timestamp::now().as_millisecond();
            let mut state = self.state.lock();
            state.clock_shift_ms = state.clock_shift_ms.max(Some(shift_ms));
        }
    }

    /// Returns the pages' time minus the real time, if the pages are served from an archive.
    pub fn clock_shift_ms(&self) -> Option<i64> {
        self.state.lock().clock_shift_ms
    }

    /// Returns the time since the episode began.
    pub fn elapsed_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    /// In a replay, makes everything due that preceded the next checkpoint of this kind in the recording. Returns the
    /// playback if there is such a checkpoint.
    pub fn approach(&self, kind: CheckpointKind) -> Option<&Playback> {
        self.playback.as_deref().filter(|playback| playback.approach(kind, self.steps_begun()))
    }

    /// Notes that an action began, or that a screenshot was taken, at this time.
    pub fn pass(&self, kind: CheckpointKind, time: Instant, animations: AnimationTimes) {
        let mut state = self.state.lock();
        let steps_begun = state.steps_begun;
        let checkpoints = &mut state.timeline.checkpoints;
        let at_ms = time.saturating_duration_since(self.began).as_millis() as u64;
        let at_ms = at_ms.max(checkpoints.last().map_or(0, |last| last.at_ms));
        checkpoints.push(Checkpoint { at_ms, steps_begun, kind, animations });
        drop(state);
        if let Some(playback) = &self.playback {
            playback.pass(kind, steps_begun);
        }
    }

    pub fn note_tick(&self, tick: Tick) {
        let ticks = &mut self.state.lock().timeline.ticks;
        ticks.take_if(|ticks| ticks.len() >= MAX_TICKS);
        if let Some(ticks) = ticks {
            ticks.push(Tick { at_ms: self.elapsed_ms(), ..tick });
        }
    }

    /// Numbers and dates a request that is being made now.
    pub fn begin_request(&self) -> RequestTiming {
        let mut state = self.state.lock();
        state.request_count += 1;
        RequestTiming {
            date: Timestamp::now(),
            order: state.request_count,
            steps_begun: state.steps_begun,
            sent_ms: self.elapsed_ms(),
            waited: Duration::ZERO,
        }
    }

    /// Collects the exchange's secrets, and writes the exchange if the session is recorded.
    pub fn record(&self, exchange: HttpExchange) {
        exchange.collect_secrets(&mut self.secrets.lock());
        if let Some(writer) = &*self.writer.lock() {
            // If the writer has stopped, `finish` returns its error.
            _ = writer.sender.send(exchange);
        }
    }

    /// Waits until the recorded response is due, and returns it.
    pub async fn replay(self: &Arc<Self>, request: HttpRequest) -> Answer {
        let Some(playback) = &self.playback else { return Answer::Gap(ResponseGap::Missed) };
        let mut timing = self.begin_request();
        let (recorded, response) = match playback.exchange_for(&request, timing.steps_begun).await {
            Some(exchange) => (exchange.timing, exchange.response),
            None => (timing, Err(ResponseGap::Missed)),
        };
        // Cookies expire by the response's date, so a replay of this replay needs the recorded one.
        timing.date = recorded.date;
        timing.waited = Duration::from_millis(self.elapsed_ms().saturating_sub(timing.sent_ms));
        match response {
            Ok(response) if response.delivery.is_some() => {
                let session = self.clone();
                let record = Box::new(move |exchange| session.record(exchange));
                let replayed = ReplayedRequest { timing, request, episode_began: self.began, record };
                Answer::Stream(Box::new(StreamPlayer::new(playback.clone(), recorded, response, replayed)))
            }
            response => {
                self.record(HttpExchange { timing, request, response: response.clone() });
                response.map_or_else(Answer::Gap, |response| Answer::Whole(response, recorded.date))
            }
        }
    }

    /// Returns how well the archive has served the episode, if the pages come from one.
    pub fn usage(&self) -> Option<ArchiveUsage> {
        Some(self.playback.as_ref()?.usage())
    }

    /// Waits until every recorded exchange is on disk, and the timeline after them.
    pub async fn finish(&self) -> io::Result<()> {
        let Some(writer) = self.writer.lock().take() else { return Ok(()) };
        let timeline = std::mem::take(&mut self.state.lock().timeline);
        writer.finish(timeline).await
    }
}

fn new_seed() -> String {
    Uuid::new_v4().simple().to_string()
}

/// Compresses and writes exchanges on another thread, so that the browser's events are not delayed.
struct BackgroundWriter {
    sender: mpsc::Sender<HttpExchange>,
    task: JoinHandle<io::Result<WarcWriter>>,
}

impl BackgroundWriter {
    fn start(mut writer: WarcWriter) -> Self {
        let (sender, receiver) = mpsc::channel();
        let task = tokio::task::spawn_blocking(move || {
            for exchange in receiver {
                writer.add(&exchange)?;
            }
            Ok(writer)
        });
        Self { sender, task }
    }

    async fn finish(self, timeline: Timeline) -> io::Result<()> {
        // Closing the channel ends the thread's loop.
        drop(self.sender);
        let writer = self.task.await??;
        tokio::task::spawn_blocking(move || writer.finish(&timeline)).await?
    }
}
