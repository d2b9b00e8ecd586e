//! Decides which job is next, so that a public site never has too many visitors, and gets a cooldown after it blocks
//! one. It has no clock: a moment is the time since any fixed moment. Of a job it knows only the site's name.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::domain::observation::PageErrorKind;
use crate::store::trace::Outcome;

/// The cooldown doubles for this many consecutive blocks. A site that still blocks then would do so at any pace, and
/// longer cooldowns would only keep the run from ending.
const MAX_DOUBLINGS: u32 = 4;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Concurrency {
    /// The number of episodes at once.
    pub jobs: usize,
    /// The number of episodes at once that start on any one public site.
    pub site_jobs: usize,
    /// The cooldown of a public site after its first block.
    pub back_off: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct Queue<J> {
    /// Each job is with its site, if that is a public one.
    waiting: VecDeque<(Option<String>, J)>,
    sites: HashMap<String, SiteState>,
    pub concurrency: Concurrency,
}

#[derive(Default, Serialize, Deserialize)]
struct SiteState {
    running: usize,
    consecutive_blocks: u32,
    cooldown_until: Option<Duration>,
}

#[derive(Debug, PartialEq)]
pub enum Next<J> {
    Job(J),
    /// Wait for a job to end, or until this moment, when a cooldown ends.
    Wait(Option<Duration>),
    Done,
}

impl<J> Queue<J> {
    /// Each job comes with its site, if that is a public one.
    pub fn new(jobs: impl IntoIterator<Item = (Option<String>, J)>, concurrency: Concurrency) -> Self {
        Self { waiting: jobs.into_iter().collect(), sites: HashMap::new(), concurrency }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Takes the first job whose site has room.
    pub fn take(&mut self, now: Duration) -> Next<J> {
        let cooldown_end = |state: &SiteState| state.cooldown_until.filter(|until| *until > now);
        let has_room = |site: &Option<String>| {
            let state = site.as_ref().and_then(|site| self.sites.get(site));
            state.is_none_or(|state| state.running < self.concurrency.site_jobs && cooldown_end(state).is_none())
        };
        let index = self.waiting.iter().position(|(site, _)| has_room(site));
        match index.and_then(|index| self.waiting.remove(index)) {
            Some((site, job)) => {
                if let Some(site) = site {
                    self.sites.entry(site).or_default().running += 1;
                }
                Next::Job(job)
            }
            None if self.is_empty() => Next::Done,
            None => Next::Wait(self.sites.values().filter_map(cooldown_end).min()),
        }
    }

    /// Notes that a job on this site has ended. Returns the site's new cooldown, if a job must wait for it.
    pub fn release(&mut self, site: &str, outcome: &Outcome, now: Duration) -> Option<Duration> {
        let state = self.sites.get_mut(site)?;
        state.running -= 1;
        // A site demands its security program of every visitor, so that is no sign of too many visits.
        let is_block =
            matches!(outcome, Outcome::Blocked { evidence } if evidence.kind != PageErrorKind::SecurityProgram);
        state.consecutive_blocks = if is_block { state.consecutive_blocks + 1 } else { 0 };
        let doublings = state.consecutive_blocks.checked_sub(1)?;
        let cooldown = self.concurrency.back_off * if doublings < MAX_DOUBLINGS { 1 << doublings } else { 1 };
        state.cooldown_until = state.cooldown_until.max(Some(now + cooldown));
        let has_waiting_job = self.waiting.iter().any(|(other, _)| other.as_deref() == Some(site));
        (has_waiting_job && !cooldown.is_zero()).then_some(cooldown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::observation::PageError;

    #[test]
    fn the_cooldown_of_a_blocking_site_doubles_up_to_a_limit_while_other_sites_go_on() {
        let site = "a.kr".to_owned();
        let jobs =
            std::iter::repeat_n((Some(site.clone()), 'a'), 9).chain([(Some("b.kr".to_owned()), 'b'), (None, 'c')]);
        let mut queue = Queue::new(jobs, Concurrency { jobs: 4, site_jobs: 1, back_off: Duration::from_secs(60) });
        let evidence = PageError {
            kind: PageErrorKind::Captcha,
            url: String::new(),
            status: None,
            evidence: String::new(),
            typed: false,
        };
        let blocked = Outcome::Blocked { evidence };
        let mut now = Duration::ZERO;
        let first_four = [(); 4].map(|()| queue.take(now));
        assert_eq!(first_four, [Next::Job('a'), Next::Job('b'), Next::Job('c'), Next::Wait(None)]);

        let mut cooldowns = Vec::new();
        for index in 0..8 {
            let outcome = if index == 6 { &Outcome::Answered } else { &blocked };
            let cooldown = queue.release(&site, outcome, now).unwrap_or_default();
            assert!(cooldown.is_zero() || queue.take(now) == Next::Wait(Some(now + cooldown)));
            now += cooldown;
            cooldowns.push(cooldown.as_secs());
            assert_eq!(queue.take(now), Next::Job('a'));
        }
        assert_eq!(cooldowns, [60, 120, 240, 480, 60, 60, 0, 60]);
        assert_eq!(queue.take(now), Next::Done);
    }
}
