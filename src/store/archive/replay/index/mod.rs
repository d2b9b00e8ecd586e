//! Chooses which recorded exchange answers a request. It never uses the network.
//!
//! One address can give different responses as an episode goes on, so each exchange belongs to a phase of the episode.
//! While the agent repeats the recorded actions, the phase is the number of actions that had begun. For an agent that
//! chooses its own actions, the phase is the number of changes, such as POSTs, that had been sent to the site.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::content_headers::{self, HeaderMatch};
use super::request_key::{self, RequestNormalizer, exact_key};
use super::site_state::Sites;
use super::token_origins::{IssuedTokens, Renaming, request_text};
use super::tokens::{without_tokens, without_words};
use super::usage::ArchiveUsage;
use super::{engine_io, mediawiki};
use crate::store::archive::{Ending, HttpExchange, HttpRequest, HttpResponse, ResponseGap, WarcReader};
use crate::text;

/// The exchanges of one archive, ready to be looked up. An exchange's number is its place in the order of requests.
pub struct ReplayIndex {
    reader: WarcReader,
    pub normalizer: RequestNormalizer,
    /// The archive is a bundle's, whose requests have lost most of their headers.
    is_masked: bool,
    /// The state of each exchange, by its number.
    exchanges: Vec<ExchangeState>,
    /// The exchanges' numbers by the digest of each kind of key: exact, normalized, loose, and without any word that
    /// could be an id, in that order.
    numbers_by_key: [HashMap<String, Vec<usize>>; 4],
    /// These are found only when they are first needed, since that reads the whole archive.
    issued: Option<IssuedTokens>,
    pub renaming: Renaming,
    pub sites: Sites,
    pub usage: ArchiveUsage,
}

struct ExchangeState {
    actions_begun: usize,
    /// The number of changes that had been sent to the site before this request.
    earlier_changes: usize,
    /// The exchange has no response to give, so any other that matches is better.
    is_last_choice: bool,
    is_used: bool,
}

/// The recorded exchange that answers a request.
pub struct ReplayMatch {
    pub exchange: HttpExchange,
    /// The exchange has answered an earlier request too.
    pub is_repeat: bool,
}

/// The exchanges that match a request equally well.
struct Candidates {
    numbers: Vec<usize>,
    is_exact: bool,
}

impl ReplayIndex {
    /// Indexes the archive of an episode whose pages' clock started at `recorded`.
    pub fn new(reader: WarcReader, recorded: Timestamp, is_masked: bool) -> Self {
        let normalizer = RequestNormalizer::around(recorded);
        let timeline = &reader.timeline;
        let mut exchanges = Vec::new();
        let mut numbers_by_key: [HashMap<_, Vec<_>>; 4] = Default::default();
        let mut sites = Sites::default();
        for (number, exchange) in reader.exchanges().enumerate() {
            let HttpExchange { timing, request, response } = exchange;
            exchanges.push(ExchangeState {
                actions_begun: if timeline.checkpoints.is_empty() {
                    timing.steps_begun
                } else {
                    timeline.actions_at(timing.sent_ms)
                },
                earlier_changes: sites.add_recorded(number, exchange, timeline),
                is_last_choice: matches!(response, Err(ResponseGap::Cancelled | ResponseGap::Lost)),
                is_used: false,
            });
            if *response != Err(ResponseGap::Missed) {
                for (numbers, key) in numbers_by_key.iter_mut().zip(key_digests(&normalizer, request)) {
                    numbers.entry(key).or_default().push(number);
                }
            }
        }
        Self {
            reader,
            normalizer,
            is_masked,
            exchanges,
            numbers_by_key,
            issued: None,
            renaming: Renaming::default(),
            sites,
            usage: ArchiveUsage::default(),
        }
    }

