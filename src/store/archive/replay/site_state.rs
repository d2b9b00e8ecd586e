//! Follows how far a replay has come on each site: which of the recorded changes and requests it has made again.

use std::collections::{BTreeMap, HashMap};

use super::request_key::jsonp_callback;
use crate::net::site::Site;
use crate::store::archive::timeline::Timeline;
use crate::store::archive::{HttpExchange, RequestTiming, ResponseGap};

#[derive(Default)]
pub struct Sites(HashMap<Option<Site>, SiteState>);

#[derive(Default)]
struct SiteState {
    recorded_changes: usize,
    /// The first change that each action sent, in order.
    first_changes: Vec<FirstChange>,
    /// The number of recorded changes up to the latest one that has been sent again.
    changes_sent: usize,
    /// The site was sent a change for which the archive has no unused response.
    has_unrecorded_change: bool,
    /// The recorded requests that actions caused, and that have not been made again. Even a GET may fill a cart. Each
    /// has its exchange's number as the key, and the number of steps that had begun as the value.
    pending: BTreeMap<usize, usize>,
}

struct FirstChange {
    sent_ms: u64,
    actions_begun: usize,
    earlier_changes: usize,
}

impl Sites {
    /// Adds the next recorded exchange. Returns the number of changes that had been sent to its site before it.
    pub fn add_recorded(&mut self, number: usize, exchange: &HttpExchange, timeline: &Timeline) -> usize {
        let site = self.site(&exchange.request.url);
        let earlier_changes = site.recorded_changes;
        if exchange.response == Err(ResponseGap::Missed) {
            return earlier_changes;
        }
        let RequestTiming { steps_begun, sent_ms, .. } = exchange.timing;
        if steps_begun > 0 && involves_site_state(exchange) {
            site.pending.insert(number, steps_begun);
        }
        if exchange.request.is_change() {
            site.recorded_changes += 1;
            let actions_begun = timeline.actions_at(sent_ms);
            let is_first = site.first_changes.last().is_none_or(|last| last.actions_begun < actions_begun);
            if is_first && !timeline.is_idle_at(sent_ms) {
                site.first_changes.push(FirstChange { sent_ms, actions_begun, earlier_changes });
            }
        }
        earlier_changes
    }

    pub fn changes_sent(&mut self, url: &str) -> usize {
        self.site(url).changes_sent
    }

    pub fn note_change(&mut self, url: &str, number: usize, earlier_changes: usize) {
        let site = self.site(url);
        site.changes_sent = site.changes_sent.max(earlier_changes + 1);
        site.pending.remove(&number);
    }

    pub fn note_unrecorded_change(&mut self, url: &str) {
        self.site(url).has_unrecorded_change = true;
    }

    /// Notes a request that is no change, and that matches these exchanges.
    pub fn note_made(&mut self, url: &str, numbers: &[usize]) {
        let site = self.site(url);
        for number in numbers {
            site.pending.remove(number);
        }
    }

    /// Returns whether the response may show a state that this agent did not cause.
    pub fn is_doubtful(&mut self, exchange: &HttpExchange) -> bool {
        involves_site_state(exchange) && self.has_left_recording(&exchange.request.url, exchange.timing.steps_begun)
    }

    /// Returns whether the agent has sent an unrecorded change, or has skipped a request of a step before this one.
    pub fn has_left_recording(&mut self, url: &str, steps_begun: usize) -> bool {
        let site = self.site(url);
        site.has_unrecorded_change || site.pending.values().next().is_some_and(|first| *first < steps_begun)
    }

    /// Returns the time of the change that may have caused what the site pushed at `at_ms`, on a stream that opened at
    /// `opened_ms`. Returns `None` if there is none, or if it has been sent again.
    pub fn unsent_change_ms(&mut self, url: &str, opened_ms: u64, at_ms: u64) -> Option<u64> {
        let site = self.site(url);
        let change = site.first_changes.iter().rfind(|change| change.sent_ms <= at_ms)?;
        (change.sent_ms >= opened_ms && site.changes_sent <= change.earlier_changes).then_some(change.sent_ms)
    }

    fn site(&mut self, url: &str) -> &mut SiteState {
        // A WebSocket belongs to the same site as the pages of its host.
        let url = url.strip_prefix("ws").map_or(url.to_owned(), |rest| format!("http{rest}"));
        self.0.entry(Site::of(&url)).or_default()
    }
}

/// Returns whether the exchange may change or show what the site knows about the visitor. Pictures, styles and
/// libraries do not.
fn involves_site_state(HttpExchange { request, response, .. }: &HttpExchange) -> bool {
    let Ok(response) = response else { return false };
    let content_type = response.headers.lower_case("content-type");
    let is_static = response.is_media() || ["css", "script"].iter().any(|word| content_type.contains(word));
    request.is_change() || jsonp_callback(&request.url).is_some() || (!is_static && response.status < 400)
}
