//! Connects one episode to its archives: the one that it records, and the one that it is served from. It also holds the
//! pages' random seed and clock. It knows no browser.

use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::replay_index::{ArchiveUsage, ReplayIndex, ReplayMatch};
use super::warc::WarcWriter;
use super::{HttpExchange, HttpRequest, HttpResponse, RequestTiming, ResponseGap};
use crate::text::secret::Secrets;

/// A request that took longer than this was a long poll. If it were answered at once, the page would repeat it forever.
const LONG_POLL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct ArchiveSession {
    /// The seed of the pages' random numbers. Without a seed, the pages keep their own random numbers.
    pub seed: Option<String>,
    /// The episode is a replay on the live web, where what was visible may have moved anywhere on its page.
    pub is_live_replay: bool,
    /// The secrets that have been seen in the traffic so far, whether or not it is recorded.
    pub secrets: Mutex<Secrets>,
    /// Each replayed response takes as long as the recorded one did.
    is_paced: bool,
    /// Present if the pages are served from an archive.
    replay_index: Option<Mutex<ReplayIndex>>,
    /// Present while the traffic is recorded.
    writer: Mutex<Option<BackgroundWriter>>,
    state: Mutex<SessionState>,
}

#[derive(Default)]
struct SessionState {
    request_count: u64,
    /// See [`RequestTiming::steps_begun`].
    steps_begun: usize,
    /// The agent is repeating the recorded actions.
    follows_recording: bool,
    /// The pages' time minus the real time.
    clock_shift_ms: Option<i64>,
}

impl ArchiveSession {
    /// Starts a session on the live network. Its traffic is recorded at `path`, if that is given.
    pub fn new(path: Option<&Path>, seed: Option<String>) -> io::Result<Self> {
        let Some(path) = path else { return Ok(Self { seed, ..Self::default() }) };
        // A recording always has a seed, so that its replay gets the same random numbers.
        let seed = seed.unwrap_or_else(|| Uuid::new_v4().simple().to_string());
        let writer = BackgroundWriter::start(WarcWriter::create(path)?);
        Ok(Self { seed: Some(seed), writer: Mutex::new(Some(writer)), ..Self::default() })
    }

    /// Serves the pages from an archive in place of the network. Their clock starts at `time`.
    pub fn served_from(self, replay_index: ReplayIndex, time: Timestamp, is_paced: bool) -> Self {
        let session = Self { replay_index: Some(Mutex::new(replay_index)), is_paced, ..self };
        session.state.lock().follows_recording = true;
        session.set_clock(time);
        session
    }

    /// Marks the episode as a replay on the live web.
    pub fn for_live_replay(self) -> Self {
        Self { is_live_replay: true, ..self }
    }

    pub fn is_offline(&self) -> bool {
        self.replay_index.is_some()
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
        self.state.lock().follows_recording = false;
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

    /// Numbers and dates a request that is being made now.
    pub fn begin_request(&self) -> RequestTiming {
        let mut state = self.state.lock();
        state.request_count += 1;
        RequestTiming {
            date: Timestamp::now(),
            order: state.request_count,
            steps_begun: state.steps_begun,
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

    /// Records a WebSocket as a gap. Its messages cannot be intercepted, so they are neither recorded nor replayed.
    pub fn note_websocket(&self, url: &str) {
        let request = HttpRequest { method: "GET".to_owned(), url: url.to_owned(), ..HttpRequest::default() };
        self.note_miss(&request);
        self.record(HttpExchange { timing: self.begin_request(), request, response: Err(ResponseGap::Stream) });
    }

    /// Waits until the recorded response is due, and returns it with the time at which it was recorded.
    pub async fn replay(&self, request: HttpRequest) -> Result<(HttpResponse, Timestamp), ResponseGap> {
        let when = self.begin_request();
        let steps_begun = self.state.lock().follows_recording.then_some(when.steps_begun);
        let found = self.replay_index.as_ref().and_then(|index| index.lock().take(&request, steps_begun));
        let is_repeat = found.as_ref().is_some_and(|found| found.is_repeat);
        let (recorded, answer) = match found {
            Some(ReplayMatch { exchange, .. }) => (exchange.timing, exchange.response),
            None => (when, Err(ResponseGap::Missed)),
        };
        // The browser asks for icons at unpredictable times, and no page shows them.
        let is_icon = request.url.ends_with("/favicon.ico");
        if matches!(answer, Err(ResponseGap::Missed | ResponseGap::Large | ResponseGap::Stream)) && !is_icon {
            self.note_miss(&request);
        }
        self.record(HttpExchange {
            timing: RequestTiming { date: recorded.date, waited: recorded.waited, ..when },
            request,
            response: answer.clone(),
        });
        // Without this wait, a page that asks again as soon as it is answered would loop at full speed.
        if answer.is_ok() && (self.is_paced || is_repeat || recorded.waited > LONG_POLL) {
            tokio::time::sleep(recorded.waited).await;
        }
        Ok((answer?, recorded.date))
    }

    fn note_miss(&self, request: &HttpRequest) {
        if let Some(index) = &self.replay_index {
            index.lock().note_miss(request);
        }
    }

    /// Returns how well the archive has served the episode, if the pages come from one.
    pub fn usage(&self) -> Option<ArchiveUsage> {
        Some(self.replay_index.as_ref()?.lock().usage.clone())
    }

    /// Waits until every recorded exchange is on disk.
    pub async fn finish(&self) -> io::Result<()> {
        let Some(writer) = self.writer.lock().take() else { return Ok(()) };
        writer.finish().await
    }
}

/// Compresses and writes exchanges on another thread, so that the browser's events are not delayed.
struct BackgroundWriter {
    sender: mpsc::Sender<HttpExchange>,
    task: JoinHandle<io::Result<()>>,
}

impl BackgroundWriter {
    fn start(mut writer: WarcWriter) -> Self {
        let (sender, receiver) = mpsc::channel();
        let task = tokio::task::spawn_blocking(move || {
            for exchange in receiver {
                writer.add(&exchange)?;
            }
            writer.finish()
        });
        Self { sender, task }
    }

    async fn finish(self) -> io::Result<()> {
        // Closing the channel ends the thread's loop.
        drop(self.sender);
        self.task.await?
    }
}
