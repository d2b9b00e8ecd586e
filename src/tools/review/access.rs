//! Decides who is making a request, and what they may see. It does not know the routes.
//!
//! A browser proves who it is with a credential in a cookie. The credential is a member's own token, or the shared
//! token. After someone signs in with the shared token, it has the form `TOKEN.ROLE.NAME`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustix::process::geteuid;
use serde::Serialize;
use url::Host;
use uuid::Uuid;

use super::index::IndexedEpisode;
use crate::domain::label::annotator_name;
use crate::files::{self, FileAccess};
use crate::text;

/// The tokens are stored so that links still work after a restart. No export copies this file.
const TOKEN_FILE: &str = ".review-tokens.json";
/// The name of the shared token in that file. A person's name is never empty.
const SHARED_TOKEN_NAME: &str = "";
const MIN_TOKEN_LENGTH: usize = 32;
const LEAD_ROLE: &str = "lead";
const ANNOTATOR_ROLE: &str = "annotator";

pub struct Team {
    sign_in: SignInMethod,
    pub is_blind: bool,
}

enum SignInMethod {
    /// Anyone who has this token chooses their own name and role.
    SharedToken(String),
    Members(Vec<TeamMember>),
}

struct TeamMember {
    name: String,
    is_lead: bool,
    token: String,
}

/// The person who is making a request.
#[derive(Clone, Serialize)]
pub struct Viewer {
    pub name: String,
    pub is_lead: bool,
    /// The person is not blind: they are a lead, or blinding is off.
    pub sees_all: bool,
}

impl Viewer {
    /// Whether the viewer may see the episode's verdicts, its model and other people's labels.
    pub fn is_unblinded(&self, episode: IndexedEpisode) -> bool {
        (self.sees_all && !episode.is_training()) || episode.scored.labels.latest_by(&self.name).is_some()
    }
}

impl Team {
    /// The tokens are stored in `token_folder`. If nobody is named, everyone shares one token.
    pub fn new(annotators: &[String], leads: &[String], is_blind: bool, token_folder: &Path) -> Result<Self> {
        let mut is_lead_by_name = BTreeMap::new();
        for name in annotators {
            is_lead_by_name.insert(annotator_name(name)?, false);
        }
        for name in leads {
            is_lead_by_name.insert(annotator_name(name)?, true);
        }
        let path = token_folder.join(TOKEN_FILE);
        if is_lead_by_name.is_empty() {
            // A read-only run can still be viewed. Its link then works only until the server stops.
            let mut stored = load_or_create_tokens([SHARED_TOKEN_NAME], &path).unwrap_or_default();
            let token = stored.remove(SHARED_TOKEN_NAME).unwrap_or_else(new_token);
            return Ok(Self { sign_in: SignInMethod::SharedToken(token), is_blind });
        }
        let tokens = load_or_create_tokens(is_lead_by_name.keys().map(String::as_str), &path)
            .with_context(|| format!("cannot keep the tokens in {}", path.display()))?;
        let mut members = Vec::new();
        for (name, is_lead) in is_lead_by_name {
            members.push(TeamMember { token: tokens[&name].clone(), name, is_lead });
        }
        Ok(Self { sign_in: SignInMethod::Members(members), is_blind })
    }

    /// Returns each person's name with their token. The shared token has an empty name.
    pub fn tokens(&self) -> Vec<(&str, &str)> {
        match &self.sign_in {
            SignInMethod::SharedToken(token) => vec![(SHARED_TOKEN_NAME, token)],
            SignInMethod::Members(members) => members.iter().map(|member| (&*member.name, &*member.token)).collect(),
        }
    }

    pub fn has_shared_link(&self) -> bool {
        matches!(self.sign_in, SignInMethod::SharedToken(_))
    }

    /// Returns the shared token, if the credential starts with it.
    pub fn shared_token_in(&self, credential: &str) -> Option<&str> {
        let SignInMethod::SharedToken(token) = &self.sign_in else { return None };
        is_same_token(token, credential.split('.').next()?).then_some(token)
    }

