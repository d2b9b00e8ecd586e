//! Chooses which recorded exchange answers a request. It never uses the network.
//!
//! One address can give different responses as an episode goes on, so each exchange belongs to a phase of the episode.
//! While the agent repeats the recorded actions, the phase is the number of steps that had begun. For an agent that
//! chooses its own actions, the phase is the number of changes, such as POSTs, that had been sent to the site.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::request_key::{self, RequestNormalizer};
use super::warc::WarcReader;
use super::{HttpExchange, HttpRequest, ResponseGap};
use crate::net::site::Site;
use crate::text;

const MAX_LISTED_MISSES: usize = 20;

/// The exchanges of one archive, ready to be looked up. An exchange's number is its place in the order of requests.
pub struct ReplayIndex {
    reader: WarcReader,
    normalizer: RequestNormalizer,
    /// The state of each exchange, by its number.
    exchanges: Vec<ExchangeState>,
    /// The exchanges' numbers by the digest of each kind of key: exact, normalized and loose, in that order.
    numbers_by_key: [HashMap<String, Vec<usize>>; 3],
    sites: HashMap<Option<Site>, SiteState>,
    pub usage: ArchiveUsage,
}

struct ExchangeState {
    steps_begun: usize,
    /// The number of changes that had been sent to the site before this request.
    earlier_changes: usize,
    is_cancelled: bool,
    is_used: bool,
}

/// How far the replay has come on one site.
#[derive(Default)]
struct SiteState {
    /// The number of recorded changes up to the latest one that has been sent again.
    changes: usize,
    /// The site was sent a change for which the archive has no unused response.
    has_unrecorded_change: bool,
    /// The recorded requests that actions caused, and that have not been made again. Even a GET may fill a cart.
    pending: BTreeSet<usize>,
}

/// How well an archive served an episode.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ArchiveUsage {
    /// The number of requests that got a recorded response.
    pub answered: usize,
    /// How many of `answered` matched only after the parts that differ each time were ignored.
    pub loose: usize,
    /// How many of `answered` may show a state that this agent did not cause. Either they were recorded after requests
    /// that the agent did not make, or the agent has sent their site changes that were not recorded.
    pub doubtful: usize,
    /// The number of requests that the archive did not have. None of them went to the network.
    pub misses: usize,
    /// The first few of those requests.
    pub missed: Vec<String>,
}

/// The recorded exchange that answers a request.
pub struct ReplayMatch {
    pub exchange: HttpExchange,
    /// The exchange has answered an earlier request too.
    pub is_repeat: bool,
}

impl ReplayIndex {
    /// Indexes the archive of an episode whose pages' clock started at `recorded`.
    pub fn open(path: &Path, recorded: Timestamp) -> io::Result<Self> {
        let reader = WarcReader::open(path)?;
        let normalizer = RequestNormalizer::around(recorded);
        let mut exchanges = Vec::new();
        let mut numbers_by_key: [HashMap<_, Vec<_>>; 3] = Default::default();
        let mut sites: HashMap<_, SiteState> = HashMap::new();
        let mut changes_by_site: HashMap<_, usize> = HashMap::new();
        for (number, exchange) in reader.exchanges().enumerate() {
            let HttpExchange { timing: when, request, response: answer } = exchange;
            let site = Site::of(&request.url);
            let changes = changes_by_site.entry(site.clone()).or_default();
            exchanges.push(ExchangeState {
                steps_begun: when.steps_begun,
                earlier_changes: *changes,
                is_cancelled: *answer == Err(ResponseGap::Cancelled),
                is_used: false,
            });
            if *answer == Err(ResponseGap::Missed) {
                continue;
            }
            *changes += usize::from(request.is_change());
            if when.steps_begun > 0 && involves_site_state(exchange) {
                sites.entry(site).or_default().pending.insert(number);
            }
            for (numbers, key) in numbers_by_key.iter_mut().zip(key_digests(&normalizer, request)) {
                numbers.entry(key).or_default().push(number);
            }
        }
        Ok(Self { reader, normalizer, exchanges, numbers_by_key, sites, usage: ArchiveUsage::default() })
    }

