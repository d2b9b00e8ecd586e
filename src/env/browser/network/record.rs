//! Copies each response into the episode's archive, and lets it go on to its page unchanged.
//!
//! A paused response can give its body only by being held until the body ends. That suits what a page uses whole, such
//! as a script or an image. Documents and data may be used as they arrive, so those go straight on, and their bodies
//! are read afterwards from a copy that the browser keeps.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::Command;
use chromiumoxide::cdp::browser_protocol::{fetch, network};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

use super::download_name::keep_download_name;
use super::pdf::{PdfStore, is_shown_pdf};
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::{Event, PausedRequest, content_length, parse_headers};
use crate::env::browser::state::SharedState;
use crate::store::archive::{
    ArchiveSession, Headers, HttpExchange, HttpRequest, HttpResponse, MAX_BODY_BYTES, RequestTiming, ResponseGap,
};

const HELD_BODY_TIMEOUT: Duration = Duration::from_secs(300);
const BROWSER_COPY_TIMEOUT: Duration = Duration::from_secs(5);
/// Cookies come in an event of their own, a little before or after their response.
const COOKIE_DELAY: Duration = Duration::from_millis(200);
const STREAM_CONTENT_TYPES: [&str; 4] = ["event-stream", "x-mixed-replace", "ndjson", "stream+json"];
/// A page may use a resource of these types before all of it has arrived.
const PROGRESSIVE_RESOURCE_TYPES: [&str; 5] = ["Document", "XHR", "Fetch", "EventSource", "Media"];

/// Records one context's traffic.
pub struct TrafficRecorder {
    archive: Arc<ArchiveSession>,
    pdfs: PdfStore,
    state: Arc<SharedState>,
    in_flight: Mutex<InFlight>,
    /// Counts the responses that are still being copied.
    copy_tasks: TaskTracker,
    /// This is cancelled when the episode ends.
    episode_end: CancellationToken,
}

/// What is known of the requests that are not in the archive yet. The keys are request ids of the Network domain.
#[derive(Default)]
struct InFlight {
    unanswered: HashMap<String, UnansweredRequest>,
    /// The `Set-Cookie` headers of each response, with its `Location`, which tells the hops of a redirect apart.
    cookies: HashMap<String, Vec<(Option<String>, Headers)>>,
    /// Where the browser went after each redirect. They are also keyed by the address that redirected.
    redirect_targets: HashMap<(String, String), Vec<String>>,
    /// Each sender is dropped when its request's body ends.
    body_end_signals: HashMap<String, oneshot::Sender<()>>,
}

struct UnansweredRequest {
    when: RequestTiming,
    sent_at: Instant,
    request: HttpRequest,
}

impl TrafficRecorder {
    pub fn new(archive: Arc<ArchiveSession>, pdfs: PdfStore, state: Arc<SharedState>) -> Self {
        Self {
            archive,
            pdfs,
            state,
            in_flight: Mutex::default(),
            copy_tasks: TaskTracker::new(),
            episode_end: CancellationToken::new(),
        }
    }

    /// Tells the browser to keep copies of the bodies that this session's target receives.
    pub fn set_up(session: &CdpSession) {
        session.send(network::ConfigureDurableMessagesParams {
            max_total_buffer_size: Some(2 * MAX_BODY_BYTES as i64),
            max_resource_buffer_size: Some(MAX_BODY_BYTES as i64),
        });
    }

    pub fn on_event(&self, event: &Event) {
        if let Event::SocketOpened { url, .. } = event {
            self.archive.note_websocket(url);
        }
        if !self.archive.records_network() {
            return;
        }
        let mut in_flight = self.in_flight.lock();
        match event {
            Event::RequestSent(sent) if sent.request.url.starts_with("http") => {
                let unanswered = UnansweredRequest {
                    when: self.archive.begin_request(),
                    sent_at: Instant::now(),
                    request: sent.request.to_http_request(),
                };
                in_flight.unanswered.insert(sent.request_id.clone(), unanswered);
                if let Some(redirect) = &sent.redirect_response {
                    let target = sent.request.url.clone() + sent.request.url_fragment.as_deref().unwrap_or_default();
                    let key = (sent.request_id.clone(), redirect.url.clone());
                    in_flight.redirect_targets.entry(key).or_default().push(target);
                }
            }
            Event::RawResponseHeaders { request_id, headers } => {
                let mut headers = parse_headers(headers);
                let location = headers.get("location").map(str::to_owned);
                headers.remove(|name| name != "set-cookie");
                if !headers.0.is_empty() {
                    in_flight.cookies.entry(request_id.clone()).or_default().push((location, headers));
                }
            }
            Event::LoadingFinished { request_id } => {
                in_flight.body_end_signals.remove(request_id);
                // A request that finished without a paused response was served from memory, or by a service worker.
                in_flight.unanswered.remove(request_id);
            }
            Event::LoadingFailed { request_id, .. } => {
                in_flight.body_end_signals.remove(request_id);
                if let Some(UnansweredRequest { when, request, .. }) = in_flight.unanswered.remove(request_id) {
                    self.archive.record(HttpExchange { timing: when, request, response: Err(ResponseGap::Cancelled) });
                }
            }
            _ => {}
        }
    }

