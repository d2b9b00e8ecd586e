//! Who is asking, and what they may see.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use axum::http::{HeaderMap, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::catalog::Item;
use crate::domain::label::annotator_name;
use crate::files::{self, Readers};
use crate::text;

/// Kept so that links outlast a restart. No export copies it.
const TOKENS: &str = ".review-tokens.json";
/// In that file, the name of the token that all share. No person's name is empty.
const EVERYONE: &str = "";

pub struct Team {
    admission: Admission,
    pub is_blind: bool,
}

enum Admission {
    /// Whoever has this token gives a name and a role.
    Shared(String),
    Members(Vec<Member>),
}

struct Member {
    name: String,
    is_lead: bool,
    token: String,
}

#[derive(Clone, Serialize)]
pub struct Viewer {
    pub name: String,
    pub is_lead: bool,
    pub sees_all: bool,
}

impl Viewer {
    /// Whether they may see the episode's verdicts, its model and others' labels.
    pub fn knows(&self, item: Item) -> bool {
        (self.sees_all && item.truth.is_none()) || item.entry.labels.by(&self.name).is_some()
    }
}

impl Team {
    /// `home` is the folder in which their tokens are kept.
    pub fn new(annotators: &[String], leads: &[String], is_blind: bool, home: &Path) -> Result<Self> {
        let roles = annotators.iter().map(|name| (name, false)).chain(leads.iter().map(|name| (name, true)));
        let roles =
            roles.map(|(name, is_lead)| Ok((annotator_name(name)?, is_lead))).collect::<Result<BTreeMap<_, _>>>()?;
        let path = home.join(TOKENS);
        if roles.is_empty() {
            // A run that cannot be written to can still be looked at, with a link that ends with the server.
            let kept = tokens_for([EVERYONE], &path).ok().and_then(|mut tokens| tokens.remove(EVERYONE));
            return Ok(Self { admission: Admission::Shared(kept.unwrap_or_else(new_token)), is_blind });
        }
        let tokens = tokens_for(roles.keys().map(String::as_str), &path);
        let tokens = tokens.with_context(|| format!("cannot keep the tokens in {}", path.display()))?;
        let members = roles.into_iter().map(|(name, is_lead)| Member { token: tokens[&name].clone(), name, is_lead });
        Ok(Self { admission: Admission::Members(members.collect()), is_blind })
    }

    /// Each after the name of its owner. The shared one has an empty name.
    pub fn tokens(&self) -> Vec<(&str, &str)> {
        match &self.admission {
            Admission::Shared(token) => vec![(EVERYONE, token)],
            Admission::Members(members) => members.iter().map(|member| (&*member.name, &*member.token)).collect(),
        }
    }

    pub fn has_shared_link(&self) -> bool {
        matches!(self.admission, Admission::Shared(_))
    }

    /// The shared token, if the pass has it. A pass is a token. After the shared one it may have a role and a name.
    pub fn shared_token_in(&self, pass: &str) -> Option<&str> {
        let Admission::Shared(token) = &self.admission else { return None };
        is_same_token(token, pass.split('.').next()?).then_some(token)
    }

    pub fn pass_for(shared_token: &str, name: &str, is_lead: bool) -> Result<String> {
        let role = if is_lead { "lead" } else { "annotator" };
        Ok(format!("{shared_token}.{role}.{}", utf8_percent_encode(&annotator_name(name)?, NON_ALPHANUMERIC)))
    }

    pub fn viewer(&self, pass: &str) -> Option<Viewer> {
        let (name, is_lead) = match &self.admission {
            Admission::Members(members) => {
                let member = members.iter().find(|member| is_same_token(&member.token, pass))?;
                (member.name.clone(), member.is_lead)
            }
            Admission::Shared(_) => {
                let (role, name) =
                    pass.strip_prefix(self.shared_token_in(pass)?)?.strip_prefix('.')?.split_once('.')?;
                (annotator_name(&text::unescape(name)).ok()?, role == "lead")
            }
        };
        Some(Viewer { name, is_lead, sees_all: is_lead || !self.is_blind })
    }

    /// Another site must not reach this one through a visitor's browser: by a request of its own, or by giving its name
    /// this machine's address. The latter gains it nothing even so, since the cookie is for another name.
    pub fn refusal(&self, headers: &HeaderMap) -> Option<&'static str> {
        let value = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = value(header::HOST.as_str()).unwrap_or_default();
        let is_here =
            host.parse::<axum::http::uri::Authority>().is_ok_and(|server| match url::Host::parse(server.host()) {
                Ok(url::Host::Domain(name)) => name == "localhost",
                Ok(url::Host::Ipv4(ip)) => ip.is_loopback(),
                Ok(url::Host::Ipv6(ip)) => ip.is_loopback(),
                Err(_) => false,
            });
        let is_foreign = value(header::ORIGIN.as_str())
            .is_some_and(|origin| origin.split_once("://").map(|parts| parts.1) != Some(host));
        let is_embedded = matches!(value("sec-fetch-site"), Some("cross-site" | "same-site"))
            && value("sec-fetch-dest") != Some("document");
        if !is_here && self.has_shared_link() {
            return Some("open it as localhost or 127.0.0.1, or start it with --annotator");
        }
        (is_foreign || is_embedded).then_some("the request came from another site")
    }
}

/// Digests are compared, so that the time it takes tells nothing of a token.
fn is_same_token(token: &str, given: &str) -> bool {
    text::digest(token) == text::digest(given)
}

fn new_token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Tokens in a file that someone else wrote or could read, as in a copy of their run, are known to them and not used.
fn tokens_for<'a>(names: impl IntoIterator<Item = &'a str>, path: &Path) -> Result<BTreeMap<String, String>> {
    let mut tokens = BTreeMap::<String, String>::new();
    if let Ok(file) = path.symlink_metadata() {
        ensure!(file.is_file() && file.uid() == rustix::process::geteuid().as_raw(), "it is a link, or another user's");
        if file.mode() & 0o077 == 0 {
            tokens = serde_json::from_slice(&fs::read(path)?)?;
        }
    }
    tokens.retain(|_, token| token.len() >= 32 && token.chars().all(|c| c.is_ascii_alphanumeric()));
    for name in names {
        tokens.entry(name.to_owned()).or_insert_with(new_token);
    }
    files::write_whole(path, serde_json::to_string_pretty(&tokens)?.as_bytes(), Readers::Owner)?;
    Ok(tokens)
}
