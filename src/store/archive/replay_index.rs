//! Chooses which recorded exchange answers a request.
//!
//! One address gives different answers as an episode goes on, so each exchange belongs to an era. While the recorded
//! actions are followed, that is its turn. For an agent that goes its own way, it is the number of changes, such as
//! POSTs, that had been sent to its site.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::key::{self, Volatile};
use super::{Gap, HttpExchange, HttpRequest, Reader};
use crate::net::site::Site;
use crate::text;

const MOST_MISSED: usize = 20;

pub struct ReplayIndex {
    reader: Reader,
    volatile: Volatile,
    /// For each exchange of the reader.
    places: Vec<Place>,
    /// The exchanges for each exact key, each plain one and each bare one, by its digest.
    indexes: [HashMap<String, Vec<usize>>; 3],
    sites: HashMap<Option<Site>, Progress>,
    pub served: ArchiveUsage,
}

#[derive(Default)]
struct Progress {
    /// How far its recorded changes have been sent again.
    changes: usize,
    /// It was sent a change that the archive has no answer of its own for.
    is_astray: bool,
    /// The recorded requests that actions caused, and that have not been made again. Even a GET may fill a cart.
    undone: BTreeSet<usize>,
}

struct Place {
    turn: usize,
    changes: usize,
    is_cancelled: bool,
    is_used: bool,
}

/// How well an archive served an episode.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ArchiveUsage {
    pub answered: usize,
    /// Of those, by a request that differs only in what changes each time.
    pub loose: usize,
    /// Of those, pages and data that may show another state than this agent brought about: they were recorded after
    /// requests that it did not make, or it has sent their site changes that were not recorded.
    pub doubtful: usize,
    /// Requests that it did not have. None went to the network.
    pub misses: usize,
    /// The first of them.
    pub missed: Vec<String>,
}

pub struct Found {
    pub exchange: HttpExchange,
    /// It has answered before.
    pub is_repeat: bool,
}

impl ReplayIndex {
    pub fn open(path: &Path, recorded: Timestamp) -> io::Result<Self> {
        let (reader, volatile) = (Reader::open(path)?, Volatile::around(recorded));
        if reader.is_torn {
            tracing::warn!(
                "{} is torn; the {} requests before the tear are used",
                path.display(),
                reader.exchanges().len()
            );
        }
        let (mut places, mut indexes) = (Vec::new(), <[HashMap<_, Vec<_>>; 3]>::default());
        let (mut counts, mut sites) = (HashMap::<_, usize>::new(), HashMap::<_, Progress>::new());
        for (number, exchange @ HttpExchange { when, request, answer }) in reader.exchanges().enumerate() {
            let (site, is_cancelled) = (Site::of(&request.url), *answer == Err(Gap::Cancelled));
            let changes = counts.entry(site.clone()).or_default();
            places.push(Place { turn: when.turn, changes: *changes, is_cancelled, is_used: false });
            if *answer != Err(Gap::Missed) {
                *changes += usize::from(request.is_change());
                sites
                    .entry(site)
                    .or_default()
                    .undone
                    .extend((when.turn > 0 && bears_on_state(exchange)).then_some(number));
                indexes
                    .iter_mut()
                    .zip(keys(&volatile, request))
                    .for_each(|(index, key)| index.entry(key).or_default().push(number));
            }
        }
        Ok(Self { reader, volatile, places, indexes, sites, served: ArchiveUsage::default() })
    }

    /// `turn` is given while the recorded actions are followed.
    pub fn take(&mut self, request: &HttpRequest, turn: Option<usize>) -> Option<Found> {
        let site = self.sites.entry(Site::of(&request.url)).or_default();
        let indexes = self.indexes.iter().zip(keys(&self.volatile, request)).take(if turn.is_some() { 3 } else { 2 });
        let fitting = Vec::from_iter(indexes.map(|(index, key)| index.get(&key)));
        let (now, era) = (turn.unwrap_or(site.changes), |place: &Place| turn.map_or(place.changes, |_| place.turn));
        // The next of this era; else the latest so far; else the first to come.
        let rank = |number: &usize| {
            let (place, order) = (&self.places[*number], *number as i64);
            let standing = match era(place) {
                era if era == now && !place.is_used => (0, order),
                era if era <= now => (1, -order),
                _ => (2, order),
            };
            (place.is_cancelled, standing)
        };
        let number = fitting.iter().flatten().next().and_then(|closest| closest.iter().copied().min_by_key(rank));
        site.is_astray |=
            turn.is_none() && request.is_change() && number.is_none_or(|number| self.places[number].is_used);
        let (number, mut exchange) = number.and_then(|number| Some((number, self.reader.whole(number)?)))?;

        let place = &self.places[number];
        let has_skipped = site.undone.first().is_some_and(|first| self.places[*first].turn < place.turn);
        self.served.doubtful +=
            usize::from(turn.is_none() && (site.is_astray || has_skipped) && bears_on_state(&exchange));
        if request.is_change() {
            site.changes = site.changes.max(place.changes + 1);
            site.undone.remove(&number);
        } else {
            fitting.iter().flatten().flat_map(|alike| alike.iter()).for_each(|alike| _ = site.undone.remove(alike));
        }
        if let Ok(response) = &mut exchange.answer {
            self.served.answered += 1;
            self.served.loose += usize::from(fitting[0].is_none());
            if let Some((old, new)) = key::callback(&exchange.request.url).zip(key::callback(&request.url)) {
                *response = response.clone().with_body(renamed(&response.body, old, new));
            }
        }
        Some(Found { exchange, is_repeat: std::mem::replace(&mut self.places[number].is_used, true) })
    }

