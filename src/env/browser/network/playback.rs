//! Answers requests from the archive. A request that the archive lacks fails here, and never reaches the network.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::fetch::{
    ContinueRequestParams, FailRequestParams, FulfillRequestParams, HeaderEntry,
};
use chromiumoxide::cdp::browser_protocol::network::ErrorReason;
use jiff::Timestamp;

use super::cookies::keep_lifetimes;
use super::pdf::{PdfStore, is_shown_pdf};
use super::replay_server::{ReplayServer, TICKET_HEADER};
use crate::domain::observation::Notice;
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::{PausedRequest, parse_headers};
use crate::env::browser::state::SharedState;
use crate::store::archive::{Answer, ArchiveSession, HttpResponse, ResponseGap};

pub struct Playback<'a> {
    pub archive: &'a Arc<ArchiveSession>,
    pub server: &'a ReplayServer,
    pub pdfs: &'a PdfStore,
    pub state: &'a SharedState,
}

impl Playback<'_> {
    pub async fn answer(&self, session: &CdpSession, paused: PausedRequest) {
        let url = &paused.request.url;
        let error = match self.archive.replay(paused.request.to_http_request()).await {
            Answer::Whole(response, recorded_at) => {
                if is_shown_pdf(&paused, &response.headers) {
                    self.pdfs.save(url, &response.body);
                }
                if paused.is_document() {
                    self.state.lock().download_names.on_replayed(url, &response.headers);
                }
                if session.call(fulfill(&paused, response, recorded_at)).await.is_ok() {
                    return;
                }
                ErrorReason::Failed
            }
            Answer::Stream(player) => return session.send(send_to_server(&paused, &self.server.offer(player))),
            Answer::Gap(ResponseGap::Failed(reason)) => reason.parse().unwrap_or(ErrorReason::Failed),
            // The request stays open, as it did when it was recorded.
            Answer::Gap(ResponseGap::Unanswered) => return,
            Answer::Gap(ResponseGap::Cancelled | ResponseGap::Stream) if !paused.is_document() => return,
            // The navigation is aborted, since an error page would pass for the site's own fault.
            Answer::Gap(_) if paused.is_document() => {
                let notice =
                    Notice::Refused { url: url.clone(), reason: "it is not among the recorded pages".to_owned() };
                self.state.lock().on_navigation_refused(&paused.frame_id, notice);
                ErrorReason::Aborted
            }
            Answer::Gap(_) => ErrorReason::InternetDisconnected,
        };
        session.send(FailRequestParams::new(paused.request_id, error));
    }
}

fn fulfill(paused: &PausedRequest, mut response: HttpResponse, recorded_at: Timestamp) -> FulfillRequestParams {
    keep_lifetimes(&mut response.headers, recorded_at);
    // Only this form of the headers can hold bytes that are not UTF-8.
    let headers = Vec::from_iter(response.headers.lines()).join(&0);
    FulfillRequestParams {
        binary_response_headers: Some(BASE64_STANDARD.encode(headers).into()),
        // Without a phrase, the browser refuses a status that it does not know.
        response_phrase: Some(if response.reason.is_empty() { " ".to_owned() } else { response.reason }),
        body: Some(BASE64_STANDARD.encode(response.body).into()),
        ..FulfillRequestParams::new(paused.request_id.clone(), response.status)
    }
}

/// Lets the request go on, which in a replay leads to the replay server. The page does not see the added headers.
fn send_to_server(paused: &PausedRequest, ticket: &str) -> ContinueRequestParams {
    let mut headers = parse_headers(&paused.request.headers);
    headers.set(TICKET_HEADER, ticket);
    // The browser's cache must not answer in the server's place.
    headers.set("Pragma", "no-cache");
    let headers = headers.texts().map(|(name, value)| HeaderEntry::new(name, value)).collect();
    ContinueRequestParams { headers: Some(headers), ..ContinueRequestParams::new(paused.request_id.clone()) }
}
