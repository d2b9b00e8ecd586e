//! Measures stalls, such as those of a machine that swaps or sleeps, as gaps between heartbeats. It does not know what
//! a heartbeat passes through.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
/// Without a browser, a stall is only left out of the agent's time. So even a short one may count.
const MIN_STALL_WITHOUT_BROWSER: Duration = Duration::from_secs(2);

pub struct StallMonitor {
    /// A shorter gap between heartbeats is no stall.
    min_stall: Duration,
    heartbeat: Heartbeat,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone)]
pub struct Heartbeat(Arc<Mutex<Beats>>);

struct Beats {
    latest: Instant,
    /// Only the wall clock runs while the machine sleeps.
    latest_by_wall_clock: SystemTime,
    longest_gap: Duration,
}

impl StallMonitor {
    /// `keep_beating` must beat at every [`HEARTBEAT_INTERVAL`]. It runs until the monitor is dropped.
    pub fn start<Task>(min_stall: Duration, keep_beating: impl FnOnce(Heartbeat) -> Task) -> Self
    where
        Task: Future<Output = ()> + Send + 'static,
    {
        let beats =
            Beats { latest: Instant::now(), latest_by_wall_clock: SystemTime::now(), longest_gap: Duration::ZERO };
        let heartbeat = Heartbeat(Arc::new(Mutex::new(beats)));
        let task = tokio::spawn(keep_beating(heartbeat.clone()));
        Self { min_stall, heartbeat, _task: AbortOnDropHandle::new(task) }
    }

    /// Watches this process alone.
    pub fn without_browser() -> Self {
        Self::start(MIN_STALL_WITHOUT_BROWSER, async |heartbeat: Heartbeat| {
            loop {
                tokio::time::sleep(HEARTBEAT_INTERVAL).await;
                heartbeat.beat();
            }
        })
    }

    /// Returns the longest stall since this was last called, if there was one.
    pub fn take_stall(&self) -> Option<Duration> {
        self.heartbeat.beat();
        Some(std::mem::take(&mut self.heartbeat.0.lock().longest_gap)).filter(|gap| *gap >= self.min_stall)
    }
}

impl Heartbeat {
    pub fn beat(&self) {
        let mut beats = self.0.lock();
        let gap = beats.latest.elapsed().max(beats.latest_by_wall_clock.elapsed().unwrap_or_default());
        beats.longest_gap = beats.longest_gap.max(gap);
        beats.latest = Instant::now();
        beats.latest_by_wall_clock = SystemTime::now();
    }

    /// Notes a stall of something that the heartbeat does not pass through.
    pub fn note_stall(&self, length: Duration) {
        let mut beats = self.0.lock();
        beats.longest_gap = beats.longest_gap.max(length);
    }
}
