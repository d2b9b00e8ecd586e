//! Gets a response's body from the browser, and finds out whether it is whole.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::Command;
use chromiumoxide::cdp::browser_protocol::{fetch, network};
use serde::Deserialize;

use super::TrafficRecorder;
use super::tracked::{RequestEnd, TrackedRequest};
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::PausedRequest;
use crate::store::archive::{Delivery, Ending, HttpRequest, HttpResponse, MAX_BODY_BYTES, Part, PartKind, ResponseGap};

const HELD_BODY_TIMEOUT: Duration = Duration::from_secs(300);
/// Many large bodies may be asked for at once, and they come one after another.
const WHOLE_COPY_TIMEOUT: Duration = Duration::from_secs(120);
/// A page's process answers for the other bodies, and it may be frozen.
const PARTIAL_COPY_TIMEOUT: Duration = Duration::from_secs(5);
/// A script may act on each chunk, so a body that took longer than this is replayed chunk by chunk.
const CHUNKED_DATA_MS: u64 = 50;
/// The same for a document, which a server may write bit by bit to show its progress.
const CHUNKED_DOCUMENT_MS: u64 = 1000;

impl TrafficRecorder {
    pub(super) async fn with_body(
        &self,
        id: &str,
        mut tracked: TrackedRequest,
        request: &HttpRequest,
        mut response: HttpResponse,
    ) -> Result<HttpResponse, ResponseGap> {
        if has_no_body(request, &response) {
            return Ok(response.with_body(Vec::new()));
        }
        let stated_length =
            response.headers.content_length().filter(|_| response.headers.bytes("content-encoding").is_none());
        if stated_length.is_some_and(|length| length > MAX_BODY_BYTES) {
            return Err(ResponseGap::Large);
        }
        let (end, ended_ms) = tracked.end.take().unwrap_or((RequestEnd::StillOpen, 0));
        let is_download = end == RequestEnd::Aborted && tracked.resource_type == "Document" && tracked.parts.is_empty();
        let (body, mut ending) = if is_download {
            self.download(id, &request.url).await?
        } else {
            self.page_body(id, &mut tracked, &end).await?
        };
        match stated_length {
            _ if body.len() > MAX_BODY_BYTES => return Err(ResponseGap::Large),
            Some(length) if length == body.len() && ending == Ending::Open => ending = Ending::Whole,
            Some(length) if length > body.len() && is_download => ending = Ending::Cut,
            _ => {}
        }
        let mut parts = tracked.parts;
        let took_ms = parts.first().map_or(0, |first| ended_ms.saturating_sub(first.at_ms));
        let is_chunked = match tracked.resource_type.as_str() {
            "EventSource" => true,
            "Fetch" | "XHR" => stated_length.is_none() && took_ms > CHUNKED_DATA_MS,
            "Document" => end == RequestEnd::Finished && took_ms > CHUNKED_DOCUMENT_MS,
            _ => false,
        };
        if is_chunked || ending != Ending::Whole {
            if parts.is_empty() && !body.is_empty() {
                parts.push(Part { at_ms: ended_ms, length: body.len(), kind: PartKind::Chunk });
            }
            response.delivery = Some(Delivery { parts, ending, ended_ms });
        }
        Ok(response.with_body(body))
    }

    async fn page_body(
        &self,
        id: &str,
        tracked: &mut TrackedRequest,
        end: &RequestEnd,
    ) -> Result<(Vec<u8>, Ending), ResponseGap> {
        let ending = match end {
            _ if tracked.received_bytes > MAX_BODY_BYTES => Ending::TooLong,
            RequestEnd::Finished => Ending::Whole,
            RequestEnd::Failed(_) => Ending::Cut,
            RequestEnd::Aborted | RequestEnd::StillOpen => Ending::Open,
        };
        let noted_bytes: usize = tracked.parts.iter().map(|part| part.length).sum();
        let mut streamed = None;
        if let Some(copy) = tracked.streamed.take() {
            streamed = copy.into_bytes().await.filter(|body| body.len() >= noted_bytes);
        }
        let copy = match ending {
            Ending::TooLong if *end == RequestEnd::Finished => return Err(ResponseGap::Large),
            Ending::TooLong => None,
            // A PDF's page gets the viewer in place of the document, so only the browser's copy of a document is right.
            Ending::Whole if tracked.resource_type != "Document" && streamed.is_some() && noted_bytes > 0 => None,
            Ending::Whole => self.browser_copy(id, WHOLE_COPY_TIMEOUT).await,
            Ending::Open if streamed.is_some() && noted_bytes > 0 => None,
            Ending::Open | Ending::Cut => self.browser_copy(id, PARTIAL_COPY_TIMEOUT).await,
        };
        // Without a copy of its own, the browser may give the page's, which it has converted to UTF-8.
        let is_as_received = |body: &Vec<u8>| body.len() == noted_bytes || noted_bytes == 0 || ending != Ending::Whole;
        let copy = copy.filter(|body| is_as_received(body) || tracked.resource_type == "Document");
        match (copy.or(streamed), ending) {
            (_, Ending::Open) if *end == RequestEnd::Aborted && tracked.is_emptied => Ok((Vec::new(), Ending::Whole)),
            (Some(body), _) => Ok((body, ending)),
            (None, Ending::TooLong) => Err(ResponseGap::Large),
            (None, Ending::Open) if *end == RequestEnd::Aborted => Err(ResponseGap::Cancelled),
            (None, Ending::Open) if tracked.resource_type == "Image" => Err(ResponseGap::Unanswered),
            (None, _) if noted_bytes == 0 => Ok((Vec::new(), ending)),
            (None, _) => Err(ResponseGap::Lost),
        }
    }

    /// The browser says that a download has ended when it begins. So it is read when the episode ends.
    async fn download(&self, id: &str, url: &str) -> Result<(Vec<u8>, Ending), ResponseGap> {
        self.episode_end.cancelled().await;
        let body = self.browser_copy(id, WHOLE_COPY_TIMEOUT).await.ok_or(ResponseGap::Cancelled)?;
        Ok((body, if self.state.lock().has_failed_download(url) { Ending::Cut } else { Ending::Whole }))
    }

    /// Any tab can give the copy. The request's own tab may have closed, and so may the one that is asked.
    async fn browser_copy(&self, id: &str, timeout: Duration) -> Option<Vec<u8>> {
        let mut asked = None;
        loop {
            let session = self.state.lock().tabs.open.first()?.session.with_timeout(timeout);
            if asked.replace(session.id().to_owned()).is_some_and(|earlier| earlier == session.id()) {
                return None;
            }
            if let Some(body) = request_body(session, network::GetResponseBodyParams::new(id.to_owned())).await {
                return Some(body);
            }
        }
    }
}

pub fn has_no_body(request: &HttpRequest, HttpResponse { status, headers, .. }: &HttpResponse) -> bool {
    let is_redirect = [301, 302, 303, 307, 308].contains(status) && headers.bytes("location").is_some();
    let is_preflight = request.method == "OPTIONS" && request.headers.bytes("access-control-request-method").is_some();
    is_redirect || is_preflight || [204, 205, 304].contains(status) || request.method == "HEAD"
}

/// Reads the whole body of a paused response, which is held until then.
pub async fn read_held_body(session: &CdpSession, paused: &PausedRequest) -> Option<Vec<u8>> {
    let command = fetch::GetResponseBodyParams::new(paused.request_id.clone());
    request_body(session.with_timeout(HELD_BODY_TIMEOUT), command).await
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