    /// Returns the exchange that answers a request, and marks it as used.
    ///
    /// `steps_begun` is given only while the agent repeats the recorded actions.
    pub fn take(&mut self, request: &HttpRequest, steps_begun: Option<usize>) -> Option<ReplayMatch> {
        let follows_recording = steps_begun.is_some();
        let matches = self.matches(request, follows_recording);
        let site = self.sites.entry(Site::of(&request.url)).or_default();
        let strictest = matches.iter().find(|numbers| !numbers.is_empty());
        let number = strictest.and_then(|numbers| choose(numbers, &self.exchanges, steps_begun, site.changes));

        let is_exhausted = number.is_none_or(|number| self.exchanges[number].is_used);
        if !follows_recording && request.is_change() && is_exhausted {
            site.has_unrecorded_change = true;
        }
        let number = number?;
        let mut exchange = self.reader.exchange_with_body(number)?;

        let state = &self.exchanges[number];
        let has_skipped =
            site.pending.first().is_some_and(|first| self.exchanges[*first].steps_begun < state.steps_begun);
        if !follows_recording && (site.has_unrecorded_change || has_skipped) && involves_site_state(&exchange) {
            self.usage.doubtful += 1;
        }
        if request.is_change() {
            site.changes = site.changes.max(state.earlier_changes + 1);
            site.pending.remove(&number);
        } else {
            for matching in matches.iter().flatten() {
                site.pending.remove(matching);
            }
        }

        if let Ok(response) = &mut exchange.response {
            let has_exact_match = !matches[0].is_empty();
            self.usage.answered += 1;
            self.usage.loose += usize::from(!has_exact_match);
            if let Some(old) = request_key::jsonp_callback(&exchange.request.url)
                && let Some(new) = request_key::jsonp_callback(&request.url)
            {
                *response = response.clone().with_body(rename_callback(&response.body, old, new));
            }
        }
        let is_repeat = std::mem::replace(&mut self.exchanges[number].is_used, true);
        Some(ReplayMatch { exchange, is_repeat })
    }

    /// Returns the numbers of the exchanges that match the request by each kind of key, strictest kind first. The loose
    /// key is safe only while the agent repeats the recorded actions.
    fn matches(&self, request: &HttpRequest, follows_recording: bool) -> Vec<Vec<usize>> {
        let usable_kinds = if follows_recording { 3 } else { 2 };
        let lookups = self.numbers_by_key.iter().zip(key_digests(&self.normalizer, request)).take(usable_kinds);
        lookups.map(|(numbers, key)| numbers.get(&key).cloned().unwrap_or_default()).collect()
    }

    pub fn note_miss(&mut self, request: &HttpRequest) {
        let description = format!("{} {}", request.method, text::truncate(&request.url, 300));
        self.usage.misses += 1;
        if self.usage.missed.len() < MAX_LISTED_MISSES && !self.usage.missed.contains(&description) {
            self.usage.missed.push(description);
        }
    }
}

/// Chooses among exchanges that match a request equally well.
///
/// The best is the next unused exchange of the current phase. After it comes the latest exchange up to this phase, and
/// then the first one of a later phase. An exchange that the page cancelled is the last choice.
fn choose(
    numbers: &[usize],
    exchanges: &[ExchangeState],
    steps_begun: Option<usize>,
    site_changes: usize,
) -> Option<usize> {
    let current_phase = steps_begun.unwrap_or(site_changes);
    numbers.iter().copied().min_by_key(|number| {
        let state = &exchanges[*number];
        let phase = if steps_begun.is_some() { state.steps_begun } else { state.earlier_changes };
        let order = *number as i64;
        let rank = if phase == current_phase && !state.is_used {
            (0, order)
        } else if phase <= current_phase {
            (1, -order)
        } else {
            (2, order)
        };
        (state.is_cancelled, rank)
    })
}

/// Returns whether the exchange may change or show what the site knows about the visitor. Pictures, styles and
/// libraries do not.
fn involves_site_state(HttpExchange { request, response: answer, .. }: &HttpExchange) -> bool {
    let Ok(response) = answer else { return false };
    let content_type = response.headers.get("content-type").unwrap_or_default().to_lowercase();
    let is_static = ["image", "font", "css", "script", "video", "audio"].iter().any(|word| content_type.contains(word));
    request.is_change() || request_key::jsonp_callback(&request.url).is_some() || (!is_static && response.status < 400)
}

fn key_digests(normalizer: &RequestNormalizer, request: &HttpRequest) -> [String; 3] {
    [request_key::exact_key(request), normalizer.normalized_key(request), normalizer.loose_key(request)]
        .map(text::digest)
}

