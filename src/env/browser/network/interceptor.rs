//! Decides what becomes of each request that the browser pauses: it is refused, answered here, or sent on.
//!
//! Every navigation is paused, in any tab or frame, redirects included. The SOCKS proxy would stop a forbidden one too,
//! but with an error page. When it is stopped here, the page stays as it was.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::fetch::{
    ContinueRequestParams, EnableParams, FailRequestParams, FulfillRequestParams, HeaderEntry, RequestPattern,
    RequestStage,
};
use chromiumoxide::cdp::browser_protocol::network::{ErrorReason, ResourceType};
use chromiumoxide::cdp::browser_protocol::page::NavigateParams;
use url::Url;

use super::address_policy::AddressPolicy;
use super::navigation_policy::NavigationPolicy;
use super::own_pages::OwnPages;
use super::pdf::{PdfStore, is_shown_pdf};
use super::playback::Playback;
use super::record::{TrafficRecorder, read_held_body};
use super::replay_server::ReplayServer;
use crate::domain::observation::Notice;
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::PausedRequest;
use crate::env::browser::payment::PaymentGuard;
use crate::env::browser::state::SharedState;
use crate::store::archive::ArchiveSession;

const TYPES_THAT_COULD_PAY: [ResourceType; 4] =
    [ResourceType::Document, ResourceType::Xhr, ResourceType::Fetch, ResourceType::Ping];
/// A script with this in its address could pay too. It matches `callback=` and `jsonCallback=`.
const JSONP_MARK: &str = "allback=";

/// Returns the command that tells the browser which requests and responses to pause.
///
/// Without the SOCKS proxy, and in a replay, every request has to be paused. Otherwise only those for documents are,
/// and those by which a page could pay.
pub fn interception_params(uses_socks_proxy: bool, archive: &ArchiveSession) -> EnableParams {
    let pattern =
        |resource_type, stage| RequestPattern { resource_type, request_stage: Some(stage), url_pattern: None };
    // A document may be a PDF to keep, or a download to name.
    let mut patterns = vec![pattern(Some(ResourceType::Document), RequestStage::Response)];
    if uses_socks_proxy && !archive.is_offline() {
        patterns.extend(TYPES_THAT_COULD_PAY.map(|kind| pattern(Some(kind), RequestStage::Request)));
        let scripts = pattern(Some(ResourceType::Script), RequestStage::Request);
        patterns.push(RequestPattern { url_pattern: Some(format!("*{JSONP_MARK}*")), ..scripts });
    } else {
        patterns.push(pattern(None, RequestStage::Request));
    }
    EnableParams { patterns: Some(patterns), handle_auth_requests: Some(true) }
}

/// Returns whether the payment guard tests this request. It must test the same ones in a replay, where all are paused.
fn could_pay(PausedRequest { resource_type, request, .. }: &PausedRequest) -> bool {
    let is_jsonp = resource_type == "Script" && request.url.contains(JSONP_MARK);
    is_jsonp || TYPES_THAT_COULD_PAY.iter().any(|kind| kind.as_ref() == resource_type)
}

pub struct Interceptor {
    pub state: Arc<SharedState>,
    pub address_policy: Arc<AddressPolicy>,
    pub navigation_policy: Option<Arc<dyn NavigationPolicy>>,
    pub payment_guard: Arc<PaymentGuard>,
    pub own_pages: Arc<OwnPages>,
    pub pdfs: PdfStore,
    pub archive: Arc<ArchiveSession>,
    pub recorder: Arc<TrafficRecorder>,
    pub replay_server: Arc<ReplayServer>,
}

impl Interceptor {
    pub async fn on_paused(&self, session: CdpSession, paused: PausedRequest) {
        if paused.has_response() {
            return self.on_response(&session, paused).await;
        }
        if let Some(html) = self.own_pages.html(&paused.request.url) {
            return session.send(FulfillRequestParams {
                response_headers: Some(vec![HeaderEntry::new("content-type", "text/html; charset=utf-8")]),
                body: Some(BASE64_STANDARD.encode(html).into()),
                ..FulfillRequestParams::new(paused.request_id, 200)
            });
        }
        // The browser's own pages, such as its PDF viewer, come through here too.
        let web_url = Url::parse(&paused.request.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(url) = web_url else { return session.send(ContinueRequestParams::new(paused.request_id)) };
        if !self.allows(&paused, &url).await {
            session.send(FailRequestParams::new(paused.request_id, ErrorReason::Aborted));
        } else if self.archive.is_offline() {
            let Self { archive, replay_server, pdfs, state, .. } = self;
            Playback { archive, server: replay_server, pdfs, state }.answer(&session, paused).await;
        } else {
            session.send(ContinueRequestParams::new(paused.request_id));
        }
    }

    /// Applies the navigation policy to a page whose script gave it a new address.
    ///
    /// Such a page may have new content, and there is no request to stop. So a forbidden page is itself replaced.
    pub fn on_navigated_within_document(&self, session: &CdpSession, frame_id: &str, url: &str) {
        let Ok(url) = Url::parse(url) else { return };
        let Err(notice) = self.admit(frame_id, &url, None) else { return };
        let mut state = self.state.lock();
        if state.tabs.contains(frame_id) {
            state.add_notice(notice);
            state.traffic.expect_navigation(frame_id, frame_id);
            session.send(NavigateParams::new(self.own_pages.add_withdrawn_page()));
        }
    }

    /// Lets a document's response or failure go on. A PDF is copied first, since its viewer gives no text.
    async fn on_response(&self, session: &CdpSession, paused: PausedRequest) {
        if self.recorder.is_untracked(&paused) {
            return self.recorder.record_untracked(session, &paused).await;
        }
        if paused.response().is_some_and(|response| is_shown_pdf(&paused, &response.headers))
            && let Some(body) = read_held_body(session, &paused).await
        {
            self.pdfs.save(&paused.request.url, &body);
        }
        session.send(ContinueRequestParams::new(paused.request_id));
    }

    /// Asks the address policy, the navigation policy and the payment guard, in that order.
    async fn allows(&self, paused: &PausedRequest, url: &Url) -> bool {
        let ruling = match self.address_policy.refusal(url).await {
            Some(reason) => Err(Notice::Refused { url: paused.request.url.clone(), reason: reason.to_owned() }),
            None if paused.is_document() => self.admit(&paused.frame_id, url, paused.request.form().as_deref()),
            None => Ok(()),
        };
        if let Err(notice) = ruling {
            if paused.is_document() {
                self.state.lock().on_navigation_refused(&paused.frame_id, notice);
            }
            return false;
        }
        !(could_pay(paused) && self.payment_guard.holds_back_request(paused))
    }

    /// Asks the navigation policy. The error is the notice for a page that may not open.
    fn admit(&self, frame_id: &str, url: &Url, form: Option<&str>) -> Result<(), Notice> {
        let Some(policy) = &self.navigation_policy else { return Ok(()) };
        let mut state = self.state.lock();
        if let Some(notice) = policy.check_page(url, form, state.tabs.contains(frame_id))? {
            state.add_notice(notice);
        }
        Ok(())
    }
}