    /// Lets a paused response or failure go on to its page, and records it.
    pub async fn on_response(&self, session: CdpSession, paused: PausedRequest) {
        // A preflight may come under the id of the request that it is for.
        let is_preflight = paused.request.method == "OPTIONS";
        let request_id = if is_preflight { String::new() } else { paused.network_id.clone().unwrap_or_default() };
        let _copy_task = self.copy_tasks.token();
        let unanswered = self.in_flight.lock().unanswered.remove(&request_id);
        let reader = BodyReader { recorder: self, session, paused: &paused, is_tracked: unanswered.is_some() };
        let when = match unanswered {
            Some(UnansweredRequest { when, sent_at, .. }) => RequestTiming { waited: sent_at.elapsed(), ..when },
            None => self.archive.begin_request(),
        };
        let mut answer = match paused.response() {
            Some(response) if paused.response_error_reason.is_none() => reader.with_body(response).await,
            _ => reader.skip(ResponseGap::Failed(paused.response_error_reason.clone().unwrap_or_default())),
        };
        if !self.archive.records_network() || !paused.request.url.starts_with("http") {
            return;
        }
        if let Ok(response) = &mut answer {
            self.add_cookies(&request_id, &mut response.headers).await;
            self.mend_location(&request_id, &paused.request.url, &mut response.headers);
            keep_download_name(&self.state, &paused, &mut response.headers).await;
        }
        self.archive.record(HttpExchange { timing: when, request: paused.request.to_http_request(), response: answer });
    }

    /// Writes the responses that can still be had, and notes the other requests as unanswered.
    pub async fn finish(&self) {
        self.episode_end.cancel();
        self.copy_tasks.close();
        self.copy_tasks.wait().await;
        for (_, UnansweredRequest { when, request, .. }) in self.in_flight.lock().unanswered.drain() {
            self.archive.record(HttpExchange { timing: when, request, response: Err(ResponseGap::Unanswered) });
        }
    }

    /// Adds the `Set-Cookie` headers, which the browser leaves out of a paused response.
    async fn add_cookies(&self, request_id: &str, headers: &mut Headers) {
        self.episode_end.run_until_cancelled(tokio::time::sleep(COOKIE_DELAY)).await;
        if let Some(queue) = self.in_flight.lock().cookies.get_mut(request_id)
            && let Some(index) =
                queue.iter().position(|(raw, _)| is_same_location(raw.as_deref(), headers.get("location")))
        {
            headers.remove(|name| name == "set-cookie");
            headers.0.extend(queue.remove(index).1.0);
        }
    }

    /// The protocol drops the bytes of a header that are not UTF-8, and older Korean servers redirect with raw
    /// EUC-KR. Such a `Location` is replaced with the address that the browser went to, in which those bytes are escaped.
    fn mend_location(&self, request_id: &str, url: &str, headers: &mut Headers) {
        let mut in_flight = self.in_flight.lock();
        let key = (request_id.to_owned(), url.to_owned());
        let Some(targets) = in_flight.redirect_targets.get_mut(&key).filter(|targets| !targets.is_empty()) else {
            return;
        };
        let Some(location) = headers.get("location") else { return };
        let target = targets.remove(0);
        let stated = Url::parse(url).and_then(|base| base.join(location));
        if !stated.is_ok_and(|stated| stated.as_str() == target) {
            headers.remove(|name| name == "location");
            headers.add("Location", target);
        }
    }
}

/// The raw headers and the paused response agree on a `Location` only up to its first byte that is not ASCII.
fn is_same_location(raw: Option<&str>, paused: Option<&str>) -> bool {
    match raw.and_then(|raw| raw.split_once(|c: char| !c.is_ascii())) {
        Some((ascii_start, _)) => paused.is_some_and(|paused| paused.starts_with(ascii_start)),
        None => raw == paused,
    }
}

