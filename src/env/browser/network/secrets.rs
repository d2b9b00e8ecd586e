//! Collects the secrets that pass through the browser, so that exports can mask them.
//!
//! An archive would show most of them too, but not every run keeps one.

use chromiumoxide::cdp::browser_protocol::storage::GetCookiesParams;
use parking_lot::Mutex;
use serde::Deserialize;

use crate::env::browser::cdp::CdpSession;
use crate::env::browser::cdp::event::{Event, parse_headers};
use crate::text::secret::Secrets;

pub fn collect_from_event(event: &Event, secrets: &Mutex<Secrets>) {
    match event {
        Event::RequestSent(sent) => {
            secrets.lock().add_address(&sent.request.url);
            parse_headers(&sent.request.headers).collect_secrets(&mut secrets.lock());
        }
        Event::RawResponseHeaders { headers, .. } | Event::RawRequestHeaders { headers } => {
            parse_headers(headers).collect_secrets(&mut secrets.lock());
        }
        Event::FrameNavigated { frame } => secrets.lock().add_fields(frame.url_fragment.as_deref().unwrap_or_default()),
        Event::NavigatedWithinDocument { url, .. } => secrets.lock().add_address(url),
        _ => {}
    }
}

/// Collects all of a context's cookies, since a script may have set one that was never sent.
pub async fn collect_from_cookies(browser: &CdpSession, context_id: &str, secrets: &Mutex<Secrets>) {
    #[derive(Default, Deserialize)]
    struct CookieJar {
        cookies: Vec<Cookie>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Cookie {
        name: String,
        value: String,
        http_only: bool,
    }
    let params = GetCookiesParams { browser_context_id: Some(context_id.to_owned().into()) };
    let jar: CookieJar = browser.call_as(params).await.unwrap_or_default();
    for Cookie { name, value, http_only } in jar.cookies {
        secrets.lock().add_cookie(&format!("{name}={value}"), http_only);
    }
}
