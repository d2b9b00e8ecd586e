//! Notices trouble on this machine that a page would show only as a slow or broken site: a stall, or the death of one
//! of the browser's helper processes. It does not decide what becomes of the episode.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::storage::GetCookiesParams;
use chromiumoxide::cdp::browser_protocol::system_info::{GetProcessInfoParams, ProcessInfo};
use serde::de::IgnoredAny;

use super::process_stalls::ProcessStalls;
use crate::env::browser::cdp::{CdpError, CdpSession};
use crate::env::browser::error::BrowserError;
use crate::env::browser::page::Window;
use crate::env::stall::{HEARTBEAT_INTERVAL, Heartbeat, StallMonitor};

/// Chromium silently starts these processes again, but without the context's cookies or its local storage.
const SERVICES: [(&str, &str); 2] =
    [("network.mojom.NetworkService", "network"), ("storage.mojom.StorageService", "storage")];

pub struct HealthMonitor {
    browser: CdpSession,
    stalls: StallMonitor,
    /// The browser's processes at the latest check.
    processes: Vec<ProcessInfo>,
}

impl HealthMonitor {
    /// The processes of a shared browser are not looked at, because it may be on another machine.
    pub fn start(window: &Window, is_shared_browser: bool) -> Self {
        let keep_beating = |heartbeat| keep_beating(window.clone(), heartbeat, !is_shared_browser);
        let stalls = StallMonitor::start(window.state.timeouts.stall, keep_beating);
        Self { browser: window.browser.clone(), stalls, processes: Vec::new() }
    }

    /// Returns the longest stall since this was last called, if there was one.
    pub fn take_stall(&self) -> Option<Duration> {
        self.stalls.take_stall()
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
async fn keep_beating(window: Window, heartbeat: Heartbeat, watches_processes: bool) {
    let mut process_stalls = ProcessStalls::default();
    loop {
        let listed = if watches_processes { window.browser.call(GetProcessInfoParams {}).await.ok() } else { None };
        // The processes are sampled after the pause, when none of them is busy with these requests.
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        let processes = listed.iter().flat_map(|listed| &listed.process_info);
        heartbeat.note_stall(process_stalls.sample(processes.map(|process| process.id)));

        let request = GetCookiesParams { browser_context_id: Some(window.context_id.clone().into()) };
        if !matches!(window.browser.call_as::<IgnoredAny, _>(request).await, Err(CdpError::Timeout(_))) {
            heartbeat.beat();
        }
    }
}