/// Reads the body of one paused response. Whichever way it does so, it resumes the response exactly once.
struct BodyReader<'a> {
    recorder: &'a TrafficRecorder,
    session: CdpSession,
    paused: &'a PausedRequest,
    /// Whether the Network domain has reported the request, and so will report its end.
    is_tracked: bool,
}

impl BodyReader<'_> {
    async fn with_body(&self, response: HttpResponse) -> Result<HttpResponse, ResponseGap> {
        let body = self.read(&response).await?;
        if body.len() > MAX_BODY_BYTES { Err(ResponseGap::Large) } else { Ok(response.with_body(body)) }
    }

    async fn read(&self, HttpResponse { status, headers, .. }: &HttpResponse) -> Result<Vec<u8>, ResponseGap> {
        let is_redirect = [301, 302, 303, 307, 308].contains(status) && headers.get("location").is_some();
        if is_redirect || [204, 304].contains(status) || self.paused.request.method == "HEAD" {
            self.resume();
            return Ok(Vec::new());
        }
        if is_shown_pdf(self.paused, headers) {
            return self.read_while_held(true).await;
        }
        let length = content_length(headers);
        if length.is_some_and(|length| length > MAX_BODY_BYTES) || !self.recorder.archive.records_network() {
            return self.skip(ResponseGap::Large);
        }
        let resource_type = self.paused.resource_type.as_str();
        if self.is_tracked && PROGRESSIVE_RESOURCE_TYPES.contains(&resource_type) {
            return self.read_browser_copy().await;
        }
        let content_type = headers.get("content-type").unwrap_or_default().to_lowercase();
        let is_stream = resource_type == "Media" || STREAM_CONTENT_TYPES.iter().any(|kind| content_type.contains(kind));
        if is_stream && length.is_none() {
            return self.skip(ResponseGap::Stream);
        }
        self.read_while_held(false).await
    }

    fn resume(&self) {
        self.session.send(fetch::ContinueRequestParams::new(self.paused.request_id.clone()));
    }

    /// Resumes the response without reading its body, and returns the reason as the error.
    fn skip<T>(&self, gap: ResponseGap) -> Result<T, ResponseGap> {
        self.resume();
        Err(gap)
    }

    /// Holds the response until its whole body has been read.
    async fn read_while_held(&self, is_pdf: bool) -> Result<Vec<u8>, ResponseGap> {
        let command = fetch::GetResponseBodyParams::new(self.paused.request_id.clone());
        let reading = request_body(self.session.with_timeout(HELD_BODY_TIMEOUT), command);
        let body = match self.recorder.episode_end.run_until_cancelled(reading).await {
            Some(Some(body)) => Ok(body),
            Some(None) => Err(ResponseGap::Cancelled),
            None => Err(ResponseGap::Unanswered),
        };
        if is_pdf && let Ok(body) = &body {
            self.recorder.pdfs.save(&self.paused.request.url, body);
        }
        self.resume();
        body
    }

    /// Resumes the response at once, and reads the browser's copy of the body when it has ended.
    ///
    /// The browser says that a download has ended when it begins. So a body that is not whole then is asked for again
    /// at the end of the episode.
    async fn read_browser_copy(&self) -> Result<Vec<u8>, ResponseGap> {
        let request_id = self.paused.network_id.clone().unwrap_or_default();
        let (signal, body_end) = oneshot::channel();
        self.recorder.in_flight.lock().body_end_signals.insert(request_id.clone(), signal);
        self.resume();
        let has_ended = self.recorder.episode_end.run_until_cancelled(body_end).await.is_some();
        if has_ended && let Some(body) = self.browser_copy(&request_id).await {
            return Ok(body);
        }
        self.recorder.episode_end.cancelled().await;
        self.browser_copy(&request_id).await.ok_or(if has_ended { ResponseGap::Cancelled } else { ResponseGap::Stream })
    }

    async fn browser_copy(&self, request_id: &str) -> Option<Vec<u8>> {
        // Any tab can give the copy, and the request's own tab may have closed.
        let session = self.recorder.state.lock().tabs.open.first()?.session.with_timeout(BROWSER_COPY_TIMEOUT);
        request_body(session, network::GetResponseBodyParams::new(request_id.to_owned())).await
    }
}

/// Sends a `getResponseBody` command of either domain, and decodes the reply.
async fn request_body(session: CdpSession, command: impl Command) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct BodyReply {
        body: String,
        base64_encoded: bool,
    }
    let BodyReply { body, base64_encoded } = session.call_as(command).await.ok()?;
    if base64_encoded { BASE64_STANDARD.decode(body).ok() } else { Some(body.into_bytes()) }
}
