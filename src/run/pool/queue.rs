//! Decides which job is next, so that no public site has too many visitors or is pressed after it has blocked one.
//! It has no clock: a moment is the time since any fixed one. Of a job it knows only its public site's name.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Concurrency;
use crate::domain::observation::PageErrorKind;
use crate::store::trace::Outcome;

/// A site's rest doubles for this many blocks in a row. One that still blocks then does so whatever the pace, and
/// longer rests would only keep the run from ending.
const DOUBLINGS: u32 = 4;

#[derive(Serialize, Deserialize)]
pub struct Queue<J> {
    waiting: VecDeque<(Option<String>, J)>,
    sites: HashMap<String, Visits>,
    pub width: Concurrency,
}

#[derive(Default, Serialize, Deserialize)]
struct Visits {
    under_way: usize,
    blocks_in_a_row: u32,
    rests_until: Option<Duration>,
}

#[derive(Debug, PartialEq)]
pub enum Next<J> {
    Job(J),
    /// For a job to end, or else until a site's rest does.
    Wait(Option<Duration>),
    Done,
}

impl<J> Queue<J> {
    /// Each job comes with its site, if that is a public one.
    pub fn new(jobs: impl IntoIterator<Item = (Option<String>, J)>, width: Concurrency) -> Self {
        Self { waiting: jobs.into_iter().collect(), sites: HashMap::new(), width }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The first job whose site has room.
    pub fn take(&mut self, now: Duration) -> Next<J> {
        let rest = |visits: &Visits| visits.rests_until.filter(|until| *until > now);
        let has_room = |visits: &Visits| visits.under_way < self.width.site_jobs && rest(visits).is_none();
        let index = self
            .waiting
            .iter()
            .position(|(site, _)| site.as_ref().and_then(|site| self.sites.get(site)).is_none_or(has_room));
        match index.and_then(|index| self.waiting.remove(index)) {
            Some((site, job)) => {
                site.into_iter().for_each(|site| self.sites.entry(site).or_default().under_way += 1);
                Next::Job(job)
            }
            None if self.is_empty() => Next::Done,
            None => Next::Wait(self.sites.values().filter_map(rest).min()),
        }
    }

    /// Gives how long the site now rests, if a job waits for it.
    pub fn release(&mut self, site: &str, outcome: &Outcome, now: Duration) -> Option<Duration> {
        let visits = self.sites.get_mut(site)?;
        visits.under_way -= 1;
        // A demand for a security program is made of everyone, and is no sign of a site's patience running out.
        let is_block =
            matches!(outcome, Outcome::Blocked { evidence } if evidence.kind != PageErrorKind::SecurityProgram);
        visits.blocks_in_a_row = if is_block { visits.blocks_in_a_row + 1 } else { 0 };
        let doubled = visits.blocks_in_a_row.checked_sub(1)?;
        let rest = self.width.back_off * if doubled < DOUBLINGS { 1 << doubled } else { 1 };
        visits.rests_until = visits.rests_until.max(Some(now + rest));
        Some(rest)
            .filter(|rest| !rest.is_zero() && self.waiting.iter().any(|(other, _)| other.as_deref() == Some(site)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::observation::PageError;

    #[test]
    fn a_site_that_blocks_rests_ever_longer_up_to_a_point_while_others_go_on() {
        let [a, b] = ["a.kr", "b.kr"].map(|url| url.to_owned());
        let jobs = std::iter::repeat_n((Some(a.clone()), 'a'), 9).chain([(Some(b), 'b'), (None, 'c')]);
        let mut queue = Queue::new(jobs, Concurrency { jobs: 4, site_jobs: 1, back_off: Duration::from_secs(60) });
        let evidence = PageError {
            kind: PageErrorKind::Captcha,
            url: String::new(),
            status: None,
            evidence: String::new(),
            typed: false,
        };
        let (blocked, mut now, mut rests) = (Outcome::Blocked { evidence }, Duration::ZERO, Vec::new());
        assert_eq!(
            [(); 4].map(|()| queue.take(now)),
            [Next::Job('a'), Next::Job('b'), Next::Job('c'), Next::Wait(None)]
        );
        for nth in 0..8 {
            let rest = queue.release(&a, if nth == 6 { &Outcome::Answered } else { &blocked }, now).unwrap_or_default();
            assert!(rest.is_zero() || queue.take(now) == Next::Wait(Some(now + rest)));
            now += rest;
            rests.push(rest.as_secs());
            assert_eq!(queue.take(now), Next::Job('a'));
        }
        assert_eq!((rests, queue.take(now)), (vec![60, 120, 240, 480, 60, 60, 0, 60], Next::Done));
    }
}
