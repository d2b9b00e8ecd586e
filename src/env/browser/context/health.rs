//! Notices trouble on this machine that a page would show only as a slow or broken site: a stall, or the death of one
//! of the browser's helper processes. It does not decide what becomes of the episode.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use chromiumoxide::cdp::browser_protocol::storage::GetCookiesParams;
use chromiumoxide::cdp::browser_protocol::system_info::{GetProcessInfoParams, ProcessInfo};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use tokio_util::task::AbortOnDropHandle;

use crate::env::browser::cdp::{CdpError, CdpSession};
use crate::env::browser::error::BrowserError;
use crate::env::browser::page::Window;

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
/// Chromium silently starts these processes again, but without the context's cookies or its local storage.
const SERVICES: [(&str, &str); 2] =
    [("network.mojom.NetworkService", "network"), ("storage.mojom.StorageService", "storage")];

pub struct HealthMonitor {
    browser: CdpSession,
    /// A shorter gap between heartbeats is no stall.
    min_stall: Duration,
    heartbeats: Arc<Mutex<Heartbeats>>,
    /// The browser's processes at the latest check.
    processes: Vec<ProcessInfo>,
    _task: AbortOnDropHandle<()>,
}

struct Heartbeats {
    latest: Instant,
    /// Only the wall clock runs while the machine sleeps.
    latest_by_wall_clock: SystemTime,
    longest_gap: Duration,
}

impl HealthMonitor {
    pub fn start(window: &Window) -> Self {
        let heartbeats = Arc::new(Mutex::new(Heartbeats {
            latest: Instant::now(),
            latest_by_wall_clock: SystemTime::now(),
            longest_gap: Duration::ZERO,
        }));
        Self {
            browser: window.browser.clone(),
            min_stall: window.state.timeouts.stall,
            heartbeats: heartbeats.clone(),
            processes: Vec::new(),
            _task: AbortOnDropHandle::new(tokio::spawn(keep_beating(window.clone(), heartbeats))),
        }
    }

    /// Returns the longest stall since this was last called, if there was one.
    pub fn take_stall(&self) -> Option<Duration> {
        let mut heartbeats = self.heartbeats.lock();
        heartbeats.beat();
        Some(std::mem::take(&mut heartbeats.longest_gap)).filter(|gap| *gap >= self.min_stall)
    }

    /// Fails if a process that holds the context's state has died since this was last called.
    pub async fn check_processes(&mut self) -> Result<(), BrowserError> {
        let processes = match self.browser.call(GetProcessInfoParams {}).await {
            // Some services that host browsers do not pass this command on.
            Err(CdpError::Refused(..)) => return Ok(()),
            listed => listed?.process_info,
        };
        let earlier = std::mem::replace(&mut self.processes, processes);
        for (kind, name) in SERVICES {
            let id_in = |list: &[ProcessInfo]| list.iter().find(|process| process.r#type == kind).map(|found| found.id);
            if id_in(&earlier).is_some_and(|id| Some(id) != id_in(&self.processes)) {
                return Err(BrowserError::Machine(format!("the browser's {name} process died")));
            }
        }
        Ok(())
    }
}

/// A request for cookies passes through this process, the browser's own and its network process, and through no page.
async fn keep_beating(window: Window, heartbeats: Arc<Mutex<Heartbeats>>) {
    loop {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        let request = GetCookiesParams { browser_context_id: Some(window.context_id.clone().into()) };
        if !matches!(window.browser.call_as::<IgnoredAny, _>(request).await, Err(CdpError::Timeout(_))) {
            heartbeats.lock().beat();
        }
    }
}

impl Heartbeats {
    fn beat(&mut self) {
        let gap = self.latest.elapsed().max(self.latest_by_wall_clock.elapsed().unwrap_or_default());
        self.longest_gap = self.longest_gap.max(gap);
        self.latest = Instant::now();
        self.latest_by_wall_clock = SystemTime::now();
    }
}
