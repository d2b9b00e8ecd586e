//! Notes the secrets that pass through the browser, and gives a start address's login to its own site.

use std::collections::HashSet;

use chromiumoxide::cdp::browser_protocol::fetch::{
    AuthChallengeResponse, AuthChallengeResponseResponse as Reply, ContinueWithAuthParams,
};
use chromiumoxide::cdp::browser_protocol::storage::GetCookiesParams;
use parking_lot::Mutex;
use serde::Deserialize;
use url::{Origin, Url};

use super::BrowserContext;
use super::cdp::Session;
use super::event::{Event, headers_of};
use crate::text::secret::Secrets;
use crate::text::unescape;

/// An archive would show most of these too, but not all runs keep one.
pub fn note(event: &Event, secrets: &Mutex<Secrets>) {
    match event {
        Event::Requested(sent) => {
            secrets.lock().add_address(&sent.request.url);
            headers_of(&sent.request.headers).collect_secrets(&mut secrets.lock());
        }
        Event::RawHeaders { headers, .. } | Event::RawRequestHeaders { headers } => {
            headers_of(headers).collect_secrets(&mut secrets.lock());
        }
        Event::Committed { frame } => secrets.lock().add_fields(frame.url_fragment.as_deref().unwrap_or_default()),
        Event::MovedWithin { url, .. } => secrets.lock().add_address(url),
        _ => {}
    }
}

impl BrowserContext {
    /// A script may have set a cookie that was never sent.
    pub(super) async fn note_cookies(&self) {
        #[derive(Default, Deserialize)]
        struct Jar {
            cookies: Vec<Cookie>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Cookie {
            name: String,
            value: String,
            http_only: bool,
        }
        let asking = GetCookiesParams { browser_context_id: Some(self.tracker.context_id.clone().into()) };
        let jar: Jar = self.browser.call_as(asking).await.unwrap_or_default();
        for Cookie { name, value, http_only } in jar.cookies {
            self.archive_session().secrets.lock().add_cookie(&format!("{name}={value}"), http_only);
        }
    }
}

/// The login of a task's start address. The address is opened without it, so no page and no agent sees it.
pub struct Login {
    /// The address's own, and the same with `https`, to which a site may move first.
    origins: [Origin; 2],
    name: String,
    password: String,
    /// The requests that it was given for. One that is challenged again was refused.
    tried: Mutex<HashSet<String>>,
}

impl Login {
    pub fn of(start: &Url) -> Option<Self> {
        let mut secured = start.clone();
        _ = secured.set_scheme("https");
        let login = Self {
            origins: [start.origin(), secured.origin()],
            name: unescape(start.username()),
            password: unescape(start.password().unwrap_or_default()),
            tried: Mutex::default(),
        };
        (!login.name.is_empty() || !login.password.is_empty()).then_some(login)
    }
}

/// No one is there to type a password, so without the task's own login the page's refusal is shown.
pub fn answer_challenge(from: &Session, request_id: String, url: &str, login: Option<&Login>) {
    let is_its_site = |login: &&Login| Url::parse(url).is_ok_and(|url| login.origins.contains(&url.origin()));
    let reply = match login.filter(is_its_site).filter(|login| login.tried.lock().insert(request_id.clone())) {
        Some(Login { name, password, .. }) => AuthChallengeResponse {
            response: Reply::ProvideCredentials,
            username: Some(name.clone()),
            password: Some(password.clone()),
        },
        None => AuthChallengeResponse::new(Reply::CancelAuth),
    };
    from.tell(ContinueWithAuthParams::new(request_id, reply));
}