    /// Makes the credential of someone who signs in with the shared token.
    pub fn credential_for(shared_token: &str, name: &str, is_lead: bool) -> Result<String> {
        let role = if is_lead { LEAD_ROLE } else { ANNOTATOR_ROLE };
        let name = annotator_name(name)?;
        Ok(format!("{shared_token}.{role}.{}", utf8_percent_encode(&name, NON_ALPHANUMERIC)))
    }

    /// Returns the person whom the credential identifies.
    pub fn viewer(&self, credential: &str) -> Option<Viewer> {
        let viewer = |name, is_lead| Viewer { name, is_lead, sees_all: is_lead || !self.is_blind };
        match &self.sign_in {
            SignInMethod::Members(members) => {
                let member = members.iter().find(|member| is_same_token(&member.token, credential))?;
                Some(viewer(member.name.clone(), member.is_lead))
            }
            SignInMethod::SharedToken(_) => {
                let after_token = credential.strip_prefix(self.shared_token_in(credential)?)?;
                let (role, escaped_name) = after_token.strip_prefix('.')?.split_once('.')?;
                let name = annotator_name(&text::percent_decode(escaped_name)).ok()?;
                Some(viewer(name, role == LEAD_ROLE))
            }
        }
    }

    /// Returns the reason to refuse a request that another site may have caused in a visitor's browser.
    ///
    /// Such a site can send a cross-site request, or point its own name at this machine (DNS rebinding). Rebinding
    /// would gain it nothing even without this check, because the cookie belongs to another host name.
    pub fn reason_to_refuse(&self, headers: &HeaderMap) -> Option<&'static str> {
        let header_value = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = header_value(header::HOST.as_str()).unwrap_or_default();
        if self.has_shared_link() && !is_loopback(host) {
            return Some("open it as localhost or 127.0.0.1, or start it with --annotator");
        }
        let has_other_origin = header_value(header::ORIGIN.as_str())
            .is_some_and(|origin| origin.split_once("://").map(|(_, origin_host)| origin_host) != Some(host));
        let is_embedded = matches!(header_value("sec-fetch-site"), Some("cross-site" | "same-site"))
            && header_value("sec-fetch-dest") != Some("document");
        (has_other_origin || is_embedded).then_some("the request came from another site")
    }
}

fn is_loopback(host_header: &str) -> bool {
    let Ok(authority) = host_header.parse::<Authority>() else { return false };
    match Host::parse(authority.host()) {
        Ok(Host::Domain(name)) => name == "localhost",
        Ok(Host::Ipv4(address)) => address.is_loopback(),
        Ok(Host::Ipv6(address)) => address.is_loopback(),
        Err(_) => false,
    }
}

/// Compares digests, so that the time of the comparison reveals nothing about the token.
fn is_same_token(token: &str, given: &str) -> bool {
    text::digest(token) == text::digest(given)
}

fn new_token() -> String {
    Uuid::new_v4().simple().to_string()
}

/// Returns the stored tokens by name, after adding one for each name that has none.
///
/// Another user may know the tokens in a file that they wrote or could read, as in a copy of their run. Such tokens
/// are never used.
fn load_or_create_tokens<'a>(
    names: impl IntoIterator<Item = &'a str>,
    path: &Path,
) -> Result<BTreeMap<String, String>> {
    let mut tokens = BTreeMap::<String, String>::new();
    if let Ok(file) = path.symlink_metadata() {
        ensure!(file.is_file() && file.uid() == geteuid().as_raw(), "it is a link, or another user's");
        let is_private = file.mode() & 0o077 == 0;
        if is_private {
            match serde_json::from_slice(&fs::read(path)?) {
                Ok(stored) => tokens = stored,
                Err(_) => tracing::warn!("{} is damaged, so the links are new. Give them out again.", path.display()),
            }
        }
    }
    tokens.retain(|_, token| token.len() >= MIN_TOKEN_LENGTH && token.chars().all(|c| c.is_ascii_alphanumeric()));
    for name in names {
        tokens.entry(name.to_owned()).or_insert_with(new_token);
    }
    files::write_atomically(path, serde_json::to_string_pretty(&tokens)?.as_bytes(), FileAccess::Owner)?;
    Ok(tokens)
}
