//! Records the responses of which the Network domain tells nothing: those of links with a `download` attribute.
//!
//! No page gets such a response, so it can be held until its body has been read.

use chromiumoxide::cdp::browser_protocol::fetch::ContinueRequestParams;

use super::TrafficRecorder;
use super::body::{has_no_body, read_held_body};
use super::download_name::keep_download_name;
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::PausedRequest;
use crate::store::archive::{
    Delivery, Ending, HttpExchange, HttpResponse, MAX_BODY_BYTES, Part, PartKind, ResponseGap,
};

impl TrafficRecorder {
    /// Returns whether [`Self::record_untracked`] must get this paused response.
    pub fn is_untracked(&self, paused: &PausedRequest) -> bool {
        paused.network_id.is_none() && self.archive.records_network() && paused.request.url.starts_with("http")
    }

    /// Records a paused response or failure, and lets it go on.
    pub async fn record_untracked(&self, session: &CdpSession, paused: &PausedRequest) {
        let _copy_task = self.copy_tasks.token();
        let timing = self.archive.begin_request();
        let mut response = match (paused.response(), &paused.response_error_reason) {
            (Some(response), None) => self.with_held_body(session, paused, response).await,
            (_, error) => Err(ResponseGap::Failed(error.clone().unwrap_or_default())),
        };
        session.send(ContinueRequestParams::new(paused.request_id.clone()));
        if let Ok(response) = &mut response
            && !response.body.is_empty()
        {
            keep_download_name(&self.state, &paused.request.url, &mut response.headers).await;
        }
        self.archive.record(HttpExchange { timing, request: paused.request.to_http_request(), response });
    }

    async fn with_held_body(
        &self,
        session: &CdpSession,
        paused: &PausedRequest,
        mut response: HttpResponse,
    ) -> Result<HttpResponse, ResponseGap> {
        if has_no_body(&paused.request.to_http_request(), &response) {
            return Ok(response.with_body(Vec::new()));
        }
        let stated_length = response.headers.content_length().unwrap_or_default();
        if stated_length > MAX_BODY_BYTES {
            return Err(ResponseGap::Large);
        }
        let reading = self.episode_end.run_until_cancelled(read_held_body(session, paused));
        let body = reading.await.ok_or(ResponseGap::Unanswered)?.ok_or(ResponseGap::Failed("Failed".to_owned()))?;
        if body.len() > MAX_BODY_BYTES {
            return Err(ResponseGap::Large);
        }
        if body.len() < stated_length && response.headers.bytes("content-encoding").is_none() {
            let ended_ms = self.archive.elapsed_ms();
            let parts = vec![Part { at_ms: ended_ms, length: body.len(), kind: PartKind::Chunk }];
            response.delivery = Some(Delivery { parts, ending: Ending::Cut, ended_ms });
        }
        Ok(response.with_body(body))
    }
}