    /// Returns the exchange that answers a request, and marks it as used.
    ///
    /// `actions_begun` is given only while the agent repeats the recorded actions.
    pub fn take(&mut self, request: &HttpRequest, actions_begun: Option<usize>) -> Option<ReplayMatch> {
        let follows_recording = actions_begun.is_some();
        let wanted = self.with_recorded_tokens(request);
        let candidates =
            self.candidates(&wanted, actions_begun).or_else(|| self.with_other_ids(&wanted, actions_begun?));
        let changes = self.sites.changes_sent(&request.url);
        let number =
            candidates.as_ref().and_then(|found| choose(&found.numbers, &self.exchanges, actions_begun, changes));
        if !follows_recording && request.is_change() && number.is_none_or(|number| self.exchanges[number].is_used) {
            self.sites.note_unrecorded_change(&request.url);
        }
        let Some((number, candidates)) = number.zip(candidates) else { return self.assemble(request) };
        let mut exchange = self.reader.exchange_with_body(number)?;

        let state = &mut self.exchanges[number];
        let is_repeat = std::mem::replace(&mut state.is_used, true);
        self.usage.doubtful += usize::from(!follows_recording && self.sites.is_doubtful(&exchange));
        if request.is_change() {
            self.sites.note_change(&request.url, number, state.earlier_changes);
        } else {
            self.sites.note_made(&request.url, &candidates.numbers);
        }
        if !candidates.is_exact {
            self.learn_tokens(&request_text(&exchange.request), &request_text(request));
        }
        if let Ok(response) = &mut exchange.response {
            self.usage.answered += 1;
            self.usage.loose += usize::from(!candidates.is_exact || wanted != *request);
            self.adapt(response, &exchange.request.url, &request.url);
            if let Some(body) = engine_io::empty_poll(request).filter(|_| is_repeat) {
                *response = std::mem::take(response).with_body(body.to_vec());
                exchange.timing.waited = engine_io::EMPTY_POLL_TIME;
            }
        }
        Some(ReplayMatch { exchange, is_repeat })
    }

    /// Returns whether the new request or message names something else that the site has issued.
    pub fn asks_for_another(&mut self, recorded: &[u8], new: &[u8]) -> bool {
        self.issued.get_or_insert_with(|| IssuedTokens::of(&mut self.reader)).tell_apart(recorded, new)
    }

    /// Returns whether the new request or message is the recorded one, with ids that the page has made up anew.
    pub fn has_only_new_ids(&mut self, recorded: &HttpRequest, new: &HttpRequest) -> bool {
        let [recorded, new] = [recorded, new].map(|request| self.normalizer.normalized_key(request));
        let issued = self.issued.get_or_insert_with(|| IssuedTokens::of(&mut self.reader));
        issued.differ_only_in_ids(recorded.as_bytes(), new.as_bytes())
    }

    /// Notes the tokens that the page has made up anew, from a request or a message and its recorded match.
    pub fn learn_tokens(&mut self, recorded: &[u8], new: &[u8]) {
        let issued = self.issued.get_or_insert_with(|| IssuedTokens::of(&mut self.reader));
        self.renaming.learn(recorded, new, issued);
    }

    fn assemble(&mut self, request: &HttpRequest) -> Option<ReplayMatch> {
        let exchange = mediawiki::assemble(request, &mut self.reader)?;
        self.usage.answered += 1;
        self.usage.loose += 1;
        Some(ReplayMatch { exchange, is_repeat: false })
    }

    fn with_recorded_tokens(&self, request: &HttpRequest) -> HttpRequest {
        let url = String::from_utf8_lossy(&self.renaming.to_recorded(request.url.as_bytes())).into_owned();
        let mut wanted =
            HttpRequest { url, body: self.renaming.to_recorded(&request.body).into_owned(), ..request.clone() };
        for (_, value) in &mut wanted.headers.0 {
            *value = self.renaming.to_recorded(value).into_owned();
        }
        wanted
    }

    /// Makes a response repeat the tokens and the JSONP callback that the page has now.
    fn adapt(&self, response: &mut HttpResponse, recorded_url: &str, url: &str) {
        if let Some(old) = request_key::jsonp_callback(recorded_url)
            && let Some(new) = request_key::jsonp_callback(url)
            && response.ending() == Ending::Whole
        {
            let body = rename_callback(&response.body, old, new);
            *response = std::mem::take(response).with_body(body);
        }
        // A stream is renamed part by part, because the page may make up more tokens while it is open.
        if response.delivery.is_none() && !response.is_media() {
            response.body = self.renaming.to_new(&response.body).into_owned();
        }
        for (_, value) in &mut response.headers.0 {
            *value = self.renaming.to_new(value).into_owned();
        }
    }

    /// Returns the best matches. The loose key is safe only while the agent repeats the recorded actions.
    fn candidates(&mut self, request: &HttpRequest, actions_begun: Option<usize>) -> Option<Candidates> {
        let usable_keys = if actions_begun.is_some() { 3 } else { 2 };
        let mut uncertain = Vec::new();
        for (level, key) in key_digests(&self.normalizer, request).iter().enumerate().take(usable_keys) {
            let numbers = self.numbers_by_key[level].get(key).cloned().unwrap_or_default();
            let mut matches = self.header_matches(&numbers, request);
            matches.retain(|(number, headers)| match headers {
                HeaderMatch::Different => false,
                HeaderMatch::Same if level < 2 => true,
                _ => !self.names_another(*number, request),
            });
            let Some(best) = matches.iter().map(|(_, headers)| *headers).min() else { continue };
            let numbers = Vec::from_iter(matches.iter().filter(|(_, headers)| *headers == best).map(|found| found.0));
            match best {
                HeaderMatch::Same => return Some(Candidates { numbers, is_exact: level == 0 }),
                HeaderMatch::Volatile => return Some(Candidates { numbers, is_exact: false }),
                HeaderMatch::Uncertain if uncertain.is_empty() => uncertain = numbers,
                HeaderMatch::Uncertain | HeaderMatch::Different => {}
            }
        }
        // An unknown header is taken for noise only if this very action got one content, whatever that header was.
        uncertain.retain(|number| Some(self.exchanges[*number].actions_begun) == actions_begun);
        let contents = BTreeSet::from_iter(uncertain.iter().map(|number| self.reader.body_digest(*number)));
        uncertain.retain(|number| contents.len() == 1 && !self.exchanges[*number].is_used);
        (!uncertain.is_empty()).then_some(Candidates { numbers: uncertain, is_exact: false })
    }

