//! The hook that every navigation passes, in any tab or frame, redirects included. Recording and playback use it too.
//!
//! The gate would stop a forbidden one too, but with an error page. Stopped here, the page stays as it was.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::fetch::{
    ContinueRequestParams, EnableParams, FailRequestParams, FulfillRequestParams, HeaderEntry, RequestPattern,
    RequestStage,
};
use chromiumoxide::cdp::browser_protocol::network::{ErrorReason, ResourceType};
use chromiumoxide::cdp::browser_protocol::page::NavigateParams;
use url::Url;

use super::cdp::Session;
use super::event::Paused;
use super::tracker::Tracker;
use super::{playback, record};
use crate::domain::observation::Notice;
use crate::store::archive::{ArchiveSession, Headers};
use crate::text;

const LARGEST_PDF: usize = 30 << 20;
const COULD_PAY: [ResourceType; 4] =
    [ResourceType::Document, ResourceType::Xhr, ResourceType::Fetch, ResourceType::Ping];
/// A script with this in its address could pay too. It matches `callback=` and `jsonCallback=`.
const JSONP_MARK: &str = "allback=";

/// Without a gate, and in a replay, every request has to come this way. Otherwise it is those for documents, and those
/// by which a page could pay.
pub fn enable(gated: bool, archive_session: &ArchiveSession) -> EnableParams {
    let pattern =
        |resource_type, stage| RequestPattern { resource_type, request_stage: Some(stage), url_pattern: None };
    let mut patterns =
        vec![pattern((!archive_session.records_network()).then_some(ResourceType::Document), RequestStage::Response)];
    if gated && !archive_session.is_offline() {
        patterns.extend(COULD_PAY.map(|kind| pattern(Some(kind), RequestStage::Request)));
        let jsonp = pattern(Some(ResourceType::Script), RequestStage::Request);
        patterns.push(RequestPattern { url_pattern: Some(format!("*{JSONP_MARK}*")), ..jsonp });
    } else {
        patterns.push(pattern(None, RequestStage::Request));
    }
    EnableParams { patterns: Some(patterns), handle_auth_requests: Some(true) }
}

/// Those that the payment guard tests. It must see the same ones in a replay.
fn could_pay(Paused { resource_type, request, .. }: &Paused) -> bool {
    COULD_PAY.iter().any(|kind| kind.as_ref() == resource_type)
        || resource_type == "Script" && request.url.contains(JSONP_MARK)
}

/// Has a say on each page that the rules on addresses allow.
pub trait NavigationPolicy: Send + Sync {
    /// What the agent is to be told as the page opens, or else in its place. `form` is a POST's body.
    fn admit(&self, url: &Url, form: Option<&str>, is_tab: bool) -> Result<Option<Notice>, Notice>;

    /// Why `read` may not give this text, if it may not. `source` is a page's address or a file's name.
    fn screen(&self, source: &str, text: &str) -> Option<Notice>;
}

pub async fn rule_on(tracker: Arc<Tracker>, from: Session, paused: Paused) {
    let (Paused { request, frame_id, .. }, is_page) = (&paused, paused.resource_type == "Document");
    // The browser's own pages, such as its PDF viewer, come through here too.
    let url = Url::parse(&request.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    if paused.response().is_some() || paused.response_error_reason.is_some() {
        return record::pass_on(tracker, from, paused).await;
    } else if let Some(html) = tracker.own_page(&request.url) {
        return from.tell(FulfillRequestParams {
            response_headers: Some(vec![HeaderEntry::new("content-type", "text/html; charset=utf-8")]),
            body: Some(BASE64_STANDARD.encode(html).into()),
            ..FulfillRequestParams::new(paused.request_id, 200)
        });
    } else if let Some(url) = url {
        let ruling = match tracker.guard.refusal(&url).await {
            Some(reason) => Err(Notice::Refused { url: request.url.clone(), reason: reason.to_owned() }),
            None if is_page => tracker.admit(frame_id, &url, request.form.as_deref()),
            None => Ok(()),
        };
        if let Err(notice) = ruling {
            if is_page {
                tracker.refused(frame_id, notice);
            }
            return from.tell(FailRequestParams::new(paused.request_id, ErrorReason::Aborted));
        } else if could_pay(&paused) && tracker.holds_request(&paused) {
            return from.tell(FailRequestParams::new(paused.request_id, ErrorReason::Aborted));
        } else if tracker.archive_session.is_offline() {
            return playback::answer(&tracker, &from, paused).await;
        }
    }
    from.tell(ContinueRequestParams::new(paused.request_id));
}

pub fn is_shown_pdf(paused: &Paused, headers: &Headers) -> bool {
    let begins = |name, start| headers.get(name).is_some_and(|value| value.trim().to_lowercase().starts_with(start));
    let is_small = record::stated_length(headers).is_none_or(|length| length <= LARGEST_PDF);
    paused.resource_type == "Document"
        && is_small
        && begins("content-type", "application/pdf")
        && !begins("content-disposition", "attachment")
}

impl Tracker {
    pub fn own_page(&self, url: &str) -> Option<String> {
        self.own_pages.lock().get(url).cloned()
    }

    fn admit(&self, frame: &str, url: &Url, form: Option<&str>) -> Result<(), Notice> {
        let (Some(warden), mut state) = (&self.warden, self.state.lock()) else { return Ok(()) };
        let told = warden.admit(url, form, state.tabs.with_id(frame).is_some())?;
        told.into_iter().for_each(|notice| state.note(notice));
        Ok(())
    }

    /// A script can give its page a new address and content with no request to stop. Then the page itself has to go.
    pub fn rule_on_move(&self, from: &Session, frame: &str, url: &str) {
        let Some(Err(notice)) = Url::parse(url).ok().map(|url| self.admit(frame, &url, None)) else { return };
        let mut state = self.state.lock();
        if state.tabs.with_id(frame).is_some() {
            state.note(notice);
            state.traffic.announce(frame, frame.to_owned(), None);
            from.tell(NavigateParams::new(self.withdrawn_page()));
        }
    }

    /// The address of the page that stands in for one that may not be seen.
    pub fn withdrawn_page(&self) -> &'static str {
        const ADDRESS: &str = "http://withdrawn.test/";
        let html =
            "<!doctype html><link rel=icon href=data:,><title>표시할 수 없음</title><p>이 페이지는 표시할 수 없습니다.";
        self.own_pages.lock().insert(ADDRESS.to_owned(), html.to_owned());
        ADDRESS
    }

    /// The browser's viewer gives no text, and asking the site again would repeat a POST. So `read` gets a copy as it passes.
    pub async fn keep_pdf(&self, url: &str, body: &[u8]) {
        _ = tokio::fs::write(self.pdf_path(url), body).await;
    }

    /// Where the copy of the PDF at this address is, if there is one.
    pub fn pdf_path(&self, url: &str) -> std::path::PathBuf {
        self.downloads_folder.join(text::digest(url.split('#').next().unwrap_or(url)))
    }
}
