//! Answers a request from the archive. Whatever that lacks fails here, and never reaches the network.

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::fetch::{FailRequestParams, FulfillRequestParams, HeaderEntry};
use chromiumoxide::cdp::browser_protocol::network::ErrorReason;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use super::cdp::Session;
use super::event::Paused;
use super::hook;
use super::tracker::Tracker;
use crate::domain::observation::Notice;
use crate::store::archive::{Gap, HttpResponse};

pub async fn answer(tracker: &Tracker, from: &Session, paused: Paused) {
    let (is_page, url) = (paused.resource_type == "Document", &paused.request.url);
    let reason = match tracker.archive_session.answer(paused.request.to_archive()).await {
        Ok((HttpResponse { status, reason, headers, body }, recorded)) => {
            if hook::is_shown_pdf(&paused, &headers) {
                tracker.keep_pdf(url, &body).await;
            }
            let header = |(name, value): (String, String)| match name.eq_ignore_ascii_case("set-cookie") {
                true => HeaderEntry::new(name, with_its_lifetime(&value, recorded).unwrap_or(value)),
                false => HeaderEntry::new(name, value),
            };
            let given = from.call(FulfillRequestParams {
                response_headers: Some(headers.0.into_iter().map(header).collect()),
                // Without a phrase, the browser refuses a status that it does not know.
                response_phrase: Some(if reason.is_empty() { " ".to_owned() } else { reason }),
                body: Some(BASE64_STANDARD.encode(body).into()),
                ..FulfillRequestParams::new(paused.request_id.clone(), status)
            });
            let Err(_) = given.await else { return };
            ErrorReason::Failed
        }
        Err(Gap::Failed(reason)) => reason.parse().unwrap_or(ErrorReason::Failed),
        // It stays open, as it did.
        Err(Gap::Unanswered) => return,
        Err(Gap::Cancelled | Gap::Stream) if !is_page => return,
        // An error page would pass for the site's own fault.
        Err(_) if is_page => {
            let reason = "it is not among the recorded pages".to_owned();
            tracker.refused(&paused.frame_id, Notice::Refused { url: url.clone(), reason });
            ErrorReason::Aborted
        }
        Err(_) => ErrorReason::InternetDisconnected,
    };
    from.tell(FailRequestParams::new(paused.request_id, reason));
}

/// The browser keeps cookies by the real date, on which an old one would have expired as it arrived.
fn with_its_lifetime(cookie: &str, recorded: Timestamp) -> Option<String> {
    let attribute = |wanted: &str| {
        let mut pairs = cookie.split(';').skip(1).filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    };
    let date = attribute("expires").filter(|_| attribute("max-age").is_none())?;
    let expires = DateTimeParser::new().parse_timestamp(date.rsplit(',').next()?.trim().replace('-', " ")).ok()?;
    Some(format!("{cookie}; Max-Age={}", expires.as_second() - recorded.as_second()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_lives_as_long_as_it_did() {
        let added = |cookie: &str| {
            Some(with_its_lifetime(cookie, "2020-01-01T00:00:00Z".parse().unwrap())?.split_off(cookie.len()))
        };
        assert_eq!(added("a=1; Expires=Wed, 01 Jan 2020 01:00:00 GMT; Path=/").unwrap(), "; Max-Age=3600");
        assert_eq!(added("a=; expires=Tuesday, 31-Dec-19 23:59:59 GMT").unwrap(), "; Max-Age=-1");
        assert_eq!([added("expires=1"), added("a=1; Max-Age=5; Expires=Wed, 01 Jan 2020 01:00:00 GMT")], [None, None]);
    }
}
