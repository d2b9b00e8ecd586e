//! Answers requests from the archive. A request that the archive lacks fails here, and never reaches the network.

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::fetch::{FailRequestParams, FulfillRequestParams, HeaderEntry};
use chromiumoxide::cdp::browser_protocol::network::ErrorReason;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use super::pdf::{PdfStore, is_shown_pdf};
use crate::domain::observation::Notice;
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::PausedRequest;
use crate::env::browser::state::SharedState;
use crate::store::archive::{ArchiveSession, HttpResponse, ResponseGap};

pub struct Playback<'a> {
    pub archive: &'a ArchiveSession,
    pub pdfs: &'a PdfStore,
    pub state: &'a SharedState,
}

impl Playback<'_> {
    pub async fn answer(&self, session: &CdpSession, paused: PausedRequest) {
        let url = &paused.request.url;
        let error = match self.archive.replay(paused.request.to_http_request()).await {
            Ok((response, recorded_at)) => {
                if is_shown_pdf(&paused, &response.headers) {
                    self.pdfs.save(url, &response.body);
                }
                if session.call(fulfill(&paused, response, recorded_at)).await.is_ok() {
                    return;
                }
                ErrorReason::Failed
            }
            Err(ResponseGap::Failed(reason)) => reason.parse().unwrap_or(ErrorReason::Failed),
            // The request stays open, as it did when it was recorded.
            Err(ResponseGap::Unanswered) => return,
            Err(ResponseGap::Cancelled | ResponseGap::Stream) if !paused.is_document() => return,
            // The navigation is aborted, since an error page would pass for the site's own fault.
            Err(_) if paused.is_document() => {
                let notice =
                    Notice::Refused { url: url.clone(), reason: "it is not among the recorded pages".to_owned() };
                self.state.lock().on_navigation_refused(&paused.frame_id, notice);
                ErrorReason::Aborted
            }
            Err(_) => ErrorReason::InternetDisconnected,
        };
        session.send(FailRequestParams::new(paused.request_id, error));
    }
}

fn fulfill(paused: &PausedRequest, response: HttpResponse, recorded_at: Timestamp) -> FulfillRequestParams {
    let mut headers = Vec::new();
    for (name, mut value) in response.headers.0 {
        if name.eq_ignore_ascii_case("set-cookie") {
            value = with_max_age(&value, recorded_at).unwrap_or(value);
        }
        headers.push(HeaderEntry::new(name, value));
    }
    FulfillRequestParams {
        response_headers: Some(headers),
        // Without a phrase, the browser refuses a status that it does not know.
        response_phrase: Some(if response.reason.is_empty() { " ".to_owned() } else { response.reason }),
        body: Some(BASE64_STANDARD.encode(response.body).into()),
        ..FulfillRequestParams::new(paused.request_id.clone(), response.status)
    }
}

/// Gives a cookie with an expiry date the lifetime that it had when it was recorded.
///
/// The browser keeps cookies by the real date, so an old cookie would otherwise expire as it arrived.
fn with_max_age(cookie: &str, recorded_at: Timestamp) -> Option<String> {
    let attribute = |wanted: &str| {
        let mut pairs = cookie.split(';').skip(1).filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    };
    if attribute("max-age").is_some() {
        return None;
    }
    let date_without_weekday = attribute("expires")?.rsplit(',').next()?.trim().replace('-', " ");
    let expires = DateTimeParser::new().parse_timestamp(date_without_weekday).ok()?;
    Some(format!("{cookie}; Max-Age={}", expires.as_second() - recorded_at.as_second()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_lives_as_long_as_it_did() {
        let added =
            |cookie: &str| Some(with_max_age(cookie, "2020-01-01T00:00:00Z".parse().unwrap())?.split_off(cookie.len()));
        assert_eq!(added("a=1; Expires=Wed, 01 Jan 2020 01:00:00 GMT; Path=/").unwrap(), "; Max-Age=3600");
        assert_eq!(added("a=; expires=Tuesday, 31-Dec-19 23:59:59 GMT").unwrap(), "; Max-Age=-1");
        assert_eq!([added("expires=1"), added("a=1; Max-Age=5; Expires=Wed, 01 Jan 2020 01:00:00 GMT")], [None, None]);
    }
}