    fn names_another(&mut self, number: usize, request: &HttpRequest) -> bool {
        let recorded = &self.reader.exchange(number).request;
        // A bundle's request has lost the headers with the site's tokens, so they must not count against it.
        let request = if self.is_masked {
            HttpRequest { headers: recorded.headers.clone(), ..request.clone() }
        } else {
            request.clone()
        };
        self.asks_for_another(&request_text(recorded), &request_text(&request))
    }

    /// Returns this action's unused exchanges that differ from the request in ids too short to look random.
    fn with_other_ids(&mut self, request: &HttpRequest, actions_begun: usize) -> Option<Candidates> {
        let [.., key] = key_digests(&self.normalizer, request);
        let mut numbers = self.numbers_by_key[3].get(&key)?.clone();
        numbers.retain(|number| {
            let state = &self.exchanges[*number];
            state.actions_begun == actions_begun && !state.is_used
        });
        let mut matches = self.header_matches(&numbers, request);
        matches.retain(|(number, headers)| {
            let recorded = self.reader.exchange(*number).request.clone();
            *headers != HeaderMatch::Different
                && exact_key(&recorded) != exact_key(request)
                && self.has_only_new_ids(&recorded, request)
                && !self.names_another(*number, request)
        });
        let numbers = Vec::from_iter(matches.into_iter().map(|(number, _)| number));
        (!numbers.is_empty()).then_some(Candidates { numbers, is_exact: false })
    }

    fn header_matches(&self, numbers: &[usize], request: &HttpRequest) -> Vec<(usize, HeaderMatch)> {
        let recorded = || numbers.iter().map(|number| (*number, self.reader.exchange(*number)));
        let kept_names = self.is_masked.then(|| {
            recorded()
                .flat_map(|(_, exchange)| content_headers::of(&exchange.request).0)
                .map(|(name, _)| name)
                .collect()
        });
        let compare = |exchange| content_headers::compare(exchange, request, kept_names.as_ref(), &self.normalizer);
        recorded().map(|(number, exchange)| (number, compare(exchange))).collect()
    }
}

/// Chooses among exchanges that match a request equally well.
///
/// The best is the next unused exchange of the current phase. After it comes the latest exchange up to this phase, and
/// then the first one of a later phase.
fn choose(
    numbers: &[usize],
    exchanges: &[ExchangeState],
    actions_begun: Option<usize>,
    site_changes: usize,
) -> Option<usize> {
    let current_phase = actions_begun.unwrap_or(site_changes);
    numbers.iter().copied().min_by_key(|number| {
        let state = &exchanges[*number];
        let phase = if actions_begun.is_some() { state.actions_begun } else { state.earlier_changes };
        let order = *number as i64;
        let rank = if phase == current_phase && !state.is_used {
            (0, order)
        } else if phase <= current_phase {
            (1, -order)
        } else {
            (2, order)
        };
        (state.is_last_choice, rank)
    })
}

fn key_digests(normalizer: &RequestNormalizer, request: &HttpRequest) -> [String; 4] {
    let normalized = normalizer.normalized_key(request).into_bytes();
    let loose = without_tokens(normalizer.loose_key(request).as_bytes());
    let outline = without_words(&normalized);
    [exact_key(request).into_bytes(), normalized, loose, outline].map(text::digest)
}

/// Makes a JSONP response call another function. Only the part before its data is changed.
fn rename_callback(body: &[u8], old: &str, new: &str) -> Vec<u8> {
    let call = format!("{old}(");
    let call_start = body.windows(call.len()).position(|part| part == call.as_bytes());
    let (prefix, data) = body.split_at(call_start.map_or(0, |start| start + call.len()));
    [String::from_utf8_lossy(prefix).replace(old, new).as_bytes(), data].concat()
}

#[cfg(test)]
mod tests;
