//! Copies each response into the episode's archive as it passes the hook.
//!
//! The hook can give a body only by holding it back until its end. That suits what a page uses whole. Pages and data may
//! be used as they arrive, so those go straight on, and the browser keeps a copy.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::Command;
use chromiumoxide::cdp::browser_protocol::{fetch, network};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::cdp::Session;
use super::event::{Event, Paused, headers_of};
use super::hook;
use super::tracker::Tracker;
use crate::store::archive::{
    ArchiveSession, Gap, Headers, HttpExchange, HttpRequest, HttpResponse, LARGEST_BODY, When,
};

const BODY_WITHIN: Duration = Duration::from_secs(300);
const COPY_WITHIN: Duration = Duration::from_secs(5);
/// Cookies come in an event of their own, a little before or after their response.
const COOKIES_WITHIN: Duration = Duration::from_millis(200);
const STREAMS: [&str; 4] = ["event-stream", "x-mixed-replace", "ndjson", "stream+json"];

/// One context's recording, as far as it is not written yet.
#[derive(Default)]
pub struct Recording {
    /// All by the request's id in the Network domain.
    books: Mutex<Books>,
    /// The browser keeps copies of bodies. An older one does not, and then all are held back.
    keeps_copies: Arc<AtomicBool>,
    copying: TaskTracker,
    ending: CancellationToken,
}

#[derive(Default)]
struct Books {
    unanswered: HashMap<String, (When, Instant, HttpRequest)>,
    /// Also by `Location`, which tells the hops of a redirect apart.
    cookies: HashMap<(String, Option<String>), Vec<Headers>>,
    /// Each is dropped when its body ends.
    arriving: HashMap<String, oneshot::Sender<()>>,
}

impl Recording {
    pub fn set_up(&self, session: &Session) {
        let keeping = session.call(network::ConfigureDurableMessagesParams {
            max_total_buffer_size: Some(2 * LARGEST_BODY as i64),
            max_resource_buffer_size: Some(LARGEST_BODY as i64),
        });
        let keeps_copies = self.keeps_copies.clone();
        tokio::spawn(async move { keeps_copies.fetch_or(keeping.await.is_ok(), Ordering::Relaxed) });
    }

    pub fn hear(&self, event: &Event, archive_session: &ArchiveSession) {
        let mut books = self.books.lock();
        match event {
            Event::Requested(sent) if sent.request.url.starts_with("http") => {
                let asked = (archive_session.stamp(), Instant::now(), sent.request.to_archive());
                books.unanswered.insert(sent.request_id.clone(), asked);
            }
            Event::RawHeaders { request_id, headers } => {
                let mut headers = headers_of(headers);
                let hop = (request_id.clone(), headers.get("location").map(str::to_owned));
                headers.remove(|name| name != "set-cookie");
                if !headers.0.is_empty() {
                    books.cookies.entry(hop).or_default().push(headers);
                }
            }
            Event::Finished { request_id } | Event::Failed { request_id, .. } => {
                books.arriving.remove(request_id);
                // One that finished without passing the hook came from memory, or from a service worker.
                if let (Some((when, _, request)), Event::Failed { .. }) = (books.unanswered.remove(request_id), event) {
                    archive_session.keep(HttpExchange { when, request, answer: Err(Gap::Cancelled) });
                }
            }
            _ => {}
        }
    }

    /// Writes what can still be had, and notes the rest.
    pub async fn end(&self, archive_session: &ArchiveSession) {
        self.ending.cancel();
        self.copying.close();
        self.copying.wait().await;
        for (_, (when, _, request)) in self.books.lock().unanswered.drain() {
            archive_session.keep(HttpExchange { when, request, answer: Err(Gap::Unanswered) });
        }
    }

    async fn cookies(&self, id: String, response: &HttpResponse) -> Headers {
        self.ending.run_until_cancelled(tokio::time::sleep(COOKIES_WITHIN)).await;
        let (mut books, hop) = (self.books.lock(), (id, response.headers.get("location").map(str::to_owned)));
        let sets = books.cookies.get_mut(&hop).filter(|sets| !sets.is_empty());
        sets.map(|sets| sets.remove(0)).unwrap_or_default()
    }
}

