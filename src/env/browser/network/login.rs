//! Answers HTTP authentication challenges with the login in a task's start address, on that address's own site only.

use std::collections::HashSet;

use chromiumoxide::cdp::browser_protocol::fetch::{
    AuthChallengeResponse, AuthChallengeResponseResponse as AuthChoice, ContinueWithAuthParams,
};
use parking_lot::Mutex;
use url::{Origin, Url};

use crate::env::browser::cdp::CdpSession;
use crate::text::percent_decode;

/// The login in a task's start address. The address is opened without it, so no page and no agent sees it.
pub struct SiteLogin {
    /// The address's own origin, and the same with `https`, to which a site may redirect first.
    origins: [Origin; 2],
    username: String,
    password: String,
    /// The ids of the requests that the login was given for. If one is challenged again, the login was refused.
    answered_requests: Mutex<HashSet<String>>,
}

impl SiteLogin {
    /// Returns `None` if the address has no login.
    pub fn from_url(start: &Url) -> Option<Self> {
        let username = percent_decode(start.username());
        let password = percent_decode(start.password().unwrap_or_default());
        if username.is_empty() && password.is_empty() {
            return None;
        }
        let mut secured = start.clone();
        _ = secured.set_scheme("https");
        let origins = [start.origin(), secured.origin()];
        Some(Self { origins, username, password, answered_requests: Mutex::default() })
    }

    /// Returns the login once for each request to its own site.
    fn credentials_for(&self, request_id: &str, url: &str) -> Option<AuthChallengeResponse> {
        if !self.origins.contains(&Url::parse(url).ok()?.origin()) {
            return None;
        }
        let is_first_challenge = self.answered_requests.lock().insert(request_id.to_owned());
        is_first_challenge.then(|| AuthChallengeResponse {
            response: AuthChoice::ProvideCredentials,
            username: Some(self.username.clone()),
            password: Some(self.password.clone()),
        })
    }
}

/// No one is there to type a password. So without the task's own login, the site's refusal is shown.
pub fn answer_auth_challenge(session: &CdpSession, request_id: String, url: &str, login: Option<&SiteLogin>) {
    let credentials = login.and_then(|login| login.credentials_for(&request_id, url));
    let response = credentials.unwrap_or_else(|| AuthChallengeResponse::new(AuthChoice::CancelAuth));
    session.send(ContinueWithAuthParams::new(request_id, response));
}
