//! Finds processes that this machine keeps from running. To the protocol, such a renderer looks like a page with a
//! frozen script, so the kernel is asked. This works only on Linux.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use procfs_core::FromRead;
use procfs_core::process::{ProcState, Stat};

#[derive(Default)]
pub struct ProcessStalls {
    /// The processes that had work to do at the latest sample, by id.
    busy: HashMap<i64, Progress>,
}

#[derive(Clone, Copy)]
struct Progress {
    cpu_ticks: u64,
    /// The first sample that showed this many ticks.
    since: Instant,
}

impl ProcessStalls {
    /// Returns the longest time for which one of the processes has had work to do, and has got no CPU time.
    ///
    /// A script that never ends uses CPU time, and a page that waits for its server sleeps. So neither counts.
    pub fn sample(&mut self, process_ids: impl Iterator<Item = i64>) -> Duration {
        let now = Instant::now();
        let progress_of = |id| {
            let cpu_ticks = cpu_ticks_if_busy(id)?;
            let unchanged = self.busy.get(&id).copied().filter(|earlier| earlier.cpu_ticks == cpu_ticks);
            Some((id, unchanged.unwrap_or(Progress { cpu_ticks, since: now })))
        };
        self.busy = process_ids.filter_map(progress_of).collect();
        self.busy.values().map(|progress| now - progress.since).max().unwrap_or_default()
    }
}

/// A process is busy if it can run, waits for a disk, or was stopped.
fn cpu_ticks_if_busy(process_id: i64) -> Option<u64> {
    let stat = Stat::from_file(format!("/proc/{process_id}/stat")).ok()?;
    let is_busy = matches!(stat.state().ok()?, ProcState::Running | ProcState::Waiting | ProcState::Stopped);
    is_busy.then_some(stat.utime + stat.stime)
}