/// Lets a response or a failure go on to its page, unchanged.
pub async fn pass_on(tracker: Arc<Tracker>, from: Session, paused: Paused) {
    let Tracker { recording, archive_session, .. } = &*tracker;
    // A preflight may come under the id of the request that it is for.
    let id = paused.network_id.clone().filter(|_| paused.request.method != "OPTIONS").unwrap_or_default();
    let _copying = recording.copying.token();
    let asked = recording.books.lock().unanswered.remove(&id);
    let passing = Passing { tracker: &tracker, from, paused: &paused, is_watched: asked.is_some() };
    let when =
        asked.map_or_else(|| archive_session.stamp(), |(when, since, _)| When { waited: since.elapsed(), ..when });
    let response = paused.response().filter(|_| paused.response_error_reason.is_none());
    let answer = match response {
        Some(response) => passing.copy(response).await,
        None => passing.skip(Gap::Failed(paused.response_error_reason.clone().unwrap_or_default())),
    };
    if !archive_session.records_network() || !paused.request.url.starts_with("http") {
        return;
    }
    let mut exchange = HttpExchange { when, request: paused.request.to_archive(), answer };
    if let Ok(response) = &mut exchange.answer {
        let cookies = recording.cookies(id, response).await;
        response.headers.remove(|name| name == "set-cookie" && !cookies.0.is_empty());
        response.headers.0.extend(cookies.0);
    }
    archive_session.keep(exchange);
}

struct Passing<'a> {
    tracker: &'a Tracker,
    from: Session,
    paused: &'a Paused,
    /// Its end will be heard of.
    is_watched: bool,
}

impl Passing<'_> {
    async fn copy(&self, response: HttpResponse) -> Result<HttpResponse, Gap> {
        let (HttpResponse { status, headers, .. }, paused) = (&response, self.paused);
        let (length, kind) = (stated_length(headers), headers.get("content-type").unwrap_or_default().to_lowercase());
        let is_redirect = [301, 302, 303, 307, 308].contains(status) && headers.get("location").is_some();
        let may_be_used_early =
            ["Document", "XHR", "Fetch", "EventSource", "Media"].contains(&paused.resource_type.as_str());
        let can_tap = self.is_watched && self.tracker.recording.keeps_copies.load(Ordering::Relaxed);
        let is_stream = STREAMS.iter().any(|stream| kind.contains(stream)) || paused.resource_type == "Media";
        let body = if is_redirect || [204, 304].contains(status) || paused.request.method == "HEAD" {
            self.release();
            Vec::new()
        } else if hook::is_shown_pdf(paused, headers) {
            self.hold(true).await?
        } else if length.is_some_and(|length| length > LARGEST_BODY) || !self.tracker.archive_session.records_network()
        {
            self.skip(Gap::Large)?
        } else if may_be_used_early && can_tap {
            self.tap().await?
        } else if is_stream && length.is_none() {
            self.skip(Gap::Stream)?
        } else {
            self.hold(false).await?
        };
        if body.len() > LARGEST_BODY { Err(Gap::Large) } else { Ok(response.with_body(body)) }
    }

    fn release(&self) {
        self.from.tell(fetch::ContinueRequestParams::new(self.paused.request_id.clone()));
    }

    fn skip<T>(&self, gap: Gap) -> Result<T, Gap> {
        self.release();
        Err(gap)
    }

    async fn hold(&self, is_pdf: bool) -> Result<Vec<u8>, Gap> {
        let asking =
            body(self.from.within(BODY_WITHIN), fetch::GetResponseBodyParams::new(self.paused.request_id.clone()));
        let held = self.tracker.recording.ending.run_until_cancelled(asking).await;
        if let Some(Some(body)) = held.as_ref().filter(|_| is_pdf) {
            self.tracker.keep_pdf(&self.paused.request.url, body).await;
        }
        self.release();
        held.ok_or(Gap::Unanswered)?.ok_or(Gap::Cancelled)
    }

    /// A download is said to end when it begins, so a body that is not whole then is asked for again at the very end.
    async fn tap(&self) -> Result<Vec<u8>, Gap> {
        let (recording, (arriving, ended)) = (&self.tracker.recording, oneshot::channel());
        let id = self.paused.network_id.clone().unwrap_or_default();
        recording.books.lock().arriving.insert(id.clone(), arriving);
        self.release();
        // Any tab will do, and the request's own may have closed.
        let copy = async || {
            let session = self.tracker.state.lock().tabs.open.first()?.session.within(COPY_WITHIN);
            body(session, network::GetResponseBodyParams::new(id.clone())).await
        };
        let has_ended = recording.ending.run_until_cancelled(ended).await.is_some();
        if has_ended && let Some(body) = copy().await {
            return Ok(body);
        }
        recording.ending.cancelled().await;
        copy().await.ok_or(if has_ended { Gap::Cancelled } else { Gap::Stream })
    }
}

async fn body(session: Session, command: impl Command) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Body {
        body: String,
        base64_encoded: bool,
    }
    let Body { body, base64_encoded } = session.call_as(command).await.ok()?;
    if base64_encoded { BASE64_STANDARD.decode(body).ok() } else { Some(body.into_bytes()) }
}

pub fn stated_length(headers: &Headers) -> Option<usize> {
    headers.get("content-length")?.trim().parse().ok()
}