    pub fn note_miss(&mut self, request: &HttpRequest) {
        let told = format!("{} {}", request.method, text::clip(&request.url, 300));
        self.served.misses += 1;
        if self.served.missed.len() < MOST_MISSED && !self.served.missed.contains(&told) {
            self.served.missed.push(told);
        }
    }
}

/// Whether it may change or show what its site knows of the visitor. Pictures, styles and libraries do not.
fn bears_on_state(HttpExchange { request, answer, .. }: &HttpExchange) -> bool {
    let Ok(response) = answer else { return false };
    let kind = response.headers.get("content-type").unwrap_or_default().to_lowercase();
    let is_static = ["image", "font", "css", "script", "video", "audio"].iter().any(|word| kind.contains(word));
    request.is_change() || key::callback(&request.url).is_some() || (!is_static && response.status < 400)
}

fn keys(volatile: &Volatile, request: &HttpRequest) -> [String; 3] {
    [key::exact(request), volatile.plain(request), volatile.bare(request)].map(text::digest)
}

/// A JSONP reply, calling another function. Only what comes before its data is touched.
fn renamed(body: &[u8], old: &str, new: &str) -> Vec<u8> {
    let call = format!("{old}(");
    let end = body.windows(call.len()).position(|part| part == call.as_bytes()).map_or(0, |at| at + call.len());
    [String::from_utf8_lossy(&body[..end]).replace(old, new).as_bytes(), &body[end..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::archive::{Headers, HttpResponse, When, Writer};

    fn request(line: &str) -> HttpRequest {
        let (method, path) = line.split_once(' ').unwrap();
        HttpRequest { method: method.to_owned(), url: format!("http://a.test{path}"), ..HttpRequest::default() }
    }

    fn shelf(recorded: &[(usize, &str, &str)]) -> ReplayIndex {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut writer = Writer::create(&path).unwrap();
        for (&(turn, line, body), order) in recorded.iter().zip(0..) {
            let headers = Headers(vec![("Content-Type".to_owned(), "application/json".to_owned())]);
            let answer = Ok(HttpResponse { status: 200, headers, body: body.into(), ..HttpResponse::default() });
            writer
                .add(&HttpExchange { when: When { order, turn, ..When::default() }, request: request(line), answer })
                .unwrap();
        }
        ReplayIndex::open(&path, Timestamp::default()).unwrap()
    }

    fn given(shelf: &mut ReplayIndex, asked: &[(Option<usize>, &str)]) -> String {
        let body = |found: Found| String::from_utf8(found.exchange.answer.unwrap().body).unwrap();
        String::from_iter(
            asked.iter().map(|(turn, line)| shelf.take(&request(line), *turn).map_or("-".to_owned(), body)),
        )
    }

    const CART: &str = "GET /cart";
    const ADD: &str = "POST /add";

    #[test]
    fn a_replay_that_polls_more_or_less_often_still_gets_each_turns_answers() {
        let mut shelf =
            shelf(&[(0, CART, "0"), (0, CART, "0"), (0, CART, "0"), (1, CART, "1"), (1, CART, "2"), (3, CART, "3")]);
        assert_eq!(given(&mut shelf, &[0, 1, 1, 1, 2, 3].map(|turn| (Some(turn), CART))), "012223");
    }

    #[test]
    fn another_agent_sees_a_change_only_once_it_has_made_it() {
        let recorded = [(0, CART, "0"), (1, ADD, "+"), (1, CART, "1"), (2, "GET /receipt", "r")];
        let mut shelf = shelf(&recorded);
        assert_eq!(
            given(&mut shelf, &[CART, CART, "GET /other", "GET /receipt", CART, ADD, CART].map(|line| (None, line))),
            "00-r0+1"
        );
        assert_eq!((shelf.served.answered, shelf.served.doubtful), (6, 1));
    }

    #[test]
    fn a_page_is_doubtful_after_anything_skipped_or_added() {
        let recorded = [(1, "GET /add?apple", ""), (2, "POST /pear", ""), (3, "POST /plum", ""), (4, CART, "")];
        for (asked, is_doubtful) in [
            (&["GET /add?apple", "POST /pear", "POST /plum"][..], false),
            (&["POST /pear", "POST /plum"], true),
            (&["GET /add?apple", "POST /plum"], true),
            (&["GET /add?apple", "POST /pear", "POST /plum", "POST /plum"], true),
            (&["GET /add?apple", "POST /pear", "POST /plum", "POST /empty"], true),
        ] {
            let mut shelf = shelf(&recorded);
            asked.iter().chain([&CART]).for_each(|line| _ = shelf.take(&request(line), None));
            assert_eq!(shelf.served.doubtful > 0, is_doubtful, "{asked:?}");
        }
    }

    #[test]
    fn a_jsonp_reply_calls_the_new_function() {
        let mut shelf = shelf(&[(0, "GET /j?callback=f1", "f1 && f1({f1: 'f1('})")]);
        assert_eq!(given(&mut shelf, &[(None, "GET /j?callback=g22")]), "g22 && g22({f1: 'f1('})");
        assert_eq!(shelf.served.loose, 1);
    }
}