/// Makes a JSONP response call another function. Only the part before its data is changed.
fn rename_callback(body: &[u8], old: &str, new: &str) -> Vec<u8> {
    let call = format!("{old}(");
    let call_start = body.windows(call.len()).position(|part| part == call.as_bytes());
    let (prefix, data) = body.split_at(call_start.map_or(0, |start| start + call.len()));
    [String::from_utf8_lossy(prefix).replace(old, new).as_bytes(), data].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::archive::warc::WarcWriter;
    use crate::store::archive::{Headers, HttpResponse, RequestTiming};

    fn request(line: &str) -> HttpRequest {
        let (method, path) = line.split_once(' ').unwrap();
        HttpRequest { method: method.to_owned(), url: format!("http://a.test{path}"), ..HttpRequest::default() }
    }

    fn index_of(recorded: &[(usize, &str, &str)]) -> ReplayIndex {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut writer = WarcWriter::create(&path).unwrap();
        for (&(steps_begun, line, body), order) in recorded.iter().zip(0..) {
            let headers = Headers(vec![("Content-Type".to_owned(), "application/json".to_owned())]);
            let answer = Ok(HttpResponse { status: 200, headers, body: body.into(), ..HttpResponse::default() });
            let when = RequestTiming { order, steps_begun, ..RequestTiming::default() };
            writer.add(&HttpExchange { timing: when, request: request(line), response: answer }).unwrap();
        }
        ReplayIndex::open(&path, Timestamp::default()).unwrap()
    }

    /// Joins the bodies that the requests get. A miss gives `-`.
    fn bodies(index: &mut ReplayIndex, requests: &[(Option<usize>, &str)]) -> String {
        let mut bodies = String::new();
        for (steps_begun, line) in requests {
            match index.take(&request(line), *steps_begun) {
                Some(found) => bodies += str::from_utf8(&found.exchange.response.unwrap().body).unwrap(),
                None => bodies += "-",
            }
        }
        bodies
    }

    const CART: &str = "GET /cart";
    const ADD: &str = "POST /add";

    #[test]
    fn a_replay_that_polls_more_or_less_often_still_gets_each_steps_responses() {
        let mut index =
            index_of(&[(0, CART, "0"), (0, CART, "0"), (0, CART, "0"), (1, CART, "1"), (1, CART, "2"), (3, CART, "3")]);
        assert_eq!(bodies(&mut index, &[0, 1, 1, 1, 2, 3].map(|step| (Some(step), CART))), "012223");
    }

    #[test]
    fn another_agent_sees_a_change_only_once_it_has_made_it() {
        let recorded = [(0, CART, "0"), (1, ADD, "+"), (1, CART, "1"), (2, "GET /receipt", "r")];
        let mut index = index_of(&recorded);
        assert_eq!(
            bodies(&mut index, &[CART, CART, "GET /other", "GET /receipt", CART, ADD, CART].map(|line| (None, line))),
            "00-r0+1"
        );
        assert_eq!((index.usage.answered, index.usage.doubtful), (6, 1));
    }

    #[test]
    fn a_page_is_doubtful_after_anything_skipped_or_added() {
        let recorded = [(1, "GET /add?apple", ""), (2, "POST /pear", ""), (3, "POST /plum", ""), (4, CART, "")];
        for (requests, is_doubtful) in [
            (&["GET /add?apple", "POST /pear", "POST /plum"][..], false),
            (&["POST /pear", "POST /plum"], true),
            (&["GET /add?apple", "POST /plum"], true),
            (&["GET /add?apple", "POST /pear", "POST /plum", "POST /plum"], true),
            (&["GET /add?apple", "POST /pear", "POST /plum", "POST /empty"], true),
        ] {
            let mut index = index_of(&recorded);
            for line in requests.iter().chain([&CART]) {
                index.take(&request(line), None);
            }
            assert_eq!(index.usage.doubtful > 0, is_doubtful, "{requests:?}");
        }
    }

    #[test]
    fn a_jsonp_reply_calls_the_new_function() {
        let mut index = index_of(&[(0, "GET /j?callback=f1", "f1 && f1({f1: 'f1('})")]);
        assert_eq!(bodies(&mut index, &[(None, "GET /j?callback=g22")]), "g22 && g22({f1: 'f1('})");
        assert_eq!(index.usage.loose, 1);
    }
}
